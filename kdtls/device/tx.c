// SPDX-License-Identifier: GPL-2.0-only
/*
 * A peer's worker moves packets from its queue into the socket's batches. It never blocks on the
 * socket.
 */
#include <net/inet_ecn.h>

#include "base/state.h"
#include "device/device.h"
#include "tx/batch.h"
#include "tx/control.h"
#include "tx/send.h"
#include "udp/output.h"

/* One run of the worker ends with the packet that reaches this many records. */
#define TX_BUDGET 256
/* A queued packet pins its socket and that socket's namespace, so it is dropped after this long. */
#define MAX_QUEUE_TIME (2 * HZ)

/**
 * struct kdtls_device_tx - the state of one run of the worker, under tx.lock
 * @peer: the peer being served
 * @ipcm: the IP options of the open batch
 * @batch_open: a batch has been started, and has a route
 * @budget: how many more records may be sent
 * @packets: how many have been sent
 * @bytes: their total size
 */
struct kdtls_device_tx {
	struct kdtls_device_peer *peer;
	struct kdtls_ipcm ipcm;
	bool batch_open;
	int budget;
	unsigned int packets;
	unsigned int bytes;
};

static void kdtls_device_tx_end_batch(struct kdtls_device_tx *tx)
{
	if (tx->batch_open && unlikely(kdtls_batch_end(tx->peer->dsk)))
		kdtls_peer_drop(tx->peer, KDTLS_PEER_TX_DROPPED, NULL);
	tx->batch_open = false;
}

/* The outer header has the socket's DSCP, and the inner packet's ECN field (RFC 6040 4.1). */
static int kdtls_device_tx_begin_batch(struct kdtls_device_tx *tx, u8 ecn)
{
	struct kdtls_sock *dsk = tx->peer->dsk;
	int err;

	if (tx->batch_open && (tx->ipcm.tos & INET_ECN_MASK) == ecn)
		return 0;
	kdtls_device_tx_end_batch(tx);
	tx->ipcm.tos = (tx->ipcm.tos & ~INET_ECN_MASK) | ecn;
	err = kdtls_batch_begin(dsk, &tx->ipcm);
	if (unlikely(err)) {
		kdtls_peer_dbg(tx->peer, "cannot start a batch (%pe)\n", ERR_PTR(err));
		return err;
	}
	tx->batch_open = true;
	if (unlikely(kdtls_loop_is_route(&dsk->tx.batch.route))) {
		kdtls_peer_dbg(tx->peer,
			       "routing loop: the route to the peer is through a dtls device\n");
		kdtls_device_tx_end_batch(tx);
		return -ELOOP;
	}
	kdtls_mtu_update_from_route(tx->peer, &dsk->tx.batch.route);
	return 0;
}

static void kdtls_device_tx_packet(struct kdtls_device_tx *tx, struct sk_buff *skb)
{
	struct kdtls_device_peer *peer = tx->peer;
	bool is_gso = skb_is_gso(skb);
	int ret;

	tx->budget--;
	/* A GSO packet gets a batch to itself. */
	if (is_gso)
		kdtls_device_tx_end_batch(tx);
	ret = kdtls_device_tx_begin_batch(tx, kdtls_xmit_cb(skb)->inner.ecn);
	if (likely(!ret)) {
		if (unlikely(kdtls_mtu_drop_too_big(peer, &peer->dsk->tx.batch.route, skb)))
			return;
		ret = kdtls_tso_segment(peer, skb,
					!is_gso && skb_queue_empty_lockless(&peer->queue),
					&tx->bytes);
	}
	if (unlikely(ret < 0)) {
		kdtls_peer_drop(peer, ret == -ELOOP ? KDTLS_PEER_TX_LOOPED : KDTLS_PEER_TX_DROPPED,
				skb);
		return;
	}
	tx->packets += ret;
	tx->budget -= ret - 1;
	consume_skb(skb);
	if (is_gso)
		kdtls_device_tx_end_batch(tx);
}

