// SPDX-License-Identifier: GPL-2.0-only
/* A peer's life: attaching a socket, and every way in which it is detached. */
#include <linux/netlink.h>

#include "device.h"

DEFINE_MUTEX(kdtls_device_lock); /* see device.h */

/* Counts a drop on the peer and on its device. @skb may be NULL. */
void kdtls_peer_drop(struct kdtls_peer *peer, enum kdtls_peer_stat reason, struct sk_buff *skb)
{
	struct net_device *dev = peer->device->dev;

	atomic64_inc(&peer->stats[reason]);
	switch (reason) {
	case KDTLS_PEER_RX_MALFORMED:
		DEV_STATS_INC(dev, rx_length_errors);
		DEV_STATS_INC(dev, rx_errors);
		break;
	case KDTLS_PEER_RX_SPOOFED:
		DEV_STATS_INC(dev, rx_frame_errors);
		DEV_STATS_INC(dev, rx_errors);
		break;
	case KDTLS_PEER_RX_DROPPED:
		DEV_STATS_INC(dev, rx_dropped);
		break;
	case KDTLS_PEER_TX_LOOPED:
		DEV_STATS_INC(dev, collisions);
		fallthrough;
	case KDTLS_PEER_TX_TOO_BIG:
		DEV_STATS_INC(dev, tx_errors);
		break;
	default:
		DEV_STATS_INC(dev, tx_dropped);
	}
	kfree_skb(skb);
}

static bool has_ended(const struct kdtls_sock *dsk)
{
	return kdtls_failure(dsk) ||
	       kdtls_test_any(dsk, BIT(KDTLS_PEER_CLOSED) | BIT(KDTLS_SHUT_WR));
}

/* Hears what a process in poll() would. */
static int socket_woke(struct wait_queue_entry *wait, unsigned int mode, int flags, void *key)
{
	struct kdtls_peer *peer = container_of(wait, struct kdtls_peer, wait);

	if (!key && has_ended(peer->dsk))
		mod_delayed_work(kdtls_workqueue, &peer->dsk->rx.work, 0);
	else if ((key_to_poll(key) & EPOLLOUT) &&
		 (!skb_queue_empty_lockless(&peer->queue) || READ_ONCE(peer->path_changed)))
		mod_delayed_work(kdtls_workqueue, &peer->work, 0);
	return 0;
}

static struct kdtls_peer *peer_new(struct kdtls_device *device, struct kdtls_sock *dsk,
				   const u8 *data_type, const struct kdtls_peer *old)
{
	struct kdtls_peer *peer = kzalloc(sizeof(*peer), GFP_KERNEL_ACCOUNT);

	if (!peer)
		return NULL;
	peer->device = device;
	peer->dsk = dsk;
	peer->id = device->last_id + 1;
	peer->type_len = !!data_type;
	peer->data_type = data_type ? *data_type : 0;
	peer->path_confirmed = old ? old->path_confirmed : DTLS_MAX_RECORD;
	peer->path_limit = old ? old->path_limit : DTLS_MAX_RECORD;
	peer->last_heard = jiffies;
	INIT_LIST_HEAD(&peer->stations);
	skb_queue_head_init(&peer->queue);
	__skb_queue_head_init(&peer->received);
	INIT_DELAYED_WORK(&peer->work, kdtls_peer_worker);
	init_waitqueue_func_entry(&peer->wait, socket_woke);
	return peer;
}

static int check_attach(const struct kdtls_device *device, const struct kdtls_sock *dsk,
			const struct kdtls_attachment *how, struct netlink_ext_ack *extack)
{
	bool has_type = how->data_type;

	if (device->closed) {
		NL_SET_ERR_MSG(extack, "The device is being deleted");
		return -ENODEV;
	}
	if (has_ended(dsk)) {
		NL_SET_ERR_MSG(extack, "The socket's connection has ended");
		return -EPIPE;
	}
	if (!kdtls_is_established(dsk)) {
		NL_SET_ERR_MSG(extack, "The socket is not established");
		return -ENOTCONN;
	}
	if (kdtls_is_attached(dsk)) {
		NL_SET_ERR_MSG(extack, "The socket is attached already");
		return -EBUSY;
	}
	if (dsk->tx.record_limit < has_type + kdtls_link_header_len(device) + IPV6_MIN_MTU) {
		NL_SET_ERR_MSG(extack, "The peer's records are too small for a 1280-byte packet");
		return -EMSGSIZE;
	}
	if (device->peer_count == DTLS_LINK_MAX_PEERS || device->last_id == ULONG_MAX) {
		NL_SET_ERR_MSG(extack, "The device has no room for another peer");
		return -ENOSPC;
	}
	if (how->replaces > device->last_id) {
		NL_SET_ERR_MSG(extack, "The device never had the peer that is to be replaced");
		return -ENOENT;
	}
	return 0;
}

