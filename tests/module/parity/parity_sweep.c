// SPDX-License-Identifier: MIT
/*
 * Every option, control message, flag and ioctl, by its number, so that those of a new kernel are
 * tried too. A DTLS socket does what a UDP socket does, or gives the error in kdtls(7)'s table.
 */
#include <linux/net_tstamp.h>

#include "parity.h"

#define NUMBERS 128
#define NO_SUCH_DEVICE 999

static const int levels[] = { SOL_SOCKET, SOL_IP, SOL_IPV6, SOL_UDP };

/* The longer ones pass for a linger time, a clock, a timeout, a header or a packet's source. */
static const struct value option_values[] = {
	{ 4, { 1 } },  { 4, { 0 } },  { 4, { SOF_TIMESTAMPING_RX_HARDWARE } },
	{ 4, { -1 } }, { 1, { 1 } },  { 8, { 1 } },
	{ 16, { 1 } }, { 20, { 0 } }, { 0, { 0 } },
};

struct reading {
	long result;
	socklen_t len;
	u8 bytes[128];
};

static struct reading read_option(int fd, int level, int name)
{
	struct reading reading = { .len = sizeof(reading.bytes) };

	/* This one fails if the buffer is longer than the address. */
	if (level == SOL_SOCKET && name == SO_PEERNAME)
		reading.len = sizeof(struct sockaddr_in);
	reading.result = outcome(getsockopt(fd, level, name, reading.bytes, &reading.len));
	if (reading.result)
		reading.len = 0;
	return reading;
}

static bool describes_one_socket(int level, int name)
{
	return level == SOL_SOCKET &&
	       (name == SO_PROTOCOL || name == SO_COOKIE || name == SO_PEERNAME ||
		name == SO_MEMINFO || name == SO_INCOMING_CPU);
}

static bool same_reading(int level, int name, struct reading a, struct reading b)
{
	return a.result == b.result && a.len == b.len &&
	       (describes_one_socket(level, name) || !memcmp(a.bytes, b.bytes, a.len));
}

/* UDP has other errors too for numbers that are netfilter's, or only for raw sockets. */
static bool both_lack_it(int level, long udp, long dtls)
{
	return level != SOL_SOCKET && udp < 0 && dtls == -ENOPROTOOPT;
}

static void compare_readings(struct twins twins, int level, int name)
{
	struct reading udp = read_option(twins.udp.fd, level, name);
	struct reading dtls = read_option(twins.dtls.fd, level, name);

	if (!is_refused("option", level, name, dtls.result) &&
	    !both_lack_it(level, udp.result, dtls.result) && !same_reading(level, name, udp, dtls))
		report_difference("getsockopt %d/%d: UDP %ld (%d), DTLS %ld (%d)", level, name,
				  udp.result, udp.bytes[0], dtls.result, dtls.bytes[0]);
}

static bool is_time(const struct cmsghdr *control)
{
	int type = control->cmsg_type;

	return control->cmsg_level == SOL_SOCKET &&
	       (type == SO_TIMESTAMP_OLD || type == SO_TIMESTAMP_NEW ||
		type == SO_TIMESTAMPNS_OLD || type == SO_TIMESTAMPNS_NEW);
}

/* The control messages of one receive, without the times in them. */
static struct reading received_controls(struct end end)
{
	struct msghdr *header = &deliver_and_receive(end)->header;
	struct reading reading = { .result = header->msg_flags, .len = header->msg_controllen };

	assert_true(reading.len <= sizeof(reading.bytes));
	for (struct cmsghdr *each = CMSG_FIRSTHDR(header); each; each = CMSG_NXTHDR(header, each))
		memcpy(reading.bytes + ((u8 *)each - (u8 *)header->msg_control), each,
		       is_time(each) ? sizeof(*each) : each->cmsg_len);
	return reading;
}

static void compare_sends(const char *use, int level, int name, struct sent udp, struct sent dtls)
{
	if (!is_refused(use, level, name, dtls.result) && memcmp(&udp, &dtls, sizeof(udp)))
		report_difference("%s %d/%d: UDP %s, DTLS %s", use, level, name, describe_sent(udp),
				  describe_sent(dtls));
}

static struct sent send_flagged(struct end end, int flags)
{
	return observe(end, send(end.fd, pattern, SENT_LEN, flags));
}

static void compare_traffic(struct twins twins, int level, int name)
{
	struct reading udp = received_controls(twins.udp), dtls = received_controls(twins.dtls);

	if (!same_reading(0, 0, udp, dtls))
		report_difference("option %d/%d: a receive's control messages differ", level, name);
	compare_sends("option", level, name, send_flagged(twins.udp, 0),
		      send_flagged(twins.dtls, 0));
}

/* Linux 6.1 lets no protocol refuse these. parity_effects.c checks what happens instead. */
static bool is_refused_later(int level, int name)
{
	return level == SOL_SOCKET &&
	       (name == SO_ATTACH_REUSEPORT_CBPF || name == SO_ATTACH_REUSEPORT_EBPF ||
		name == SO_TIMESTAMPING_OLD || name == SO_TIMESTAMPING_NEW);
}

