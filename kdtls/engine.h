/* SPDX-License-Identifier: GPL-2.0-only */
/* Running a key's ciphers on the kernel's crypto API. */
#ifndef _KDTLS_ENGINE_H
#define _KDTLS_ENGINE_H

#include "core/record.h"

struct kdtls_key;

int kdtls_engines_prepare(const struct kdtls_cipher *cipher);
int kdtls_engine_probe(const struct kdtls_cipher *cipher);
const char *kdtls_engine_driver(const struct kdtls_cipher *cipher);
void kdtls_engines_forget(const struct kdtls_key *key);
void kdtls_engines_destroy(void);

void kdtls_key_get_own_aead(struct kdtls_key *key);
void kdtls_key_put_own_aead(struct kdtls_key *key);

/*
 * In place: @aad_len bytes at @aad, then @len bytes of text, then the tag. Unless
 * @mask is NULL, it is set to the record's, as by kdtls_key_mask().
 */
int kdtls_key_encrypt(struct kdtls_key *key, u64 number, u8 *aad, unsigned int aad_len,
		      unsigned int len, u8 mask[2]);
/* The same, but the text and the tag are read from @sealed unless that is NULL. */
int kdtls_key_decrypt(struct kdtls_key *key, u64 number, u8 *aad, unsigned int aad_len,
		      unsigned int len, const u8 *sealed);
void kdtls_key_mask(struct kdtls_key *key, const u8 *ciphertext, u8 mask[2]);

#endif /* _KDTLS_ENGINE_H */
