// SPDX-License-Identifier: GPL-2.0-only
/*
 * From opened records to GRO. Packets are gathered first, since GRO lets go of what it
 * has whenever its queue runs dry. The socket's worker delivers the rest: it runs after
 * anyone else who opens an attached socket's records, because their arrival queued it.
 */
#include <linux/etherdevice.h>
#include <net/inet_ecn.h>

#include "device.h"
#include "space.h"

/* One NAPI poll's worth */
#define GATHERED_PACKETS 64

/* The record's buffer is used again at once, so a packet is a copy in a recycled page. */
static struct sk_buff *packet_new(const u8 *data, unsigned int len, bool ethernet)
{
	unsigned int headroom = NET_SKB_PAD + (ethernet ? NET_IP_ALIGN : 0);
	struct sk_buff *skb;
	unsigned int offset;
	struct page *page;

	skb = kdtls_space_packet(headroom, len, &page, &offset);
	if (likely(skb))
		__skb_put_data(skb, data, len);
	return skb;
}

static void deliver(struct kdtls_peer *peer)
{
	struct kdtls_device *device = peer->device;
	unsigned int packets = 0, bytes = 0, len;
	struct net_device *dev = device->dev;
	struct sk_buff *skb;

	/* A dead peer's packets go with it. */
	if (skb_queue_empty(&peer->received) || READ_ONCE(peer->dead))
		return;

	local_bh_disable();
	while ((skb = __skb_dequeue(&peer->received))) {
		len = skb->len;
		skb->dev = dev;
		if (device->ethernet)
			skb->protocol = eth_type_trans(skb, dev);
		skb_reset_network_header(skb);
		/* It counts its drops on the device. */
		if (unlikely(gro_cells_receive(&device->cells, skb) == NET_RX_DROP)) {
			atomic64_inc(&peer->stats[KDTLS_PEER_RX_DROPPED]);
			continue;
		}
		dev_sw_netstats_rx_add(dev, len);
		packets++;
		bytes += len;
	}
	atomic64_add(packets, &peer->stats[KDTLS_PEER_RX_PACKETS]);
	atomic64_add(bytes, &peer->stats[KDTLS_PEER_RX_BYTES]);
	local_bh_enable();
}

/* RFC 6040 4.2. Returns false for congestion that the inner packet cannot report. */
static bool take_over_ecn(struct sk_buff *skb, const struct kdtls_inner *inner, u8 outer_tos)
{
	return likely(!(outer_tos & INET_ECN_MASK)) ||
	       INET_ECN_decapsulate(skb, outer_tos, inner->ecn) <= 1;
}

static void receive_packet(struct kdtls_peer *peer, struct sk_buff *skb, u8 outer_tos)
{
	struct kdtls_inner inner;

	if (unlikely(!kdtls_inner_read(skb, peer->device->ethernet, &inner))) {
		kdtls_peer_drop(peer, KDTLS_PEER_RX_MALFORMED, skb);
		return;
	}
	skb->protocol = inner.protocol;
	if (unlikely(!kdtls_source_is_allowed(peer, skb, &inner))) {
		kdtls_peer_drop(peer, KDTLS_PEER_RX_SPOOFED, skb);
		return;
	}
	if (unlikely(!take_over_ecn(skb, &inner, outer_tos))) {
		kdtls_peer_drop(peer, KDTLS_PEER_RX_DROPPED, skb);
		return;
	}
	__skb_queue_tail(&peer->received, skb);
	if (skb_queue_len(&peer->received) >= GATHERED_PACKETS)
		deliver(peer);
}

/* Returns whether @record was the device's, or else it is the application's. */
bool kdtls_device_take(struct kdtls_sock *dsk, const struct kdtls_record *record)
{
	unsigned int start = 0;
	struct kdtls_peer *peer;
	bool taken, ethernet = false;
	struct sk_buff *skb;

	lockdep_assert_held(&dsk->rx.lock);

	rcu_read_lock();
	peer = rcu_dereference(dsk->peer);
	taken = peer && (!record->len || !peer->type_len || *record->data == peer->data_type);
	if (likely(peer)) {
		WRITE_ONCE(peer->last_heard, jiffies);
		ethernet = peer->device->ethernet;
		start = peer->type_len;
	}
	if (taken && unlikely(record->len <= start))
		atomic64_inc(&peer->stats[KDTLS_PEER_RX_EMPTY]);
	rcu_read_unlock();
	if (!taken || unlikely(record->len <= start))
		return taken;

	skb = packet_new(record->data + start, record->len - start, ethernet);

	rcu_read_lock();
	/* It cannot be another one, since attaching takes rx.lock. */
	peer = rcu_dereference(dsk->peer);
	if (unlikely(!peer || READ_ONCE(peer->dead)))
		kfree_skb(skb);
	else if (unlikely(!skb))
		kdtls_peer_drop(peer, KDTLS_PEER_RX_DROPPED, NULL);
	else
		receive_packet(peer, skb, record->origin.tos);
	rcu_read_unlock();
	return true;
}

void kdtls_device_deliver(struct kdtls_sock *dsk)
{
	struct kdtls_peer *peer;

	lockdep_assert_held(&dsk->rx.lock);

	rcu_read_lock();
	peer = rcu_dereference(dsk->peer);
	if (peer)
		deliver(peer);
	rcu_read_unlock();
}
