/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * AES-GCM (NIST SP 800-38D). A record fills all lanes: it is whole strides, and then a tail of up
 * to a stride. Short records instead take one lane each, and are all tail.
 */
#ifndef _KDTLS_CRYPTO_AES_GCM_H
#define _KDTLS_CRYPTO_AES_GCM_H

#include "crypto/aes/ghash.h"

#define STRIDE_LEN (STRIDE_VECS * VEC_LEN)
#define MAX_LEN_IN_LANES (4 * VEC_LEN)
#define GCM_TAG_COUNTER 1
#define GCM_TEXT_COUNTER 2

/**
 * struct kdtls_gcm - one record, or LANES of them; the compiler keeps it in registers
 * @key: has the powers that the run needs
 * @encrypt: a constant
 * @in_lanes: whether each lane has its own record; a constant
 * @src: of each record
 * @dst: of each record
 * @powers: plus an offset in the tail, is the power for the block there
 * @nonce: XORed with the first round key
 * @sum: of the tail's products so far
 */
struct kdtls_gcm {
	struct kdtls_aes_key *key;
	bool encrypt;
	bool in_lanes;
	const u8 *src[LANES];
	u8 *dst[LANES];
	const u8 *powers;
	kdtls_vec nonce;
	struct kdtls_ghash_sum sum;
};

static __always_inline int kdtls_gcm_records(bool in_lanes)
{
	return in_lanes ? LANES : 1;
}

static __always_inline size_t kdtls_gcm_blocks(const struct kdtls_run *run)
{
	return (run->len + KDTLS_AES_BLOCK - 1) / KDTLS_AES_BLOCK;
}

/* Loads the piece at offset @at, but only the blocks that hold its first @len bytes. */
static __always_inline kdtls_vec kdtls_gcm_load(const struct kdtls_gcm *gcm, size_t at, size_t len)
{
	kdtls_vec v = kdtls_vec_zero();

	if (!gcm->in_lanes && len > VEC_LEN - KDTLS_AES_BLOCK)
		return kdtls_vec_load(gcm->src[0] + at);
	for_each_unrolled(int lane = 0; lane < LANES; lane++) {
		if (gcm->in_lanes)
			v = kdtls_vec_load_lane(v, lane, gcm->src[lane] + at);
		else if (!lane || len > lane * KDTLS_AES_BLOCK)
			v = kdtls_vec_load_lane(v, lane, gcm->src[0] + at + lane * KDTLS_AES_BLOCK);
	}
	return v;
}

static __always_inline void kdtls_gcm_store(const struct kdtls_gcm *gcm, size_t at, size_t len,
					    kdtls_vec v)
{
	if (!gcm->in_lanes && len > VEC_LEN - KDTLS_AES_BLOCK) {
		kdtls_vec_store(gcm->dst[0] + at, v);
		return;
	}
	for_each_unrolled(int lane = 0; lane < LANES; lane++) {
		if (gcm->in_lanes)
			kdtls_vec_store_lane(gcm->dst[lane] + at, v, lane);
		else if (!lane || len > lane * KDTLS_AES_BLOCK)
			kdtls_vec_store_lane(gcm->dst[0] + at + lane * KDTLS_AES_BLOCK, v, lane);
	}
}

/* Begins the key stream for the piece at offset @at. */
static __always_inline kdtls_vec kdtls_gcm_counter(const struct kdtls_gcm *gcm, size_t at)
{
	const u8 *counter = (const u8 *)&kdtls_aes_counters[GCM_TEXT_COUNTER] + at;

	return kdtls_vec_aes_first(gcm->nonce, kdtls_aes_load_piece(counter, gcm->in_lanes));
}

static __always_inline void kdtls_gcm_hash(struct kdtls_gcm *gcm, size_t at, kdtls_vec ciphertext)
{
	kdtls_ghash_add(&gcm->sum, kdtls_vec_reverse(ciphertext),
			kdtls_aes_load_piece(gcm->powers + at, gcm->in_lanes));
}

