// SPDX-License-Identifier: GPL-2.0-only
/* Dispatching each received record by its content type. */
#include "base/drop.h"
#include "base/error_notifier.h"
#include "base/filter.h"
#include "base/state.h"
#include "rx/decrypt.h"
#include "rx/dispatch.h"
#include "rx/input.h"
#include "rx/keys.h"
#include "rx/loss.h"
#include "rx/path.h"
#include "rx/reassembly.h"
#include "rx/record_queue.h"
#include "rx/verdict.h"
#include "sock.h"
#include "tx/control.h"
#include "tx/flight.h"
#include "upcalls.h"

/* Room for a long certificate chain and a repeat of it */
#define HANDSHAKE_BYTES SZ_256K

static void kdtls_dispatch_to_library(struct kdtls_sock *dsk, struct kdtls_reader *reader,
				      unsigned int len)
{
	struct kdtls_record whole = {
		.meta = reader->record.meta,
		.data = reader->scratch,
		.len = len,
		.count = 1,
	};

	if (!kdtls_record_queue_copy(dsk, &dsk->rx.handshake, &whole, KDTLS_SHARE_PACKETS,
				     KDTLS_CHARGE_FIRST, HANDSHAKE_BYTES))
		kdtls_drop_count(dsk, DTLS_STAT_RX_DATA_DROPS, len);
}

/*
 * The library gets a decrypted record behind a classic header with a nonzero epoch. No
 * encrypted record is ever passed up in that form, so a peer cannot imitate it.
 */
static void kdtls_dispatch_decrypted_to_library(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	u8 *content = reader->scratch + KDTLS_CLASSIC_HEADER_LEN;
	unsigned int len = reader->record.len;

	memmove(content, reader->record.data, len);
	reader->record.data = content;
	kdtls_classic_write(reader->scratch, reader->type,
			    min_t(u64, reader->number.epoch, U16_MAX), reader->number.seq, len);
	kdtls_dispatch_to_library(dsk, reader, KDTLS_CLASSIC_HEADER_LEN + len);
}

static bool kdtls_dispatch_is_for_library(const struct kdtls_rx *rx,
					  const struct kdtls_header *header)
{
	if (!header->unified)
		return !header->epoch && header->type != KDTLS_APPLICATION_DATA &&
		       header->type != KDTLS_PATH_CHECK;
	return header->epoch == KDTLS_EPOCH_HANDSHAKE && kdtls_rx_handshake_epoch_is_valid(rx);
}

/* Before the socket is established: returns whether to decrypt the record now. */
static bool kdtls_dispatch_in_handshake(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	const struct kdtls_header *header = &reader->header;

	if (header->cid_len && !kdtls_rx_check_cid(dsk, reader))
		return false;
	if (kdtls_dispatch_is_for_library(&dsk->rx, header))
		kdtls_dispatch_to_library(dsk, reader, header->len + header->body_len);
	else if (!header->unified && header->epoch != KDTLS_EPOCH_1_2)
		kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_NO_KEY);
	else if (!dsk->rx.epoch)
		kdtls_rx_hold_early(dsk, reader);
	else
		return true;
	return false;
}

void kdtls_dispatch_alert(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	const u8 *content = reader->record.data;
	struct sock *sk = &dsk->inet.sk;

	if (reader->record.len != KDTLS_ALERT_LEN) {
		kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_INVALID);
		return;
	}
	/* In DTLS 1.3 the level means nothing (RFC 8446 6). */
	if (content[1] != KDTLS_ALERT_CLOSE_NOTIFY &&
	    (kdtls_is_1_3(dsk) ? content[1] == KDTLS_ALERT_USER_CANCELED :
				 content[0] == KDTLS_ALERT_WARNING))
		return;

	/* The socket is about to be detached, which would drop the packets before the alert. */
	kdtls_device_deliver(dsk);
	kdtls_sk_dbg(dsk, "received alert %u", content[1]);
	WRITE_ONCE(dsk->alert_received, content[1]);
	/* The alert and the data before it are visible to whoever sees these flags. */
	smp_mb__before_atomic();
	set_bit(KDTLS_ALERT_RECEIVED, &dsk->flags);
	if (content[1] != KDTLS_ALERT_CLOSE_NOTIFY) {
		kdtls_sk_fail(dsk, ECONNRESET);
		return;
	}
	if (!kdtls_test_flag(dsk, KDTLS_PEER_CLOSED))
		kdtls_loss_note_close(dsk, reader);
	dsk->rx.closed_at = reader->number;
	kdtls_control_peer_closed(dsk);
	sk->sk_state_change(sk);
	sk_wake_async(sk, SOCK_WAKE_WAITD, POLL_HUP);
	kdtls_notifier_update(dsk);
}

static void kdtls_dispatch_ack(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	int count = kdtls_ack_parse(reader->record.data, reader->record.len);

	if (count < 0) {
		kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_INVALID);
		return;
	}
	/* Matching one number against a long flight costs about as much as decrypting a record. */
	reader->budget -= count;
	kdtls_flight_process_ack(dsk, reader->record.data, count);
}

