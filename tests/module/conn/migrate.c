// SPDX-License-Identifier: MIT
/* The application moves a connection: DTLS_MOVE_PEER and DTLS_MOVE_LOCAL. */
#include <net/if.h>
#include <pthread.h>
#include <stdatomic.h>

#include "support/drops.h"
#include "support/migration.h"

static int try_move_local(int fd, int place)
{
	return try_set_int(fd, SOL_DTLS, DTLS_MOVE_LOCAL, place);
}

TEST(the_peer_of_any_connection_can_be_moved, EACH_VERSION | EACH_FAMILY)
{
	struct peer *peers[] = { peer_established(),
				 peer_established_through(loopback_listener(1)) };

	for (size_t i = 0; i < ARRAY_SIZE(peers); i++) {
		struct peer *peer = peers[i];
		int old = peer->udp;

		expect_quiet_and_working(peer);
		peer->udp = peer_other_socket(peer, address_of(family->second, 0));
		OK(try_move_peer(peer->dtls, local_address(peer->udp)));
		expect_settled(peer, 1);

		start_counting_drops();
		peer_queue(peer, text_record("from the old address"));
		OK(send(old, peer->out.bytes, peer->out.len, 0));
		peer->out.len = 0;
		expect_nothing_received(peer);
		expect_drops(NO_SOCKET, DTLS_STAT_RX_NO_CONNECTION, 1);
		expect_empty(old);
	}
}

TEST(an_application_may_follow_by_its_own_rules, ONCE)
{
	struct peer *peer = peer_with_cids(0);

	set_int(peer->dtls, SOL_DTLS, DTLS_FOLLOW, DTLS_FOLLOW_NEVER);
	peer_rebind(peer);
	expect_nothing_received(peer);
	expect_reported(peer->dtls, peer->udp);
	OK(try_move_peer(peer->dtls, local_address(peer->udp)));
	expect_nothing_received(peer);
	expect_settled(peer, 1);
}

TEST(following_by_hand_takes_the_local_address_of_the_declined_path, ONCE)
{
	int listener = listener_at(address_of("::", 0), 1);
	u16 port = port_of(local_address(listener));
	struct peer *peer = peer_calling_from(udp_socket_at(address_of("::1", 0)),
					      address_of("::1", port));
	union address other = address_of("::ffff:127.0.0.2", port);

	peer_accept(peer, listener);
	peer_establish_with_cids(peer, 0);
	set_int(peer->dtls, SOL_DTLS, DTLS_FOLLOW, DTLS_FOLLOW_NEVER);
	peer->udp = udp_socket_at(address_of("::ffff:127.0.0.1", 0));
	connect_to(peer->udp, other);
	expect_nothing_received(peer);
	OK(try_move_peer(peer->dtls, local_address(peer->udp)));
	expect_settled(peer, 1);
	expect_address(local_address(peer->dtls), other);
	expect_no_report(peer->dtls);
}

TEST(moving_the_peer_cancels_a_check, EACH_VERSION)
{
	struct peer *peer = peer_with_cids(DTLS_CID_PATH_CHECKS);
	u64 cookie;
	int checked;

	peer_rebind(peer);
	cookie = peer_trigger_check(peer);
	send_text(peer->dtls, "held");
	checked = peer_rebind(peer);
	OK(try_move_peer(peer->dtls, local_address(peer->udp)));
	peer_expect_text(peer, "held");
	peer_send(peer, path_record(PATH_RESPONSE, cookie));
	expect_nothing_received(peer);
	expect_settled(peer, 1);
	expect_empty(checked);
}

