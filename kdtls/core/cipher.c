// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "cipher.h"

/* RFC 8446 5.5 and RFC 9147 4.5.3 count records of 2^10 blocks. */
#define GCM_BLOCKS 24296003999ULL /* 2^34.5 */
#define CCM_BLOCKS (1ULL << 33)
/* The cipher sets no limit; this one keeps sequence numbers within 48 bits. */
#define CHACHA_BLOCKS (1ULL << 48)

#define FORGERIES (1ULL << 36)
/* With an 8-byte tag, this many attempts succeed with chance 2^-40.5, not 2^-57. */
#define CCM_FORGERIES 11863283ULL /* 2^23.5 */

static const struct kdtls_cipher ciphers[] = {
	/* id, mode, then the lengths of key, tag, hash and explicit nonce, then limits */
	{ DTLS_CIPHER_AES_128_GCM, KDTLS_MODE_GCM, 16, 16, 32, 8, GCM_BLOCKS, FORGERIES },
	{ DTLS_CIPHER_AES_256_GCM, KDTLS_MODE_GCM, 32, 16, 48, 8, GCM_BLOCKS, FORGERIES },
	{ DTLS_CIPHER_CHACHA20_POLY1305, KDTLS_MODE_CHACHA20_POLY1305, 32, 16, 32, 0, CHACHA_BLOCKS,
	  FORGERIES },
	{ DTLS_CIPHER_AES_128_CCM, KDTLS_MODE_CCM, 16, 16, 32, 8, CCM_BLOCKS, CCM_FORGERIES },
	{ DTLS_CIPHER_AES_256_CCM, KDTLS_MODE_CCM, 32, 16, 0, 8, CCM_BLOCKS, CCM_FORGERIES },
	{ DTLS_CIPHER_AES_128_CCM_8, KDTLS_MODE_CCM, 16, 8, 0, 8, CCM_BLOCKS, CCM_FORGERIES },
	{ DTLS_CIPHER_AES_256_CCM_8, KDTLS_MODE_CCM, 32, 8, 0, 8, CCM_BLOCKS, CCM_FORGERIES },
};

const struct kdtls_cipher *kdtls_cipher_find(unsigned int id, u16 version)
{
	const struct kdtls_cipher *cipher;

	for (cipher = ciphers; cipher < ciphers + ARRAY_SIZE(ciphers); cipher++) {
		if (cipher->id != id)
			continue;
		if (version == DTLS_PROTOCOL_1_2 ||
		    (version == DTLS_PROTOCOL_1_3 && cipher->hash_len))
			return cipher;
	}
	return NULL;
}

unsigned int kdtls_cipher_secret_len(const struct kdtls_cipher *cipher, u16 version)
{
	if (version == DTLS_PROTOCOL_1_3)
		return cipher->hash_len;
	return cipher->key_len + KDTLS_NONCE_LEN - cipher->explicit_len;
}
