// SPDX-License-Identifier: GPL-2.0-only
/* Finding the socket for a received UDP packet. Nothing here is authenticated. */
#include <linux/ip.h>
#include <net/busy_poll.h>
#include <net/dsfield.h>

#include "base/drop.h"
#include "sock.h"
#include "udp/cid_table.h"
#include "udp/demux.h"
#include "udp/flow_table.h"
#include "udp/port.h"
#include "udp/reuseport.h"
#include "upcalls.h"

/**
 * struct kdtls_demux_ctx - the packet that is being demultiplexed
 * @flow: its addresses
 * @udp: the UDP socket that received it
 */
struct kdtls_demux_ctx {
	struct kdtls_flow flow;
	const struct sock *udp;
};

/**
 * struct kdtls_demux_key - the bytes of a datagram that decide its socket
 * @first: its first byte, or 0 if it is empty
 * @cid: NULL unless it has a connection ID of the port's length
 * @copy: for bytes that are not in the packet's linear part
 */
struct kdtls_demux_key {
	u8 first;
	const u8 *cid;
	u8 copy[DTLS_MAX_RX_CID];
};

static __always_inline void kdtls_demux_read_key(const struct sk_buff *skb, unsigned int offset,
						 u8 cid_len, struct kdtls_demux_key *key)
{
	const u8 *first = skb_header_pointer(skb, offset, 1, key->copy);
	unsigned int at;

	key->first = first ? *first : 0;
	at = cid_len ? kdtls_cid_offset(key->first) : 0;
	key->cid = at ? skb_header_pointer(skb, offset + at, cid_len, key->copy) : NULL;
}

/* Other kinds of GSO packet, as from a virtual machine, are one datagram. */
static unsigned int kdtls_demux_datagram_len(const struct sk_buff *skb)
{
	if (skb_is_gso(skb) && (skb_shinfo(skb)->gso_type & SKB_GSO_UDP_L4))
		return skb_shinfo(skb)->gso_size;
	return skb->len;
}

static bool kdtls_demux_is_gro(const struct sk_buff *skb)
{
	return kdtls_skb_cb(skb)->datagram_len < skb->len;
}

/* Fills in @flow and the control block. Returns false if a reply would be impossible. */
static bool kdtls_demux_read_headers(struct sk_buff *skb, struct kdtls_flow *flow)
{
	struct kdtls_rx_meta meta = { .stamp = skb->tstamp,
				      .mark = skb->mark,
				      .priority = skb->priority };
	struct kdtls_skb_cb *cb = kdtls_skb_cb(skb);
	bool unicast;

	if (ip_hdr(skb)->version == 4) {
		const struct iphdr *ip = ip_hdr(skb);

		/* UDP has worked it out for IP_PKTINFO, unless an adopted socket queued @skb. */
		meta.ifindex = PKTINFO_SKB_CB(skb)->ipi_ifindex ?: skb->skb_iif;
		meta.in_vrf = kdtls_port_separates_vrf(flow->port, skb, true);
		meta.tos = ip->tos;
		meta.ttl = ip->ttl;
		unicast = !ipv4_is_multicast(ip->daddr) && !ipv4_is_lbcast(ip->daddr);
	} else {
		const struct ipv6hdr *ip = ipv6_hdr(skb);

		/* In a VRF this is the real device, which a link-local peer needs. */
		meta.ifindex = IP6CB(skb)->iif;
		meta.in_vrf = kdtls_port_separates_vrf(flow->port, skb, false);
		meta.tos = ipv6_get_dsfield(ip);
		meta.ttl = ip->hop_limit;
		/* A mapped address on the wire would pass for an IPv4 peer. */
		unicast = !ipv6_addr_is_multicast(&ip->daddr) && !ipv6_addr_v4mapped(&ip->saddr);
	}
	cb->meta = meta;
	kdtls_flow_from_skb(skb, meta.ifindex, flow);

	cb->arrival = jiffies;
	cb->resume = 0;
	cb->is_copy = false;
	cb->datagram_len = kdtls_demux_datagram_len(skb);
	return unicast && flow->peer_port && skb->pkt_type != PACKET_BROADCAST;
}

static void kdtls_demux_drop(const struct kdtls_demux_ctx *ctx, struct sk_buff *skb,
			     enum dtls_stat reason)
{
	kdtls_drop_count_net(ctx->flow.port->net, reason, skb->len);
	kfree_skb_reason(skb, SKB_DROP_REASON_NO_SOCKET);
}