TEST(a_bad_peer_address_changes_nothing, ONCE | EACH_FAMILY)
{
	bool over_ipv4 = family->ip->level == SOL_IP;
	int listener = listener_at(wildcard_address(0), 1);
	struct peer *peer = peer_established_through(listener);
	union address taken = local_address(peer_established_through(listener)->udp);
	union address unspecified = { .any.sa_family = AF_UNSPEC };
	int fd = peer->dtls;

	FAILS(try_move_peer(fd, taken), EADDRNOTAVAIL);
	FAILS(try_move_peer(fd, address_of(over_ipv4 ? "::1" : "::ffff:127.0.0.1", 5000)),
	      EAFNOSUPPORT);
	FAILS(try_move_peer(fd, unspecified), EAFNOSUPPORT);
	FAILS(try_move_peer(fd, address_of(family->loopback, 0)), EINVAL);
	FAILS(try_move_peer(fd, address_of(family->far, 5000)), ENETUNREACH);
	FAILS(setsockopt(fd, SOL_DTLS, DTLS_MOVE_PEER, &taken, 7), EINVAL);
	FAILS(setsockopt(fd, SOL_DTLS, DTLS_MOVE_PEER, NULL, sizeof(taken)), EFAULT);
	expect_nothing_received(peer);
	expect_settled(peer, 0);

	FAILS(try_move_peer(listener, taken), ENOTCONN);
	FAILS(try_move_peer(dtls_socket(), taken), ENOTCONN);
	FAILS(try_move_peer(peer_keyed(DTLS_ROLE_CLIENT)->dtls, taken), ENOTCONN);
}

TEST(a_client_moves_to_another_port_and_says_so, EACH_VERSION | EACH_FAMILY)
{
	struct peer *peer = peer_with_lengths(0, PEER_CID_LEN, 0);
	int place = dtls_socket_at(address_of(family->second, 0));
	union address old = local_address(peer->dtls), new = local_address(place);

	peer_send_text(peer, "unread");
	wait_for_event(peer->dtls, POLLIN);
	connect_to(peer->udp, new);
	OK(try_move_local(peer->dtls, place));
	OK(close(place));
	peer_expect_text(peer, "");
	expect_address(local_address(peer->dtls), new);
	expect_text(peer->dtls, "unread");
	expect_nothing_received(peer);
	expect_settled(peer, 1);

	udp_socket_at(old);
	OK(close(peer->dtls));
	peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
	udp_socket_at(new);
}

TEST(with_path_checks_it_says_so_by_a_challenge, EACH_VERSION)
{
	struct peer *peer = peer_with_cids(DTLS_CID_PATH_CHECKS);
	int place = loopback_dtls_socket();

	connect_to(peer->udp, local_address(place));
	OK(try_move_local(peer->dtls, place));
	peer_answer_challenge(peer);
	expect_nothing_received(peer);
	expect_settled(peer, 1);

	/* The connection's own ID still works at the new address. */
	peer_rebind(peer);
	peer_send(peer, path_record(PATH_RESPONSE, peer_trigger_check(peer)));
	expect_settled(peer, 2);
}

static void move_with_timeout(struct peer *peer, int ms)
{
	int place = loopback_dtls_socket();

	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, ms);
	connect_to(peer->udp, local_address(place));
	OK(try_move_local(peer->dtls, place));
}

TEST(an_unheard_move_is_announced_five_times, ONCE)
{
	struct peer *peer = peer_with_cids(DTLS_CID_PATH_CHECKS);
	long start = now_ms();

	move_with_timeout(peer, 20);
	/* A response does not show that the peer has followed. */
	for (int i = 0; i < 5; i++)
		peer_answer_challenge(peer);
	assert_true(now_ms() - start >= (1 + 2 + 4 + 8) * 20 - 20);
	expect_silence(peer, 20 * 20);
}

TEST(a_record_to_the_new_address_ends_the_announcements, EACH_VERSION)
{
	struct peer *peer = peer_with_cids(0);

	move_with_timeout(peer, 50);
	peer_expect_text(peer, "");
	peer_send_forgery(peer);
	peer_expect_text(peer, "");
	expect_nothing_received(peer);
	send_text(peer->dtls, "marker");
	WAIT_UNTIL(peer_receive(peer).len);
	expect_silence(peer, 250);
}

TEST(a_quiet_mover_with_the_longer_id_pays_for_its_check, EACH_VERSION)
{
	struct pair pair = pair_with_lengths(loopback_listener(1), DTLS_MAX_RX_CID, 4,
					     DTLS_CID_PATH_CHECKS);

	move_local(pair.client, address_of(family->loopback, 0));
	expect_counter(pair.server, DTLS_STAT_MOVES, 1);
	send_text(pair.server, "followed");
	expect_text(pair.client, "followed");
}

