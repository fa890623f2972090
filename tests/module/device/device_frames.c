// SPDX-License-Identifier: MIT
/* An Ethernet device: where frames go, and what a peer may put in them. */
#include <arpa/inet.h>
#include <netinet/ether.h>
#include <netinet/icmp6.h>

#include "support/packets.h"

#define HOST "02:00:00:00:00:01"
#define ANN "02:00:00:00:00:02"
#define BOB "02:00:00:00:00:03"
#define ANNS_OWN "fe80::ff:fe00:2"
#define ALL "ff:ff:ff:ff:ff:ff"
#define ANY_MAC "00:00:00:00:00:00/0"
#define EXPERIMENTAL 0x88b5

static struct buffer *frame(const char *from, const char *to)
{
	return frame_of(from, to, EXPERIMENTAL, packet_between("10.0.0.1", "10.0.0.2"));
}

TEST(frames_are_flooded_until_their_station_is_known, EACH_VERSION)
{
	struct device device = device_alone(DTLS_LINK_ETHERNET);
	struct peer *ann = attached_peer(device, ANY_MAC), *bob = attached_peer(device, ANY_MAC);
	struct buffer *unknown = frame(HOST, ANN), *broadcast = frame(HOST, ALL);

	expect_carried_to(device, ann, unknown);
	peer_expect_packet(bob, unknown);
	expect_carried_from(device, ann, frame(ANN, HOST));
	expect_carried_to(device, ann, frame(HOST, ANN));
	expect_carried_to(device, ann, broadcast);
	peer_expect_packet(bob, broadcast);

	/* The same rights, as after a reconnection */
	expect_carried_from(device, bob, frame(ANN, HOST));
	expect_carried_to(device, bob, frame(HOST, ANN));
	expect_nothing_sent(ann);
}

TEST(a_peer_cannot_use_anothers_mac_address, ONCE)
{
	struct device device = device_alone(DTLS_LINK_ETHERNET);
	struct peer *ann = attached_peer(device, ANN), *bob = attached_peer(device, "10.8.0.3");
	struct peer *eve = attached_peer(device, "10.8.0.4");

	expect_carried_from(device, ann, frame(ANN, HOST));
	expect_carried_from(device, bob, frame(BOB, HOST));
	expect_spoofed(device, ann, frame("02:00:00:00:00:99", HOST));
	expect_spoofed(device, eve, frame(ANN, HOST));
	expect_spoofed(device, eve, frame(BOB, HOST));
	expect_spoofed(device, eve, frame(ALL, HOST));
	expect_carried_to(device, ann, frame(HOST, ANN));
	expect_carried_to(device, bob, frame(HOST, BOB));
	expect_nothing_sent(eve);
}

TEST(nor_a_reserved_one, ONCE)
{
	struct device device = device_alone(DTLS_LINK_ETHERNET);
	struct peer *bob = attached_peer(device, ANY_MAC), *eve = attached_peer(device, EVERYTHING);
	struct buffer *unknown = frame(HOST, BOB);

	expect_carried_from(device, bob, frame(ANN, HOST));
	reserve(device, ANN);
	expect_spoofed(device, bob, frame(ANN, HOST));
	expect_spoofed(device, eve, frame(ANN, HOST));
	send_into(device, frame(HOST, ANN));
	expect_carried_to(device, bob, unknown);
	peer_expect_packet(eve, unknown);
	expect_carried_to(device, attached_peer(device, ANN), frame(HOST, ANN));
}

TEST(a_replaced_peer_is_heard_and_sent_nothing, ONCE)
{
	struct device device = device_alone(DTLS_LINK_ETHERNET);
	struct peer *old = peer_established(), *new = peer_established();
	struct peer *other = attached_peer(device, "10.8.0.3");
	struct peer_command command = { .index = device.index, .fd = new->dtls };
	struct buffer *broadcast = frame(HOST, ALL);

	command.allowed = ANY_MAC;
	command.replaces = attach(device, old->dtls, ANY_MAC, NO_TYPE);
	expect_carried_from(device, old, frame(ANN, HOST));
	OK(try_command(KDTLS_DEVICE_CMD_PEER_ADD, command));
	expect_carried_from(device, old, frame(ANN, HOST));
	expect_carried_to(device, new, frame(HOST, ANN));
	expect_carried_to(device, new, broadcast);
	peer_expect_packet(other, broadcast);
	expect_nothing_sent(old);
}

