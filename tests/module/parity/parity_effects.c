// SPDX-License-Identifier: MIT
/* The effects that parity_sweep.c cannot see. Each check passes on a UDP socket first. */
#include <netinet/ip.h>
#include <sys/syscall.h>

#include <linux/bpf.h>
#include <linux/errqueue.h>
#include <linux/ethtool.h>
#include <linux/filter.h>
#include <linux/net_tstamp.h>

#include "parity.h"
#include "support/migration.h"

#define MS 1000000ULL

static u64 nanoseconds(struct timespec time)
{
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static u64 clock_ns(clockid_t clock)
{
	struct timespec time;

	OK(clock_gettime(clock, &time));
	return nanoseconds(time);
}

static void enable_pktinfo(int fd)
{
	if (family->domain == AF_INET)
		set_int(fd, SOL_IP, IP_PKTINFO, 1);
	else
		set_int(fd, SOL_IPV6, IPV6_RECVPKTINFO, 1);
}

static ssize_t send_pktinfo(int fd, union address source, int ifindex)
{
	struct in_pktinfo v4 = { .ipi_ifindex = ifindex, .ipi_spec_dst = source.v4.sin_addr };
	struct in6_pktinfo v6 = { source.v6.sin6_addr, ifindex };

	if (family->domain == AF_INET)
		return send_with(fd, "x", 1,
				 (struct control){ SOL_IP, IP_PKTINFO, &v4, sizeof(v4) });
	return send_with(fd, "x", 1, (struct control){ SOL_IPV6, IPV6_PKTINFO, &v6, sizeof(v6) });
}

static void check_reply(struct end end)
{
	struct message *message;

	enable_pktinfo(end.fd);
	message = deliver_and_receive(end);
	assert_non_null(CMSG_FIRSTHDR(&message->header));
	RETURNS(observe(end, sendmsg(end.fd, &message->header, 0)).packets, 1);
	if (end.peer)
		FAILS(send_pktinfo(end.fd, address_of(family->second, 0), 0), EINVAL);
}

TEST(a_reply_may_carry_the_received_pktinfo, ONCE | EACH_FAMILY)
{
	check_each_end(check_reply);
}

/* Returns true if the time is that of the packet's arrival. The kernel starts stamping late. */
static bool has_arrival_time(struct end end, bool by_ioctl)
{
	u64 before = clock_ns(CLOCK_REALTIME), after;
	struct timespec stamp = {};
	struct message *message;

	deliver(end);
	after = clock_ns(CLOCK_REALTIME);
	message = receive_message(end.fd, 100, 0);
	if (by_ioctl)
		OK(ioctl(end.fd, SIOCGSTAMPNS, &stamp));
	else if (message->header.msg_controllen)
		memcpy(&stamp, find_control(message, SOL_SOCKET, SCM_TIMESTAMPING), sizeof(stamp));
	return nanoseconds(stamp) >= before && nanoseconds(stamp) <= after;
}

static void check_receive_times(struct end end)
{
	WAIT_UNTIL(has_arrival_time(end, true));
	set_int(end.fd, SOL_SOCKET, SO_TIMESTAMPING,
		SOF_TIMESTAMPING_RX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE);
	WAIT_UNTIL(has_arrival_time(end, false));
}

TEST(received_records_have_their_time_of_arrival, ONCE | EACH_FAMILY)
{
	check_each_end(check_receive_times);
}

static struct sock_extended_err queued_error(struct message *message)
{
	struct sock_extended_err error;

	memcpy(&error,
	       family->domain == AF_INET ? find_control(message, SOL_IP, IP_RECVERR) :
					   find_control(message, SOL_IPV6, IPV6_RECVERR),
	       sizeof(error));
	return error;
}

static void request_send_times(int fd)
{
	set_int(fd, SOL_SOCKET, SO_TIMESTAMPING,
		SOF_TIMESTAMPING_TX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE | SOF_TIMESTAMPING_OPT_ID);
}

static void expect_send_time(int fd, u32 id)
{
	struct message *message;

	wait_for_event(fd, POLLERR);
	message = receive_message(fd, 0, MSG_ERRQUEUE);
	find_control(message, SOL_SOCKET, SCM_TIMESTAMPING);
	RETURNS(queued_error(message).ee_origin, SO_EE_ORIGIN_TIMESTAMPING);
	RETURNS(queued_error(message).ee_data, id);
}

static void check_send_times(struct end end)
{
	struct iovec vector = { pattern, 10 };
	struct mmsghdr batch[2] = { { .msg_hdr = { .msg_iov = &vector, .msg_iovlen = 1 } } };

	batch[1] = batch[0];
	request_send_times(end.fd);
	RETURNS(sendmmsg(end.fd, batch, 2, 0), 2);
	/* On a DTLS socket this takes two packets. */
	if (end.peer)
		OK(send_segments(end.fd, 0, 100, 1));
	else
		send_batch(end.fd, pattern, 100, 2);
	OK(try_send(end.fd, 0));
	for (u32 id = 0; id < 4; id++)
		expect_send_time(end.fd, id);
	FAILS(try_receive(end.fd, MSG_ERRQUEUE), EAGAIN);
}

TEST(each_send_gets_one_timestamp, ONCE | EACH_FAMILY)
{
	check_each_end(check_send_times);
}

TEST(a_packet_that_a_path_check_holds_keeps_its_timestamp, ONCE)
{
	struct peer *peer = peer_with_cids(DTLS_CID_PATH_CHECKS);
	u64 cookie;

	request_send_times(peer->dtls);
	peer_rebind(peer);
	cookie = peer_trigger_check(peer);
	send_text(peer->dtls, "held");
	FAILS(try_receive(peer->dtls, MSG_ERRQUEUE), EAGAIN);
	peer_send(peer, path_record(PATH_RESPONSE, cookie));
	peer_expect_text(peer, "held");
	expect_send_time(peer->dtls, 0);
}

static void check_txtime(struct end end)
{
	const struct sock_txtime clock = { .clockid = CLOCK_MONOTONIC };
	u64 time = clock_ns(CLOCK_MONOTONIC) + 40 * MS;

	OK(setsockopt(end.fd, SOL_SOCKET, SO_TXTIME, &clock, sizeof(clock)));
	OK(send_with(end.fd, "x", 1,
		     (struct control){ SOL_SOCKET, SCM_TXTIME, &time, sizeof(time) }));
	OK(try_receive(end.far, 0));
	assert_true(clock_ns(CLOCK_MONOTONIC) >= time);
}

TEST(a_packet_waits_for_its_send_time, ONCE)
{
	enter_new_namespace();
	run("tc qdisc add dev lo root fq");
	check_each_end(check_txtime);
}

static void check_checksums(struct end end)
{
	int raw = OK(socket(AF_INET, SOCK_RAW, IPPROTO_UDP));
	struct iovec vector = { pattern, 10 };
	struct mmsghdr batch[2] = { { .msg_hdr = { .msg_iov = &vector, .msg_iovlen = 1 } } };
	struct udphdr udp;

	batch[1] = batch[0];
	set_timeout(raw, SO_RCVTIMEO, WAIT_LIMIT_MS);
	set_int(end.fd, SOL_SOCKET, SO_NO_CHECK, 1);
	RETURNS(sendmmsg(end.fd, batch, 2, 0), 2);
	for (int i = 0; i < 2; i++) {
		memcpy(&udp, receive_message(raw, 100, 0)->data + family->ip->header_len,
		       sizeof(udp));
		RETURNS(udp.check, 0);
		OK(try_receive(end.far, 0));
	}
}

TEST(checksums_can_be_turned_off, ONCE)
{
	enter_new_namespace();
	check_each_end(check_checksums);
}

/* The far socket cuts each datagram to as many bytes as its priority. */
static void check_priorities(struct end end)
{
	const struct bpf_insn cut[] = {
		{ BPF_LDX | BPF_MEM | BPF_W, BPF_REG_0, BPF_REG_1,
		  offsetof(struct __sk_buff, priority), 0 },
		{ BPF_ALU64 | BPF_ADD | BPF_K, BPF_REG_0, 0, 0, sizeof(struct udphdr) },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	const char *license = "MIT";
	union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				.insn_cnt = ARRAY_SIZE(cut),
				.insns = (uintptr_t)cut,
				.license = (uintptr_t)license };
	const struct ip_version *ip = family->ip;

	set_int(end.far, SOL_SOCKET, SO_ATTACH_BPF,
		OK(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load))));
	set_int(end.fd, SOL_SOCKET, SO_PRIORITY, 3);
	send_pattern(end.fd, 0, 10);
	RETURNS(try_receive(end.far, 0), 3);
	OK(send_with(end.fd, pattern, 10, INT_CONTROL(ip->level, ip->tos, IPTOS_LOWDELAY)));
	RETURNS(try_receive(end.far, 0), ip->level == SOL_IP ? 6 : 3);

	/* Linux 6.14 added both. */
	if (try_set_int(end.fd, SOL_SOCKET, SO_RCVPRIORITY, 1))
		return;
	OK(send_with(end.fd, pattern, 10, INT_CONTROL(SOL_SOCKET, SO_PRIORITY, 5)));
	RETURNS(try_receive(end.far, 0), 5);
	set_int(end.far, SOL_SOCKET, SO_PRIORITY, 4);
	RETURNS(control_value(deliver_and_receive(end), SOL_SOCKET, SO_PRIORITY), 4);
}

