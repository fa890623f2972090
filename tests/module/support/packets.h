/* SPDX-License-Identifier: MIT */
/* Builds inner packets, and checks how a device carries them. */
#ifndef SOCKET_PACKETS_H
#define SOCKET_PACKETS_H

#include <net/ethernet.h>

#include "device.h"

/* The inner addresses of a device and of its peer. */
#define HERE "10.8.0.1"
#define THERE "10.8.0.2"
#define HERE6 "fd08::1"
#define THERE6 "fd08::2"

enum {
	NOT_ECT,
	ECT_1,
	ECT_0,
	CONGESTED
};

/**
 * struct ip_fields - an IP header of the version that its addresses have
 * @from: the source, as text
 * @to: the destination
 * @protocol: UDP if 0
 * @tos: with the ECN field
 * @id: in IPv4
 * @may_fragment: in IPv4
 */
struct ip_fields {
	const char *from, *to;
	u8 protocol, tos;
	u16 id;
	bool may_fragment;
};

u16 checksum_add(u16 sum, const void *bytes, size_t len);
size_t ip_header_len(const struct buffer *packet);
u16 pseudo_header_sum(const struct buffer *packet);

/* Fills in the checksum of UDP, TCP or ICMPv6. All results last until the test ends. */
struct buffer *ip_packet(struct ip_fields ip, const void *payload, size_t len);
/* To the discard port, and @len bytes long with its headers. */
struct buffer *udp_packet(struct ip_fields ip, size_t len);
struct buffer *packet_between(const char *from, const char *to);
struct buffer *frame_of(const char *from, const char *to, u16 protocol, const struct buffer *body);

/* Gives the device HERE and HERE6. */
void give_addresses(void);
/* A UDP socket that is connected to the discard port. */
int inner_socket(int domain, const char *to);

void send_into(struct device device, const struct buffer *packet);
void peer_send_packet(struct peer *peer, const struct buffer *packet);
void peer_expect_packet(struct peer *peer, const struct buffer *packet);
void expect_delivered(struct device device, const struct buffer *packet);

/* These send a packet through the device, in one direction each. It must be the next to arrive. */
void expect_carried_to(struct device device, struct peer *peer, const struct buffer *packet);
void expect_carried_from(struct device device, struct peer *peer, const struct buffer *packet);
/* The packet counts as spoofed, and is not delivered. */
void expect_spoofed(struct device device, struct peer *peer, const struct buffer *packet);

#endif /* SOCKET_PACKETS_H */
