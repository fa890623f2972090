// SPDX-License-Identifier: GPL-2.0-only
/* Decrypting one record: choosing its key, finding its number, and the replay check. */
#include "core/replay.h"
#include "crypto/crypt.h"
#include "rx/decrypt.h"
#include "rx/input.h"
#include "rx/keys.h"
#include "rx/loss.h"
#include "rx/run.h"
#include "sock.h"
#include "udp/cid_table.h"

/* The longest run of lost records that one resynchronisation can bridge */
#define SEARCH_GAP BIT(20)
/* After this many failed attempts, each one also tries a range of SEARCH_GAP further ahead. */
#define NEAR_SEARCHES 16
#define FAR_STRETCHES 1024
#define TRIAL_COST (NSEC_PER_SEC / 250)
#define SEARCH_OVERDRAFT NSEC_PER_SEC

static unsigned int kdtls_reader_record_size(const struct kdtls_reader *reader)
{
	return reader->header.len + reader->header.body_len;
}

/* Describes the reader's record, whose ciphertext is at @offset, as a run of one. */
static __always_inline void kdtls_reader_run(const struct kdtls_reader *reader,
					     const struct kdtls_key *key, unsigned int offset,
					     struct kdtls_run_record *record, struct kdtls_run *run)
{
	record->src = (reader->in_packet ?: reader->scratch) + offset;
	record->dst = reader->scratch + offset;
	record->aad = reader->scratch;
	*run = (struct kdtls_run){
		.records = record,
		.count = 1,
		.len = kdtls_reader_record_size(reader) - offset - key->cipher->tag_len,
		.aad_len = reader->header.len,
	};
}

/* Wipes what a failure leaves, which gives away the key stream of a record yet to come. */
static __always_inline bool kdtls_decrypt_or_wipe(struct kdtls_aead *aead,
						  const struct kdtls_run *run)
{
	if (likely(kdtls_aead_decrypt(aead, run)))
		return true;
	memzero_explicit(run->records->dst, run->len);
	return false;
}

static bool kdtls_decrypt_once(struct kdtls_key *key, const struct kdtls_run *run)
{
	struct kdtls_aead aead;
	bool is_authentic;

	kdtls_aead_begin(&aead, key);
	is_authentic = kdtls_decrypt_or_wipe(&aead, run);
	kdtls_aead_end(&aead);
	return is_authentic;
}

static bool kdtls_resync_allowed(struct kdtls_sock *dsk, const struct kdtls_key *key,
				 const struct kdtls_header *header)
{
	struct kdtls_rx *rx = &dsk->rx;
	u64 now = ktime_get_ns();

	/*
	 * With 8-bit numbers a search takes 256 times the work, so only if the peer has used
	 * them.
	 */
	if (kdtls_rx_key_is_retired(key) || (header->seq_len == 1 && !rx->short_seq))
		return false;
	rx->resync_debt_until = max(rx->resync_debt_until, now);
	return rx->resync_debt_until < now + SEARCH_OVERDRAFT;
}

/* Tries the numbers after *@seq that have its low bits. Returns 1 if one authenticates. */
static int kdtls_resync_try_range(struct kdtls_sock *dsk, struct kdtls_key *key,
				  struct kdtls_reader *reader, u64 *seq, u64 last)
{
	u64 allowance = READ_ONCE(dsk->options.limits.forgeries) / KDTLS_RESYNC_SHARE;
	const struct kdtls_header *header = &reader->header;
	u64 span = 1ULL << 8 * header->seq_len;
	struct kdtls_rx *rx = &dsk->rx;
	struct kdtls_run_record record;
	struct kdtls_run run;

	kdtls_reader_run(reader, key, header->len, &record, &run);
	while (*seq + span <= last && key->rx_state->trials < allowance) {
		*seq += span;
		rx->resync_debt_until += TRIAL_COST;
		reader->budget--;
		/* Each attempt overwrites a copy of the ciphertext. */
		if (!reader->in_packet &&
		    skb_copy_bits(rx->skb, reader->offset + header->len,
				  reader->scratch + header->len, header->body_len))
			return -EBADMSG;
		record.number = *seq;
		if (kdtls_decrypt_once(key, &run)) {
			kdtls_stats_add(dsk, DTLS_STAT_RX_RESYNCS, 1);
			return 1;
		}
		key->rx_state->trials++;
		if (!kdtls_rx_count_forgery(dsk, key, kdtls_reader_record_size(reader)))
			return -ENOKEY;
		cond_resched();
	}
	return 0;
}

