// SPDX-License-Identifier: GPL-2.0-only
/* Whether a peer may send a packet, which is then linear, or be sent one. All under RCU. */
#include <linux/etherdevice.h>
#include <linux/if_arp.h>
#include <net/addrconf.h>
#include <net/ip.h>
#include <net/ndisc.h>

#include "device.h"

#define DHCP_SERVER_PORT 67
#define DHCP_CLIENT_PORT 68
#define DHCPV6_CLIENT_PORT 546
#define DHCPV6_SERVER_PORT 547

struct ethernet_arp {
	struct arphdr header;
	u8 sender_mac[ETH_ALEN];
	u8 sender_ip[4];
	u8 target_mac[ETH_ALEN];
	u8 target_ip[4];
};

/**
 * struct check - one packet's
 * @peer: who sent it
 * @list: that peer's
 * @skb: the packet
 */
struct check {
	struct kdtls_peer *peer;
	const struct kdtls_allowed_list *list;
	const struct sk_buff *skb;
};

static bool holds(const struct check *check, const struct kdtls_allowed_entry *match)
{
	return match &&
	       (match->peer == check->peer || kdtls_allowed_list_has(check->list, &match->prefix));
}

/* A peer without IP entries may use any address that is not reserved. */
static bool kdtls_source_has_ip(const struct check *check, const struct kdtls_allowed_entry *match)
{
	return holds(check, match) ||
	       (!check->list->has_ip && !(match && kdtls_allowed_is_reserved(match)));
}

static bool kdtls_source_limits_ip(const struct check *check)
{
	return check->list->has_ip || READ_ONCE(check->peer->device->allowed.reserves_ip);
}

static __always_inline bool may_use_ip(const struct check *check, enum kdtls_address_kind kind,
				       const void *address)
{
	unsigned int bytes = kdtls_address_bytes(kind);
	struct kdtls_peer *peer = check->peer;
	struct kdtls_allowed *table = &peer->device->allowed;
	/* Pairs with kdtls_allowed_changed(). */
	unsigned long version = smp_load_acquire(&table->version);

	if (likely(peer->last_source_version == version && peer->last_source.kind == kind &&
		   !memcmp(peer->last_source.address, address, bytes)))
		return true;
	if (!kdtls_source_has_ip(check, kdtls_allowed_match(table, kind, address)))
		return false;
	/* Not from a list that has been replaced, perhaps before the version was read. */
	if (check->list == rcu_access_pointer(peer->allowed)) {
		kdtls_prefix_set(&peer->last_source, kind, address, bytes * BITS_PER_BYTE);
		peer->last_source_version = version;
	}
	return true;
}

/* A peer without MAC entries may use any address that is not given to another. */
static bool may_use_mac(const struct check *check, const u8 *mac)
{
	const struct kdtls_allowed_entry *match;

	if (!is_valid_ether_addr(mac))
		return false;
	match = kdtls_allowed_match(&check->peer->device->allowed, KDTLS_ADDRESS_MAC, mac);
	if (!check->list->has_mac)
		return !match || !match->prefix.len;
	return holds(check, match);
}

static const void *bytes_at(const struct sk_buff *skb, unsigned int offset, unsigned int len)
{
	return offset + len <= skb_headlen(skb) ? skb->data + offset : NULL;
}

static bool has_ports(const struct sk_buff *skb, unsigned int offset, u16 source, u16 destination)
{
	const struct udphdr *udp = bytes_at(skb, offset, sizeof(*udp));

	return udp && udp->source == htons(source) && udp->dest == htons(destination);
}

static bool may_send_ipv4_frame(const struct check *check)
{
	const struct sk_buff *skb = check->skb;
	const struct iphdr *ip = ip_hdr(skb);

	if (may_use_ip(check, KDTLS_ADDRESS_IPV4, &ip->saddr))
		return true;
	return !ip->saddr && ip->protocol == IPPROTO_UDP && !ip_is_fragment(ip) &&
	       has_ports(skb, skb_network_offset(skb) + ip_hdrlen(skb), DHCP_CLIENT_PORT,
			 DHCP_SERVER_PORT);
}

/* The one that follows from the frame's source. Any other might be the router's. */
static bool is_own_link_local(const struct check *check, const struct in6_addr *address)
{
	struct in6_addr own = { .s6_addr = { 0xfe, 0x80 } };

	addrconf_addr_eui48(own.s6_addr + 8, eth_hdr(check->skb)->h_source);
	return ipv6_addr_equal(address, &own);
}

/* What a host says to get an address and keep it. A router's messages are not among them. */
static bool is_host_message(u8 type)
{
	switch (type) {
	case NDISC_ROUTER_SOLICITATION:
	case NDISC_NEIGHBOUR_SOLICITATION:
	case NDISC_NEIGHBOUR_ADVERTISEMENT:
	case ICMPV6_MGM_REPORT:
	case ICMPV6_MGM_REDUCTION:
	case ICMPV6_MLD2_REPORT:
		return true;
	default:
		return false;
	}
}