TEST(a_replaced_peer_that_outlives_its_successors_is_used_again, ONCE)
{
	struct device device = device_alone(DTLS_LINK_ETHERNET);
	struct peer *peers[] = { peer_established(), peer_established(), peer_established() };
	struct peer_command command = { .index = device.index, .allowed = ANY_MAC };
	struct buffer *broadcast = frame(HOST, ALL);

	for (size_t i = 0; i < ARRAY_SIZE(peers); i++) {
		command.fd = peers[i]->dtls;
		command.replaces = OK(try_command(KDTLS_DEVICE_CMD_PEER_ADD, command));
	}
	WAIT_UNTIL(has_carrier());
	close(peers[1]->dtls);
	expect_carried_to(device, peers[2], broadcast);
	expect_nothing_sent(peers[0]);
	close(peers[2]->dtls);
	expect_carried_to(device, peers[0], broadcast);
}

static struct buffer *arp_from(const char *address)
{
	struct buffer *arp = scratch(sizeof(*arp));

	append_bytes(arp, "\0\1\10\0\6\4\0\1", 8);
	append_bytes(arp, ether_aton(ANN), ETH_ALEN);
	append_number(arp, ntohl(inet_addr(address)), 4);
	arp->len += ETH_ALEN + 4;
	return frame_of(ANN, ALL, ETHERTYPE_ARP, arp);
}

static struct buffer *ip_frame(const struct buffer *packet)
{
	return frame_of(ANN, HOST, ip_header_len(packet) == 20 ? ETHERTYPE_IP : ETHERTYPE_IPV6,
			packet);
}

static struct buffer *tagged(const struct buffer *packet)
{
	struct buffer *body = scratch(sizeof(*body));

	append_number(body, 5 << 16 | ETHERTYPE_IP, 4);
	append_bytes(body, packet->bytes, packet->len);
	return frame_of(ANN, HOST, ETHERTYPE_VLAN, body);
}

TEST(prefixes_hold_for_ip_and_arp_in_frames, ONCE)
{
	struct device device = device_alone(DTLS_LINK_ETHERNET);
	struct peer *peer = attached_peer(device, "10.8.0.2");
	struct ip_fields unnumbered = { .from = "0.0.0.0", .to = "255.255.255.255" };

	expect_carried_from(device, peer, ip_frame(packet_between("10.8.0.2", "10.8.0.1")));
	expect_carried_from(device, peer, arp_from("10.8.0.2"));
	expect_spoofed(device, peer, ip_frame(packet_between("10.8.0.3", "10.8.0.1")));
	expect_spoofed(device, peer, tagged(packet_between("10.8.0.3", "10.8.0.1")));
	expect_spoofed(device, peer, arp_from("10.8.0.3"));

	/* ARP's duplicate address probe and DHCP have no source address yet. */
	expect_carried_from(device, peer, arp_from("0.0.0.0"));
	expect_carried_from(device, peer,
			    ip_frame(ip_packet(unnumbered, "\0\104\0\103\0\10\0", 8)));
	expect_spoofed(device, peer, ip_frame(udp_packet(unnumbered, 100)));
}

TEST(whoever_has_the_mac_address_a_packet_goes_only_to_its_holder, ONCE)
{
	struct device device = device_alone(DTLS_LINK_ETHERNET);
	struct peer *ann = attached_peer(device, "10.8.0.2");
	struct peer *bob = attached_peer(device, "10.8.0.3");
	struct buffer *for_ann = frame_of(HOST, ANN, ETHERTYPE_IP,
					  packet_between("10.8.0.1", "10.8.0.2"));

	expect_carried_to(device, ann, for_ann);
	expect_carried_from(device, bob, frame(ANN, HOST));
	expect_carried_to(device, ann, for_ann);
	expect_nothing_sent(bob);
}

