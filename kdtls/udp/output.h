/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_UDP_OUTPUT_H
#define _KDTLS_UDP_OUTPUT_H

#include <linux/ipv6.h>
#include <linux/netdevice.h>
#include <linux/udp.h>

#include "sock.h"

#define KDTLS_HEADROOM (MAX_HEADER + sizeof(struct ipv6hdr) + sizeof(struct udphdr))
/* The most that one packet, GSO or not, carries behind its UDP header */
#define KDTLS_MAX_UDP_PAYLOAD (U16_MAX - sizeof(struct ipv6hdr) - sizeof(struct udphdr))

void kdtls_route_set_flow(struct kdtls_sock *dsk, const struct kdtls_flow *flow);
int kdtls_route_complete(struct kdtls_sock *dsk, struct kdtls_flow *flow);
int kdtls_route_get(struct kdtls_sock *dsk, struct kdtls_flow *flow, const struct kdtls_ipcm *ipcm,
		    struct kdtls_route *route);
void kdtls_route_lower_mtu(struct kdtls_sock *dsk, u32 mtu);
int kdtls_xmit(struct kdtls_sock *dsk, const struct kdtls_route *route, struct sk_buff *skb);
int kdtls_xmit_to(struct kdtls_sock *dsk, struct kdtls_flow *flow, const struct kdtls_ipcm *ipcm,
		  struct sk_buff *skb);

static inline void kdtls_ipcm_init(const struct kdtls_sock *dsk, const struct kdtls_flow *flow,
				   struct kdtls_ipcm *ipcm)
{
	bool v4 = kdtls_flow_is_v4(flow);

	ipcm->mark = READ_ONCE(dsk->inet.sk.sk_mark);
	ipcm->ttl = v4 ? READ_ONCE(dsk->inet.uc_ttl) : kdtls_inet6(dsk)->hop_limit;
	ipcm->tos = v4 ? READ_ONCE(dsk->inet.tos) : kdtls_inet6(dsk)->tclass;
	ipcm->tos_sets_priority = false;
	ipcm->extra = NULL;
}

static inline void kdtls_route_put(struct kdtls_route *route)
{
	dst_release(route->dst);
	route->dst = NULL;
}

#endif /* _KDTLS_UDP_OUTPUT_H */
