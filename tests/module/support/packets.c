// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <netinet/ether.h>

#include "packets.h"

#define DISCARD_PORT 9
#define DONT_FRAGMENT 0x4000
#define HOPS 64

u16 checksum_add(u16 sum, const void *bytes, size_t len)
{
	u32 total = sum;

	for (size_t i = 0; i < len; i++)
		total += ((const u8 *)bytes)[i] << (i % 2 ? 0 : 8);
	while (total >> 16)
		total = (total & 0xffff) + (total >> 16);
	return total;
}

static void put_checksum(u8 *place, u16 sum)
{
	place[0] = ~sum >> 8;
	place[1] = ~sum;
}

size_t ip_header_len(const struct buffer *packet)
{
	return packet->bytes[0] >> 4 == 4 ? 20 : 40;
}

u16 pseudo_header_sum(const struct buffer *packet)
{
	size_t header_len = ip_header_len(packet), len = packet->len - header_len;
	size_t addresses = header_len == 20 ? 8 : 32;
	u8 rest[] = { 0, packet->bytes[header_len == 20 ? 9 : 6], len >> 8, len };

	return checksum_add(checksum_add(0, rest, sizeof(rest)),
			    packet->bytes + header_len - addresses, addresses);
}

static void append_address(struct buffer *packet, int domain, const char *text)
{
	RETURNS(inet_pton(domain, text, packet->bytes + packet->len), 1);
	packet->len += domain == AF_INET ? 4 : 16;
}

static void append_ipv4(struct buffer *packet, struct ip_fields ip, size_t len)
{
	append_number(packet, 0x4500 | ip.tos, 2);
	append_number(packet, 20 + len, 2);
	append_number(packet, ip.id, 2);
	append_number(packet, ip.may_fragment ? 0 : DONT_FRAGMENT, 2);
	append_number(packet, HOPS << 24 | ip.protocol << 16, 4);
	append_address(packet, AF_INET, ip.from);
	append_address(packet, AF_INET, ip.to);
	put_checksum(packet->bytes + 10, checksum_add(0, packet->bytes, 20));
}

static void append_ipv6(struct buffer *packet, struct ip_fields ip, size_t len)
{
	append_number(packet, 6 << 28 | ip.tos << 20, 4);
	append_number(packet, len << 16 | ip.protocol << 8 | HOPS, 4);
	append_address(packet, AF_INET6, ip.from);
	append_address(packet, AF_INET6, ip.to);
}

struct buffer *ip_packet(struct ip_fields ip, const void *payload, size_t len)
{
	struct buffer *packet = scratch(sizeof(*packet));
	u8 *start;

	ip.protocol = ip.protocol ?: IPPROTO_UDP;
	(strchr(ip.from, ':') ? append_ipv6 : append_ipv4)(packet, ip, len);
	start = packet->bytes + packet->len;
	append_bytes(packet, payload, len);
	put_checksum(start + (ip.protocol == IPPROTO_TCP ? 16 :
			      ip.protocol == IPPROTO_UDP ? 6 :
							   2),
		     checksum_add(pseudo_header_sum(packet), start, len));
	return packet;
}

struct buffer *udp_packet(struct ip_fields ip, size_t len)
{
	static struct buffer udp;

	len -= strchr(ip.from, ':') ? 40 : 20;
	udp.len = 0;
	append_number(&udp, DISCARD_PORT << 16 | DISCARD_PORT, 4);
	append_number(&udp, len << 16, 4);
	append_bytes(&udp, pattern + lrand48() % 1000, len - udp.len);
	return ip_packet(ip, udp.bytes, udp.len);
}

struct buffer *packet_between(const char *from, const char *to)
{
	return udp_packet((struct ip_fields){ .from = from, .to = to }, 100);
}

struct buffer *frame_of(const char *from, const char *to, u16 protocol, const struct buffer *body)
{
	struct buffer *frame = scratch(sizeof(*frame));

	append_bytes(frame, ether_aton(to), ETH_ALEN);
	append_bytes(frame, ether_aton(from), ETH_ALEN);
	append_number(frame, protocol, 2);
	append_bytes(frame, body->bytes, body->len);
	return frame;
}

void give_addresses(void)
{
	run("ip address add " HERE "/24 dev " DEVICE ";"
	    "ip address add " HERE6 "/64 dev " DEVICE " nodad");
}

int inner_socket(int domain, const char *to)
{
	int fd = OK(socket(domain, SOCK_DGRAM | SOCK_CLOEXEC, 0));

	connect_to(fd, address_of(to, 9));
	return fd;
}

void send_into(struct device device, const struct buffer *packet)
{
	RETURNS(send(device.tap, packet->bytes, packet->len, 0), packet->len);
}

void peer_send_packet(struct peer *peer, const struct buffer *packet)
{
	peer_send(peer, record_of(DATA, 0, packet->bytes, packet->len));
}

void peer_expect_packet(struct peer *peer, const struct buffer *packet)
{
	peer_expect(peer, DATA, packet->bytes, packet->len);
}

void expect_delivered(struct device device, const struct buffer *packet)
{
	expect_bytes(device.tap, 0, packet->bytes, packet->len);
}

void expect_carried_to(struct device device, struct peer *peer, const struct buffer *packet)
{
	send_into(device, packet);
	peer_expect_packet(peer, packet);
}

void expect_carried_from(struct device device, struct peer *peer, const struct buffer *packet)
{
	peer_send_packet(peer, packet);
	expect_delivered(device, packet);
}

void expect_spoofed(struct device device, struct peer *peer, const struct buffer *packet)
{
	u64 before = peer_stat(device, peer->dtls, KDTLS_DEVICE_A_PEER_RX_SPOOFED);

	peer_send_packet(peer, packet);
	EXPECT_PEER_STAT(device, peer->dtls, RX_SPOOFED, before + 1);
	FAILS(try_receive(device.tap, MSG_DONTWAIT), EAGAIN);
}
