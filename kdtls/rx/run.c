// SPDX-License-Identifier: GPL-2.0-only
/*
 * Decrypting the usual records of a packet many at a time: application data of one length, whose
 * numbers continue the replay window. Any other record ends the run, and takes the path for single
 * records. That decrypts an authentic one again, but never repeats an attempt that has failed.
 */
#include "base/filter.h"
#include "base/scratch.h"
#include "base/state.h"
#include "crypto/crypt.h"
#include "rx/dispatch.h"
#include "rx/input.h"
#include "rx/keys.h"
#include "rx/path.h"
#include "rx/record_queue.h"
#include "rx/run.h"
#include "rx/skb_cursor.h"
#include "rx/verdict.h"
#include "sock.h"
#include "upcalls.h"

#define HEADER_WORDS DIV_ROUND_UP(KDTLS_CLASSIC_HEADER_LEN + DTLS_MAX_RX_CID, sizeof(u64))
#define AAD_WORDS DIV_ROUND_UP(KDTLS_MAX_RX_AAD, sizeof(u64))
/* A run that waits in rx.data is one allocation of at most this size. */
#define QUEUED_RUN_BYTES (SZ_16K - sizeof(struct kdtls_record) - KDTLS_RUN_SLACK)
/* Junk with a good header would otherwise have a whole run gathered for each of its records. */
#define MAX_MISNUMBERED (2 * KDTLS_RUN_RECORDS)
/* In a classic header, and its length */
#define CLASSIC_SEQ_OFFSET 5
#define CLASSIC_SEQ_LEN 6

/**
 * struct kdtls_rx_run - a run in the making. This is the layout of the reader's scratch buffer
 * @text: the plaintexts, end to end. Until then, the first record as it was fetched
 * @run: for the cipher
 * @key: the newest
 * @cursor: in the packet, at the last record that was looked at
 * @size: of each record on the wire
 * @len: of each content
 * @header: the first record's, which the others must equal under @fixed
 * @fixed: all bits of a header but those of its sequence number
 * @records: for @run
 * @packets: for a device, the packet that each record is decrypted into, or NULL
 * @aads: at first a copy of each header
 * @copies: of the records that are not contiguous in the packet, or that a sender could change
 */
struct kdtls_rx_run {
	u8 text[KDTLS_RUN_BYTES + KDTLS_RUN_SLACK];
	struct kdtls_run run;
	struct kdtls_key *key;
	struct kdtls_skb_cursor cursor;
	unsigned int size;
	unsigned int len;
	u64 header[HEADER_WORDS];
	u64 fixed[HEADER_WORDS];
	struct kdtls_run_record records[KDTLS_RUN_RECORDS];
	struct sk_buff *packets[KDTLS_RUN_RECORDS];
	u64 aads[KDTLS_RUN_RECORDS][AAD_WORDS];
	u8 copies[];
};

/* Returns the key, if records with the reader's header would need nothing but decryption. */
static struct kdtls_key *kdtls_run_key(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	const struct kdtls_header *header = &reader->header;
	struct kdtls_rx *rx = &dsk->rx;
	struct kdtls_key *key;

	if (reader->offset < rx->broken_run.end || rx->misnumbered > MAX_MISNUMBERED)
		return NULL;
	if (rx->peer_pads || !kdtls_is_established(dsk) || !kdtls_dispatch_is_steady(dsk) ||
	    kdtls_has_filter(dsk) || kdtls_has_verdict(dsk))
		return NULL;
	if (header->unified != kdtls_is_1_3(dsk) || header->cid_len != dsk->cids.len)
		return NULL;
	if (!header->unified &&
	    (header->epoch != KDTLS_EPOCH_1_2 || header->version != DTLS_PROTOCOL_1_2 ||
	     (!header->cid_len && header->type != KDTLS_APPLICATION_DATA)))
		return NULL;
	if (header->cid_len && (memcmp(reader->scratch + kdtls_cid_offset(reader->scratch[0]),
				       dsk->cids.used->key.id, header->cid_len) ||
				!kdtls_path_is_steady(dsk, reader)))
		return NULL;

	/* The first record under a key has its own consequences. */
	key = kdtls_rx_newest_key(rx, header->epoch);
	return key && key->rx_state->replay.next ? key : NULL;
}

/* Returns how many records of @size lie in the packet from @offset on, each within a datagram. */
static unsigned int kdtls_run_count_in_packet(const struct sk_buff *skb, unsigned int offset,
					      unsigned int size, bool has_length)
{
	unsigned int datagram_len = kdtls_skb_cb(skb)->datagram_len;
	unsigned int used = offset % datagram_len, left = skb->len - offset;

	/* A record without a length takes up the rest of its datagram. */
	if (size != datagram_len && !has_length)
		return 1;
	if (datagram_len % size || used % size)
		left = min(left, datagram_len - used);
	return left / size;
}