TEST(packets_have_the_priority_that_was_asked_for, ONCE | EACH_FAMILY)
{
	if (!has_bpf())
		SKIP("this kernel has no BPF");
	check_each_end(check_priorities);
}

static void check_corked_controls(struct end end)
{
	const struct ip_version *ip = family->ip;
	union {
		struct cmsghdr header;
		u8 space[CMSG_SPACE(sizeof(int))];
	} control = { .header = { CMSG_LEN(sizeof(int)), ip->level, ip->ttl_message } };
	struct iovec vector = { pattern, 10 };
	struct msghdr header = { NULL, 0, &vector, 1, &control, sizeof(control), 0 };
	struct sent sent;

	memcpy(CMSG_DATA(&control.header), &(int){ 9 }, sizeof(int));
	OK(sendmsg(end.fd, &header, MSG_MORE));
	OK(try_send(end.fd, MSG_MORE));
	sent = observe(end, try_send(end.fd, 0));
	RETURNS(sent.packets, 1);
	RETURNS(sent.ttl, 9);
	RETURNS(observe(end, try_send(end.fd, 0)).ttl, 64);
}

TEST(the_first_part_of_a_message_gives_its_control_messages, ONCE | EACH_FAMILY)
{
	check_each_end(check_corked_controls);
}

