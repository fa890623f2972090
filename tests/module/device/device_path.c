// SPDX-License-Identifier: MIT
/* A device and the path under it: the MTU, offloads and loops. */
#include <linux/if_packet.h>
#include <linux/virtio_net.h>

#include "support/packets.h"

#include <linux/in6.h>

#define TCP_HEADER_LEN 20
#define TCP_FIN 0x01
#define TCP_PSH 0x08
#define TCP_ACK 0x10
#define TCP_CWR 0x80
#define FLOW_LABEL 0xfffff
#define SEGMENT 1000
#define SEGMENTS 30

TEST(the_mtu_follows_the_path_up_to_the_users, EACH_VERSION | EACH_FAMILY)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer;

	set_mtu("lo", 1500);
	peer = peer_established();
	attach(device, peer->dtls, EVERYTHING, 0);
	RETURNS(device_mtu(), max_payload(peer->dtls) - 1);
	set_mtu("lo", 9000);
	WAIT_UNTIL(device_mtu() == max_payload(peer->dtls) - 1);
	assert_true(device_mtu() > 8900);
	set_mtu(DEVICE, 2000);
	RETURNS(device_mtu(), 2000);
	set_mtu("lo", 1300);
	WAIT_UNTIL(device_mtu() == 1280);
}

TEST(a_routers_icmp_lowers_the_mtu, ONCE | EACH_FAMILY)
{
	struct path path = build_path();
	struct peer *peer = peer_across(path);
	struct device device = device_here(DTLS_LINK_IP);
	int mtu;

	attach(device, peer->dtls, EVERYTHING, NO_TYPE);
	mtu = device_mtu();
	enter_namespace(path.router);
	set_mtu("right", 1400);
	enter_namespace(path.near);
	send_into(device, udp_packet((struct ip_fields){ .from = HERE, .to = THERE }, mtu));
	WAIT_UNTIL(device_mtu() == mtu - 100);
	expect_carried_to(device, peer,
			  udp_packet((struct ip_fields){ .from = HERE, .to = THERE }, mtu - 100));
}

static long try_set_path(struct device device, struct peer *peer, u32 confirmed, u32 limit)
{
	struct peer_command command = { .index = device.index, .fd = peer->dtls };

	command.confirmed = confirmed;
	command.limit = limit;
	return try_command(KDTLS_DEVICE_CMD_PATH_SET, command);
}

/* Returns the size of the first IP packet of its record. */
static size_t outer_len(struct device device, struct peer *peer, size_t len)
{
	struct ip_fields ip = { .from = HERE6, .to = THERE6 };
	int wire = tap_on(if_nametoindex("lo"));

	expect_carried_to(device, peer, udp_packet(ip, len));
	return receive_message(wire, 2000, 0)->len - ETH_HLEN;
}

TEST(probes_bound_the_mtu_and_the_size_of_fragments, EACH_VERSION | EACH_FAMILY)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = attached_peer(device, EVERYTHING);
	size_t fitting = outer_len(device, peer, 1300);

	FAILS(try_set_path(device, peer, 1300, 0), EINVAL);
	FAILS(try_set_path(device, peer, 1300, 1299), EINVAL);
	FAILS(try_set_path(device, peer, DTLS_LINK_MIN_PATH - 1, 1300), ERANGE);
	OK(try_set_path(device, peer, 1300, 1400));
	RETURNS(peer_stat(device, peer->dtls, KDTLS_DEVICE_A_PEER_PATH_CONFIRMED), 1300);
	WAIT_UNTIL(device_mtu() == 1400);
	RETURNS(outer_len(device, peer, 1300), fitting);
	assert_in_range(outer_len(device, peer, 1301), fitting - 7, fitting);
	assert_in_range(outer_len(device, peer, 1400), fitting - 7, fitting);
	/* The next probe must not be fragmented. */
	assert_true(max_payload(peer->dtls) > 1400);

	OK(try_set_path(device, peer, 1100, 1100));
	WAIT_UNTIL(device_mtu() == 1280);
	assert_true(outer_len(device, peer, 1280) <= 1280);
}

