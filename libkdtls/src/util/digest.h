/* SPDX-License-Identifier: MIT */
/* A running SHA-256 digest of tagged values. */
#ifndef LIBKDTLS_UTIL_DIGEST_H
#define LIBKDTLS_UTIL_DIGEST_H

#include <openssl/sha.h>

#include "util/error.h"

#define KDTLS_DIGEST_LEN SHA256_DIGEST_LENGTH

/* Replaces @digest with the digest of its old value, @tag and @data. */
int kdtls_digest_add(u8 digest[KDTLS_DIGEST_LEN], const char *tag, const void *data, size_t len,
		     struct kdtls_error *err);

#endif /* LIBKDTLS_UTIL_DIGEST_H */
