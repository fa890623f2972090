// SPDX-License-Identifier: GPL-2.0-only
/*
 * TCP segmentation and checksum offload, in software. Each segment is built where it will be
 * encrypted, and checksummed while it is copied, so a packet's bytes are read only once.
 */
#include <linux/if_vlan.h>
#include <net/ip.h>
#include <net/tcp.h>

#include "device/device.h"
#include "tx/batch.h"

#define MAX_HEADERS 192

/**
 * struct kdtls_tso - the state of segmenting one TCP GSO packet
 * @skb: the packet
 * @tcp: the TCP header in @headers
 * @network_offset: of the IP header in @headers
 * @header_len: of all headers, up to the TCP payload
 * @pseudo_sum: the checksum of the pseudo-header, without the length
 * @headers: the next segment's, built in @bytes because a record's payload is not aligned
 * @bytes: storage for @headers
 */
struct kdtls_tso {
	const struct sk_buff *skb;
	struct tcphdr *tcp;
	unsigned int network_offset;
	unsigned int header_len;
	__wsum pseudo_sum;
	u8 *headers;
	u8 bytes[MAX_HEADERS + 2] __aligned(4);
};

/* Returns the length of a TCP GSO packet's headers, or 0 if they are malformed or too long. */
static unsigned int kdtls_tso_header_len(const struct sk_buff *skb)
{
	int start = skb_checksum_start_offset(skb);
	const struct tcphdr *tcp;
	struct tcphdr copy;
	unsigned int len;

	if (skb->ip_summed != CHECKSUM_PARTIAL || start < 0 ||
	    skb->csum_offset != offsetof(struct tcphdr, check) || skb->len > U16_MAX)
		return 0;
	tcp = skb_header_pointer(skb, start, sizeof(*tcp), &copy);
	if (!tcp || __tcp_hdrlen(tcp) < sizeof(*tcp))
		return 0;
	len = start + __tcp_hdrlen(tcp);
	return len <= MAX_HEADERS && len < skb->len ? len : 0;
}

/* Does not use gso_segs, which is 0 in a packet from a tap device. */
static bool kdtls_tso_can_segment(const struct sk_buff *skb)
{
	unsigned int header_len = kdtls_tso_header_len(skb);

	return header_len &&
	       skb->len - header_len <= KDTLS_GSO_SEGMENTS * skb_shinfo(skb)->gso_size;
}

/* Leaves to the stack's GSO any packet that we cannot segment. */
netdev_features_t kdtls_tso_features_check(struct sk_buff *skb, struct net_device *dev,
					   netdev_features_t features)
{
	if (skb_is_gso(skb) && !kdtls_tso_can_segment(skb))
		features &= ~NETIF_F_GSO_MASK;
	return vlan_features_check(skb, features);
}

/* Returns the length of @skb's longest segment, with its headers. */
unsigned int kdtls_tso_max_segment_len(const struct sk_buff *skb)
{
	if (!skb_is_gso(skb))
		return skb->len;
	return min(skb->len, kdtls_tso_header_len(skb) + skb_shinfo(skb)->gso_size);
}

/* Reserves a record, writes any type byte, and returns where the packet's @len bytes go. */
static u8 *kdtls_tso_reserve(struct kdtls_device_peer *peer, struct kdtls_slot *slot,
			     unsigned int len, bool last)
{
	u8 *content = kdtls_batch_reserve(peer->dsk, slot, peer->type_len + len, last);

	if (!IS_ERR(content) && peer->type_len)
		*content++ = peer->data_type;
	return content;
}

static int kdtls_tso_copy_packet(struct kdtls_device_peer *peer, const struct sk_buff *skb,
				 bool last)
{
	bool needs_sum = skb->ip_summed == CHECKSUM_PARTIAL;
	int start = needs_sum ? skb_checksum_start_offset(skb) : skb->len;
	struct kdtls_slot slot;
	__sum16 sum;
	u8 *packet;

	if (needs_sum && unlikely(start < 0 || start + skb->csum_offset + sizeof(sum) > skb->len))
		return -EINVAL;
	packet = kdtls_tso_reserve(peer, &slot, skb->len, last);
	if (IS_ERR(packet))
		return PTR_ERR(packet);

	skb_copy_bits(skb, 0, packet, start);
	if (needs_sum) {
		sum = csum_fold(
			skb_copy_and_csum_bits(skb, start, packet + start, skb->len - start));
		sum = sum ?: CSUM_MANGLED_0;
		memcpy(packet + start + skb->csum_offset, &sum, sizeof(sum));
	}
	return kdtls_batch_commit(peer->dsk, &slot) ?: 1;
}

static bool kdtls_tso_is_ipv4(const struct kdtls_tso *tso)
{
	return kdtls_xmit_cb(tso->skb)->inner.protocol == htons(ETH_P_IP);
}

