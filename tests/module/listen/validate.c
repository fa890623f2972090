// SPDX-License-Identifier: MIT
/* Listeners with DTLS_LISTEN_VALIDATE. */
#include "support/peer.h"

static int validating(int listener)
{
	set_int(listener, SOL_DTLS, DTLS_LISTEN_VALIDATE, 1);
	return listener;
}

static struct buffer *hello_of(struct peer *peer)
{
	peer_queue_hello(peer);
	return peer_hold(peer);
}

static struct dtls_path expect_datagram(int listener, struct peer *peer,
					const struct buffer *datagram)
{
	struct message *message = receive_message(listener, 2000, MSG_DTLS_HANDSHAKE);

	RETURNS(message->len, datagram->len);
	assert_memory_equal(message->data, datagram->bytes, datagram->len);
	expect_address(message->from, local_address(peer->udp));
	return path_of(message);
}

static struct dtls_path expect_hello(int listener, struct peer *peer)
{
	return expect_datagram(listener, peer, hello_of(peer));
}

/* One record of epoch 0 that has @len bytes on the wire. */
static ssize_t answer(int listener, struct dtls_path path, size_t len)
{
	struct buffer *datagram = scratch(sizeof(*datagram));

	append_plain(datagram, record_of(HANDSHAKE, 0, pattern, len - CLASSIC_HEADER_LEN));
	return send_on_path(listener, path, DTLS_HANDSHAKE_DATAGRAM, datagram->bytes, len);
}

static void expect_answer(struct peer *peer, size_t len)
{
	peer_expect(peer, HANDSHAKE, pattern, len - CLASSIC_HEADER_LEN);
}

static ssize_t admit(int listener, struct dtls_path path, u32 kind, struct peer *peer)
{
	return send_on_path(listener, path, kind, hello_of(peer)->bytes, HELLO_LEN);
}

static struct peer *peer_admitted(int listener)
{
	struct peer *peer = peer_calling(local_address(listener));

	OK(admit(listener, expect_hello(listener, peer), DTLS_HANDSHAKE_ADMIT, peer));
	return peer;
}

/* A later fragment of a hello, which lacks the random that identifies the hello. */
static struct buffer *tail_of(struct peer *peer)
{
	append_plain(&peer->out,
		     fragment_record((struct fragment){ CLIENT_HELLO, 0, 300, 200, 100, pattern }));
	return peer_hold(peer);
}

TEST(only_an_admitted_peer_reaches_accept, EACH_VERSION | EACH_FAMILY)
{
	int listener = validating(loopback_listener(1));
	struct peer *peer = peer_calling(local_address(listener));
	struct dtls_path path;

	wait_for_event(listener, POLLPRI);
	RETURNS(events_of(listener), POLLPRI);
	path = expect_hello(listener, peer);
	RETURNS(ntohs(path.peer_port), port_of(local_address(peer->udp)));
	RETURNS(answer(listener, path, 50), 50);
	expect_answer(peer, 50);
	RETURNS(events_of(listener), 0);

	RETURNS(admit(listener, path, DTLS_HANDSHAKE_ADMIT, peer), HELLO_LEN);
	RETURNS(events_of(listener), POLLIN);
	peer_accept(peer, listener);
	RETURNS(get_int(peer->dtls, SOL_DTLS, DTLS_PEER_VALIDATED), 1);
	RETURNS(get_int(peer->dtls, SOL_DTLS, DTLS_LISTEN_VALIDATE), 0);
	peer_establish(peer);
	expect_quiet_and_working(peer);
}

TEST(answers_are_at_most_three_times_what_was_read, ONCE | EACH_FAMILY)
{
	int listener = validating(loopback_listener(1));
	struct peer *peer = peer_calling(local_address(listener));
	struct dtls_path path = expect_hello(listener, peer);

	FAILS(answer(listener, path, 3 * HELLO_LEN + 1), EDQUOT);
	OK(answer(listener, path, 3 * HELLO_LEN - 20));
	FAILS(answer(listener, path, 21), EDQUOT);
	OK(answer(listener, path, 20));
	FAILS(admit(listener, path, DTLS_HANDSHAKE_ADMIT_UNPROVED, peer), EDQUOT);

	/* A hello earns no anti-amplification credit by arriving or by being peeked at. */
	peer_send_hello(peer);
	receive_message(listener, 2000, MSG_DTLS_HANDSHAKE | MSG_PEEK);
	FAILS(answer(listener, path, 20), EDQUOT);
	expect_hello(listener, peer);
	OK(answer(listener, path, 3 * HELLO_LEN));
	expect_answer(peer, 3 * HELLO_LEN - 20);
	expect_answer(peer, 20);
	expect_answer(peer, 3 * HELLO_LEN);
	expect_silence(peer, 0);
}

