// SPDX-License-Identifier: GPL-2.0-only
/*
 * From the stack to the peers' queues. A packet stays charged to its own socket until it
 * is sealed, and that waits for room in the peer's, so local senders feel the path.
 */
#include <linux/etherdevice.h>

#include "device.h"
#include "memory.h"

#define QUEUE_PACKETS 1024
#define QUEUE_BYTES SZ_2M

static void start_worker(struct kdtls_peer *peer)
{
	lockdep_assert_held(&peer->queue.lock);

	if (!peer->dead)
		mod_delayed_work(kdtls_workqueue, &peer->work, 0);
}

void kdtls_peer_wake(struct kdtls_peer *peer)
{
	spin_lock_bh(&peer->queue.lock);
	start_worker(peer);
	spin_unlock_bh(&peer->queue.lock);
}

static bool enqueue(struct kdtls_peer *peer, struct sk_buff *skb)
{
	unsigned int charge = skb->truesize;
	struct sk_buff_head *queue = &peer->queue;
	bool fits;

	kdtls_queued(skb)->charge = charge;
	spin_lock(&queue->lock);
	fits = !peer->dead && skb_queue_len(queue) < QUEUE_PACKETS &&
	       peer->queue_bytes < QUEUE_BYTES &&
	       kdtls_pool_charge(peer->dsk->pool, charge, skb_queue_empty(queue));
	if (likely(fits)) {
		peer->queue_bytes += charge;
		__skb_queue_tail(queue, skb);
		/* Behind other packets, the worker is either on its way or waits for the socket. */
		if (skb_queue_len(queue) == 1)
			start_worker(peer);
	}
	spin_unlock(&queue->lock);
	if (unlikely(!fits))
		kdtls_peer_drop(peer, KDTLS_PEER_TX_DROPPED, skb);
	return fits;
}

struct sk_buff *kdtls_peer_dequeue(struct kdtls_peer *peer)
{
	struct sk_buff *skb;

	spin_lock_bh(&peer->queue.lock);
	skb = __skb_dequeue(&peer->queue);
	if (skb) {
		peer->queue_bytes -= kdtls_queued(skb)->charge;
		kdtls_pool_uncharge(peer->dsk->pool, kdtls_queued(skb)->charge);
	}
	spin_unlock_bh(&peer->queue.lock);
	return skb;
}

static void drop(struct net_device *dev, struct sk_buff *skb)
{
	DEV_STATS_INC(dev, tx_dropped);
	kfree_skb(skb);
}

/* Not back to @origin, whose frame a bridge in hairpin mode may have returned. */
static void flood(struct kdtls_device *device, struct sk_buff *skb, const struct kdtls_peer *origin)
{
	struct kdtls_peer *peer, *previous = NULL;
	struct sk_buff *clone;
	unsigned long id;

	xa_for_each(&device->peers, id, peer) {
		if (peer == origin || READ_ONCE(peer->replaced) ||
		    !kdtls_destination_is_allowed(peer, skb))
			continue;
		clone = previous ? skb_clone(skb, GFP_ATOMIC) : NULL;
		if (clone)
			enqueue(previous, clone);
		else if (previous)
			kdtls_peer_drop(previous, KDTLS_PEER_TX_DROPPED, NULL);
		previous = peer;
	}
	if (previous)
		enqueue(previous, skb);
	else
		drop(device->dev, skb);
}

static struct kdtls_peer *find_peer(struct kdtls_device *device, const struct sk_buff *skb)
{
	const struct kdtls_allowed_entry *match;
	struct kdtls_peer *peer;

	if (!device->ethernet) {
		match = kdtls_destination_match(device, skb);
		return match ? match->peer : NULL;
	}
	if (is_multicast_ether_addr(eth_hdr(skb)->h_dest))
		return NULL;
	peer = kdtls_station_peer(device, eth_hdr(skb)->h_dest);
	return peer && kdtls_destination_is_allowed(peer, skb) ? peer : NULL;
}

static void drop_looped(struct kdtls_device *device, struct kdtls_peer *peer, struct sk_buff *skb)
{
	if (peer) {
		kdtls_peer_drop(peer, KDTLS_PEER_TX_LOOPED, skb);
		return;
	}
	DEV_STATS_INC(device->dev, collisions);
	DEV_STATS_INC(device->dev, tx_errors);
	kfree_skb(skb);
}

/* For a frame that has found no peer */
static bool kdtls_xmit_may_flood(struct kdtls_device *device, const struct sk_buff *skb)
{
	const struct kdtls_allowed_entry *entry = kdtls_station_entry(device, eth_hdr(skb)->h_dest);

	return !entry || !kdtls_allowed_is_reserved(entry);
}

/* Returns false if a peer's queue was full. */
static bool forward(struct kdtls_device *device, struct sk_buff *skb)
{
	struct kdtls_peer *peer = find_peer(device, skb), *origin = NULL;

	if (unlikely(kdtls_loop_is_marked(skb))) {
		drop_looped(device, peer, skb);
		return true;
	}
	if (device->ethernet && skb->skb_iif == device->dev->ifindex)
		origin = kdtls_station_peer(device, eth_hdr(skb)->h_source);

	if (likely(peer && peer != origin))
		return enqueue(peer, skb);
	if (!peer && device->ethernet && kdtls_xmit_may_flood(device, skb))
		flood(device, skb, origin);
	else
		drop(device->dev, skb);
	return true;
}

netdev_tx_t kdtls_device_xmit(struct sk_buff *skb, struct net_device *dev)
{
	struct kdtls_device *device = netdev_priv(dev);
	struct kdtls_queued *queued = kdtls_queued(skb);
	bool sent;

	if (unlikely(!kdtls_inner_read(skb, device->ethernet, &queued->inner) ||
		     skb_orphan_frags(skb, GFP_ATOMIC))) {
		DEV_STATS_INC(dev, tx_errors);
		kfree_skb(skb);
		return NETDEV_TX_OK;
	}
	queued->since = jiffies;
	/* An ICMP error will need it. */
	skb_dst_force(skb);
	skb_tx_timestamp(skb);

	rcu_read_lock();
	sent = forward(device, skb);
	rcu_read_unlock();
	/* As on veth: a local TCP then slows down, and keeps the data instead of repeating it. */
	return sent ? NETDEV_TX_OK : (__force netdev_tx_t)NET_XMIT_DROP;
}
