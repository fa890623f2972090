// SPDX-License-Identifier: GPL-2.0-only
/*
 * Socket filters, run on plaintext. sk_filter() is not used, because it would repeat the cgroup
 * and LSM hooks that ran at the UDP socket.
 */
#include <linux/filter.h>
#include <linux/ip.h>

#include "base/drop.h"
#include "base/filter.h"
#include "sock.h"

/* Returns how many bytes the filter lets through, which may be more than there are. */
static unsigned int kdtls_filter_run(struct sock *sk, struct sk_buff *skb,
				     const struct kdtls_rx_meta *meta, bool is_v4)
{
	struct sock *owner = skb->sk;
	unsigned int keep = UINT_MAX;
	struct sk_filter *filter;

	skb->protocol = htons(is_v4 ? ETH_P_IP : ETH_P_IPV6);
	skb->mark = meta->mark;
	skb->skb_iif = meta->ifindex;

	rcu_read_lock();
	filter = rcu_dereference(sk->sk_filter);
	if (filter) {
		skb->sk = sk;
		skb->dev = dev_get_by_index_rcu(sock_net(sk), meta->ifindex);
		keep = bpf_prog_run_save_cb(filter->prog, skb);
		skb->dev = NULL;
		skb->sk = owner;
	}
	rcu_read_unlock();
	return keep;
}

/* Trims @record, and returns false if it is dropped. Without memory to filter it, it is dropped. */
bool kdtls_filter_record(struct kdtls_sock *dsk, struct kdtls_record *record)
{
	struct sk_buff *skb = alloc_skb(record->len, GFP_KERNEL | __GFP_NOWARN);
	unsigned int keep;

	lockdep_assert_held(&dsk->rx.lock);

	if (!skb) {
		kdtls_drop_count(dsk, DTLS_STAT_RX_DATA_DROPS, record->len);
		return false;
	}
	skb_put_data(skb, record->data, record->len);
	/*
	 * There is no IP header. Placing it at the end makes loads from it fail instead of
	 * reading payload.
	 */
	skb_set_network_header(skb, record->len);
	keep = kdtls_filter_run(&dsk->inet.sk, skb, &record->meta,
				kdtls_flow_is_v4(&dsk->entry.flow));
	__kfree_skb(skb);

	if (!keep)
		kdtls_drop_count(dsk, DTLS_STAT_RX_FILTERED, record->len);
	record->len = min(record->len, keep);
	return keep;
}

/* For a cleartext socket. Consumes @skb if it returns false. */
bool kdtls_filter_datagram(struct kdtls_sock *dsk, struct sk_buff *skb)
{
	unsigned int keep = kdtls_filter_run(&dsk->inet.sk, skb, &kdtls_skb_cb(skb)->meta,
					     ip_hdr(skb)->version == 4);

	if (keep && !pskb_trim(skb, keep))
		return true;
	kdtls_drop_skb(dsk, keep ? DTLS_STAT_RX_QUEUE_DROPS : DTLS_STAT_RX_FILTERED, skb);
	return false;
}
