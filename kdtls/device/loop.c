// SPDX-License-Identifier: GPL-2.0-only
/*
 * Detects routing loops. A packet that comes back to a dtls device would be encrypted again
 * forever: each round has a fresh TTL, and the queue between rounds hides it from the stack's
 * recursion limit.
 *
 * On its way back it may be cloned, segmented, encapsulated and moved to another namespace, which
 * loses skb->sk and skb->mark. Its flow hash survives all that. So the low bits of every attached
 * socket's hash are set to one random tag, and the high bits still spread sockets over queues. One
 * in 2^24 other flows is taken for a loop; TCP then picks a new hash when it retransmits.
 */
#include "device/device.h"

#define TAG_MASK GENMASK(23, 0)

static u32 kdtls_loop_tag __ro_after_init;

void __init kdtls_loop_init(void)
{
	kdtls_loop_tag = (get_random_u32() & TAG_MASK) | 1;
}

/* Must be repeated after migration, which gives the socket a new hash. */
void kdtls_loop_mark(struct sock *sk)
{
	WRITE_ONCE(sk->sk_txhash, (READ_ONCE(sk->sk_txhash) & ~TAG_MASK) | kdtls_loop_tag);
}

bool kdtls_loop_is_marked(const struct sk_buff *skb)
{
	return skb->l4_hash && (skb->hash & TAG_MASK) == kdtls_loop_tag;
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
