// SPDX-License-Identifier: GPL-2.0-only
/* Whatever the module throws away is counted and traced here. */
#include "sock.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

/* For what belongs to no socket. */
void kdtls_net_drop(struct kdtls_net *knet, enum dtls_stat reason, unsigned int bytes)
{
	kdtls_net_count(knet, reason, 1);
	trace_kdtls_drop(NULL, 0, reason, bytes);
}

/* These are what SO_RXQ_OVFL counts. */
static bool is_lack_of_room(enum dtls_stat reason)
{
	return reason == DTLS_STAT_RX_QUEUE_DROPS || reason == DTLS_STAT_RX_DATA_DROPS ||
	       reason == DTLS_STAT_HELLO_DROPS;
}

/* Needs no lock. */
void kdtls_drop(struct kdtls_sock *dsk, enum dtls_stat reason, unsigned int bytes)
{
	struct sock *sk = &dsk->inet.sk;

	atomic64_inc(&dsk->stats[reason]);
	kdtls_net_count(dsk->net, reason, 1);
	if (is_lack_of_room(reason))
		atomic_inc(&sk->sk_drops);
	if (trace_kdtls_drop_enabled())
		trace_kdtls_drop(sk, sock_i_ino(sk), reason, bytes);
}

static enum skb_drop_reason skb_reason(enum dtls_stat reason)
{
	if (reason == DTLS_STAT_RX_FILTERED)
		return SKB_DROP_REASON_SOCKET_FILTER;
	return is_lack_of_room(reason) ? SKB_DROP_REASON_SOCKET_RCVBUFF :
					 SKB_DROP_REASON_NOT_SPECIFIED;
}

void kdtls_drop_packet(struct kdtls_sock *dsk, enum dtls_stat reason, struct sk_buff *skb)
{
	kdtls_drop(dsk, reason, skb->len);
	kfree_skb_reason(skb, skb_reason(reason));
}
