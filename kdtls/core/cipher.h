/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The AEADs that protect records. */
#ifndef _KDTLS_CORE_CIPHER_H
#define _KDTLS_CORE_CIPHER_H

#include <kdtls_env.h>
#include <linux/kdtls.h>

#define KDTLS_MAX_KEY_LEN 32
#define KDTLS_MAX_SECRET_LEN 48
#define KDTLS_MAX_TAG_LEN 16
#define KDTLS_NONCE_LEN 12
/* One more than the highest enum dtls_cipher */
#define KDTLS_CIPHER_IDS (DTLS_CIPHER_AES_256_CCM_8 + 1)

enum kdtls_mode {
	KDTLS_MODE_GCM,
	KDTLS_MODE_CCM,
	KDTLS_MODE_CHACHA20_POLY1305,
};

/**
 * struct kdtls_cipher - one AEAD
 * @id: enum dtls_cipher
 * @mode: the construction, which also decides how record numbers are masked
 * @key_len: of the AEAD key and of the mask key
 * @tag_len: of the authentication tag
 * @hash_len: of the DTLS 1.3 suite's hash and secrets; 0 if there is no such suite
 * @explicit_len: nonce bytes that travel in each DTLS 1.2 record
 * @block_limit: 16-byte blocks that one key may encrypt
 * @forgery_limit: failed decryptions after which a key must not be used
 */
struct kdtls_cipher {
	u8 id;
	enum kdtls_mode mode;
	u8 key_len;
	u8 tag_len;
	u8 hash_len;
	u8 explicit_len;
	u64 block_limit;
	u64 forgery_limit;
};

/* Returns NULL unless @id names a cipher that protocol @version may use. */
const struct kdtls_cipher *kdtls_cipher_find(unsigned int id, u16 version);

/* The length of the secret in a struct dtls_key. */
unsigned int kdtls_cipher_secret_len(const struct kdtls_cipher *cipher, u16 version);

/* The blocks that encrypting @len bytes counts against block_limit, with one for the tag. */
static inline unsigned int kdtls_cipher_blocks(unsigned int len)
{
	return (len + 15) / 16 + 1;
}

#endif /* _KDTLS_CORE_CIPHER_H */
