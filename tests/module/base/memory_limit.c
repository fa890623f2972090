// SPDX-License-Identifier: MIT
/* A memory cgroup bounds what an unprivileged user can make the module hold. */
#include <limits.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "support/migration.h"

#define LIMIT (32L << 20)
#define SHARE (LIMIT / 8)
#define LARGE 60000
#define SOCKETS 48

static int limited_group(const char *name)
{
	return open_group(OK(mount_privately("cgroup2")), name, LIMIT);
}

static long usage_of(int group)
{
	int fd = OK(openat(group, "memory.current", O_RDONLY));
	char text[32] = "";

	OK(read(fd, text, sizeof(text) - 1));
	close(fd);
	return atol(text);
}

static void confine(int group)
{
	write_file(group, "cgroup.procs", "0");
	switch_user(NOBODY);
}

static u64 send_and_count(int udp, const void *data, size_t len, int fd, enum dtls_stat drops)
{
	u64 before = counter(fd, drops);
	int marker = loopback_udp_socket();

	RETURNS(send(udp, data, len, 0), len);
	connect_to(marker, local_address(marker));
	send_text(marker, "behind it");
	expect_text(marker, "behind it");
	close(marker);
	return counter(fd, drops) == before ? len : 0;
}

/*
 * Each of these sends a new socket more than its buffer holds, and returns the bytes that it
 * kept.
 */
static long fill_cleartext(void)
{
	int owner = loopback_dtls_socket(), fd = dtls_socket();
	int udp = loopback_udp_socket();
	void *stun = scratch(LARGE);
	long taken = 0;

	set_int(fd, SOL_DTLS, DTLS_SHARE_PORT, owner);
	connect_to(udp, local_address(owner));
	for (int i = 0; i < 6; i++)
		taken += send_and_count(udp, stun, LARGE, fd, DTLS_STAT_RX_QUEUE_DROPS);
	return taken;
}

static long fill_listener(bool validate)
{
	int listener = loopback_listener(1024);
	static struct buffer hello;
	long taken = 0;

	set_int(listener, SOL_DTLS, DTLS_LISTEN_VALIDATE, validate);
	if (!hello.len) {
		struct peer *caller = peer_on(-1, DTLS_ROLE_SERVER);

		peer_queue_hello(caller);
		hello = caller->out;
	}
	for (int i = 0, udp = loopback_udp_socket(); i < 6; i++) {
		connect_to(udp, local_address(listener));
		taken += send_and_count(udp, hello.bytes, LARGE, listener, DTLS_STAT_HELLO_DROPS);
	}
	return taken;
}

static long fill_accept_queue(void)
{
	return fill_listener(false);
}

static long fill_validation_queue(void)
{
	return fill_listener(true);
}

static void expect_share(long (*fill)(void))
{
	int group = limited_group("kdtls-limited");
	pid_t child = start_child();

	if (!child) {
		struct peer *peer;
		long taken = 0;

		confine(group);
		for (int i = 0; i < SOCKETS; i++)
			taken += fill();
		assert_in_range(taken, SHARE / 2, SHARE + SHARE / 8);
		/* Connections in the cgroup still receive small records. */
		peer = peer_established();
		peer_send(peer, pattern_record(0, 3000));
		expect_pattern(peer->dtls, 0, 3000);
		_exit(0);
	}
	expect_child_success(child);
}

TEST(unread_cleartext_takes_an_eighth_of_the_limit, ONCE)
{
	expect_share(fill_cleartext);
}

TEST(unaccepted_hellos_take_an_eighth_of_the_limit, ONCE)
{
	expect_share(fill_accept_queue);
}

TEST(unread_hellos_take_an_eighth_of_the_limit, ONCE)
{
	expect_share(fill_validation_queue);
}

TEST(groups_within_a_group_do_not_multiply_its_share, ONCE)
{
	int outer = limited_group("kdtls-nested"), inner[4];
	pid_t child;

	for (size_t i = 0; i < ARRAY_SIZE(inner); i++)
		inner[i] = open_group(outer, (char[]){ 'a' + i, 0 }, LIMIT - (1 << 20));
	child = start_child();
	if (!child) {
		long taken = 0;

		for (int i = 0; i < SOCKETS; i++) {
			write_file(inner[i % ARRAY_SIZE(inner)], "cgroup.procs", "0");
			taken += fill_cleartext();
		}
		assert_in_range(taken, SHARE / 2, SHARE + SHARE / 8);
		_exit(0);
	}
	expect_child_success(child);
}

TEST(a_later_limit_further_out_holds_for_new_sockets, ONCE)
{
	int outer = open_group(OK(mount_privately("cgroup2")), "kdtls-later", LONG_MAX);
	int inner = open_group(outer, "inner", 4 * LIMIT);
	pid_t child = start_child();

	if (!child) {
		long taken = 0;

		write_file(inner, "cgroup.procs", "0");
		dtls_socket();
		open_group(OK(mount_privately("cgroup2")), "kdtls-later", LIMIT);
		for (int i = 0; i < SOCKETS; i++)
			taken += fill_cleartext();
		assert_in_range(taken, SHARE / 2, SHARE + SHARE / 8);
		_exit(0);
	}
	expect_child_success(child);
}