/* A second peer with a large path MTU keeps the device's own MTU from being the limit. */
static struct peer *narrow_peer(struct device *device, enum dtls_link_mode mode,
				const char *allowed)
{
	struct peer *wide = peer_established(), *narrow;

	*device = device_alone(mode);
	set_mtu("lo", 1400);
	narrow = attached_peer(*device, allowed);
	attach(*device, wide->dtls, "10.9.0.2", NO_TYPE);
	return narrow;
}

TEST(the_mtu_is_the_largest_of_the_peers_that_are_left, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	static const u32 limits[] = { 1400, 2000, 1300, 2000 };
	struct peer *peers[ARRAY_SIZE(limits)];

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		peers[i] = attached_peer(device, THERE);
		OK(try_set_path(device, peers[i], limits[i], limits[i]));
	}
	WAIT_UNTIL(device_mtu() == 2000);
	close(peers[1]->dtls);
	close(peers[3]->dtls);
	WAIT_UNTIL(device_mtu() == 1400);
	close(peers[0]->dtls);
	WAIT_UNTIL(device_mtu() == 1300);
}

static void expect_icmp(struct peer *peer, const struct family *inner, const char *to)
{
	int fd = inner_socket(inner->domain, to);
	size_t fitting = max_payload(peer->dtls) - inner->ip->header_len - 8;

	set_int(fd, inner->ip->level, inner->ip->mtu_discover, IP_PMTUDISC_DO);
	send_pattern(fd, 0, fitting + 1);
	wait_for_event(fd, POLLERR);
	RETURNS(get_int(fd, SOL_SOCKET, SO_ERROR), EMSGSIZE);
	fd = inner_socket(inner->domain, to);
	RETURNS(get_int(fd, inner->ip->level, inner->ip->mtu), max_payload(peer->dtls));
	send_pattern(fd, 0, fitting);
	RETURNS(peer_receive(peer).len, max_payload(peer->dtls));
}

TEST(a_packet_that_is_too_big_for_its_peer_gets_icmp, ONCE)
{
	struct device device;
	struct peer *peer = narrow_peer(&device, DTLS_LINK_IP, THERE " " THERE6);

	give_addresses();
	expect_icmp(peer, &families[0], THERE);
	expect_icmp(peer, &families[1], THERE6);
	EXPECT_PEER_STAT(device, peer->dtls, TX_TOO_BIG, 2);
	expect_carried_to(
		device, peer,
		udp_packet((struct ip_fields){ .from = HERE, .to = THERE, .may_fragment = true },
			   3000));
}

TEST(so_does_a_frame, ONCE)
{
	struct device device;
	struct peer *peer = narrow_peer(&device, DTLS_LINK_ETHERNET, "02:00:00:00:00:02");
	const u8 *icmp;

	send_into(device,
		  frame_of("02:00:00:00:00:01", "02:00:00:00:00:02", ETHERTYPE_IP,
			   udp_packet((struct ip_fields){ .from = HERE, .to = THERE }, 1500)));
	icmp = receive_message(device.tap, 2000, 0)->data + ETH_HLEN + 20;
	/* Destination unreachable, fragmentation needed */
	RETURNS(read_number(icmp, 2), 0x0304);
	RETURNS(read_number(icmp + 6, 2), max_payload(peer->dtls) - ETH_HLEN);
	expect_nothing_sent(peer);
}

static struct buffer *tcp_packet(struct ip_fields ip, size_t offset, size_t len, u8 flags)
{
	static struct buffer tcp;

	ip.protocol = IPPROTO_TCP;
	ip.id = offset / SEGMENT;
	tcp.len = 0;
	append_number(&tcp, 1000 << 16 | 2000, 4);
	/* The sequence number wraps on the way. */
	append_number(&tcp, (u32)(offset - 5000), 4);
	append_number(&tcp, 1, 4);
	append_number(&tcp, TCP_HEADER_LEN << 26 | (TCP_ACK | flags) << 16 | 512, 4);
	append_number(&tcp, 0, 4);
	append_bytes(&tcp, pattern + offset, len);
	return ip_packet(ip, tcp.bytes, tcp.len);
}

/*
 * Sends a GSO packet, as a virtual machine would. A packet socket can do that only in Ethernet
 * mode.
 */