TEST(an_unproved_admission_takes_its_allowance_along, ONCE)
{
	int listener = validating(loopback_listener(1));
	struct peer *peer = peer_calling(local_address(listener));
	struct dtls_path path = expect_hello(listener, peer);
	struct record most = record_of(HANDSHAKE, 0, pattern, 3 * HELLO_LEN - CLASSIC_HEADER_LEN);

	OK(admit(listener, path, DTLS_HANDSHAKE_ADMIT_UNPROVED, peer));
	FAILS(answer(listener, path, 20), EDQUOT);
	peer_accept(peer, listener);
	RETURNS(get_int(peer->dtls, SOL_DTLS, DTLS_PEER_VALIDATED), 0);
	OK(send_handshake_record(peer->dtls, DTLS_HANDSHAKE_DATAGRAM, most));
	FAILS(send_handshake_record(peer->dtls, DTLS_HANDSHAKE_DATAGRAM, most), EDQUOT);
}

TEST(no_path_can_be_made_up, ONCE | EACH_FAMILY)
{
	int listener = validating(loopback_listener(1)), other = validating(loopback_listener(1));
	struct peer *peer = peer_calling(local_address(listener));
	const struct dtls_path path = expect_hello(listener, peer);

	for (size_t at = 0; at < sizeof(path); at++) {
		int error = at < offsetof(struct dtls_path, reserved) ? ESTALE : EINVAL;
		struct dtls_path changed = path;

		((u8 *)&changed)[at] ^= 1;
		FAILS(answer(listener, changed, 20), error);
		FAILS(admit(listener, changed, DTLS_HANDSHAKE_ADMIT, peer), error);
	}
	FAILS(answer(other, path, 20), ESTALE);
	RETURNS(events_of(listener), 0);
	expect_silence(peer, 0);
}

TEST(wrong_calls_are_refused, ONCE)
{
	int listener = validating(loopback_listener(1));
	struct peer *peer = peer_calling(local_address(listener));
	struct dtls_path path = expect_hello(listener, peer);
	struct buffer *data = scratch(sizeof(*data)), *tail = tail_of(peer);

	append_plain(data, text_record("in the clear"));
	FAILS(send_on_path(listener, path, DTLS_HANDSHAKE_DATAGRAM, data->bytes, data->len),
	      EINVAL);
	FAILS(send_on_path(listener, path, DTLS_HANDSHAKE_ADMIT, data->bytes, data->len), EINVAL);
	FAILS(send_on_path(listener, path, DTLS_HANDSHAKE_ADMIT, tail->bytes, tail->len), EINVAL);
	FAILS(send_on_path(listener, path, DTLS_HANDSHAKE_ADMIT, pattern, 20000), EMSGSIZE);
	FAILS(send_on_path(listener, path, DTLS_HANDSHAKE_ADMIT, NULL, 100), EFAULT);
	FAILS(admit(listener, path, DTLS_HANDSHAKE_TICKET, peer), EINVAL);
	FAILS(send_handshake(listener, DTLS_HANDSHAKE_DATAGRAM, tail->bytes, tail->len),
	      EDESTADDRREQ);
	FAILS(try_send(listener, 0), ENOTCONN);
	FAILS(try_receive(listener, MSG_DONTWAIT), ENOTCONN);
	FAILS(try_receive(listener, MSG_DTLS_HANDSHAKE | MSG_DONTWAIT), EAGAIN);
	FAILS(try_set_int(listener, SOL_DTLS, DTLS_LISTEN_VALIDATE, 2), EINVAL);
	expect_silence(peer, 0);

	peer = peer_connected(DTLS_ROLE_SERVER);
	FAILS(try_set_int(peer->dtls, SOL_DTLS, DTLS_LISTEN_VALIDATE, 1), EISCONN);
	FAILS(admit(peer->dtls, path, DTLS_HANDSHAKE_ADMIT, peer), EINVAL);
}

TEST(a_wildcard_listener_answers_each_from_the_address_called, ONCE)
{
	int listener = validating(listener_at(address_of("::", 0), 1));
	u16 port = port_of(local_address(listener));
	struct peer *peers[] = {
		peer_calling(address_of("127.0.0.77", port)),
		peer_calling_from(udp_socket_at(address_of("::1", 0)), address_of("::1", port)),
		peer_calling(address_of("127.0.0.78", port)),
	};

	for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
		OK(answer(listener, path_of(receive_message(listener, 2000, MSG_DTLS_HANDSHAKE)),
			  30));
	/* Each peer's socket is connected, so it receives only from the address that it sent to. */
	for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
		expect_answer(peers[i], 30);
}

