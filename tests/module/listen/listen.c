// SPDX-License-Identifier: MIT
/* Listeners and the sockets that they give. */
#include "support/peer.h"

static void expect_no_caller(int listener)
{
	set_nonblocking(listener);
	FAILS(accept(listener, NULL, NULL), EAGAIN);
	RETURNS(events_of(listener), 0);
	OK(fcntl(listener, F_SETFL, 0));
}

/* The same address and port as @old, after a reboot. */
static struct peer *peer_rebooted(struct peer *old)
{
	struct peer *peer = peer_on(old->udp, DTLS_ROLE_SERVER);

	peer_send_hello(peer);
	return peer;
}

TEST(an_accepted_socket_carries_data, EACH_CELL)
{
	int listener = loopback_listener(1);
	struct peer *peer = peer_established_through(listener);

	RETURNS(info_of(listener).state, DTLS_STATE_LISTENING);
	expect_address(local_address(peer->dtls), local_address(listener));
	expect_quiet_and_working(peer);
}

TEST(accept_blocks_times_out_and_wakes_as_in_tcp, ONCE)
{
	int listener = loopback_listener(1);
	pid_t child;

	RETURNS(get_int(listener, SOL_SOCKET, SO_ACCEPTCONN), 1);
	FAILS(accept(dtls_socket(), NULL, NULL), EINVAL);
	FAILS(try_connect(listener, local_address(loopback_udp_socket())), EISCONN);
	expect_no_caller(listener);
	set_timeout(listener, SO_RCVTIMEO, 20);
	FAILS(accept(listener, NULL, NULL), EAGAIN);

	set_timeout(listener, SO_RCVTIMEO, 0);
	child = start_child();
	if (!child) {
		OK(send_handshake_record(OK(accept(listener, NULL, NULL)), DTLS_HANDSHAKE_DATAGRAM,
					 record_of(HANDSHAKE, 0, pattern, 40)));
		FAILS(accept(listener, NULL, NULL), EINVAL);
		_exit(0);
	}
	wait_until_asleep(child);
	peer_expect(peer_calling(local_address(listener)), HANDSHAKE, pattern, 40);
	wait_until_asleep(child);
	OK(shutdown(listener, SHUT_RD));
	expect_child_success(child);
}

TEST(only_a_hello_makes_a_caller, ONCE)
{
	int listener = loopback_listener(4);
	struct peer *stranger = peer_on(loopback_udp_socket(), DTLS_ROLE_SERVER);

	connect_to(stranger->udp, local_address(listener));
	send_text(stranger->udp, "");
	send_text(stranger->udp, "GET / HTTP/1.1");
	peer_send_text(stranger, "sealed");
	peer_queue_hello(stranger);
	stranger->out.bytes[CLASSIC_HEADER_LEN] = SERVER_HELLO;
	peer_flush(stranger);
	peer_queue_hello(stranger);
	stranger->out.len--;
	peer_flush(stranger);

	peer_accept(peer_calling(local_address(listener)), listener);
	expect_no_caller(listener);
	expect_silence(stranger, 0);
}

TEST(the_queue_is_bounded_and_oldest_first, ONCE | EACH_FAMILY)
{
	int listener = loopback_listener(3);
	struct peer *peers[5];

	for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
		peers[i] = peer_calling(local_address(listener));
	expect_counter(listener, DTLS_STAT_HELLO_DROPS, 2);
	RETURNS(events_of(listener), POLLIN);
	for (size_t i = 0; i < 3; i++)
		peer_accept(peers[i], listener);
	expect_no_caller(listener);
	peer_send_hello(peers[4]);
	peer_accept(peers[4], listener);
}

TEST(a_peer_that_repeats_its_hello_takes_one_place, ONCE)
{
	int listener = loopback_listener(2);
	struct peer *loud = peer_calling(local_address(listener)), *quiet;
	size_t held = HELLO_LEN;

	for (int i = 0; i < 1500; i++)
		peer_send_hello(loud);
	quiet = peer_calling(local_address(listener));
	peer_accept(loud, listener);
	peer_accept(quiet, listener);
	while (try_receive(loud->dtls, MSG_DTLS_HANDSHAKE | MSG_DONTWAIT) > 0)
		held += HELLO_LEN;
	assert_in_range(held, 2 * HELLO_LEN, 65536);

	peer_send_hello(loud);
	RETURNS(try_receive(loud->dtls, MSG_DTLS_HANDSHAKE), HELLO_LEN);
	expect_no_caller(listener);
}

