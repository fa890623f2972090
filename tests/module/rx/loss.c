// SPDX-License-Identifier: MIT
/* The counters of records that are missing, and of those that came out of order. */
#include "support/drops.h"
#include "support/peer.h"

#define WINDOW 1984

static const u8 finished[24] = { FINISHED, 0, 0, 12, 0, 3, [11] = 12 };

/* Once a marker has come through, everything before it has been counted. */
static void expect_counts(struct peer *peer, u64 lost, u64 late)
{
	expect_nothing_received(peer);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_LOST), lost);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_LATE), late);
}

static struct buffer *delay(struct peer *peer, struct record record)
{
	peer_queue(peer, record);
	return peer_hold(peer);
}

static void deliver_late(struct peer *peer, const struct buffer *datagram)
{
	peer_send_datagram(peer, datagram);
	expect_text(peer->dtls, "late");
}

static struct record finished_record(void)
{
	return record_of(HANDSHAKE, 0, finished, sizeof(finished));
}

TEST(a_record_is_missing_until_it_comes_late, EACH_VERSION)
{
	struct peer *peer = peer_established();
	struct buffer *late;

	for (int i = 0; i < 130; i++)
		expect_counts(peer, 0, 0);
	late = delay(peer, text_record("late"));
	peer->tx.next_seq += 2;
	expect_counts(peer, 3, 0);
	deliver_late(peer, late);
	expect_counts(peer, 2, 1);
	peer_send_datagram(peer, late);
	expect_counts(peer, 2, 1);
}

TEST(a_forgery_fills_no_gap, EACH_VERSION)
{
	struct peer *peer = peer_established();

	peer_send_forgery(peer);
	expect_counts(peer, 1, 0);
}

TEST(only_data_that_data_overtook_is_late, EACH_VERSION)
{
	struct peer *peer = peer_established();
	struct buffer *data = delay(peer, text_record("late")), *empty;

	peer_send_alert(peer, WARNING, USER_CANCELED);
	deliver_late(peer, data);
	empty = delay(peer, text_record(""));
	expect_counts(peer, 1, 0);
	peer_send_datagram(peer, empty);
	expect_counts(peer, 0, 0);
}

TEST(a_record_behind_the_window_stays_missing, EACH_VERSION)
{
	struct peer *peer = peer_established();
	struct buffer *outside = delay(peer, text_record("too late"));
	struct buffer *inside = delay(peer, text_record("late"));

	peer->tx.next_seq = WINDOW;
	expect_counts(peer, WINDOW, 0);
	peer_send_datagram(peer, outside);
	deliver_late(peer, inside);
	expect_counts(peer, WINDOW - 1, 1);
}

TEST(a_long_gap_counts_in_full, EACH_VERSION)
{
	u64 gap = is_1_3() ? 300000 : 1ULL << 40;
	struct peer *peer = peer_established();

	expect_counts(peer, 0, 0);
	peer->tx.next_seq += gap;
	expect_counts(peer, gap, 0);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_RESYNCS), is_1_3());
}

TEST(gaps_and_order_span_key_updates, ON_1_3)
{
	struct peer *peer = peer_established();
	struct buffer *before = delay(peer, text_record("late")), *behind;

	peer_expect_ack(peer, peer_send_fragment(peer, peer_next_key_update(peer, false)));
	behind = delay(peer, text_record("late"));
	peer->tx = next_epoch(&peer->tx);
	peer->tx.next_seq = 2;
	expect_counts(peer, 3, 0);
	deliver_late(peer, behind);
	expect_counts(peer, 3, 1);
	deliver_late(peer, before);
	expect_counts(peer, 2, 2);

	/* The count outlives the keys. */
	for (int i = 0; i < 5; i++) {
		peer_update_key(peer, false);
		expect_counts(peer, 2, 2);
	}
}

TEST(a_gap_before_close_notify_counts, EACH_VERSION)
{
	struct peer *peer = peer_established();
	struct buffer *last = delay(peer, text_record("late"));

	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	RETURNS(try_receive(peer->dtls, 0), 0);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_LOST), 1);
	peer_send_datagram(peer, last);
	expect_counter(peer->dtls, DTLS_STAT_RX_RECORDS, 1);
	expect_text(peer->dtls, "late");
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_LOST), 0);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_LATE), 0);
}

