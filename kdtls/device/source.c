// SPDX-License-Identifier: GPL-2.0-only
/*
 * Anti-spoofing: whether a peer may send a packet, or be sent one. A received packet is linear.
 * Callers hold the RCU read lock.
 */
#include <linux/etherdevice.h>
#include <linux/if_arp.h>
#include <net/addrconf.h>
#include <net/ip.h>
#include <net/ndisc.h>

#include "device/device.h"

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
 * struct kdtls_source_ctx - the packet being checked
 * @peer: the peer that sent it, or that would receive it
 * @list: that peer's allowed addresses
 * @skb: the packet
 * @refused: gets the last address that fails a check
 */
struct kdtls_source_ctx {
	struct kdtls_device_peer *peer;
	const struct kdtls_allowed_list *list;
	const struct sk_buff *skb;
	struct kdtls_allowed_prefix *refused;
};

static bool kdtls_source_refuse(const struct kdtls_source_ctx *ctx, enum kdtls_address_kind kind,
				const void *address)
{
	kdtls_allowed_prefix_set(ctx->refused, kind, address,
				 kdtls_address_bytes(kind) * BITS_PER_BYTE);
	return false;
}

static bool kdtls_source_owns(const struct kdtls_source_ctx *ctx,
			      const struct kdtls_allowed_entry *match)
{
	return match &&
	       (match->peer == ctx->peer || kdtls_allowed_list_find(ctx->list, &match->prefix));
}

/* A peer without IP entries may use any address that is not reserved. */
static bool kdtls_source_may_use_prefix(const struct kdtls_source_ctx *ctx,
					enum kdtls_address_kind kind, const void *address)
{
	struct kdtls_allowed *table = &ctx->peer->device->allowed;

	if (ctx->list->has_ip)
		return kdtls_source_owns(ctx, kdtls_allowed_match(table, kind, address));
	return !kdtls_allowed_is_reserved(table, kind, address);
}

static bool kdtls_source_filters_ip(const struct kdtls_source_ctx *ctx)
{
	return ctx->list->has_ip || READ_ONCE(ctx->peer->device->allowed.reserves_ip);
}

static __always_inline bool kdtls_source_ip_allowed(const struct kdtls_source_ctx *ctx,
						    enum kdtls_address_kind kind,
						    const void *address)
{
	unsigned int bytes = kdtls_address_bytes(kind);
	struct kdtls_device_peer *peer = ctx->peer;
	struct kdtls_allowed *table = &peer->device->allowed;
	/* Pairs with kdtls_allowed_changed(). */
	unsigned long version = smp_load_acquire(&table->version);

	if (likely(peer->last_source_version == version && peer->last_source.kind == kind &&
		   !memcmp(peer->last_source.address, address, bytes)))
		return true;
	if (!kdtls_source_may_use_prefix(ctx, kind, address))
		return kdtls_source_refuse(ctx, kind, address);
	/* Do not cache a result from a list that was replaced before the version was read. */
	if (ctx->list == rcu_access_pointer(peer->allowed)) {
		kdtls_allowed_prefix_set(&peer->last_source, kind, address, bytes * BITS_PER_BYTE);
		peer->last_source_version = version;
	}
	return true;
}

/* A peer without MAC entries may use any address that is not given to another. */
static bool kdtls_source_mac_allowed(const struct kdtls_source_ctx *ctx, const u8 *mac)
{
	const struct kdtls_allowed_entry *match;

	if (!is_valid_ether_addr(mac))
		return false;
	match = kdtls_allowed_match(&ctx->peer->device->allowed, KDTLS_ADDRESS_MAC, mac);
	if (!ctx->list->has_mac)
		return !match || !match->prefix.len;
	return kdtls_source_owns(ctx, match);
}

static const void *kdtls_source_header_at(const struct sk_buff *skb, unsigned int offset,
					  unsigned int len)
{
	return offset + len <= skb_headlen(skb) ? skb->data + offset : NULL;
}

