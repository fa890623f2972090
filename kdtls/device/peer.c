// SPDX-License-Identifier: GPL-2.0-only
/* Attaching a socket or a fallback file to a device as a peer, and detaching it. */
#include <linux/netlink.h>
#include <linux/sched/isolation.h>

#include "base/state.h"
#include "device/device.h"
#include "upcalls.h"

DEFINE_MUTEX(kdtls_device_mutex); /* device.h has the lock order */
struct workqueue_struct *kdtls_peer_workqueue __ro_after_init;

/* Counts a drop on the peer and on its device. @skb may be NULL. */
void kdtls_peer_drop(struct kdtls_device_peer *peer, enum kdtls_peer_stat reason,
		     struct sk_buff *skb)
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

static bool kdtls_peer_sock_has_ended(const struct kdtls_sock *dsk)
{
	return kdtls_sk_failure(dsk) ||
	       kdtls_test_any_flag(dsk, BIT(KDTLS_PEER_CLOSED) | BIT(KDTLS_SHUT_WR));
}

/* The wait queue callback: it gets the same wake-ups as a process in poll(). */
static int kdtls_peer_sock_wakeup(struct wait_queue_entry *wait, unsigned int mode, int flags,
				  void *key)
{
	struct kdtls_device_peer *peer = container_of(wait, struct kdtls_device_peer, wait);

	if (!key && kdtls_peer_sock_has_ended(peer->dsk))
		mod_delayed_work(kdtls_workqueue, &peer->dsk->rx.work, 0);
	else if ((key_to_poll(key) & EPOLLOUT) && READ_ONCE(peer->blocked) &&
		 (!READ_ONCE(peer->backlog.full_bytes) || kdtls_peer_backlog_is_low(peer)))
		kdtls_peer_start_tx(peer);
	return 0;
}

/* Peers take the CPUs that are not isolated in turn, and their two directions are far apart. */
static void kdtls_peer_choose_cpus(struct kdtls_device_peer *peer)
{
	const struct cpumask *allowed;
	static unsigned int turn;
	unsigned int count;

	lockdep_assert_held(&kdtls_device_mutex);

	/* No CPU goes offline meanwhile. The work of one that does so later runs elsewhere. */
	rcu_read_lock();
	preempt_disable();
	allowed = housekeeping_cpumask(HK_TYPE_DOMAIN);
	if (!cpumask_intersects(allowed, cpu_online_mask))
		allowed = cpu_online_mask;
	count = cpumask_weight_and(allowed, cpu_online_mask);
	peer->tx_cpu = cpumask_nth_and(turn % count, allowed, cpu_online_mask);
	peer->rx_cpu = cpumask_nth_and((turn + count / 2) % count, allowed, cpu_online_mask);
	preempt_enable();
	rcu_read_unlock();
	turn++;
}

static struct kdtls_device_peer *kdtls_peer_alloc(struct kdtls_device *device,
						  struct kdtls_pool *pool,
						  const struct kdtls_device_peer *old)
{
	struct kdtls_device_peer *peer = kzalloc(sizeof(*peer), GFP_KERNEL_ACCOUNT);

	if (!peer)
		return NULL;
	peer->device = device;
	peer->pool = pool;
	peer->id = device->last_id + 1;
	peer->path_confirmed = old ? old->path_confirmed : DTLS_MAX_RECORD;
	peer->path_limit = old ? old->path_limit : DTLS_MAX_RECORD;
	peer->last_rx = jiffies;
	INIT_LIST_HEAD(&peer->fdb);
	spin_lock_init(&peer->queue.lock);
	__skb_queue_head_init(&peer->rx_batch);
	return peer;
}

static void kdtls_peer_init_sock(struct kdtls_device_peer *peer, struct kdtls_sock *dsk,
				 const u8 *data_type)
{
	peer->dsk = dsk;
	peer->type_len = !!data_type;
	peer->data_type = data_type ? *data_type : 0;
	kdtls_peer_backlog_init(peer);
	kdtls_peer_choose_cpus(peer);
	INIT_WORK(&peer->rx_work, kdtls_device_rx_work);
	INIT_DELAYED_WORK(&peer->work, kdtls_device_tx_work);
	init_waitqueue_func_entry(&peer->wait, kdtls_peer_sock_wakeup);
}

