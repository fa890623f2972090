// SPDX-License-Identifier: GPL-2.0-only
/* What becomes of each record that arrives. */
#include "device/hooks.h"
#include "filter.h"
#include "sock.h"

/* Room for a long certificate chain and a repeat of it */
#define HANDSHAKE_BYTES SZ_256K

static void hand_up(struct kdtls_sock *dsk, struct kdtls_reader *reader, unsigned int len)
{
	struct kdtls_record whole = {
		.origin = reader->record.origin,
		.data = reader->scratch,
		.len = len,
	};

	if (!kdtls_queue_copy(dsk, &dsk->rx.handshake, &whole, KDTLS_SHARE_PACKETS,
			      KDTLS_NEED_FIRST, HANDSHAKE_BYTES))
		kdtls_drop(dsk, DTLS_STAT_RX_DATA_DROPS, len);
}

/* The library gets an opened record behind a header that no sealed one can reach it with. */
static void hand_up_opened(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	u8 *content = reader->scratch + KDTLS_CLASSIC_HEADER_LEN;
	unsigned int len = reader->record.len;

	memmove(content, reader->record.data, len);
	reader->record.data = content;
	kdtls_classic_write(reader->scratch, reader->type,
			    min_t(u64, reader->number.epoch, U16_MAX), reader->number.seq, len);
	hand_up(dsk, reader, KDTLS_CLASSIC_HEADER_LEN + len);
}

static bool is_for_library(const struct kdtls_rx *rx, const struct kdtls_header *header)
{
	if (!header->unified)
		return !header->epoch && header->type != KDTLS_APPLICATION_DATA &&
		       header->type != KDTLS_PATH_CHECK;
	return header->epoch == KDTLS_EPOCH_HANDSHAKE && kdtls_rx_in_handshake_reach(rx);
}

/* Until the socket is established: returns whether the record is to be opened now. */
static bool sort_early(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	const struct kdtls_header *header = &reader->header;

	if (header->cid_len && !kdtls_has_our_cid(dsk, reader))
		return false;
	if (is_for_library(&dsk->rx, header))
		hand_up(dsk, reader, header->len + header->body_len);
	else if (!header->unified && header->epoch != KDTLS_EPOCH_1_2)
		kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_NO_KEY);
	else if (!dsk->rx.epoch)
		kdtls_rx_hold(dsk, reader);
	else
		return true;
	return false;
}

static void receive_alert(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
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

	WRITE_ONCE(dsk->alert_received, content[1]);
	/* The alert and the data before it are visible to whoever sees these flags. */
	smp_mb__before_atomic();
	set_bit(KDTLS_ALERT_RECEIVED, &dsk->flags);
	if (content[1] != KDTLS_ALERT_CLOSE_NOTIFY) {
		kdtls_fail(dsk, ECONNRESET);
		return;
	}
	if (!kdtls_test(dsk, KDTLS_PEER_CLOSED))
		kdtls_loss_note_close(dsk, reader);
	dsk->rx.closed_at = reader->number;
	kdtls_control_peer_closed(dsk);
	sk->sk_state_change(sk);
	sk_wake_async(sk, SOCK_WAKE_WAITD, POLL_HUP);
	kdtls_monitor_review(dsk);
}

static void receive_ack(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	int count = kdtls_ack_parse(reader->record.data, reader->record.len);

	if (count < 0) {
		kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_INVALID);
		return;
	}
	/* Matching one number against a long flight costs about as much as opening a record. */
	reader->budget -= count;
	kdtls_flight_acknowledged(dsk, reader->record.data, count);
}

/* Returns whether the fragment may be acknowledged. */
static bool receive_key_update(struct kdtls_sock *dsk, const struct kdtls_fragment *fragment,
			       u64 epoch, bool *afresh)
{
	struct kdtls_rx *rx = &dsk->rx;

	if (fragment->message_len != 1)
		return kdtls_control_refuse(dsk, KDTLS_ALERT_DECODE_ERROR);
	if (!fragment->len)
		return true;
	if (fragment->body[0] > 1)
		return kdtls_control_refuse(dsk, KDTLS_ALERT_ILLEGAL_PARAMETER);

	if (epoch == rx->epoch && fragment->message_seq >= rx->message_seq) {
		/*
		 * Even across a gap, since OpenSSL abandons its unacknowledged tickets here.
		 * But it has no connection IDs, and a NewConnectionId must not be skipped.
		 */
		if (fragment->message_seq > rx->message_seq && kdtls_test(dsk, KDTLS_CIDS))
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
	*afresh = true;
	if (fragment->body[0])
		kdtls_control_want_update(dsk, false);
	return true;
}

static bool peer_may_send(const struct kdtls_sock *dsk, u8 type)
{
	switch (type) {
	case KDTLS_NEW_SESSION_TICKET:
		return dsk->suite.role == DTLS_ROLE_CLIENT;
	case KDTLS_NEW_CONNECTION_ID:
		return kdtls_test(dsk, KDTLS_PEER_HAS_CIDS);
	case KDTLS_REQUEST_CONNECTION_ID:
		return dsk->cids.len;
	default:
		return false;
	}
}

/* Returns whether the fragment has been dealt with, now or before, and may be acknowledged. */
static bool receive_fragment(struct kdtls_sock *dsk, const struct kdtls_fragment *fragment,
			     u64 epoch, bool *afresh)
{
	struct kdtls_rx *rx = &dsk->rx;
	bool is_repeat = fragment->message_seq < rx->message_seq;

	/* The client repeats its final flight if our ACK was lost. */
	if (epoch == KDTLS_EPOCH_HANDSHAKE)
		return is_repeat;
	/* A KeyUpdate is the last message of its epoch. */
	if (epoch < rx->epoch && !is_repeat && !rx->update_skipped)
		return kdtls_control_refuse(dsk, KDTLS_ALERT_UNEXPECTED_MESSAGE);
	if (fragment->type == KDTLS_KEY_UPDATE)
		return receive_key_update(dsk, fragment, epoch, afresh);
	if (!peer_may_send(dsk, fragment->type))
		return kdtls_control_refuse(dsk, KDTLS_ALERT_UNEXPECTED_MESSAGE);
	if (is_repeat)
		return true;
	return fragment->message_seq == rx->message_seq && kdtls_reassemble(dsk, fragment);
}

static void receive_messages_1_3(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	const struct kdtls_record *record = &reader->record;
	struct kdtls_fragment fragment;
	bool afresh = false;
	unsigned int offset;
	int size;

	/* An ACK covers a whole record, so one fragment that must come again withholds it. */
	for (offset = 0; offset < record->len; offset += size) {
		size = kdtls_fragment_parse(&fragment, record->data + offset, record->len - offset);
		if (size < 0) {
			kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_INVALID);
			return;
		}
		if (!receive_fragment(dsk, &fragment, reader->number.epoch, &afresh))
			return;
	}
	if (!offset) {
		kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_INVALID);
		return;
	}

	kdtls_control_acknowledge(dsk, reader->number, afresh);
	/* Send it before the list overflows; otherwise once for the whole turn. */
	if (++dsk->rx.unsent_acks == KDTLS_ACK_CAPACITY) {
		dsk->rx.unsent_acks = 0;
		kdtls_control_kick(dsk);
	}
}