static bool kdtls_source_has_ports(const struct sk_buff *skb, unsigned int offset, u16 source,
				   u16 destination)
{
	const struct udphdr *udp = kdtls_source_header_at(skb, offset, sizeof(*udp));

	return udp && udp->source == htons(source) && udp->dest == htons(destination);
}

static bool kdtls_source_ipv4_allowed(const struct kdtls_source_ctx *ctx)
{
	const struct sk_buff *skb = ctx->skb;
	const struct iphdr *ip = ip_hdr(skb);

	if (kdtls_source_ip_allowed(ctx, KDTLS_ADDRESS_IPV4, &ip->saddr))
		return true;
	return !ip->saddr && ip->protocol == IPPROTO_UDP && !ip_is_fragment(ip) &&
	       kdtls_source_has_ports(skb, skb_network_offset(skb) + ip_hdrlen(skb),
				      DHCP_CLIENT_PORT, DHCP_SERVER_PORT);
}

/* Only the EUI-64 address of the frame's source MAC counts. Any other might be the router's. */
static bool kdtls_source_is_own_link_local(const struct kdtls_source_ctx *ctx,
					   const struct in6_addr *address)
{
	struct in6_addr own = { .s6_addr = { 0xfe, 0x80 } };

	addrconf_addr_eui48(own.s6_addr + 8, eth_hdr(ctx->skb)->h_source);
	return ipv6_addr_equal(address, &own);
}

/* The ICMPv6 types that a host needs to get and keep an address. Router messages are excluded. */
static bool kdtls_source_is_host_message(u8 type)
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

/* A neighbour advertisement redirects its target's traffic, so the target is checked too. */
static bool kdtls_source_na_allowed(const struct kdtls_source_ctx *ctx, unsigned int offset)
{
	const struct nd_msg *message = kdtls_source_header_at(ctx->skb, offset, sizeof(*message));

	return message && (kdtls_source_is_own_link_local(ctx, &message->target) ||
			   kdtls_source_ip_allowed(ctx, KDTLS_ADDRESS_IPV6, &message->target));
}

static bool kdtls_source_ipv6_allowed(const struct kdtls_source_ctx *ctx)
{
	const struct sk_buff *skb = ctx->skb;
	const struct ipv6hdr *ip = ipv6_hdr(skb);
	const u8 *icmp_type = NULL;
	u8 protocol = ip->nexthdr;
	__be16 fragment;
	int offset;

	offset = ipv6_skip_exthdr(skb, skb_network_offset(skb) + sizeof(*ip), &protocol, &fragment);
	if (offset >= 0 && protocol == IPPROTO_ICMPV6 && !fragment)
		icmp_type = kdtls_source_header_at(skb, offset, 1);
	if (icmp_type && *icmp_type == NDISC_NEIGHBOUR_ADVERTISEMENT &&
	    !kdtls_source_na_allowed(ctx, offset))
		return false;
	if (kdtls_source_ip_allowed(ctx, KDTLS_ADDRESS_IPV6, &ip->saddr))
		return true;

	if (!kdtls_source_is_own_link_local(ctx, &ip->saddr) && !ipv6_addr_any(&ip->saddr))
		return false;
	if (icmp_type)
		return kdtls_source_is_host_message(*icmp_type);
	return offset >= 0 && protocol == IPPROTO_UDP && !fragment &&
	       kdtls_source_has_ports(skb, offset, DHCPV6_CLIENT_PORT, DHCPV6_SERVER_PORT);
}

static bool kdtls_source_arp_allowed(const struct kdtls_source_ctx *ctx)
{
	const struct sk_buff *skb = ctx->skb;
	const struct ethernet_arp *arp = kdtls_source_header_at(skb, skb_network_offset(skb),
								sizeof(*arp));

	if (!arp || arp->header.ar_pro != htons(ETH_P_IP) || arp->header.ar_hln != ETH_ALEN ||
	    arp->header.ar_pln != sizeof(arp->sender_ip))
		return false;
	/* An address conflict probe has a sender address of zero (RFC 5227). */
	return !memchr_inv(arp->sender_ip, 0, sizeof(arp->sender_ip)) ||
	       kdtls_source_ip_allowed(ctx, KDTLS_ADDRESS_IPV4, arp->sender_ip);
}

