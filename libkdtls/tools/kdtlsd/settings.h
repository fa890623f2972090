/* SPDX-License-Identifier: MIT */
/* The syntax of kdtlsd.conf(5). Parsing touches nothing but its arguments. */
#ifndef KDTLSD_SETTINGS_H
#define KDTLSD_SETTINGS_H

#include <stddef.h>

#define SETTINGS_MAX_CAS 16
#define SETTINGS_MAX_TEXT 1023

/* @line is 0 if the file does not have the setting. */
struct text_setting {
	unsigned int line;
	char value[SETTINGS_MAX_TEXT + 1];
};

struct number_setting {
	unsigned int line;
	int value;
};

/*
 * The values are those that libkdtls takes. What the file leaves out has its default,
 * or is 0 or empty where the library chooses.
 */
struct settings {
	struct number_setting version;
	struct text_setting cas[SETTINGS_MAX_CAS];
	unsigned int ca_count;
	struct number_setting protocol;
	struct text_setting ciphers;
	struct text_setting groups;
	struct number_setting cid_length;
	struct number_setting timeout_ms;
	struct number_setting retransmit_ms;
	struct number_setting handshakes;
	struct number_setting tickets;
};

/* @text may quote the file, and so needs escaping. */
typedef void settings_mistake_fn(void *arg, unsigned int line, const char *text);

/* Calls @report for each mistake in the @len bytes at @file, and returns how many there are. */
unsigned int settings_parse(struct settings *settings, const char *file, size_t len,
			    settings_mistake_fn *report, void *arg);

#endif /* KDTLSD_SETTINGS_H */