/* The UDP socket filters by device, unless SO_BINDTODEVICE was set after it became shared. */
static bool kdtls_demux_drop_if_wrong_device(struct kdtls_sock *dsk,
					     const struct kdtls_demux_ctx *ctx, struct sk_buff *skb)
{
	int bound = READ_ONCE(dsk->inet.sk.sk_bound_dev_if);

	if (likely(!bound) || bound == kdtls_skb_cb(skb)->meta.ifindex || bound == skb->skb_iif ||
	    bound == READ_ONCE(ctx->udp->sk_bound_dev_if))
		return false;
	kdtls_drop_skb(dsk, DTLS_STAT_RX_WRONG_DEVICE, skb);
	return true;
}

static void kdtls_demux_deliver(struct kdtls_sock *dsk, const struct kdtls_demux_ctx *ctx,
				struct sk_buff *skb)
{
	if (kdtls_demux_drop_if_wrong_device(dsk, ctx, skb))
		return;
	sk_mark_napi_id(&dsk->inet.sk, skb);
	sk_incoming_cpu_update(&dsk->inet.sk);
	kdtls_rx_enqueue(dsk, skb);
}

/*
 * A flow has several sockets while a peer reconnects. Only decryption can tell which one a
 * record is for, so each gets a clone.
 */
static void kdtls_demux_deliver_all(struct kdtls_flow_entry *entry,
				    const struct kdtls_demux_ctx *ctx, struct sk_buff *skb)
{
	struct kdtls_flow_entry *next;
	struct sk_buff *clone;

	for (; unlikely(next = kdtls_flow_next(entry)); entry = next) {
		/* An entry that has just migrated links into its new flow's list. */
		if (!kdtls_flow_equal(&next->flow, &ctx->flow))
			break;
		clone = skb_clone(skb, GFP_ATOMIC);
		if (clone)
			kdtls_demux_deliver(kdtls_entry_sk(entry), ctx, clone);
		else
			kdtls_drop_count(kdtls_entry_sk(entry), DTLS_STAT_RX_QUEUE_DROPS, skb->len);
	}
	kdtls_demux_deliver(kdtls_entry_sk(entry), ctx, skb);
}

static noinline bool kdtls_demux_hello(const struct kdtls_demux_ctx *ctx, struct sk_buff *skb)
{
	unsigned int len = min(skb->len, kdtls_skb_cb(skb)->datagram_len);
	u8 start[KDTLS_HELLO_SNIFF_LEN];
	struct kdtls_hello_id id = {};
	struct kdtls_sock *listener;
	const u8 *random;

	if (skb_copy_bits(skb, 0, start, min_t(unsigned int, len, sizeof(start))) ||
	    !kdtls_hello_sniff(start, len, &random))
		return false;
	listener = kdtls_reuseport_select(&ctx->flow, KDTLS_GROUP_LISTENERS);
	if (!listener)
		return false;

	if (random) {
		id.known = true;
		memcpy(id.random, random, sizeof(id.random));
	}
	if (!kdtls_demux_drop_if_wrong_device(listener, ctx, skb))
		kdtls_backlog_enqueue(listener, &ctx->flow, &id, skb);
	return true;
}

static noinline bool kdtls_demux_cleartext(const struct kdtls_demux_ctx *ctx, struct sk_buff *skb)
{
	struct kdtls_sock *dsk = kdtls_reuseport_select(&ctx->flow, KDTLS_GROUP_CLEARTEXT);

	if (dsk && !kdtls_demux_drop_if_wrong_device(dsk, ctx, skb))
		kdtls_cleartext_enqueue(dsk, skb);
	return dsk;
}

/* Consumes one datagram, or a GRO batch whose datagrams all go to one socket. */
static __always_inline void kdtls_demux_packet(const struct kdtls_demux_ctx *ctx,
					       struct sk_buff *skb, u8 cid_len)
{
	struct kdtls_flow_entry *entry;
	struct kdtls_demux_key key __kdtls_uninitialized;
	struct kdtls_sock *dsk;
	bool is_junk;

	kdtls_demux_read_key(skb, 0, cid_len, &key);
	if (key.cid) {
		dsk = kdtls_cid_owner(ctx->flow.port, key.cid, cid_len);
		/* A handshake is found only by its addresses, since its packets earn it credit. */
		if (likely(dsk && kdtls_is_established(dsk))) {
			kdtls_demux_deliver(dsk, ctx, skb);
			return;
		}
	}
	if (unlikely(key.first == KDTLS_HANDSHAKE) && kdtls_demux_hello(ctx, skb))
		return;
	/* A batch's first byte says nothing of its other datagrams. */
	is_junk = !kdtls_is_dtls(key.first) && !kdtls_demux_is_gro(skb);
	if (unlikely(is_junk) && kdtls_demux_cleartext(ctx, skb))
		return;