static __always_inline kdtls_vec kdtls_gcm_load_aad(const struct kdtls_gcm *gcm,
						    const struct kdtls_run_record *record,
						    size_t at)
{
	kdtls_vec v = kdtls_vec_zero();

	/* A lone record's AAD goes in the last lane, which is next to its first block. */
	if (!gcm->in_lanes)
		return kdtls_vec_load_lane(v, LANES - 1, record->aad + at);
	for_each_unrolled(int lane = 0; lane < LANES; lane++)
		v = kdtls_vec_load_lane(v, lane, record[lane].aad + at);
	return v;
}

/* Returns the AAD as if it were one piece that comes just before the text. */
static __always_inline kdtls_vec kdtls_gcm_hash_aad(const struct kdtls_gcm *gcm,
						    const struct kdtls_run_record *record,
						    size_t len)
{
	size_t last = (len - 1) & -KDTLS_AES_BLOCK, at;
	kdtls_vec end = kdtls_gcm_load_aad(gcm, record, last), hash = kdtls_vec_zero();

	end = kdtls_vec_reverse(end & kdtls_vec_splat(kdtls_vec_ones(len - last)));
	if (likely(!last))
		return end;
	for (at = 0; at < last; at += KDTLS_AES_BLOCK) {
		hash ^= kdtls_vec_reverse(kdtls_gcm_load_aad(gcm, record, at));
		hash = kdtls_ghash_multiply(hash, kdtls_vec_splat(kdtls_ghash_power(gcm->key, 1)));
	}
	return hash ^ end;
}

/* The stride at offset @at. With @hash, the one at @ciphertext is hashed between the rounds. */
static __always_inline void kdtls_gcm_stride(struct kdtls_gcm *gcm, size_t at, bool hash,
					     const u8 *ciphertext, kdtls_vec *pending)
{
	struct kdtls_aes_key *key = gcm->key;
	kdtls_vec x[STRIDE_VECS];

	for_each_unrolled(int i = 0; i < STRIDE_VECS; i++)
		x[i] = kdtls_gcm_counter(gcm, at + i * VEC_LEN);
	kdtls_aes_long_rounds(x, STRIDE_VECS, key->rounds, key->is_long);
	for_each_unrolled(int i = 0; i < LATE_ROUND - COMMON_ROUND; i++) {
		if (hash && i % 2 == 0)
			kdtls_ghash_stride_step(key, &gcm->sum, pending, ciphertext, i / 2);
		kdtls_aes_round(x, STRIDE_VECS, key->rounds[COMMON_ROUND + i]);
	}
	if (hash)
		kdtls_ghash_stride_step(key, &gcm->sum, pending, ciphertext, STRIDE_PAIRS);
	kdtls_aes_last_rounds(x, STRIDE_VECS, key->rounds);
	for_each_unrolled(int i = 0; i < STRIDE_VECS; i++) {
		x[i] = kdtls_vec_xor(x[i], kdtls_gcm_load(gcm, at + i * VEC_LEN, VEC_LEN));
		kdtls_gcm_store(gcm, at + i * VEC_LEN, VEC_LEN, x[i]);
	}
}

/* When encrypting, the hash runs one stride behind. */
static __always_inline void kdtls_gcm_strides(struct kdtls_gcm *gcm, size_t len, kdtls_vec *pending)
{
	size_t at;

	if (!gcm->encrypt) {
		for (at = 0; at < len; at += STRIDE_LEN)
			kdtls_gcm_stride(gcm, at, true, gcm->src[0] + at, pending);
		return;
	}
	kdtls_gcm_stride(gcm, 0, false, NULL, pending);
	for (at = STRIDE_LEN; at < len; at += STRIDE_LEN)
		kdtls_gcm_stride(gcm, at, true, gcm->dst[0] + at - STRIDE_LEN, pending);
	for_each_unrolled(int step = 0; step < STRIDE_PAIRS + 1; step++)
		kdtls_ghash_stride_step(gcm->key, &gcm->sum, pending,
					gcm->dst[0] + len - STRIDE_LEN, step);
}

