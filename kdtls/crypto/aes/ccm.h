/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * AES-CCM (RFC 3610) with a 12-byte nonce. A record's MAC is one chain of AES, so the speed comes
 * from giving each lane of several vectors its own record. Spare lanes repeat the last record.
 */
#ifndef _KDTLS_CRYPTO_AES_CCM_H
#define _KDTLS_CRYPTO_AES_CCM_H

#include "crypto/aes/block.h"

#define CCM_VECS 4
#define CCM_SHORT_TAG 8
/* In a block's first byte: the counter has three bytes, and there is an AAD */
#define CCM_COUNTER_FLAGS 0x02
#define CCM_AAD_FLAG 0x40
#define CCM_AAD_PREFIX 2

/**
 * struct kdtls_ccm - up to CCM_VECS vectors of records; the compiler keeps it in registers
 * @key: expanded
 * @encrypt: a constant
 * @nonce: counter block 0, XORed with the first round key
 * @x: the MACs, whose last block is yet to be encrypted, and then as many vectors of text
 */
struct kdtls_ccm {
	const struct kdtls_aes_key *key;
	bool encrypt;
	kdtls_vec nonce[CCM_VECS];
	kdtls_vec x[2 * CCM_VECS];
};

/* A tag may be half a block, so @len bytes of up to half a block are accessed as that. */
static __always_inline kdtls_vec kdtls_ccm_load_lane(kdtls_vec v, int lane, const u8 *from,
						     size_t len)
{
	if (len <= CCM_SHORT_TAG)
		return kdtls_vec_set_lane(v, lane, kdtls_vec_load_half(from));
	return kdtls_vec_load_lane(v, lane, from);
}

static __always_inline void kdtls_ccm_store_lane(u8 *to, kdtls_vec v, int lane, size_t len)
{
	if (len <= CCM_SHORT_TAG)
		kdtls_vec_store_half(to, kdtls_vec_get_lane(v, lane));
	else
		kdtls_vec_store_lane(to, v, lane);
}

static __always_inline kdtls_vec kdtls_ccm_load(struct kdtls_run_record **records, size_t at,
						size_t len)
{
	kdtls_vec v = kdtls_vec_zero();

	for_each_unrolled(int lane = 0; lane < LANES; lane++)
		v = kdtls_ccm_load_lane(v, lane, records[lane]->src + at, len);
	return v;
}

static __always_inline void kdtls_ccm_store_texts(const struct kdtls_ccm *ccm, int vecs,
						  struct kdtls_run_record **records, size_t at,
						  size_t len)
{
	for_each_unrolled(int i = 0; i < vecs; i++) {
		for_each_unrolled(int lane = 0; lane < LANES; lane++)
			kdtls_ccm_store_lane(records[i * LANES + lane]->dst + at, ccm->x[vecs + i],
					     lane, len);
	}
}

static __always_inline void kdtls_ccm_start(struct kdtls_ccm *ccm, int vecs,
					    struct kdtls_run_record **records, size_t len)
{
	static const u8 up_one[] = { NO_BYTE, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14 };
	static const u8 counter_flags[KDTLS_AES_BLOCK] = { CCM_COUNTER_FLAGS };
	u64 flags = CCM_AAD_FLAG | (ccm->key->tag_len - 2) / 2 << 3;
	kdtls_vec first = kdtls_vec_spread(kdtls_vec_from(flags, __builtin_bswap64(len)));

	for_each_unrolled(int i = 0; i < vecs; i++) {
		kdtls_vec v = kdtls_vec_zero();

		for_each_unrolled(int lane = 0; lane < LANES; lane++)
			v = kdtls_vec_set_lane(v, lane,
					       kdtls_vec_load_half(
						       &records[i * LANES + lane]->number));
		v = kdtls_vec_shuffle(kdtls_aes_nonce(ccm->key, v), kdtls_vec_splat(up_one));
		v = kdtls_vec_xor(v, kdtls_vec_splat(counter_flags));
		ccm->x[i] = kdtls_vec_xor(v, first);
		ccm->nonce[i] = kdtls_vec_xor(v, kdtls_vec_splat(ccm->key->rounds[0]));
	}
}