TEST(a_handshake_datagram_takes_no_other_control_message, ONCE)
{
	const struct control controls[] = { INT_CONTROL(SOL_DTLS, DTLS_HANDSHAKE,
							DTLS_HANDSHAKE_DATAGRAM),
					    INT_CONTROL(SOL_IP, IP_TTL, 9) };
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);

	peer_queue_hello(peer);
	FAILS(send_with_all(peer->dtls, peer->out.bytes, HELLO_LEN, controls, 2), EINVAL);
	RETURNS(send_with_all(peer->dtls, peer->out.bytes, HELLO_LEN, controls, 1), HELLO_LEN);
}

static void check_local_error(struct end end)
{
	struct message *message;

	set_int(end.fd, family->ip->level, family->ip->mtu_discover, IP_PMTUDISC_DO);
	FAILS(send(end.fd, pattern, 1400, 0), EMSGSIZE);
	FAILS(try_receive(end.fd, MSG_ERRQUEUE), EAGAIN);
	set_int(end.fd, family->ip->level, family->ip->recverr, 1);
	FAILS(send(end.fd, pattern, 1400, 0), EMSGSIZE);
	message = receive_message(end.fd, 100, MSG_ERRQUEUE);
	RETURNS(queued_error(message).ee_errno, EMSGSIZE);
	RETURNS(queued_error(message).ee_origin, SO_EE_ORIGIN_LOCAL);
	RETURNS(queued_error(message).ee_info, 1400);
	if (end.peer)
		expect_address(message->from, local_address(end.far));
	OK(try_send(end.fd, 0));
}

TEST(a_send_over_the_mtu_queues_an_error, ONCE | EACH_FAMILY)
{
	enter_new_namespace();
	set_mtu("lo", 1400);
	check_each_end(check_local_error);
}

