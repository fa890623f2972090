/* SPDX-License-Identifier: MIT */
/* Raw public keys in place of certificates: RFC 7250. Before OpenSSL 3.2, none is ever agreed. */
#ifndef LIBKDTLS_HANDSHAKE_RAW_KEY_H
#define LIBKDTLS_HANDSHAKE_RAW_KEY_H

#include "handshake/session.h"

/* Lists the certificate types that a new session has, and those that it accepts. */
int kdtls_raw_key_init_session(struct kdtls_session *session, struct kdtls_error *err);
/* Whether this end is to send a raw key. */
bool kdtls_raw_key_is_agreed(const SSL *ssl);
/* The peer's raw key, while it is verified and afterwards; or NULL. No reference is taken. */
EVP_PKEY *kdtls_raw_key_presented(const X509_STORE_CTX *store);
EVP_PKEY *kdtls_raw_key_of(SSL_SESSION *ssl_session);
/* OpenSSL applies its security level only to the keys of certificates. */
bool kdtls_raw_key_is_strong(const struct kdtls_config *config, EVP_PKEY *key);

void kdtls_raw_key_read_hello(struct kdtls_session *session, const struct kdtls_fragment *hello);
/* Rewrites the text of @session->error, if a raw key, or the lack of one, is the cause. */
void kdtls_raw_key_explain(struct kdtls_session *session);

#endif /* LIBKDTLS_HANDSHAKE_RAW_KEY_H */
