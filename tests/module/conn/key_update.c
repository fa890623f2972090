// SPDX-License-Identifier: MIT
/* KeyUpdate in both directions, and the rules that keep OpenSSL 4.1.0 in step. */
#include "support/peer.h"

static void rekey(struct peer *peer, int flags)
{
	set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, flags);
}

TEST(both_directions_go_round_the_epoch_bits, ON_1_3 | EACH_CIPHER | EACH_FAMILY)
{
	struct peer *peer = peer_established();
	struct record update_record;

	for (int update = 0; update < 5; update++) {
		rekey(peer, 0);
		peer_accept_key_update(peer, peer_expect_key_update(peer, false));
		send_text(peer->dtls, "new key");
		RETURNS(peer_expect_text(peer, "new key").seq, 0);
		/* RFC 9147 7: the ACK has the newest epoch. */
		update_record = peer_send_fragment(peer, peer_next_key_update(peer, false));
		RETURNS(peer_expect_ack(peer, update_record).epoch, 4 + update);
		peer->tx = next_epoch(&peer->tx);
		expect_quiet_and_working(peer);
	}
	RETURNS(info_of(peer->dtls).tx_epoch, 8);
	RETURNS(info_of(peer->dtls).rx_epoch, 8);
	RETURNS(counter(peer->dtls, DTLS_STAT_TX_REKEYS), 5);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_REKEYS), 5);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_FORGERIES), 0);
}

TEST(an_update_waits_for_earlier_messages, ONCE)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_SERVER);
	struct record ticket;

	OK(send_handshake(peer->dtls, DTLS_HANDSHAKE_TICKET, pattern, 100));
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	ticket = peer_receive(peer);
	peer->dtls_tx.message_seq++;
	rekey(peer, 0);
	rekey(peer, DTLS_REKEY_PEER);
	rekey(peer, 0);
	expect_quiet_and_working(peer);

	/* The three requests have merged into one. */
	peer_send_ack(peer, ticket);
	peer_accept_key_update(peer, peer_expect_key_update(peer, true));
	expect_quiet_and_working(peer);
}

TEST(an_answer_has_the_ack_in_front_in_its_datagram, ONCE)
{
	struct peer *peer = peer_established();
	struct record request;

	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 20);
	request = peer_send_fragment(peer, peer_next_key_update(peer, true));
	/* Also when it is sent again. */
	for (int answers = 0; answers < 2;) {
		peer_expect_ack(peer, request);
		if (peer->in_at < peer->in.len) {
			peer_check_key_update(peer, peer_receive(peer), false);
			answers++;
		}
	}
}

TEST(the_next_key_works_without_its_key_update, ON_1_3 | EACH_CIPHER)
{
	struct peer *peer = peer_established();

	for (int lost = 0; lost < 5; lost++) {
		peer_next_key_update(peer, false);
		peer->tx = next_epoch(&peer->tx);
		expect_nothing_received(peer);
	}
	RETURNS(info_of(peer->dtls).rx_epoch, 8);
	/* message_seq has moved on too, or this would be out of order. */
	peer_expect_ack(peer, peer_send_fragment(peer, peer_next_message(peer, TICKET, 50)));
	RETURNS(info_of(peer->dtls).tickets, 1);
}

TEST(a_late_key_update_does_not_advance_twice, ONCE)
{
	struct peer *peer = peer_established();
	struct fragment update = peer_next_key_update(peer, false);
	struct epoch old = peer->tx, current;

	peer->tx = next_epoch(&old);
	expect_nothing_received(peer);
	current = peer->tx;
	peer->tx = old;
	peer_expect_ack(peer, peer_send_fragment(peer, update));
	peer->tx = current;
	expect_quiet_and_working(peer);
	RETURNS(info_of(peer->dtls).rx_epoch, 4);
}

TEST(a_forgery_does_not_advance_the_epoch, ONCE)
{
	struct peer *peer = peer_established();
	struct epoch current = peer->tx;

	peer->tx = next_epoch(&current);
	peer_send_forgery(peer);
	peer->tx = current;
	expect_nothing_received(peer);
	RETURNS(info_of(peer->dtls).rx_epoch, 3);
}

TEST(an_update_is_taken_across_a_message_seq_gap, ONCE)
{
	struct peer *peer = peer_established();

	peer->dtls_rx.message_seq += 2;
	peer_update_key(peer, false);
	expect_nothing_received(peer);
	peer_expect_ack(peer, peer_send_fragment(peer, peer_next_message(peer, TICKET, 50)));
	RETURNS(info_of(peer->dtls).tickets, 1);
}