/* @count whole pieces of the tail, side by side. Returns the offset after them. */
static __always_inline size_t kdtls_gcm_pieces(struct kdtls_gcm *gcm, size_t at, int count)
{
	size_t len = kdtls_aes_piece_len(gcm->in_lanes);
	kdtls_vec x[STRIDE_VECS / 2];

	for_each_unrolled(int i = 0; i < count; i++)
		x[i] = kdtls_gcm_counter(gcm, at + i * len);
	kdtls_aes_rounds(x, count, gcm->key->rounds, gcm->key->is_long);
	for_each_unrolled(int i = 0; i < count; i++) {
		kdtls_vec text = kdtls_gcm_load(gcm, at + i * len, len);

		x[i] = kdtls_vec_xor(x[i], text);
		kdtls_gcm_store(gcm, at + i * len, len, x[i]);
		kdtls_gcm_hash(gcm, at + i * len, gcm->encrypt ? x[i] : text);
	}
	return at + count * len;
}

/*
 * The last piece, beside the block that encrypts the hash, which it returns. It writes whole
 * blocks: into the tag's room, over the tag unchanged, or over the start of the next plaintext.
 */
static __always_inline kdtls_vec kdtls_gcm_end(struct kdtls_gcm *gcm,
					       const struct kdtls_aes_end *end)
{
	kdtls_vec x[2], text;

	x[0] = kdtls_gcm_counter(gcm, end->at);
	x[1] = kdtls_vec_aes_first(gcm->nonce,
				   kdtls_vec_splat(kdtls_aes_counters[GCM_TAG_COUNTER]));
	kdtls_aes_rounds(x, 2, gcm->key->rounds, gcm->key->is_long);
	text = kdtls_gcm_load(gcm, end->at, end->len);
	if (gcm->encrypt)
		text = (text & end->buffered) | end->last;
	x[0] = (x[0] & end->text) ^ text;
	kdtls_gcm_store(gcm, end->at, end->len, x[0]);
	kdtls_gcm_hash(gcm, end->at, gcm->encrypt ? x[0] : text & end->text);
	return x[1];
}

/* Writes or checks the tags, and returns a bit for each that is right. */
static __always_inline u32 kdtls_gcm_tags(const struct kdtls_gcm *gcm, size_t len, kdtls_vec pad)
{
	kdtls_vec hash = kdtls_vec_reverse(kdtls_ghash_reduce(&gcm->sum)), tags = hash ^ pad;
	u32 authentic = 0;

	for_each_unrolled(int lane = 0; lane < LANES; lane++) {
		if (lane && !gcm->in_lanes)
			tags ^= kdtls_vec_get_lane(hash, lane);
	}
	if (gcm->encrypt) {
		kdtls_gcm_store(gcm, len, KDTLS_AES_BLOCK, tags);
		return 0;
	}
	tags ^= kdtls_gcm_load(gcm, len, KDTLS_AES_BLOCK);
	for_each_unrolled(int lane = 0; lane < LANES; lane++) {
		if (!lane || gcm->in_lanes)
			authentic |= kdtls_vec_block_is_zero(kdtls_vec_get_lane(tags, lane))
				     << lane;
	}
	return authentic;
}

static __always_inline u32 kdtls_gcm_crypt(struct kdtls_gcm *gcm, const struct kdtls_run *run,
					   const struct kdtls_aes_end *end, kdtls_vec lengths,
					   struct kdtls_run_record *record)
{
	size_t piece = kdtls_aes_piece_len(gcm->in_lanes);
	size_t at = gcm->in_lanes ? 0 : end->at & -STRIDE_LEN;
	kdtls_vec numbers = kdtls_vec_zero(), pending, pad;

