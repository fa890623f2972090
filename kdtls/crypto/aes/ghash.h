/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * GHASH, computed as POLYVAL of byte-reversed blocks (RFC 8452, appendix A). Each block is
 * multiplied by its own power of the hash key H, and only the sum of the products is reduced.
 */
#ifndef _KDTLS_CRYPTO_AES_GHASH_H
#define _KDTLS_CRYPTO_AES_GHASH_H

#include "crypto/aes/block.h"

#define POWERS KDTLS_AES_POWERS(KDTLS_VEC_BITS)
/* The main loop takes a stride of this many vectors, and hashes them in pairs. */
#define STRIDE_VECS 8
#define STRIDE_PAIRS (STRIDE_VECS / 2)

/* The terms x^127, x^126 and x^121 of the field's polynomial, within the high half */
#define POLYNOMIAL 0xc200000000000000ULL

/* An unreduced sum of products: low + middle * x^64 + high * x^128 */
struct kdtls_ghash_sum {
	kdtls_vec low;
	kdtls_vec middle;
	kdtls_vec high;
};

/* Where H^n is; lower powers follow it. */
static __always_inline u8 *kdtls_ghash_power(struct kdtls_aes_key *key, size_t n)
{
	return (u8 *)key->powers + (POWERS - n) * KDTLS_AES_BLOCK;
}

static __always_inline void kdtls_ghash_start(struct kdtls_ghash_sum *sum, kdtls_vec a, kdtls_vec b)
{
	sum->low = kdtls_vec_mul_low(a, b);
	sum->middle = kdtls_vec_mul_cross(a, b);
	sum->high = kdtls_vec_mul_high(a, b);
}

static __always_inline void kdtls_ghash_add(struct kdtls_ghash_sum *sum, kdtls_vec a, kdtls_vec b)
{
	sum->low = kdtls_vec_xor(sum->low, kdtls_vec_mul_low(a, b));
	sum->middle = kdtls_vec_xor(sum->middle, kdtls_vec_mul_cross(a, b));
	sum->high = kdtls_vec_xor(sum->high, kdtls_vec_mul_high(a, b));
}

/* Divides @lower by x^64 modulo the polynomial, and adds it to @upper. */
static __always_inline kdtls_vec kdtls_ghash_carry(kdtls_vec upper, kdtls_vec lower)
{
	static const u64 polynomial[] = { POLYNOMIAL, 0 };
	kdtls_vec product = kdtls_vec_mul_low(lower, kdtls_vec_splat(polynomial));

	return kdtls_vec_xor(kdtls_vec_xor(upper, kdtls_vec_swap_halves(lower)), product);
}

static __always_inline kdtls_vec kdtls_ghash_reduce(const struct kdtls_ghash_sum *sum)
{
	return kdtls_ghash_carry(sum->high, kdtls_ghash_carry(sum->middle, sum->low));
}

static __always_inline kdtls_vec kdtls_ghash_multiply(kdtls_vec a, kdtls_vec b)
{
	struct kdtls_ghash_sum sum;

	kdtls_ghash_start(&sum, a, b);
	return kdtls_ghash_reduce(&sum);
}

/* The sum of @a's halves, and then that of @b's, for Karatsuba's third product */
static __always_inline kdtls_vec kdtls_ghash_fold(kdtls_vec a, kdtls_vec b)
{
	kdtls_vec low = kdtls_vec_low_halves(a, b);

	return kdtls_vec_xor(low, kdtls_vec_high_halves(a, b));
}

/* The power for vector @i of a stride. Each lane is hashed by itself, so all lanes share it. */
static __always_inline const u8 *kdtls_ghash_stride_power(struct kdtls_aes_key *key, int i)
{
	return kdtls_ghash_power(key, (STRIDE_VECS - i) * LANES);
}

static __always_inline kdtls_vec kdtls_ghash_key(const struct kdtls_aes_key *key)
{
	static const u64 polynomial[] = { 0, POLYNOMIAL };
	kdtls_vec h = kdtls_vec_zero(), carries;

	kdtls_aes_encrypt(&h, 1, key->rounds, key->is_long);
	h = kdtls_vec_reverse(h);
	/* POLYVAL wants it multiplied by x. Swapping the carries also adds the polynomial's 1. */
	carries = h >> 63;
	return (h << 1) ^ kdtls_vec_swap_halves(carries) ^ (-carries & kdtls_vec_splat(polynomial));
}

/* Computes the powers up to H^count. A key that sends only short records never needs all. */
static __always_inline void kdtls_ghash_extend(struct kdtls_aes_key *key, size_t count)
{
	size_t done = key->power_count;
	kdtls_vec powers, step;

	if (!done) {
		step = kdtls_ghash_key(key);
		powers = step;
		for_each_unrolled(int i = 0; i < LANES; i++) {
			if (i)
				powers = kdtls_ghash_multiply(powers, step);
			kdtls_vec_store_lane(kdtls_ghash_power(key, 1 + i), powers, 0);
		}
		done = LANES;
	}
	step = kdtls_vec_splat(kdtls_ghash_power(key, LANES));
	powers = kdtls_vec_load(kdtls_ghash_power(key, done));
	while (done < count) {
		done += LANES;
		powers = kdtls_ghash_multiply(powers, step);
		kdtls_vec_store(kdtls_ghash_power(key, done), powers);
	}
	key->power_count = done;
	if (done < STRIDE_VECS * LANES)
		return;
	for_each_unrolled(int pair = 0; pair < STRIDE_PAIRS; pair++) {
		kdtls_vec a = kdtls_vec_load_block(kdtls_ghash_stride_power(key, 2 * pair));
		kdtls_vec b = kdtls_vec_load_block(kdtls_ghash_stride_power(key, 2 * pair + 1));

		kdtls_vec_store_lane(key->folded[pair], kdtls_ghash_fold(a, b), 0);
	}
}

/*
 * Step 0 to STRIDE_PAIRS of hashing the stride at @text, with three products a block instead of
 * four. @pending stands for the vector before the text, and afterwards for the stride's last one.
 */
static __always_inline void kdtls_ghash_stride_step(struct kdtls_aes_key *key,
						    struct kdtls_ghash_sum *sum, kdtls_vec *pending,
						    const u8 *text, int step)
{
	kdtls_vec pair[2], low, high;

	if (step == STRIDE_PAIRS) {
		sum->middle = kdtls_vec_xor(kdtls_vec_xor(sum->middle, sum->low), sum->high);
		low = kdtls_vec_reverse(kdtls_vec_load(text + (STRIDE_VECS - 1) * VEC_LEN));
		*pending = kdtls_vec_xor(kdtls_ghash_reduce(sum), low);
		return;
	}
	for_each_unrolled(int half = 0; half < 2; half++) {
		int i = 2 * step + half;

		pair[half] = i ? kdtls_vec_reverse(kdtls_vec_load(text + (i - 1) * VEC_LEN)) :
				 *pending;
		kdtls_vec_mul_halves(pair[half], kdtls_ghash_stride_power(key, i), &low, &high);
		sum->low = i ? kdtls_vec_xor(sum->low, low) : low;
		sum->high = i ? kdtls_vec_xor(sum->high, high) : high;
	}
	kdtls_vec_mul_halves(kdtls_ghash_fold(pair[0], pair[1]), key->folded[step], &low, &high);
	low = kdtls_vec_xor(low, high);
	sum->middle = step ? kdtls_vec_xor(sum->middle, low) : low;
}

#endif /* _KDTLS_CRYPTO_AES_GHASH_H */
