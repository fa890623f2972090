// SPDX-License-Identifier: MIT
/* DTLS_SHARE_PORT: the datagrams of a port that are not DTLS, by RFC 7983. */
#include <sys/resource.h>

#include "support/drops.h"
#include "support/migration.h"

/* The first bytes of a STUN request and of an RTP packet. */
#define STUN "\x01 binding request"
#define RTP "\x80 media"

static int try_share(int fd, int owner)
{
	return try_set_int(fd, SOL_DTLS, DTLS_SHARE_PORT, owner);
}

static int sharing(int owner)
{
	int fd = dtls_socket();

	OK(try_share(fd, owner));
	return fd;
}

static int udp_to(int fd)
{
	int udp = loopback_udp_socket();

	connect_to(udp, address_of(family->loopback, port_of(local_address(fd))));
	return udp;
}

static ssize_t send_to(int fd, int udp, const void *data, size_t len)
{
	union address to = local_address(udp);

	return sendto(fd, data, len, 0, &to.any, sizeof(to));
}

static ssize_t send_to_with(int fd, int udp, struct control control)
{
	max_align_t space[4] = {};
	union address to = local_address(udp);
	struct iovec vector = { STUN, strlen(STUN) };
	struct msghdr header = { .msg_name = &to,
				 .msg_namelen = sizeof(to),
				 .msg_iov = &vector,
				 .msg_iovlen = 1,
				 .msg_control = space,
				 .msg_controllen = CMSG_SPACE(control.len) };

	*CMSG_FIRSTHDR(&header) = (struct cmsghdr){ CMSG_LEN(control.len), control.level,
						    control.type };
	memcpy(CMSG_DATA(CMSG_FIRSTHDR(&header)), control.value, control.len);
	return sendmsg(fd, &header, 0);
}

static void expect_round_trip(int clear, int udp)
{
	send_text(udp, STUN);
	expect_address(receive_message(clear, 100, MSG_PEEK)->from, local_address(udp));
	expect_text(clear, STUN);
	RETURNS(send_to(clear, udp, RTP, strlen(RTP)), strlen(RTP));
	expect_text(udp, RTP);
}

TEST(it_talks_to_any_peer_beside_a_listener, ONCE | EACH_FAMILY)
{
	int listener = loopback_listener(1), clear = sharing(listener);
	struct peer *peer = peer_established_through(listener);

	RETURNS(info_of(clear).state, DTLS_STATE_CLEARTEXT);
	expect_address(local_address(clear), local_address(listener));
	expect_round_trip(clear, peer->udp);
	expect_round_trip(clear, udp_to(listener));
	expect_quiet_and_working(peer);
	expect_empty(clear);
	RETURNS(counter(clear, DTLS_STAT_RX_CLEARTEXT), 2);
	RETURNS(counter(clear, DTLS_STAT_TX_CLEARTEXT), 2);
	RETURNS(counter(clear, DTLS_STAT_RX_RECORDS) + counter(clear, DTLS_STAT_TX_RECORDS), 0);
}

TEST(it_talks_to_any_peer_beside_a_client, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_on(loopback_udp_socket(), DTLS_ROLE_CLIENT);
	int owner = dtls_socket_at(wildcard_address(0)), early = sharing(owner), clear;

	/* As in ICE, which finds the peer before DTLS starts. */
	expect_round_trip(early, udp_to(owner));
	peer_connect(peer, owner);
	peer_establish(peer);
	expect_round_trip(early, peer->udp);
	expect_round_trip(early, udp_to(owner));
	expect_quiet_and_working(peer);

	peer = peer_established();
	clear = sharing(peer->dtls);
	RETURNS(port_of(local_address(clear)), port_of(local_address(peer->dtls)));
	expect_round_trip(clear, peer->udp);
	expect_round_trip(clear, udp_to(peer->dtls));
	expect_quiet_and_working(peer);
}

