// SPDX-License-Identifier: GPL-2.0-only
/* From a tunnel's packet to its socket. Nothing here is authenticated. */
#include <linux/ip.h>
#include <linux/udp.h>
#include <net/dsfield.h>

#include "sock.h"
#include "tunnel.h"

/* Other kinds of GSO packet, as from a virtual machine, are one datagram. */
static bool is_batch(const struct sk_buff *skb)
{
	return skb_is_gso(skb) && (skb_shinfo(skb)->gso_type & SKB_GSO_UDP_L4);
}

/* Fills in the addresses of a packet that came in on @ifindex. */
void kdtls_read_flow(const struct sk_buff *skb, int ifindex, struct kdtls_flow *flow)
{
	if (ip_hdr(skb)->version == 4) {
		ipv6_addr_set_v4mapped(ip_hdr(skb)->daddr, &flow->local);
		ipv6_addr_set_v4mapped(ip_hdr(skb)->saddr, &flow->peer);
	} else {
		flow->local = ipv6_hdr(skb)->daddr;
		flow->peer = ipv6_hdr(skb)->saddr;
		flow->scope = ipv6_iface_scope_id(&flow->peer, ifindex);
	}
	flow->peer_port = udp_hdr(skb)->source;
}

/* Fills in @flow and the control block, or returns false if nobody could answer. */
static bool read_headers(struct sk_buff *skb, struct kdtls_flow *flow)
{
	struct kdtls_origin origin = { .stamp = skb->tstamp, .mark = skb->mark };
	struct kdtls_skb_cb *cb = kdtls_skb_cb(skb);
	bool unicast;

	if (ip_hdr(skb)->version == 4) {
		const struct iphdr *ip = ip_hdr(skb);

		origin.ifindex = skb->skb_iif;
		origin.tos = ip->tos;
		origin.ttl = ip->ttl;
		unicast = !ipv4_is_multicast(ip->daddr) && !ipv4_is_lbcast(ip->daddr);
	} else {
		const struct ipv6hdr *ip = ipv6_hdr(skb);

		origin.ifindex = inet6_iif(skb);
		origin.tos = ipv6_get_dsfield(ip);
		origin.ttl = ip->hop_limit;
		/* A mapped address on the wire would pass for an IPv4 peer. */
		unicast = !ipv6_addr_is_multicast(&ip->daddr) && !ipv6_addr_v4mapped(&ip->saddr);
	}
	kdtls_read_flow(skb, origin.ifindex, flow);

	cb->origin = origin;
	cb->arrival = jiffies;
	cb->resume = 0;
	cb->is_copy = false;
	cb->datagram_len = is_batch(skb) ? skb_shinfo(skb)->gso_size : skb->len;
	return unicast && flow->peer_port && skb->pkt_type != PACKET_BROADCAST;
}

/* The tunnel filters by device, unless SO_BINDTODEVICE came too late for that. */
static bool device_matches(const struct kdtls_sock *dsk, const struct sk_buff *skb)
{
	int bound = READ_ONCE(dsk->inet.sk.sk_bound_dev_if);

	return likely(!bound) || bound == kdtls_skb_cb(skb)->origin.ifindex ||
	       bound == READ_ONCE(dsk->tunnel->udp->sk->sk_bound_dev_if);
}

static void deliver(struct kdtls_sock *dsk, struct sk_buff *skb)
{
	if (unlikely(!device_matches(dsk, skb))) {
		kdtls_count(dsk, DTLS_STAT_RX_JUNK, 1);
		kfree_skb(skb);
		return;
	}
	kdtls_rx_enqueue(dsk, skb);
}

/*
 * A flow has several sockets while a peer connects anew. Only their keys can tell
 * whose a record is, so all get it.
 */
static void deliver_all(struct kdtls_flow_entry *entry, struct sk_buff *skb)
{
	struct kdtls_flow_entry *next;
	struct sk_buff *clone;

	for (; unlikely(next = kdtls_flow_next(entry)); entry = next) {
		clone = skb_clone(skb, GFP_ATOMIC);
		if (clone)
			deliver(kdtls_entry_sk(entry), clone);
	}
	deliver(kdtls_entry_sk(entry), skb);
}

static bool take_hello(struct kdtls_sock *listener, const struct kdtls_flow *flow,
		       struct sk_buff *skb)
{
	unsigned int len = min(skb->len, kdtls_skb_cb(skb)->datagram_len);
	u8 start[KDTLS_HELLO_SNIFF_LEN];
	struct kdtls_hello_id id = {};
	const u8 *random;

	if (!device_matches(listener, skb) ||
	    skb_copy_bits(skb, 0, start, min_t(unsigned int, len, sizeof(start))) ||
	    !kdtls_hello_sniff(start, len, &random))
		return false;

	if (random) {
		id.known = true;
		memcpy(id.random, random, sizeof(id.random));
	}
	kdtls_listener_offer(listener, flow, &id, skb);
	return true;
}

void kdtls_demux(struct kdtls_tunnel *tunnel, struct sk_buff *skb)
{
	struct kdtls_flow flow = { .tunnel = tunnel };
	struct kdtls_flow_entry *entry = NULL;
	const u8 *first;
	u8 copy;

	first = skb_header_pointer(skb, 0, 1, &copy);
	if (unlikely(!first || !read_headers(skb, &flow)))
		goto junk;
	if (unlikely(*first == KDTLS_HANDSHAKE) && tunnel->listener &&
	    take_hello(tunnel->listener, &flow, skb))
		return;

	entry = kdtls_flow_first(KDTLS_CONNECTIONS, &flow);
	if (unlikely(!entry))
		goto junk;
	/* A batch's first byte says nothing of its other datagrams. */
	if (unlikely(!kdtls_is_unified(*first) && !kdtls_is_classic(*first) && !is_batch(skb)))
		goto junk;
	deliver_all(entry, skb);
	return;

junk:
	if (entry)
		kdtls_count(kdtls_entry_sk(entry), DTLS_STAT_RX_JUNK, 1);
	else
		kdtls_net_count(tunnel->net, DTLS_STAT_RX_JUNK, 1);
	kfree_skb(skb);
}
