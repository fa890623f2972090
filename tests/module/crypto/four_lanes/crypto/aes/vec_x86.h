/* SPDX-License-Identifier: MIT */
/* Stands in for the module's header, so that the logic for 512 bits runs on plain AES-NI. */
#ifndef TESTS_FOUR_LANES_VEC_X86_H
#define TESTS_FOUR_LANES_VEC_X86_H

#include <immintrin.h>

union lanes {
	kdtls_vec all;
	__m128i lane[LANES];
};

typedef __m128i lane_fn(__m128i x, __m128i y);

static kdtls_vec lane_by_lane(lane_fn *operation, kdtls_vec a, kdtls_vec b)
{
	union lanes first = { a }, second = { b };

	for (int i = 0; i < LANES; i++)
		first.lane[i] = operation(first.lane[i], second.lane[i]);
	return first.all;
}

/* Defines an operation whose result in each lane is an expression of that lane's x and y. */
#define LANE_BY_LANE(name, ...)                                     \
	static __m128i name##_in_lane(__m128i x, __m128i y)         \
	{                                                           \
		return __VA_ARGS__;                                 \
	}                                                           \
	static kdtls_vec kdtls_vec_##name(kdtls_vec a, kdtls_vec b) \
	{                                                           \
		return lane_by_lane(name##_in_lane, a, b);          \
	}

LANE_BY_LANE(xor, x ^ y)
LANE_BY_LANE(shuffle, _mm_shuffle_epi8(x, y))
LANE_BY_LANE(middle_halves, _mm_alignr_epi8(x, y, 8))
LANE_BY_LANE(low_halves, _mm_unpacklo_epi64(x, y))
LANE_BY_LANE(high_halves, _mm_unpackhi_epi64(x, y))
LANE_BY_LANE(mul_low, _mm_clmulepi64_si128(x, y, 0x00))
LANE_BY_LANE(mul_high, _mm_clmulepi64_si128(x, y, 0x11))
LANE_BY_LANE(mul_cross, _mm_clmulepi64_si128(x, y, 0x01) ^ _mm_clmulepi64_si128(x, y, 0x10))
LANE_BY_LANE(aes_middle, _mm_aesenc_si128(x, y))
LANE_BY_LANE(aes_last, _mm_aesenclast_si128(x, y))

#define kdtls_vec_aes_first kdtls_vec_xor
#define kdtls_vec_aes_late kdtls_vec_aes_middle
#define kdtls_vec_aes_substitute kdtls_vec_aes_last
#define kdtls_vec_from(low, high) ((kdtls_vec){ low, high })
#define kdtls_vec_load_half(from) load_bytes(from, 8)
#define kdtls_vec_load_block(from) load_bytes(from, KDTLS_AES_BLOCK)
#define kdtls_vec_load_lane(v, lane, from) kdtls_vec_set_lane(v, lane, kdtls_vec_load_block(from))
#define kdtls_vec_store_two(to, v) store_bytes(to, v, 0, 2)
#define kdtls_vec_store_half(to, v) store_bytes(to, v, 0, 8)
#define kdtls_vec_store_lane(to, v, lane) store_bytes(to, v, lane, KDTLS_AES_BLOCK)

static kdtls_vec load_bytes(const void *from, size_t len)
{
	kdtls_vec v = {};

	memcpy(&v, from, len);
	return v;
}

static void store_bytes(u8 *to, kdtls_vec v, int lane, size_t len)
{
	memcpy(to, (u8 *)&v + lane * KDTLS_AES_BLOCK, len);
}

static kdtls_vec kdtls_vec_swap_halves(kdtls_vec v)
{
	return kdtls_vec_middle_halves(v, v);
}

static kdtls_vec kdtls_vec_get_lane(kdtls_vec v, int lane)
{
	return lane ? kdtls_vec_from(v[2 * lane], v[2 * lane + 1]) : v;
}

static kdtls_vec kdtls_vec_set_lane(kdtls_vec v, int lane, kdtls_vec block)
{
	v[2 * lane] = block[0];
	v[2 * lane + 1] = block[1];
	return lane ? v : block;
}

static kdtls_vec kdtls_vec_splat(const void *from)
{
	kdtls_vec v = kdtls_vec_load_block(from);

	return (kdtls_vec){ v[0], v[1], v[0], v[1], v[0], v[1], v[0], v[1] };
}

static bool kdtls_vec_block_is_zero(kdtls_vec v)
{
	return !v[0] && !v[1];
}

static void kdtls_vec_mul_halves(kdtls_vec a, const u8 *from, kdtls_vec *low, kdtls_vec *high)
{
	*low = kdtls_vec_mul_low(a, kdtls_vec_splat(from));
	*high = kdtls_vec_mul_high(a, kdtls_vec_splat(from));
}

static __always_inline void *kdtls_vec_leave(void)
{
	return __builtin_frame_address(0);
}

#endif /* TESTS_FOUR_LANES_VEC_X86_H */
