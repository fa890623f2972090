/* SPDX-License-Identifier: MIT */
/* Freezing a configuration, and limiting it to the ciphers that the kernel has. */
#ifndef LIBKDTLS_HANDSHAKE_SSL_CTX_H
#define LIBKDTLS_HANDSHAKE_SSL_CTX_H

#include "config/config.h"

/* Freezes @config, or creates a default one if it is NULL. Returns a reference to free. */
struct kdtls_config *kdtls_config_acquire(struct kdtls_config *config, enum dtls_role role,
					  struct kdtls_error *err);
/* The same, but a server need not have a key. */
struct kdtls_config *kdtls_config_acquire_trust(struct kdtls_config *config, enum dtls_role role,
						struct kdtls_error *err);

/* Asks the socket @fd which suites the kernel supports, and fails if there is none. */
int kdtls_config_probe_ciphers(struct kdtls_config *config, int fd, struct kdtls_error *err);
/* After the probe: whether both the configuration and the kernel have the suite @cipher. */
bool kdtls_config_offers(const struct kdtls_config *config, const SSL_CIPHER *cipher);
bool kdtls_config_offers_version(const struct kdtls_config *config, int version);
/* After the probe: disables a DTLS version on a new @ssl if it has no such suite. */
void kdtls_config_limit_versions(const struct kdtls_config *config, SSL *ssl);

#endif /* LIBKDTLS_HANDSHAKE_SSL_CTX_H */
