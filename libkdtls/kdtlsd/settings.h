/* SPDX-License-Identifier: MIT */
/* The parser for kdtlsd.conf(5). It has no side effects beyond its arguments. */
#ifndef KDTLSD_SETTINGS_H
#define KDTLSD_SETTINGS_H

#include <stddef.h>

#include "service/conf.h"

#define SETTINGS_MAX_PATHS 16
#define SETTINGS_MAX_TEXT 1023

/* @line is 0 if the file does not have the setting. */
struct text_setting {
	unsigned int line;
	char value[SETTINGS_MAX_TEXT + 1];
};

struct list_setting {
	unsigned int count;
	struct text_setting items[SETTINGS_MAX_PATHS];
};

struct number_setting {
	unsigned int line;
	int value;
};

/*
 * Values are in the form that libkdtls takes. A setting that the file omits has its default, or is
 * 0 or empty if the default is the library's.
 */
struct settings {
	struct list_setting cas;
	struct list_setting crls;
	struct text_setting verify_command;
	struct list_setting sign_commands;
	struct text_setting ticket_keys;
	struct number_setting protocol;
	struct text_setting ciphers;
	struct text_setting groups;
	struct number_setting cid_length;
	struct number_setting timeout_ms;
	struct number_setting retransmit_ms;
	struct number_setting handshake_size;
	struct number_setting handshakes;
	struct number_setting tickets;
};

/* Where the parts of "USER:KEY COMMAND" start, in the value of a sign-command */
struct signer_line {
	size_t key;
	size_t key_end;
	size_t command;
};

/* Returns false unless @value has all three parts. */
bool settings_split_signer(const char *value, struct signer_line *parts);

/* Parses the @len bytes at @file. Calls @report for each error, and returns their number. */
unsigned int settings_parse(struct settings *settings, const char *file, size_t len,
			    conf_error_fn *report, void *arg);

#endif /* KDTLSD_SETTINGS_H */
