// SPDX-License-Identifier: MIT
/* BPF sockmaps: verdicts on plaintext, and redirects from and to a socket. */
#include <sys/syscall.h>

#include "support/batches.h"
#include "support/device.h"
#include "support/drops.h"
#include "support/sockmap.h"

static struct pair udp_pair(void)
{
	struct pair pair = { loopback_udp_socket(), loopback_udp_socket() };

	connect_to(pair.client, local_address(pair.server));
	connect_to(pair.server, local_address(pair.client));
	return pair;
}

static struct pair tcp_pair(void)
{
	union address address = address_of("127.0.0.1", 0);
	int listener = OK(socket(AF_INET, SOCK_STREAM, 0));
	struct pair pair = { .client = OK(socket(AF_INET, SOCK_STREAM, 0)) };

	OK(try_bind(listener, address));
	OK(listen(listener, 1));
	connect_to(pair.client, local_address(listener));
	pair.server = OK(accept(listener, NULL, NULL));
	set_timeout(pair.client, SO_RCVTIMEO, WAIT_LIMIT_MS);
	return pair;
}

static u32 redirected_bytes(int fd)
{
	return socket_memory(fd, SK_MEMINFO_WMEM_QUEUED);
}

static void expect_verdicts(struct peer *peer)
{
	peer_send_text(peer, "dropped");
	peer_send_text(peer, "passed");
	expect_text(peer->dtls, "passed");
}

static void expect_no_verdicts(struct peer *peer)
{
	peer_send_text(peer, "delivered");
	expect_text(peer->dtls, "delivered");
}

TEST(a_verdict_drops_and_passes_until_the_socket_leaves, EACH_VERSION | EACH_FAMILY)
{
	struct peer *peer = peer_established();
	struct maps maps = join(peer->dtls, NO_SOCKET);

	start_counting_drops();
	expect_verdicts(peer);
	expect_drops(peer->dtls, DTLS_STAT_RX_FILTERED, 1);

	peer_send_text(peer, "passed, and unread");
	expect_counter(peer->dtls, DTLS_STAT_RX_RECORDS, 3);
	RETURNS(queued_bytes(peer->dtls, SIOCINQ), 18);
	OK(try_remove(maps.judged, 0));
	expect_text(peer->dtls, "passed, and unread");
	expect_no_verdicts(peer);

	maps = maps_with(BPF_MAP_TYPE_SOCKHASH, BPF_SK_SKB_STREAM_VERDICT);
	OK(try_insert(maps.judged, 0, peer->dtls));
	expect_verdicts(peer);
}

TEST(what_passes_is_still_records_and_comes_before_the_end, EACH_VERSION)
{
	struct peer *peer = peer_established();
	pid_t reader;

	join(peer->dtls, NO_SOCKET);
	set_int(peer->dtls, SOL_IP, IP_RECVTTL, 1);
	reader = child_waiting_for(peer->dtls, POLLIN);
	/* These would make a run. */
	for (int i = 0; i < 6; i++)
		peer_queue(peer, record_of(DATA, 0, i % 2 ? "pass" : "drop", 4));
	peer_flush(peer);
	expect_child_success(reader);
	peer_send_alert(peer, 1, 0);

	expect_bytes(peer->dtls, MSG_PEEK, "pass", 4);
	assert_true(control_value(receive_message(peer->dtls, 100, 0), SOL_IP, IP_TTL) > 0);
	assert_true(receive_message(peer->dtls, 2, 0)->header.msg_flags & MSG_TRUNC);
	expect_text(peer->dtls, "pass");
	RETURNS(try_receive(peer->dtls, 0), 0);
}

TEST(a_program_can_rewrite_a_record, ONCE)
{
	struct peer *peer = peer_established();
	char *grown = scratch(GROWN);

	join(peer->dtls, NO_SOCKET);
	peer_send_text(peer, "emptied");
	peer_send_text(peer, "trimmed");
	peer_send_text(peer, strcpy(grown, "grown"));
	expect_text(peer->dtls, "trim");
	expect_bytes(peer->dtls, 0, grown, GROWN);
}

