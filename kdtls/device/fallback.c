// SPDX-License-Identifier: GPL-2.0-only
/*
 * A fallback peer has a file in place of a socket: a process reads and writes its packets, to carry
 * them in some other way. That process is not trusted. It can stall for ever in a copy, so it holds
 * no lock then, and no packet that refers to a socket, a route or the device.
 */
#include <linux/anon_inodes.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <net/udp.h> /* for skb_gso_segment(), whose own header older kernels lack */

#include "base/memory.h"
#include "device/device.h"

/**
 * struct kdtls_fallback - the private data of a fallback peer's file, which owns it
 * @peer: NULL once detached; written under kdtls_device_mutex, read under RCU. It is not a
 *     reference, and neither is the peer's pointer back: releasing the file detaches the peer
 * @pool: a reference to what the peer's queue is charged to; constant
 * @wait: for a packet, or for the peer to be detached
 * @write_lock: serves the peer as a socket's rx.lock would. No mutex is taken inside it
 */
struct kdtls_fallback {
	struct kdtls_device_peer __rcu *peer;
	struct kdtls_pool *pool;
	wait_queue_head_t wait;
	struct mutex write_lock; /* see above */
};

static bool kdtls_fallback_enqueue(struct kdtls_device_peer *peer, struct sk_buff *skb)
{
	if (skb->ip_summed != CHECKSUM_PARTIAL || !skb_checksum_help(skb))
		return kdtls_peer_enqueue(peer, skb);
	kdtls_peer_drop(peer, KDTLS_PEER_TX_DROPPED, skb);
	return false;
}

static bool kdtls_fallback_enqueue_segments(struct kdtls_device_peer *peer, struct sk_buff *skb)
{
	struct sk_buff *segments = skb_gso_segment(skb, NETIF_F_SG), *next;
	bool queued = false;

	if (IS_ERR_OR_NULL(segments)) {
		kdtls_peer_drop(peer, KDTLS_PEER_TX_DROPPED, skb);
		return false;
	}
	consume_skb(skb);
	skb_list_walk_safe(segments, skb, next)
	{
		skb_mark_not_on_list(skb);
		queued |= kdtls_fallback_enqueue(peer, skb);
	}
	return queued;
}

/* Consumes @skb. Returns false if none of it could be queued. Call under RCU, with BHs off. */
bool kdtls_fallback_xmit(struct kdtls_device_peer *peer, struct sk_buff *skb)
{
	if (kdtls_mtu_drop_too_big_fallback(peer, skb))
		return true;
	/* The pages of MSG_ZEROCOPY refer to their socket. */
	if (skb_orphan_frags_rx(skb, GFP_ATOMIC)) {
		kdtls_peer_drop(peer, KDTLS_PEER_TX_DROPPED, skb);
		return false;
	}
	skb_scrub_packet(skb, false);
	return skb_is_gso(skb) ? kdtls_fallback_enqueue_segments(peer, skb) :
				 kdtls_fallback_enqueue(peer, skb);
}

/* The queue is no longer empty. */
void kdtls_fallback_wake(struct kdtls_device_peer *peer)
{
	lockdep_assert_held(&peer->queue.lock);

	wake_up_interruptible_poll(&peer->fallback->wait, EPOLLIN | EPOLLRDNORM);
	queue_delayed_work(kdtls_peer_workqueue, &peer->work, KDTLS_EXPIRY_INTERVAL);
}

/* A reader that falls behind is a congested link. */
void kdtls_fallback_expire_work(struct work_struct *work)
{
	struct kdtls_device_peer *peer = container_of(work, struct kdtls_device_peer, work.work);

	kdtls_peer_expire(peer, KDTLS_MAX_CONGESTED_TIME);
	if (kdtls_peer_has_packets(peer))
		queue_delayed_work(kdtls_peer_workqueue, &peer->work, KDTLS_EXPIRY_INTERVAL);
}

/* Returns the next packet, -EAGAIN, or -EMSGSIZE if that was longer than @room and is dropped. */
static struct sk_buff *kdtls_fallback_dequeue(struct kdtls_device_peer *peer, size_t room)
{
	struct sk_buff *skb = kdtls_peer_dequeue(peer);

	if (!skb)
		return ERR_PTR(-EAGAIN);
	if (skb->len > room) {
		kdtls_peer_drop(peer, KDTLS_PEER_TX_DROPPED, skb);
		return ERR_PTR(-EMSGSIZE);
	}
	kdtls_peer_count_tx(peer, 1, skb->len);
	skb_orphan(skb);
	skb->dev = NULL;
	return skb;
}

static __poll_t kdtls_fallback_events(struct kdtls_fallback *fallback)
{
	__poll_t events = EPOLLOUT | EPOLLWRNORM;
	struct kdtls_device_peer *peer;

	rcu_read_lock();
	peer = rcu_dereference(fallback->peer);
	if (!peer)
		events |= EPOLLHUP;
	if (!peer || kdtls_peer_has_packets(peer))
		events |= EPOLLIN | EPOLLRDNORM;
	rcu_read_unlock();
	return events;
}

static __poll_t kdtls_fallback_poll(struct file *file, poll_table *table)
{
	struct kdtls_fallback *fallback = file->private_data;

	poll_wait(file, &fallback->wait, table);
	return kdtls_fallback_events(fallback);
}