TEST(a_full_share_is_its_group_s_alone, ONCE)
{
	int group = limited_group("kdtls-limited"), root = OK(mount_privately("cgroup2"));
	pid_t child = start_child();

	if (!child) {
		write_file(group, "cgroup.procs", "0");
		for (int i = 0; fill_cleartext(); i++)
			assert_true(i < SOCKETS);
		write_file(root, "cgroup.procs", "0");
		assert_true(fill_cleartext() >= 3 * LARGE);
		_exit(0);
	}
	expect_child_success(child);
}

/*
 * @hold returns the bytes that it has left in the kernel for one more connection. The group
 * is the test's own, since an earlier test's sockets are still being freed.
 */
static void expect_charge(const char *name, long (*hold)(struct peer *peer))
{
	int group = limited_group(name);
	pid_t child = start_child();

	if (!child) {
		struct peer *peers[24];
		long held = 0, before;

		confine(group);
		for (size_t i = 0; i < ARRAY_SIZE(peers); i++) {
			peers[i] = peer_with_cids(DTLS_CID_PATH_CHECKS);
			peer_send(peers[i], pattern_record(0, 8000));
			expect_pattern(peers[i]->dtls, 0, 8000);
		}
		before = usage_of(group);
		for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
			held += hold(peers[i]);
		/* Allow for the batches that each CPU charges in advance. */
		assert_true(usage_of(group) - before > held - held / 4);
		_exit(0);
	}
	expect_child_success(child);
}

static long leave_unread(struct peer *peer)
{
	for (int i = 1; i <= 16; i++) {
		peer_send(peer, pattern_record(0, 8000));
		if (i % 4 == 0)
			expect_counter(peer->dtls, DTLS_STAT_RX_RECORDS, 1 + i);
	}
	return 16 * 8000;
}

static long send_during_a_check(struct peer *peer)
{
	peer_rebind(peer);
	peer_trigger_check(peer);
	for (int i = 0; i < 10; i++)
		send_pattern(peer->dtls, 0, 15000);
	return 10 * 15000;
}

TEST(records_that_a_worker_has_decrypted_are_charged, ONCE)
{
	expect_charge("kdtls-unread", leave_unread);
}

TEST(records_that_a_path_check_holds_are_charged, ONCE)
{
	expect_charge("kdtls-held", send_during_a_check);
}

/* With its bookkeeping, a record of this length needs an allocation of twice as much. */
#define AWKWARD 8192

/* Sends @count such records, in bursts that the share of packets holds. Returns those kept. */
static long leave_records(struct peer *peer, int count)
{
	set_int(peer->dtls, SOL_SOCKET, SO_RCVBUFFORCE, INT_MAX / 2);
	for (int i = 1; i <= count; i++) {
		peer_send(peer, pattern_record(0, AWKWARD));
		if (i % 64 == 0 || i == count)
			expect_counter(peer->dtls, DTLS_STAT_RX_RECORDS, i);
	}
	return count - counter(peer->dtls, DTLS_STAT_RX_DATA_DROPS);
}

/* Whether a long record survives being peeked at. In a slow guest the worker may come first. */
static bool peeks_in_time(struct peer *peer)
{
	peer_send(peer, pattern_record(0, AWKWARD));
	if (try_receive(peer->dtls, MSG_PEEK | MSG_DONTWAIT) < 0)
		return false;
	expect_pattern(peer->dtls, 0, AWKWARD);
	return true;
}

TEST(unread_records_take_an_eighth_of_the_limit, ONCE)
{
	int group = limited_group("kdtls-limited");
	pid_t child = start_child();

	if (!child) {
		struct peer *stalled[2], *reader;
		long kept = 0;

		write_file(group, "cgroup.procs", "0");
		for (size_t i = 0; i < ARRAY_SIZE(stalled); i++) {
			stalled[i] = peer_established();
			kept += leave_records(stalled[i], 200);
		}
		assert_in_range(kept * 2 * AWKWARD, SHARE, SHARE + SHARE / 8);

		/* Control records, handshakes and other readers keep working. */
		peer_update_key(stalled[1], false);
		reader = peer_connected(DTLS_ROLE_CLIENT);
		append_plain(&reader->out, record_of(HANDSHAKE, 0, pattern, AWKWARD));
		peer_flush(reader);
		expect_handshake_record(reader->dtls, record_of(HANDSHAKE, 0, pattern, AWKWARD));
		peer_establish(reader);
		for (int i = 0; i < 2; i++) {
			struct fragment ticket = peer_next_message(reader, TICKET, 100);

			peer_expect_ack(reader, peer_send_fragment(reader, ticket));
		}
		RETURNS(info_of(reader->dtls).tickets, 1);
		expect_nothing_received(reader);
		WAIT_UNTIL(peeks_in_time(reader));

		/* What is read makes room again. */
		for (int i = 0; i < 100; i++)
			expect_pattern(stalled[0]->dtls, 0, AWKWARD);
		RETURNS(leave_records(peer_established(), 64), 64);
		_exit(0);
	}
	expect_child_success(child);
}

