/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* From a secret to its keys and its successor: RFC 8446 7 with RFC 9147 5.9. */
#ifndef _KDTLS_CORE_SCHEDULE_H
#define _KDTLS_CORE_SCHEDULE_H

#include "cipher.h"

struct kdtls_keys {
	u8 key[KDTLS_MAX_KEY_LEN];
	u8 iv[KDTLS_NONCE_LEN];
	u8 mask_key[KDTLS_MAX_KEY_LEN];
};

/*
 * Writes the first @out_len bytes of HMAC(@secret, @data) to @out. The hash is
 * SHA-256 or SHA-384, whichever has @secret_len bytes. Returns 0 or -errno.
 */
typedef int kdtls_hmac_fn(void *context, const u8 *secret, unsigned int secret_len, const u8 *data,
			  unsigned int data_len, u8 *out, unsigned int out_len);

/* The caller wipes @keys and @next, also after a failure. */
int kdtls_derive_keys(const struct kdtls_cipher *cipher, const u8 *secret, kdtls_hmac_fn *hmac,
		      void *context, struct kdtls_keys *keys);
int kdtls_derive_next(const struct kdtls_cipher *cipher, const u8 *secret, kdtls_hmac_fn *hmac,
		      void *context, u8 *next);

/* Splits a DTLS 1.2 secret, which is the write key and then the write IV. */
void kdtls_split_keys(const struct kdtls_cipher *cipher, const u8 *secret, struct kdtls_keys *keys);

#endif /* _KDTLS_CORE_SCHEDULE_H */
