// SPDX-License-Identifier: GPL-2.0-only
/*
 * What a network card would do: segmentation and checksums. Each segment is built where
 * it will be sealed, and summed as it is copied, so a packet's bytes are read only once.
 */
#include <linux/if_vlan.h>
#include <net/ip.h>
#include <net/tcp.h>

#include "device.h"

#define MAX_HEADERS 192

/**
 * struct cutter - a TCP GSO packet that is being cut up
 * @skb: the packet
 * @tcp: in @bytes
 * @network: where the IP header is in @headers
 * @header_len: of all of them
 * @pseudo_sum: of the pseudo-header, without a length
 * @headers: in @bytes: the next segment's. A record's content is not aligned, and these are
 * @bytes: the room for them
 */
struct cutter {
	const struct sk_buff *skb;
	struct tcphdr *tcp;
	unsigned int network;
	unsigned int header_len;
	__wsum pseudo_sum;
	u8 *headers;
	u8 bytes[MAX_HEADERS + 2] __aligned(4);
};

/* Returns the length of a GSO packet's headers, or 0 if they are not as they should be. */
static unsigned int tcp_headers_len(const struct sk_buff *skb)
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

/* Not by gso_segs, which is 0 in a packet from a tap. */
static bool can_cut(const struct sk_buff *skb)
{
	unsigned int header_len = tcp_headers_len(skb);

	return header_len &&
	       skb->len - header_len <= KDTLS_GSO_SEGMENTS * skb_shinfo(skb)->gso_size;
}

/* The stack segments what we cannot. */
netdev_features_t kdtls_cut_features(struct sk_buff *skb, struct net_device *dev,
				     netdev_features_t features)
{
	if (skb_is_gso(skb) && !can_cut(skb))
		features &= ~NETIF_F_GSO_MASK;
	return vlan_features_check(skb, features);
}

/* Returns the length of the longest packet that @skb stands for. */
unsigned int kdtls_cut_longest(const struct sk_buff *skb)
{
	if (!skb_is_gso(skb))
		return skb->len;
	return min(skb->len, tcp_headers_len(skb) + skb_shinfo(skb)->gso_size);
}

/* Returns the place for a packet of @len bytes, behind any type. */
static u8 *reserve(struct kdtls_peer *peer, struct kdtls_slot *slot, unsigned int len, bool last)
{
	u8 *content = kdtls_batch_reserve(peer->dsk, slot, peer->type_len + len, last);

	if (!IS_ERR(content) && peer->type_len)
		*content++ = peer->data_type;
	return content;
}

