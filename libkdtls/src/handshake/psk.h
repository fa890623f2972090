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

#endif /* LIBKDTLS_HANDSHAKE_PSK_H */
