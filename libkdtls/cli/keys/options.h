/* SPDX-License-Identifier: MIT */
/* The command line of kdtls key. */
#ifndef KDTLS_KEYS_OPTIONS_H
#define KDTLS_KEYS_OPTIONS_H

#include <stdbool.h>

#include <kdtls.h>

#include "common/arguments.h"

enum key_action {
	KEY_ADD,
	KEY_LIST,
	KEY_REVOKE,
};

/**
 * struct key_options - what to do, and in which keyring
 * @action: the first operand
 * @name: the key's name, or NULL for KEY_LIST
 * @keyring: the value of --keyring, or NULL
 * @user: the value of --user, or NULL
 * @json: --json was given
 * @use: for KEY_ADD, the socket option that will name the key: DTLS_IDENTITY or DTLS_TRUST
 * @config: for KEY_ADD, the credentials to store
 */
struct key_options {
	enum key_action action;
	const char *name;
	const char *keyring;
	const char *user;
	bool json;
	int use;
	struct kdtls_config *config;
};

/* Exits on failure. */
void key_options_parse(struct key_options *key, const struct arguments *args);

#endif /* KDTLS_KEYS_OPTIONS_H */