static int copy_whole(struct kdtls_peer *peer, const struct sk_buff *skb, bool last)
{
	bool needs_sum = skb->ip_summed == CHECKSUM_PARTIAL;
	int start = needs_sum ? skb_checksum_start_offset(skb) : skb->len;
	struct kdtls_slot slot;
	__sum16 sum;
	u8 *packet;

	if (needs_sum && unlikely(start < 0 || start + skb->csum_offset + sizeof(sum) > skb->len))
		return -EINVAL;
	packet = reserve(peer, &slot, skb->len, last);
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

static bool is_ipv4(const struct cutter *cutter)
{
	return kdtls_queued(cutter->skb)->inner.protocol == htons(ETH_P_IP);
}

static bool cutter_init(struct cutter *cutter, const struct sk_buff *skb)
{
	const struct kdtls_inner *inner = &kdtls_queued(skb)->inner;
	unsigned int start = skb_checksum_start_offset(skb), ip_len;

	cutter->skb = skb;
	cutter->network = inner->offset;
	cutter->header_len = tcp_headers_len(skb);
	if (!cutter->header_len || (!is_ipv4(cutter) && inner->protocol != htons(ETH_P_IPV6)))
		return false;
	cutter->headers = cutter->bytes + inner->offset % 4;
	skb_copy_bits(skb, 0, cutter->headers, cutter->header_len);

	/* Judged by the copy, and by its own length, which nobody else can change. */
	if (start < inner->offset + sizeof(struct iphdr) || (start - inner->offset) % 4 ||
	    start + sizeof(struct tcphdr) > cutter->header_len)
		return false;
	ip_len = is_ipv4(cutter) ? ((struct iphdr *)(cutter->headers + inner->offset))->ihl * 4 :
				   sizeof(struct ipv6hdr);
	if (ip_len < sizeof(struct iphdr) || start < inner->offset + ip_len)
		return false;

	cutter->tcp = (struct tcphdr *)(cutter->headers + start);
	cutter->pseudo_sum = csum_sub(csum_unfold(cutter->tcp->check),
				      (__force __wsum)htonl(skb->len - start));
	return true;
}

static void finish_headers(struct cutter *cutter, unsigned int payload_len, __wsum payload_sum)
{
	unsigned int tcp_len = cutter->headers + cutter->header_len - (u8 *)cutter->tcp;
	unsigned int ip_len = cutter->header_len - cutter->network + payload_len;
	void *network = cutter->headers + cutter->network;
	__wsum sum = csum_add(cutter->pseudo_sum, (__force __wsum)htonl(tcp_len + payload_len));

	if (is_ipv4(cutter)) {
		struct iphdr *ip = network;

		ip->tot_len = htons(ip_len);
		ip_send_check(ip);
	} else {
		struct ipv6hdr *ip = network;

		ip->payload_len = htons(ip_len - sizeof(*ip));
	}
	cutter->tcp->check = 0;
	cutter->tcp->check =
		csum_fold(csum_partial(cutter->tcp, tcp_len, csum_add(sum, payload_sum)));
}

static void advance_headers(struct cutter *cutter, unsigned int payload_len)
{
	if (is_ipv4(cutter))
		be16_add_cpu(&((struct iphdr *)(cutter->headers + cutter->network))->id, 1);
	be32_add_cpu(&cutter->tcp->seq, payload_len);
	cutter->tcp->cwr = 0;
}

static int copy_segments(struct kdtls_peer *peer, const struct sk_buff *skb, unsigned int *bytes)
{
	unsigned int offset, len, count = 0;
	struct kdtls_slot slot;
	struct cutter cutter;
	__be32 last_flags;
	u8 *packet;
	int err;

	if (unlikely(!cutter_init(&cutter, skb)))
		return -EINVAL;
	last_flags = tcp_flag_word(cutter.tcp) & (TCP_FLAG_FIN | TCP_FLAG_PSH);
	tcp_flag_word(cutter.tcp) &= ~last_flags;

	for (offset = cutter.header_len; offset < skb->len; offset += len, count++) {
		len = min_t(unsigned int, skb_shinfo(skb)->gso_size, skb->len - offset);
		packet = reserve(peer, &slot, cutter.header_len + len, false);
		if (IS_ERR(packet))
			return PTR_ERR(packet);
		if (offset + len == skb->len)
			tcp_flag_word(cutter.tcp) |= last_flags;
		finish_headers(&cutter, len,
			       skb_copy_and_csum_bits(skb, offset, packet + cutter.header_len,
						      len));
		memcpy(packet, cutter.headers, cutter.header_len);
		err = kdtls_batch_commit(peer->dsk, &slot);
		if (unlikely(err))
			return err;
		advance_headers(&cutter, len);
	}
	*bytes += (count - 1) * cutter.header_len;
	return count;
}

/* Adds @skb to the open batch, and its size to *@bytes. Returns how many records that took. */
int kdtls_cut(struct kdtls_peer *peer, const struct sk_buff *skb, bool last, unsigned int *bytes)
{
	u8 byte;
	int ret;

	lockdep_assert_held(&peer->dsk->tx.lock);

	/* Pages in a device's memory cannot be read, and a copy that sums would not say so. */
	if (unlikely(skb_copy_bits(skb, skb->len - 1, &byte, 1)))
		return -EFAULT;
	ret = skb_is_gso(skb) ? copy_segments(peer, skb, bytes) : copy_whole(peer, skb, last);
	if (likely(ret > 0))
		*bytes += skb->len;
	return ret;
}