/* Returns false if packets have to wait for room or for a new key. */
static bool kdtls_device_tx_drain(struct kdtls_device_tx *tx)
{
	struct kdtls_device_peer *peer = tx->peer;
	int err;

	while (tx->budget > 0 && !skb_queue_empty_lockless(&peer->queue)) {
		err = kdtls_tx_check(peer->dsk);
		if (err == -EAGAIN)
			return false;
		if (unlikely(err))
			kdtls_peer_drop(peer, KDTLS_PEER_TX_DROPPED, kdtls_peer_dequeue(peer));
		else
			kdtls_device_tx_packet(tx, kdtls_peer_dequeue(peer));
		tx->budget -= !!err;
	}
	return true;
}

static void kdtls_device_tx_update_stats(const struct kdtls_device_tx *tx)
{
	struct kdtls_device_peer *peer = tx->peer;

	atomic64_add(tx->packets, &peer->stats[KDTLS_PEER_TX_PACKETS]);
	atomic64_add(tx->bytes, &peer->stats[KDTLS_PEER_TX_BYTES]);
	local_bh_disable();
	dev_sw_netstats_tx_add(peer->device->dev, tx->packets, tx->bytes);
	local_bh_enable();
}

static bool kdtls_device_tx_run(struct kdtls_device_peer *peer)
{
	struct kdtls_device_tx tx = { .peer = peer, .budget = TX_BUDGET };
	struct kdtls_sock *dsk = peer->dsk;
	bool unblocked;

	if (!kdtls_tx_trylock(dsk))
		return false;
	kdtls_loop_mark(&dsk->inet.sk);
	kdtls_ipcm_init(dsk, &dsk->tx.flow, &tx.ipcm);
	/* Send any batch that the application has left open, since it has an older route. */
	if (unlikely(dsk->tx.batch.skb))
		kdtls_batch_end(dsk);
	if (unlikely(READ_ONCE(peer->path_changed))) {
		WRITE_ONCE(peer->path_changed, false);
		if (!kdtls_sk_failure(dsk))
			kdtls_device_tx_begin_batch(&tx, INET_ECN_NOT_ECT);
	}

	unblocked = kdtls_device_tx_drain(&tx);
	kdtls_device_tx_update_stats(&tx);
	kdtls_device_tx_end_batch(&tx);
	if (tx.packets || !unblocked)
		kdtls_control_after_send(dsk);
	kdtls_tx_unlock(dsk);
	return unblocked;
}

/* Returns the jiffies until the next packet expires, or -1 if the queue is empty. */
static long kdtls_device_tx_drop_stale(struct kdtls_device_peer *peer)
{
	struct sk_buff *skb;
	long left;

	for (;;) {
		spin_lock_bh(&peer->queue.lock);
		skb = skb_peek(&peer->queue);
		spin_unlock_bh(&peer->queue.lock);
		if (!skb)
			return -1;
		left = kdtls_xmit_cb(skb)->enqueued_at + MAX_QUEUE_TIME - jiffies;
		if (left > 0)
			return left;
		kdtls_peer_dbg(peer, "packet dropped: the socket has been blocked for too long\n");
		kdtls_peer_drop(peer, KDTLS_PEER_TX_DROPPED, kdtls_peer_dequeue(peer));
	}
}

void kdtls_device_tx_work(struct work_struct *work)
{
	struct kdtls_device_peer *peer = container_of(work, struct kdtls_device_peer, work.work);
	struct mem_cgroup *memcg;
	long delay;

	if (skb_queue_empty_lockless(&peer->queue) && !READ_ONCE(peer->path_changed))
		return;

	memcg = kdtls_memcg_enter(&peer->dsk->inet.sk);
	if (kdtls_device_tx_run(peer))
		delay = skb_queue_empty_lockless(&peer->queue) ? -1 : 0;
	else
		delay = kdtls_device_tx_drop_stale(peer);
	set_active_memcg(memcg);
	/*
	 * If the budget ran out, requeue behind the other peers. If the socket is blocked, it wakes
	 * the worker, and the delay only serves to drop expired packets.
	 */
	if (delay >= 0)
		queue_delayed_work(kdtls_workqueue, &peer->work, delay);
	cond_resched();
}