TEST(a_batch_is_read_one_datagram_at_a_time, ONCE)
{
	int listener = validating(loopback_listener(1));
	struct peer *peer = peer_on(loopback_udp_socket(), DTLS_ROLE_SERVER);
	struct buffer *batch = hello_of(peer), *tail = tail_of(peer);
	struct message *message;

	append_bytes(batch, tail->bytes, tail->len);
	connect_to(peer->udp, local_address(listener));
	set_int(peer->udp, SOL_UDP, UDP_SEGMENT, HELLO_LEN);
	peer_send_datagram(peer, batch);

	message = receive_message(listener, 10, MSG_DTLS_HANDSHAKE | MSG_PEEK | MSG_TRUNC);
	RETURNS(message->len, HELLO_LEN);
	assert_true(message->header.msg_flags & MSG_TRUNC);
	expect_hello(listener, peer);
	expect_datagram(listener, peer, tail);
	RETURNS(events_of(listener), 0);
}

TEST(repeats_of_an_admitted_hello_go_to_its_socket, ONCE)
{
	int listener = validating(loopback_listener(2));
	struct peer *peer = peer_admitted(listener);

	peer_send_hello(peer);
	peer_accept(peer, listener);
	peer_send_hello(peer);
	for (int i = 0; i < 2; i++)
		expect_bytes(peer->dtls, MSG_DTLS_HANDSHAKE, hello_of(peer)->bytes, HELLO_LEN);
	RETURNS(events_of(listener), 0);
}

TEST(a_rebooted_peers_whole_hello_reaches_the_process, ONCE)
{
	int listener = validating(loopback_listener(2));
	struct peer *old = peer_admitted(listener), *new = peer_on(old->udp, DTLS_ROLE_SERVER);
	struct buffer *tail = tail_of(new);

	/* While the old handshake runs, the fragment may belong to either hello. */
	peer_accept(old, listener);
	peer_send_datagram(new, tail);
	expect_datagram(listener, new, tail);
	expect_bytes(old->dtls, MSG_DTLS_HANDSHAKE, tail->bytes, tail->len);

	peer_establish(old);
	peer_send_hello(new);
	peer_send_datagram(new, tail);
	expect_hello(listener, new);
	OK(admit(listener, expect_datagram(listener, new, tail), DTLS_HANDSHAKE_ADMIT, new));
	peer_accept(new, listener);
	expect_quiet_and_working(old);
	RETURNS(counter(old->dtls, DTLS_STAT_RX_INVALID), 0);
	RETURNS(counter(old->dtls, DTLS_STAT_RX_NO_KEY), 0);
}

TEST(a_piece_that_two_receive_earns_once, ONCE)
{
	int listener = validating(loopback_listener(1));
	struct peer *peer = peer_calling(local_address(listener));
	struct buffer *tail = tail_of(peer);

	OK(admit(listener, expect_hello(listener, peer), DTLS_HANDSHAKE_ADMIT_UNPROVED, peer));
	peer_send_datagram(peer, tail);
	FAILS(answer(listener, expect_datagram(listener, peer, tail), 20), EDQUOT);
}

TEST(answers_that_are_stuck_hold_up_no_others, ONCE)
{
	struct peer *peer;
	int listener;

	enter_new_namespace();
	listener = validating(loopback_listener(1));
	set_int(listener, SOL_SOCKET, SO_SNDBUF, 1);
	peer = peer_calling(local_address(listener));
	for (int i = 0; i < 20; i++)
		peer_send_hello(peer);
	stall_loopback();
	for (int i = 0; i < 20; i++) {
		struct dtls_path path = expect_hello(listener, peer);

		for (int piece = 0; piece < 3 * HELLO_LEN / 20; piece++)
			OK(answer(listener, path, 20));
	}
	assert_true(socket_memory(listener, SK_MEMINFO_WMEM_ALLOC) > 300000);
	release_loopback("1gbit");
}

TEST(an_unproved_hello_does_not_displace_a_proved_one, ONCE)
{
	int listener = validating(loopback_listener(2));
	struct peer *peer = peer_admitted(listener), *forger = peer_on(peer->udp, DTLS_ROLE_SERVER);

	peer_send_hello(forger);
	FAILS(admit(listener, expect_hello(listener, forger), DTLS_HANDSHAKE_ADMIT_UNPROVED,
		    forger),
	      ENOBUFS);
	peer_accept(peer, listener);
}

TEST(a_flood_loses_its_oldest_and_keeps_no_admitted_peer_out, ONCE)
{
	int listener = validating(loopback_listener(1));
	struct peer *first = peer_calling(local_address(listener)), *loud, *last;
	struct dtls_path path = expect_hello(listener, first);
	struct message *message;
	int count = 0;

	loud = peer_calling(local_address(listener));
	for (int i = 0; i < 1500; i++)
		peer_send_hello(loud);
	last = peer_calling(local_address(listener));
	OK(admit(listener, path, DTLS_HANDSHAKE_ADMIT, first));
	peer_accept(first, listener);

	do {
		message = receive_message(listener, 2000, MSG_DTLS_HANDSHAKE);
		count++;
	} while (port_of(message->from) != port_of(local_address(last->udp)));
	assert_in_range(count, 2, get_int(listener, SOL_SOCKET, SO_RCVBUF) / HELLO_LEN);
	RETURNS(counter(listener, DTLS_STAT_HELLO_DROPS), 1502 - count);
}