/* Adds the block at offset @at of the AAD with its length in front, which makes @len bytes. */
static __always_inline void kdtls_ccm_add_aad(struct kdtls_ccm *ccm, int vecs,
					      struct kdtls_run_record **records, size_t at,
					      size_t len)
{
	static const u8 up_two[] = {
		NO_BYTE, NO_BYTE, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
	};
	size_t used = len - at < KDTLS_AES_BLOCK ? len - at : KDTLS_AES_BLOCK;
	size_t from = at ? at - CCM_AAD_PREFIX : 0;
	u16 prefix = __builtin_bswap16(len - CCM_AAD_PREFIX);

	kdtls_aes_encrypt(ccm->x, vecs, ccm->key->rounds, ccm->key->is_long);
	for_each_unrolled(int i = 0; i < vecs; i++) {
		kdtls_vec v = kdtls_vec_zero();

		for_each_unrolled(int lane = 0; lane < LANES; lane++)
			v = kdtls_vec_load_lane(v, lane, records[i * LANES + lane]->aad + from);
		if (!at)
			v = kdtls_vec_shuffle(v, kdtls_vec_splat(up_two)) |
			    kdtls_vec_spread(kdtls_vec_from(prefix, 0));
		ccm->x[i] = kdtls_vec_xor(ccm->x[i], v & kdtls_vec_splat(kdtls_vec_ones(used)));
	}
}

/* Encrypts the MACs, and beside them makes the key stream for @counter. */
static __always_inline void kdtls_ccm_step(struct kdtls_ccm *ccm, int vecs, const u8 *counter)
{
	kdtls_vec first_key = kdtls_vec_splat(ccm->key->rounds[0]);
	kdtls_vec count = kdtls_vec_splat(counter);

	for_each_unrolled(int i = 0; i < vecs; i++) {
		ccm->x[i] = kdtls_vec_aes_first(ccm->x[i], first_key);
		ccm->x[vecs + i] = kdtls_vec_aes_first(ccm->nonce[i], count);
	}
	kdtls_aes_rounds(ccm->x, 2 * vecs, ccm->key->rounds, ccm->key->is_long);
}

/*
 * The block at offset @at, which is the last if there is an @end. The caller stores the results,
 * after all the loads, since a record may be in several lanes.
 */
static __always_inline void kdtls_ccm_block(struct kdtls_ccm *ccm, int vecs,
					    struct kdtls_run_record **records, size_t at,
					    const struct kdtls_aes_end *end, bool is_end)
{
	kdtls_ccm_step(ccm, vecs, (const u8 *)&kdtls_aes_counters[1] + at);
	for_each_unrolled(int i = 0; i < vecs; i++) {
		kdtls_vec text = kdtls_ccm_load(records + i * LANES, at,
						is_end ? end->len : KDTLS_AES_BLOCK);
		kdtls_vec result;

		if (is_end && ccm->encrypt)
			text = (text & end->buffered) | end->last;
		result = kdtls_vec_xor(ccm->x[vecs + i], text);
		if (is_end)
			result &= end->text;
		ccm->x[i] = kdtls_vec_xor(ccm->x[i], ccm->encrypt ? text : result);
		ccm->x[vecs + i] = result;
	}
}

/* What follows a plaintext is its tag or the next plaintext, and must stay. */
static __always_inline void kdtls_ccm_store_plaintext_ends(const struct kdtls_ccm *ccm, int vecs,
							   struct kdtls_run_record **records,
							   const struct kdtls_aes_end *end,
							   bool split_last)
{
	for_each_unrolled(int i = 0; i < vecs; i++) {
		for_each_unrolled(int lane = 0; lane < LANES; lane++) {
			struct kdtls_run_record *record = records[i * LANES + lane];
			kdtls_vec text = kdtls_vec_get_lane(ccm->x[vecs + i], lane);
			u8 *to = record->dst + end->at;
			kdtls_vec old = kdtls_ccm_load_lane(text, 0, to, end->len);

			if (split_last) {
				kdtls_ccm_store_lane(to, text, 0, end->len);
				record->last = to[end->len - 1];
			}
			text = (text & end->buffered) | (old & ~end->buffered);
			kdtls_ccm_store_lane(to, text, 0, end->len);
		}
	}
}