/* Returns true if the DTLS socket has taken a value. */
static bool compare_option(struct twins twins, int level, int name, bool *udp_changed)
{
	int row = level == SOL_SOCKET && name == SO_TIMESTAMPING_NEW ? SO_TIMESTAMPING_OLD : name;
	bool changed = false, in_step = true;

	compare_readings(twins, level, name);
	for (size_t i = 0; i < ARRAY_SIZE(option_values); i++) {
		const struct value *value = &option_values[i];
		long udp = outcome(setsockopt(twins.udp.fd, level, name, value->words, value->len));
		long dtls =
			outcome(setsockopt(twins.dtls.fd, level, name, value->words, value->len));

		if (udp == -ENOPROTOOPT && dtls == udp) {
			is_refused("option", level, name, dtls);
			break;
		}
		*udp_changed |= !udp;
		changed |= !dtls;
		if (is_refused("option", level, row, dtls) || both_lack_it(level, udp, dtls)) {
			in_step &= udp < 0;
		} else if (udp != dtls) {
			report_difference("setsockopt %d/%d, value %zu: UDP %ld, DTLS %ld", level,
					  name, i, udp, dtls);
		} else if (!dtls && in_step) {
			compare_readings(twins, level, name);
			if (!i && twins.dtls.peer)
				compare_traffic(twins, level, name);
		}
	}
	if (is_refused_later(level, name))
		is_refused("option", level, name, -refusal("option", level, name));
	return changed;
}

static void sweep_options(enum origin origin)
{
	struct twins twins = twins_on_loopback(origin);

	for (const int *level = levels; level < levels + ARRAY_SIZE(levels); level++) {
		for (int name = 0; name < NUMBERS; name++) {
			bool udp_changed = false;

			if (compare_option(twins, *level, name, &udp_changed)) {
				close_end(twins.dtls);
				twins.dtls = dtls_on_loopback(origin);
				udp_changed = true;
			}
			if (udp_changed) {
				close_end(twins.udp);
				twins.udp = udp_on_loopback(origin);
			}
		}
		expect_all_refused("option", *level);
	}
	expect_no_difference();
}

TEST(options_before_connect, ONCE | EACH_FAMILY)
{
	sweep_options(UNCONNECTED);
}

TEST(options_of_a_client, ONCE | EACH_FAMILY)
{
	sweep_options(CONNECTED);
}

TEST(options_of_an_accepted_socket, ONCE | EACH_FAMILY)
{
	sweep_options(ACCEPTED);
}

/* These describe a state, or are for Unix sockets and not inherited by TCP either. */
static bool is_inherited(int level, int name)
{
	if (level != SOL_SOCKET)
		return name != (level == SOL_IP ? IP_MTU : IPV6_MTU);
	return name != SO_ACCEPTCONN && name != SO_PEERNAME && name != SO_PASSCRED &&
	       name != SO_PASSSEC && name != SO_PASSPIDFD;
}

TEST(an_accepted_socket_inherits_every_option, ONCE | EACH_FAMILY)
{
	const struct sock_txtime txtime = { CLOCK_TAI, SOF_TXTIME_FLAGS_MASK };
	int listener = dtls_socket(), fd, taken = 0;

	for (const int *level = levels; level < levels + ARRAY_SIZE(levels); level++) {
		for (int name = 0; name < NUMBERS; name++) {
			if (*level != SOL_IPV6 || name != IPV6_V6ONLY)
				taken += !try_set_int(listener, *level, name, 1);
		}
	}
	assert_true(taken > 40);
	/* Its default is 1. Later kernels take it only for TCP. */
	try_set_int(listener, SOL_SOCKET, SO_TXREHASH, 0);
	OK(setsockopt(listener, SOL_SOCKET, SO_TXTIME, &txtime, sizeof(txtime)));
	OK(listen(listener, 1));
	fd = peer_accepted(listener)->dtls;

	for (const int *level = levels; level < levels + ARRAY_SIZE(levels); level++) {
		for (int name = 0; name < NUMBERS; name++) {
			if (is_inherited(*level, name) &&
			    !same_reading(*level, name, read_option(listener, *level, name),
					  read_option(fd, *level, name)))
				report_difference("option %d/%d is not inherited", *level, name);
		}
	}
	expect_no_difference();
}

static void sweep_connections(void (*sweep)(struct twins twins))
{
	sweep(twins_on_loopback(CONNECTED));
	sweep(twins_on_loopback(ACCEPTED));
	expect_no_difference();
}

static struct sent send_control(struct end end, int level, int type, const struct value *value)
{
	return observe(end, send_with(end.fd, pattern, SENT_LEN,
				      (struct control){ level, type, value->words, value->len }));
}

static struct value source_v6(int fd, int ifindex)
{
	struct in6_pktinfo info = { local_address(fd).v6.sin6_addr, ifindex };
	struct value value = { .len = sizeof(info) };

	memcpy(value.words, &info, sizeof(info));
	return value;
}

