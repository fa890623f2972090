/* SPDX-License-Identifier: MIT */
/* The cipher suites that both OpenSSL and the kernel support. */
#ifndef LIBKDTLS_CONFIG_SUITES_H
#define LIBKDTLS_CONFIG_SUITES_H

#include <openssl/ssl.h>

#include <core/cipher.h>

#include "util/error.h"

#define KDTLS_MAX_SUITES 32
#define KDTLS_LIST_SEPARATORS ":,"

/* How a suite authenticates. DTLS 1.3 suites leave that open. */
enum kdtls_suite_kind {
	KDTLS_SUITE_1_3,
	KDTLS_SUITE_CERTIFICATE,
	KDTLS_SUITE_PSK,
};

/**
 * struct kdtls_cipher_suite - a cipher suite
 * @name: the IANA name
 * @openssl_name: OpenSSL's name
 * @number: the IANA number
 * @kind: its DTLS version and authentication
 * @cipher: enum dtls_cipher
 * @opt_in: it is not in the default list
 */
struct kdtls_cipher_suite {
	const char *name;
	const char *openssl_name;
	u16 number;
	enum kdtls_suite_kind kind;
	u8 cipher;
	bool opt_in;
};

/* In order of preference, without repeats. */
struct kdtls_suite_list {
	unsigned int count;
	const struct kdtls_cipher_suite *suites[KDTLS_MAX_SUITES];
};

void kdtls_suites_default(struct kdtls_suite_list *list);
/* Leaves @list unchanged if it fails. */
int kdtls_suites_parse(struct kdtls_suite_list *list, const char *names, struct kdtls_error *err);

/* Returns NULL if @cipher is NULL or is not supported. */
const struct kdtls_cipher_suite *kdtls_suite_of(const SSL_CIPHER *cipher);

static inline u16 kdtls_suite_version(const struct kdtls_cipher_suite *suite)
{
	return suite->kind == KDTLS_SUITE_1_3 ? DTLS_PROTOCOL_1_3 : DTLS_PROTOCOL_1_2;
}

static inline const struct kdtls_cipher *kdtls_suite_cipher(const struct kdtls_cipher_suite *suite)
{
	return kdtls_cipher_find(suite->cipher, kdtls_suite_version(suite));
}

#endif /* LIBKDTLS_CONFIG_SUITES_H */
