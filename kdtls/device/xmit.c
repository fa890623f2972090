// SPDX-License-Identifier: GPL-2.0-only
/*
 * ndo_start_xmit: finds each packet's peer. A packet stays charged to its sender's socket until it
 * is encrypted, which waits for room in the peer's socket, so local senders get backpressure.
 */
#include <linux/etherdevice.h>
#include <linux/hash.h>

#include "device/device.h"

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
			kdtls_peer_enqueue(previous, clone);
		else if (previous)
			kdtls_peer_drop(previous, KDTLS_PEER_TX_DROPPED, NULL);
		previous = peer;
	}
	if (previous)
		kdtls_peer_enqueue(previous, skb);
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

	kdtls_xmit_cb(skb)->flow = hash_32(skb_get_hash(skb), KDTLS_FLOW_BITS);

	if (unlikely(peer && peer->fallback))
		return kdtls_fallback_xmit(peer, skb);
	if (likely(peer && peer != ingress))
		return kdtls_device_tx_direct(peer, skb) || kdtls_peer_enqueue(peer, skb);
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
	/* The flow dissector starts at the network header, which is now after any VLAN tags. */
	skb->protocol = cb->inner.protocol;
	skb_tx_timestamp(skb);

	rcu_read_lock();
	sent = kdtls_xmit_forward(device, skb);
	rcu_read_unlock();
	/* As on veth, report the drop: a local TCP then backs off without having to retransmit. */
	return sent ? NETDEV_TX_OK : (__force netdev_tx_t)NET_XMIT_DROP;
}
