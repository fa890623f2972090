// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each peer has its path's MTU, and answers larger packets with ICMP. The device has the
 * largest of them, so that one narrow path does not slow down the others.
 *
 * Where ICMP is filtered the route overstates the path, and user space tells what its probes
 * have found, as two bounds. Records between them leave in fragments, so that traffic flows
 * during a search and no sender is told an MTU that is lower than the final one.
 */
#include <linux/icmpv6.h>
#include <linux/rtnetlink.h>
#include <net/dst_metadata.h>
#include <net/icmp.h>
#include <net/ip_tunnels.h>

#include "device.h"

/* Peers that look at their route each second. One with traffic does so for every batch. */
#define SURVEY_PEERS 256
/* IPv6 makes no fragment smaller than its minimum MTU. */
#define MIN_ROOM_V6 (IPV6_MIN_MTU - sizeof(struct ipv6hdr) - sizeof(struct udphdr))
#define ICMP_HEADROOM (ETH_HLEN + sizeof(struct ipv6hdr) + sizeof(struct icmp6hdr))

/* Apart from the packets' workers, which must not queue up behind the RTNL */
static struct workqueue_struct *mtu_queue __ro_after_init;

/* The largest IP packet behind @link_len bytes that needs no outer fragments */
static int kdtls_mtu_unfragmented(const struct kdtls_peer *peer, unsigned int max_payload,
				  unsigned int link_len)
{
	return min(max_payload, READ_ONCE(peer->path_limit)) - peer->type_len - link_len;
}

/* The same, but never below IPv6's minimum, for which the outside fragments. */
unsigned int kdtls_mtu_of(const struct kdtls_peer *peer, int max_payload, unsigned int link_len)
{
	return max(kdtls_mtu_unfragmented(peer, max_payload, link_len), IPV6_MIN_MTU);
}

/* Returns 0 to leave it as it is. */
static unsigned int wanted_mtu(struct kdtls_device *device)
{
	unsigned int largest = 0;
	struct kdtls_peer *peer;
	unsigned long id;

	ASSERT_RTNL();

	/* A bridge would drop larger frames in silence, where we can tell their sender. */
	if (netif_is_any_bridge_port(device->dev))
		return device->mtu_ceiling ?: ETH_DATA_LEN;

	rcu_read_lock();
	xa_for_each(&device->peers, id, peer)
		largest = max(largest, READ_ONCE(peer->mtu));
	rcu_read_unlock();
	return min(largest, device->mtu_ceiling ?: device->dev->max_mtu);
}

static void set_mtu(struct work_struct *work)
{
	struct kdtls_device *device = container_of(work, struct kdtls_device, mtu_work);
	struct net_device *dev = device->dev;
	unsigned int mtu;

	rtnl_lock();
	mtu = dev->reg_state == NETREG_REGISTERED ? wanted_mtu(device) : 0;
	if (mtu) {
		device->mtu_following = true;
		dev_set_mtu(dev, mtu);
		device->mtu_following = false;
	}
	rtnl_unlock();
	dev_put(dev);
}

void kdtls_mtu_review(struct kdtls_device *device)
{
	dev_hold(device->dev);
	if (!queue_work(mtu_queue, &device->mtu_work))
		dev_put(device->dev);
}

int kdtls_mtu_change(struct net_device *dev, int mtu)
{
	struct kdtls_device *device = netdev_priv(dev);

	if (!device->mtu_following) {
		device->mtu_ceiling = mtu;
		mtu = wanted_mtu(device) ?: mtu;
	}
	WRITE_ONCE(dev->mtu, mtu);
	return 0;
}

static void kdtls_mtu_narrow_route(struct kdtls_peer *peer, struct kdtls_route *route,
				   unsigned int content)
{
	unsigned int room = content + peer->dsk->tx.overhead;

	if (!kdtls_flow_is_v4(route->flow))
		room = max_t(unsigned int, room, MIN_ROOM_V6);
	route->room = min(route->room, room);
}