TEST(the_first_byte_decides_in_both_directions, ONCE)
{
	struct peer *peer = peer_established();
	int clear = sharing(peer->dtls);

	for (unsigned int first = 0; first < 256; first++) {
		u8 datagram[40] = { first };

		RETURNS(send(peer->udp, datagram, sizeof(datagram), 0), sizeof(datagram));
		if (first >= 20 && first <= 63) {
			FAILS(send_to(clear, peer->udp, datagram, sizeof(datagram)), EINVAL);
			continue;
		}
		expect_bytes(clear, 0, datagram, sizeof(datagram));
		RETURNS(send_to(clear, peer->udp, datagram, sizeof(datagram)), sizeof(datagram));
		expect_bytes(peer->udp, 0, datagram, sizeof(datagram));
	}
	send_text(peer->udp, "");
	for (int again = 0; again < 2; again++)
		RETURNS(try_receive(clear, MSG_PEEK), 0);
	RETURNS(try_receive(clear, 0), 0);
	RETURNS(send_to(clear, peer->udp, "", 0), 0);
	RETURNS(try_receive(peer->udp, 0), 0);
	expect_quiet_and_working(peer);
	expect_empty(clear);
}

TEST(a_record_cannot_be_smuggled_out_in_pieces, ONCE)
{
	struct peer *peer = peer_established();
	int clear = sharing(peer->dtls);
	union address to = local_address(peer->udp);
	struct iovec pieces[] = { { "", 0 }, { "\x17\xfe\xfd", 3 } };
	struct msghdr header = { &to, sizeof(to), .msg_iov = pieces, .msg_iovlen = 2 };
	u16 size = 1;

	FAILS(sendmsg(clear, &header, 0), EINVAL);
	FAILS(send_to_with(clear, peer->udp, (struct control){ SOL_DTLS, DTLS_SEGMENT, &size, 2 }),
	      EINVAL);
	FAILS(send_to_with(clear, peer->udp, INT_CONTROL(SOL_DTLS, DTLS_HANDSHAKE, 0)), EINVAL);
	expect_nothing_sent(peer);

	/* The second byte, a space, would start a datagram that looks like DTLS. */
	set_int(clear, SOL_DTLS, DTLS_SEGMENT, 1);
	expect_round_trip(clear, peer->udp);
}

TEST(receiving_works_as_in_udp, ONCE)
{
	int listener = loopback_listener(1), clear = sharing(listener), udp = udp_to(listener);
	struct mmsghdr batch[3] = {};
	pid_t reader;

	RETURNS(events_of(clear), POLLOUT);
	RETURNS(queued_bytes(clear, SIOCINQ), 0);
	set_timeout(clear, SO_RCVTIMEO, 10);
	FAILS(try_receive(clear, 0), EAGAIN);
	set_timeout(clear, SO_RCVTIMEO, WAIT_LIMIT_MS);
	reader = start_child();
	if (!reader) {
		wait_for_event(clear, POLLIN);
		expect_text(clear, STUN);
		_exit(0);
	}
	wait_until_asleep(reader);
	send_text(udp, STUN);
	expect_child_success(reader);

	send_text(udp, STUN);
	send_text(udp, RTP);
	wait_for_event(clear, POLLIN);
	RETURNS(events_of(listener), 0);
	RETURNS(queued_bytes(clear, SIOCINQ), strlen(STUN));
	RETURNS(receive_message(clear, 3, MSG_PEEK | MSG_TRUNC)->len, strlen(STUN));
	RETURNS(receive_message(clear, 3, 0)->header.msg_flags, MSG_TRUNC);
	expect_text(clear, RTP);

	send_text(udp, STUN);
	send_text(udp, RTP);
	expect_counter(clear, DTLS_STAT_RX_CLEARTEXT, 5);
	RETURNS(recvmmsg(clear, batch, ARRAY_SIZE(batch), MSG_DONTWAIT | MSG_TRUNC, NULL), 2);
	assert_true(batch[0].msg_len == strlen(STUN) && batch[1].msg_len == strlen(RTP));
}

