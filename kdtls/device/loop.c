// SPDX-License-Identifier: GPL-2.0-only
/*
 * Detects routing loops. A packet that comes back to a dtls device would be encrypted again
 * forever: each round has a fresh TTL, and the queue between rounds hides it from the stack's
 * recursion limit.
 *
 * On its way back it may be cloned, segmented, encapsulated and moved to another namespace, which
 * loses skb->sk and skb->mark. Only its flow hash survives all that, and the hash must also tell
 * the inner flows apart, for qdiscs and bonds. So its low bits are the inner flow's number, and the
 * others are a keyed hash of that number, which is the mark.
 */
#include <linux/jhash.h>

#include "device/device.h"

#define FLOW_MASK GENMASK(KDTLS_FLOW_BITS - 1, 0)

static u32 kdtls_loop_key __ro_after_init;

void __init kdtls_loop_init(void)
{
	kdtls_loop_key = get_random_u32();
}

/* Never 0, which means no hash. */
static u32 kdtls_loop_hash(u32 flow)
{
	flow &= FLOW_MASK;
	return (jhash_1word(flow, kdtls_loop_key) & ~FLOW_MASK) | BIT(KDTLS_FLOW_BITS) | flow;
}

/* Sets the hash of the socket's next packets. Migration gives the socket an unmarked one. */
void kdtls_loop_mark(struct sock *sk, u32 flow)
{
	WRITE_ONCE(sk->sk_txhash, kdtls_loop_hash(flow));
}

static bool kdtls_loop_is_tcp(const struct sk_buff *skb)
{
	if (skb->protocol == htons(ETH_P_IP))
		return ip_hdr(skb)->protocol == IPPROTO_TCP;
	return skb->protocol == htons(ETH_P_IPV6) && ipv6_hdr(skb)->nexthdr == IPPROTO_TCP;
}

/*
 * One in 2^22 other hashes looks marked. So this rules out what a record cannot have become: a TCP
 * segment, or a packet whose hash the flow dissector has computed.
 */
bool kdtls_loop_is_marked(const struct sk_buff *skb)
{
	return skb->l4_hash && !skb->sw_hash && !kdtls_loop_is_tcp(skb) &&
	       skb->hash == kdtls_loop_hash(skb->hash);
}

/* Detects a route straight into a dtls device, before a sequence number is spent on it. */
bool kdtls_loop_is_route(const struct kdtls_route *route)
{
	bool loops;

	rcu_read_lock();
	loops = kdtls_device_of(READ_ONCE(route->dst->dev));
	rcu_read_unlock();
	return loops;
}
