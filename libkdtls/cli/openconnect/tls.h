/* SPDX-License-Identifier: MIT */
/*
 * TLS, by the system's OpenSSL. Reading certificates and deciding whom to trust stay with libkdtls,
 * so that the options for them mean the same as everywhere else.
 */
#ifndef KDTLS_OPENCONNECT_TLS_H
#define KDTLS_OPENCONNECT_TLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <kdtls.h>
#include <openssl/ssl.h>

#include "openconnect/cookie.h"
#include "util/sockaddr.h"

#define PSK_LEN 32
#define TLS_NAME_SIZE 64
#define MAX_CHAIN_LEN 32768

/**
 * struct tls_facts - of a connection, for messages and the status
 * @peer: the peer's address
 * @protocol: the TLS version
 * @suite: the cipher suite
 */
struct tls_facts {
	char peer[KDTLS_SOCKADDR_TEXT_SIZE];
	char protocol[TLS_NAME_SIZE];
	char suite[TLS_NAME_SIZE];
};

/* The DER of a peer's certificates, one after the other from the leaf on */
struct chain {
	size_t len;
	uint8_t der[MAX_CHAIN_LEN];
};

/*
 * @identity is from kdtls_config_key_payload(), and may be empty for a client. The context accepts
 * any chain: a client sets its own check, and a server checks at the login.
 */
SSL_CTX *tls_context_new(bool is_server, const char *identity, size_t len,
			 struct kdtls_error *error);
/* Explains a failure of OpenSSL's, for which SSL_get_error() has returned @code. */
void tls_explain(int code, struct kdtls_error *error);
/* Derives the key of the DTLS handshake. */
bool tls_export_psk(SSL *ssl, uint8_t psk[PSK_LEN]);
/* Writes the hash of the public key, as it follows PIN_LABEL. */
bool tls_pin(X509 *certificate, char pin[PIN_LEN + 1]);

/* Either of the last two arguments may be NULL. Returns false if the result is too long. */
bool chain_encode(struct chain *chain, X509 *leaf, const struct stack_st_X509 *rest);
/* As kdtls_chain_check(). */
struct kdtls_credential *chain_check(const struct chain *chain, struct kdtls_config *config,
				     enum dtls_role role, __s64 *expiry, struct kdtls_error *error);

/* Returns a configuration for the protocol's DTLS handshake that lacks only the key, or NULL. */
struct kdtls_config *dtls_config_new(struct kdtls_error *error);

#endif /* KDTLS_OPENCONNECT_TLS_H */
