/* SPDX-License-Identifier: MIT */
/* The library's configuration, from the options for credentials and handshakes. */
#ifndef KDTLS_COMMON_CONFIG_H
#define KDTLS_COMMON_CONFIG_H

#include <stdbool.h>

#include <kdtls.h>

#include "common/arguments.h"

#define MAX_TIMEOUT_SECONDS 3600

/*
 * Reports errors as option_error() does; if the program outlives one, the result is only fit to be
 * freed. It reads the files last, so that a caller who has checked its own options first reports
 * every usage error before any error in a file. It calls hide_psk() on the options.
 */
struct kdtls_config *make_config(bool is_server, const struct arguments *args);

/*
 * Lets a peer migrate only to an address that passes a path check. Otherwise it could aim our
 * traffic at a third party by forging that address.
 */
void require_path_checks(struct kdtls_config *config);
/* The socket hook that does so */
int follow_checked_paths(void *arg, int fd, int family);

/* Overwrites the key in the value of a --psk, which hides it from ps(1). */
void hide_psk(char *text);

/* Whether this end has a certificate or a raw public key. */
bool has_keypair(const struct arguments *args);
bool has_psks(const struct arguments *args);
/* Whether a server with these options accepts only clients that prove an identity. */
bool authenticates_clients(const struct arguments *args);

#endif /* KDTLS_COMMON_CONFIG_H */
