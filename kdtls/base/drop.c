// SPDX-License-Identifier: GPL-2.0-only
/* Every drop is counted and traced here. */
#include "base/drop.h"
#include "sock.h"

#define CREATE_TRACE_POINTS
#include "base/trace.h"

/* Counts a drop that cannot be attributed to a socket. */
void kdtls_drop_count_net(struct kdtls_net *knet, enum dtls_stat reason, unsigned int bytes)
{
	kdtls_net_stats_add(knet, reason, 1);
	trace_kdtls_drop(NULL, 0, reason, bytes);
}

/* These are what SO_RXQ_OVFL counts. */
static bool kdtls_drop_is_overflow(enum dtls_stat reason)
{
	return reason == DTLS_STAT_RX_QUEUE_DROPS || reason == DTLS_STAT_RX_DATA_DROPS ||
	       reason == DTLS_STAT_HELLO_DROPS;
}

/* Needs no lock. */
void kdtls_drop_count(struct kdtls_sock *dsk, enum dtls_stat reason, unsigned int bytes)
{
	struct sock *sk = &dsk->inet.sk;

	atomic64_inc(&dsk->stats[reason]);
	kdtls_net_stats_add(dsk->net, reason, 1);
	if (kdtls_drop_is_overflow(reason))
		atomic_inc(&sk->sk_drops);
	if (trace_kdtls_drop_enabled())
		trace_kdtls_drop(sk, sock_i_ino(sk), reason, bytes);
}

static enum skb_drop_reason kdtls_drop_skb_reason(enum dtls_stat reason)
{
	if (reason == DTLS_STAT_RX_FILTERED)
		return SKB_DROP_REASON_SOCKET_FILTER;
	return kdtls_drop_is_overflow(reason) ? SKB_DROP_REASON_SOCKET_RCVBUFF :
						SKB_DROP_REASON_NOT_SPECIFIED;
}

void kdtls_drop_skb(struct kdtls_sock *dsk, enum dtls_stat reason, struct sk_buff *skb)
{
	kdtls_drop_count(dsk, reason, skb->len);
	kfree_skb_reason(skb, kdtls_drop_skb_reason(reason));
}