TEST(it_reports_how_a_datagram_came, ONCE | EACH_FAMILY)
{
	const struct ip_version *ip = family->ip;
	int listener = listener_at(wildcard_address(0), 1), clear = sharing(listener);
	union address second = address_of(family->second, port_of(local_address(listener)));
	int udp = loopback_udp_socket();
	const struct in6_pktinfo *info6;
	const struct in_pktinfo *info;
	struct message *message;

	set_int(clear, SOL_SOCKET, SO_TIMESTAMP, 1);
	set_int(clear, ip->level, ip->recvtos, 1);
	set_int(clear, ip->level, ip->recvttl, 1);
	set_int(clear, family->domain == AF_INET ? SOL_IP : SOL_IPV6,
		family->domain == AF_INET ? IP_PKTINFO : IPV6_RECVPKTINFO, 1);
	set_int(udp, ip->level, ip->tos, 0x2a);
	set_int(udp, ip->level, ip->ttl, 9);
	connect_to(udp, second);
	send_text(udp, STUN);

	message = receive_message(clear, 100, 0);
	find_control(message, SOL_SOCKET, SO_TIMESTAMP);
	RETURNS(control_value(message, ip->level, ip->tos), 0x2a);
	RETURNS(control_value(message, ip->level, ip->ttl_message), 9);
	if (family->domain == AF_INET) {
		info = find_control(message, SOL_IP, IP_PKTINFO);
		assert_memory_equal(&info->ipi_addr, &second.v4.sin_addr, 4);
		RETURNS(info->ipi_ifindex, 1);
	} else {
		info6 = find_control(message, SOL_IPV6, IPV6_PKTINFO);
		assert_memory_equal(&info6->ipi6_addr, &second.v6.sin6_addr, 16);
		RETURNS(info6->ipi6_ifindex, 1);
	}
}

static ssize_t send_from(int clear, int udp, const char *source)
{
	union address from = address_of(source, 0);
	struct in6_pktinfo info6 = { .ipi6_addr = from.v6.sin6_addr };
	struct in_pktinfo info = { .ipi_spec_dst = from.v4.sin_addr };

	if (family->domain == AF_INET)
		return send_to_with(clear, udp,
				    (struct control){ SOL_IP, IP_PKTINFO, &info, sizeof(info) });
	return send_to_with(clear, udp,
			    (struct control){ SOL_IPV6, IPV6_PKTINFO, &info6, sizeof(info6) });
}

TEST(control_messages_shape_what_it_sends, ONCE | EACH_FAMILY)
{
	const struct ip_version *ip = family->ip;
	int listener = listener_at(wildcard_address(0), 1), clear = sharing(listener);
	int udp = loopback_udp_socket();

	OK(send_from(clear, udp, family->second));
	expect_address(receive_message(udp, 100, 0)->from,
		       address_of(family->second, port_of(local_address(listener))));
	/* As in UDP, the error for a foreign address depends on the family. */
	assert_true(send_from(clear, udp, family->far) < 0);

	set_int(udp, ip->level, ip->recvtos, 1);
	set_int(udp, ip->level, ip->recvttl, 1);
	set_int(udp, SOL_SOCKET, SO_RCVMARK, 1);
	OK(send_to_with(clear, udp, INT_CONTROL(ip->level, ip->tos, 0x2a)));
	RETURNS(control_value(receive_message(udp, 100, 0), ip->level, ip->tos), 0x2a);
	OK(send_to_with(clear, udp, INT_CONTROL(ip->level, ip->ttl_message, 9)));
	RETURNS(control_value(receive_message(udp, 100, 0), ip->level, ip->ttl_message), 9);
	OK(send_to_with(clear, udp, INT_CONTROL(SOL_SOCKET, SO_MARK, 7)));
	RETURNS(control_value(receive_message(udp, 100, 0), SOL_SOCKET, SO_MARK), 7);
}

