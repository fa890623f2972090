/* SPDX-License-Identifier: MIT */
/* Seeded random input, in buffers whose ends the sanitizer watches. */
#ifndef CORE_SUPPORT_H
#define CORE_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <kdtls_env.h>

#include <cmocka.h>

#define ROUNDS 50000

/* Each test starts from the same seed, which TEST_SEED replaces. */
#define TEST(function) cmocka_unit_test_setup(function, reseed)
int reseed(void **state);

u64 random_u64(void);
u64 random_below(u64 bound);

/* Both return exactly @len bytes for free(), so that any access past them faults. */
u8 *exact_copy(const void *bytes, size_t len);
u8 *exact_random(size_t len);

#endif /* CORE_SUPPORT_H */
