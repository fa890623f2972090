// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each peer has its own path MTU, and larger packets get an ICMP error. The device's MTU is the
 * largest of them, so that one peer with a small MTU does not slow down the others.
 *
 * Where ICMP is filtered, the route's MTU is too high. User space then probes the path and reports
 * two bounds. Records between them are sent in IP fragments, so that traffic flows during the
 * search and no sender is told an MTU below the final one.
 */
#include <linux/rtnetlink.h>
#include <net/ip.h>

#include "base/state.h"
#include "device/device.h"
#include "tx/encrypt.h"
#include "upcalls.h"

/* How many peers recheck their route each second. A busy peer also does so for every batch. */
#define POLL_PEERS 256
/* IPv6 makes no fragment smaller than its minimum MTU. */
#define MIN_ROOM_V6 (IPV6_MIN_MTU - sizeof(struct ipv6hdr) - sizeof(struct udphdr))

/* Separate from the packet workers' queue, since they must not wait behind the RTNL. */
static struct workqueue_struct *kdtls_mtu_workqueue __ro_after_init;

/* The largest IP packet, after a link header of @link_len, that needs no outer fragmentation. */
static int kdtls_mtu_unfragmented(const struct kdtls_device_peer *peer, unsigned int max_payload,
				  unsigned int link_len)
{
	return min(max_payload, READ_ONCE(peer->path_limit)) - peer->type_len - link_len;
}

/* The same, but at least IPv6's minimum MTU; the outer packet is then fragmented. */
unsigned int kdtls_mtu_of_peer(const struct kdtls_device_peer *peer, int max_payload,
			       unsigned int link_len)
{
	return max(kdtls_mtu_unfragmented(peer, max_payload, link_len), IPV6_MIN_MTU);
}

/* Its limit counts a type byte, so that one number serves both transports of a VPN. */
unsigned int kdtls_mtu_of_fallback(const struct kdtls_device_peer *peer)
{
	unsigned int mtu = READ_ONCE(peer->device->user_mtu) ?: ETH_DATA_LEN;

	mtu = min(mtu, READ_ONCE(peer->path_limit) - 1);
	return max_t(unsigned int, mtu, IPV6_MIN_MTU);
}

static bool kdtls_mtu_is_larger(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct kdtls_device_peer, mtu_node)->mtu >
	       rb_entry(b, struct kdtls_device_peer, mtu_node)->mtu;
}

static unsigned int kdtls_mtu_largest(struct kdtls_device *device)
{
	struct rb_node *first = rb_first_cached(&device->mtus);

	lockdep_assert_held(&device->mtu_lock);

	return first ? rb_entry(first, struct kdtls_device_peer, mtu_node)->mtu : 0;
}

/* With an @mtu of 0, the peer no longer counts. */
void kdtls_mtu_set_peer(struct kdtls_device_peer *peer, unsigned int mtu)
{
	struct kdtls_device *device = peer->device;
	unsigned int before;

	spin_lock_bh(&device->mtu_lock);
	before = kdtls_mtu_largest(device);
	if (peer->mtu)
		rb_erase_cached(&peer->mtu_node, &device->mtus);
	WRITE_ONCE(peer->mtu, mtu);
	if (mtu)
		rb_add_cached(&peer->mtu_node, &device->mtus, kdtls_mtu_is_larger);
	if (!RB_EMPTY_ROOT(&device->mtus.rb_root) && kdtls_mtu_largest(device) != before)
		kdtls_mtu_schedule_update(device);
	spin_unlock_bh(&device->mtu_lock);
}

/* While other peers get all its packets, a fallback peer does not raise the device's MTU. */
void kdtls_mtu_update_fallback(struct kdtls_device_peer *peer)
{
	lockdep_assert_held(&kdtls_device_mutex);

	kdtls_mtu_set_peer(peer, peer->leads ? kdtls_mtu_of_fallback(peer) : 0);
}

/* Returns the MTU that the device should have, or 0 to leave it unchanged. */
static unsigned int kdtls_mtu_target(struct kdtls_device *device)
{
	unsigned int largest;

	ASSERT_RTNL();

	/* A bridge silently drops frames above a port's MTU, whereas we can send an ICMP error. */
	if (netif_is_any_bridge_port(device->dev))
		return device->user_mtu ?: ETH_DATA_LEN;

	spin_lock_bh(&device->mtu_lock);
	largest = kdtls_mtu_largest(device);
	spin_unlock_bh(&device->mtu_lock);
	return min(largest, device->user_mtu ?: device->dev->max_mtu);
}

static void kdtls_mtu_update_work(struct work_struct *work)
{
	struct kdtls_device *device = container_of(work, struct kdtls_device, mtu_work);
	struct net_device *dev = device->dev;
	unsigned int mtu;

	rtnl_lock();
	mtu = dev->reg_state == NETREG_REGISTERED ? kdtls_mtu_target(device) : 0;
	if (mtu) {
		device->mtu_auto_update = true;
		dev_set_mtu(dev, mtu);
		device->mtu_auto_update = false;
	}
	rtnl_unlock();
	dev_put(dev);
}

