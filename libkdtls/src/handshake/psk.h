/* SPDX-License-Identifier: MIT */
/* OpenSSL's callbacks for external pre-shared keys. */
#ifndef LIBKDTLS_HANDSHAKE_PSK_H
#define LIBKDTLS_HANDSHAKE_PSK_H

#include "handshake/session.h"

void kdtls_psk_setup(struct kdtls_config *config);
/* The identity of the external PSK in use, or NULL. */
const char *kdtls_psk_identity(const struct kdtls_session *session);
/* Reads the identity from a complete ClientKeyExchange, sent or received. */
void kdtls_psk_parse_key_exchange(struct kdtls_session *session,
				  const struct kdtls_fragment *message);
/* For an established session that used a pre-shared key. Returns false if out of memory. */
bool kdtls_psk_get_digest(const struct kdtls_session *session, struct kdtls_psk_digest *digest);
/* Fails unless the handshake of @session would have the key of @digest for @identity. */
int kdtls_psk_check_digest(struct kdtls_session *session, const char *identity,
			   const struct kdtls_psk_digest *digest);

#endif /* LIBKDTLS_HANDSHAKE_PSK_H */