static bool kdtls_tso_init(struct kdtls_tso *tso, const struct sk_buff *skb)
{
	const struct kdtls_packet_info *inner = &kdtls_xmit_cb(skb)->inner;
	unsigned int start = skb_checksum_start_offset(skb), ip_len;

	tso->skb = skb;
	tso->network_offset = inner->offset;
	tso->header_len = kdtls_tso_header_len(skb);
	if (!tso->header_len || (!kdtls_tso_is_ipv4(tso) && inner->protocol != htons(ETH_P_IPV6)))
		return false;
	tso->headers = tso->bytes + inner->offset % 4;
	skb_copy_bits(skb, 0, tso->headers, tso->header_len);

	/* Validate our copy of the headers, since the packet's own pages can still change. */
	if (start < inner->offset + sizeof(struct iphdr) || (start - inner->offset) % 4 ||
	    start + sizeof(struct tcphdr) > tso->header_len)
		return false;
	ip_len = kdtls_tso_is_ipv4(tso) ?
			 ((struct iphdr *)(tso->headers + inner->offset))->ihl * 4 :
			 sizeof(struct ipv6hdr);
	if (ip_len < sizeof(struct iphdr) || start < inner->offset + ip_len)
		return false;

	tso->tcp = (struct tcphdr *)(tso->headers + start);
	tso->pseudo_sum = csum_sub(csum_unfold(tso->tcp->check),
				   (__force __wsum)htonl(skb->len - start));
	return true;
}

static void kdtls_tso_finish_headers(struct kdtls_tso *tso, unsigned int payload_len,
				     __wsum payload_sum)
{
	unsigned int tcp_len = tso->headers + tso->header_len - (u8 *)tso->tcp;
	unsigned int ip_len = tso->header_len - tso->network_offset + payload_len;
	void *network = tso->headers + tso->network_offset;
	__wsum sum = csum_add(tso->pseudo_sum, (__force __wsum)htonl(tcp_len + payload_len));

	if (kdtls_tso_is_ipv4(tso)) {
		struct iphdr *ip = network;

		ip->tot_len = htons(ip_len);
		ip_send_check(ip);
	} else {
		struct ipv6hdr *ip = network;

		ip->payload_len = htons(ip_len - sizeof(*ip));
	}
	tso->tcp->check = 0;
	tso->tcp->check = csum_fold(csum_partial(tso->tcp, tcp_len, csum_add(sum, payload_sum)));
}

static void kdtls_tso_advance_headers(struct kdtls_tso *tso, unsigned int payload_len)
{
	if (kdtls_tso_is_ipv4(tso))
		be16_add_cpu(&((struct iphdr *)(tso->headers + tso->network_offset))->id, 1);
	be32_add_cpu(&tso->tcp->seq, payload_len);
	tso->tcp->cwr = 0;
}

static int kdtls_tso_copy_segments(struct kdtls_device_peer *peer, const struct sk_buff *skb,
				   unsigned int *bytes)
{
	unsigned int offset, len, count = 0;
	struct kdtls_slot slot;
	struct kdtls_tso tso;
	__be32 last_flags;
	u8 *packet;
	int err;

	if (unlikely(!kdtls_tso_init(&tso, skb)))
		return -EINVAL;
	last_flags = tcp_flag_word(tso.tcp) & (TCP_FLAG_FIN | TCP_FLAG_PSH);
	tcp_flag_word(tso.tcp) &= ~last_flags;

	for (offset = tso.header_len; offset < skb->len; offset += len, count++) {
		len = min_t(unsigned int, skb_shinfo(skb)->gso_size, skb->len - offset);
		packet = kdtls_tso_reserve(peer, &slot, tso.header_len + len, false);
		if (IS_ERR(packet))
			return PTR_ERR(packet);
		if (offset + len == skb->len)
			tcp_flag_word(tso.tcp) |= last_flags;
		kdtls_tso_finish_headers(&tso, len,
					 skb_copy_and_csum_bits(skb, offset,
								packet + tso.header_len, len));
		memcpy(packet, tso.headers, tso.header_len);
		err = kdtls_batch_commit(peer->dsk, &slot);
		if (unlikely(err))
			return err;
		kdtls_tso_advance_headers(&tso, len);
	}
	*bytes += (count - 1) * tso.header_len;
	return count;
}

/* Adds @skb to the open batch, and its size to *@bytes. Returns the number of records. */
int kdtls_tso_segment(struct kdtls_device_peer *peer, const struct sk_buff *skb, bool last,
		      unsigned int *bytes)
{
	u8 byte;
	int ret;

	kdtls_assert_owned(&peer->dsk->tx);

	/* Device memory is unreadable, and skb_copy_and_csum_bits() would not report that. */
	if (unlikely(skb_copy_bits(skb, skb->len - 1, &byte, 1)))
		return -EFAULT;
	ret = skb_is_gso(skb) ? kdtls_tso_copy_segments(peer, skb, bytes) :
				kdtls_tso_copy_packet(peer, skb, last);
	if (likely(ret > 0))
		*bytes += skb->len;
	return ret;
}