static void receive_message_1_2(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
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

static noinline void receive_control(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	bool established = kdtls_is_established(dsk), is_1_3 = kdtls_is_1_3(dsk);

	if (reader->type == KDTLS_HANDSHAKE)
		kdtls_loss_note_handshake(dsk, reader);

	if (reader->type == KDTLS_ALERT || (reader->type == KDTLS_ACK && is_1_3)) {
		if (!established)
			hand_up_opened(dsk, reader);
		if (reader->type == KDTLS_ALERT)
			receive_alert(dsk, reader);
		else
			receive_ack(dsk, reader);
	} else if (reader->type == KDTLS_PATH_CHECK && kdtls_test(dsk, KDTLS_PATH_CHECKS)) {
		kdtls_path_receive(dsk, reader);
	} else if (reader->type != KDTLS_HANDSHAKE) {
		kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_UNEXPECTED);
	} else if (is_1_3) {
		receive_messages_1_3(dsk, reader);
	} else if (established) {
		receive_message_1_2(dsk, reader);
	} else {
		hand_up_opened(dsk, reader);
	}
}

/* Returns whether a record that is authentic and new is to be acted on. */
static noinline bool admit_unusual(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	if (kdtls_test(dsk, KDTLS_DORMANT))
		kdtls_control_post(dsk, KDTLS_EVENT_TRAFFIC);
	if (kdtls_test(dsk, KDTLS_ANNOUNCING))
		kdtls_path_heard(dsk, reader);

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
	 * What is numbered before a close_notify stays valid (RFC 9147 5.10). So do ACKs
	 * and path checks, without which our own direction could not change its key or address.
	 */
	if (!kdtls_test(dsk, KDTLS_PEER_CLOSED) || reader->type == KDTLS_ACK ||
	    reader->type == KDTLS_PATH_CHECK ||
	    kdtls_record_number_before(reader->number, dsk->rx.closed_at))
		return true;
	kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_ENDED);
	return false;
}

static bool is_usual(const struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	unsigned long mask = BIT(KDTLS_CONFIRMED) | BIT(KDTLS_DORMANT) | BIT(KDTLS_PEER_CLOSED) |
			     BIT(KDTLS_ANNOUNCING);

	return (READ_ONCE(dsk->flags) & mask) == BIT(KDTLS_CONFIRMED) &&
	       reader->number.epoch != KDTLS_EPOCH_HANDSHAKE;
}

/* Deals with the record in the reader, and returns whether it is data for the application. */
bool kdtls_dispatch(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	if (unlikely(!kdtls_is_established(dsk)) && !sort_early(dsk, reader))
		return false;
	if (unlikely(!kdtls_open(dsk, reader)))
		return false;
	if (unlikely(!is_usual(dsk, reader)) && !admit_unusual(dsk, reader))
		return false;
	if (reader->cid && reader->type != KDTLS_PATH_CHECK)
		kdtls_path_notice(dsk, reader);
	if (unlikely(reader->type != KDTLS_APPLICATION_DATA)) {
		receive_control(dsk, reader);
		return false;
	}
	/* An empty record would read as the end of the data. */
	if (unlikely(!reader->record.len)) {
		kdtls_device_take(dsk, &reader->record);
		return false;
	}

	if (unlikely(kdtls_record_number_before(reader->number, dsk->rx.loss.newest_data)))
		kdtls_count(dsk, DTLS_STAT_RX_LATE, 1);
	else
		dsk->rx.loss.newest_data = reader->number;
	kdtls_count(dsk, DTLS_STAT_RX_RECORDS, 1);
	kdtls_count(dsk, DTLS_STAT_RX_BYTES, reader->record.len);
	if (unlikely(kdtls_is_attached(dsk)) && kdtls_device_take(dsk, &reader->record))
		return false;
	return likely(!kdtls_has_filter(dsk)) || kdtls_filter_record(dsk, &reader->record);
}