/* Also lowers the room of @route to what is known to cross the path. */
void kdtls_mtu_note_route(struct kdtls_peer *peer, struct kdtls_route *route)
{
	unsigned int confirmed = READ_ONCE(peer->path_confirmed), mtu;

	peer->max_payload = kdtls_max_payload(peer->dsk, route);
	if (unlikely(confirmed < peer->max_payload))
		kdtls_mtu_narrow_route(peer, route, confirmed);
	mtu = kdtls_mtu_of(peer, peer->max_payload, kdtls_link_header_len(peer->device));
	if (likely(mtu == peer->mtu))
		return;
	WRITE_ONCE(peer->mtu, mtu);
	kdtls_mtu_review(peer->device);
}

static void look_at_path(struct kdtls_peer *peer)
{
	WRITE_ONCE(peer->path_changed, true);
	kdtls_peer_wake(peer);
}

void kdtls_mtu_set_path(struct kdtls_peer *peer, unsigned int confirmed, unsigned int limit)
{
	lockdep_assert_held(&kdtls_device_lock);

	WRITE_ONCE(peer->path_confirmed, confirmed);
	WRITE_ONCE(peer->path_limit, limit);
	look_at_path(peer);
}

void kdtls_device_path_changed(struct kdtls_sock *dsk)
{
	struct kdtls_peer *peer;

	rcu_read_lock();
	peer = rcu_dereference(dsk->peer);
	if (peer)
		look_at_path(peer);
	rcu_read_unlock();
}

static void survey_later(struct kdtls_device *device)
{
	queue_delayed_work(kdtls_workqueue, &device->survey, round_jiffies_relative(HZ));
}

/* Nothing tells a socket that its route has changed, or that a learnt MTU has expired. */
static void survey(struct work_struct *work)
{
	struct kdtls_device *device = container_of(work, struct kdtls_device, survey.work);
	unsigned long id, first = device->survey_next;
	unsigned int count = 0;
	struct kdtls_peer *peer;

	device->survey_next = 0;
	rcu_read_lock();
	xa_for_each_start(&device->peers, id, peer, first) {
		if (count++ == SURVEY_PEERS) {
			device->survey_next = id;
			break;
		}
		look_at_path(peer);
	}
	rcu_read_unlock();
	if (!xa_empty(&device->peers))
		survey_later(device);
}

/* For a new peer. */
void kdtls_mtu_watch(struct kdtls_peer *peer)
{
	kdtls_mtu_review(peer->device);
	look_at_path(peer);
	survey_later(peer->device);
}

static bool may_be_fragmented(const struct sk_buff *skb)
{
	__be16 protocol = kdtls_queued(skb)->inner.protocol;

	if (protocol == htons(ETH_P_IP))
		return !(ip_hdr(skb)->frag_off & htons(IP_DF));
	return protocol != htons(ETH_P_IPV6);
}

/* For a packet that this host has routed. */
static bool answer_as_router(struct sk_buff *skb, unsigned int mtu)
{
	bool v4 = kdtls_queued(skb)->inner.protocol == htons(ETH_P_IP);

	if (!skb_valid_dst(skb) || skb_dst(skb)->ops->family != (v4 ? AF_INET : AF_INET6))
		return false;
	skb->protocol = kdtls_queued(skb)->inner.protocol;
	memset(skb->cb, 0, sizeof(skb->cb));
	skb_dst_update_pmtu_no_confirm(skb, mtu);
	if (v4)
		icmp_ndo_send(skb, ICMP_DEST_UNREACH, ICMP_FRAG_NEEDED, htonl(mtu));
	else
		icmpv6_ndo_send(skb, ICMPV6_PKT_TOOBIG, 0, mtu);
	kfree_skb_reason(skb, SKB_DROP_REASON_PKT_TOO_BIG);
	return true;
}