static ssize_t kdtls_fallback_try_read(struct kdtls_fallback *fallback, struct iov_iter *to)
{
	struct kdtls_device_peer *peer;
	struct sk_buff *skb;
	ssize_t ret;

	rcu_read_lock();
	peer = rcu_dereference(fallback->peer);
	skb = peer ? kdtls_fallback_dequeue(peer, iov_iter_count(to)) : NULL;
	rcu_read_unlock();
	if (IS_ERR_OR_NULL(skb))
		return PTR_ERR_OR_ZERO(skb);

	ret = skb_copy_datagram_iter(skb, 0, to, skb->len) ?: (ssize_t)skb->len;
	consume_skb(skb);
	return ret;
}

static ssize_t kdtls_fallback_read(struct kiocb *iocb, struct iov_iter *to)
{
	bool nowait = (iocb->ki_filp->f_flags & O_NONBLOCK) || (iocb->ki_flags & IOCB_NOWAIT);
	struct kdtls_fallback *fallback = iocb->ki_filp->private_data;
	ssize_t ret;

	if (!iov_iter_count(to))
		return 0;
	while ((ret = kdtls_fallback_try_read(fallback, to)) == -EAGAIN && !nowait) {
		if (wait_event_interruptible(fallback->wait,
					     kdtls_fallback_events(fallback) & EPOLLIN))
			return -ERESTARTSYS;
	}
	return ret;
}

static ssize_t kdtls_fallback_write(struct kiocb *iocb, struct iov_iter *from)
{
	struct kdtls_fallback *fallback = iocb->ki_filp->private_data;
	size_t len = iov_iter_count(from);
	struct kdtls_device_peer *peer;
	struct sk_buff *skb;

	if (len > DTLS_MAX_RECORD)
		return -EMSGSIZE;
	/* Without memory the packet counts as dropped, as a socket's would. */
	skb = alloc_skb(NET_SKB_PAD + len, KDTLS_GFP_PEER);
	if (skb) {
		skb_reserve(skb, NET_SKB_PAD);
		if (!copy_from_iter_full(skb->data, len, from)) {
			kfree_skb(skb);
			return -EFAULT;
		}
	}

	mutex_lock(&fallback->write_lock);
	rcu_read_lock();
	peer = rcu_dereference(fallback->peer);
	if (peer)
		kdtls_device_rx_fallback(peer, skb, len);
	else
		kfree_skb(skb);
	rcu_read_unlock();
	mutex_unlock(&fallback->write_lock);
	return peer ? (ssize_t)len : -EPIPE;
}

void kdtls_fallback_assert_writer(const struct kdtls_device_peer *peer)
{
	lockdep_assert_held(&peer->fallback->write_lock);
}

/* The peer is being detached. */
void kdtls_fallback_hang_up(struct kdtls_fallback *fallback)
{
	lockdep_assert_held(&kdtls_device_mutex);

	RCU_INIT_POINTER(fallback->peer, NULL);
	wake_up_interruptible_all(&fallback->wait);
}

static void kdtls_fallback_free(struct kdtls_fallback *fallback)
{
	kdtls_pool_put(fallback->pool);
	mutex_destroy(&fallback->write_lock);
	kfree(fallback);
}

static int kdtls_fallback_release(struct inode *inode, struct file *file)
{
	struct kdtls_fallback *fallback = file->private_data;
	struct kdtls_device_peer *peer;

	mutex_lock(&kdtls_device_mutex);
	peer = rcu_dereference_protected(fallback->peer, lockdep_is_held(&kdtls_device_mutex));
	if (peer)
		kdtls_peer_detach(peer);
	mutex_unlock(&kdtls_device_mutex);
	kdtls_fallback_free(fallback);
	return 0;
}

static const struct file_operations kdtls_fallback_fops = {
	.owner = THIS_MODULE,
	.read_iter = kdtls_fallback_read,
	.write_iter = kdtls_fallback_write,
	.poll = kdtls_fallback_poll,
	.release = kdtls_fallback_release,
};

/* Returns a file without a peer, whose queue will be charged to the cgroup of @creator. */
struct file *kdtls_fallback_create(const struct sock *creator)
{
	struct kdtls_pool *pool = kdtls_pool_get(creator);
	struct kdtls_fallback *fallback;
	struct file *file;

	if (IS_ERR(pool))
		return ERR_CAST(pool);
	fallback = kzalloc(sizeof(*fallback), GFP_KERNEL_ACCOUNT);
	if (!fallback) {
		kdtls_pool_put(pool);
		return ERR_PTR(-ENOMEM);
	}
	fallback->pool = pool;
	init_waitqueue_head(&fallback->wait);
	mutex_init(&fallback->write_lock);
	file = anon_inode_getfile("[kdtls-fallback]", &kdtls_fallback_fops, fallback,
				  O_RDWR | O_NONBLOCK);
	if (IS_ERR(file))
		kdtls_fallback_free(fallback);
	return file;
}

/* Gives a new @file its peer, which takes ownership of @list on success. */
struct kdtls_device_peer *kdtls_fallback_attach(struct kdtls_device *device, struct file *file,
						struct kdtls_allowed_list *list,
						struct netlink_ext_ack *extack)
{
	struct kdtls_fallback *fallback = file->private_data;
	struct kdtls_device_peer *peer;

	lockdep_assert_held(&kdtls_device_mutex);

	peer = kdtls_peer_attach_fallback(device, fallback, fallback->pool, list, extack);
	if (!IS_ERR(peer))
		rcu_assign_pointer(fallback->peer, peer);
	return peer;
}