TEST(data_stays_under_the_old_key_until_the_ack, ONCE)
{
	struct peer *peer = peer_established();
	struct record update, other;

	rekey(peer, 0);
	update = peer_expect_key_update(peer, false);
	RETURNS(info_of(peer->dtls).flags, DTLS_INFO_UNACKNOWLEDGED);
	other = update;
	other.seq++;
	peer_send_ack(peer, other);
	other = update;
	other.epoch += 4;
	peer_send_ack(peer, other);
	peer_send(peer, record_of(ACK, 0, "\0\0", 2));
	expect_quiet_and_working(peer);

	peer_accept_key_update(peer, update);
	peer_send_ack(peer, update);
	expect_quiet_and_working(peer);
	RETURNS(info_of(peer->dtls).flags, 0);
}

TEST(no_answer_to_update_requested_is_awaited, ONCE)
{
	struct peer *peer = peer_established();

	/* A second request before the answer would only make the peer update twice. */
	for (int update = 0; update < 2; update++) {
		rekey(peer, DTLS_REKEY_PEER);
		peer_accept_key_update(peer, peer_expect_key_update(peer, update == 0));
		expect_quiet_and_working(peer);
	}
	peer_update_key(peer, false);
	rekey(peer, DTLS_REKEY_PEER);
	peer_expect_key_update(peer, true);
}

TEST(an_update_whose_ack_was_lost_advances_once, ONCE)
{
	struct peer *peer = peer_established();
	struct fragment update = peer_next_key_update(peer, false);

	for (int lost = 0; lost < 3; lost++) {
		peer_expect_ack(peer, peer_send_fragment(peer, update));
		expect_nothing_received(peer);
	}
	peer->tx = next_epoch(&peer->tx);
	expect_quiet_and_working(peer);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_REKEYS), 1);
}

TEST(a_lost_update_is_resent_although_a_ticket_comes, ONCE)
{
	struct peer *peer = peer_established();
	struct record update;

	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 30);
	rekey(peer, 0);
	peer_expect_key_update(peer, false);
	peer_send_fragment(peer, peer_next_message(peer, TICKET, 50));
	skip_to_marker(peer);
	RETURNS(info_of(peer->dtls).tickets, 1);

	update = peer_expect_key_update(peer, false);
	RETURNS(info_of(peer->dtls).tx_epoch, 3);
	peer_accept_key_update(peer, update);
}

TEST(updates_that_cross_and_are_lost_both_complete, ONCE)
{
	struct peer *peer = peer_established();

	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 30);
	rekey(peer, DTLS_REKEY_PEER);
	peer_expect_key_update(peer, true);
	peer_send_fragment(peer, peer_next_key_update(peer, false));
	skip_to_marker(peer);
	peer->tx = next_epoch(&peer->tx);
	/* The peer's own KeyUpdate does not acknowledge ours. */
	RETURNS(info_of(peer->dtls).tx_epoch, 3);

	peer_accept_key_update(peer, peer_expect_key_update(peer, true));
	skip_to_marker(peer);
	expect_quiet_and_working(peer);
	RETURNS(info_of(peer->dtls).rx_epoch, 4);
}

TEST(answers_to_update_requested_are_coalesced, ONCE)
{
	struct peer *peer = peer_established();
	struct record answer;

	peer_update_key(peer, true);
	answer = peer_expect_key_update(peer, false);
	for (int request = 0; request < 20; request++)
		peer_update_key(peer, true);
	peer_accept_key_update(peer, answer);
	expect_nothing_received(peer);

	/* The answer that was under way may count for them all, or one more may follow. */
	if (has_flag(peer->dtls, DTLS_INFO_UNACKNOWLEDGED))
		peer_accept_key_update(peer, peer_expect_key_update(peer, false));
	expect_quiet_and_working(peer);
}

TEST(an_old_key_lasts_two_more_updates_and_keeps_its_window, ON_1_3 | EACH_CIPHER)
{
	struct peer *peer = peer_established();
	struct buffer *late[3];

	for (size_t i = 0; i < ARRAY_SIZE(late); i++) {
		peer_queue(peer, pattern_record(i, 10));
		late[i] = peer_hold(peer);
	}
	for (size_t i = 0; i < ARRAY_SIZE(late); i++) {
		peer_update_key(peer, false);
		expect_nothing_received(peer);
		peer_send_datagram(peer, late[i]);
		peer_send_datagram(peer, late[0]);
		if (i < 2)
			expect_pattern(peer->dtls, i, 10);
	}
	expect_nothing_received(peer);
}