/* Writes or checks the tags, and returns a bit for each lane whose tag is right. */
static __always_inline u32 kdtls_ccm_tags(struct kdtls_ccm *ccm, int vecs,
					  struct kdtls_run_record **records, size_t len)
{
	size_t tag_len = ccm->key->tag_len;
	u32 authentic = 0;

	kdtls_ccm_step(ccm, vecs, kdtls_aes_counters[0]);
	for_each_unrolled(int i = 0; i < vecs; i++)
		ccm->x[vecs + i] ^= ccm->x[i];
	if (ccm->encrypt) {
		kdtls_ccm_store_texts(ccm, vecs, records, len, tag_len);
		return 0;
	}
	for_each_unrolled(int i = 0; i < vecs; i++) {
		kdtls_vec wrong = ccm->x[vecs + i] ^
				  kdtls_ccm_load(records + i * LANES, len, tag_len);

		wrong &= kdtls_vec_splat(kdtls_vec_ones(tag_len));
		for_each_unrolled(int lane = 0; lane < LANES; lane++)
			authentic |= (u32)kdtls_vec_block_is_zero(kdtls_vec_get_lane(wrong, lane))
				     << (i * LANES + lane);
	}
	return authentic;
}

/* Takes @vecs * LANES records from @first on. */
static __always_inline u32 kdtls_ccm_crypt(const struct kdtls_aes_key *key,
					   const struct kdtls_run *run, unsigned int first,
					   int vecs, bool encrypt)
{
	struct kdtls_run_record *records[CCM_VECS * LANES];
	struct kdtls_run_record *record = run->records + first;
	struct kdtls_aes_end end;
	struct kdtls_ccm ccm;
	size_t at;

	for_each_unrolled(int i = 0; i < vecs * LANES; i++) {
		records[i] = record;
		if (first + i + 1 < run->count)
			record++;
	}
	ccm.key = key;
	ccm.encrypt = encrypt;
	kdtls_aes_find_end(&end, run, true, encrypt);
	kdtls_ccm_start(&ccm, vecs, records, run->len);
	for (at = 0; at < CCM_AAD_PREFIX + run->aad_len; at += KDTLS_AES_BLOCK)
		kdtls_ccm_add_aad(&ccm, vecs, records, at, CCM_AAD_PREFIX + run->aad_len);
	for (at = 0; at < end.at; at += KDTLS_AES_BLOCK) {
		kdtls_ccm_block(&ccm, vecs, records, at, &end, false);
		kdtls_ccm_store_texts(&ccm, vecs, records, at, KDTLS_AES_BLOCK);
	}
	if (end.len) {
		kdtls_ccm_block(&ccm, vecs, records, at, &end, true);
		if (encrypt)
			kdtls_ccm_store_texts(&ccm, vecs, records, at, end.len);
		else
			kdtls_ccm_store_plaintext_ends(&ccm, vecs, records, &end, run->split_last);
	}
	return kdtls_ccm_tags(&ccm, vecs, records, run->len) << first;
}

static __always_inline u32 kdtls_ccm_run(const struct kdtls_aes_key *key,
					 const struct kdtls_run *run, bool encrypt)
{
	unsigned int first = 0;
	u32 authentic = 0;

	for (; first + CCM_VECS / 2 * LANES < run->count; first += CCM_VECS * LANES)
		authentic |= kdtls_ccm_crypt(key, run, first, CCM_VECS, encrypt);
	for (; first < run->count; first += LANES)
		authentic |= kdtls_ccm_crypt(key, run, first, 1, encrypt);
	/* Drop the spare lanes' bits. */
	return authentic & ((1ULL << run->count) - 1);
}

#endif /* _KDTLS_CRYPTO_AES_CCM_H */
