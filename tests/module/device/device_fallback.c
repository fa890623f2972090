// SPDX-License-Identifier: MIT
/* Fallback peers, whose packets a process reads and writes. */
#include <sched.h>
#include <sys/epoll.h>
#include <sys/uio.h>

#include "support/packets.h"
#include "support/stall.h"

#define QUEUE_PACKETS 1024
#define STREAM_LEN 200000

#define STAT(fallback, name) stat_of(fallback, KDTLS_DEVICE_A_PEER_##name)

static u8 space[DTLS_MAX_RECORD + 1];

static struct peer_command naming(struct fallback fallback)
{
	return (struct peer_command){ .index = fallback.device.index, .id = fallback.id };
}

static u64 stat_of(struct fallback fallback, int attribute)
{
	return stat_of_named(naming(fallback), attribute);
}

static void set_limit(struct peer_command command, u32 limit)
{
	command.confirmed = limit;
	command.limit = limit;
	OK(try_command(KDTLS_DEVICE_CMD_PATH_SET, command));
}

static void allow(struct fallback fallback, const char *allowed)
{
	struct peer_command command = naming(fallback);

	command.allowed = allowed;
	OK(try_command(KDTLS_DEVICE_CMD_PEER_SET, command));
}

static ssize_t try_read(int fd)
{
	return read(fd, space, sizeof(space));
}

static void write_packet(struct fallback fallback, const struct buffer *packet)
{
	RETURNS(write(fallback.fd, packet->bytes, packet->len), packet->len);
}

static void expect_written(struct fallback fallback, const struct buffer *packet)
{
	write_packet(fallback, packet);
	expect_delivered(fallback.device, packet);
}

/* A packet expires if the guest stalls before it is read, so these tests send it again. */
static void expect_read(struct fallback fallback, const struct buffer *packet)
{
	ssize_t len;

	WAIT_UNTIL((send_into(fallback.device, packet), (len = try_read(fallback.fd)) >= 0));
	RETURNS(len, packet->len);
	assert_memory_equal(space, packet->bytes, len);
}

static void expect_hung_up(int fd)
{
	assert_true(events_of(fd) & POLLHUP);
	RETURNS(try_read(fd), 0);
	FAILS(write(fd, pattern, 100), EPIPE);
}

TEST(packets_are_read_and_written_without_privilege, ONCE)
{
	struct fallback fallback = open_fallback(device_alone(DTLS_LINK_IP), THERE " " THERE6);
	pid_t child = start_child();

	if (!child) {
		struct buffer *packet = packet_between(THERE, HERE);
		struct iovec parts[] = { { packet->bytes, 7 },
					 { packet->bytes + 7, packet->len - 7 } };
		u64 id;

		switch_user(NOBODY);
		FAILS(try_open_fallback(fallback.device, THERE, &id), EPERM);
		RETURNS(events_of(fallback.fd), POLLOUT);
		FAILS(try_read(fallback.fd), EAGAIN);
		expect_read(fallback, packet_between(HERE, THERE));
		expect_read(fallback, packet_between(HERE6, THERE6));
		expect_written(fallback, packet_between(THERE6, HERE6));
		RETURNS(writev(fallback.fd, parts, 2), packet->len);
		expect_delivered(fallback.device, packet);
		_exit(0);
	}
	expect_child_success(child);
	RETURNS(STAT(fallback, TX_PACKETS), 2);
	RETURNS(STAT(fallback, TX_BYTES), 200);
	RETURNS(STAT(fallback, RX_PACKETS), 2);
	RETURNS(link_stats(fallback.device).tx_bytes, 200);
	RETURNS(link_stats(fallback.device).rx_bytes, 200);
	close(fallback.fd);
	assert_false(has_carrier());
}

