/* SPDX-License-Identifier: GPL-2.0-only */
/* Routes, and the UDP and IP headers of what is sent. */
#ifndef _KDTLS_ROUTE_H
#define _KDTLS_ROUTE_H

#include <linux/ipv6.h>
#include <linux/netdevice.h>
#include <linux/udp.h>

struct kdtls_flow;
struct kdtls_sock;

#define KDTLS_HEADROOM (MAX_HEADER + sizeof(struct ipv6hdr) + sizeof(struct udphdr))
/* The most that one packet, GSO or not, carries behind its UDP header */
#define KDTLS_MAX_UDP_PAYLOAD (U16_MAX - sizeof(struct ipv6hdr) - sizeof(struct udphdr))

/**
 * struct kdtls_marks - what a control message may change for one send
 * @mark: SO_MARK
 * @ttl: the TTL or hop limit, or -1 for the route's
 * @tos: the TOS or traffic class
 */
struct kdtls_marks {
	u32 mark;
	s16 ttl;
	u16 tos;
};

/**
 * struct kdtls_route - how to reach the peer
 * @flow: its addresses
 * @dst: a counted reference
 * @marks: what it was looked up for
 * @room: the UDP payload that needs no fragmentation
 * @may_fragment: whether the socket's options allow more than that
 */
struct kdtls_route {
	const struct kdtls_flow *flow;
	struct dst_entry *dst;
	struct kdtls_marks marks;
	unsigned int room;
	bool may_fragment;
};

void kdtls_marks_init(const struct kdtls_sock *dsk, const struct kdtls_flow *flow,
		      struct kdtls_marks *marks);
void kdtls_route_set_flow(struct kdtls_sock *dsk, const struct kdtls_flow *flow);
int kdtls_route_complete(struct kdtls_sock *dsk, struct kdtls_flow *flow);
int kdtls_route_get(struct kdtls_sock *dsk, struct kdtls_flow *flow,
		    const struct kdtls_marks *marks, struct kdtls_route *route);
void kdtls_route_put(struct kdtls_route *route);
void kdtls_route_lower_mtu(struct kdtls_sock *dsk, u32 mtu);
int kdtls_route_send(struct kdtls_sock *dsk, const struct kdtls_route *route, struct sk_buff *skb);
int kdtls_route_send_to(struct kdtls_sock *dsk, struct kdtls_flow *flow,
			const struct kdtls_marks *marks, struct sk_buff *skb);

#endif /* _KDTLS_ROUTE_H */
