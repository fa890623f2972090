// SPDX-License-Identifier: GPL-2.0-only
/* Not through sk_filter(): its cgroup and LSM hooks have seen the packet at the UDP socket. */
#include <linux/filter.h>
#include <linux/ip.h>

#include "filter.h"

/* Returns how many bytes the filter lets through, which may be more than there are. */
static unsigned int run_filter(struct sock *sk, struct sk_buff *skb,
			       const struct kdtls_origin *origin, bool is_v4)
{
	struct sock *owner = skb->sk;
	unsigned int keep = UINT_MAX;
	struct sk_filter *filter;

	skb->protocol = htons(is_v4 ? ETH_P_IP : ETH_P_IPV6);
	skb->mark = origin->mark;
	skb->skb_iif = origin->ifindex;

	rcu_read_lock();
	filter = rcu_dereference(sk->sk_filter);
	if (filter) {
		skb->sk = sk;
		skb->dev = dev_get_by_index_rcu(sock_net(sk), origin->ifindex);
		keep = bpf_prog_run_save_cb(filter->prog, skb);
		skb->dev = NULL;
		skb->sk = owner;
	}
	rcu_read_unlock();
	return keep;
}

/* Returns whether anything is left of @record. One that cannot be shown to the filter is lost. */
bool kdtls_filter_record(struct kdtls_sock *dsk, struct kdtls_record *record)
{
	struct sk_buff *skb = alloc_skb(record->len, GFP_KERNEL | __GFP_NOWARN);
	unsigned int keep;

	lockdep_assert_held(&dsk->rx.lock);

	if (!skb) {
		kdtls_drop(dsk, DTLS_STAT_RX_DATA_DROPS, record->len);
		return false;
	}
	skb_put_data(skb, record->data, record->len);
	/* At the end, so that a load from the IP header fails and cannot read the peer's bytes. */
	skb_set_network_header(skb, record->len);
	keep = run_filter(&dsk->inet.sk, skb, &record->origin, kdtls_flow_is_v4(&dsk->entry.flow));
	__kfree_skb(skb);

	if (!keep)
		kdtls_drop(dsk, DTLS_STAT_RX_FILTERED, record->len);
	record->len = min(record->len, keep);
	return keep;
}

/* For a cleartext socket. Consumes @skb if it returns false. */
bool kdtls_filter_datagram(struct kdtls_sock *dsk, struct sk_buff *skb)
{
	unsigned int keep = run_filter(&dsk->inet.sk, skb, &kdtls_skb_cb(skb)->origin,
				       ip_hdr(skb)->version == 4);

	if (keep && !pskb_trim(skb, keep))
		return true;
	kdtls_drop_packet(dsk, keep ? DTLS_STAT_RX_QUEUE_DROPS : DTLS_STAT_RX_FILTERED, skb);
	return false;
}

/* The charge needs no check: it fitted the listener, and is the child's first. */
void kdtls_filter_inherit(struct sock *child, const struct sock *sk)
{
	struct sk_filter *filter;

	if (sock_flag(sk, SOCK_FILTER_LOCKED))
		sock_set_flag(child, SOCK_FILTER_LOCKED);
	filter = rcu_dereference_protected(sk->sk_filter, lockdep_sock_is_held(sk));
	if (!filter)
		return;
	/* The core takes both back when it frees the socket or replaces the filter. */
	refcount_inc(&filter->refcnt);
	atomic_add(bpf_prog_size(filter->prog->len), &child->sk_omem_alloc);
	rcu_assign_pointer(child->sk_filter, filter);
}