/* Returns how many records the place where they would go has room for. */
static unsigned int kdtls_run_count_wanted(const struct kdtls_reader *reader, unsigned int len,
					   bool is_attached)
{
	if (is_attached)
		return KDTLS_RUN_RECORDS;
	return reader->gro ? kdtls_gro_room(reader->gro, len, &reader->record.meta) :
			     QUEUED_RUN_BYTES / len;
}

/* Sets the lengths. Returns how many records the run may have at most. */
static unsigned int kdtls_run_measure(struct kdtls_sock *dsk, const struct kdtls_reader *reader,
				      struct kdtls_rx_run *run, bool is_attached)
{
	const struct kdtls_cipher *cipher = run->key->cipher;
	const struct kdtls_header *header = &reader->header;
	bool has_inner_type = header->unified || header->cid_len;
	unsigned int overhead = cipher->tag_len + has_inner_type, count;

	if (!header->unified)
		overhead += cipher->explicit_len;
	if (header->body_len <= overhead)
		return 0;
	run->size = header->len + header->body_len;
	run->len = header->body_len - overhead;
	run->run = (struct kdtls_run){
		.records = run->records,
		.len = run->len + has_inner_type,
		.aad_len = header->unified ? header->len : kdtls_aad_1_2_len(header->cid_len),
		.split_last = has_inner_type,
	};

	count = kdtls_run_count_in_packet(dsk->rx.skb, reader->offset, run->size,
					  !header->unified ||
						  reader->scratch[0] & KDTLS_UNIFIED_LENGTH);
	count = min3(count, KDTLS_RUN_BYTES / run->run.len,
		     kdtls_run_count_wanted(reader, run->len, is_attached));
	return min_t(unsigned int, count, KDTLS_RUN_RECORDS);
}

static void kdtls_run_set_header(struct kdtls_rx_run *run, const struct kdtls_header *header)
{
	u8 *fixed = (u8 *)run->fixed;

	memcpy(run->header, run->text, sizeof(run->header));
	memset(fixed, 0, sizeof(run->fixed));
	memset(fixed, 0xff, header->len);
	if (header->unified) {
		fixed[header->seq_offset] = 0;
		fixed[header->seq_offset + header->seq_len - 1] = 0;
	} else {
		memset(fixed + CLASSIC_SEQ_OFFSET, 0, CLASSIC_SEQ_LEN);
	}
}

/* Finds up to @most records that have the first one's header. Returns how many. */
static unsigned int kdtls_run_gather(struct kdtls_rx_run *run, const struct kdtls_rx *rx,
				     const struct kdtls_reader *reader, unsigned int most)
{
	unsigned int size = run->size, offset = reader->offset, count, i;
	unsigned int start = size - run->run.len - run->key->cipher->tag_len;
	/* The last word may reach into the body, which is longer than that. */
	unsigned int words = DIV_ROUND_UP(reader->header.len, sizeof(u64));
	u8 *copy = run->copies, *end = run->text + KDTLS_SCRATCH_LEN;

	kdtls_run_set_header(run, &reader->header);
	run->cursor = rx->cursor;
	for (count = 0; count < most; count++, offset += size) {
		const u8 *bytes = kdtls_skb_cursor_bytes(&run->cursor, rx->skb, offset, size);
		u64 *aad = run->aads[count];

		if (unlikely(!bytes)) {
			if (copy + size > end || skb_copy_bits(rx->skb, offset, copy, size))
				break;
			bytes = copy;
			copy += size;
		}
		i = 0;
		do {
			aad[i] = get_unaligned((const u64 *)bytes + i);
			if (unlikely((aad[i] ^ run->header[i]) & run->fixed[i]))
				return count;
		} while (++i < words);
		run->records[count].src = bytes + start;
		run->records[count].aad = (u8 *)aad;
	}
	return count;
}

/* Both complete the AADs and nonces, and return how many records are numbered on from @seq. */
static unsigned int kdtls_run_number_1_3(struct kdtls_rx_run *run,
					 const struct kdtls_header *parsed, u64 seq)
{
	const struct kdtls_header header = *parsed;
	u16 low_bits = header.seq_len == 1 ? U8_MAX : U16_MAX;
	unsigned int count = run->run.count, i;
	struct kdtls_aead aead;

	kdtls_aead_begin(&aead, run->key);
	kdtls_aead_masks(&aead, &run->run);
	kdtls_aead_end(&aead);
	for (i = 0; i < count; i++, seq++) {
		if (kdtls_header_unmask(&header, (u8 *)run->aads[i], run->records[i].mask) !=
		    (seq & low_bits))
			break;
		run->records[i].number = seq;
	}
	return i;
}