	for_each_unrolled(int lane = 0; lane < LANES; lane++) {
		if (lane && !gcm->in_lanes)
			continue;
		gcm->src[lane] = record[lane].src;
		gcm->dst[lane] = record[lane].dst;
		numbers = kdtls_vec_set_lane(numbers, lane,
					     kdtls_vec_load_half(&record[lane].number));
	}
	numbers = kdtls_aes_nonce(gcm->key, gcm->in_lanes ? numbers : kdtls_vec_spread(numbers));
	gcm->nonce = kdtls_vec_xor(numbers, kdtls_vec_splat(gcm->key->rounds[0]));

	pending = kdtls_gcm_hash_aad(gcm, record, run->aad_len);
	if (at)
		kdtls_gcm_strides(gcm, at, &pending);
	kdtls_ghash_start(&gcm->sum, pending,
			  kdtls_aes_load_piece(gcm->powers + at - piece, gcm->in_lanes));
	kdtls_ghash_add(&gcm->sum, lengths, kdtls_vec_splat(kdtls_ghash_power(gcm->key, 1)));

	/* The end comes first, so that the next lane's plaintext replaces what it writes there. */
	pad = kdtls_gcm_end(gcm, end);
	for_each_unrolled(int lane = 0; lane < LANES; lane++) {
		if (!gcm->encrypt && run->split_last && (!lane || gcm->in_lanes))
			record[lane].last = gcm->dst[lane][run->len - 1];
	}
	while (end->at - at >= 4 * piece)
		at = kdtls_gcm_pieces(gcm, at, 4);
	if (end->at & 2 * piece)
		at = kdtls_gcm_pieces(gcm, at, 2);
	if (end->at & piece)
		kdtls_gcm_pieces(gcm, at, 1);
	return kdtls_gcm_tags(gcm, run->len, pad);
}

/* Takes the records from @first up to @limit. */
static __always_inline u32 kdtls_gcm_range(struct kdtls_aes_key *key, const struct kdtls_run *run,
					   unsigned int first, unsigned int limit, bool in_lanes,
					   bool encrypt)
{
	kdtls_vec lengths = kdtls_vec_from(run->len * 8ULL, run->aad_len * 8ULL);
	struct kdtls_run_record *record = run->records + first;
	struct kdtls_aes_end end;
	struct kdtls_gcm gcm;
	u32 authentic = 0;

	gcm.key = key;
	gcm.encrypt = encrypt;
	gcm.in_lanes = in_lanes;
	gcm.powers = kdtls_ghash_power(key, kdtls_gcm_blocks(run) + 1);
	kdtls_aes_find_end(&end, run, in_lanes, encrypt);
	if (in_lanes)
		lengths = kdtls_vec_spread(lengths);
	for (; first < limit; first += kdtls_gcm_records(in_lanes)) {
		authentic |= kdtls_gcm_crypt(&gcm, run, &end, lengths, record) << first;
		record += kdtls_gcm_records(in_lanes);
	}
	return authentic;
}

static __always_inline u32 kdtls_gcm_run(struct kdtls_aes_key *key, const struct kdtls_run *run,
					 bool encrypt)
{
	/* The AAD and the lengths are one block each. */
	size_t powers = kdtls_gcm_blocks(run) + 2;
	unsigned int in_lanes = 0;
	u32 authentic = 0;

	if (powers > POWERS)
		powers = POWERS;
	if (unlikely(key->power_count < powers))
		kdtls_ghash_extend(key, powers);
	/* A text of one block could lose its last byte to the next lane before it is saved. */
	if (LANES > 1 && run->len <= MAX_LEN_IN_LANES && run->len > KDTLS_AES_BLOCK)
		in_lanes = run->count & -LANES;
	if (in_lanes)
		authentic = kdtls_gcm_range(key, run, 0, in_lanes, true, encrypt);
	return authentic | kdtls_gcm_range(key, run, in_lanes, run->count, false, encrypt);
}

#endif /* _KDTLS_CRYPTO_AES_GCM_H */
