/* SPDX-License-Identifier: MIT */
/* The folder that keeps sessions across restarts. kdtls-openconnect(8) has its format. */
#ifndef KDTLS_OPENCONNECT_SESSION_FILE_H
#define KDTLS_OPENCONNECT_SESSION_FILE_H

#include <stdbool.h>
#include <time.h>

#include <kdtls.h>

#include "net/prefix.h"
#include "openconnect/form.h"
#include "openconnect/tls.h"
#include "vpn/pool.h"

/* The hex of a cookie's SHA-256 */
#define SESSION_KEY_SIZE 65

/**
 * struct session_record - what is stored of a session
 * @key: names its file. The cookie itself is not kept, so the file cannot be used to connect
 * @user: who has logged in with a password, or empty
 * @host: the address that the login came from
 * @logged_in: when that was
 * @machine: 0 for the session that has its identity's own addresses, and else a number of its own
 * @addresses: those that it has been given; the family is 0 for none
 * @chain_len: of @chain
 * @chain: the certificates with which it has logged in, as in a struct chain, or NULL
 */
struct session_record {
	char key[SESSION_KEY_SIZE];
	char user[MAX_USER_NAME + 1];
	char host[PREFIX_TEXT_SIZE];
	time_t logged_in;
	unsigned int machine;
	struct kdtls_prefix addresses[POOL_FAMILIES];
	size_t chain_len;
	uint8_t *chain;
};

/* Takes ownership of @record->chain. @last_seen is when its client was last connected. */
typedef void session_record_fn(void *arg, struct session_record *record, time_t last_seen);

/*
 * Creates the folder if need be, and returns its path, to be freed. @given may be NULL. If the
 * default folder cannot be used, it logs that and returns NULL. It exits after any other failure.
 */
char *session_folder_open(const char *given, const char *device);
/* Calls @visit for each session that was seen since @oldest, and removes the older ones. */
void session_folder_read(const char *folder, time_t oldest, session_record_fn *visit, void *arg);

/* These log their failures, and do nothing if @folder is NULL. */
void session_file_write(const char *folder, const struct session_record *record);
void session_file_touch(const char *folder, const struct session_record *record);
void session_file_remove(const char *folder, const struct session_record *record);

#endif /* KDTLS_OPENCONNECT_SESSION_FILE_H */