TEST(an_old_key_lasts_two_minutes, ONCE)
{
	struct peer *peer = peer_established();
	struct buffer *late[2];

	for (size_t i = 0; i < ARRAY_SIZE(late); i++) {
		peer_queue(peer, pattern_record(i, 10));
		late[i] = peer_hold(peer);
	}
	/* The old key's lifetime counts from the first use of the new one. */
	peer_update_key(peer, false);
	sleep_seconds(130);
	expect_nothing_received(peer);
	sleep_seconds(115);
	peer_send_datagram(peer, late[0]);
	expect_pattern(peer->dtls, 0, 10);
	sleep_seconds(10);
	peer_send_datagram(peer, late[1]);
	expect_quiet_and_working(peer);
	expect_counter(peer->dtls, DTLS_STAT_RX_NO_KEY, 1);
}

TEST(two_sockets_may_start_at_once, ON_1_3 | EACH_CIPHER)
{
	struct pair pair = loopback_pair();

	for (u64 epoch = 4; epoch < 10; epoch++) {
		set_int(pair.client, SOL_DTLS, DTLS_REKEY, 0);
		set_int(pair.server, SOL_DTLS, DTLS_REKEY, 0);
		WAIT_UNTIL(info_of(pair.client).tx_epoch == epoch);
		WAIT_UNTIL(info_of(pair.server).tx_epoch == epoch);
	}
	send_text(pair.client, "up");
	expect_text(pair.server, "up");
	send_text(pair.server, "down");
	expect_text(pair.client, "down");
}

TEST(a_ticket_just_before_an_update_is_acknowledged_too, ONCE)
{
	struct peer *peer = peer_established();
	struct record ticket;

	ticket = peer_queue(peer, fragment_record(peer_next_message(peer, TICKET, 100)));
	peer_send_fragment(peer, peer_next_key_update(peer, false));
	peer_expect_ack(peer, ticket);
}

TEST(a_message_behind_an_update_in_its_epoch_is_fatal, ONCE)
{
	struct peer *peer = peer_established();

	peer_expect_ack(peer, peer_send_fragment(peer, peer_next_key_update(peer, false)));
	peer_send_fragment(peer, peer_next_message(peer, TICKET, 100));
	peer_expect_alert(peer, FATAL, UNEXPECTED_MESSAGE);
	expect_failed(peer->dtls, EPROTO);
}

TEST(an_update_is_not_resent_after_close_notify, ONCE)
{
	struct peer *peer = peer_established();
	u64 resent;

	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 20);
	rekey(peer, 0);
	OK(shutdown(peer->dtls, SHUT_WR));
	resent = counter(peer->dtls, DTLS_STAT_TX_RETRANSMITS);
	while (peer_receive(peer).type != ALERT)
		;
	expect_silence(peer, 500);
	RETURNS(counter(peer->dtls, DTLS_STAT_TX_RETRANSMITS), resent);
}

TEST(a_server_may_rekey_past_epoch_5_before_its_client_is_established, ONCE)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_CLIENT);

	while (peer->tx.number < 7)
		peer_update_key(peer, false);
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	expect_quiet_and_working(peer);
}

static void expect_refusal(u8 type, const char *body, size_t len, u8 alert)
{
	struct peer *peer = peer_established();
	struct fragment message = peer_next_message(peer, type, len);

	message.body = (const u8 *)body;
	peer_send_fragment(peer, message);
	peer_expect_alert(peer, FATAL, alert);
	expect_failed(peer->dtls, EPROTO);
	RETURNS(info_of(peer->dtls).flags, DTLS_INFO_ALERT_SENT);
	RETURNS(info_of(peer->dtls).alert_sent, alert);
}

/* RFC 8446 4.6.3 and 4 */
TEST(malformed_and_unexpected_messages_are_fatal, ONCE)
{
	expect_refusal(KEY_UPDATE, "\2", 1, ILLEGAL_PARAMETER);
	expect_refusal(KEY_UPDATE, "\0\0", 2, DECODE_ERROR);
	expect_refusal(KEY_UPDATE, "", 0, DECODE_ERROR);
	expect_refusal(SERVER_HELLO, "?", 1, UNEXPECTED_MESSAGE);
}

TEST(rekeying_needs_an_open_connection_and_known_flags, ONCE)
{
	int fd = peer_established()->dtls;

	FAILS(try_set_int(fd, SOL_DTLS, DTLS_REKEY, 2), EINVAL);
	FAILS(try_set_int(peer_keyed(DTLS_ROLE_CLIENT)->dtls, SOL_DTLS, DTLS_REKEY, 0), ENOTCONN);
	OK(shutdown(fd, SHUT_WR));
	FAILS(try_set_int(fd, SOL_DTLS, DTLS_REKEY, 0), EPIPE);
}