TEST(bad_requests_open_nothing, ONCE)
{
	struct device device = device_alone(DTLS_LINK_ETHERNET);
	u64 id;

	FAILS(try_open_fallback(device, THERE, &id), EOPNOTSUPP);
	device = device_alone(DTLS_LINK_IP);
	FAILS(try_open_fallback(device, NULL, &id), EINVAL);
	FAILS(try_open_fallback(device, "02:00:00:00:00:01", &id), EINVAL);
	FAILS(try_open_fallback((struct device){ .index = 1 }, THERE, &id), ENODEV);
	assert_false(has_carrier());
}

TEST(written_packets_are_filtered, ONCE)
{
	struct fallback fallback = open_fallback(device_alone(DTLS_LINK_IP), "10.8.0.0/24");
	struct buffer *good = packet_between(THERE, HERE);

	attached_peer(fallback.device, "10.8.0.3");
	reserve(fallback.device, "10.8.0.4");
	write_packet(fallback, packet_between("10.9.0.2", HERE));
	write_packet(fallback, packet_between("10.8.0.3", HERE));
	write_packet(fallback, packet_between("10.8.0.4", HERE));
	write_packet(fallback, packet_between(THERE6, HERE6));
	RETURNS(STAT(fallback, RX_SPOOFED), 4);
	RETURNS(write(fallback.fd, good->bytes, good->len - 1), good->len - 1);
	RETURNS(write(fallback.fd, good->bytes, 1), 1);
	RETURNS(STAT(fallback, RX_MALFORMED), 2);
	RETURNS(write(fallback.fd, good->bytes, 0), 0);
	RETURNS(STAT(fallback, RX_EMPTY), 1);
	FAILS(write(fallback.fd, space, DTLS_MAX_RECORD + 1), EMSGSIZE);
	FAILS(write(fallback.fd, mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 20),
	      EFAULT);
	expect_written(fallback, good);

	allow(fallback, "10.9.0.2");
	write_packet(fallback, good);
	RETURNS(STAT(fallback, RX_SPOOFED), 5);
	expect_written(fallback, packet_between("10.9.0.2", HERE));
}

TEST(a_short_buffer_gets_an_error, ONCE)
{
	struct fallback fallback = open_fallback(device_alone(DTLS_LINK_IP), THERE);
	struct buffer *packet = packet_between(HERE, THERE);
	ssize_t len;

	WAIT_UNTIL((send_into(fallback.device, packet),
		    (len = read(fallback.fd, space, packet->len - 1)) >= 0 || errno != EAGAIN));
	FAILS(len, EMSGSIZE);
	assert_true(STAT(fallback, TX_DROPPED) > 0);
	RETURNS(STAT(fallback, TX_PACKETS), 0);
	expect_read(fallback, packet_between(HERE, THERE));
}

TEST(any_socket_comes_first_and_then_the_newest, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *older = attached_peer(device, THERE), *newer;
	struct fallback first = open_fallback(device, THERE), second = open_fallback(device, THERE);
	struct buffer *out = packet_between(HERE, THERE), *in = packet_between(THERE, HERE);

	expect_carried_to(device, older, out);
	expect_written(first, in);
	expect_written(second, in);
	close(older->dtls);
	expect_read(second, out);
	newer = attached_peer(device, THERE);
	expect_carried_to(device, newer, out);
	allow(second, "10.8.0.3");
	allow(second, THERE);
	expect_carried_to(device, newer, out);
	close(newer->dtls);
	expect_read(second, out);
	RETURNS(STAT(first, TX_DROPPED), 0);
	close(second.fd);
	expect_read(first, out);

	/* The longest prefix still decides. */
	attached_peer(device, EVERYTHING);
	expect_read(first, out);
}

