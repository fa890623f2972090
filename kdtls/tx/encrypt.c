// SPDX-License-Identifier: GPL-2.0-only
/* Encrypting records, in runs. This is the only place where a sequence number is taken. */
#include "crypto/crypt.h"
#include "crypto/key.h"
#include "sock.h"
#include "tx/encrypt.h"
#include "udp/output.h"

/* Records for one call of the cipher. Their descriptions are on the stack. */
#define CHUNK_RECORDS 16
/* For their DTLS 1.2 AADs. It holds at least one, with the longest connection ID. */
#define CHUNK_AAD_BYTES 288

/* Never 0, however small the MTU. */
unsigned int kdtls_tx_max_payload(const struct kdtls_sock *dsk, const struct kdtls_route *route)
{
	int limit = KDTLS_SAFE_RECORD;
	int room = route->room;

	if (dsk->tx.key) {
		room -= dsk->tx.overhead;
		limit = min_t(int, limit, dsk->tx.record_limit);
	}
	return clamp(room, 1, limit);
}

int kdtls_tx_query_max_payload(struct kdtls_sock *dsk)
{
	struct kdtls_route route;
	struct kdtls_ipcm ipcm;
	int ret;

	lockdep_assert_held(&dsk->tx.lock);

	if (!kdtls_is_connected(dsk))
		return -ENOTCONN;
	kdtls_ipcm_init(dsk, &dsk->tx.flow, &ipcm);
	ret = kdtls_route_get(dsk, &dsk->tx.flow, &ipcm, &route);
	if (ret)
		return ret;
	ret = kdtls_tx_max_payload(dsk, &route);
	kdtls_route_put(&route);
	return ret;
}

/* A number is used up whether or not its record is ever encrypted or sent. */
static __always_inline int kdtls_tx_take_numbers(struct kdtls_sock *dsk, struct kdtls_tx_run *run)
{
	unsigned int each = kdtls_cipher_blocks(run->len + kdtls_tx_has_inner_type(dsk));
	struct kdtls_tx *tx = &dsk->tx;
	u64 blocks = tx->blocks + each * run->count;

	kdtls_assert_owned(tx);

	if (unlikely(blocks > tx->key->cipher->block_limit))
		return -EKEYEXPIRED;
	WRITE_ONCE(tx->blocks, blocks);
	run->seq = tx->key->seq;
	tx->key->seq += run->count;
	return 0;
}

/* Encrypts the first @chunk->count records of @run, whose header is also their AAD. */
static __always_inline int kdtls_encrypt_1_3(struct kdtls_tx *tx, struct kdtls_aead *aead,
					     const struct kdtls_tx_run *run,
					     struct kdtls_run *chunk)
{
	unsigned int offset = tx->content_offset, size = run->len + tx->overhead;
	struct kdtls_run_record *record, *end = chunk->records + chunk->count;
	const u8 *src = run->contents ?: run->records + offset;
	unsigned int src_step = run->contents ? run->len : size;
	u64 seq = run->seq, epoch = tx->epoch;
	u8 *header = run->records, cid_len = tx->cid_len;
	int err;

	for (record = chunk->records; record < end; record++, header += size, src += src_step) {
		kdtls_unified_write(header, cid_len ? tx->cid->id : NULL, cid_len, epoch, seq,
				    size - offset);
		record->src = src;
		record->dst = header + offset;
		record->aad = header;
		record->number = seq++;
	}
	chunk->aad_len = offset;
	chunk->want_masks = true;
	err = kdtls_aead_encrypt(aead, chunk);

	header = run->records;
	for (record = chunk->records; record < end; record++, header += size)
		kdtls_unified_mask(header, cid_len, record->mask);
	return err;
}