/* Returns the offset of a second range to try. It grows with each failed attempt. */
static u64 kdtls_resync_far_offset(struct kdtls_key *key)
{
	if (key->rx_state->stuck_at != key->rx_state->replay.next) {
		key->rx_state->stuck_at = key->rx_state->replay.next;
		key->rx_state->searches = 0;
	}
	if (++key->rx_state->searches <= NEAR_SEARCHES)
		return 0;
	return (u64)((key->rx_state->searches - NEAR_SEARCHES) % FAR_STRETCHES) * SEARCH_GAP;
}

/*
 * After a long run of losses, the nearest number with the right low bits is too small. Tries
 * the larger ones, and returns whether one authenticated the record.
 */
static noinline bool kdtls_resync(struct kdtls_sock *dsk, struct kdtls_key *key,
				  struct kdtls_reader *reader, u64 *seq)
{
	u64 last = key->rx_state->replay.next + SEARCH_GAP, nearest = *seq, distance;
	int ret;

	if (!kdtls_resync_allowed(dsk, key, &reader->header))
		return false;
	ret = kdtls_resync_try_range(dsk, key, reader, seq, last);
	if (ret || reader->header.seq_len == 1)
		return ret > 0;

	distance = kdtls_resync_far_offset(key);
	*seq = nearest + distance;
	return distance && kdtls_resync_try_range(dsk, key, reader, seq, *seq + SEARCH_GAP) > 0;
}

static bool kdtls_rx_reject(struct kdtls_sock *dsk, const struct kdtls_reader *reader,
			    enum dtls_stat reason)
{
	kdtls_rx_drop(dsk, reader, reason);
	return false;
}

/*
 * Runs before decryption: a record with a foreign ID discards the rest of its datagram, and
 * does not count as a forgery (RFC 9147 4).
 */
inline bool kdtls_rx_check_cid(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	const u8 *record = reader->scratch;

	reader->cid = NULL;
	if (!dsk->cids.len)
		return true;
	if (reader->header.cid_len)
		reader->cid = kdtls_cid_find(dsk, record + kdtls_cid_offset(record[0]));
	if (likely(reader->cid))
		return true;
	kdtls_rx_skip_datagram(&dsk->rx, reader);
	return kdtls_rx_reject(dsk, reader, DTLS_STAT_RX_UNKNOWN_CID);
}

/* Sets the reader's type and content from a DTLSInnerPlaintext. */
static bool kdtls_rx_parse_inner(struct kdtls_sock *dsk, struct kdtls_reader *reader,
				 const u8 *inner, unsigned int inner_len)
{
	int len = kdtls_inner_parse(inner, inner_len, &reader->type);

	if (unlikely(len < 0))
		return kdtls_rx_reject(dsk, reader, DTLS_STAT_RX_INVALID);
	dsk->rx.peer_pads = len + 1 < inner_len;
	reader->record.data = inner;
	reader->record.len = len;
	return true;
}

/* Runs after the tag check, so that a forger can neither move the replay window nor probe it. */
static __always_inline bool kdtls_rx_accept_seq(struct kdtls_sock *dsk, struct kdtls_key *key,
						struct kdtls_reader *reader, u64 seq)
{
	u64 expected = key->rx_state->replay.next;

	if (unlikely(!kdtls_replay_accept(&key->rx_state->replay, seq)))
		return kdtls_rx_reject(dsk, reader, DTLS_STAT_RX_REPLAYS);
	if (reader->cid) {
		reader->is_newest = seq + 1 == key->rx_state->replay.next &&
				    !kdtls_rx_key_is_retired(key);
		if (reader->is_newest)
			dsk->cids.used = reader->cid;
	}
	reader->number.epoch = key->epoch;
	reader->number.seq = seq;
	if (unlikely(seq != expected))
		kdtls_loss_note_gap(dsk, reader, expected);
	WRITE_ONCE(dsk->rx.last_record, jiffies);
	return true;
}

/* Unmasks the header, and tries the nearest sequence number, which it leaves in *@seq. */
static __always_inline bool kdtls_decrypt_nearest(struct kdtls_sock *dsk, struct kdtls_key *key,
						  struct kdtls_reader *reader, u64 *seq)
{
	const struct kdtls_header *header = &reader->header;
	struct kdtls_run_record record;
	struct kdtls_aead aead;
	struct kdtls_run run;
	bool is_authentic;

	kdtls_reader_run(reader, key, header->len, &record, &run);
	kdtls_aead_begin(&aead, key);
	kdtls_aead_masks(&aead, &run);
	*seq = kdtls_seq_expand(key->rx_state->replay.next,
				kdtls_header_unmask(header, reader->scratch, record.mask),
				header->seq_len);
	record.number = *seq;
	is_authentic = !kdtls_rx_run_has_failed(&dsk->rx, reader, *seq) &&
		       kdtls_decrypt_or_wipe(&aead, &run);
	kdtls_aead_end(&aead);
	return is_authentic;
}

