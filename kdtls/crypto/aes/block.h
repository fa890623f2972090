/* SPDX-License-Identifier: GPL-2.0-only */
/* The block cipher (FIPS 197), record number masks, and what both modes need. */
#ifndef _KDTLS_CRYPTO_AES_BLOCK_H
#define _KDTLS_CRYPTO_AES_BLOCK_H

#include "crypto/aes/vec.h"

/* Indexes of round keys. Both key lengths have those from COMMON_ROUND on. */
#define COMMON_ROUND 5
#define LATE_ROUND 13
#define LAST_ROUND 14

#define NONCE_LEN 12
#define MASK_VECS 4

static __always_inline void kdtls_aes_round(kdtls_vec *x, int count, const u8 *round_key)
{
	kdtls_vec key = kdtls_vec_splat(round_key);

	for_each_unrolled(int i = 0; i < count; i++)
		x[i] = kdtls_vec_aes_middle(x[i], key);
}

static __always_inline void kdtls_aes_long_rounds(kdtls_vec *x, int count,
						  const u8 (*rounds)[KDTLS_AES_BLOCK], bool is_long)
{
	if (is_long) {
		for_each_unrolled(int i = 0; i < COMMON_ROUND - 1; i++)
			kdtls_aes_round(x, count, rounds[1 + i]);
	}
}

static __always_inline void kdtls_aes_last_rounds(kdtls_vec *x, int count,
						  const u8 (*rounds)[KDTLS_AES_BLOCK])
{
	kdtls_vec key = kdtls_vec_splat(rounds[LATE_ROUND]);

	for_each_unrolled(int i = 0; i < count; i++)
		x[i] = kdtls_vec_aes_late(x[i], key);
	key = kdtls_vec_splat(rounds[LAST_ROUND]);
	for_each_unrolled(int i = 0; i < count; i++)
		x[i] = kdtls_vec_aes_last(x[i], key);
}

/* Finishes encrypting @count vectors side by side, after kdtls_vec_aes_first(). */
static __always_inline void kdtls_aes_rounds(kdtls_vec *x, int count,
					     const u8 (*rounds)[KDTLS_AES_BLOCK], bool is_long)
{
	kdtls_aes_long_rounds(x, count, rounds, is_long);
	for_each_unrolled(int i = 0; i < LATE_ROUND - COMMON_ROUND; i++)
		kdtls_aes_round(x, count, rounds[COMMON_ROUND + i]);
	kdtls_aes_last_rounds(x, count, rounds);
}

static __always_inline void kdtls_aes_encrypt(kdtls_vec *x, int count,
					      const u8 (*rounds)[KDTLS_AES_BLOCK], bool is_long)
{
	kdtls_vec key = kdtls_vec_splat(rounds[0]);

	for_each_unrolled(int i = 0; i < count; i++)
		x[i] = kdtls_vec_aes_first(x[i], key);
	kdtls_aes_rounds(x, count, rounds, is_long);
}

/*
 * The round key that is one key length after @earlier, and follows @previous. Each column gets
 * @previous's last word, so ShiftRows changes nothing. @step is 0 where that is not rotated.
 */
static __always_inline kdtls_vec kdtls_aes_next_key(kdtls_vec earlier, kdtls_vec previous, int step)
{
	static const u32 constants[][4] = {
		{},
		{ [0 ... 3] = 0x01 },
		{ [0 ... 3] = 0x02 },
		{ [0 ... 3] = 0x04 },
		{ [0 ... 3] = 0x08 },
		{ [0 ... 3] = 0x10 },
		{ [0 ... 3] = 0x20 },
		{ [0 ... 3] = 0x40 },
		{ [0 ... 3] = 0x80 },
		{ [0 ... 3] = 0x1b },
		{ [0 ... 3] = 0x36 },
	};
	static const u32 last_word[][4] = { { [0 ... 3] = 0x0f0e0d0c },
					    { [0 ... 3] = 0x0c0f0e0d } };
	static const u32 up_one_word[] = { 0x80808080, 0x03020100, 0x07060504, 0x0b0a0908 };
	static const u32 up_two_words[] = { 0x80808080, 0x80808080, 0x03020100, 0x07060504 };
	kdtls_vec word = kdtls_vec_shuffle(previous, kdtls_vec_splat(last_word[!!step]));

	earlier ^= kdtls_vec_shuffle(earlier, kdtls_vec_splat(up_one_word));
	earlier ^= kdtls_vec_shuffle(earlier, kdtls_vec_splat(up_two_words));
	return earlier ^ kdtls_vec_aes_substitute(word, kdtls_vec_splat(constants[step]));
}

static __always_inline void kdtls_aes_schedule(u8 (*rounds)[KDTLS_AES_BLOCK], const u8 *secret,
					       bool is_long)
{
	kdtls_vec even = kdtls_vec_load_block(secret), odd;

	kdtls_vec_store_lane(rounds[0], even, 0);
	if (!is_long) {
		for_each_unrolled(int i = 0; i < LAST_ROUND + 1 - COMMON_ROUND; i++) {
			even = kdtls_aes_next_key(even, even, 1 + i);
			kdtls_vec_store_lane(rounds[COMMON_ROUND + i], even, 0);
		}
		return;
	}
	odd = kdtls_vec_load_block(secret + KDTLS_AES_BLOCK);
	for_each_unrolled(int i = 0; i < LAST_ROUND / 2; i++) {
		if (i)
			odd = kdtls_aes_next_key(odd, even, 0);
		even = kdtls_aes_next_key(even, odd, 1 + i);
		kdtls_vec_store_lane(rounds[2 * i + 1], odd, 0);
		kdtls_vec_store_lane(rounds[2 * i + 2], even, 0);
	}
}

