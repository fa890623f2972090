// SPDX-License-Identifier: GPL-2.0-only
/*
 * A gap in the record numbers shows a loss, but not what was lost. So each missing
 * number counts, unless the protocol proves that it carried no application data.
 */
#include "core/replay.h"
#include "crypto/key.h"
#include "rx/loss.h"
#include "sock.h"

static void kdtls_loss_publish(struct kdtls_sock *dsk)
{
	struct kdtls_loss *loss = &dsk->rx.loss;

	lockdep_assert_held(&dsk->rx.lock);

	loss->control = min_t(u64, loss->control, loss->missing);
	kdtls_stats_add(dsk, DTLS_STAT_RX_LOST,
			loss->missing - loss->control -
				atomic64_read(&dsk->stats[DTLS_STAT_RX_LOST]));
}

/* A peer that breaks the protocol must not make the count negative. */
static void kdtls_loss_subtract(struct kdtls_loss *loss, u64 count)
{
	loss->missing -= min(loss->missing, count);
}

static const struct kdtls_replay *kdtls_loss_window(struct kdtls_sock *dsk,
						    const struct kdtls_reader *reader)
{
	return &dsk->rx.keys[reader->number.epoch & KDTLS_UNIFIED_EPOCH_MASK]->rx_state->replay;
}

/* For a new record whose sequence number is not @expected, the next one of its epoch. */
void kdtls_loss_note_gap(struct kdtls_sock *dsk, const struct kdtls_reader *reader, u64 expected)
{
	struct kdtls_record_number number = reader->number;
	struct kdtls_loss *loss = &dsk->rx.loss;

	if (number.epoch == KDTLS_EPOCH_HANDSHAKE || number.seq < loss->first_seq)
		return;
	if (kdtls_test_flag(dsk, KDTLS_PEER_CLOSED) &&
	    !kdtls_record_number_before(number, dsk->rx.closed_at))
		return;

	/*
	 * These numbers were never sent: the peer has used DTLS_ADOPT. The gap is the skip, less
	 * what its library sent meanwhile, plus any real loss.
	 */
	if (!kdtls_is_1_3(dsk) && number.seq - (expected + DTLS_ADOPT_SKIP / 2) < DTLS_ADOPT_SKIP)
		expected = min_t(u64, expected + DTLS_ADOPT_SKIP, number.seq);

	if (number.seq >= expected)
		loss->missing += number.seq - expected;
	else
		kdtls_loss_subtract(loss, 1);
	kdtls_loss_publish(dsk);
}

/*
 * Record 0 of the epoch is always a Finished. If the peer's Finished is the earlier of the
 * two, it is repeated only until ours arrives, and the peer's data starts after that.
 */
static void kdtls_loss_note_finished(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	const struct kdtls_replay *window = kdtls_loss_window(dsk, reader);
	struct kdtls_loss *loss = &dsk->rx.loss;
	u64 seq = reader->number.seq;

	if (!loss->first_seq) {
		loss->is_finished_first = !READ_ONCE(dsk->tx.blocks);
		loss->first_seq = 1;
		if (seq && !kdtls_replay_has(window, 0))
			kdtls_loss_subtract(loss, 1);
	}
	/* With False Start (RFC 7918), data may lie between the repeats. */
	if (loss->is_finished_first && !loss->newest_data.epoch && seq >= loss->first_seq &&
	    !kdtls_test_flag(dsk, KDTLS_PEER_CLOSED)) {
		loss->first_seq = seq + 1;
		loss->missing = kdtls_replay_missing_after(window, seq);
	}
}

/* Messages are first sent in order, so one that skips ahead proves a missing handshake record. */
static void kdtls_loss_note_fragment(struct kdtls_sock *dsk, const struct kdtls_reader *reader,
				     const struct kdtls_fragment *fragment)
{
	struct kdtls_rx *rx = &dsk->rx;
	u32 due = max(rx->message_seq, rx->loss.message_seq);

	if (fragment->message_seq < due)
		return;
	rx->loss.message_seq = fragment->message_seq + 1;
	/* Without the last KeyUpdate, the message may have been lost in another epoch. */
	if (reader->number.epoch == rx->epoch && !rx->update_skipped &&
	    (fragment->message_seq > due || fragment->offset))
		rx->loss.control++;
}

/* Call this before the record's messages are acted on. */
void kdtls_loss_note_handshake(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	const struct kdtls_record *record = &reader->record;
	struct kdtls_loss *loss = &dsk->rx.loss;
	struct kdtls_fragment fragment;
	unsigned int offset;
	int size;

	if (reader->number.epoch == KDTLS_EPOCH_HANDSHAKE)
		return;
	/* It was late, and may be the one that was known to be missing. */
	if (loss->control && reader->number.seq + 1 < kdtls_loss_window(dsk, reader)->next)
		loss->control--;

	for (offset = 0; offset < record->len; offset += size) {
		size = kdtls_fragment_parse(&fragment, record->data + offset, record->len - offset);
		if (size < 0)
			break;
		if (kdtls_is_1_3(dsk))
			kdtls_loss_note_fragment(dsk, reader, &fragment);
		else if (fragment.type == KDTLS_FINISHED)
			kdtls_loss_note_finished(dsk, reader);
	}
	kdtls_loss_publish(dsk);
}

/* No data follows close_notify, so the gaps between the records that overtook it are no loss. */
void kdtls_loss_note_close(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	kdtls_loss_subtract(&dsk->rx.loss,
			    kdtls_replay_missing_after(kdtls_loss_window(dsk, reader),
						       reader->number.seq));
	kdtls_loss_publish(dsk);
}