static bool kdtls_source_payload_allowed(const struct kdtls_source_ctx *ctx, __be16 protocol)
{
	switch (protocol) {
	case htons(ETH_P_IP):
		return kdtls_source_ipv4_allowed(ctx);
	case htons(ETH_P_IPV6):
		return kdtls_source_ipv6_allowed(ctx);
	case htons(ETH_P_ARP):
		return kdtls_source_arp_allowed(ctx);
	default:
		return true;
	}
}

static bool kdtls_source_frame_allowed(const struct kdtls_source_ctx *ctx, __be16 protocol)
{
	const u8 *mac = eth_hdr(ctx->skb)->h_source;

	if (!kdtls_source_mac_allowed(ctx, mac))
		return kdtls_source_refuse(ctx, KDTLS_ADDRESS_MAC, mac);
	if (kdtls_source_filters_ip(ctx) && !kdtls_source_payload_allowed(ctx, protocol))
		return false;
	return kdtls_fdb_learn(ctx->peer, mac) || kdtls_source_refuse(ctx, KDTLS_ADDRESS_MAC, mac);
}

/*
 * If an address is the reason for a refusal, it is put in *@refused. On an Ethernet device, this
 * also learns the source MAC address of an allowed frame.
 */
bool kdtls_source_is_allowed(struct kdtls_device_peer *peer, const struct sk_buff *skb,
			     const struct kdtls_packet_info *inner,
			     struct kdtls_allowed_prefix *refused)
{
	struct kdtls_source_ctx ctx = {
		.peer = peer, .list = rcu_dereference(peer->allowed), .skb = skb, .refused = refused
	};

	if (unlikely(!ctx.list))
		return false;
	if (peer->device->ethernet)
		return kdtls_source_frame_allowed(&ctx, inner->protocol);
	if (inner->protocol == htons(ETH_P_IP))
		return kdtls_source_ip_allowed(&ctx, KDTLS_ADDRESS_IPV4, &ip_hdr(skb)->saddr);
	return kdtls_source_ip_allowed(&ctx, KDTLS_ADDRESS_IPV6, &ipv6_hdr(skb)->saddr);
}

/* Returns NULL for a frame that has no IP packet. */
static const void *kdtls_destination_ip(const struct sk_buff *skb, enum kdtls_address_kind *kind)
{
	switch (kdtls_xmit_cb(skb)->inner.protocol) {
	case htons(ETH_P_IP):
		*kind = KDTLS_ADDRESS_IPV4;
		return &ip_hdr(skb)->daddr;
	case htons(ETH_P_IPV6):
		*kind = KDTLS_ADDRESS_IPV6;
		return &ipv6_hdr(skb)->daddr;
	default:
		return NULL;
	}
}

/* Checks the destination IP too, since a peer could take over another's MAC address. */
bool kdtls_destination_is_allowed(struct kdtls_device_peer *peer, const struct sk_buff *skb)
{
	struct kdtls_source_ctx ctx = { .peer = peer,
					.list = rcu_dereference(peer->allowed),
					.skb = skb };
	enum kdtls_address_kind kind;
	const void *address;

	if (!ctx.list || !kdtls_source_filters_ip(&ctx) ||
	    is_multicast_ether_addr(eth_hdr(skb)->h_dest))
		return true;
	address = kdtls_destination_ip(skb, &kind);
	return !address || kdtls_source_may_use_prefix(&ctx, kind, address) ||
	       !kdtls_allowed_match(&peer->device->allowed, kind, address);
}

const struct kdtls_allowed_entry *kdtls_destination_match(struct kdtls_device *device,
							  const struct sk_buff *skb)
{
	enum kdtls_address_kind kind;
	const void *address = kdtls_destination_ip(skb, &kind);

	return address ? kdtls_allowed_match(&device->allowed, kind, address) : NULL;
}