TEST(a_move_that_the_peer_could_not_hear_of_is_refused, EACH_VERSION)
{
	struct peer *peer = peer_with_cids(DTLS_CID_PATH_CHECKS);
	int place = loopback_dtls_socket();
	u64 cookie;

	peer_rebind(peer);
	cookie = peer_trigger_check(peer);
	FAILS(try_move_local(peer->dtls, place), EBUSY);
	peer_send(peer, path_record(PATH_RESPONSE, cookie));
	expect_settled(peer, 1);
	OK(shutdown(peer->dtls, SHUT_WR));
	OK(try_move_local(peer->dtls, place));

	peer = peer_with_cids(0);
	OK(shutdown(peer->dtls, SHUT_WR));
	FAILS(try_move_local(peer->dtls, place), EPIPE);
}

TEST(the_device_comes_with_the_place_as_far_as_the_user_may_change_it, ONCE)
{
	pid_t child = start_child();

	if (!child) {
		struct peer *peer, *confined;
		int place;

		switch_user(NOBODY);
		peer = peer_with_cids(0);
		confined = peer_with_cids(0);
		place = dtls_socket();
		set_int(place, SOL_SOCKET, SO_BINDTOIFINDEX, 1);
		OK(try_bind(place, address_of(family->loopback, 0)));
		connect_to(peer->udp, local_address(place));
		OK(try_move_local(peer->dtls, place));
		RETURNS(get_int(peer->dtls, SOL_SOCKET, SO_BINDTOIFINDEX), 1);
		peer_expect_text(peer, "");
		expect_quiet_and_working(peer);

		set_int(confined->dtls, SOL_SOCKET, SO_BINDTOIFINDEX, 99);
		FAILS(try_move_local(confined->dtls, place), EPERM);
		RETURNS(get_int(confined->dtls, SOL_SOCKET, SO_BINDTOIFINDEX), 99);
		_exit(0);
	}
	expect_child_success(child);
}

static int try_move_to_device(struct peer *peer, int ifindex)
{
	int place = dtls_socket();

	set_int(place, SOL_SOCKET, SO_BINDTOIFINDEX, ifindex);
	OK(try_bind(place, wildcard_address(0)));
	return try_move_local(peer->dtls, place);
}

TEST(a_device_that_came_with_a_move_goes_with_the_next, ONCE)
{
	pid_t child;
	int other;

	enter_new_namespace();
	run("ip link add other up type dummy && ip address add 192.0.2.1/24 dev other");
	other = if_nametoindex("other");
	child = start_child();
	if (!child) {
		const int devices[] = { 1, other, 0, 1 };
		struct peer *peer;

		switch_user(NOBODY);
		peer = peer_with_cids(0);
		for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
			OK(try_move_to_device(peer, devices[i]));
			RETURNS(get_int(peer->dtls, SOL_SOCKET, SO_BINDTOIFINDEX), devices[i]);
		}
		_exit(0);
	}
	expect_child_success(child);
}

TEST(a_mapped_wildcard_stays_one_when_the_port_is_lent, ONCE)
{
	union address other = address_of("::ffff:127.0.0.2", 0);
	int fd, clear, udp;

	family = &families[2];
	fd = dtls_socket_at(address_of("::ffff:0.0.0.0", 0));
	udp = loopback_udp_socket();
	connect_to(fd, local_address(udp));
	clear = dtls_socket();
	set_int(clear, SOL_DTLS, DTLS_SHARE_PORT, fd);
	other.v6.sin6_port = local_address(fd).v6.sin6_port;
	connect_to(udp, other);
	send_text(udp, "\1to another address");
	expect_text(clear, "\1to another address");
}

TEST(a_link_local_peer_is_not_on_another_device, ONCE)
{
	union address link_local = address_of("fe80::2", 4433);
	struct peer *peer;

	family = &families[1];
	enter_new_namespace();
	run("ip link add other up type dummy && ip address add fe80::1/64 dev other nodad");
	peer = peer_with_cids(0);
	link_local.v6.sin6_scope_id = if_nametoindex("other");
	OK(try_move_peer(peer->dtls, link_local));
	FAILS(try_move_to_device(peer, 1), EINVAL);
	OK(try_move_to_device(peer, link_local.v6.sin6_scope_id));
}