	entry = kdtls_flow_first(KDTLS_CONNECTIONS, &ctx->flow);
	if (likely(entry && !is_junk))
		kdtls_demux_deliver_all(entry, ctx, skb);
	else if (entry)
		kdtls_drop_skb(kdtls_entry_sk(entry), DTLS_STAT_RX_JUNK, skb);
	else if (!kdtls_is_dtls(key.first))
		kdtls_demux_drop(ctx, skb, DTLS_STAT_RX_JUNK);
	else
		kdtls_demux_drop(ctx, skb,
				 key.cid ? DTLS_STAT_RX_UNKNOWN_CID : DTLS_STAT_RX_NO_CONNECTION);
}

/* The same for the datagrams of a batch, in order, without walking its parts from the start. */
static void kdtls_demux_read_next_key(struct skb_seq_state *batch, unsigned int offset, u8 cid_len,
				      struct kdtls_demux_key *key)
{
	unsigned int at;
	const u8 *bytes;

	if (unlikely(skb_seq_read(offset, &bytes, batch) < KDTLS_MAX_CID_OFFSET + cid_len)) {
		kdtls_demux_read_key(batch->root_skb, offset, cid_len, key);
		return;
	}
	key->first = *bytes;
	at = cid_len ? kdtls_cid_offset(key->first) : 0;
	key->cid = at ? bytes + at : NULL;
}

/* GRO merges by addresses and size, so one batch may hold datagrams for several sockets. */
static noinline bool kdtls_demux_is_mixed(const struct kdtls_port *port, struct sk_buff *skb,
					  u8 cid_len)
{
	unsigned int step = kdtls_skb_cb(skb)->datagram_len, offset;
	struct kdtls_demux_key first, key;
	struct skb_seq_state batch;

	if (!cid_len && hlist_empty(&port->groups[KDTLS_GROUP_CLEARTEXT]))
		return false;

	kdtls_demux_read_key(skb, 0, cid_len, &first);
	if (!kdtls_is_dtls(first.first))
		return true;
	skb_prepare_seq_read(skb, 0, skb->len, &batch);
	for (offset = step; offset < skb->len; offset += step) {
		kdtls_demux_read_next_key(&batch, offset, cid_len, &key);
		if (!kdtls_is_dtls(key.first) || !key.cid != !first.cid ||
		    (key.cid && memcmp(key.cid, first.cid, cid_len)))
			break;
	}
	skb_abort_seq_read(&batch);
	return offset < skb->len;
}

/* A copy, since a clone would be charged for the whole batch. */
static struct sk_buff *kdtls_demux_copy_segment(const struct sk_buff *batch, unsigned int offset,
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
	skb->skb_iif = batch->skb_iif;
	*kdtls_skb_cb(skb) = *kdtls_skb_cb(batch);
	return skb;
}

static noinline void kdtls_demux_segments(const struct kdtls_demux_ctx *ctx, struct sk_buff *batch,
					  u8 cid_len)
{
	unsigned int offset, len;
	struct sk_buff *skb;

	for (offset = 0; offset < batch->len; offset += len) {
		len = min(kdtls_skb_cb(batch)->datagram_len, batch->len - offset);
		skb = kdtls_demux_copy_segment(batch, offset, len);
		if (skb)
			kdtls_demux_packet(ctx, skb, cid_len);
		else
			kdtls_drop_count_net(ctx->flow.port->net, DTLS_STAT_RX_QUEUE_DROPS, len);
	}
	consume_skb(batch);
}

void kdtls_demux_skb(struct sock *udp, struct kdtls_port *port, struct sk_buff *skb)
{
	struct kdtls_demux_ctx ctx = { .flow.port = port, .udp = udp };
	u8 cid_len = READ_ONCE(port->cid_len);

	if (unlikely(!kdtls_demux_read_headers(skb, &ctx.flow)))
		kdtls_demux_drop(&ctx, skb, DTLS_STAT_RX_BAD_ADDRESS);
	else if (kdtls_demux_is_gro(skb) && unlikely(kdtls_demux_is_mixed(port, skb, cid_len)))
		kdtls_demux_segments(&ctx, skb, cid_len);
	else
		kdtls_demux_packet(&ctx, skb, cid_len);
}
