/* SPDX-License-Identifier: MIT */
/* The cipher suites that both OpenSSL and the kernel can do. */
#ifndef LIBKDTLS_SUITES_H
#define LIBKDTLS_SUITES_H

#include <openssl/ssl.h>

#include <core/cipher.h>

#include "error.h"

#define KDTLS_MAX_SUITES 32
#define KDTLS_LIST_SEPARATORS ":,"

/* How a suite authenticates. DTLS 1.3 suites leave that open. */
enum kdtls_suite_kind {
	KDTLS_SUITE_1_3,
	KDTLS_SUITE_CERTIFICATE,
	KDTLS_SUITE_PSK,
};

/**
 * struct kdtls_suite - a cipher suite
 * @name: IANA's
 * @number: IANA's
 * @kind: its protocol and authentication
 * @cipher: enum dtls_cipher
 * @on_request: it is used only when named
 */
struct kdtls_suite {
	const char *name;
	u16 number;
	enum kdtls_suite_kind kind;
	u8 cipher;
	bool on_request;
};

/* In order of preference, without repeats. */
struct kdtls_suite_list {
	unsigned int count;
	const struct kdtls_suite *suites[KDTLS_MAX_SUITES];
};

void kdtls_suites_default(struct kdtls_suite_list *list);
/* Leaves @list alone if it fails. */
int kdtls_suites_parse(struct kdtls_suite_list *list, const char *names, struct kdtls_error *err);

/* NULL if @cipher is NULL or no suite of ours. */
const struct kdtls_suite *kdtls_suite_of(const SSL_CIPHER *cipher);

static inline u16 kdtls_suite_version(const struct kdtls_suite *suite)
{
	return suite->kind == KDTLS_SUITE_1_3 ? DTLS_PROTOCOL_1_3 : DTLS_PROTOCOL_1_2;
}

static inline const struct kdtls_cipher *kdtls_suite_cipher(const struct kdtls_suite *suite)
{
	return kdtls_cipher_find(suite->cipher, kdtls_suite_version(suite));
}

#endif /* LIBKDTLS_SUITES_H */