/* Leaves nothing of the key that was here before. */
static __always_inline void kdtls_aes_expand(struct kdtls_aes_key *key, const u8 *secret,
					     const u8 *mask_secret, const u8 *iv, bool is_long)
{
	kdtls_vec zero = kdtls_vec_zero();

	/* This keeps the compiler from calling memset(). */
	zero = kdtls_vec_xor(zero, zero);
	for_each_unrolled(int i = 0; i < KDTLS_AES_POWERS(KDTLS_VEC_BITS) / LANES; i++)
		kdtls_vec_store(key->powers[i * LANES], zero);
	for_each_unrolled(int i = 0; i < 4 / LANES; i++)
		kdtls_vec_store(key->folded[i * LANES], zero);
	if (key->is_long) {
		for_each_unrolled(int i = 0; i < (COMMON_ROUND - 1) / LANES; i++) {
			kdtls_vec_store(key->rounds[1 + i * LANES], zero);
			kdtls_vec_store(key->mask_rounds[1 + i * LANES], zero);
		}
	}
	key->power_count = 0;
	key->is_long = is_long;
	kdtls_aes_schedule(key->rounds, secret, is_long);
	kdtls_aes_schedule(key->mask_rounds, mask_secret, is_long);
	kdtls_vec_store_lane(key->iv,
			     kdtls_vec_load_block(iv) & kdtls_vec_load(kdtls_vec_ones(NONCE_LEN)),
			     0);
}

/* The masks of @count * @lanes records (RFC 9147 4.2.3) */
static __always_inline void kdtls_aes_mask_some(const struct kdtls_aes_key *key,
						struct kdtls_run_record *record, int count,
						int lanes, bool from_dst)
{
	kdtls_vec x[MASK_VECS];

	for_each_unrolled(int i = 0; i < count; i++) {
		x[i] = kdtls_vec_zero();
		for_each_unrolled(int lane = 0; lane < lanes; lane++) {
			const struct kdtls_run_record *from = &record[i * lanes + lane];

			x[i] = kdtls_vec_load_lane(x[i], lane, from_dst ? from->dst : from->src);
		}
	}
	kdtls_aes_encrypt(x, count, key->mask_rounds, key->is_long);
	for_each_unrolled(int i = 0; i < count; i++) {
		for_each_unrolled(int lane = 0; lane < lanes; lane++)
			kdtls_vec_store_two(record[i * lanes + lane].mask,
					    kdtls_vec_get_lane(x[i], lane));
	}
}

static __always_inline void kdtls_aes_masks(const struct kdtls_aes_key *key,
					    const struct kdtls_run *run, bool from_dst)
{
	struct kdtls_run_record *record = run->records;
	unsigned int left = run->count;

	for (; left >= MASK_VECS * LANES; left -= MASK_VECS * LANES, record += MASK_VECS * LANES)
		kdtls_aes_mask_some(key, record, MASK_VECS, LANES, from_dst);
	for (; left; left--, record++)
		kdtls_aes_mask_some(key, record, 1, 1, from_dst);
}

/* Makes a nonce, padded with zeros, from the record's number in each lane's low half. */
static __always_inline kdtls_vec kdtls_aes_nonce(const struct kdtls_aes_key *key, kdtls_vec numbers)
{
	static const u32 order[] = { 0x80808080, 0x04050607, 0x00010203, 0x80808080 };

	return kdtls_vec_xor(kdtls_vec_shuffle(numbers, kdtls_vec_splat(order)),
			     kdtls_vec_splat(key->iv));
}

/**
 * struct kdtls_aes_end - how the texts of a run end, in a last piece that may be partial
 * @at: the offset of that piece
 * @len: its length; 0 only for an empty text
 * @text: selects its bytes
 * @buffered: selects those that are in the plaintext's buffer
 * @last: for encrypting: the split last byte in its place, and zeros
 */
struct kdtls_aes_end {
	size_t at;
	size_t len;
	kdtls_vec text;
	kdtls_vec buffered;
	kdtls_vec last;
};

/* With records in lanes, a piece is a block. Otherwise it is a whole vector. */
static __always_inline size_t kdtls_aes_piece_len(bool in_lanes)
{
	return in_lanes ? KDTLS_AES_BLOCK : VEC_LEN;
}

static __always_inline kdtls_vec kdtls_aes_load_piece(const u8 *table, bool in_lanes)
{
	return in_lanes ? kdtls_vec_splat(table) : kdtls_vec_load(table);
}

static __always_inline void kdtls_aes_find_end(struct kdtls_aes_end *end,
					       const struct kdtls_run *run, bool in_lanes,
					       bool encrypt)
{
	u64 last = run->last * 0x0101010101010101ULL;

	end->at = (run->len - !!run->len) & -kdtls_aes_piece_len(in_lanes);
	end->len = run->len - end->at;
	end->text = kdtls_aes_load_piece(kdtls_vec_ones(end->len), in_lanes);
	end->buffered = kdtls_aes_load_piece(kdtls_vec_ones(end->len - run->split_last), in_lanes);
	end->last = end->text ^ end->buffered;
	if (encrypt)
		end->last &= kdtls_vec_spread(kdtls_vec_from(last, last));
}

#endif /* _KDTLS_CRYPTO_AES_BLOCK_H */