TEST(only_authentic_data_is_redirected_and_nobody_need_read, EACH_VERSION)
{
	struct peer *peer = peer_established();
	struct pair udp = udp_pair();
	struct buffer *datagram;

	join(peer->dtls, udp.server);
	peer_queue(peer, record_of(DATA, 0, "once", 4));
	datagram = peer_hold(peer);
	peer_send_datagram(peer, datagram);
	peer_send_datagram(peer, datagram);
	peer_send_forgery(peer);
	send_text(peer->udp, "raw");
	if (is_1_3())
		peer_update_key(peer, false);
	peer_send_text(peer, "marker");
	expect_text(udp.client, "once");
	expect_text(udp.client, "marker");
	WAIT_UNTIL(!redirected_bytes(peer->dtls));
	FAILS(try_receive(peer->dtls, MSG_DONTWAIT), EAGAIN);

	peer_send_text(peer, "into the queue");
	wait_for_event(udp.server, POLLIN);
	expect_text(udp.server, "into the queue");
}

TEST(a_record_is_redirected_to_tcp_and_back, ONCE)
{
	struct peer *peer = peer_established();
	struct pair tcp = tcp_pair();

	join(peer->dtls, tcp.server);
	peer_send_text(peer, "request");
	expect_text(tcp.client, "request");

	peer = peer_established();
	tcp = tcp_pair();
	join(tcp.server, peer->dtls);
	send_text(tcp.client, "reply");
	peer_expect_text(peer, "reply");
}

TEST(a_socket_echoes_a_burst_to_itself, EACH_VERSION | EACH_FAMILY)
{
	struct peer *peer = peer_established();
	char text[] = "record 00";

	join(peer->dtls, peer->dtls);
	for (int i = 0; i < 40; i++) {
		sprintf(text, "record %02d", i);
		peer_queue(peer, record_of(DATA, 0, text, strlen(text)));
	}
	peer_flush(peer);
	for (int i = 0; i < 40; i++) {
		sprintf(text, "record %02d", i);
		peer_expect_text(peer, text);
	}
	peer_send_text(peer, "into its own queue");
	expect_text(peer->dtls, "into its own queue");
}

/* The large one arrives in pieces of memory, as from most network cards. */
TEST(each_redirected_datagram_becomes_one_record, EACH_VERSION)
{
	struct peer *peer = peer_established();
	char *large = scratch(DTLS_MAX_RECORD);
	struct pair udp = udp_pair();

	join(udp.server, peer->dtls);
	memcpy(large, pattern, DTLS_MAX_RECORD);
	*large = 'r';
	RETURNS(send(udp.client, large, 100, MSG_MORE), 100);
	RETURNS(send(udp.client, large + 100, DTLS_MAX_RECORD - 100, 0), DTLS_MAX_RECORD - 100);
	peer_expect(peer, DATA, large, DTLS_MAX_RECORD);
	send_text(udp.client, "small");
	peer_expect_text(peer, "small");
}

TEST(a_redirect_stays_out_of_an_unfinished_message, ONCE)
{
	struct peer *peer = peer_established();
	struct pair udp = udp_pair();

	join(udp.server, peer->dtls);
	RETURNS(send(peer->dtls, "he", 2, MSG_MORE), 2);
	send_text(udp.client, "small");
	peer_expect_text(peer, "small");
	send_text(peer->dtls, "ad");
	peer_expect_text(peer, "head");
}

TEST(an_error_is_reported_and_stops_no_redirect, ONCE)
{
	struct peer *peer = peer_established();
	union address address = local_address(peer->udp);
	char *large = scratch(DTLS_MAX_RECORD + 1);
	struct pair udp = udp_pair();

	join(udp.server, peer->dtls);
	OK(send(udp.client, large, DTLS_MAX_RECORD + 1, 0));
	wait_for_event(peer->dtls, POLLERR);
	FAILS(try_receive(peer->dtls, 0), EMSGSIZE);
	RETURNS(counter(peer->dtls, DTLS_STAT_TX_ERRORS), 1);

	OK(close(peer->udp));
	send_text(udp.client, "lost");
	wait_for_event(peer->dtls, POLLERR);
	peer->udp = udp_socket_at(address);
	connect_to(peer->udp, local_address(peer->dtls));
	send_text(udp.client, "sent");
	peer_expect_text(peer, "sent");
	FAILS(try_receive(peer->dtls, 0), ECONNREFUSED);
}

