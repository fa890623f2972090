/* SPDX-License-Identifier: MIT */
/* What the settings of the tunnel and the proxy share: a role, credentials, and their reload. */
#ifndef KDTLS_SERVICE_SETTINGS_H
#define KDTLS_SERVICE_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "service/conf.h"
#include "service/option_file.h"

#define SERVICE_SERVER_CID_LEN 8
#define SERVICE_CLIENT_CID_LEN 0
/* Retransmissions back off, so a long handshake is slow to notice that the server is back. */
#define SERVICE_CLIENT_TIMEOUT_MS 10000

/**
 * struct settings_kind - one subcommand's settings, which start with a struct settings
 * @format: of its file
 * @size: of its structure
 * @read: interprets the options once the role is known, and calls settings_make_config()
 * @release: frees what @read has allocated, if that has run
 * @find_fixed_change: names a difference that only a restart can make, or returns NULL
 */
struct settings_kind {
	struct conf_format format;
	size_t size;
	void (*read)(void *settings, const struct arguments *args);
	void (*release)(void *settings);
	const char *(*find_fixed_change)(const void *old, const void *next);
};

/**
 * struct settings - the shared part; a reload replaces the settings as a whole
 * @kind: what follows this part
 * @options: what they were made from, which holds the strings
 * @mistakes: counts the errors in @options
 * @host: the server's name, or for a server the local address
 * @port: the server's port
 * @config: for handshakes
 * @is_server: this end is the server
 */
struct settings {
	const struct settings_kind *kind;
	struct option_set options;
	struct mistakes mistakes;
	const char *host;
	const char *port;
	struct kdtls_config *config;
	bool is_server;
};

/*
 * Reads all files, and returns settings of that @kind whose config can still be changed. It prints
 * each mistake, and exits after any. It hides the keys in the command line @flags from ps(1).
 */
void *settings_load(const struct settings_kind *kind, const struct arguments *flags);
/* Makes @settings->config, with connection IDs and path checks. Returns false after an error. */
bool settings_make_config(struct settings *settings);
/* Freezes @settings->config. Prints what a handshake would stumble over, and returns false. */
bool settings_freeze(struct settings *settings);
/* Does that for --check, and returns the exit status. */
int settings_check(struct settings *settings);
/* Takes settings of any kind, or NULL. */
void settings_free(void *settings);

/* Returns new settings that can replace @old, or else logs why not and returns NULL. */
void *settings_begin_reload(const struct settings *old, const struct arguments *flags);
/* Ends every reload. @summary is what it has done, or NULL if it has changed nothing. */
void settings_end_reload(const char *summary);

/* Reports an error at @where and returns false, unless @text is a UDP port or service. */
bool check_port(const struct argument *where, const char *text, bool may_be_zero);

#endif /* KDTLS_SERVICE_SETTINGS_H */