TEST(the_route_chooses_for_a_wildcard_and_options_stay, ONCE | EACH_FAMILY)
{
	const struct ip_version *ip = family->ip;
	struct peer *peer = peer_with_cids(0);
	int place = dtls_socket_at(wildcard_address(0));
	union address new = address_of(family->loopback, port_of(local_address(place)));

	set_int(peer->dtls, ip->level, ip->ttl, 9);
	set_int(peer->dtls, SOL_DTLS, DTLS_SEGMENT, 100);
	set_int(peer->dtls, SOL_SOCKET, SO_TIMESTAMP, 1);
	set_int(peer->udp, ip->level, ip->recvttl, 1);
	connect_to(peer->udp, new);
	OK(try_move_local(peer->dtls, place));
	expect_address(local_address(peer->dtls), new);
	RETURNS(control_value(receive_message(peer->udp, 100, MSG_PEEK), ip->level,
			      ip->ttl_message),
		9);
	peer_expect_text(peer, "");
	send_pattern(peer->dtls, 0, 250);
	peer_expect_segments(peer, 0, 250, 100);
	peer_send_text(peer, "stamped");
	find_control(receive_message(peer->dtls, 100, 0), SOL_SOCKET, SO_TIMESTAMP);
}

TEST(an_accepted_socket_can_leave_its_listeners_port, ONCE)
{
	int listener = loopback_listener(1), place = loopback_dtls_socket();
	struct peer *peer = peer_with_cids_through(listener, 0);
	struct peer *neighbour = peer_with_cids_through(listener, 0);

	connect_to(peer->udp, local_address(place));
	OK(try_move_local(peer->dtls, place));
	peer_expect_text(peer, "");
	expect_quiet_and_working(peer);
	expect_quiet_and_working(neighbour);
	OK(try_cid(peer_accepted(listener)->dtls, DTLS_RX_CID, fixed_cid(peer->tx.cid, 0)));
}

TEST(a_wrong_descriptor_changes_nothing, ONCE)
{
	struct peer *peer = peer_with_cids(0);
	int fd = peer->dtls, foreign;

	enter_new_namespace();
	foreign = loopback_dtls_socket();
	enter_base_namespace();
	FAILS(try_move_local(fd, foreign), EINVAL);
	FAILS(try_move_local(fd, -1), EBADF);
	FAILS(try_move_local(fd, 999), EBADF);
	FAILS(try_move_local(fd, OK(open("/dev/null", O_RDONLY))), ENOTSOCK);
	FAILS(try_move_local(fd, loopback_udp_socket()), EINVAL);
	FAILS(try_move_local(fd, dtls_socket()), EINVAL);
	FAILS(try_move_local(fd, dtls_socket_at(address_of("::", 0))), EINVAL);
	FAILS(try_move_local(fd, peer_connected(DTLS_ROLE_CLIENT)->dtls), EINVAL);
	FAILS(try_move_local(fd, fd), EINVAL);
	FAILS(setsockopt(fd, SOL_DTLS, DTLS_MOVE_LOCAL, ((int[]){ loopback_dtls_socket(), 1 }), 8),
	      EINVAL);
	expect_nothing_received(peer);
	expect_settled(peer, 0);
}

TEST(only_a_connection_that_its_peer_can_find_again_may_move, EACH_VERSION)
{
	int place = loopback_dtls_socket();

	FAILS(try_move_local(peer_established()->dtls, place), EOPNOTSUPP);
	FAILS(try_move_local(peer_with_lengths(KERNEL_CID_LEN, 0, 0)->dtls, place), EOPNOTSUPP);
	FAILS(try_move_local(peer_keyed(DTLS_ROLE_CLIENT)->dtls, place), ENOTCONN);
	FAILS(try_move_local(dtls_socket(), place), ENOTCONN);
}

TEST(a_place_whose_ids_clash_is_refused, ONCE)
{
	struct peer *first = peer_with_cids(0), *twin = peer_connected(DTLS_ROLE_CLIENT);
	struct peer *longer = peer_with_lengths(KERNEL_CID_LEN + 1, PEER_CID_LEN, 0);
	int place = loopback_dtls_socket();

	peer_negotiate_cids(twin, fixed_cid(first->tx.cid, 0), PEER_CID_LEN, 0);
	peer_establish(twin);
	OK(try_move_local(first->dtls, place));
	FAILS(try_move_local(twin->dtls, place), EADDRINUSE);
	FAILS(try_move_local(longer->dtls, place), EINVAL);
	expect_quiet_and_working(twin);
	expect_quiet_and_working(longer);
}