TEST(gaps_after_close_notify_do_not_count, ON_1_3)
{
	struct record ack = record_of(ACK, 0, "\0\0", 2);
	struct peer *peer = peer_established();
	struct buffer *alert, *late_ack;

	peer->tx.next_seq++;
	alert = delay(peer, record_of(ALERT, 0, "\1\0", 2));
	late_ack = delay(peer, ack);
	peer_send(peer, ack);
	peer_send_datagram(peer, alert);
	peer_send_datagram(peer, late_ack);
	peer->tx.next_seq += 5;
	peer_send_text(peer, "ignored");
	expect_counter(peer->dtls, DTLS_STAT_RX_ENDED, 1);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_LOST), 1);
}

TEST(repeats_of_the_earlier_finished_are_no_loss, ON_1_2)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_SERVER);
	struct buffer *first = delay(peer, finished_record());

	peer->tx.next_seq++;
	expect_handshake_record(peer->dtls, peer_send(peer, finished_record()));
	OK(send_handshake_record(peer->dtls, DTLS_HANDSHAKE_LAST_FLIGHT,
				 record_of(HANDSHAKE, 1, finished, sizeof(finished))));
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	peer->tx.next_seq++;
	peer_send(peer, finished_record());
	expect_counts(peer, 0, 0);

	peer->tx.next_seq++;
	peer_send_datagram(peer, first);
	peer_send(peer, finished_record());
	expect_counts(peer, 1, 0);
}

TEST(data_may_precede_a_repeat_of_the_later_finished, ON_1_2)
{
	for (u64 seq = 0; seq < 4; seq++) {
		struct peer *peer = peer_keyed(DTLS_ROLE_CLIENT);

		OK(send_handshake_record(peer->dtls, DTLS_HANDSHAKE_DATAGRAM,
					 record_of(HANDSHAKE, 1, finished, sizeof(finished))));
		peer->tx.next_seq = seq;
		expect_handshake_record(peer->dtls, peer_send(peer, finished_record()));
		set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
		expect_counts(peer, seq ? seq - 1 : 0, 0);
	}
}

TEST(a_lost_final_flight_is_no_loss, ON_1_3)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_SERVER);
	struct dtls_key key = handshake_key();
	struct epoch application = peer->tx;

	OK(try_key(peer->dtls, DTLS_RX_KEY, key));
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	peer->tx = first_epoch(&key);
	peer->tx.next_seq = 7;
	peer_expect_ack(peer, peer_send_fragment(peer, (struct fragment){ .type = FINISHED }));
	peer->tx = application;
	expect_counts(peer, 0, 0);
}

TEST(a_ticket_that_a_later_one_shows_missing_is_no_loss, ON_1_3)
{
	struct peer *peer = peer_established();
	struct fragment first = peer_next_message(peer, TICKET, 50);
	struct fragment second = peer_next_message(peer, TICKET, 50);
	struct buffer *original = delay(peer, fragment_record(first));

	peer->tx.next_seq++;
	peer_send_fragment(peer, second);
	peer_send_fragment(peer, second);
	expect_counts(peer, 1, 0);
	peer_send_fragment(peer, first);
	peer_send_fragment(peer, second);
	expect_counts(peer, 1, 0);

	/* When the missing ticket arrives late, the other gap still counts as lost. */
	peer_send_datagram(peer, original);
	expect_counts(peer, 1, 0);

	peer->tx.next_seq++;
	peer_send_fragment(peer, fragment_of(peer_next_message(peer, TICKET, 50), 25, 25));
	expect_counts(peer, 1, 0);
}

TEST(the_namespace_has_the_sums, ONCE)
{
	struct peer *peer;

	enter_new_namespace();
	for (int i = 0; i < 2; i++) {
		struct buffer *late;

		use_cpu(0);
		peer = peer_established();
		late = delay(peer, text_record("late"));
		peer->tx.next_seq += 2;
		expect_counts(peer, 3, 0);
		use_cpu(1);
		deliver_late(peer, late);
		OK(close(peer->dtls));
	}
	RETURNS(namespace_counter(DTLS_STAT_RX_LOST), 4);
	RETURNS(namespace_counter(DTLS_STAT_RX_LATE), 2);
}
