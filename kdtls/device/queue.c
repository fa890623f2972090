// SPDX-License-Identifier: GPL-2.0-only
/*
 * A peer's queue, with start-time fair queueing. Time is counted in bytes. A packet starts when the
 * previous one of its flow ends, or else now, and the earliest start leaves first. So each flow
 * stays in order, a sparse one passes the bulk ones, and the longest flow has the last packet.
 */
#include "device/device.h"

#define QUEUE_PACKETS 1024
#define QUEUE_BYTES SZ_2M

static bool kdtls_queue_starts_before(struct rb_node *a, const struct rb_node *b)
{
	return (s32)(kdtls_xmit_cb(rb_entry(a, struct sk_buff, rbnode))->start -
		     kdtls_xmit_cb(rb_entry(b, struct sk_buff, rbnode))->start) < 0;
}

static u32 *kdtls_queue_flow_end(struct kdtls_peer_queue *queue, const struct sk_buff *skb)
{
	return &queue->ends[kdtls_xmit_cb(skb)->flow % KDTLS_QUEUE_FLOWS];
}

static void kdtls_queue_insert(struct kdtls_peer_queue *queue, struct sk_buff *skb)
{
	struct kdtls_xmit_cb *cb = kdtls_xmit_cb(skb);
	u32 *end = kdtls_queue_flow_end(queue, skb);

	/* An end that seems further ahead than the queued packets and one more has passed. */
	cb->start = *end - queue->now <= queue->bytes + GSO_LEGACY_MAX_SIZE ? *end : queue->now;
	*end = cb->start + skb->len;
	rb_add_cached(&skb->rbnode, &queue->packets, kdtls_queue_starts_before);
	queue->bytes += cb->charge;
	WRITE_ONCE(queue->count, queue->count + 1);
}

static void kdtls_queue_unlink(struct kdtls_device_peer *peer, struct sk_buff *skb)
{
	struct kdtls_peer_queue *queue = &peer->queue;

	lockdep_assert_held(&queue->lock);

	rb_erase_cached(&skb->rbnode, &queue->packets);
	/* The node has overwritten these. */
	skb->next = NULL;
	skb->prev = NULL;
	skb->dev = peer->device->dev;
	queue->bytes -= kdtls_xmit_cb(skb)->charge;
	WRITE_ONCE(queue->count, queue->count - 1);
	kdtls_pool_uncharge(peer->pool, kdtls_xmit_cb(skb)->charge);
}

/* For the first packet of a flow */
static void kdtls_queue_take(struct kdtls_device_peer *peer, struct sk_buff *skb)
{
	u32 start = kdtls_xmit_cb(skb)->start;

	kdtls_queue_unlink(peer, skb);
	if ((s32)(start - peer->queue.now) > 0)
		peer->queue.now = start;
}

/* Moves the last packets to @dropped, until the queue is within its limits. */
static void kdtls_queue_trim(struct kdtls_device_peer *peer, struct sk_buff_head *dropped)
{
	struct kdtls_peer_queue *queue = &peer->queue;
	struct sk_buff *skb;

	while (unlikely(queue->count > QUEUE_PACKETS || queue->bytes > QUEUE_BYTES)) {
		skb = skb_rb_last(&queue->packets.rb_root);
		kdtls_queue_unlink(peer, skb);
		*kdtls_queue_flow_end(queue, skb) = kdtls_xmit_cb(skb)->start;
		__skb_queue_tail(dropped, skb);
	}
}

static void kdtls_queue_drop_all(struct kdtls_device_peer *peer, struct sk_buff_head *dropped)
{
	struct sk_buff *skb;

	while ((skb = __skb_dequeue(dropped)))
		kdtls_peer_drop(peer, KDTLS_PEER_TX_DROPPED, skb);
}

/* Consumes @skb, with BHs off. Returns false if it was dropped. */
bool kdtls_peer_enqueue(struct kdtls_device_peer *peer, struct sk_buff *skb)
{
	struct kdtls_peer_queue *queue = &peer->queue;
	struct kdtls_xmit_cb *cb = kdtls_xmit_cb(skb);
	struct sk_buff_head dropped;
	bool fits;

	__skb_queue_head_init(&dropped);
	cb->charge = skb->truesize;
	cb->enqueued_at = jiffies;
	/* Keep the route, which an ICMP error would need. */
	skb_dst_force(skb);

	spin_lock(&queue->lock);
	if (likely(!peer->dead && kdtls_pool_charge(peer->pool, cb->charge, !queue->count))) {
		/* If there are packets, the worker is already queued or waits for the socket. */
		bool was_empty = !queue->count;

		kdtls_queue_insert(queue, skb);
		kdtls_queue_trim(peer, &dropped);
		if (was_empty && peer->fallback)
			kdtls_fallback_wake(peer);
		else if (was_empty)
			kdtls_peer_start_tx(peer);
	} else {
		__skb_queue_tail(&dropped, skb);
	}
	spin_unlock(&queue->lock);

	/* Trimming stops at the new packet, if it gets that far. */
	fits = skb_peek_tail(&dropped) != skb;
	kdtls_queue_drop_all(peer, &dropped);
	return fits;
}

struct sk_buff *kdtls_peer_dequeue(struct kdtls_device_peer *peer)
{
	struct sk_buff *skb;

	spin_lock_bh(&peer->queue.lock);
	skb = rb_to_skb(rb_first_cached(&peer->queue.packets));
	if (skb)
		kdtls_queue_take(peer, skb);
	spin_unlock_bh(&peer->queue.lock);
	return skb;
}

/* Drops the packets that have waited for more than @max_age jiffies. */
void kdtls_peer_expire(struct kdtls_device_peer *peer, unsigned long max_age)
{
	struct sk_buff_head dropped;
	struct sk_buff *skb, *next;

	__skb_queue_head_init(&dropped);
	spin_lock_bh(&peer->queue.lock);
	skb = rb_to_skb(rb_first_cached(&peer->queue.packets));
	skb_rbtree_walk_from_safe(skb, next)
	{
		if (time_after(jiffies, kdtls_xmit_cb(skb)->enqueued_at + max_age)) {
			kdtls_queue_take(peer, skb);
			__skb_queue_tail(&dropped, skb);
		}
	}
	spin_unlock_bh(&peer->queue.lock);

	if (!skb_queue_empty(&dropped))
		kdtls_peer_dbg(peer, "%u packets dropped: they have waited too long\n",
			       skb_queue_len(&dropped));
	kdtls_queue_drop_all(peer, &dropped);
}

/* Starts the worker, unless the peer has been detached. */
void kdtls_peer_wake(struct kdtls_device_peer *peer)
{
	spin_lock_bh(&peer->queue.lock);
	if (!peer->dead)
		kdtls_peer_start_tx(peer);
	spin_unlock_bh(&peer->queue.lock);
}