TEST(unread_records_take_an_eighth_of_the_machine, ONCE)
{
	struct sysinfo machine;
	long share, fitting;

	OK(sysinfo(&machine));
	if ((u64)machine.totalram * machine.mem_unit > 512 << 20)
		SKIP("filling the share of a machine this large takes too long; see scarce.test");
	share = machine.totalram * machine.mem_unit / 8;
	fitting = share / (2 * AWKWARD);
	assert_in_range(leave_records(peer_established(), fitting + fitting / 4), fitting,
			fitting + fitting / 8);
}

TEST(a_cgroup_without_room_keeps_its_share_and_kills_nobody, ONCE)
{
	int group = limited_group("kdtls-shrunk"), root = OK(mount_privately("cgroup2"));
	int events = OK(openat(group, "memory.events", O_RDONLY));
	char before[256] = "", after[256] = "";
	struct peer *peer;
	int ballast;

	write_file(group, "cgroup.procs", "0");
	peer = peer_established();
	ballast = OK(memfd_create("ballast", 0));
	OK(fallocate(ballast, 0, 0, LIMIT - usage_of(group) - SHARE / 2));
	write_file(root, "cgroup.procs", "0");

	OK(pread(events, before, sizeof(before) - 1, 0));
	assert_in_range(leave_records(peer, 320) * 2 * AWKWARD, SHARE, SHARE + SHARE / 8);
	OK(pread(events, after, sizeof(after) - 1, 0));
	assert_string_equal(strstr(after, "oom "), strstr(before, "oom "));
}

/* Returns the bytes that a new socket holds for a handshake that nobody runs. */
static long fill_handshake(u64 epoch, enum dtls_stat drops)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);
	long dropped;

	for (int i = 0; i < 4; i++) {
		append_plain(&peer->out, record_of(HANDSHAKE, epoch, pattern, 15000));
		peer_flush(peer);
	}
	WAIT_UNTIL(!socket_memory(peer->dtls, SK_MEMINFO_RMEM_ALLOC));
	dropped = counter(peer->dtls, drops) + counter(peer->dtls, DTLS_STAT_RX_QUEUE_DROPS);
	return (4 - dropped) * 15000;
}

static long fill_handshake_queues(void)
{
	return fill_handshake(0, DTLS_STAT_RX_DATA_DROPS) + fill_handshake(1, DTLS_STAT_RX_NO_KEY);
}

TEST(handshake_records_take_an_eighth_of_the_limit, ONCE)
{
	expect_share(fill_handshake_queues);
}

static long fill_path_check(void)
{
	struct peer *peer = peer_with_cids(DTLS_CID_PATH_CHECKS);

	return send_during_a_check(peer) - 15000 * counter(peer->dtls, DTLS_STAT_TX_ERRORS);
}

TEST(packets_held_for_path_checks_take_an_eighth_of_the_limit, ONCE)
{
	expect_share(fill_path_check);
}

/* Packets are charged on one CPU, as from a single queue of a NIC, and uncharged on the others. */
TEST(an_empty_share_has_room_on_any_number_of_cpus, ONCE)
{
	int root = OK(mount_privately("cgroup2")), group = open_group(root, "kdtls-small", LIMIT);
	struct peer *peer = peer_on(loopback_udp_socket(), DTLS_ROLE_CLIENT);
	int fd;

	/* Only the socket is in the group, which has no room for this program's memory. */
	write_file(group, "cgroup.procs", "0");
	fd = dtls_socket();
	write_file(root, "cgroup.procs", "0");
	peer_connect(peer, fd);
	peer_establish(peer);
	/* With two CPUs, a share of 32 KiB is as tight as a few megabytes are with hundreds. */
	open_group(root, "kdtls-small", 256 << 10);
	for (int round = 0, sent = 0; round < 100; round++) {
		int count = 1 + pattern[round] % 4;

		use_cpu(0);
		for (int i = 0; i < count; i++)
			peer_send(peer, pattern_record(0, 1200));
		use_cpu(1 + round % (get_nprocs() - 1 ?: 1));
		sent += count;
		/* The worker's allocations meet the cgroup's own batches for each CPU. */
		if (round % 2)
			expect_counter(fd, DTLS_STAT_RX_RECORDS, sent);
		RETURNS(socket_memory(fd, SK_MEMINFO_DROPS), 0);
		for (int i = 0; i < count; i++)
			expect_pattern(peer->dtls, 0, 1200);
	}
}
