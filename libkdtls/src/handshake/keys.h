/* SPDX-License-Identifier: MIT */
/* Getting traffic secrets from OpenSSL, and installing them in the kernel. */
#ifndef LIBKDTLS_HANDSHAKE_KEYS_H
#define LIBKDTLS_HANDSHAKE_KEYS_H

#include "handshake/session.h"

/* Installs the key of @session->tx or @session->rx, unless that was done before. */
int kdtls_secrets_install(struct kdtls_session *session, struct kdtls_direction *direction);
/* Installs the client's handshake secret, so that the kernel can ACK a retransmitted Finished. */
int kdtls_secrets_install_epoch_2(struct kdtls_session *session);
/* Sets an established DTLS 1.3 client's @ssl_rx_keys. Returns false if out of memory. */
bool kdtls_secrets_derive_ssl_rx_keys(struct kdtls_session *session);

/* For SSL_CTX_set_keylog_callback(). */
void kdtls_secrets_keylog_cb(const SSL *ssl, const char *line);

#endif /* LIBKDTLS_HANDSHAKE_KEYS_H */