TEST(nothing_can_be_redirected_into_the_receive_queue, ONCE)
{
	struct peer *peer = peer_established();
	struct pair udp = udp_pair(), tcp = tcp_pair();
	struct maps maps = join(udp.server, peer->dtls);
	int senders = new_map(BPF_MAP_TYPE_SOCKMAP);
	struct program *program = new_program();

	send_text(udp.client, "injected");
	FAILS(try_receive(peer->dtls, 0), EOPNOTSUPP);
	expect_quiet_and_working(peer);

	redirect(program, BPF_FUNC_msg_redirect_map, maps.targets, BPF_F_INGRESS);
	OK(try_attach_to(senders, program, BPF_SK_MSG_VERDICT));
	OK(try_insert(senders, 0, tcp.client));
	for (int judged = 0; judged < 2; judged++) {
		send_text(tcp.client, "injected");
		FAILS(try_receive(peer->dtls, 0), EOPNOTSUPP);
		RETURNS(socket_memory(peer->dtls, SK_MEMINFO_RMEM_ALLOC), 0);
		OK(try_insert(judged ? maps.targets : maps.judged, 1, peer->dtls));
	}
	expect_verdicts(peer);
}

TEST(only_an_established_socket_can_join, ONCE)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);
	int listener = loopback_listener(1), cleartext = dtls_socket();
	int map = join(NO_SOCKET, NO_SOCKET).judged;

	set_int(cleartext, SOL_DTLS, DTLS_SHARE_PORT, listener);
	FAILS(try_insert(map, 0, dtls_socket()), ENOTCONN);
	FAILS(try_insert(map, 0, listener), ENOTCONN);
	FAILS(try_insert(map, 0, cleartext), ENOTCONN);
	FAILS(try_insert(map, 0, peer->dtls), ENOTCONN);

	peer = peer_established_through(listener);
	OK(try_insert(map, 0, peer->dtls));
	expect_verdicts(peer);
}

TEST(a_map_with_a_program_that_would_not_run_is_refused, ONCE)
{
	static const enum bpf_attach_type hooks[] = { BPF_SK_MSG_VERDICT,
						      BPF_SK_SKB_STREAM_PARSER };

	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++) {
		int map = new_map(BPF_MAP_TYPE_SOCKMAP);
		struct peer *peer = peer_established();
		struct maps maps;

		OK(try_attach_to(map, returning(SK_DROP), BPF_SK_SKB_STREAM_VERDICT));
		if (try_attach_to(map, returning(SK_PASS), hooks[i])) {
			assert_int_equal(hooks[i], BPF_SK_SKB_STREAM_PARSER);
			SKIP("this kernel lacks CONFIG_BPF_STREAM_PARSER");
		}
		FAILS(try_insert(map, 0, peer->dtls), EOPNOTSUPP);
		maps = join(NO_SOCKET, peer->dtls);
		FAILS(try_insert(map, 0, peer->dtls), EOPNOTSUPP);
		expect_no_verdicts(peer);
		OK(try_insert(maps.judged, 0, peer->dtls));
		expect_verdicts(peer);
	}
}

TEST(a_device_takes_its_records_first, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = peer_established();

	join(peer->dtls, NO_SOCKET);
	attach(device, peer->dtls, EVERYTHING, 'x');
	peer_send_text(peer, "x is no packet");
	expect_verdicts(peer);
	EXPECT_PEER_STAT(device, peer->dtls, RX_MALFORMED, 1);
}

/* Returns a socket whose sends give EAGAIN, since its key is used up until its peer answers. */
static struct peer *stalled_peer(void)
{
	struct peer *peer = peer_established();

	set_limits(peer->dtls, 1000, 0);
	while (send(peer->dtls, pattern, 1000, MSG_DONTWAIT) > 0)
		;
	assert_int_equal(errno, EAGAIN);
	return peer;
}

