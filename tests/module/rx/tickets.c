// SPDX-License-Identifier: MIT
/* Session tickets, which the kernel delivers reliably and keeps out of the data. */
#include "support/peer.h"

#define LARGEST_TICKET 16384

static ssize_t queue_ticket(int fd, size_t offset, size_t len)
{
	return send_handshake(fd, DTLS_HANDSHAKE_TICKET, pattern + offset, len);
}

static void expect_ticket(int fd, size_t offset, size_t len)
{
	static u8 body[LARGEST_TICKET];
	socklen_t got = sizeof(body);

	wait_for_event(fd, POLLMSG);
	OK(getsockopt(fd, SOL_DTLS, DTLS_TICKET, body, &got));
	RETURNS(got, len);
	assert_false(memcmp(body, pattern + offset, len));
}

static void expect_no_ticket(int fd)
{
	u8 body[100];

	FAILS(getsockopt(fd, SOL_DTLS, DTLS_TICKET, body, &(socklen_t){ sizeof(body) }), EAGAIN);
	assert_false(events_of(fd) & POLLMSG);
}

static void wait_until_acknowledged(int fd)
{
	WAIT_UNTIL(!has_flag(fd, DTLS_INFO_UNACKNOWLEDGED));
}

static void deliver(struct peer *peer, struct fragment fragment)
{
	peer_expect_ack(peer, peer_send_fragment(peer, fragment));
}

TEST(a_ticket_is_numbered_and_resent_until_acknowledged, ON_1_3 | EACH_CIPHER)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_SERVER);
	struct record first = {};
	long start;

	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 20);
	RETURNS(queue_ticket(peer->dtls, 0, 100), 100);
	start = now_ms();
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	for (int try = 0; try < 4; try++) {
		struct record record = peer_receive(peer);
		struct fragment ticket = parse_fragment(record);

		assert_true(ticket.type == TICKET && ticket.len == 100 &&
			    ticket.message_len == 100);
		RETURNS(ticket.message_seq, peer->dtls_tx.message_seq);
		assert_memory_equal(ticket.body, pattern, 100);
		if (!try)
			first = record;
	}
	/* The timeout doubles: 20, 40 and 80 ms, less a tick each. */
	assert_true(now_ms() - start >= 110);
	RETURNS(info_of(peer->dtls).flags, DTLS_INFO_UNACKNOWLEDGED);
	assert_true(counter(peer->dtls, DTLS_STAT_TX_RETRANSMITS) >= 3);

	/* An ACK of any transmission counts. */
	peer_send_ack(peer, first);
	wait_until_acknowledged(peer->dtls);
}

TEST(a_tickets_datagrams_keep_to_the_record_limit, ONCE)
{
	struct peer *peer = peer_connected(DTLS_ROLE_SERVER);

	peer->dtls_tx.record_limit = 512;
	peer_install_keys(peer);
	RETURNS(queue_ticket(peer->dtls, 0, 2000), 2000);
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	for (size_t got = 0; got < 2000;) {
		got += parse_fragment(peer_receive(peer)).len;
		assert_in_range(peer->in.len, got < 2000 ? 512 : 1, 512);
	}
}

TEST(acks_keep_to_the_record_limit_also_before_a_key_update, ONCE)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);
	struct fragment ticket;

	peer->dtls_tx.record_limit = 512;
	peer_establish(peer);
	ticket = peer_next_message(peer, TICKET, 100);
	for (int i = 0; i < 40; i++) {
		peer_expect_ack(peer, peer_send_fragment(peer, ticket));
		assert_in_range(peer->in.len, 1, 512);
	}
	set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0);
	peer_expect_key_update(peer, false);
	assert_in_range(peer->in.len, 512 - 15, 512);
}