/* Returns whether the fragment may be acknowledged. */
static bool kdtls_dispatch_key_update(struct kdtls_sock *dsk, const struct kdtls_fragment *fragment,
				      u64 epoch, bool *restart)
{
	struct kdtls_rx *rx = &dsk->rx;

	if (fragment->message_len != 1)
		return kdtls_control_protocol_error(dsk, KDTLS_ALERT_DECODE_ERROR);
	if (!fragment->len)
		return true;
	if (fragment->body[0] > 1)
		return kdtls_control_protocol_error(dsk, KDTLS_ALERT_ILLEGAL_PARAMETER);

	if (epoch == rx->epoch && fragment->message_seq >= rx->message_seq) {
		/*
		 * Accept a gap in message_seq, since OpenSSL abandons its unacknowledged
		 * tickets here. With connection IDs, which OpenSSL lacks, the gap could be a
		 * NewConnectionId.
		 */
		if (fragment->message_seq > rx->message_seq && kdtls_test_flag(dsk, KDTLS_CIDS))
			return false;
		if (kdtls_rx_next_epoch(dsk))
			return false;
		rx->message_seq = fragment->message_seq + 1;
	} else if (epoch + 1 == rx->epoch && rx->update_skipped) {
		rx->message_seq = max(rx->message_seq, fragment->message_seq + 1U);
	} else {
		return true;
	}

	rx->update_skipped = false;
	*restart = true;
	if (fragment->body[0])
		kdtls_control_want_update(dsk, false);
	return true;
}

static bool kdtls_dispatch_type_is_allowed(const struct kdtls_sock *dsk, u8 type)
{
	switch (type) {
	case KDTLS_NEW_SESSION_TICKET:
		return dsk->suite.role == DTLS_ROLE_CLIENT;
	case KDTLS_NEW_CONNECTION_ID:
		return kdtls_test_flag(dsk, KDTLS_PEER_HAS_CIDS);
	case KDTLS_REQUEST_CONNECTION_ID:
		return dsk->cids.len;
	default:
		return false;
	}
}

/* Returns whether the fragment has been processed, now or earlier, and may be acknowledged. */
static bool kdtls_dispatch_fragment(struct kdtls_sock *dsk, const struct kdtls_fragment *fragment,
				    u64 epoch, bool *restart)
{
	struct kdtls_rx *rx = &dsk->rx;
	bool is_repeat = fragment->message_seq < rx->message_seq;

	/* The client repeats its final flight if our ACK was lost. */
	if (epoch == KDTLS_EPOCH_HANDSHAKE)
		return is_repeat;
	/* A KeyUpdate is the last message of its epoch. */
	if (epoch < rx->epoch && !is_repeat && !rx->update_skipped)
		return kdtls_control_protocol_error(dsk, KDTLS_ALERT_UNEXPECTED_MESSAGE);
	if (fragment->type == KDTLS_KEY_UPDATE)
		return kdtls_dispatch_key_update(dsk, fragment, epoch, restart);
	if (!kdtls_dispatch_type_is_allowed(dsk, fragment->type))
		return kdtls_control_protocol_error(dsk, KDTLS_ALERT_UNEXPECTED_MESSAGE);
	if (is_repeat)
		return true;
	return fragment->message_seq == rx->message_seq && kdtls_reassembly_add(dsk, fragment);
}

static void kdtls_dispatch_handshake_1_3(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	const struct kdtls_record *record = &reader->record;
	struct kdtls_fragment fragment;
	bool restart = false;
	unsigned int offset;
	int size;

	/* An ACK covers a whole record, so if one fragment was not processed, none is sent. */
	for (offset = 0; offset < record->len; offset += size) {
		size = kdtls_fragment_parse(&fragment, record->data + offset, record->len - offset);
		if (size < 0) {
			kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_INVALID);
			return;
		}
		if (!kdtls_dispatch_fragment(dsk, &fragment, reader->number.epoch, &restart))
			return;
	}
	if (!offset) {
		kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_INVALID);
		return;
	}

	kdtls_control_acknowledge(dsk, reader->number, restart);
	/* Send the ACK before its list overflows; otherwise it goes when rx.lock is dropped. */
	if (++dsk->rx.unsent_acks == KDTLS_ACK_CAPACITY) {
		dsk->rx.unsent_acks = 0;
		kdtls_control_kick(dsk);
	}
}

static void kdtls_dispatch_handshake_1_2(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	const struct kdtls_record *record = &reader->record;
	u8 renegotiation = dsk->suite.role == DTLS_ROLE_SERVER ? KDTLS_CLIENT_HELLO :
								 KDTLS_HELLO_REQUEST;
	struct kdtls_fragment fragment;

	if (kdtls_fragment_parse(&fragment, record->data, record->len) < 0)
		kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_INVALID);
	else if (fragment.type != KDTLS_FINISHED && fragment.type != renegotiation)
		kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_UNEXPECTED);
	else if (!fragment.offset)
		kdtls_control_post(dsk, fragment.type == KDTLS_FINISHED ?
						KDTLS_EVENT_LAST_FLIGHT :
						KDTLS_EVENT_RENEGOTIATION);
}

