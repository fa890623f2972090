/* SPDX-License-Identifier: GPL-2.0-only */
/* The metadata and control block of a received packet. */
#ifndef _KDTLS_BASE_PACKET_H
#define _KDTLS_BASE_PACKET_H

#include <linux/skbuff.h>

/**
 * struct kdtls_rx_meta - a packet's metadata, kept with its records for control messages
 * @stamp: its receive timestamp, if timestamps are enabled
 * @mark: its mark
 * @priority: its priority
 * @ifindex: its device
 * @tos: its TOS or traffic class
 * @ttl: its TTL or hop limit
 * @in_vrf: its skb_iif is a VRF that is part of its flow
 */
struct kdtls_rx_meta {
	ktime_t stamp;
	u32 mark;
	u32 priority;
	int ifindex;
	u8 tos;
	u8 ttl;
	bool in_vrf;
};

/**
 * struct kdtls_skb_cb - the control block of a packet that waits to be decrypted
 * @meta: is copied to each of its records
 * @arrival: when it was queued, in jiffies
 * @datagram_len: of each datagram in it; the last may be shorter
 * @resume: the offset of its first unprocessed record
 * @is_copy: it is a listener's clone, and earns no anti-amplification credit
 */
struct kdtls_skb_cb {
	struct kdtls_rx_meta meta;
	unsigned long arrival;
	unsigned int datagram_len;
	unsigned int resume;
	bool is_copy;
};

static inline struct kdtls_skb_cb *kdtls_skb_cb(const struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct kdtls_skb_cb) > sizeof(skb->cb));
	return (struct kdtls_skb_cb *)skb->cb;
}

#endif /* _KDTLS_BASE_PACKET_H */