static unsigned int kdtls_run_number_1_2(struct kdtls_rx_run *run,
					 const struct kdtls_header *header, u64 seq)
{
	const u8 *cid = (const u8 *)run->header + KDTLS_MAX_CID_OFFSET;
	u8 explicit_len = run->key->cipher->explicit_len;
	unsigned int i;

	for (i = 0; i < run->run.count; i++, seq++) {
		u64 number = kdtls_number_1_2(KDTLS_EPOCH_1_2, seq);
		struct kdtls_run_record *record = &run->records[i];
		u8 *aad = (u8 *)run->aads[i];

		if (get_unaligned_be48(aad + CLASSIC_SEQ_OFFSET) != seq)
			break;
		kdtls_aad_1_2_write(aad, cid, header->cid_len, number, header->type, run->run.len);
		record->number = explicit_len ? get_unaligned_be64(record->src - explicit_len) :
						number;
	}
	return i;
}

/* Counts the failures, and has the records after the @usual ones taken one at a time. */
static noinline void kdtls_run_break(struct kdtls_sock *dsk, const struct kdtls_reader *reader,
				     struct kdtls_rx_run *run, unsigned int usual, u64 seq,
				     u32 authentic)
{
	u32 failed = ~authentic & GENMASK(run->run.count - 1, 0);
	struct kdtls_run_record *rest = &run->records[usual];
	unsigned int count = run->run.count - usual, i;

	dsk->rx.broken_run = (struct kdtls_broken_run){
		.seq = seq,
		.failed = failed,
		.end = reader->offset + run->run.count * run->size,
	};
	/* A forger's "plaintext" gives away the key stream of a record yet to come. */
	for (i = 0; i < count; i++)
		memzero_explicit(rest[i].dst, run->len + KDTLS_RUN_SLACK);
	memzero_explicit(rest, count * sizeof(*rest));
	/* The newest key is not freed here: at its limit, the connection ends. */
	for (; failed; failed &= failed - 1)
		kdtls_rx_count_forgery(dsk, run->key, run->size);
}

/* Has the plaintexts go to @text, end to end. */
static void kdtls_run_set_text(struct kdtls_rx_run *run, u8 *text)
{
	unsigned int i;

	for (i = 0; i < run->run.count; i++, text += run->len)
		run->records[i].dst = text;
}

/* Returns how many records, from the first on, are now received. */
static unsigned int kdtls_run_decrypt(struct kdtls_sock *dsk, struct kdtls_reader *reader,
				      struct kdtls_rx_run *run)
{
	struct kdtls_replay *replay = &run->key->rx_state->replay;
	unsigned int count = run->run.count, len = run->len, usual, i;
	struct kdtls_rx *rx = &dsk->rx;
	u64 seq = replay->next;
	struct kdtls_aead aead;
	u32 authentic;

	kdtls_aead_begin(&aead, run->key);
	authentic = kdtls_aead_decrypt(&aead, &run->run);
	kdtls_aead_end(&aead);

	usual = ~authentic ? min_t(unsigned int, count, ffz(authentic)) : count;
	for (i = 0; run->run.split_last && i < usual; i++) {
		if (run->records[i].last != KDTLS_APPLICATION_DATA)
			usual = i;
	}
	/* The direct path cannot queue its record for the application. */
	if (kdtls_is_direct(&rx->direct) && usual && !kdtls_device_wants(dsk, *run->records->dst))
		usual = 0;
	reader->budget -= count - 1;
	rx->offset = reader->offset + usual * run->size;
	if (likely(usual)) {
		kdtls_replay_accept_next(replay, usual);
		rx->loss.newest_data = (struct kdtls_record_number){ run->key->epoch,
								     seq + usual - 1 };
		rx->short_seq |= reader->header.seq_len == 1;
		WRITE_ONCE(rx->last_record, jiffies);
		kdtls_stats_add(dsk, DTLS_STAT_RX_RECORDS, usual);
		kdtls_stats_add(dsk, DTLS_STAT_RX_BYTES, usual * len);
	}
	if (unlikely(usual < count))
		kdtls_run_break(dsk, reader, run, usual, seq, authentic);
	/* A cursor cannot go back. */
	if (likely(run->cursor.start <= rx->offset))
		rx->cursor = run->cursor;
	return usual;
}

