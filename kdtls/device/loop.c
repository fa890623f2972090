// SPDX-License-Identifier: GPL-2.0-only
/*
 * A packet that comes back to a dtls device would be sealed again for ever: each round
 * has a fresh TTL, and the queue between rounds hides it from the stack's recursion limit.
 *
 * On its way back it may be cloned, segmented, encapsulated and moved to another
 * namespace, which loses its socket and its mark. Its flow hash survives all that. So the
 * low bits of every attached socket's hash are one random number, and the high bits are
 * left to spread sockets over queues. One other flow in 2^24 is mistaken, and TCP then
 * picks another hash when it retransmits.
 */
#include "device.h"

#define MARK_BITS GENMASK(23, 0)

static u32 mark __ro_after_init;

void __init kdtls_loop_init(void)
{
	mark = (get_random_u32() & MARK_BITS) | 1;
}

/* Must be repeated after a move, which gives the socket a new hash. */
void kdtls_loop_mark(struct sock *sk)
{
	WRITE_ONCE(sk->sk_txhash, (READ_ONCE(sk->sk_txhash) & ~MARK_BITS) | mark);
}

bool kdtls_loop_is_marked(const struct sk_buff *skb)
{
	return skb->l4_hash && (skb->hash & MARK_BITS) == mark;
}

/* The direct case, which costs no sequence number. */
bool kdtls_loop_is_route(const struct kdtls_route *route)
{
	bool loops;

	rcu_read_lock();
	loops = kdtls_device_of(READ_ONCE(route->dst->dev));
	rcu_read_unlock();
	return loops;
}
