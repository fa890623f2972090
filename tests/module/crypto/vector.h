/* SPDX-License-Identifier: MIT */
/* The module's vector code in a process. Link with $(VECTOR_LINK) from rules.mk. */
#ifndef TESTS_CRYPTO_VECTOR_H
#define TESTS_CRYPTO_VECTOR_H

#include <kdtls_env.h>

#include "crypto/aes/aes.h"

/* Room for an expanded key of any width */
union vector_key {
	struct kdtls_aes_key key;
	u8 room[KDTLS_AES_KEY_SIZE(512)];
} __attribute__((aligned(64)));

/* The widest of 128, 256 and 512 that this CPU can run, or 0 */
unsigned int vector_bits(void);

#endif /* TESTS_CRYPTO_VECTOR_H */
