// SPDX-License-Identifier: GPL-2.0-only
/* Encrypted packets that wait for the result of a path check. */
#include "base/drop.h"
#include "sock.h"
#include "udp/hold.h"
#include "udp/output.h"

static struct kdtls_ipcm *kdtls_hold_ipcm(struct sk_buff *skb)
{
	return (struct kdtls_ipcm *)skb->cb;
}

/*
 * Consumes @skb. Its pages belong to the per-CPU ring, so a limited cgroup is charged for a
 * copy.
 */
struct sk_buff *kdtls_hold_copy(struct kdtls_sock *dsk, struct sk_buff *skb)
{
	struct sk_buff *copy = skb_copy(skb, KDTLS_GFP_PEER);

	if (!copy) {
		kdtls_drop_skb(dsk, DTLS_STAT_TX_ERRORS, skb);
		return NULL;
	}
	skb_shinfo(copy)->tx_flags = skb_shinfo(skb)->tx_flags;
	skb_shinfo(copy)->tskey = skb_shinfo(skb)->tskey;
	skb_set_owner_w(copy, &dsk->inet.sk);
	consume_skb(skb);
	return copy;
}

/* Consumes @skb. Any peer can start a path check, so held packets are charged to a share. */
void kdtls_hold_skb(struct kdtls_sock *dsk, const struct kdtls_route *route, struct sk_buff *skb)
{
	if (dsk->pool)
		skb = kdtls_hold_copy(dsk, skb);
	if (!skb)
		return;
	if (!kdtls_pool_charge(dsk->pool, skb->truesize, list_empty(&dsk->paths.held))) {
		kdtls_drop_skb(dsk, DTLS_STAT_TX_ERRORS, skb);
		return;
	}
	*kdtls_hold_ipcm(skb) = route->ipcm;
	list_add_tail(&skb->list, &dsk->paths.held);
}

/* Sends the held packets. With @check, those that its credit covers go to the unproved address. */
void kdtls_hold_release(struct kdtls_sock *dsk, struct kdtls_path_check *check)
{
	struct kdtls_paths *paths = &dsk->paths;
	struct kdtls_ipcm_extra extra = {};
	struct sk_buff *skb, *next;
	struct kdtls_flow *flow;
	struct kdtls_ipcm ipcm;

	paths->decided = false;
	paths->holding = false;
	list_for_each_entry_safe(skb, next, &paths->held, list) {
		skb_list_del_init(skb);
		kdtls_pool_uncharge(dsk->pool, skb->truesize);
		ipcm = *kdtls_hold_ipcm(skb);
		/* The send's extra options are in the packet by now, or were for the old path. */
		extra.priority = skb->priority;
		ipcm.extra = &extra;
		memset(skb->cb, 0, sizeof(skb->cb));
		flow = &dsk->tx.flow;
		if (check && check->credit >= skb->len) {
			check->credit -= skb->len;
			flow = &check->flow;
		}
		kdtls_xmit_to(dsk, flow, &ipcm, skb);
	}
}