static void send_second_hello(struct peer *peer)
{
	struct buffer *hello = hello_of(peer);

	hello->bytes[CLASSIC_HEADER_LEN + 5] = 1; /* message_seq */
	RETURNS(send(peer->udp, hello->bytes, hello->len, 0), hello->len);
}

static bool next_is_from(int listener, struct peer *peer)
{
	return port_of(receive_message(listener, 2000, MSG_DTLS_HANDSHAKE)->from) ==
	       port_of(local_address(peer->udp));
}

TEST(a_second_hello_outlasts_and_overtakes_a_flood_of_first_ones, ONCE)
{
	int listener = validating(loopback_listener(1));
	struct peer *loud = peer_calling(local_address(listener));
	struct peer *quiet = peer_calling(local_address(listener));

	for (int i = 0; i < 1500; i++) {
		if (i == 100)
			send_second_hello(quiet);
		peer_send_hello(loud);
	}
	assert_true(counter(listener, DTLS_STAT_HELLO_DROPS) > 102);
	assert_true(next_is_from(listener, quiet));
	assert_true(next_is_from(listener, loud));
}

TEST(a_flood_of_second_hellos_starves_no_first_one, ONCE)
{
	int listener = validating(loopback_listener(1));
	struct peer *quiet = peer_calling(local_address(listener));
	struct peer *loud = peer_calling(local_address(listener));

	for (int i = 0; i < 1500; i++)
		send_second_hello(loud);
	assert_true(counter(listener, DTLS_STAT_HELLO_DROPS) > 0);
	for (int i = 0; i < 4; i++)
		assert_true(next_is_from(listener, loud));
	assert_true(next_is_from(listener, quiet));
}

TEST(a_second_hello_does_not_overtake_one_that_was_peeked_at, ONCE)
{
	int listener = validating(loopback_listener(1));
	struct peer *early = peer_calling(local_address(listener));
	struct peer *late = peer_calling(local_address(listener));

	receive_message(listener, 2000, MSG_DTLS_HANDSHAKE | MSG_PEEK);
	send_second_hello(late);
	assert_true(next_is_from(listener, early));
	assert_true(next_is_from(listener, late));
}

TEST(the_backlog_bounds_admissions, ONCE)
{
	int listener = validating(loopback_listener(1));
	struct peer *first = peer_admitted(listener),
		    *second = peer_calling(local_address(listener));
	struct dtls_path path = expect_hello(listener, second);

	FAILS(admit(listener, path, DTLS_HANDSHAKE_ADMIT, second), ENOBUFS);
	peer_accept(first, listener);
	OK(admit(listener, path, DTLS_HANDSHAKE_ADMIT, second));
	peer_accept(second, listener);
}

TEST(a_reader_sleeps_until_a_hello_or_the_end, ONCE)
{
	int listener = validating(loopback_listener(1));
	pid_t child = start_child();

	if (!child) {
		OK(answer(listener, path_of(receive_message(listener, 2000, MSG_DTLS_HANDSHAKE)),
			  30));
		FAILS(try_receive(listener, MSG_DTLS_HANDSHAKE), ENOTCONN);
		_exit(0);
	}
	wait_until_asleep(child);
	expect_answer(peer_calling(local_address(listener)), 30);
	wait_until_asleep(child);
	OK(shutdown(listener, SHUT_RD));
	expect_child_success(child);
}

TEST(it_can_be_set_first_and_turned_off, ONCE)
{
	int listener = validating(dtls_socket());
	struct peer *peer;

	RETURNS(get_int(listener, SOL_DTLS, DTLS_LISTEN_VALIDATE), 1);
	OK(try_bind(listener, address_of(family->loopback, 0)));
	OK(listen(listener, 1));
	peer = peer_calling(local_address(listener));
	wait_for_event(listener, POLLPRI);

	set_int(listener, SOL_DTLS, DTLS_LISTEN_VALIDATE, 0);
	RETURNS(events_of(listener), 0);
	FAILS(try_receive(listener, MSG_DTLS_HANDSHAKE), ENOTCONN);
	peer_send_hello(peer);
	peer_accept(peer, listener);

	/* Closing the listener frees the hellos that are still queued. */
	peer_calling(local_address(validating(listener)));
	wait_for_event(listener, POLLPRI);
}
