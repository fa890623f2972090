/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A vector is LANES blocks, and a block is two 64-bit halves. Each architecture supplies these
 * operations, with the prefix kdtls_vec_. They are volatile asm, so that the compiler keeps the
 * written order: left to itself, it loads every round key early and then spills it.
 *
 * In each lane:
 *   xor, swap_halves, low_halves and high_halves (of two vectors)
 *   shuffle                  picks bytes; the index NO_BYTE gives zero
 *   mul_low, mul_high        carry-less products of the low halves, and of the high ones
 *   mul_cross                the sum of the other two such products
 *   aes_first, aes_middle, aes_late, aes_last
 *                            AES with its first, middle, last but one and last round keys
 *   aes_substitute           ShiftRows, SubBytes and AddRoundKey
 * In the first lane; those that make a vector zero the other lanes:
 *   load_block, load_half, from (two integers), store_half, store_two (bytes), block_is_zero
 * Across lanes:
 *   splat                    loads a block into every lane
 *   get_lane                 moves a lane to the first, and leaves the others unspecified
 *   set_lane, load_lane      fill a vector lane by lane, from the first up
 *   store_lane
 *
 * Arrays of vectors stay in registers only if every loop over them is unrolled. Kbuild.vector
 * defines for_each_unrolled as the compiler's pragma for that, and then "for".
 */
#ifndef _KDTLS_CRYPTO_AES_VEC_H
#define _KDTLS_CRYPTO_AES_VEC_H

#include "crypto/aes/aes.h"

#define LANES (KDTLS_VEC_BITS / 128)
#define VEC_LEN (KDTLS_VEC_BITS / 8)
#define NO_BYTE 0x80

typedef u64 kdtls_vec __attribute__((__vector_size__(VEC_LEN)));
typedef u64 kdtls_unaligned_vec __attribute__((__vector_size__(VEC_LEN))) __aligned(1);

#define VEC_MEMORY(address, len) (*(u8(*)[len])(address))

static const u8 kdtls_vec_window[2 * 64] __aligned(64) = { [0 ... 63] = 0xff };

static __always_inline kdtls_vec kdtls_vec_load(const void *from)
{
	return *(const kdtls_unaligned_vec *)from;
}

static __always_inline void kdtls_vec_store(void *to, kdtls_vec v)
{
	*(kdtls_unaligned_vec *)to = v;
}

static __always_inline kdtls_vec kdtls_vec_zero(void)
{
	return kdtls_vec_load(kdtls_vec_window + 64);
}

/* Points to @len bytes of ones, which zeros follow. */
static __always_inline const u8 *kdtls_vec_ones(size_t len)
{
	return kdtls_vec_window + 64 - len;
}

#if LANES == 1
#define kdtls_vec_splat(from) kdtls_vec_load(from)
#define kdtls_vec_load_block(from) kdtls_vec_load(from)
#define kdtls_vec_get_lane(v, ...) (v)
#define kdtls_vec_set_lane(v, lane, block) ((void)(v), (void)(lane), (block))
#define kdtls_vec_load_lane(v, lane, from) kdtls_vec_set_lane(v, lane, kdtls_vec_load(from))
#define kdtls_vec_store_lane(to, v, ...) kdtls_vec_store(to, v)
#endif

#ifdef __x86_64__
#include "crypto/aes/vec_x86.h"
#else
#include "crypto/aes/vec_arm64.h"
#endif

/* Copies the first lane to all. */
static __always_inline kdtls_vec kdtls_vec_spread(kdtls_vec block)
{
	kdtls_vec v = block;

	for_each_unrolled(int lane = 0; lane < LANES; lane++)
		v = kdtls_vec_set_lane(v, lane, block);
	return v;
}

static __always_inline kdtls_vec kdtls_vec_reverse(kdtls_vec v)
{
	static const u8 order[LANES][KDTLS_AES_BLOCK] __aligned(VEC_LEN) = {
		[0 ... LANES - 1] = { 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0 }
	};

	return kdtls_vec_shuffle(v, kdtls_vec_load(order));
}

#endif /* _KDTLS_CRYPTO_AES_VEC_H */