struct kdtls_peer *kdtls_peer_attach(struct kdtls_device *device, struct kdtls_sock *dsk,
				     const struct kdtls_attachment *how,
				     struct netlink_ext_ack *extack)
{
	struct kdtls_peer *peer, *old;
	int err;

	lockdep_assert_held(&dsk->rx.lock);
	lockdep_assert_held(&kdtls_device_lock);

	err = check_attach(device, dsk, how, extack);
	if (err)
		return ERR_PTR(err);
	old = xa_load(&device->peers, how->replaces);
	peer = peer_new(device, dsk, how->data_type, old);
	if (!peer)
		return ERR_PTR(-ENOMEM);
	if (how->max_payload >= 0)
		peer->mtu = kdtls_mtu_of(peer, how->max_payload, kdtls_link_header_len(device));
	if (xa_reserve(&device->peers, peer->id, GFP_KERNEL_ACCOUNT) ||
	    kdtls_allowed_replace(peer, how->list)) {
		xa_release(&device->peers, peer->id);
		kfree(peer);
		return ERR_PTR(-ENOMEM);
	}

	xa_store(&device->peers, peer->id, peer, GFP_KERNEL);
	device->last_id = peer->id;
	kdtls_loop_mark(&dsk->inet.sk);
	add_wait_queue(sk_sleep(&dsk->inet.sk), &peer->wait);
	rcu_assign_pointer(dsk->peer, peer);
	if (old)
		kdtls_stations_hand_over(old, peer);
	if (!device->peer_count++)
		netif_carrier_on(device->dev);
	kdtls_mtu_watch(peer);
	return peer;
}

static void peer_free(struct rcu_head *rcu)
{
	struct kdtls_peer *peer = container_of(rcu, struct kdtls_peer, rcu);

	__skb_queue_purge(&peer->received);
	kfree(peer);
}

void kdtls_peer_detach(struct kdtls_peer *peer)
{
	struct kdtls_device *device = peer->device;
	struct kdtls_sock *dsk = peer->dsk;
	struct sk_buff *skb;

	lockdep_assert_held(&kdtls_device_lock);

	/* First, so that an older holder of its prefixes takes over without a gap. */
	kdtls_allowed_replace(peer, NULL);
	xa_erase(&device->peers, peer->id);
	spin_lock_bh(&peer->queue.lock);
	WRITE_ONCE(peer->dead, true);
	spin_unlock_bh(&peer->queue.lock);
	kdtls_stations_forget(peer);

	remove_wait_queue(sk_sleep(&dsk->inet.sk), &peer->wait);
	cancel_delayed_work_sync(&peer->work);
	while ((skb = kdtls_peer_dequeue(peer)))
		kdtls_peer_drop(peer, KDTLS_PEER_TX_DROPPED, skb);
	sk_set_txhash(&dsk->inet.sk);

	/* From here on the socket may be released; pairs with kdtls_device_detach(). */
	smp_mb();
	RCU_INIT_POINTER(dsk->peer, NULL);
	call_rcu(&peer->rcu, peer_free);

	device->peer_count--;
	if (device->closed)
		return;
	if (!device->peer_count)
		netif_carrier_off(device->dev);
	kdtls_mtu_review(device);
}

void kdtls_device_detach(struct kdtls_sock *dsk)
{
	struct kdtls_peer *peer;

	if (!kdtls_is_attached(dsk)) {
		/* Pairs with kdtls_peer_detach(). */
		smp_acquire__after_ctrl_dep();
		return;
	}
	mutex_lock(&kdtls_device_lock);
	peer = rcu_dereference_protected(dsk->peer, lockdep_is_held(&kdtls_device_lock));
	if (peer)
		kdtls_peer_detach(peer);
	mutex_unlock(&kdtls_device_lock);
}

void kdtls_device_detach_if_ended(struct kdtls_sock *dsk)
{
	if (unlikely(has_ended(dsk)))
		kdtls_device_detach(dsk);
}
