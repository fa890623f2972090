/* SPDX-License-Identifier: MIT */
/* The cookie that a login gives, as the Cookie header and "openconnect --authenticate" have it. */
#ifndef KDTLS_OPENCONNECT_COOKIE_H
#define KDTLS_OPENCONNECT_COOKIE_H

#include <stdbool.h>
#include <stdio.h>

#define COOKIE_NAME "webvpn"
#define MAX_COOKIE 2048
#define PIN_LABEL "pin-sha256:"
/* The Base64 of a SHA-256 */
#define PIN_LEN 44

/**
 * struct login_result - what a client needs of a login; the caller wipes it
 * @cookie: empty if there is none
 * @pin: the hash of the public key of the server that has issued it, or empty
 */
struct login_result {
	char cookie[MAX_COOKIE + 1];
	char pin[PIN_LEN + 1];
};

/* Finds our cookie in a list such as "a=1; webvpn=2". Returns false if it has no valid one. */
bool cookie_find(char cookie[MAX_COOKIE + 1], const char *list);
/* Reads the output of --authenticate or of --cookieonly. Returns what is wrong with it, or NULL. */
const char *login_result_read(struct login_result *result, FILE *input);

#endif /* KDTLS_OPENCONNECT_COOKIE_H */
