/* SPDX-License-Identifier: GPL-2.0-only */
/* The masks of DTLS 1.3's record numbers: RFC 9147 4.2.3. */
#ifndef _KDTLS_MASK_H
#define _KDTLS_MASK_H

#include "core/cipher.h"

/**
 * struct kdtls_mask - one key's; it must not move, since its address names it
 * @words: ChaCha20's key
 * @bytes: the AES key
 * @aes_len: the length of that, or 0 if there is none
 * @slot: where each CPU keeps its expanded form
 */
struct kdtls_mask {
	union {
		u32 words[KDTLS_MAX_KEY_LEN / sizeof(u32)];
		u8 bytes[KDTLS_MAX_KEY_LEN];
	};
	u8 aes_len;
	u8 slot;
};

int kdtls_mask_prepare(struct kdtls_mask *mask, const struct kdtls_cipher *cipher, const u8 *key);
void kdtls_mask_compute(const struct kdtls_mask *mask, const u8 *ciphertext, u8 out[2]);
void kdtls_mask_forget(const struct kdtls_mask *mask);
void kdtls_masks_destroy(void);

#endif /* _KDTLS_MASK_H */