static void send_unsegmented(struct device device, const struct buffer *packet, u16 segment)
{
	u16 protocol = ip_header_len(packet) == 20 ? ETHERTYPE_IP : ETHERTYPE_IPV6;
	struct buffer *frame = frame_of("02:00:00:00:00:01", "02:00:00:00:00:02", protocol, packet);
	struct virtio_net_hdr offload = { VIRTIO_NET_HDR_F_NEEDS_CSUM, .gso_size = segment };
	struct iovec parts[] = { { &offload, sizeof(offload) }, { frame->bytes, frame->len } };
	u16 sum = htons(pseudo_header_sum(packet));
	int tap = tap_on(device.index);

	offload.gso_type = VIRTIO_NET_HDR_GSO_ECN |
			   (protocol == ETHERTYPE_IP ? VIRTIO_NET_HDR_GSO_TCPV4 :
						       VIRTIO_NET_HDR_GSO_TCPV6);
	offload.csum_start = ETH_HLEN + ip_header_len(packet);
	offload.csum_offset = 16;
	memcpy(frame->bytes + offload.csum_start + offload.csum_offset, &sum, sizeof(sum));
	set_int(tap, SOL_PACKET, PACKET_VNET_HDR, 1);
	OK(sendmsg(tap, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, 0));
}

static void expect_one_batch_of_segments(struct ip_fields ip, u16 protocol)
{
	struct device device = device_alone(DTLS_LINK_ETHERNET);
	struct peer *peer = attached_peer(device, EVERYTHING);
	size_t len = SEGMENTS * SEGMENT + 77, offset;

	send_unsegmented(device, tcp_packet(ip, 0, len, TCP_CWR | TCP_PSH | TCP_FIN), SEGMENT);
	for (offset = 0; offset < len; offset += SEGMENT) {
		bool last = offset + SEGMENT > len;
		u8 flags = (offset ? 0 : TCP_CWR) | (last ? TCP_PSH | TCP_FIN : 0);

		peer_expect_packet(peer,
				   frame_of("02:00:00:00:00:01", "02:00:00:00:00:02", protocol,
					    tcp_packet(ip, offset, last ? 77 : SEGMENT, flags)));
	}
	RETURNS(counter(peer->dtls, DTLS_STAT_TX_BATCHES), 1);
	EXPECT_PEER_STAT(device, peer->dtls, TX_PACKETS, SEGMENTS + 1);
}

TEST(a_tcp_gso_packet_becomes_one_batch, EACH_VERSION)
{
	expect_one_batch_of_segments((struct ip_fields){ .from = HERE, .to = THERE }, ETHERTYPE_IP);
	expect_one_batch_of_segments((struct ip_fields){ .from = HERE6, .to = THERE6 },
				     ETHERTYPE_IPV6);
}

TEST(tiny_segments_wait_for_room_like_other_packets, ONCE)
{
	struct device device = device_alone(DTLS_LINK_ETHERNET);
	struct peer *peer = attached_peer(device, EVERYTHING);
	struct ip_fields ip = { .from = HERE, .to = THERE };

	set_int(peer->dtls, SOL_SOCKET, SO_SNDBUF, 8192);
	stall_loopback();
	send_unsegmented(device, tcp_packet(ip, 0, 8000, 0), 8);
	WAIT_UNTIL(peer_stat(device, peer->dtls, KDTLS_DEVICE_A_PEER_TX_PACKETS));
	assert_true(peer_stat(device, peer->dtls, KDTLS_DEVICE_A_PEER_TX_PACKETS) < 500);
	release_loopback("1gbit");
}