static void check_busy_polling(struct end end)
{
	u64 start;

	deliver_and_receive(end);
	assert_int_not_equal(get_int(end.fd, SOL_SOCKET, SO_INCOMING_NAPI_ID), 0);
	RETURNS(get_int(end.fd, SOL_SOCKET, SO_INCOMING_CPU), 0);

	/* The polling is not bounded by the timeout. */
	set_int(end.fd, SOL_SOCKET, SO_BUSY_POLL, 50000);
	set_timeout(end.fd, SO_RCVTIMEO, 1);
	start = clock_ns(CLOCK_MONOTONIC);
	FAILS(try_receive(end.fd, 0), EAGAIN);
	assert_true(clock_ns(CLOCK_MONOTONIC) - start >= 45 * MS);
}

/* The best route leads nowhere, so only a send that names the device arrives. */
static void check_routing(struct end end, int gateway)
{
	int near0 = if_nametoindex("near0");

	FAILS(try_send(end.fd, MSG_DONTROUTE), ENETUNREACH);
	run("ip -batch - <<END\n"
	    "neighbour add 192.0.2.%d lladdr 02:00:00:00:00:01 dev near0 nud stale\n"
	    "route replace 198.51.100.0/24 via 192.0.2.%d\n"
	    "END\n",
	    gateway, gateway);
	OK(try_send(end.fd, MSG_CONFIRM));
	/* A new entry counts as confirmed a minute ago. */
	run("ip -s neighbour show 192.0.2.%d | grep -Eq 'used [0-9]+/[1-4]?[0-9]/'", gateway);
	run("ip route replace 198.51.100.0/24 dev decoy");
	send_pattern(end.fd, 0, 500);
	OK(send_pktinfo(end.fd, local_address(end.fd), near0));
	assert_true(OK(try_receive(end.far, 0)) < 500);
	run("ip route delete 198.51.100.0/24");
}

TEST(devices_are_polled_and_chosen, ONCE)
{
	struct path path = build_path();
	struct twins twins = twins_to(far_udp_socket(path), far_udp_socket(path));

	/* A veth device has a NAPI context only for GRO, which needs a sender without TSO. */
	set_offload("near0", ETHTOOL_SGRO, true);
	enter_namespace(path.router);
	set_offload("left", ETHTOOL_STSO, false);
	enter_namespace(path.near);
	check_busy_polling(twins.udp);
	check_busy_polling(twins.dtls);

	run("ip link add decoy up type dummy");
	check_routing(twins.udp, 8);
	check_routing(twins.dtls, 9);
}

TEST(sharing_a_port_and_broadcasts_are_refused, ONCE)
{
	int first = dtls_socket(), second = dtls_socket();

	set_int(first, SOL_SOCKET, SO_REUSEADDR, 1);
	set_int(second, SOL_SOCKET, SO_REUSEADDR, 1);
	OK(try_bind(first, address_of(family->loopback, 0)));
	FAILS(try_bind(second, local_address(first)), refusal("bind", SOL_SOCKET, SO_REUSEADDR));
	set_int(second, SOL_SOCKET, SO_BROADCAST, 1);
	FAILS(try_connect(second, address_of("127.255.255.255", 9)),
	      refusal("connect", SOL_SOCKET, SO_BROADCAST));
}

/* On Linux 6.1 the option is set, and the call that would ignore it fails. */
TEST(a_reuseport_program_and_hardware_times_are_never_ignored, ONCE)
{
	struct sock_fprog first = { 1, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0) };
	int error = refusal("option", SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF);
	struct end end = dtls_on_loopback(ACCEPTED);
	int listener = reusing_socket();

	OK(listen(listener, 1));
	peer_calling(address_of(family->loopback, port_of(local_address(listener))));
	if (setsockopt(listener, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &first, sizeof(first))) {
		RETURNS(errno, error);
	} else {
		FAILS(accept(listener, NULL, NULL), error);
		FAILS(listen(listener, 1), error);
		set_int(listener, SOL_SOCKET, SO_DETACH_REUSEPORT_BPF, 0);
	}
	OK(accept(listener, NULL, NULL));

	deliver(end);
	error = refusal("option", SOL_SOCKET, SO_TIMESTAMPING);
	if (try_set_int(end.fd, SOL_SOCKET, SO_TIMESTAMPING, SOF_TIMESTAMPING_RX_HARDWARE)) {
		RETURNS(errno, error);
	} else {
		FAILS(try_receive(end.fd, 0), error);
		set_int(end.fd, SOL_SOCKET, SO_TIMESTAMPING, 0);
	}
	OK(try_receive(end.fd, 0));
}