TEST(sizes_and_addresses_are_limited_as_in_udp, ONCE | EACH_FAMILY)
{
	const size_t room = udp_payload(1400);
	const size_t most = 65535 - sizeof(struct udphdr) - (family->ip->level == SOL_IP ? 20 : 0);
	union address no_port = address_of(family->loopback, 0);
	u8 *datagram = memcpy(scratch(most + 1), pattern, most + 1);
	int clear, udp;

	enter_new_namespace();
	set_mtu("lo", 1400);
	clear = sharing(loopback_listener(1));
	udp = udp_to(clear);
	datagram[0] = 0;
	FAILS(send(clear, STUN, 3, 0), EDESTADDRREQ);
	FAILS(sendto(clear, STUN, 3, 0, &no_port.any, sizeof(no_port)), EINVAL);
	FAILS(send_to(clear, udp, NULL, 3), EFAULT);
	FAILS(send_to(clear, udp, datagram, most + 1), EMSGSIZE);
	RETURNS(send_to(clear, udp, datagram, most), most);
	expect_bytes(udp, 0, datagram, most);
	RETURNS(send(udp, datagram, most, 0), most);
	expect_bytes(clear, 0, datagram, most);

	set_int(clear, family->ip->level, family->ip->mtu_discover, IP_PMTUDISC_DO);
	FAILS(send_to(clear, udp, datagram, room + 1), EMSGSIZE);
	RETURNS(send_to(clear, udp, datagram, room), room);
	expect_bytes(udp, 0, datagram, room);
}

TEST(its_buffers_are_its_own, ONCE)
{
	static const u8 datagram[1000];
	size_t sent = 0, kept = 0;
	struct peer *peer;
	int clear;

	enter_new_namespace();
	set_mtu("lo", 1500);
	peer = peer_established();
	clear = sharing(peer->dtls);
	set_int(clear, SOL_SOCKET, SO_RCVBUF, 8192);
	for (int i = 0; i < 100; i++)
		OK(send(peer->udp, datagram, sizeof(datagram), 0));
	expect_quiet_and_working(peer);
	while (try_receive(clear, MSG_DONTWAIT) > 0)
		kept++;
	assert_in_range(kept, 2, 17);
	RETURNS(counter(clear, DTLS_STAT_RX_CLEARTEXT), kept);
	RETURNS(counter(clear, DTLS_STAT_RX_QUEUE_DROPS), 100 - kept);

	set_int(clear, SOL_SOCKET, SO_SNDBUF, 8192);
	set_nonblocking(clear);
	stall_loopback();
	while (send_to(clear, peer->udp, datagram, sizeof(datagram)) > 0)
		assert_true(++sent < 24);
	assert_int_equal(errno, EAGAIN);
	RETURNS(events_of(clear), 0);
	RETURNS(events_of(peer->dtls), POLLOUT);
	release_loopback("8mbit");
	wait_for_event(clear, POLLOUT);
	while (sent--)
		expect_bytes(peer->udp, 0, datagram, sizeof(datagram));
}

TEST(icmp_errors_reach_neither_it_nor_the_connection, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_established();
	int clear = sharing(peer->dtls), gone = loopback_udp_socket();
	union address to = local_address(gone);

	OK(close(gone));
	set_int(clear, family->ip->level, family->ip->recverr, 1);
	OK(sendto(clear, STUN, 3, 0, &to.any, sizeof(to)));
	expect_round_trip(clear, peer->udp);
	RETURNS(events_of(clear), POLLOUT);
	expect_quiet_and_working(peer);
}

