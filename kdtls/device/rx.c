// SPDX-License-Identifier: GPL-2.0-only
/*
 * Passes decrypted records to GRO. Packets are batched first, since GRO flushes whenever its queue
 * is empty. A worker or the direct path delivers a partial batch: the arrival of a record starts
 * one of them, so it runs after any other task that decrypts an attached socket's records.
 */
#include <linux/etherdevice.h>
#include <net/inet_ecn.h>

#include "base/state.h"
#include "crypto/run.h"
#include "device/device.h"
#include "rx/input.h"
#include "tx/page_ring.h"
#include "upcalls.h"

/* One NAPI poll's worth */
#define RX_BATCH 64

/*
 * Returns a packet for a record of @len bytes, which the caller writes to its data, or NULL. It has
 * the ciphers' slack, and its IP header will be aligned.
 */
struct sk_buff *kdtls_device_alloc_skb(struct kdtls_sock *dsk, unsigned int len)
{
	unsigned int headroom = 0, offset;
	struct kdtls_device_peer *peer;
	struct page *page;

	rcu_read_lock();
	peer = rcu_dereference(dsk->peer);
	if (likely(peer))
		headroom = NET_SKB_PAD + (peer->device->ethernet ? NET_IP_ALIGN : 0) -
			   peer->type_len;
	rcu_read_unlock();

	if (kdtls_is_direct(&dsk->rx.direct))
		return kdtls_direct_alloc_skb(headroom, len + KDTLS_RUN_SLACK);
	return kdtls_page_ring_alloc_skb(headroom, len + KDTLS_RUN_SLACK, &page, &offset);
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

static bool kdtls_peer_wants(const struct kdtls_device_peer *peer, u8 first_byte)
{
	return !peer->type_len || first_byte == peer->data_type;
}

/* Whether a record that begins with this byte is for the device. Call under RCU. */
bool kdtls_device_wants(struct kdtls_sock *dsk, u8 first_byte)
{
	const struct kdtls_device_peer *peer = rcu_dereference(dsk->peer);

	return peer && kdtls_peer_wants(peer, first_byte);
}

static void kdtls_device_rx_record(struct kdtls_device_peer *peer, struct sk_buff *skb,
				   unsigned int len, u8 outer_tos)
{
	if (unlikely(len <= peer->type_len)) {
		atomic64_inc(&peer->stats[KDTLS_PEER_RX_EMPTY]);
		consume_skb(skb);
	} else if (unlikely(!skb || READ_ONCE(peer->dead))) {
		kdtls_peer_drop(peer, KDTLS_PEER_RX_DROPPED, skb);
	} else {
		__skb_put(skb, len);
		__skb_pull(skb, peer->type_len);
		kdtls_device_rx_packet(peer, skb, outer_tos);
	}
}

/*
 * Returns whether the device has consumed @record, and with it @skb. If not, it is for the
 * application. @skb is NULL, or is from kdtls_device_alloc_skb() and holds the record already.
 */
bool kdtls_device_take(struct kdtls_sock *dsk, const struct kdtls_record *record,
		       struct sk_buff *skb)
{
	struct kdtls_device_peer *peer;
	struct sk_buff *copy = NULL;
	bool taken;

	kdtls_assert_owned(&dsk->rx);

	if (!skb && record->len) {
		copy = kdtls_device_alloc_skb(dsk, record->len);
		if (likely(copy))
			memcpy(copy->data, record->data, record->len);
	}

	rcu_read_lock();
	/* The peer may have gone, but cannot be a different one: attaching takes rx.lock. */
	peer = rcu_dereference(dsk->peer);
	taken = peer && (!record->len || kdtls_peer_wants(peer, *record->data));
	if (likely(peer))
		WRITE_ONCE(peer->last_rx, jiffies);
	if (likely(taken))
		kdtls_device_rx_record(peer, skb ?: copy, record->len, record->meta.tos);
	else
		consume_skb(copy);
	rcu_read_unlock();
	return taken;
}

void kdtls_device_deliver(struct kdtls_sock *dsk)
{
	struct kdtls_device_peer *peer;

	kdtls_assert_owned(&dsk->rx);

	rcu_read_lock();
	peer = rcu_dereference(dsk->peer);
	if (peer)
		kdtls_device_rx_flush(peer);
	rcu_read_unlock();
}

/* Consumes @skb, which is NULL or has @len bytes at its data. Call under RCU. */
void kdtls_device_rx_fallback(struct kdtls_device_peer *peer, struct sk_buff *skb, unsigned int len)
{
	kdtls_fallback_assert_writer(peer);

	WRITE_ONCE(peer->last_rx, jiffies);
	kdtls_device_rx_record(peer, skb, len, INET_ECN_NOT_ECT);
	kdtls_device_rx_flush(peer);
}

/* Returns whether the peer's worker will decrypt the socket's packets. Call under RCU. */
bool kdtls_device_start_rx(struct kdtls_sock *dsk)
{
	struct kdtls_device_peer *peer = rcu_dereference(dsk->peer);

	lockdep_assert_held(&dsk->inet.sk.sk_receive_queue.lock);

	if (!peer || peer->dead)
		return false;
	queue_work_on(peer->rx_cpu, kdtls_peer_workqueue, &peer->rx_work);
	return true;
}

void kdtls_device_rx_work(struct work_struct *work)
{
	struct kdtls_device_peer *peer = container_of(work, struct kdtls_device_peer, rx_work);
	long delay = kdtls_rx_work(peer->dsk);

	if (!delay)
		queue_work_on(peer->rx_cpu, kdtls_peer_workqueue, work);
	else if (delay > 0)
		queue_delayed_work(kdtls_workqueue, &peer->dsk->rx.work, delay);
	cond_resched();
}
