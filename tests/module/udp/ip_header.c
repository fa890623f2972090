// SPDX-License-Identifier: MIT
/* TOS, TTL and addresses of the packets that carry records. */
#include "support/peer.h"

static void report_headers(int fd)
{
	set_int(fd, family->ip->level, family->ip->recvtos, 1);
	set_int(fd, family->ip->level, family->ip->recvttl, 1);
}

static void set_header(int fd, int tos, int ttl)
{
	set_int(fd, family->ip->level, family->ip->tos, tos);
	set_int(fd, family->ip->level, family->ip->ttl, ttl);
}

static void expect_header(int fd, int flags, int tos, int ttl)
{
	struct message *message = receive_message(fd, 1000, flags);

	RETURNS(control_value(message, family->ip->level, family->ip->tos), tos);
	RETURNS(control_value(message, family->ip->level, family->ip->ttl_message), ttl);
}

TEST(options_and_control_messages_set_tos_and_ttl, ONCE | EACH_FAMILY)
{
	const struct ip_version *ip = family->ip;
	struct peer *peer = peer_established();

	report_headers(peer->udp);
	OK(try_send(peer->dtls, 0));
	expect_header(peer->udp, 0, 0, 64);

	set_header(peer->dtls, 0xb9, 9);
	OK(send_with(peer->dtls, "x", 1, INT_CONTROL(ip->level, ip->tos, 0x2a)));
	expect_header(peer->udp, 0, 0x2a, 9);
	OK(send_with(peer->dtls, "x", 1, INT_CONTROL(ip->level, ip->ttl_message, 200)));
	expect_header(peer->udp, 0, 0xb9, 200);
	OK(send_segments(peer->dtls, 0, 200, 100));
	expect_header(peer->udp, 0, 0xb9, 9);
	expect_header(peer->udp, 0, 0xb9, 9);

	set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0);
	expect_header(peer->udp, MSG_PEEK, 0xb9, 9);
	peer_expect_key_update(peer, false);
}

TEST(a_batch_is_split_where_the_tos_changes, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_established();
	union {
		struct cmsghdr header;
		u8 space[CMSG_SPACE(sizeof(int))];
	} control = { .header = { CMSG_LEN(sizeof(int)), family->ip->level, family->ip->tos } };
	struct iovec vector = { pattern, 100 };
	struct mmsghdr batch[3] = {};

	for (size_t i = 0; i < ARRAY_SIZE(batch); i++)
		batch[i].msg_hdr = (struct msghdr){ .msg_iov = &vector, .msg_iovlen = 1 };
	memcpy(CMSG_DATA(&control.header), &(int){ 0x2a }, sizeof(int));
	batch[1].msg_hdr.msg_control = &control;
	batch[1].msg_hdr.msg_controllen = sizeof(control);
	report_headers(peer->udp);
	RETURNS(sendmmsg(peer->dtls, batch, ARRAY_SIZE(batch), 0), ARRAY_SIZE(batch));
	for (size_t i = 0; i < ARRAY_SIZE(batch); i++)
		expect_header(peer->udp, 0, i == 1 ? 0x2a : 0, 64);
}

TEST(each_record_reports_its_own_packet, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_established();

	report_headers(peer->dtls);
	/* Joining these two would hide a congestion mark. */
	set_int(peer->dtls, SOL_DTLS, DTLS_GRO, 1);
	set_header(peer->udp, 0x02, 33);
	peer_send_text(peer, "same size");
	set_header(peer->udp, 0x03, 44);
	peer_send_text(peer, "same size");
	expect_counter(peer->dtls, DTLS_STAT_RX_RECORDS, 2);
	expect_header(peer->dtls, MSG_PEEK, 0x02, 33);
	expect_header(peer->dtls, 0, 0x02, 33);
	expect_header(peer->dtls, 0, 0x03, 44);
}

TEST(packet_info_names_the_device_and_address, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_established();
	union address local = local_address(peer->dtls);
	const struct in6_pktinfo *v6;
	const struct in_pktinfo *v4;

	if (family->domain == AF_INET) {
		set_int(peer->dtls, SOL_IP, IP_PKTINFO, 1);
		peer_send_text(peer, "where to?");
		v4 = find_control(receive_message(peer->dtls, 100, 0), SOL_IP, IP_PKTINFO);
		RETURNS(v4->ipi_ifindex, 1);
		RETURNS(v4->ipi_addr.s_addr, local.v4.sin_addr.s_addr);
		RETURNS(v4->ipi_spec_dst.s_addr, local.v4.sin_addr.s_addr);
	} else {
		set_int(peer->dtls, SOL_IPV6, IPV6_RECVPKTINFO, 1);
		peer_send_text(peer, "where to?");
		v6 = find_control(receive_message(peer->dtls, 100, 0), SOL_IPV6, IPV6_PKTINFO);
		RETURNS(v6->ipi6_ifindex, 1);
		assert_memory_equal(&v6->ipi6_addr, &local.v6.sin6_addr, sizeof(v6->ipi6_addr));
	}
}
