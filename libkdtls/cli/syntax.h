/* SPDX-License-Identifier: MIT */
/* The command line's syntax: which options each subcommand takes. */
#ifndef KDTLS_SYNTAX_H
#define KDTLS_SYNTAX_H

#include "common/arguments.h"

/* Bit flags, so that an option can list the subcommands that take it. */
enum command {
	CLIENT = 1,
	SERVER = 2,
	LIST = 4,
	STATS = 8,
	DOCTOR = 16,
	PERF = 32,
	KEY = 64,
	TUNNEL = 128,
	SUITES = 256,
	PROXY = 512,
	OPENCONNECT = 1024, /* the program kdtls-openconnect */
};

/*
 * Splits @argv, which starts with the subcommand's name, into @args. The caller frees
 * @args->options. Exits at an option that @command does not take. Returns false at --help, and
 * @args is then valid only for printing the help.
 */
bool scan_arguments(struct arguments *args, enum command command, int argc, char **argv);

#endif /* KDTLS_SYNTAX_H */