/* Counts a failure, unless a run has done so. Returns false if @key must not be used again. */
static bool kdtls_decrypt_failed(struct kdtls_sock *dsk, struct kdtls_key *key,
				 const struct kdtls_reader *reader, u64 seq)
{
	return kdtls_rx_run_has_failed(&dsk->rx, reader, seq) ||
	       kdtls_rx_count_forgery(dsk, key, kdtls_reader_record_size(reader));
}

static bool kdtls_decrypt_1_3(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	const struct kdtls_header *header = &reader->header;
	struct kdtls_key *key = NULL;
	u64 seq;

	if (unlikely((header->unified || header->cid_len) && !kdtls_rx_check_cid(dsk, reader)))
		return false;
	if (likely(header->unified))
		key = kdtls_rx_newest_key(&dsk->rx, header->epoch) ?:
			      kdtls_rx_find_other_key(&dsk->rx, header->epoch);
	if (unlikely(!key))
		return kdtls_rx_reject(dsk, reader, DTLS_STAT_RX_NO_KEY);
	if (unlikely(header->body_len <= key->cipher->tag_len))
		return kdtls_rx_reject(dsk, reader, DTLS_STAT_RX_INVALID);

	if (unlikely(!kdtls_decrypt_nearest(dsk, key, reader, &seq)) &&
	    !(kdtls_decrypt_failed(dsk, key, reader, seq) && kdtls_resync(dsk, key, reader, &seq)))
		return false;

	if (unlikely(!key->rx_state->replay.next))
		kdtls_rx_key_first_use(dsk, key);
	if (unlikely(header->seq_len == 1))
		dsk->rx.short_seq = true;
	return kdtls_rx_accept_seq(dsk, key, reader, seq) &&
	       kdtls_rx_parse_inner(dsk, reader, reader->scratch + header->len,
				    header->body_len - key->cipher->tag_len);
}

static noinline bool kdtls_decrypt_1_2(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	struct kdtls_key *key = *kdtls_rx_key_slot(&dsk->rx, KDTLS_EPOCH_1_2);
	u64 number = kdtls_number_1_2(KDTLS_EPOCH_1_2, reader->header.seq);
	const struct kdtls_header *header = &reader->header;
	const struct kdtls_cipher *cipher = key->cipher;
	int len = header->body_len - cipher->explicit_len - cipher->tag_len;
	u8 aad[KDTLS_MAX_RX_AAD + KDTLS_RUN_SLACK];
	struct kdtls_run_record record;
	struct kdtls_run run;

	if (unlikely((header->epoch || header->cid_len) && !kdtls_rx_check_cid(dsk, reader)))
		return false;
	if (unlikely(header->unified || header->epoch != KDTLS_EPOCH_1_2))
		return kdtls_rx_reject(dsk, reader, DTLS_STAT_RX_NO_KEY);
	/* Some senders do not count an inner type against the limit. */
	if (unlikely(header->version != DTLS_PROTOCOL_1_2 || len < 0 ||
		     len > DTLS_MAX_RECORD + !!header->cid_len))
		return kdtls_rx_reject(dsk, reader, DTLS_STAT_RX_INVALID);

	kdtls_reader_run(reader, key, header->len + cipher->explicit_len, &record, &run);
	/* The sender is free to choose its explicit nonce, and OpenSSL starts at random. */
	record.number = cipher->explicit_len ? get_unaligned_be64(reader->scratch + header->len) :
					       number;
	record.aad = aad;
	run.aad_len = kdtls_aad_1_2_len(header->cid_len);
	kdtls_aad_1_2_write(aad, reader->scratch + KDTLS_MAX_CID_OFFSET, header->cid_len, number,
			    header->type, len);
	if (unlikely(kdtls_rx_run_has_failed(&dsk->rx, reader, header->seq) ||
		     !kdtls_decrypt_once(key, &run))) {
		kdtls_decrypt_failed(dsk, key, reader, header->seq);
		return false;
	}
	if (!kdtls_rx_accept_seq(dsk, key, reader, header->seq))
		return false;
	if (reader->cid)
		return kdtls_rx_parse_inner(dsk, reader, record.dst, len);

	reader->type = header->type;
	reader->record.data = record.dst;
	reader->record.len = len;
	return true;
}

/* Returns whether the reader's record is authentic and new, and if so fills the reader in. */
bool kdtls_decrypt_record(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	lockdep_assert_held(&dsk->rx.lock);

	return kdtls_is_1_3(dsk) ? kdtls_decrypt_1_3(dsk, reader) : kdtls_decrypt_1_2(dsk, reader);
}