TEST(a_hello_in_two_datagrams_makes_one_socket_in_any_order, ONCE)
{
	int listener = loopback_listener(4);

	for (size_t first = 0; first < 2; first++) {
		struct peer *peer = peer_on(loopback_udp_socket(), DTLS_ROLE_SERVER);
		struct buffer *piece = scratch(sizeof(*piece));

		connect_to(peer->udp, local_address(listener));
		for (size_t i = 0; i < 2; i++) {
			size_t at = (first ^ i) * 800;

			piece->len = 0;
			append_fragment(piece, (struct fragment){ CLIENT_HELLO, 0, 1600, at, 800,
								  pattern + at });
			append_plain(&peer->out, record_of(HANDSHAKE, 0, piece->bytes, piece->len));
			peer_flush(peer);
			if (!i)
				peer->dtls = OK(accept(listener, NULL, NULL));
			expect_handshake_record(peer->dtls,
						record_of(HANDSHAKE, 0, piece->bytes, piece->len));
		}
		expect_no_caller(listener);
	}
}

TEST(an_accepted_socket_inherits_options, ONCE | EACH_FAMILY)
{
	const struct ip_version *ip = family->ip;
	const int options[][3] = {
		{ SOL_DTLS, DTLS_SEGMENT, 700 },
		{ SOL_DTLS, DTLS_GRO, 1 },
		{ SOL_DTLS, DTLS_PADDING, 32 },
		{ SOL_DTLS, DTLS_PACK, 1 },
		{ SOL_DTLS, DTLS_RETRANSMIT_MS, 777 },
		{ SOL_SOCKET, SO_RCVBUF, 30000 },
		{ SOL_SOCKET, SO_SNDBUF, 40000 },
		{ SOL_SOCKET, SO_MARK, 7 },
		{ SOL_SOCKET, SO_TIMESTAMP, 1 },
		{ SOL_SOCKET, SO_MAX_PACING_RATE, 5000000 },
		{ ip->level, ip->tos, 0x28 },
		{ SOL_SOCKET, SO_PRIORITY, 3 },
		{ ip->level, ip->ttl, 9 },
		{ ip->level, ip->recvtos, 1 },
		{ ip->level, ip->recvttl, 1 },
		{ ip->level, ip->recverr, 1 },
		{ ip->level, ip->mtu_discover, IP_PMTUDISC_DO },
	};
	int listener = loopback_listener(1), fd;
	union address none = { .v6 = {} };
	struct linger linger = { true, 3 };

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		set_int(listener, options[i][0], options[i][1], options[i][2]);
	set_limits(listener, 100000, 5000);
	OK(setsockopt(listener, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));
	fd = peer_established_through(listener)->dtls;
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		RETURNS(get_int(fd, options[i][0], options[i][1]),
			get_int(listener, options[i][0], options[i][1]));
	assert_true(limits_of(fd).blocks == 100000 && limits_of(fd).forgeries == 5000);
	OK(getsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, &(socklen_t){ sizeof(linger) }));
	assert_true(linger.l_onoff && linger.l_linger == 3);
	RETURNS(get_int(fd, SOL_SOCKET, SO_ACCEPTCONN), 0);
	linger.l_onoff = false;
	OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));

	peer_calling(local_address(listener));
	FAILS(try_connect(OK(accept(listener, NULL, NULL)), none), EISCONN);
}

TEST(a_wildcard_listener_answers_from_the_address_called, ONCE)
{
	const char *const wildcards[] = { "0.0.0.0", "::" };

	for (size_t i = 0; i < ARRAY_SIZE(wildcards); i++) {
		int listener = listener_at(address_of(wildcards[i], 0), 1);
		u16 port = port_of(local_address(listener));
		struct peer *peer = peer_calling(address_of("127.0.0.77", port));

		peer->dtls = OK(accept(listener, NULL, NULL));
		expect_address(local_address(peer->dtls),
			       address_of(i ? "::ffff:127.0.0.77" : "127.0.0.77", port));
		peer_establish(peer);
		expect_quiet_and_working(peer);
	}
}