static noinline void kdtls_dispatch_control(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	bool established = kdtls_is_established(dsk), is_1_3 = kdtls_is_1_3(dsk);

	if (reader->type == KDTLS_HANDSHAKE)
		kdtls_loss_note_handshake(dsk, reader);

	if (reader->type == KDTLS_ALERT || (reader->type == KDTLS_ACK && is_1_3)) {
		if (!established)
			kdtls_dispatch_decrypted_to_library(dsk, reader);
		if (reader->type == KDTLS_ALERT)
			kdtls_dispatch_alert(dsk, reader);
		else
			kdtls_dispatch_ack(dsk, reader);
	} else if (reader->type == KDTLS_PATH_CHECK && kdtls_test_flag(dsk, KDTLS_PATH_CHECKS)) {
		kdtls_path_receive(dsk, reader);
	} else if (reader->type != KDTLS_HANDSHAKE) {
		kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_UNEXPECTED);
	} else if (is_1_3) {
		kdtls_dispatch_handshake_1_3(dsk, reader);
	} else if (established) {
		kdtls_dispatch_handshake_1_2(dsk, reader);
	} else {
		kdtls_dispatch_decrypted_to_library(dsk, reader);
	}
}

/* Returns whether a record that is authentic and new is to be acted on. */
static noinline bool kdtls_dispatch_slow_path(struct kdtls_sock *dsk,
					      const struct kdtls_reader *reader)
{
	if (kdtls_test_flag(dsk, KDTLS_FLIGHT_IDLE))
		kdtls_control_post(dsk, KDTLS_EVENT_TRAFFIC);
	if (kdtls_test_flag(dsk, KDTLS_ANNOUNCING))
		kdtls_path_confirm_migration(dsk, reader);

	if (reader->number.epoch == KDTLS_EPOCH_HANDSHAKE) {
		if (reader->type != KDTLS_HANDSHAKE)
			kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_UNEXPECTED);
		return reader->type == KDTLS_HANDSHAKE;
	}
	if ((kdtls_is_1_3(dsk) || reader->type != KDTLS_HANDSHAKE) &&
	    !test_and_set_bit(KDTLS_CONFIRMED, &dsk->flags) &&
	    sock_flag(&dsk->inet.sk, SOCK_LINGER))
		dsk->inet.sk.sk_state_change(&dsk->inet.sk);

	/*
	 * Records numbered before a close_notify stay valid (RFC 9147 5.10). So do ACKs and
	 * path checks, which our own direction needs in order to rekey or migrate.
	 */
	if (!kdtls_test_flag(dsk, KDTLS_PEER_CLOSED) || reader->type == KDTLS_ACK ||
	    reader->type == KDTLS_PATH_CHECK ||
	    kdtls_record_number_before(reader->number, dsk->rx.closed_at))
		return true;
	kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_ENDED);
	return false;
}

static bool kdtls_dispatch_is_fast_path(const struct kdtls_sock *dsk,
					const struct kdtls_reader *reader)
{
	return kdtls_dispatch_is_steady(dsk) && reader->number.epoch != KDTLS_EPOCH_HANDSHAKE;
}

/* Processes the record in the reader, and returns whether it is data for the application. */
bool kdtls_dispatch_record(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	if (unlikely(!kdtls_is_established(dsk)) && !kdtls_dispatch_in_handshake(dsk, reader))
		return false;
	if (unlikely(!kdtls_decrypt_record(dsk, reader)))
		return false;
	if (unlikely(!kdtls_dispatch_is_fast_path(dsk, reader)) &&
	    !kdtls_dispatch_slow_path(dsk, reader))
		return false;
	if (reader->cid && reader->type != KDTLS_PATH_CHECK)
		kdtls_path_note_record(dsk, reader);
	if (unlikely(reader->type != KDTLS_APPLICATION_DATA)) {
		kdtls_dispatch_control(dsk, reader);
		return false;
	}
	/* An empty record would read as the end of the data. */
	if (unlikely(!reader->record.len)) {
		kdtls_device_take(dsk, &reader->record, NULL);
		return false;
	}

	if (unlikely(kdtls_record_number_before(reader->number, dsk->rx.loss.newest_data)))
		kdtls_stats_add(dsk, DTLS_STAT_RX_LATE, 1);
	else
		dsk->rx.loss.newest_data = reader->number;
	kdtls_stats_add(dsk, DTLS_STAT_RX_RECORDS, 1);
	kdtls_stats_add(dsk, DTLS_STAT_RX_BYTES, reader->record.len);
	if (unlikely(kdtls_is_attached(dsk)) && kdtls_device_take(dsk, &reader->record, NULL))
		return false;
	if (unlikely(kdtls_has_filter(dsk)) && !kdtls_filter_record(dsk, &reader->record))
		return false;
	return !kdtls_has_verdict(dsk) || kdtls_verdict_apply(dsk, reader);
}