TEST(it_counts_for_the_mtu_only_while_it_gets_packets, ONCE)
{
	struct fallback fallback = open_fallback(device_alone(DTLS_LINK_IP), THERE " " THERE6);
	struct peer *peer;

	RETURNS(STAT(fallback, MTU), 1500);
	set_limit(naming(fallback), 1435);
	WAIT_UNTIL(device_mtu() == 1434);
	peer = attached_peer(fallback.device, THERE " " THERE6);
	set_limit((struct peer_command){ .index = fallback.device.index, .fd = peer->dtls }, 1300);
	WAIT_UNTIL(device_mtu() == 1300);
	RETURNS(STAT(fallback, MTU), 1434);
	allow(fallback, THERE " 10.8.0.3");
	WAIT_UNTIL(device_mtu() == 1434);
	allow(fallback, THERE);
	WAIT_UNTIL(device_mtu() == 1300);
	close(peer->dtls);
	WAIT_UNTIL(device_mtu() == 1434);

	set_limit(naming(fallback), DTLS_LINK_MIN_PATH);
	WAIT_UNTIL(device_mtu() == 1280);
	set_limit(naming(fallback), DTLS_MAX_RECORD);
	WAIT_UNTIL(device_mtu() == 1500);
	set_mtu(DEVICE, 9000);
	RETURNS(device_mtu(), 9000);
	RETURNS(STAT(fallback, MTU), 9000);
}

static void expect_icmp(struct fallback fallback, const struct family *inner, const char *to)
{
	size_t fitting = STAT(fallback, MTU) - inner->ip->header_len - 8;
	int fd = inner_socket(inner->domain, to);
	static struct buffer got;

	set_int(fd, inner->ip->level, inner->ip->mtu_discover, IP_PMTUDISC_DO);
	send_pattern(fd, 0, fitting + 1);
	wait_for_event(fd, POLLERR);
	RETURNS(get_int(fd, SOL_SOCKET, SO_ERROR), EMSGSIZE);
	fd = inner_socket(inner->domain, to);
	RETURNS(get_int(fd, inner->ip->level, inner->ip->mtu), STAT(fallback, MTU));

	/* The stack has left this checksum to the device. */
	got.len = STAT(fallback, MTU);
	WAIT_UNTIL((send_pattern(fd, 0, fitting),
		    read(fallback.fd, got.bytes, sizeof(got.bytes)) == (ssize_t)got.len));
	RETURNS(checksum_add(pseudo_header_sum(&got), got.bytes + inner->ip->header_len,
			     fitting + 8),
		0xffff);
}

TEST(a_packet_that_is_too_big_gets_icmp, ONCE)
{
	struct fallback fallback = open_fallback(device_alone(DTLS_LINK_IP), THERE " " THERE6);
	struct ip_fields fragmentable = { .from = HERE, .to = THERE, .may_fragment = true };

	open_fallback(fallback.device, "10.9.0.2");
	set_limit(naming(fallback), 1401);
	give_addresses();
	expect_icmp(fallback, &families[0], THERE);
	expect_icmp(fallback, &families[1], THERE6);
	RETURNS(STAT(fallback, TX_TOO_BIG), 2);
	expect_read(fallback, udp_packet(fragmentable, 1500));
}

/* With blocking reads. The receiving stack checks each packet's lengths and checksums. */
static void start_relay(int from, int to)
{
	ssize_t len;

	OK(fcntl(from, F_SETFL, 0));
	if (start_child())
		return;
	while ((len = OK(read(from, space, 1500))))
		RETURNS(write(to, space, len), len);
	_exit(0);
}