/* Each of two peers gets a clone, which is not linear. */
static void expect_answers_to_a_flooded_frame(struct ip_fields ip)
{
	struct device device = device_alone(DTLS_LINK_ETHERNET);
	struct buffer *answer = scratch(sizeof(*answer));
	struct message *frame;
	size_t start;

	set_mtu("lo", 1400);
	attached_peer(device, "00:00:00:00:00:00/0");
	attached_peer(device, "00:00:00:00:00:00/0");
	send_unsegmented(device, tcp_packet(ip, 0, 20000, 0), 1400);
	set_int(device.tap, SOL_PACKET, PACKET_VNET_HDR, 1);
	for (int i = 0; i < 2; i++) {
		frame = receive_message(device.tap, 2000, 0);
		RETURNS(((struct virtio_net_hdr *)frame->data)->gso_type, VIRTIO_NET_HDR_GSO_NONE);
		start = sizeof(struct virtio_net_hdr) + ETH_HLEN;
		answer->len = 0;
		append_bytes(answer, frame->data + start, frame->len - start);
		start = ip_header_len(answer);
		RETURNS(checksum_add(start == 20 ? 0 : pseudo_header_sum(answer),
				     answer->bytes + start, answer->len - start),
			0xffff);
	}
}

TEST(the_answer_to_a_gso_frame_is_a_plain_packet, ONCE)
{
	expect_answers_to_a_flooded_frame((struct ip_fields){ .from = HERE, .to = THERE });
	expect_answers_to_a_flooded_frame((struct ip_fields){ .from = HERE6, .to = THERE6 });
}

TEST(a_batch_of_segments_becomes_one_packet, EACH_VERSION)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = attached_peer(device, EVERYTHING);
	struct message *merged;

	for (size_t i = 0; i < SEGMENTS; i++) {
		struct buffer *packet = tcp_packet((struct ip_fields){ .from = THERE, .to = HERE },
						   i * SEGMENT, SEGMENT, 0);

		peer_queue(peer, record_of(DATA, 0, packet->bytes, packet->len));
	}
	send_batch(peer->udp, peer->out.bytes, peer->out.len, peer->out.len / SEGMENTS);
	merged = receive_message(device.tap, 65536, 0);
	RETURNS(merged->len, 20 + TCP_HEADER_LEN + SEGMENTS * SEGMENT);
	assert_memory_equal(merged->data + 20 + TCP_HEADER_LEN, pattern, SEGMENTS * SEGMENT);
}

TEST(a_route_into_a_device_is_a_loop, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_across(build_path());
	struct device device = device_here(DTLS_LINK_IP);
	const char *far = family->ip == families[0].ip ? families[0].far : family->far;

	attach(device, peer->dtls, EVERYTHING, NO_TYPE);
	run("ip route add %s dev " DEVICE, far);
	send_into(device, packet_between(HERE, THERE));
	EXPECT_PEER_STAT(device, peer->dtls, TX_LOOPED, 1);
	RETURNS(counter(peer->dtls, DTLS_STAT_TX_RECORDS), 0);
	run("ip route delete %s dev " DEVICE, far);
	expect_carried_to(device, peer, packet_between(HERE, THERE));
}

/* The socket's route looks fine. The next hop, in another namespace, sends its packets back. */
TEST(so_is_a_way_round, ONCE)
{
	struct path path = build_path();
	struct peer *peer = peer_across(path);
	struct device device;

	enter_namespace(path.router);
	device = device_here(DTLS_LINK_IP);
	attach(device, peer->dtls, EVERYTHING, NO_TYPE);
	run("ip route add %s dev " DEVICE, family->far);
	send_into(device, packet_between(HERE, THERE));
	EXPECT_PEER_STAT(device, peer->dtls, TX_LOOPED, 1);
	RETURNS(counter(peer->dtls, DTLS_STAT_TX_RECORDS), 1);
	RETURNS(link_stats(device).collisions, 1);
}

/* All peers use the same mark to detect loops, and it must not let an observer link their flows. */
TEST(flow_labels_have_nothing_in_common, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	u32 any = 0, all = FLOW_LABEL;

	family = &families[1];
	for (int i = 0; i < 24; i++) {
		struct peer *peer = attached_peer(device, THERE);
		const u32 *info;

		set_int(peer->udp, SOL_IPV6, IPV6_FLOWINFO, 1);
		send_into(device, packet_between(HERE, THERE));
		info = find_control(receive_message(peer->udp, 2000, 0), SOL_IPV6, IPV6_FLOWINFO);
		assert_non_null(info);
		any |= ntohl(*info);
		all &= ntohl(*info);
	}
	assert_true(__builtin_popcount(any & ~all) > 16);
}
