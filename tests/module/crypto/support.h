/* SPDX-License-Identifier: MIT */
#ifndef TESTS_CRYPTO_SUPPORT_H
#define TESTS_CRYPTO_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/cipher.h"
#include "core/schedule.h"
#include "vector.h"

enum operation {
	EXPAND,
	MASKS,
	ENCRYPT,
	DECRYPT,
};

/**
 * struct subject - one cipher at one width, with a key
 * @expanded: first, for its alignment
 * @bits: the width
 * @cipher: an AES mode
 * @keys: random
 */
struct subject {
	union vector_key expanded;
	unsigned int bits;
	const struct kdtls_cipher *cipher;
	struct kdtls_keys keys;
};

void fill_randomly(void *bytes, size_t len);
unsigned int random_below(unsigned int limit);
u32 call(struct subject *subject, enum operation operation, const struct kdtls_run *run);
/* Runs @check for each AES cipher at the test's width, or skips the test if that cannot run. */
void with_each_cipher(void **state, struct subject *subject, void (*check)(struct subject *));

void every_length_agrees_with_openssl(void **state);
void every_run_size_agrees_with_openssl(void **state);
void every_aad_length_agrees_with_openssl(void **state);
void every_flipped_bit_is_rejected(void **state);
void a_new_key_leaves_nothing_of_the_old(void **state);
void no_secret_reaches_a_general_register_or_stays_behind(void **state);

#endif /* TESTS_CRYPTO_SUPPORT_H */