TEST(tcp_is_segmented, ONCE | EACH_FAMILY)
{
	union address address = address_of(family->domain == AF_INET ? THERE : THERE6, 9);
	int far_namespace = enter_new_namespace();
	struct fallback far = open_fallback(device_here(DTLS_LINK_IP), EVERYTHING), near;
	int listener = OK(socket(family->domain, SOCK_STREAM | SOCK_CLOEXEC, 0)), client, server;
	u8 *got = scratch(STREAM_LEN);

	run("ip address add " THERE "/24 dev " DEVICE ";"
	    "ip address add " THERE6 "/64 dev " DEVICE " nodad");
	OK(try_bind(listener, address));
	OK(listen(listener, 1));
	near = open_fallback(device_alone(DTLS_LINK_IP), EVERYTHING);
	give_addresses();
	start_relay(near.fd, far.fd);
	start_relay(far.fd, near.fd);

	client = OK(socket(family->domain, SOCK_STREAM | SOCK_CLOEXEC, 0));
	set_int(client, SOL_SOCKET, SO_SNDBUFFORCE, 4 * STREAM_LEN);
	set_int(client, SOL_SOCKET, SO_ZEROCOPY, 1);
	connect_to(client, address);
	server = OK(accept(listener, NULL, NULL));
	set_timeout(server, SO_RCVTIMEO, WAIT_LIMIT_MS);
	send_pattern(client, 0, STREAM_LEN / 2);
	RETURNS(send(client, pattern + STREAM_LEN / 2, STREAM_LEN / 2, MSG_ZEROCOPY),
		STREAM_LEN / 2);
	RETURNS(recv(server, got, STREAM_LEN, MSG_WAITALL), STREAM_LEN);
	assert_memory_equal(got, pattern, STREAM_LEN);
	RETURNS(STAT(near, TX_TOO_BIG), 0);
	enter_namespace(far_namespace);
	/* Bad segments would have been sent again one by one. */
	run("nstat -asz TcpInCsumErrors | grep -q ' 0 '");
}

TEST(unread_packets_are_bounded_and_expire, ONCE)
{
	struct fallback fallback = open_fallback(device_alone(DTLS_LINK_IP), THERE);
	u64 sent = QUEUE_PACKETS + 100;
	int fd;

	give_addresses();
	fd = inner_socket(AF_INET, THERE);
	set_int(fd, SOL_SOCKET, SO_SNDBUFFORCE, 16 << 20);
	for (u64 i = 0; i < sent; i++)
		send_text(fd, "unread");
	assert_true(STAT(fallback, TX_DROPPED) >= sent - QUEUE_PACKETS);
	WAIT_UNTIL(STAT(fallback, TX_DROPPED) == sent && !queued_bytes(fd, SIOCOUTQ));
	FAILS(try_read(fallback.fd), EAGAIN);
}

/* The group's share is an eighth of its limit, which is less than the queue's own. */
TEST(the_queue_counts_against_its_openers_memory_limit, ONCE)
{
	int root = OK(mount_privately("cgroup2")),
	    group = open_group(root, "kdtls-fallback", 4 << 20);
	struct buffer *packet = udp_packet((struct ip_fields){ .from = HERE, .to = THERE }, 1500);
	struct device device = device_alone(DTLS_LINK_IP);
	struct fallback fallback;

	write_file(group, "cgroup.procs", "0");
	fallback = open_fallback(device, THERE);
	write_file(root, "cgroup.procs", "0");
	set_int(device.tap, SOL_SOCKET, SO_SNDBUFFORCE, 16 << 20);
	for (int i = 0; i < 600; i++)
		assert_true(send(device.tap, packet->bytes, packet->len, 0) > 0 ||
			    errno == ENOBUFS);
	assert_true(STAT(fallback, TX_DROPPED) >= 200);
}

TEST(pollers_wake_for_a_packet_and_for_the_end, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct fallback detached = open_fallback(device, THERE);
	struct fallback deleted = open_fallback(device, THERE6);
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll = OK(epoll_create1(0));
	pid_t child;

	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, detached.fd, &event));
	RETURNS(epoll_wait(epoll, &event, 1, 0), 0);
	WAIT_UNTIL((send_into(device, packet_between(HERE, THERE)),
		    epoll_wait(epoll, &event, 1, 0) == 1));
	RETURNS(event.events, EPOLLIN);

	event.events = 0;
	OK(epoll_ctl(epoll, EPOLL_CTL_MOD, detached.fd, &event));
	child = child_waiting_for(epoll, POLLIN);
	OK(try_command(KDTLS_DEVICE_CMD_PEER_DEL, naming(detached)));
	expect_child_success(child);
	expect_hung_up(detached.fd);

	child = start_child();
	if (!child) {
		OK(fcntl(deleted.fd, F_SETFL, 0));
		RETURNS(try_read(deleted.fd), 0);
		_exit(0);
	}
	wait_until_asleep(child);
	run("ip link delete " DEVICE);
	expect_child_success(child);
	expect_hung_up(deleted.fd);
}