/* Decrypts each record straight into its packet, which nobody sees before the tag is checked. */
static void kdtls_run_to_device(struct kdtls_sock *dsk, struct kdtls_reader *reader,
				struct kdtls_rx_run *run)
{
	struct kdtls_record *record = &reader->record;
	unsigned int usual, i;

	for (i = 0; i < run->run.count; i++) {
		struct sk_buff *skb = kdtls_device_alloc_skb(dsk, run->len);

		run->packets[i] = skb;
		run->records[i].dst = likely(skb) ? skb->data : run->text + i * run->len;
	}
	usual = kdtls_run_decrypt(dsk, reader, run);

	record->len = run->len;
	for (i = 0; i < run->run.count; i++) {
		record->data = run->records[i].dst;
		if (likely(i < usual && kdtls_device_take(dsk, record, run->packets[i])))
			continue;
		/* The direct path loses its record if the socket is detached at this moment. */
		if (i < usual && !kdtls_is_direct(&dsk->rx.direct))
			kdtls_rx_queue_record(dsk, record, KDTLS_CHARGE_FIRST);
		consume_skb(run->packets[i]);
	}
}

/* The memory comes first, so that a lack of it loses no record that a reader would have had. */
static int kdtls_run_to_queue(struct kdtls_sock *dsk, struct kdtls_reader *reader,
			      struct kdtls_rx_run *run)
{
	struct kdtls_record *record =
		kdtls_record_new_run(dsk, run->run.count * run->len + KDTLS_RUN_SLACK);

	if (unlikely(!record)) {
		/* Do not prepare the run again for each of its records. */
		dsk->rx.broken_run = (struct kdtls_broken_run){ .end = reader->offset +
								       run->run.count * run->size };
		return -ENOBUFS;
	}
	record->meta = reader->record.meta;
	record->len = run->len;
	kdtls_run_set_text(run, (u8 *)(record + 1));
	record->count = kdtls_run_decrypt(dsk, reader, run);
	if (unlikely(!record->count)) {
		kdtls_record_free(dsk, record);
		return 0;
	}
	kdtls_record_queue_add(&dsk->rx.data, record);
	/* The packet's one wake-up may have gone to a task in epoll that takes only one record. */
	kdtls_sk_wake(dsk, EPOLLIN | EPOLLRDNORM);
	return 0;
}

/*
 * Tries a run from the record that the reader has just fetched. Returns 1 if that leaves records
 * for a DTLS_GRO receive in the reader, and 0 if they have gone to rx.data or the device, or if
 * there were none. After an error nothing has changed, and the record is still in the reader.
 * On the direct path a run is one record. Nothing there sleeps, which is why it has no other way.
 */
int kdtls_rx_run(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	struct kdtls_rx_run *run = (struct kdtls_rx_run *)reader->scratch;
	const struct kdtls_header *header = &reader->header;
	bool is_direct = kdtls_is_direct(&dsk->rx.direct);
	bool is_attached = is_direct || kdtls_is_attached(dsk);
	unsigned int count, least = is_direct ? 1 : 2;
	u64 seq;

	BUILD_BUG_ON(sizeof(*run) + KDTLS_RUN_SLACK > KDTLS_SCRATCH_LEN);
	BUILD_BUG_ON(KDTLS_CLASSIC_HEADER_LEN + DTLS_MAX_RX_CID + KDTLS_MAX_CIPHERTEXT >
		     sizeof(run->text));
	kdtls_assert_owned(&dsk->rx);

	run->key = kdtls_run_key(dsk, reader);
	count = run->key ? kdtls_run_measure(dsk, reader, run, is_attached) : 0;
	run->run.count = count >= least ? kdtls_run_gather(run, &dsk->rx, reader, count) : 0;
	if (run->run.count < least)
		return -EINVAL;
	seq = run->key->rx_state->replay.next;
	count = header->unified ? kdtls_run_number_1_3(run, header, seq) :
				  kdtls_run_number_1_2(run, header, seq);
	dsk->rx.misnumbered += run->run.count - count;
	run->run.count = count;
	if (count < least)
		return -EINVAL;

	if (unlikely(is_attached)) {
		kdtls_run_to_device(dsk, reader, run);
		return 0;
	}
	if (!reader->gro)
		return kdtls_run_to_queue(dsk, reader, run);
	kdtls_run_set_text(run, run->text);
	count = kdtls_run_decrypt(dsk, reader, run);
	reader->record.data = run->text;
	reader->record.len = run->len;
	reader->record.count = count;
	return count > 0;
}