TEST(a_peer_without_prefixes_keeps_off_reserved_ones, ONCE)
{
	struct device device = device_alone(DTLS_LINK_ETHERNET);
	struct peer *peer = attached_peer(device, ANN);

	reserve(device, "10.8.0.3");
	expect_carried_from(device, peer, arp_from("10.8.0.2"));
	expect_spoofed(device, peer, arp_from("10.8.0.3"));
	expect_spoofed(device, peer, ip_frame(packet_between("10.8.0.3", HERE)));
	send_into(device, frame_of(HOST, ANN, ETHERTYPE_IP, packet_between(HERE, "10.8.0.3")));
	expect_carried_to(device, peer,
			  frame_of(HOST, ANN, ETHERTYPE_IP, packet_between(HERE, "10.8.0.2")));
}

TEST(also_where_a_longer_prefix_is_not_reserved, ONCE)
{
	struct device device = device_alone(DTLS_LINK_ETHERNET);
	struct peer *peer = attached_peer(device, ANN);

	attached_peer(device, "10.8.0.3");
	reserve(device, "10.8.0.0/24");
	expect_spoofed(device, peer, arp_from("10.8.0.3"));
	send_into(device, frame_of(HOST, ANN, ETHERTYPE_IP, packet_between(HERE, "10.8.0.3")));
	expect_carried_to(device, peer,
			  frame_of(HOST, ANN, ETHERTYPE_IP, packet_between(HERE, "10.9.0.2")));
}

static struct buffer *discovery(const char *from, u8 type, const char *target)
{
	u8 message[24] = { type };

	RETURNS(inet_pton(AF_INET6, target, message + 8), 1);
	return ip_frame(ip_packet(
		(struct ip_fields){ .from = from, .to = "ff02::1", .protocol = IPPROTO_ICMPV6 },
		message, sizeof(message)));
}

TEST(and_for_neighbour_discovery, ONCE)
{
	struct device device = device_alone(DTLS_LINK_ETHERNET);
	struct peer *peer = attached_peer(device, "fd08::2");

	expect_carried_from(device, peer, discovery("::", ND_NEIGHBOR_SOLICIT, "fd08::2"));
	expect_carried_from(device, peer, discovery(ANNS_OWN, ND_NEIGHBOR_ADVERT, "fd08::2"));
	expect_carried_from(device, peer, discovery(ANNS_OWN, ND_NEIGHBOR_ADVERT, ANNS_OWN));
	expect_spoofed(device, peer, discovery(ANNS_OWN, ND_NEIGHBOR_ADVERT, "fe80::1"));
	expect_spoofed(device, peer, discovery("fe80::1", ND_NEIGHBOR_SOLICIT, "fd08::3"));
	expect_spoofed(device, peer, discovery("fd08::2", ND_NEIGHBOR_ADVERT, "fd08::3"));
	expect_spoofed(device, peer, discovery(ANNS_OWN, ND_ROUTER_ADVERT, "::"));
	expect_spoofed(device, peer, ip_frame(packet_between(ANNS_OWN, "fe80::1")));
}

TEST(short_frames_and_endless_tags_are_malformed, ONCE)
{
	struct device device = device_alone(DTLS_LINK_ETHERNET);
	struct peer *peer = attached_peer(device, ANY_MAC);
	struct buffer *tags = scratch(sizeof(*tags));

	while (tags->len < 400)
		append_number(tags, ETHERTYPE_VLAN, 4);
	peer_send_packet(peer, frame_of(ANN, HOST, ETHERTYPE_VLAN, tags));
	peer_send(peer, record_of(DATA, 0, frame(ANN, HOST)->bytes, ETH_HLEN - 1));
	peer_send_packet(peer, frame_of(ANN, HOST, ETHERTYPE_IP, tags));
	expect_carried_from(device, peer, frame(ANN, HOST));
	EXPECT_PEER_STAT(device, peer->dtls, RX_MALFORMED, 3);
}