TEST(only_the_lost_fragment_is_resent, ONCE | EACH_FAMILY)
{
	const size_t len = 5000;
	struct fragment fragment, lost = {};
	struct record record;
	struct peer *peer;

	enter_new_namespace();
	set_mtu("lo", 1280);
	peer = peer_keyed(DTLS_ROLE_SERVER);
	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 100);
	RETURNS(queue_ticket(peer->dtls, 0, len), len);
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	for (size_t at = 0; at < len; at += fragment.len) {
		record = peer_receive(peer);
		fragment = parse_fragment(record);
		assert_true(peer->in.len <= udp_payload(1280));
		assert_true(fragment.offset == at && fragment.message_len == len);
		assert_false(memcmp(fragment.body, pattern + at, fragment.len));
		if (at && !lost.len)
			lost = fragment;
		else
			peer_send_ack(peer, record);
	}
	skip_to_marker(peer);

	for (int again = 0; again < 2; again++) {
		record = peer_receive(peer);
		RETURNS(parse_fragment(record).offset, lost.offset);
	}
	peer_send_ack(peer, record);
	wait_until_acknowledged(peer->dtls);
}

TEST(tickets_are_a_servers_and_have_limits, ONCE)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_SERVER);

	FAILS(queue_ticket(peer_keyed(DTLS_ROLE_CLIENT)->dtls, 0, 100), EINVAL);
	FAILS(queue_ticket(peer_connected(DTLS_ROLE_SERVER)->dtls, 0, 100), ENOKEY);
	FAILS(queue_ticket(peer->dtls, 0, LARGEST_TICKET + 1), EMSGSIZE);
	FAILS(queue_ticket(peer->dtls, 0, 0), EINVAL);
	for (int i = 0; i < 8; i++)
		RETURNS(queue_ticket(peer->dtls, i, LARGEST_TICKET), LARGEST_TICKET);
	FAILS(queue_ticket(peer->dtls, 0, 1), ENOBUFS);
	expect_silence(peer, 20);
}

TEST(a_client_keeps_the_last_four_out_of_the_data, ON_1_3 | EACH_CIPHER)
{
	struct peer *peer = peer_established();
	u16 first = peer->dtls_rx.message_seq;
	socklen_t len = 10;
	u8 body[10];

	expect_no_ticket(peer->dtls);
	for (size_t i = 0; i < 6; i++)
		deliver(peer, peer_next_message(peer, TICKET, 100 + i));
	RETURNS(events_of(peer->dtls), POLLOUT | POLLMSG);
	RETURNS(info_of(peer->dtls).tickets, 4);
	expect_nothing_received(peer);

	FAILS(getsockopt(peer->dtls, SOL_DTLS, DTLS_TICKET, body, &len), ERANGE);
	RETURNS(len, 102);
	for (size_t i = 2; i < 6; i++)
		expect_ticket(peer->dtls, first + i, 100 + i);
	expect_no_ticket(peer->dtls);
}

TEST(a_ticket_that_has_arrived_is_given_at_once_even_behind_data, ONCE)
{
	struct peer *peer = peer_established();
	u8 body[100];

	for (int i = 0; i < 5; i++) {
		u64 packets = counter(peer->dtls, DTLS_STAT_RX_BATCHES);

		peer_send_text(peer, "data");
		peer_send_fragment(peer, peer_next_message(peer, TICKET, sizeof(body)));
		WAIT_UNTIL(counter(peer->dtls, DTLS_STAT_RX_BATCHES) == packets + 2);
		get_option(peer->dtls, SOL_DTLS, DTLS_TICKET, body, sizeof(body));
		expect_text(peer->dtls, "data");
	}
}

TEST(a_ticket_whose_ack_was_lost_is_kept_once, ONCE)
{
	struct peer *peer = peer_established();
	struct fragment ticket = peer_next_message(peer, TICKET, 100);

	deliver(peer, ticket);
	deliver(peer, ticket);
	expect_ticket(peer->dtls, ticket.message_seq, 100);
	expect_no_ticket(peer->dtls);
}

/* Like a real sender, never retransmits a fragment that has been acknowledged. */
static void deliver_reliably(struct peer *peer, const struct fragment *pieces, size_t count)
{
	unsigned int missing = (1 << count) - 1;

	for (size_t round = 0; missing; round++) {
		assert_true(round < count);
		for (size_t i = 0; i < count; i++) {
			struct record sent, answer;

			if (!(missing & 1 << i))
				continue;
			sent = peer_send_fragment(peer, pieces[i]);
			expect_nothing_received(peer);
			send_text(peer->dtls, "marker");
			while ((answer = peer_receive(peer)).type != DATA)
				missing &= ~(acknowledges(answer, sent) << i);
		}
	}
}

