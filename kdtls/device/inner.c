// SPDX-License-Identifier: GPL-2.0-only
/* Parses the headers of an inner packet. They come from a peer or a packet socket: untrusted. */
#include <linux/if_vlan.h>
#include <net/dsfield.h>
#include <net/inet_ecn.h>

#include "device/device.h"

#define MAX_VLAN_TAGS 8

static bool kdtls_packet_parse_ethernet(struct sk_buff *skb, struct kdtls_packet_info *inner)
{
	for (inner->offset = ETH_HLEN; inner->offset <= ETH_HLEN + MAX_VLAN_TAGS * VLAN_HLEN;
	     inner->offset += VLAN_HLEN) {
		if (!pskb_may_pull(skb, inner->offset))
			return false;
		memcpy(&inner->protocol, skb->data + inner->offset - ETH_TLEN, ETH_TLEN);
		if (!eth_type_vlan(inner->protocol))
			return true;
	}
	return false;
}

static bool kdtls_packet_parse_ip_version(struct sk_buff *skb, struct kdtls_packet_info *inner)
{
	if (!pskb_may_pull(skb, 1))
		return false;
	inner->offset = 0;
	inner->protocol = htons(*skb->data >> 4 == 4 ? ETH_P_IP : ETH_P_IPV6);
	return true;
}

static bool kdtls_packet_parse_ipv4(struct sk_buff *skb, struct kdtls_packet_info *inner)
{
	const struct iphdr *ip;

	if (!pskb_may_pull(skb, inner->offset + sizeof(*ip)))
		return false;
	ip = ip_hdr(skb);
	inner->ecn = ip->tos & INET_ECN_MASK;
	return ip->version == 4 && ip->ihl >= sizeof(*ip) / 4 &&
	       ntohs(ip->tot_len) >= ip->ihl * 4 && ntohs(ip->tot_len) <= skb->len - inner->offset;
}

static bool kdtls_packet_parse_ipv6(struct sk_buff *skb, struct kdtls_packet_info *inner)
{
	const struct ipv6hdr *ip;

	if (!pskb_may_pull(skb, inner->offset + sizeof(*ip)))
		return false;
	ip = ipv6_hdr(skb);
	inner->ecn = ipv6_get_dsfield(ip) & INET_ECN_MASK;
	return ip->version == 6 && sizeof(*ip) + ntohs(ip->payload_len) <= skb->len - inner->offset;
}

/*
 * Returns whether the packet at skb->data is well formed. If so, its network header is set after
 * any VLAN tags, and the fixed part of an IP header is in the linear area.
 */
bool kdtls_packet_parse(struct sk_buff *skb, bool ethernet, struct kdtls_packet_info *inner)
{
	if (!(ethernet ? kdtls_packet_parse_ethernet(skb, inner) :
			 kdtls_packet_parse_ip_version(skb, inner)))
		return false;
	skb_reset_mac_header(skb);
	skb_set_network_header(skb, inner->offset);
	inner->ecn = INET_ECN_NOT_ECT;
	if (inner->protocol == htons(ETH_P_IP))
		return kdtls_packet_parse_ipv4(skb, inner);
	return inner->protocol != htons(ETH_P_IPV6) || kdtls_packet_parse_ipv6(skb, inner);
}