/* For a bridged frame, which the kernel's helper turns into the answer if it has no tags. */
static bool answer_as_destination(struct sk_buff *skb, struct dst_entry *outer, unsigned int mtu)
{
	bool v4 = kdtls_queued(skb)->inner.protocol == htons(ETH_P_IP);
	int ret;

	/* Many kernels' helpers take for granted that the packet is linear, and stays in place. */
	if (kdtls_queued(skb)->inner.offset != ETH_HLEN || skb_linearize(skb) ||
	    skb_cow(skb, ICMP_HEADROOM))
		return false;
	skb_set_transport_header(skb, ETH_HLEN + (v4 ? ip_hdrlen(skb) : sizeof(struct ipv6hdr)));
	skb->protocol = kdtls_queued(skb)->inner.protocol;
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

/* Returns whether the sender has been told, which consumes @skb. */
static bool kdtls_mtu_answer(struct sk_buff *skb, const struct kdtls_route *route, unsigned int mtu)
{
	bool answered;

	local_bh_disable();
	rcu_read_lock();
	answered = answer_as_router(skb, mtu) || answer_as_destination(skb, route->dst, mtu);
	rcu_read_unlock();
	local_bh_enable();
	return answered;
}

/*
 * The device's MTU promises to carry @skb, but some paths drop fragments. Unlike IPv6,
 * IPv4 can go lower, and its TCP does so when asked.
 */
static void kdtls_mtu_advise(struct sk_buff *skb, const struct kdtls_route *route, int mtu)
{
	struct sk_buff *copy;

	if (kdtls_queued(skb)->inner.protocol != htons(ETH_P_IP) ||
	    ip_hdr(skb)->protocol != IPPROTO_TCP || mtu < IPV4_MIN_MTU)
		return;
	copy = skb_clone(skb, GFP_KERNEL);
	if (copy && !kdtls_mtu_answer(copy, route, mtu))
		consume_skb(copy);
}

static noinline bool kdtls_mtu_refuse_long(struct kdtls_peer *peer, const struct kdtls_route *route,
					   struct sk_buff *skb, unsigned int len)
{
	unsigned int limit = min_t(unsigned int, peer->dsk->tx.record_limit, KDTLS_SAFE_RECORD);
	unsigned int link_len = kdtls_queued(skb)->inner.offset;
	unsigned int mtu = kdtls_mtu_of(peer, peer->max_payload, link_len);

	if (!may_be_fragmented(skb)) {
		if (len <= link_len + mtu) {
			kdtls_mtu_advise(skb, route,
					 kdtls_mtu_unfragmented(peer, peer->max_payload, link_len));
		} else if (kdtls_mtu_answer(skb, route, mtu)) {
			kdtls_peer_drop(peer, KDTLS_PEER_TX_TOO_BIG, NULL);
			return true;
		}
	}
	if (peer->type_len + len <= limit)
		return false;
	kdtls_peer_drop(peer, KDTLS_PEER_TX_TOO_BIG, skb);
	return true;
}

/*
 * Returns whether @skb was too large, and has been consumed. One whose sender cannot be
 * told, or does not care, is not refused: its record leaves in fragments.
 */
bool kdtls_mtu_refuse(struct kdtls_peer *peer, const struct kdtls_route *route, struct sk_buff *skb)
{
	unsigned int len = kdtls_cut_longest(skb);

	return unlikely((int)len > kdtls_mtu_unfragmented(peer, peer->max_payload, 0)) &&
	       kdtls_mtu_refuse_long(peer, route, skb, len);
}

void kdtls_mtu_init(struct kdtls_device *device)
{
	INIT_WORK(&device->mtu_work, set_mtu);
	INIT_DELAYED_WORK(&device->survey, survey);
}

int __init kdtls_mtu_queue_create(void)
{
	mtu_queue = alloc_ordered_workqueue("kdtls-mtu", 0);
	return mtu_queue ? 0 : -ENOMEM;
}

void kdtls_mtu_queue_destroy(void)
{
	destroy_workqueue(mtu_queue);
}