/* The same, but it lowers @chunk->count if there is no room for so many AADs. */
static noinline int kdtls_encrypt_1_2(struct kdtls_tx *tx, struct kdtls_aead *aead,
				      const struct kdtls_tx_run *run, struct kdtls_run *chunk)
{
	unsigned int offset = tx->content_offset, size = run->len + tx->overhead, i;
	unsigned int header_len = KDTLS_CLASSIC_HEADER_LEN + tx->cid_len;
	u8 aads[CHUNK_AAD_BYTES + KDTLS_RUN_SLACK] __kdtls_uninitialized;
	const u8 *cid = tx->cid_len ? tx->cid->id : NULL;
	u8 *header = run->records, *aad = aads;

	BUILD_BUG_ON(sizeof(aads) - KDTLS_RUN_SLACK <
		     KDTLS_AAD_PREFIX_LEN + KDTLS_AAD_1_2_LEN + U8_MAX);

	chunk->aad_len = kdtls_aad_1_2_len(tx->cid_len);
	if (cid)
		chunk->count = min(chunk->count, CHUNK_AAD_BYTES / chunk->aad_len);
	for (i = 0; i < chunk->count; i++, header += size, aad += chunk->aad_len) {
		u64 number = kdtls_number_1_2(KDTLS_EPOCH_1_2, run->seq + i);
		struct kdtls_run_record *record = &chunk->records[i];

		if (cid)
			kdtls_classic_write_cid(header, cid, tx->cid_len, number,
						size - header_len);
		else
			kdtls_classic_write(header, run->type, KDTLS_EPOCH_1_2, run->seq + i,
					    size - header_len);
		/* The explicit nonce */
		if (offset > header_len)
			put_unaligned_be64(number, header + header_len);
		kdtls_aad_1_2_write(aad, cid, tx->cid_len, number, run->type, chunk->len);
		record->dst = header + offset;
		record->src = run->contents ? run->contents + i * run->len : record->dst;
		record->aad = aad;
		record->number = number;
	}
	return kdtls_aead_encrypt(aead, chunk);
}

/* Writes the headers, ciphertexts and tags of a run that has its numbers, and leaves it empty. */
static int kdtls_encrypt_numbered(struct kdtls_sock *dsk, struct kdtls_tx_run *run)
{
	struct kdtls_run_record records[CHUNK_RECORDS] __kdtls_uninitialized;
	bool has_inner_type = kdtls_tx_has_inner_type(dsk);
	struct kdtls_run chunk = {
		.records = records,
		.len = run->len + has_inner_type,
		.split_last = has_inner_type,
		.last = run->type,
	};
	struct kdtls_tx *tx = &dsk->tx;
	struct kdtls_aead aead;
	int err;

	kdtls_assert_owned(tx);

	kdtls_aead_begin(&aead, tx->key);
	for (;;) {
		chunk.count = min_t(unsigned int, run->count, CHUNK_RECORDS);
		err = kdtls_is_1_3(dsk) ? kdtls_encrypt_1_3(tx, &aead, run, &chunk) :
					  kdtls_encrypt_1_2(tx, &aead, run, &chunk);
		if (err || chunk.count == run->count)
			break;
		run->count -= chunk.count;
		run->seq += chunk.count;
		run->records += chunk.count * (run->len + tx->overhead);
		if (run->contents)
			run->contents += chunk.count * run->len;
	}
	kdtls_aead_end(&aead);
	run->count = 0;
	return err;
}

/* Numbers and encrypts @run, which has KDTLS_RUN_BYTES at most. A failure may leave plaintext. */
int kdtls_encrypt_run(struct kdtls_sock *dsk, struct kdtls_tx_run *run)
{
	return kdtls_tx_take_numbers(dsk, run) ?: kdtls_encrypt_numbered(dsk, run);
}

