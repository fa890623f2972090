// SPDX-License-Identifier: GPL-2.0-only
/*
 * ndo_start_xmit: puts packets in the peers' queues. A packet stays charged to its sender's socket
 * until it is encrypted, which waits for room in the peer's socket, so local senders get
 * backpressure.
 */
#include <linux/etherdevice.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

#include "base/state.h"
#include "device/device.h"

#define QUEUE_PACKETS 1024
#define QUEUE_BYTES SZ_2M

static void kdtls_xmit_start_worker(struct kdtls_device_peer *peer)
{
	lockdep_assert_held(&peer->queue.lock);

	if (!peer->dead)
		mod_delayed_work(kdtls_workqueue, &peer->work, 0);
}

void kdtls_peer_wake(struct kdtls_device_peer *peer)
{
	spin_lock_bh(&peer->queue.lock);
	kdtls_xmit_start_worker(peer);
	spin_unlock_bh(&peer->queue.lock);
}

static bool kdtls_xmit_enqueue(struct kdtls_device_peer *peer, struct sk_buff *skb)
{
	unsigned int charge = skb->truesize;
	struct sk_buff_head *queue = &peer->queue;
	bool fits;

	kdtls_xmit_cb(skb)->charge = charge;
	spin_lock(&queue->lock);
	fits = !peer->dead && skb_queue_len(queue) < QUEUE_PACKETS &&
	       peer->queue_bytes < QUEUE_BYTES &&
	       kdtls_pool_charge(peer->dsk->pool, charge, skb_queue_empty(queue));
	if (likely(fits)) {
		peer->queue_bytes += charge;
		__skb_queue_tail(queue, skb);
		/*
		 * If the queue was not empty, the worker is already queued or waits for the socket.
		 */
		if (skb_queue_len(queue) == 1)
			kdtls_xmit_start_worker(peer);
	}
	spin_unlock(&queue->lock);
	if (unlikely(!fits))
		kdtls_peer_drop(peer, KDTLS_PEER_TX_DROPPED, skb);
	return fits;
}

struct sk_buff *kdtls_peer_dequeue(struct kdtls_device_peer *peer)
{
	struct sk_buff *skb;

	spin_lock_bh(&peer->queue.lock);
	skb = __skb_dequeue(&peer->queue);
	if (skb) {
		peer->queue_bytes -= kdtls_xmit_cb(skb)->charge;
		kdtls_pool_uncharge(peer->dsk->pool, kdtls_xmit_cb(skb)->charge);
	}
	spin_unlock_bh(&peer->queue.lock);
	return skb;
}

/* Skips @ingress, the peer whose frame a bridge in hairpin mode may have sent back. */
static void kdtls_xmit_flood(struct kdtls_device *device, struct sk_buff *skb,
			     const struct kdtls_device_peer *ingress)
{
	struct kdtls_device_peer *peer, *previous = NULL;
	struct sk_buff *clone;
	unsigned long id;

	xa_for_each(&device->peers, id, peer) {
		if (peer == ingress || READ_ONCE(peer->successor) ||
		    !kdtls_destination_is_allowed(peer, skb))
			continue;
		clone = previous ? skb_clone(skb, GFP_ATOMIC) : NULL;
		if (clone)
			kdtls_xmit_enqueue(previous, clone);
		else if (previous)
			kdtls_peer_drop(previous, KDTLS_PEER_TX_DROPPED, NULL);
		previous = peer;
	}
	if (previous)
		kdtls_xmit_enqueue(previous, skb);
	else
		kdtls_icmp_no_peer(device, skb);
}

static struct kdtls_device_peer *kdtls_xmit_find_peer(struct kdtls_device *device,
						      const struct sk_buff *skb)
{
	const struct kdtls_allowed_entry *match;
	struct kdtls_device_peer *peer;

	if (!device->ethernet) {
		match = kdtls_destination_match(device, skb);
		return match ? match->peer : NULL;
	}
	if (is_multicast_ether_addr(eth_hdr(skb)->h_dest))
		return NULL;
	peer = kdtls_fdb_lookup(device, eth_hdr(skb)->h_dest);
	return peer && kdtls_destination_is_allowed(peer, skb) ? peer : NULL;
}

static void kdtls_xmit_drop_looped(struct kdtls_device *device, struct kdtls_device_peer *peer,
				   struct sk_buff *skb)
{
	net_dbg_ratelimited(
		"%s: packet dropped: routing loop, it has been through a dtls device already\n",
		netdev_name(device->dev));
	if (peer) {
		kdtls_peer_drop(peer, KDTLS_PEER_TX_LOOPED, skb);
		return;
	}
	DEV_STATS_INC(device->dev, collisions);
	DEV_STATS_INC(device->dev, tx_errors);
	kfree_skb(skb);
}

/* For a frame without a peer. A reserved address is not flooded: its owner is not connected. */
static bool kdtls_xmit_may_flood(struct kdtls_device *device, const struct sk_buff *skb)
{
	return !kdtls_allowed_is_reserved(&device->allowed, KDTLS_ADDRESS_MAC,
					  eth_hdr(skb)->h_dest);
}

/* Returns false if a peer's queue was full. */
static bool kdtls_xmit_forward(struct kdtls_device *device, struct sk_buff *skb)
{
	struct kdtls_device_peer *peer = kdtls_xmit_find_peer(device, skb), *ingress = NULL;

	if (unlikely(kdtls_loop_is_marked(skb))) {
		kdtls_xmit_drop_looped(device, peer, skb);
		return true;
	}
	if (device->ethernet && skb->skb_iif == device->dev->ifindex)
		ingress = kdtls_fdb_lookup(device, eth_hdr(skb)->h_source);

	if (likely(peer && peer != ingress))
		return kdtls_xmit_enqueue(peer, skb);
	if (!peer && device->ethernet && kdtls_xmit_may_flood(device, skb))
		kdtls_xmit_flood(device, skb, ingress);
	else
		kdtls_icmp_no_peer(device, skb);
	return true;
}

netdev_tx_t kdtls_device_xmit(struct sk_buff *skb, struct net_device *dev)
{
	struct kdtls_device *device = netdev_priv(dev);
	struct kdtls_xmit_cb *cb = kdtls_xmit_cb(skb);
	bool sent;

	if (unlikely(!kdtls_packet_parse(skb, device->ethernet, &cb->inner) ||
		     skb_orphan_frags(skb, GFP_ATOMIC))) {
		DEV_STATS_INC(dev, tx_errors);
		kfree_skb(skb);
		return NETDEV_TX_OK;
	}
	cb->enqueued_at = jiffies;
	/* Keep the route, which an ICMP error would need. */
	skb_dst_force(skb);
	skb_tx_timestamp(skb);

	rcu_read_lock();
	sent = kdtls_xmit_forward(device, skb);
	rcu_read_unlock();
	/* As on veth, report the drop: a local TCP then backs off without having to retransmit. */
	return sent ? NETDEV_TX_OK : (__force netdev_tx_t)NET_XMIT_DROP;
}