static void sweep_control_messages(struct twins twins)
{
	const struct value values[] = {
		{ 4, { SOF_TIMESTAMPING_TX_SOFTWARE } },
		{ 4, { 1 } },
		{ 1, { 4 } },
		{ 2, { 2 } },
		{ 8, { 0 } },
		{ sizeof(struct in_pktinfo), { 1 } },
		{ sizeof(struct in_pktinfo), { NO_SUCH_DEVICE } },
		source_v6(twins.udp.fd, 1),
		source_v6(twins.udp.fd, NO_SUCH_DEVICE),
	};

	for (const int *level = levels; level < levels + ARRAY_SIZE(levels); level++) {
		bool is_other_ip = (*level == SOL_IP || *level == SOL_IPV6) &&
				   *level != family->ip->level;

		for (int type = 0; type < NUMBERS; type++) {
			/* UDP ignores these, so each costs a send. */
			size_t count = is_other_ip && type != IPV6_PKTINFO ? 1 : ARRAY_SIZE(values);

			for (const struct value *value = values; value < values + count; value++) {
				struct sent udp = send_control(twins.udp, *level, type, value);

				compare_sends("cmsg", *level, type, udp,
					      send_control(twins.dtls, *level, type, value));
			}
		}
		if (!is_other_ip)
			expect_all_refused("cmsg", *level);
	}
}

TEST(control_messages, ONCE | EACH_FAMILY)
{
	sweep_connections(sweep_control_messages);
}

struct received {
	int result, flags, left;
};

static struct received receive_flagged(struct end end, int flags)
{
	char bytes[4];
	struct iovec vector = { bytes, sizeof(bytes) };
	struct msghdr header = { .msg_iov = &vector, .msg_iovlen = 1 };
	struct received received;

	deliver(end);
	received.result = outcome(recvmsg(end.fd, &header, flags));
	received.flags = header.msg_flags;
	received.left = outcome(try_receive(end.fd, MSG_DONTWAIT));
	return received;
}

static void sweep_flags(struct twins twins)
{
	for (unsigned int flag = 1; flag; flag <<= 1) {
		struct received udp = receive_flagged(twins.udp, flag);
		struct received dtls = receive_flagged(twins.dtls, flag);

		if (!is_refused("recv", SOL_SOCKET, flag, dtls.result) &&
		    memcmp(&udp, &dtls, sizeof(udp)))
			report_difference("recv %#x: UDP %d (%#x), DTLS %d (%#x)", flag, udp.result,
					  udp.flags, dtls.result, dtls.flags);
		compare_sends("send", SOL_SOCKET, flag, send_flagged(twins.udp, flag),
			      send_flagged(twins.dtls, flag));
	}
	expect_all_refused("recv", SOL_SOCKET);
	expect_all_refused("send", SOL_SOCKET);
}

TEST(flags, ONCE | EACH_FAMILY)
{
	sweep_connections(sweep_flags);
}

static void compare_ioctl(struct twins twins, unsigned long request)
{
	struct ifreq udp[4] = { { .ifr_name = "lo" } }, dtls[4] = { { .ifr_name = "lo" } };
	bool gives_time = request == SIOCGSTAMP_OLD || request == SIOCGSTAMPNS_OLD ||
			  request == SIOCGSTAMP_NEW || request == SIOCGSTAMPNS_NEW;
	long by_udp = outcome(ioctl(twins.udp.fd, request, udp));
	long by_dtls = outcome(ioctl(twins.dtls.fd, request, dtls));

	if (by_udp != by_dtls || (!gives_time && memcmp(udp, dtls, sizeof(udp))))
		report_difference("ioctl %#lx: UDP %ld, DTLS %ld", request, by_udp, by_dtls);
}

/* These load a module, and the socket layer passes them to no protocol. */
static bool is_for_bridges_or_vlans(unsigned long request)
{
	return request == SIOCGIFBR || request == SIOCSIFBR || request == SIOCGIFVLAN ||
	       request == SIOCSIFVLAN || (request >= SIOCBRADDBR && request <= SIOCBRDELIF);
}

static void sweep_ioctls(struct twins twins)
{
	const unsigned long others[] = { SIOCINQ, SIOCOUTQ, SIOCGSTAMP_NEW, SIOCGSTAMPNS_NEW,
					 TCGETS };

	deliver_and_receive(twins.udp);
	deliver_and_receive(twins.dtls);
	deliver(twins.udp);
	deliver(twins.dtls);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		compare_ioctl(twins, others[i]);
	for (unsigned long request = 0x8900; request <= 0x89ff; request++) {
		if (!is_for_bridges_or_vlans(request))
			compare_ioctl(twins, request);
	}
}

/* Without privilege, so that none changes the network. */
TEST(ioctls, ONCE | EACH_FAMILY)
{
	pid_t child = start_child();

	if (!child) {
		switch_user(NOBODY);
		compare_ioctl(twins_on_loopback(UNCONNECTED), SIOCGSTAMP);
		sweep_connections(sweep_ioctls);
		_exit(0);
	}
	expect_child_success(child);
}
