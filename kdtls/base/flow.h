/* SPDX-License-Identifier: GPL-2.0-only */
/* A connection's addresses and ports. */
#ifndef _KDTLS_BASE_FLOW_H
#define _KDTLS_BASE_FLOW_H

#include <linux/ip.h>
#include <linux/kdtls.h>
#include <linux/udp.h>
#include <net/ipv6.h>

#include "base/packet.h"

struct kdtls_port;

/**
 * struct kdtls_flow - a connection's addresses; a hash key with no hidden padding. IPv4 is
 *	v4-mapped
 * @port: stands for the namespace, the local port and the bound device
 * @local: the local address
 * @peer: the peer's address
 * @scope: the interface of a link-local @peer, or the VRF on a port that serves several, or 0
 * @peer_port: the peer's port
 * @zero: padding
 */
struct kdtls_flow {
	struct kdtls_port *port;
	struct in6_addr local;
	struct in6_addr peer;
	int scope;
	__be16 peer_port;
	u16 zero;
};

static inline bool kdtls_flow_is_v4(const struct kdtls_flow *flow)
{
	return ipv6_addr_v4mapped(&flow->peer);
}

static inline bool kdtls_flow_mixes_families(const struct kdtls_flow *flow)
{
	return ipv6_addr_v4mapped(&flow->local) != kdtls_flow_is_v4(flow);
}

/* Returns the VRF that @flow is scoped to, or 0. */
static inline int kdtls_flow_vrf(const struct kdtls_flow *flow)
{
	return ipv6_iface_scope_id(&flow->peer, flow->scope) ? 0 : flow->scope;
}

static inline __be32 kdtls_addr_v4(const struct in6_addr *mapped)
{
	return mapped->s6_addr32[3];
}

static inline bool kdtls_flow_same_peer(const struct kdtls_flow *a, const struct kdtls_flow *b)
{
	return a->peer_port == b->peer_port && a->scope == b->scope &&
	       ipv6_addr_equal(&a->peer, &b->peer);
}

static inline bool kdtls_flow_equal(const struct kdtls_flow *a, const struct kdtls_flow *b)
{
	return a->port == b->port && ipv6_addr_equal(&a->local, &b->local) &&
	       kdtls_flow_same_peer(a, b);
}

struct dtls_path kdtls_flow_to_path(const struct kdtls_flow *flow);
int kdtls_sockaddr_fill(const struct sock *sk, const struct in6_addr *address, __be16 port,
			int scope, void *name);
int kdtls_flow_peer_sockaddr(const struct sock *sk, const struct kdtls_flow *flow, void *name);

/* Fills in the addresses of a packet that came in on @ifindex. */
static inline void kdtls_flow_from_skb(const struct sk_buff *skb, int ifindex,
				       struct kdtls_flow *flow)
{
	if (ip_hdr(skb)->version == 4) {
		ipv6_addr_set_v4mapped(ip_hdr(skb)->daddr, &flow->local);
		ipv6_addr_set_v4mapped(ip_hdr(skb)->saddr, &flow->peer);
	} else {
		flow->local = ipv6_hdr(skb)->daddr;
		flow->peer = ipv6_hdr(skb)->saddr;
		flow->scope = ipv6_iface_scope_id(&flow->peer, ifindex);
	}
	if (unlikely(kdtls_skb_cb(skb)->meta.in_vrf) && !flow->scope)
		flow->scope = skb->skb_iif;
	flow->peer_port = udp_hdr(skb)->source;
}

#endif /* _KDTLS_BASE_FLOW_H */