TEST(it_never_becomes_anything_else, ONCE)
{
	int listener = loopback_listener(1), clear = sharing(listener), udp = udp_to(listener);
	union address nowhere = { .any.sa_family = AF_UNSPEC };
	int ends[2];

	FAILS(try_bind(clear, address_of(family->loopback, 0)), EINVAL);
	FAILS(try_connect(clear, local_address(udp)), EOPNOTSUPP);
	FAILS(try_connect(clear, nowhere), EOPNOTSUPP);
	FAILS(listen(clear, 1), EINVAL);
	FAILS(accept(clear, NULL, NULL), EINVAL);
	FAILS(try_share(clear, listener), EINVAL);
	FAILS(try_key(clear, DTLS_TX_KEY, fresh_key(DTLS_ROLE_CLIENT)), ENOTCONN);
	FAILS(try_key(clear, DTLS_RX_KEY, fresh_key(DTLS_ROLE_CLIENT)), ENOTCONN);
	FAILS(try_cid(clear, DTLS_RX_CID, random_cid(4, 4)), ENOTCONN);
	FAILS(try_set_int(clear, SOL_DTLS, DTLS_ESTABLISH, 1), ENOTCONN);
	FAILS(try_set_int(peer_with_cids(0)->dtls, SOL_DTLS, DTLS_MOVE_LOCAL, clear), EINVAL);

	OK(pipe(ends));
	send_text(ends[1], STUN);
	send_text(udp, STUN);
	wait_for_event(clear, POLLIN);
	assert_true(splice(ends[0], NULL, clear, NULL, 100, 0) < 0);
	FAILS(try_receive(clear, MSG_DTLS_HANDSHAKE), EOPNOTSUPP);
	expect_text(clear, STUN);
	expect_round_trip(clear, udp);
}

TEST(only_a_fresh_socket_shares_and_only_with_one_that_bound, ONCE)
{
	int listener = loopback_listener(1), fd = dtls_socket(), foreign;

	enter_new_namespace();
	foreign = loopback_listener(1);
	enter_base_namespace();
	FAILS(try_share(fd, foreign), EINVAL);
	FAILS(try_share(fd, -1), EBADF);
	FAILS(try_share(fd, OK(open("/dev/null", O_RDONLY))), ENOTSOCK);
	FAILS(try_share(fd, loopback_udp_socket()), EINVAL);
	FAILS(try_share(fd, fd), EINVAL);
	FAILS(setsockopt(fd, SOL_DTLS, DTLS_SHARE_PORT, ((int[]){ listener, 1 }), 8), EINVAL);
	FAILS(try_share(fd, dtls_socket()), EINVAL);
	FAILS(try_share(fd, dtls_socket_at(address_of("::", 0))), EINVAL);
	FAILS(try_share(fd, peer_established_through(listener)->dtls), EINVAL);
	RETURNS(info_of(fd).state, DTLS_STATE_UNCONNECTED);

	FAILS(try_share(dtls_socket_at(wildcard_address(0)), listener), EINVAL);
	FAILS(try_share(loopback_listener(1), listener), EINVAL);
	FAILS(try_share(peer_established()->dtls, listener), EINVAL);
	OK(try_share(fd, listener));
}

TEST(a_port_takes_1024_of_them, ONCE)
{
	pid_t child = start_child();

	if (!child) {
		int listener = loopback_listener(1), last = -1;

		OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 2048, 2048 }));
		for (int i = 0; i < 1024; i++)
			last = sharing(listener);
		FAILS(try_share(dtls_socket(), listener), EADDRINUSE);
		OK(close(last));
		sharing(listener);
		_exit(0);
	}
	expect_child_success(child);
}

TEST(it_keeps_the_port_open, ONCE | EACH_FAMILY)
{
	int listener = loopback_listener(1), clear = sharing(listener), udp = udp_to(listener);
	union address address = local_address(listener);

	OK(close(listener));
	expect_round_trip(clear, udp);
	FAILS(try_bind(OK(socket(family->domain, SOCK_DGRAM, 0)), address), EADDRINUSE);
	send_text(udp, "\1 unread");
	OK(close(clear));
	udp_socket_at(address);
}