/* An advertisement draws its target's traffic, whatever its source is. */
static bool may_advertise(const struct check *check, unsigned int offset)
{
	const struct nd_msg *message = bytes_at(check->skb, offset, sizeof(*message));

	return message && (is_own_link_local(check, &message->target) ||
			   may_use_ip(check, KDTLS_ADDRESS_IPV6, &message->target));
}

static bool may_send_ipv6_frame(const struct check *check)
{
	const struct sk_buff *skb = check->skb;
	const struct ipv6hdr *ip = ipv6_hdr(skb);
	const u8 *icmp_type = NULL;
	u8 protocol = ip->nexthdr;
	__be16 fragment;
	int offset;

	offset = ipv6_skip_exthdr(skb, skb_network_offset(skb) + sizeof(*ip), &protocol, &fragment);
	if (offset >= 0 && protocol == IPPROTO_ICMPV6 && !fragment)
		icmp_type = bytes_at(skb, offset, 1);
	if (icmp_type && *icmp_type == NDISC_NEIGHBOUR_ADVERTISEMENT &&
	    !may_advertise(check, offset))
		return false;
	if (may_use_ip(check, KDTLS_ADDRESS_IPV6, &ip->saddr))
		return true;

	if (!is_own_link_local(check, &ip->saddr) && !ipv6_addr_any(&ip->saddr))
		return false;
	if (icmp_type)
		return is_host_message(*icmp_type);
	return offset >= 0 && protocol == IPPROTO_UDP && !fragment &&
	       has_ports(skb, offset, DHCPV6_CLIENT_PORT, DHCPV6_SERVER_PORT);
}

static bool may_send_arp(const struct check *check)
{
	const struct sk_buff *skb = check->skb;
	const struct ethernet_arp *arp = bytes_at(skb, skb_network_offset(skb), sizeof(*arp));

	if (!arp || arp->header.ar_pro != htons(ETH_P_IP) || arp->header.ar_hln != ETH_ALEN ||
	    arp->header.ar_pln != sizeof(arp->sender_ip))
		return false;
	/* A probe for a duplicate has no address yet (RFC 5227). */
	return !memchr_inv(arp->sender_ip, 0, sizeof(arp->sender_ip)) ||
	       may_use_ip(check, KDTLS_ADDRESS_IPV4, arp->sender_ip);
}

static bool may_send_in_frame(const struct check *check, __be16 protocol)
{
	switch (protocol) {
	case htons(ETH_P_IP):
		return may_send_ipv4_frame(check);
	case htons(ETH_P_IPV6):
		return may_send_ipv6_frame(check);
	case htons(ETH_P_ARP):
		return may_send_arp(check);
	default:
		return true;
	}
}

/* If it is, an Ethernet device has also learnt where the source is. */
bool kdtls_source_is_allowed(struct kdtls_peer *peer, const struct sk_buff *skb,
			     const struct kdtls_inner *inner)
{
	struct check check = { .peer = peer, .list = rcu_dereference(peer->allowed), .skb = skb };

	if (unlikely(!check.list))
		return false;
	if (peer->device->ethernet)
		return may_use_mac(&check, eth_hdr(skb)->h_source) &&
		       (!kdtls_source_limits_ip(&check) ||
			may_send_in_frame(&check, inner->protocol)) &&
		       kdtls_station_learn(peer, eth_hdr(skb)->h_source);
	if (inner->protocol == htons(ETH_P_IP))
		return may_use_ip(&check, KDTLS_ADDRESS_IPV4, &ip_hdr(skb)->saddr);
	return may_use_ip(&check, KDTLS_ADDRESS_IPV6, &ipv6_hdr(skb)->saddr);
}

/* A MAC address can be taken over, so it alone does not entitle a peer to another's packets. */
bool kdtls_destination_is_allowed(struct kdtls_peer *peer, const struct sk_buff *skb)
{
	struct check check = { .peer = peer, .list = rcu_dereference(peer->allowed), .skb = skb };
	const struct kdtls_allowed_entry *match;

	if (!check.list || !kdtls_source_limits_ip(&check) ||
	    is_multicast_ether_addr(eth_hdr(skb)->h_dest))
		return true;
	match = kdtls_destination_match(peer->device, skb);
	return !match || kdtls_source_has_ip(&check, match);
}

/* Returns NULL for a frame that has no IP packet. */
const struct kdtls_allowed_entry *kdtls_destination_match(struct kdtls_device *device,
							  const struct sk_buff *skb)
{
	__be16 protocol = kdtls_queued(skb)->inner.protocol;

	if (protocol == htons(ETH_P_IP))
		return kdtls_allowed_match(&device->allowed, KDTLS_ADDRESS_IPV4,
					   &ip_hdr(skb)->daddr);
	if (protocol == htons(ETH_P_IPV6))
		return kdtls_allowed_match(&device->allowed, KDTLS_ADDRESS_IPV6,
					   &ipv6_hdr(skb)->daddr);
	return NULL;
}