TEST(it_works_in_a_user_namespace_and_does_not_keep_that_alive, ONCE)
{
	pid_t child = start_child();

	if (!child) {
		struct fallback fallback;
		int namespace;

		switch_user(NOBODY);
		OK(unshare(CLONE_NEWUSER));
		namespace = enter_new_namespace();
		fallback = open_fallback(device_here(DTLS_LINK_IP), THERE);
		expect_read(fallback, packet_between(HERE, THERE));
		expect_written(fallback, packet_between(THERE, HERE));
		send_into(fallback.device, packet_between(HERE, THERE));
		close(fallback.device.tap);
		close(namespace);
		enter_new_namespace();
		WAIT_UNTIL(events_of(fallback.fd) & POLLHUP);
		expect_hung_up(fallback.fd);
		_exit(0);
	}
	expect_child_success(child);
}

static int stalled_sender;
static ssize_t stalled_write_error;

static void read_into(int fd, void *page)
{
	while (send(stalled_sender, "held", 4, 0) > 0 && read(fd, page, 100) < 0)
		;
}

static void write_from(int fd, void *page)
{
	stalled_write_error = write(fd, page, 100) < 0 ? errno : 0;
}

TEST(a_stalled_copy_holds_no_socket_and_no_device, ONCE)
{
	struct fallback fallback = open_fallback(device_alone(DTLS_LINK_IP), THERE);
	struct stall *reader, *writer;

	give_addresses();
	stalled_sender = inner_socket(AF_INET, THERE);
	reader = start_stall(fallback.fd, read_into);
	writer = start_stall(fallback.fd, write_from);
	WAIT_UNTIL(!queued_bytes(stalled_sender, SIOCOUTQ));
	expect_read(fallback, packet_between(HERE, THERE));
	expect_written(fallback, packet_between(THERE, HERE));
	run("ip link delete " DEVICE);
	end_stall(reader);
	end_stall(writer);
	RETURNS(stalled_write_error, EPIPE);
}

/* It has no fallback descriptor, and runs until it is killed. */
static void start_sender(struct device device)
{
	struct buffer *packet = packet_between(HERE, THERE);

	if (start_child())
		return;
	use_cpu(1);
	for (;;)
		send(device.tap, packet->bytes, packet->len, MSG_DONTWAIT);
}

static pid_t start_user(struct fallback fallback)
{
	struct buffer *packet = packet_between(THERE, HERE);
	pid_t child = start_child();

	if (child)
		return child;
	use_cpu(1);
	while (try_read(fallback.fd) && write(fallback.fd, packet->bytes, packet->len) > 0)
		;
	expect_hung_up(fallback.fd);
	_exit(0);
}

TEST(closing_detaching_and_deleting_race_with_traffic, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct fallback fallback;
	pid_t user;

	start_sender(device);
	open_fallback(device, EVERYTHING);
	for (int left = 5; left--;) {
		fallback = open_fallback(device, THERE);
		WAIT_UNTIL(events_of(fallback.fd) & POLLIN);
		close(fallback.fd);

		fallback = open_fallback(device, THERE);
		user = start_user(fallback);
		WAIT_UNTIL(STAT(fallback, RX_PACKETS) && STAT(fallback, TX_PACKETS));
		if (left)
			OK(try_command(KDTLS_DEVICE_CMD_PEER_DEL, naming(fallback)));
		else
			run("ip link delete " DEVICE);
		expect_child_success(user);
	}
}
