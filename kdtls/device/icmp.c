// SPDX-License-Identifier: GPL-2.0-only
/* ICMP errors for inner packets that cannot be sent. */
#include <linux/icmpv6.h>
#include <linux/rtnetlink.h>
#include <net/dst_metadata.h>
#include <net/icmp.h>
#include <net/ip_tunnels.h>

#include "device/device.h"

#define ICMP_HEADROOM (ETH_HLEN + sizeof(struct ipv6hdr) + sizeof(struct icmp6hdr))

/* Returns whether this host has routed @skb. If so, its control block is now the IP layer's. */
static bool kdtls_icmp_prepare_routed(struct sk_buff *skb)
{
	__be16 protocol = kdtls_xmit_cb(skb)->inner.protocol;

	if (!skb_valid_dst(skb) ||
	    skb_dst(skb)->ops->family != (protocol == htons(ETH_P_IP) ? AF_INET : AF_INET6))
		return false;
	skb->protocol = protocol;
	memset(skb->cb, 0, sizeof(skb->cb));
	return true;
}

static bool kdtls_icmp_too_big_routed(struct sk_buff *skb, unsigned int mtu)
{
	if (!kdtls_icmp_prepare_routed(skb))
		return false;
	skb_dst_update_pmtu_no_confirm(skb, mtu);
	if (skb->protocol == htons(ETH_P_IP))
		icmp_ndo_send(skb, ICMP_DEST_UNREACH, ICMP_FRAG_NEEDED, htonl(mtu));
	else
		icmpv6_ndo_send(skb, ICMPV6_PKT_TOOBIG, 0, mtu);
	kfree_skb_reason(skb, SKB_DROP_REASON_PKT_TOO_BIG);
	return true;
}

/* For a frame without VLAN tags, which the kernel's helper turns into the error. */
static bool kdtls_icmp_too_big_bridged(struct sk_buff *skb, struct dst_entry *outer,
				       unsigned int mtu)
{
	bool v4 = kdtls_xmit_cb(skb)->inner.protocol == htons(ETH_P_IP);
	int ret;

	/* In many kernels the helper assumes that the packet is linear and is not reallocated. */
	if (kdtls_xmit_cb(skb)->inner.offset != ETH_HLEN || skb_linearize(skb) ||
	    skb_cow(skb, ICMP_HEADROOM))
		return false;
	skb_set_transport_header(skb, ETH_HLEN + (v4 ? ip_hdrlen(skb) : sizeof(struct ipv6hdr)));
	skb->protocol = kdtls_xmit_cb(skb)->inner.protocol;
	skb->pkt_type = PACKET_OTHERHOST;
	skb_dst_drop(skb);
	ret = skb_tunnel_check_pmtu(skb, outer, dst_mtu(outer) - mtu, true);
	if (ret > 0) {
		skb_gso_reset(skb);
		skb_orphan(skb);
		skb_scrub_packet(skb, true);
		skb->protocol = eth_type_trans(skb, skb->dev);
		netif_rx(skb);
	} else if (ret) {
		kfree_skb_reason(skb, SKB_DROP_REASON_PKT_TOO_BIG);
	}
	return ret;
}

/* Returns whether an ICMP error was generated, which consumes @skb. */
bool kdtls_icmp_too_big(struct sk_buff *skb, struct dst_entry *outer, unsigned int mtu)
{
	bool sent;

	local_bh_disable();
	rcu_read_lock();
	sent = kdtls_icmp_too_big_routed(skb, mtu) || kdtls_icmp_too_big_bridged(skb, outer, mtu);
	rcu_read_unlock();
	local_bh_enable();
	return sent;
}

/* These are soft errors, which an established TCP connection outlasts (RFC 1122 4.2.3.9). */
static void kdtls_icmp_unreachable(struct sk_buff *skb)
{
	if (!kdtls_icmp_prepare_routed(skb))
		return;
	if (skb->protocol == htons(ETH_P_IP))
		icmp_ndo_send(skb, ICMP_DEST_UNREACH, ICMP_HOST_UNREACH, 0);
	else
		icmpv6_ndo_send(skb, ICMPV6_DEST_UNREACH, ICMPV6_ADDR_UNREACH, 0);
}

/* Drops a parsed packet that no peer takes. In Ethernet mode, ARP tells the sender. */
void kdtls_icmp_no_peer(struct kdtls_device *device, struct sk_buff *skb)
{
	struct net_device *dev = device->dev;

	if (device->ethernet)
		net_dbg_ratelimited("%s: frame dropped: no peer for %pM\n", netdev_name(dev),
				    eth_hdr(skb)->h_dest);
	else if (kdtls_xmit_cb(skb)->inner.protocol == htons(ETH_P_IP))
		net_dbg_ratelimited("%s: packet dropped: no peer for %pI4\n", netdev_name(dev),
				    &ip_hdr(skb)->daddr);
	else
		net_dbg_ratelimited("%s: packet dropped: no peer for %pI6c\n", netdev_name(dev),
				    &ipv6_hdr(skb)->daddr);
	DEV_STATS_INC(dev, tx_dropped);
	if (!device->ethernet)
		kdtls_icmp_unreachable(skb);
	kfree_skb(skb);
}

static unsigned int kdtls_icmp_no_carrier(void *device, struct sk_buff *skb,
					  const struct nf_hook_state *state)
{
	if (netif_carrier_ok(skb->dev) ||
	    !kdtls_packet_parse(skb, false, &kdtls_xmit_cb(skb)->inner))
		return NF_ACCEPT;
	kdtls_icmp_no_peer(device, skb);
	return NF_STOLEN;
}

/*
 * Without carrier, the core drops packets in the qdisc and never calls the driver. An egress hook
 * comes before that. It costs every packet something, so it is there only while it is needed.
 */
void kdtls_icmp_follow_carrier(struct kdtls_device *device)
{
	struct nf_hook_ops *hook = &device->no_carrier_hook;
	struct net_device *dev = device->dev;
	bool wanted = netif_running(dev) && !netif_carrier_ok(dev) && !device->ethernet;

	ASSERT_RTNL();

	if (!IS_ENABLED(CONFIG_NETFILTER_EGRESS) || wanted == !!hook->dev)
		return;
	if (!wanted) {
		nf_unregister_net_hook(dev_net(dev), hook);
		hook->dev = NULL;
		return;
	}
	*hook = (struct nf_hook_ops){
		.hook = kdtls_icmp_no_carrier,
		.dev = dev,
		.priv = device,
		.pf = NFPROTO_NETDEV,
		.hooknum = NF_NETDEV_EGRESS,
		.priority = INT_MAX,
	};
	if (nf_register_net_hook(dev_net(dev), hook)) {
		netdev_warn(dev, "cannot send ICMP errors while there is no peer\n");
		hook->dev = NULL;
	}
}
