// SPDX-License-Identifier: GPL-2.0-only
/* From a tunnel's packet to its socket. Nothing here is authenticated. */
#include <linux/ip.h>
#include <net/dsfield.h>

#include "cleartext.h"
#include "sock.h"
#include "tunnel.h"

/**
 * struct arrival - a packet on its way through here
 * @flow: its addresses
 * @udp: the socket that it came by
 */
struct arrival {
	struct kdtls_flow flow;
	const struct sock *udp;
};

/**
 * struct label - what the start of a datagram says of where it belongs
 * @first: its first byte, or 0 if it is empty
 * @cid: NULL unless it has a connection ID of the port's length
 * @copy: for bytes that are not in the packet's linear part
 */
struct label {
	u8 first;
	const u8 *cid;
	u8 copy[DTLS_MAX_RX_CID];
};

static __always_inline void read_label(const struct sk_buff *skb, unsigned int offset, u8 cid_len,
				       struct label *label)
{
	const u8 *first = skb_header_pointer(skb, offset, 1, label->copy);
	unsigned int at;

	label->first = first ? *first : 0;
	at = cid_len ? kdtls_cid_offset(label->first) : 0;
	label->cid = at ? skb_header_pointer(skb, offset + at, cid_len, label->copy) : NULL;
}

/* Other kinds of GSO packet, as from a virtual machine, are one datagram. */
static unsigned int datagram_len(const struct sk_buff *skb)
{
	if (skb_is_gso(skb) && (skb_shinfo(skb)->gso_type & SKB_GSO_UDP_L4))
		return skb_shinfo(skb)->gso_size;
	return skb->len;
}

static bool is_batch(const struct sk_buff *skb)
{
	return kdtls_skb_cb(skb)->datagram_len < skb->len;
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
	cb->datagram_len = datagram_len(skb);
	return unicast && flow->peer_port && skb->pkt_type != PACKET_BROADCAST;
}

static void drop(const struct arrival *arrival, struct sk_buff *skb, enum dtls_stat reason)
{
	kdtls_net_drop(arrival->flow.port->net, reason, skb->len);
	kfree_skb_reason(skb, SKB_DROP_REASON_NO_SOCKET);
}

/* The tunnel filters by device, unless SO_BINDTODEVICE came too late for that. */
static bool drop_if_wrong_device(struct kdtls_sock *dsk, const struct arrival *arrival,
				 struct sk_buff *skb)
{
	int bound = READ_ONCE(dsk->inet.sk.sk_bound_dev_if);

	if (likely(!bound) || bound == kdtls_skb_cb(skb)->origin.ifindex ||
	    bound == READ_ONCE(arrival->udp->sk_bound_dev_if))
		return false;
	kdtls_drop_packet(dsk, DTLS_STAT_RX_WRONG_DEVICE, skb);
	return true;
}

static void deliver(struct kdtls_sock *dsk, const struct arrival *arrival, struct sk_buff *skb)
{
	if (!drop_if_wrong_device(dsk, arrival, skb))
		kdtls_rx_enqueue(dsk, skb);
}

/*
 * A flow has several sockets while a peer connects anew. Only their keys can tell
 * whose a record is, so all get it.
 */
static void deliver_all(struct kdtls_flow_entry *entry, const struct arrival *arrival,
			struct sk_buff *skb)
{
	struct kdtls_flow_entry *next;
	struct sk_buff *clone;

	for (; unlikely(next = kdtls_flow_next(entry)); entry = next) {
		/* An entry that has just moved leads into its new flow's list. */
		if (!kdtls_same_flow(&next->flow, &arrival->flow))
			break;
		clone = skb_clone(skb, GFP_ATOMIC);
		if (clone)
			deliver(kdtls_entry_sk(entry), arrival, clone);
		else
			kdtls_drop(kdtls_entry_sk(entry), DTLS_STAT_RX_QUEUE_DROPS, skb->len);
	}
	deliver(kdtls_entry_sk(entry), arrival, skb);
}

static noinline bool take_hello(const struct arrival *arrival, struct sk_buff *skb)
{
	unsigned int len = min(skb->len, kdtls_skb_cb(skb)->datagram_len);
	u8 start[KDTLS_HELLO_SNIFF_LEN];
	struct kdtls_hello_id id = {};
	struct kdtls_sock *listener;
	const u8 *random;

	if (skb_copy_bits(skb, 0, start, min_t(unsigned int, len, sizeof(start))) ||
	    !kdtls_hello_sniff(start, len, &random))
		return false;
	listener = kdtls_service_pick(&arrival->flow, KDTLS_HELLO_SERVICE);
	if (!listener)
		return false;

	if (random) {
		id.known = true;
		memcpy(id.random, random, sizeof(id.random));
	}
	if (!drop_if_wrong_device(listener, arrival, skb))
		kdtls_listener_offer(listener, &arrival->flow, &id, skb);
	return true;
}