/* Lets packets find @peer. Takes ownership of @list on success, and frees @peer on failure. */
static int kdtls_peer_publish(struct kdtls_device_peer *peer, struct kdtls_allowed_list *list)
{
	struct kdtls_device *device = peer->device;

	if (xa_reserve(&device->peers, peer->id, GFP_KERNEL_ACCOUNT) ||
	    kdtls_allowed_replace(peer, list)) {
		xa_release(&device->peers, peer->id);
		kdtls_mtu_set_peer(peer, 0);
		kfree(peer);
		return -ENOMEM;
	}
	xa_store(&device->peers, peer->id, peer, GFP_KERNEL);
	device->last_id = peer->id;
	if (!device->peer_count++)
		netif_carrier_on(device->dev);
	return 0;
}

static int kdtls_peer_check_room(const struct kdtls_device *device, struct netlink_ext_ack *extack)
{
	if (device->closed) {
		NL_SET_ERR_MSG(extack, "The device is being deleted");
		return -ENODEV;
	}
	if (device->peer_count == DTLS_LINK_MAX_PEERS || device->last_id == ULONG_MAX) {
		NL_SET_ERR_MSG(extack, "The device has no room for another peer");
		return -ENOSPC;
	}
	return 0;
}

static int kdtls_peer_check_attach(const struct kdtls_device *device, const struct kdtls_sock *dsk,
				   const struct kdtls_peer_config *config,
				   struct netlink_ext_ack *extack)
{
	bool has_type = config->data_type;

	if (kdtls_peer_sock_has_ended(dsk)) {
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
	if (config->replaces > device->last_id) {
		NL_SET_ERR_MSG(extack, "The device never had the peer that is to be replaced");
		return -ENOENT;
	}
	return 0;
}

struct kdtls_device_peer *kdtls_peer_attach(struct kdtls_device *device, struct kdtls_sock *dsk,
					    const struct kdtls_peer_config *config,
					    struct netlink_ext_ack *extack)
{
	struct kdtls_device_peer *peer, *old;
	int err;

	lockdep_assert_held(&dsk->rx.lock);
	lockdep_assert_held(&kdtls_device_mutex);

	err = kdtls_peer_check_room(device, extack) ?:
		      kdtls_peer_check_attach(device, dsk, config, extack);
	if (err) {
		net_dbg_ratelimited("%s: attaching a socket refused (%pe)\n",
				    netdev_name(device->dev), ERR_PTR(err));
		return ERR_PTR(err);
	}
	old = xa_load(&device->peers, config->replaces);
	while (old && old->successor)
		old = old->successor;
	peer = kdtls_peer_alloc(device, dsk->pool, old);
	if (!peer)
		return ERR_PTR(-ENOMEM);
	kdtls_peer_init_sock(peer, dsk, config->data_type);
	if (config->max_payload >= 0)
		kdtls_mtu_set_peer(peer, kdtls_mtu_of_peer(peer, config->max_payload,
							   kdtls_link_header_len(device)));
	err = kdtls_peer_publish(peer, config->list);
	if (err)
		return ERR_PTR(err);

	kdtls_loop_mark(&dsk->inet.sk, peer->id);
	add_wait_queue(sk_sleep(&dsk->inet.sk), &peer->wait);
	rcu_assign_pointer(dsk->peer, peer);
	if (old)
		kdtls_fdb_transfer(old, peer);
	kdtls_mtu_start_polling(peer);
	kdtls_peer_dbg(peer, "attached\n");
	return peer;
}

struct kdtls_device_peer *kdtls_peer_attach_fallback(struct kdtls_device *device,
						     struct kdtls_fallback *fallback,
						     struct kdtls_pool *pool,
						     struct kdtls_allowed_list *list,
						     struct netlink_ext_ack *extack)
{
	int err = kdtls_peer_check_room(device, extack);
	struct kdtls_device_peer *peer;

	lockdep_assert_held(&kdtls_device_mutex);