/**
 * struct stream - numbered records from one thread to another
 * @from: the socket that sends
 * @to: the one that receives
 * @threads: the sender and the receiver
 * @received: how many have arrived
 * @done: tells the threads to end
 */
struct stream {
	int from, to;
	pthread_t threads[2];
	atomic_uint received;
	atomic_bool done;
};

#define STREAM_RECORD 100
#define STREAM_NUMBERS (PATTERN_LEN - STREAM_RECORD)

static void *send_stream(void *argument)
{
	struct stream *stream = argument;
	u8 record[STREAM_RECORD];

	use_cpu(1);
	for (u32 number = 0; !stream->done && number < STREAM_NUMBERS; number++) {
		memcpy(record, pattern + number, sizeof(record));
		memcpy(record, &number, sizeof(number));
		/* Packets that were in flight to a closed port come back as ICMP errors. */
		if (send(stream->from, record, sizeof(record), 0) < 0)
			assert_int_equal(errno, ECONNREFUSED);
		usleep(300);
	}
	return NULL;
}

static void *receive_stream(void *argument)
{
	static bool seen_by_socket[2][STREAM_NUMBERS];
	struct stream *stream = argument;
	bool *seen = memset(seen_by_socket[stream->to > stream->from], 0, STREAM_NUMBERS);
	u8 record[STREAM_RECORD + 1];
	u32 number;

	while (!stream->done) {
		ssize_t len = recv(stream->to, record, sizeof(record), 0);

		if (len < 0 && (errno == EAGAIN || errno == ECONNREFUSED))
			continue;
		RETURNS(len, STREAM_RECORD);
		memcpy(&number, record, sizeof(number));
		assert_true(number < STREAM_NUMBERS && !seen[number]);
		assert_memory_equal(record + 4, pattern + number + 4, STREAM_RECORD - 4);
		seen[number] = true;
		stream->received++;
	}
	return NULL;
}

static struct stream *start_stream(int from, int to)
{
	/* On the heap, because the threads keep running if the test fails. */
	struct stream *stream = calloc(1, sizeof(*stream));

	stream->from = from;
	stream->to = to;
	set_timeout(to, SO_RCVTIMEO, 20);
	RETURNS(pthread_create(&stream->threads[0], NULL, send_stream, stream), 0);
	RETURNS(pthread_create(&stream->threads[1], NULL, receive_stream, stream), 0);
	return stream;
}

static void expect_flowing(struct stream *stream)
{
	unsigned int before = stream->received;

	WAIT_UNTIL(stream->received > before + 2);
}

static void end_stream(struct stream *stream)
{
	stream->done = true;
	for (size_t i = 0; i < ARRAY_SIZE(stream->threads); i++)
		RETURNS(pthread_join(stream->threads[i], NULL), 0);
	free(stream);
}

static void move_under_traffic(u16 flags)
{
	struct pair pair = pair_with_cids(loopback_listener(1), flags);
	struct stream *up = start_stream(pair.client, pair.server);
	struct stream *down = start_stream(pair.server, pair.client);

	for (int round = 0; round < 12; round++) {
		/* Some moves come before the server has caught up with the last. */
		for (int hop = 0; hop <= round % 3; hop++)
			move_local(pair.client,
				   address_of(hop ? family->second : family->loopback, 0));
		if (is_1_3())
			set_int(round % 2 ? pair.client : pair.server, SOL_DTLS, DTLS_REKEY, 0);
		WAIT_UNTIL(port_of(peer_address(pair.server)) ==
			   port_of(local_address(pair.client)));
		expect_flowing(up);
		expect_flowing(down);
	}
	end_stream(up);
	end_stream(down);
	expect_address(peer_address(pair.server), local_address(pair.client));
	RETURNS(counter(pair.client, DTLS_STAT_MOVES), 4 * (1 + 2 + 3));
	RETURNS(counter(pair.client, DTLS_STAT_RX_FORGERIES), 0);
	RETURNS(counter(pair.server, DTLS_STAT_RX_FORGERIES), 0);
}

TEST(two_sockets_stay_in_touch_while_one_keeps_moving, EACH_VERSION)
{
	move_under_traffic(0);
	move_under_traffic(DTLS_CID_PATH_CHECKS);
}