void kdtls_mtu_schedule_update(struct kdtls_device *device)
{
	dev_hold(device->dev);
	if (!queue_work(kdtls_mtu_workqueue, &device->mtu_work))
		dev_put(device->dev);
}

static void kdtls_mtu_set_user(struct kdtls_device *device, unsigned int mtu)
{
	struct kdtls_device_peer *peer;
	unsigned long id;

	ASSERT_RTNL();

	mutex_lock(&kdtls_device_mutex);
	WRITE_ONCE(device->user_mtu, mtu);
	xa_for_each(&device->peers, id, peer) {
		if (peer->fallback)
			kdtls_mtu_update_fallback(peer);
		cond_resched();
	}
	mutex_unlock(&kdtls_device_mutex);
}

int kdtls_mtu_change(struct net_device *dev, int mtu)
{
	struct kdtls_device *device = netdev_priv(dev);

	if (!device->mtu_auto_update) {
		kdtls_mtu_set_user(device, mtu);
		mtu = kdtls_mtu_target(device) ?: mtu;
	}
	WRITE_ONCE(dev->mtu, mtu);
	return 0;
}

static void kdtls_mtu_clamp_route(struct kdtls_device_peer *peer, struct kdtls_route *route,
				  unsigned int content)
{
	unsigned int room = content + peer->dsk->tx.overhead;

	if (!kdtls_flow_is_v4(route->flow))
		room = max_t(unsigned int, room, MIN_ROOM_V6);
	route->room = min(route->room, room);
}

/* Updates the peer's MTU from @route, and limits @route to the size that probes have confirmed. */
void kdtls_mtu_update_from_route(struct kdtls_device_peer *peer, struct kdtls_route *route)
{
	unsigned int confirmed = READ_ONCE(peer->path_confirmed), mtu;

	peer->max_payload = kdtls_tx_max_payload(peer->dsk, route);
	if (unlikely(confirmed < peer->max_payload))
		kdtls_mtu_clamp_route(peer, route, confirmed);
	mtu = kdtls_mtu_of_peer(peer, peer->max_payload, kdtls_link_header_len(peer->device));
	if (likely(mtu == peer->mtu))
		return;
	kdtls_peer_dbg(peer, "path MTU changed from %u to %u\n", peer->mtu, mtu);
	kdtls_mtu_set_peer(peer, mtu);
}

static void kdtls_mtu_recheck_path(struct kdtls_device_peer *peer)
{
	WRITE_ONCE(peer->path_changed, true);
	kdtls_peer_wake(peer);
}

void kdtls_mtu_set_path(struct kdtls_device_peer *peer, unsigned int confirmed, unsigned int limit)
{
	lockdep_assert_held(&kdtls_device_mutex);

	WRITE_ONCE(peer->path_confirmed, confirmed);
	WRITE_ONCE(peer->path_limit, limit);
	if (peer->fallback)
		kdtls_mtu_update_fallback(peer);
	else
		kdtls_mtu_recheck_path(peer);
}

void kdtls_device_path_changed(struct kdtls_sock *dsk)
{
	struct kdtls_device_peer *peer;

	rcu_read_lock();
	peer = rcu_dereference(dsk->peer);
	if (peer)
		kdtls_mtu_recheck_path(peer);
	rcu_read_unlock();
}

static void kdtls_mtu_schedule_poll(struct kdtls_device *device)
{
	queue_delayed_work(kdtls_workqueue, &device->path_poll, round_jiffies_relative(HZ));
}

/* Polls, since a socket is not notified when its route changes or a learnt path MTU expires. */
static void kdtls_mtu_poll_work(struct work_struct *work)
{
	struct kdtls_device *device = container_of(work, struct kdtls_device, path_poll.work);
	unsigned long id, first = device->path_poll_next;
	unsigned int count = 0;
	struct kdtls_device_peer *peer;

	device->path_poll_next = 0;
	rcu_read_lock();
	xa_for_each_start(&device->peers, id, peer, first) {
		if (peer->fallback)
			continue;
		if (count++ == POLL_PEERS) {
			device->path_poll_next = id;
			break;
		}
		kdtls_mtu_recheck_path(peer);
	}
	rcu_read_unlock();
	if (!xa_empty(&device->peers))
		kdtls_mtu_schedule_poll(device);
}

void kdtls_mtu_start_polling(struct kdtls_device_peer *peer)
{
	kdtls_mtu_recheck_path(peer);
	kdtls_mtu_schedule_poll(peer->device);
}

static bool kdtls_mtu_may_fragment(const struct sk_buff *skb)
{
	__be16 protocol = kdtls_xmit_cb(skb)->inner.protocol;

	if (protocol == htons(ETH_P_IP))
		return !(ip_hdr(skb)->frag_off & htons(IP_DF));
	return protocol != htons(ETH_P_IPV6);
}

