/* SPDX-License-Identifier: MIT */
/* The output of "kdtls-openconnect --help". */
#ifndef KDTLS_OPENCONNECT_HELP_H
#define KDTLS_OPENCONNECT_HELP_H

#include "common/arguments.h"

/* Prints the help of the command that @args names, or else the list of commands. */
void print_openconnect_help(const struct arguments *args);

#endif /* KDTLS_OPENCONNECT_HELP_H */