	if (err)
		return ERR_PTR(err);
	peer = kdtls_peer_alloc(device, pool, NULL);
	if (!peer)
		return ERR_PTR(-ENOMEM);
	peer->fallback = fallback;
	INIT_DELAYED_WORK(&peer->work, kdtls_fallback_expire_work);
	err = kdtls_peer_publish(peer, list);
	if (err)
		return ERR_PTR(err);
	kdtls_peer_dbg(peer, "attached as a fallback\n");
	return peer;
}

static void kdtls_peer_free_rcu(struct rcu_head *rcu)
{
	struct kdtls_device_peer *peer = container_of(rcu, struct kdtls_device_peer, rcu);

	__skb_queue_purge(&peer->rx_batch);
	kfree(peer);
}

static void kdtls_peer_purge(struct kdtls_device_peer *peer)
{
	struct sk_buff *skb;

	while ((skb = kdtls_peer_dequeue(peer)))
		kdtls_peer_drop(peer, KDTLS_PEER_TX_DROPPED, skb);
}

/* Afterwards only calls on the file that are under way use it, so it may be released. */
static void kdtls_peer_stop_fallback(struct kdtls_device_peer *peer)
{
	kdtls_fallback_hang_up(peer->fallback);
	spin_lock_bh(&peer->queue.lock);
	WRITE_ONCE(peer->dead, true);
	spin_unlock_bh(&peer->queue.lock);
	cancel_delayed_work_sync(&peer->work);
	kdtls_peer_purge(peer);
}

/* Afterwards nothing encrypts for the peer, and the socket's own worker decrypts. */
static void kdtls_peer_stop(struct kdtls_device_peer *peer)
{
	struct kdtls_sock *dsk = peer->dsk;
	struct sock *sk = &dsk->inet.sk;

	spin_lock_bh(&sk->sk_receive_queue.lock);
	spin_lock(&peer->queue.lock);
	WRITE_ONCE(peer->dead, true);
	spin_unlock(&peer->queue.lock);
	spin_unlock_bh(&sk->sk_receive_queue.lock);

	remove_wait_queue(sk_sleep(sk), &peer->wait);
	cancel_delayed_work_sync(&peer->work);
	kdtls_direct_reclaim(&dsk->tx.direct);
	kdtls_peer_purge(peer);

	cancel_work_sync(&peer->rx_work);
	mod_delayed_work(kdtls_workqueue, &dsk->rx.work, 0);
}

static void kdtls_peer_leave_sock(struct kdtls_device_peer *peer)
{
	struct kdtls_sock *dsk = peer->dsk;

	kdtls_peer_stop(peer);
	kdtls_fdb_flush(peer);
	kdtls_mtu_set_peer(peer, 0);
	sk_set_txhash(&dsk->inet.sk);

	/* From here on the socket may be released; pairs with kdtls_device_detach_sock(). */
	smp_mb();
	RCU_INIT_POINTER(dsk->peer, NULL);
}

void kdtls_peer_detach(struct kdtls_device_peer *peer)
{
	struct kdtls_device *device = peer->device;
	struct kdtls_sock *dsk = peer->dsk;

	lockdep_assert_held(&kdtls_device_mutex);

	if (device->closed)
		kdtls_peer_dbg(peer, "detached: the device is being deleted\n");
	else if (peer->fallback)
		kdtls_peer_dbg(peer, "detached by closing its file or through netlink\n");
	else if (kdtls_sk_failure(dsk))
		kdtls_peer_dbg(peer, "detached: the connection failed (%pe)\n",
			       ERR_PTR(kdtls_sk_failure(dsk)));
	else if (kdtls_peer_sock_has_ended(dsk))
		kdtls_peer_dbg(peer, "detached: the connection was closed\n");
	else
		kdtls_peer_dbg(peer, "detached by the socket's owner or through netlink\n");

	/* Do this first, so that an older peer with the same prefixes takes over without a gap. */
	kdtls_allowed_replace(peer, NULL);
	/* Its predecessor is in full use again, unless a newer peer has replaced both. */
	if (peer->predecessor)
		WRITE_ONCE(peer->predecessor->successor, peer->successor);
	if (peer->successor)
		peer->successor->predecessor = peer->predecessor;
	xa_erase(&device->peers, peer->id);
	if (peer->fallback)
		kdtls_peer_stop_fallback(peer);
	else
		kdtls_peer_leave_sock(peer);
	call_rcu(&peer->rcu, kdtls_peer_free_rcu);

	if (!--device->peer_count && !device->closed)
		netif_carrier_off(device->dev);
}

void kdtls_device_detach_sock(struct kdtls_sock *dsk)
{
	struct kdtls_device_peer *peer;

	if (!kdtls_is_attached(dsk)) {
		/* Pairs with kdtls_peer_detach(). */
		smp_acquire__after_ctrl_dep();
		return;
	}
	mutex_lock(&kdtls_device_mutex);
	peer = rcu_dereference_protected(dsk->peer, lockdep_is_held(&kdtls_device_mutex));
	if (peer)
		kdtls_peer_detach(peer);
	mutex_unlock(&kdtls_device_mutex);
}

void kdtls_device_detach_if_ended(struct kdtls_sock *dsk)
{
	if (unlikely(kdtls_peer_sock_has_ended(dsk)))
		kdtls_device_detach_sock(dsk);
}