TEST(fragments_may_be_reordered_and_overlap, ONCE)
{
	struct peer *peer = peer_established();
	struct fragment one = peer_next_message(peer, TICKET, 3000);
	struct fragment two = peer_next_message(peer, TICKET, 200);
	const struct fragment pieces[] = {
		two,
		fragment_of(one, 2000, 1000),
		fragment_of(one, 0, 1000),
		fragment_of(one, 100, 200),
		fragment_of(one, 900, 1200),
	};

	deliver_reliably(peer, pieces, ARRAY_SIZE(pieces));
	expect_ticket(peer->dtls, one.message_seq, 3000);
	expect_ticket(peer->dtls, two.message_seq, 200);
	expect_no_ticket(peer->dtls);
}

TEST(a_huge_claimed_ticket_is_not_allocated, ONCE)
{
	struct peer *peer = peer_established();
	struct fragment ticket = fragment_of(peer_next_message(peer, TICKET, 0xffffff), 0, 100);

	peer_send_fragment(peer, ticket);
	expect_nothing_received(peer);
	assert_true(socket_memory(peer->dtls, SK_MEMINFO_OPTMEM) < 65536);
	expect_no_ticket(peer->dtls);
}

TEST(a_fragment_cannot_stretch_its_ticket, ONCE)
{
	struct peer *peer = peer_established();
	struct fragment ticket = peer_next_message(peer, TICKET, 200);

	deliver(peer, fragment_of(ticket, 0, 100));
	ticket.message_len = 9000;
	peer_send_fragment(peer, fragment_of(ticket, 100, 8900));
	peer_expect_alert(peer, FATAL, ILLEGAL_PARAMETER);
	expect_no_ticket(peer->dtls);
}

TEST(a_ticket_is_the_kernels_as_soon_as_it_has_the_key, ONCE)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);
	struct dtls_key rx_key = peer->dtls_rx;
	struct fragment ticket = peer_next_message(peer, TICKET, 100);
	struct record record = peer_send_fragment(peer, ticket);

	OK(try_key(peer->dtls, DTLS_TX_KEY, peer->dtls_tx));
	OK(try_key(peer->dtls, DTLS_RX_KEY, rx_key));
	peer_expect_ack(peer, record);
	FAILS(try_receive(peer->dtls, MSG_DTLS_HANDSHAKE | MSG_DONTWAIT), EAGAIN);
	expect_ticket(peer->dtls, ticket.message_seq, 100);
}

TEST(a_server_refuses_a_ticket, ONCE)
{
	struct peer *peer = peer_connected(DTLS_ROLE_SERVER);

	peer_establish(peer);
	peer_send_fragment(peer, peer_next_message(peer, TICKET, 100));
	peer_expect_alert(peer, FATAL, UNEXPECTED_MESSAGE);
	expect_failed(peer->dtls, EPROTO);
}

TEST(the_largest_tickets_pass_between_two_sockets, ONCE)
{
	struct peer *peer, *other;

	enter_new_namespace();
	set_mtu("lo", 1280);
	peer = peer_connected(DTLS_ROLE_CLIENT);
	other = peer_connected(DTLS_ROLE_SERVER);
	connect_to(peer->dtls, local_address(other->dtls));
	connect_to(other->dtls, local_address(peer->dtls));
	memcpy(other->dtls_tx.secret, peer->dtls_rx.secret, secret_len());
	memcpy(other->dtls_rx.secret, peer->dtls_tx.secret, secret_len());
	other->dtls_tx.message_seq = peer->dtls_rx.message_seq;
	peer_establish(peer);

	set_int(other->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 100);
	peer_install_keys(other);
	for (int i = 0; i < 8; i++)
		OK(queue_ticket(other->dtls, i, LARGEST_TICKET));
	set_int(other->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	wait_until_acknowledged(other->dtls);
	for (int i = 4; i < 8; i++)
		expect_ticket(peer->dtls, i, LARGEST_TICKET);
}