static noinline bool take_cleartext(const struct arrival *arrival, struct sk_buff *skb)
{
	struct kdtls_sock *dsk = kdtls_service_pick(&arrival->flow, KDTLS_CLEARTEXT_SERVICE);

	if (dsk && !drop_if_wrong_device(dsk, arrival, skb))
		kdtls_cleartext_enqueue(dsk, skb);
	return dsk;
}

/* Consumes a datagram, or a batch that all goes one way. */
static void route_packet(const struct arrival *arrival, struct sk_buff *skb, u8 cid_len)
{
	struct kdtls_flow_entry *entry;
	struct kdtls_sock *dsk;
	struct label label;
	bool is_junk;

	read_label(skb, 0, cid_len, &label);
	if (label.cid) {
		dsk = kdtls_cid_owner(arrival->flow.port, label.cid, cid_len);
		/* A handshake stays on its addresses, whose packets alone may earn it credit. */
		if (likely(dsk && kdtls_is_established(dsk))) {
			deliver(dsk, arrival, skb);
			return;
		}
	}
	if (unlikely(label.first == KDTLS_HANDSHAKE) && take_hello(arrival, skb))
		return;
	/* A batch's first byte says nothing of its other datagrams. */
	is_junk = !kdtls_is_dtls(label.first) && !is_batch(skb);
	if (unlikely(is_junk) && take_cleartext(arrival, skb))
		return;

	entry = kdtls_flow_first(KDTLS_CONNECTIONS, &arrival->flow);
	if (likely(entry && !is_junk))
		deliver_all(entry, arrival, skb);
	else if (entry)
		kdtls_drop_packet(kdtls_entry_sk(entry), DTLS_STAT_RX_JUNK, skb);
	else if (!kdtls_is_dtls(label.first))
		drop(arrival, skb, DTLS_STAT_RX_JUNK);
	else
		drop(arrival, skb,
		     label.cid ? DTLS_STAT_RX_UNKNOWN_CID : DTLS_STAT_RX_NO_CONNECTION);
}

/* GRO merges by addresses and size, whatever the datagrams hold. */
static noinline bool is_mixed(const struct kdtls_port *port, const struct sk_buff *skb, u8 cid_len)
{
	unsigned int step = kdtls_skb_cb(skb)->datagram_len, offset;
	struct label first, label;

	if (!cid_len && hlist_empty(&port->services[KDTLS_CLEARTEXT_SERVICE]))
		return false;

	read_label(skb, 0, cid_len, &first);
	if (!kdtls_is_dtls(first.first))
		return true;
	for (offset = step; offset < skb->len; offset += step) {
		read_label(skb, offset, cid_len, &label);
		if (!kdtls_is_dtls(label.first) || !label.cid != !first.cid ||
		    (label.cid && memcmp(label.cid, first.cid, cid_len)))
			return true;
	}
	return false;
}

/* A copy, since a clone would be charged for the whole batch. */
static struct sk_buff *cut_datagram(const struct sk_buff *batch, unsigned int offset,
				    unsigned int len)
{
	unsigned int headers = -skb_network_offset(batch);
	struct sk_buff *skb = alloc_skb(headers + len, GFP_ATOMIC | __GFP_NOWARN);

	if (!skb)
		return NULL;
	skb_put_data(skb, skb_network_header(batch), headers);
	skb_reset_network_header(skb);
	skb_set_transport_header(skb, skb_network_header_len(batch));
	__skb_pull(skb, headers);
	if (skb_copy_bits(batch, offset, skb_put(skb, len), len)) {
		kfree_skb(skb);
		return NULL;
	}
	*kdtls_skb_cb(skb) = *kdtls_skb_cb(batch);
	return skb;
}

static noinline void route_each(const struct arrival *arrival, struct sk_buff *batch, u8 cid_len)
{
	unsigned int offset, len;
	struct sk_buff *skb;

	for (offset = 0; offset < batch->len; offset += len) {
		len = min(kdtls_skb_cb(batch)->datagram_len, batch->len - offset);
		skb = cut_datagram(batch, offset, len);
		if (skb)
			route_packet(arrival, skb, cid_len);
		else
			kdtls_net_drop(arrival->flow.port->net, DTLS_STAT_RX_QUEUE_DROPS, len);
	}
	consume_skb(batch);
}

void kdtls_demux(struct sock *udp, struct kdtls_port *port, struct sk_buff *skb)
{
	struct arrival arrival = { .flow.port = port, .udp = udp };
	u8 cid_len = READ_ONCE(port->cid_len);

	if (unlikely(!read_headers(skb, &arrival.flow)))
		drop(&arrival, skb, DTLS_STAT_RX_BAD_ADDRESS);
	else if (is_batch(skb) && unlikely(is_mixed(port, skb, cid_len)))
		route_each(&arrival, skb, cid_len);
	else
		route_packet(&arrival, skb, cid_len);
}
