// SPDX-License-Identifier: GPL-2.0-only
/*
 * Passes decrypted records to GRO. Packets are batched first, since GRO flushes whenever its queue
 * is empty. The socket's worker delivers a partial batch: the arrival of a record queues the
 * worker, so it runs after any other task that decrypts an attached socket's records.
 */
#include <linux/etherdevice.h>
#include <net/inet_ecn.h>

#include "device/device.h"
#include "tx/page_ring.h"
#include "upcalls.h"

/* One NAPI poll's worth */
#define RX_BATCH 64

/* The record's buffer is reused at once, so the packet is copied to a recycled page. */
static struct sk_buff *kdtls_device_rx_alloc_skb(const u8 *data, unsigned int len, bool ethernet)
{
	unsigned int headroom = NET_SKB_PAD + (ethernet ? NET_IP_ALIGN : 0);
	struct sk_buff *skb;
	unsigned int offset;
	struct page *page;

	skb = kdtls_page_ring_alloc_skb(headroom, len, &page, &offset);
	if (likely(skb))
		__skb_put_data(skb, data, len);
	return skb;
}

static void kdtls_device_rx_flush(struct kdtls_device_peer *peer)
{
	struct kdtls_device *device = peer->device;
	unsigned int packets = 0, bytes = 0, len;
	struct net_device *dev = device->dev;
	struct sk_buff *skb;

	/* A detached peer's packets are freed with it. */
	if (skb_queue_empty(&peer->rx_batch) || READ_ONCE(peer->dead))
		return;

	local_bh_disable();
	while ((skb = __skb_dequeue(&peer->rx_batch))) {
		len = skb->len;
		skb->dev = dev;
		if (device->ethernet)
			skb->protocol = eth_type_trans(skb, dev);
		skb_reset_network_header(skb);
		/* gro_cells_receive() counts its own drops on the device. */
		if (unlikely(gro_cells_receive(&device->gro_cells, skb) == NET_RX_DROP)) {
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

/*
 * RFC 6040 4.2. Returns false if the outer header has CE and the inner packet is not ECN-capable.
 */
static bool kdtls_device_rx_decap_ecn(struct sk_buff *skb, const struct kdtls_packet_info *inner,
				      u8 outer_tos)
{
	return likely(!(outer_tos & INET_ECN_MASK)) ||
	       INET_ECN_decapsulate(skb, outer_tos, inner->ecn) <= 1;
}

static noinline void kdtls_device_rx_note_spoofed(struct kdtls_device_peer *peer,
						  const struct sk_buff *skb,
						  const struct kdtls_allowed_prefix *refused)
{
	if (refused->len) {
		spin_lock_bh(&peer->queue.lock);
		peer->last_spoofed = *refused;
		spin_unlock_bh(&peer->queue.lock);
	}
	if (peer->device->ethernet)
		kdtls_peer_dbg(
			peer,
			"received frame dropped: a source address is not allowed, MAC %pM, EtherType 0x%04x\n",
			eth_hdr(skb)->h_source, ntohs(skb->protocol));
	else if (skb->protocol == htons(ETH_P_IP))
		kdtls_peer_dbg(peer, "received packet dropped: source %pI4 is not allowed\n",
			       &ip_hdr(skb)->saddr);
	else
		kdtls_peer_dbg(peer, "received packet dropped: source %pI6c is not allowed\n",
			       &ipv6_hdr(skb)->saddr);
}

static void kdtls_device_rx_packet(struct kdtls_device_peer *peer, struct sk_buff *skb,
				   u8 outer_tos)
{
	struct kdtls_allowed_prefix refused = {};
	struct kdtls_packet_info inner;

	if (unlikely(!kdtls_packet_parse(skb, peer->device->ethernet, &inner))) {
		kdtls_peer_dbg(peer, "received packet dropped: malformed, %u bytes\n", skb->len);
		kdtls_peer_drop(peer, KDTLS_PEER_RX_MALFORMED, skb);
		return;
	}
	skb->protocol = inner.protocol;
	if (unlikely(!kdtls_source_is_allowed(peer, skb, &inner, &refused))) {
		kdtls_device_rx_note_spoofed(peer, skb, &refused);
		kdtls_peer_drop(peer, KDTLS_PEER_RX_SPOOFED, skb);
		return;
	}
	if (unlikely(!kdtls_device_rx_decap_ecn(skb, &inner, outer_tos))) {
		kdtls_peer_drop(peer, KDTLS_PEER_RX_DROPPED, skb);
		return;
	}
	__skb_queue_tail(&peer->rx_batch, skb);
	if (skb_queue_len(&peer->rx_batch) >= RX_BATCH)
		kdtls_device_rx_flush(peer);
}

/* Returns whether the device has consumed @record. If not, it is for the application. */
bool kdtls_device_take(struct kdtls_sock *dsk, const struct kdtls_record *record)
{
	unsigned int start = 0;
	struct kdtls_device_peer *peer;
	bool taken, ethernet = false;
	struct sk_buff *skb;

	lockdep_assert_held(&dsk->rx.lock);

	rcu_read_lock();
	peer = rcu_dereference(dsk->peer);
	taken = peer && (!record->len || !peer->type_len || *record->data == peer->data_type);
	if (likely(peer)) {
		WRITE_ONCE(peer->last_rx, jiffies);
		ethernet = peer->device->ethernet;
		start = peer->type_len;
	}
	if (taken && unlikely(record->len <= start))
		atomic64_inc(&peer->stats[KDTLS_PEER_RX_EMPTY]);
	rcu_read_unlock();
	if (!taken || unlikely(record->len <= start))
		return taken;

	skb = kdtls_device_rx_alloc_skb(record->data + start, record->len - start, ethernet);

	rcu_read_lock();
	/* The peer may have gone, but cannot be a different one: attaching takes rx.lock. */
	peer = rcu_dereference(dsk->peer);
	if (unlikely(!peer || READ_ONCE(peer->dead)))
		kfree_skb(skb);
	else if (unlikely(!skb))
		kdtls_peer_drop(peer, KDTLS_PEER_RX_DROPPED, NULL);
	else
		kdtls_device_rx_packet(peer, skb, record->meta.tos);
	rcu_read_unlock();
	return true;
}

void kdtls_device_deliver(struct kdtls_sock *dsk)
{
	struct kdtls_device_peer *peer;

	lockdep_assert_held(&dsk->rx.lock);

	rcu_read_lock();
	peer = rcu_dereference(dsk->peer);
	if (peer)
		kdtls_device_rx_flush(peer);
	rcu_read_unlock();
}