/* Leaves the socket with as many redirected records as it may have. */
static void send_until_dropped(struct peer *peer)
{
	u64 sent = 0;

	set_int(peer->dtls, SOL_SOCKET, SO_RCVBUF, 8192);
	while (!counter(peer->dtls, DTLS_STAT_RX_DATA_DROPS)) {
		assert_true(sent < 100);
		peer_send_text(peer, "redirected");
		expect_counter(peer->dtls, DTLS_STAT_RX_RECORDS, ++sent);
	}
}

static void expect_redirected_after_the_stall(struct peer *target)
{
	struct record record;

	do {
		record = peer_receive(target);
		if (record.type == HANDSHAKE)
			peer_accept_key_update(target, record);
	} while (record.type != DATA || record.len != strlen("redirected"));
}

TEST(a_stalled_target_costs_a_bounded_amount, ONCE)
{
	struct peer *source = peer_established(), *target = stalled_peer();
	struct maps maps = join(source->dtls, target->dtls);
	struct pair udp = udp_pair();

	send_until_dropped(source);
	assert_in_range(redirected_bytes(source->dtls), 16384, 20000);
	peer_update_key(source, false);
	expect_verdicts(source);

	OK(try_insert(maps.judged, 1, udp.server));
	for (int i = 0; i < 1100; i++)
		send_text(udp.client, "redirected");
	WAIT_UNTIL(!redirected_bytes(source->dtls));
	assert_true(counter(target->dtls, DTLS_STAT_TX_ERRORS) > 0);
}

TEST(a_close_leaves_the_maps_and_what_was_redirected_still_leaves, ONCE)
{
	struct peer *source = peer_established(), *target = stalled_peer();
	struct maps maps = join(source->dtls, target->dtls);

	send_until_dropped(source);
	OK(close(source->dtls));
	peer_expect_alert(source, 1, 0);
	assert_true(try_remove(maps.judged, 0) < 0);
	expect_redirected_after_the_stall(target);
}

/* The module warns if a cgroup's share is not back at 0 when its last socket closes. */
TEST(redirected_records_can_outlive_the_share_of_their_cgroup, ONCE)
{
	int group = open_group(OK(mount_privately("cgroup2")), "redirects", 32 << 20);
	struct peer *target = stalled_peer();
	struct maps maps = join(NO_SOCKET, target->dtls);
	pid_t child = start_child();

	if (!child) {
		struct peer *source;

		write_file(group, "cgroup.procs", "0");
		source = peer_established();
		OK(try_insert(maps.judged, 0, source->dtls));
		send_until_dropped(source);
		_exit(0);
	}
	expect_child_success(child);
	expect_redirected_after_the_stall(target);
}

TEST(the_module_unloads_while_the_maps_remain, ONCE)
{
	struct peer *source = peer_established(), *target = stalled_peer();
	struct maps maps = join(source->dtls, target->dtls);

	send_until_dropped(source);
	OK(close(source->dtls));
	OK(close(target->dtls));
	WAIT_UNTIL(!syscall(SYS_delete_module, "kdtls", O_NONBLOCK));
	OK(try_insert(maps.judged, 0, loopback_udp_socket()));
	source = peer_established();
	OK(try_insert(maps.judged, 0, source->dtls));
	expect_verdicts(source);
}

/* The kernel's own checks judge this one, and most of all the debug kernel's. */
TEST(sockets_join_leave_and_close_under_traffic, ONCE)
{
	struct maps maps = join(NO_SOCKET, NO_SOCKET);
	struct pair udp = udp_pair();

	OK(try_insert(maps.judged, 1, udp.server));
	if (!start_child()) {
		use_cpu(1);
		for (;;) {
			send(udp.client, "redirected", 10, MSG_DONTWAIT);
			if (!(random() % 8))
				try_remove(random() % 2 ? maps.judged : maps.targets, 0);
		}
	}
	for (int round = 0; round < 20; round++) {
		struct pair pair = loopback_pair();

		for (int i = 0; i < 10; i++) {
			/* These fail if the socket is still in the map, or is just leaving. */
			try_insert(maps.judged, 0, pair.server);
			try_insert(maps.targets, 0, pair.server);
			send_text(pair.client, "redirected");
		}
		send_text(pair.client, "passed");
		while (OK(try_receive(pair.server, MSG_TRUNC)) != strlen("passed"))
			;
		OK(close(pair.server));
		OK(close(pair.client));
	}
	kill_children();
}