/* Makes a run of the @len bytes at tx.content_offset in @record, and of any padding. */
static __always_inline struct kdtls_tx_run kdtls_tx_run_of(struct kdtls_sock *dsk, u8 *record,
							   u8 type, unsigned int len,
							   unsigned int padding)
{
	u8 *end = record + dsk->tx.content_offset + len;

	if (unlikely(padding)) {
		end[0] = type;
		memset(end + 1, 0, padding - 1);
		type = 0;
	}
	return (struct kdtls_tx_run){
		.records = record, .len = len + padding, .count = 1, .type = type
	};
}

/* Encrypts one record in place. @padding needs an inner content type. */
int kdtls_encrypt_record(struct kdtls_sock *dsk, u8 *record, u8 type, unsigned int len,
			 unsigned int padding)
{
	struct kdtls_tx_run run = kdtls_tx_run_of(dsk, record, type, len, padding);

	return kdtls_encrypt_run(dsk, &run);
}

/* The outcome goes to tx.deferred_error, which the batch tests before it is sent. */
void kdtls_encrypt_deferred(struct kdtls_sock *dsk)
{
	struct kdtls_tx *tx = &dsk->tx;
	int err = tx->deferred.count ? kdtls_encrypt_numbered(dsk, &tx->deferred) : 0;

	if (unlikely(err))
		tx->deferred_error = err;
}

/*
 * Numbers an application record of the batch, and leaves it to kdtls_encrypt_deferred(). So the
 * records of separate calls, or of a device's separate packets, still make runs.
 */
int kdtls_encrypt_later(struct kdtls_sock *dsk, u8 *record, unsigned int len, unsigned int padding)
{
	struct kdtls_tx_run run = kdtls_tx_run_of(dsk, record, KDTLS_APPLICATION_DATA, len,
						  padding);
	struct kdtls_tx_run *deferred = &dsk->tx.deferred;
	unsigned int size = run.len + dsk->tx.overhead;
	unsigned int bytes = deferred->count * size;
	int err = kdtls_tx_take_numbers(dsk, &run);

	if (unlikely(err))
		return err;
	if (bytes) {
		if (record == deferred->records + bytes && run.len == deferred->len &&
		    run.type == deferred->type && run.seq == deferred->seq + deferred->count &&
		    bytes + size <= KDTLS_RUN_BYTES) {
			deferred->count++;
			return 0;
		}
		kdtls_encrypt_deferred(dsk);
	}
	*deferred = run;
	return 0;
}

static void kdtls_tx_update_layout(struct kdtls_sock *dsk)
{
	struct kdtls_tx *tx = &dsk->tx;

	if (!tx->key)
		return;
	tx->content_offset = tx->cid_len;
	if (kdtls_is_1_3(dsk))
		tx->content_offset += KDTLS_UNIFIED_HEADER_LEN;
	else
		tx->content_offset += KDTLS_CLASSIC_HEADER_LEN + tx->key->cipher->explicit_len;
	WRITE_ONCE(tx->overhead,
		   tx->content_offset + kdtls_tx_has_inner_type(dsk) + tx->key->cipher->tag_len);
}

/* Takes ownership of @cid, which may be NULL. The batch must be empty. */
void kdtls_tx_set_cid(struct kdtls_sock *dsk, struct kdtls_peer_cid *cid)
{
	struct kdtls_tx *tx = &dsk->tx;

	lockdep_assert_held(&tx->lock);

	WARN_ON_ONCE(tx->deferred.count);
	kfree(tx->cid);
	tx->cid = cid;
	WRITE_ONCE(tx->cid_len, cid ? cid->len : 0);
	kdtls_tx_update_layout(dsk);
}

void kdtls_tx_set_key(struct kdtls_sock *dsk, struct kdtls_key *key)
{
	struct kdtls_tx *tx = &dsk->tx;

	lockdep_assert_held(&tx->lock);

	kdtls_encrypt_deferred(dsk);
	kdtls_key_free(tx->key);
	tx->key = key;
	if (key) {
		WRITE_ONCE(tx->epoch, key->epoch);
		WRITE_ONCE(tx->blocks, 0);
	}
	kdtls_tx_update_layout(dsk);
}