TEST(a_rebooted_client_replaces_its_connection_only_when_established, EACH_VERSION | EACH_FAMILY)
{
	int listener = loopback_listener(1);
	struct peer *old = peer_established_through(listener), *new = peer_rebooted(old);

	expect_quiet_and_working(old);
	peer_accept(new, listener);
	expect_quiet_and_working(old);
	peer_install_keys(new);
	peer_send_text(new, "early");
	expect_quiet_and_working(old);

	set_int(new->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	wait_for_event(old->dtls, POLLERR);
	expect_failed(old->dtls, ECONNRESET);
	OK(close(old->dtls));
	expect_text(new->dtls, "early");
	expect_quiet_and_working(new);
}

TEST(a_stray_hello_changes_nothing, EACH_VERSION)
{
	int listener = loopback_listener(1);
	struct peer *live = peer_established_through(listener), *stray;

	/* A late copy of the connection's own hello does not start a new connection. */
	peer_send_hello(live);
	expect_quiet_and_working(live);
	expect_no_caller(listener);

	stray = peer_rebooted(live);
	peer_accept(stray, listener);
	OK(close(stray->dtls));
	expect_quiet_and_working(live);
}

TEST(a_new_hello_ends_an_unfinished_handshake_at_once, ONCE)
{
	int listener = loopback_listener(1);
	struct peer *first = peer_calling(local_address(listener)), *second;

	peer_accept(first, listener);
	second = peer_rebooted(first);
	peer_accept(second, listener);
	FAILS(try_receive(first->dtls, MSG_DTLS_HANDSHAKE), ECONNRESET);
	peer_establish(second);
	expect_quiet_and_working(second);
}

TEST(a_proved_address_yields_only_to_another, ONCE)
{
	int listener = loopback_listener(1);
	struct peer *first = peer_calling(local_address(listener)), *second;

	peer_accept(first, listener);
	set_int(first->dtls, SOL_DTLS, DTLS_PEER_VALIDATED, 1);
	second = peer_rebooted(first);
	peer_accept(second, listener);

	/* The old handshake would answer this with a flight that ruins the new one. */
	peer_send_hello(second);
	RETURNS(recv(second->dtls, scratch(HELLO_LEN), HELLO_LEN, MSG_DTLS_HANDSHAKE), HELLO_LEN);
	FAILS(try_receive(first->dtls, MSG_DTLS_HANDSHAKE | MSG_DONTWAIT), EAGAIN);

	set_int(second->dtls, SOL_DTLS, DTLS_PEER_VALIDATED, 1);
	FAILS(try_receive(first->dtls, MSG_DTLS_HANDSHAKE), ECONNRESET);
}

TEST(shutting_a_listener_down_shows_in_poll, ONCE)
{
	int listener = loopback_listener(1);

	OK(shutdown(listener, SHUT_RD));
	assert_true(events_of(listener) & POLLHUP);
	OK(listen(listener, 1));
	expect_no_caller(listener);
}

TEST(all_waiting_packets_together_take_an_eighth_of_the_memory, ONCE)
{
	long limit = sysconf(_SC_PHYS_PAGES) / 8 * sysconf(_SC_PAGESIZE), sent;
	int listener = loopback_listener(1024);
	struct peer *live = peer_established(), *caller = peer_on(-1, DTLS_ROLE_SERVER);

	set_int(listener, SOL_SOCKET, SO_RCVBUFFORCE, 2 * limit);
	peer_queue_hello(caller);
	caller->out.len = 60000;
	for (sent = 0; !counter(listener, DTLS_STAT_HELLO_DROPS); sent += caller->out.len) {
		assert_true(sent < limit + limit / 8);
		/* A listener keeps only a few packets from each client. */
		if (sent / caller->out.len % 8 == 0) {
			caller->udp = loopback_udp_socket();
			connect_to(caller->udp, local_address(listener));
		}
		peer_send_datagram(caller, &caller->out);
	}
	assert_true(sent > limit / 2);
	expect_quiet_and_working(live);
}

TEST(whoever_takes_over_an_address_cannot_read_the_old_connection, EACH_VERSION)
{
	int listener = loopback_listener(1);
	struct peer *old = peer_established_through(listener), *new = peer_rebooted(old);

	/* The old socket's records stay under the old key, and stop once the new one is up. */
	peer_accept(new, listener);
	peer_install_keys(new);
	expect_nothing_sent(old);
	set_int(new->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	FAILS(try_send(old->dtls, 0), ECONNRESET);
	peer_send_text(old, "under the old key");
	expect_quiet_and_working(new);
}

TEST(two_hundred_clients_each_get_their_own_socket, ONCE)
{
	struct peer *peers[200];
	int listener = loopback_listener(ARRAY_SIZE(peers));

	for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
		peers[i] = peer_calling(local_address(listener));
	/* The first one stalls after its hello. */
	peer_accept(peers[0], listener);
	for (size_t i = 1; i < ARRAY_SIZE(peers); i++) {
		peer_accept(peers[i], listener);
		peer_establish(peers[i]);
		peer_send(peers[i], pattern_record(i, 20));
	}
	for (size_t i = 1; i < ARRAY_SIZE(peers); i++) {
		expect_pattern(peers[i]->dtls, i, 20);
		RETURNS(counter(peers[i]->dtls, DTLS_STAT_RX_BATCHES), 2);
	}
	RETURNS(counter(peers[0]->dtls, DTLS_STAT_RX_BATCHES), 1);
	expect_no_caller(listener);
}