/*
 * @skb fits the device's MTU and will be sent, but in outer fragments, which some paths drop.
 * Unlike IPv6, IPv4 allows an MTU below 1280, so ask a TCP sender to use smaller segments.
 */
static void kdtls_mtu_hint_tcp(struct sk_buff *skb, const struct kdtls_route *route, int mtu)
{
	struct sk_buff *copy;

	if (kdtls_xmit_cb(skb)->inner.protocol != htons(ETH_P_IP) ||
	    ip_hdr(skb)->protocol != IPPROTO_TCP || mtu < IPV4_MIN_MTU)
		return;
	copy = skb_clone(skb, GFP_ATOMIC);
	if (copy && !kdtls_icmp_too_big(copy, route->dst, mtu))
		consume_skb(copy);
}

/* Returns whether @skb's sender has been told @mtu, which consumes @skb. */
static bool kdtls_mtu_refuse(struct kdtls_device_peer *peer, struct sk_buff *skb,
			     struct dst_entry *outer, unsigned int ip_len, unsigned int mtu)
{
	if (!kdtls_icmp_too_big(skb, outer, mtu))
		return false;
	kdtls_peer_dbg(peer, "packet dropped: %u bytes exceed the path MTU of %u\n", ip_len, mtu);
	kdtls_peer_drop(peer, KDTLS_PEER_TX_TOO_BIG, NULL);
	return true;
}

static bool kdtls_mtu_drop_over_limit(struct kdtls_device_peer *peer, struct sk_buff *skb,
				      unsigned int content, unsigned int limit)
{
	if (content <= limit)
		return false;
	kdtls_peer_dbg(peer, "packet dropped: %u bytes exceed the record limit of %u\n", content,
		       limit);
	kdtls_peer_drop(peer, KDTLS_PEER_TX_TOO_BIG, skb);
	return true;
}

static noinline bool kdtls_mtu_handle_too_big(struct kdtls_device_peer *peer,
					      const struct kdtls_route *route, struct sk_buff *skb,
					      unsigned int len)
{
	unsigned int limit = min_t(unsigned int, peer->dsk->tx.record_limit, KDTLS_SAFE_RECORD);
	unsigned int link_len = kdtls_xmit_cb(skb)->inner.offset;
	unsigned int mtu = kdtls_mtu_of_peer(peer, peer->max_payload, link_len);

	if (!kdtls_mtu_may_fragment(skb)) {
		if (len <= link_len + mtu) {
			kdtls_mtu_hint_tcp(skb, route,
					   kdtls_mtu_unfragmented(peer, peer->max_payload,
								  link_len));
		} else if (kdtls_mtu_refuse(peer, skb, route->dst, len - link_len, mtu)) {
			return true;
		}
	}
	return kdtls_mtu_drop_over_limit(peer, skb, peer->type_len + len, limit);
}

/*
 * Returns whether @skb was too big and has been consumed. A packet that may be fragmented, or whose
 * sender cannot get an ICMP error, is kept if it fits a record, and sent in outer fragments.
 */
bool kdtls_mtu_drop_too_big(struct kdtls_device_peer *peer, const struct kdtls_route *route,
			    struct sk_buff *skb)
{
	unsigned int len = kdtls_tso_max_segment_len(skb);

	return unlikely((int)len > kdtls_mtu_unfragmented(peer, peer->max_payload, 0)) &&
	       kdtls_mtu_handle_too_big(peer, route, skb, len);
}

/* The same for a fallback peer, whose reader gets such a packet whole. */
bool kdtls_mtu_drop_too_big_fallback(struct kdtls_device_peer *peer, struct sk_buff *skb)
{
	unsigned int len = kdtls_tso_max_segment_len(skb), mtu = kdtls_mtu_of_fallback(peer);

	/* In IP mode no error needs the outer route. */
	if (len > mtu && !kdtls_mtu_may_fragment(skb) &&
	    kdtls_mtu_refuse(peer, skb, NULL, len, mtu))
		return true;
	return kdtls_mtu_drop_over_limit(peer, skb, len, KDTLS_SAFE_RECORD);
}

void kdtls_mtu_init(struct kdtls_device *device)
{
	spin_lock_init(&device->mtu_lock);
	INIT_WORK(&device->mtu_work, kdtls_mtu_update_work);
	INIT_DELAYED_WORK(&device->path_poll, kdtls_mtu_poll_work);
}

int __init kdtls_mtu_workqueue_create(void)
{
	kdtls_mtu_workqueue = alloc_ordered_workqueue("kdtls-mtu", 0);
	return kdtls_mtu_workqueue ? 0 : -ENOMEM;
}

void kdtls_mtu_workqueue_destroy(void)
{
	destroy_workqueue(kdtls_mtu_workqueue);
}
