/* SPDX-License-Identifier: MIT */
/* The table of external pre-shared keys (PSKs). */
#ifndef LIBKDTLS_CONFIG_PSK_H
#define LIBKDTLS_CONFIG_PSK_H

#include "config/config.h"

/*
 * A key of @len bytes. @identity is in canonical form. @next links the keys that one call has
 * added, so that a failure can remove them again.
 */
struct kdtls_psk {
	const char *identity;
	struct kdtls_psk *next;
	size_t len;
	u8 bytes[]; /* the key, and then the identity */
};

const struct kdtls_psk *kdtls_psks_find(const struct kdtls_config *config, const char *identity);
void kdtls_psks_free(struct kdtls_config *config);

typedef void kdtls_psk_visit_fn(void *arg, const char *identity, const u8 *key, size_t len);
/* Visits each key, starting with the one that a client offers. */
void kdtls_psks_walk(const struct kdtls_config *config, kdtls_psk_visit_fn *visit, void *arg);

#endif /* LIBKDTLS_CONFIG_PSK_H */