/* Returns the index of the socket that receives what @udp sends. */
static size_t taker_of(int udp, const int *clear, size_t count)
{
	size_t turn = 0;

	send_text(udp, STUN);
	WAIT_UNTIL(try_receive(clear[++turn % count], MSG_DONTWAIT) > 0);
	return turn % count;
}

TEST(each_peer_sticks_to_one_of_several, ONCE)
{
	int listener = loopback_listener(1), udp;
	int clear[] = { sharing(listener), sharing(listener), sharing(listener) };
	size_t shares[ARRAY_SIZE(clear)] = {};

	for (int peer = 0; peer < 60; peer++) {
		size_t taker = taker_of(udp = udp_to(listener), clear, ARRAY_SIZE(clear));

		shares[taker]++;
		for (int again = 0; again < 2; again++)
			expect_round_trip(clear[taker], udp);
	}
	for (size_t i = 0; i < ARRAY_SIZE(clear); i++) {
		assert_true(shares[i]);
		expect_empty(clear[i]);
	}

	OK(close(clear[0]));
	OK(close(clear[1]));
	expect_round_trip(clear[2], udp);
	OK(close(clear[2]));
	start_counting_drops();
	send_text(udp, STUN);
	expect_drops(NO_SOCKET, DTLS_STAT_RX_JUNK, 1);
}

static void expect_batch_split(struct peer *peer, int clear, const char *kinds)
{
	const size_t size = 120, len = size - record_overhead() - cid_overhead(peer->tx.cid.len);

	for (size_t i = 0; kinds[i]; i++) {
		if (kinds[i] == 'd') {
			peer_queue(peer, pattern_record(i, len));
		} else {
			append_number(&peer->out, 0x80, 1);
			append_bytes(&peer->out, pattern + i, kinds[i] == 'c' ? size - 1 : 10);
		}
	}
	send_batch(peer->udp, peer->out.bytes, peer->out.len, size);
	for (size_t i = 0; kinds[i]; i++) {
		if (kinds[i] == 'd')
			expect_pattern(peer->dtls, i, len);
		else if (clear != NO_SOCKET)
			expect_bytes(clear, 0, peer->out.bytes + i * size,
				     kinds[i] == 'c' ? size : 11);
	}
	peer->out.len = 0;
}

/* Each letter is a datagram: DTLS, cleartext, or a short tail of cleartext. */
TEST(a_batch_that_mixes_both_is_split, EACH_VERSION | EACH_FAMILY)
{
	const char *const batches[] = { "cccc", "cddd", "dddc", "dcdcdt", "ccddcct" };
	int listener = loopback_listener(1), clear = sharing(listener);
	struct peer *peers[] = { peer_established_through(listener),
				 peer_with_cids_through(listener, 0) };

	start_counting_drops();
	for (size_t i = 0; i < 2 * ARRAY_SIZE(batches); i++)
		expect_batch_split(peers[i % 2], clear, batches[i / 2]);
	expect_empty(clear);
	expect_drops(NO_SOCKET, DTLS_STAT_RX_JUNK, 0);

	OK(close(clear));
	expect_batch_split(peers[0], NO_SOCKET, "cdd");
	expect_batch_split(peers[1], NO_SOCKET, "dcd");
	expect_drops(NO_SOCKET, DTLS_STAT_RX_JUNK, 2);
}

TEST(what_trails_a_record_in_its_datagram_is_not_cleartext, EACH_VERSION)
{
	struct peer *peer = peer_established();
	int clear = sharing(peer->dtls);

	peer_queue(peer, text_record("protected"));
	append_bytes(&peer->out, STUN, strlen(STUN));
	peer_flush(peer);
	expect_text(peer->dtls, "protected");
	expect_empty(clear);

	/* A record that follows cleartext in one datagram is not treated as DTLS. */
	append_bytes(&peer->out, STUN, strlen(STUN));
	peer_send_text(peer, "behind");
	assert_true(try_receive(clear, 0) > (ssize_t)strlen(STUN));
	expect_quiet_and_working(peer);
}
