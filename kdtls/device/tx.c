// SPDX-License-Identifier: GPL-2.0-only
/*
 * A peer's worker moves packets from its queue into the socket's batches. It never blocks on the
 * socket. While the queue is empty, the direct path does the same for one packet at a time.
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
 * struct kdtls_device_tx - the state of one run of the worker or the direct path
 * @peer: the peer being served
 * @ipcm: the IP options of the open batch
 * @flow: the inner flow of the open batch
 * @batch_open: a batch has been started, and has a route
 * @budget: how many more records may be sent
 * @packets: how many have been sent
 * @bytes: their total size
 */
struct kdtls_device_tx {
	struct kdtls_device_peer *peer;
	struct kdtls_ipcm ipcm;
	u16 flow;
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

/*
 * The outer header has the socket's DSCP, and the inner packet's ECN field (RFC 6040 4.1). With
 * DTLS_FLOW_HASH a batch is of one flow, whose hash it gets.
 */
static int kdtls_device_tx_begin_batch(struct kdtls_device_tx *tx, u16 flow, u8 ecn)
{
	struct kdtls_sock *dsk = tx->peer->dsk;
	int err;

	/* Reordering by flow would overrun a small replay window, so it has to be asked for. */
	if (!READ_ONCE(dsk->options.flow_hash))
		flow = tx->peer->id;
	if (tx->batch_open && tx->flow == flow && (tx->ipcm.tos & INET_ECN_MASK) == ecn)
		return 0;
	kdtls_device_tx_end_batch(tx);
	tx->flow = flow;
	kdtls_loop_mark(&dsk->inet.sk, flow);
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
	ret = kdtls_device_tx_begin_batch(tx, kdtls_xmit_cb(skb)->flow,
					  kdtls_xmit_cb(skb)->inner.ecn);
	if (likely(!ret)) {
		if (unlikely(kdtls_mtu_drop_too_big(peer, &peer->dsk->tx.batch.route, skb)))
			return;
		ret = kdtls_tso_segment(peer, skb, !is_gso && !kdtls_peer_has_packets(peer),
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

static int kdtls_device_tx_check(struct kdtls_device_peer *peer)
{
	int err = kdtls_tx_check(peer->dsk);

	if (unlikely(err && err != -EAGAIN))
		return err;
	return kdtls_peer_backlog_has_room(peer) ? err : -EAGAIN;
}

/* Returns false if packets have to wait for room or for a new key. */
static bool kdtls_device_tx_drain(struct kdtls_device_tx *tx)
{
	struct kdtls_device_peer *peer = tx->peer;
	struct sk_buff *skb;
	int err;

	while (tx->budget > 0 && kdtls_peer_has_packets(peer)) {
		err = kdtls_device_tx_check(peer);
		if (err == -EAGAIN)
			return false;
		skb = kdtls_peer_dequeue(peer);
		if (unlikely(!skb))
			break;
		if (unlikely(err))
			kdtls_peer_drop(peer, KDTLS_PEER_TX_DROPPED, skb);
		else
			kdtls_device_tx_packet(tx, skb);
		tx->budget -= !!err;
	}
	return true;
}

static void kdtls_device_tx_finish(struct kdtls_device_tx *tx)
{
	struct kdtls_device_peer *peer = tx->peer;

	kdtls_peer_count_tx(peer, tx->packets, tx->bytes);
	kdtls_device_tx_end_batch(tx);
	/* The socket's own records are a flow too. */
	kdtls_loop_mark(&peer->dsk->inet.sk, peer->id);
}

/* Consumes @skb and returns true, if it can be sent at once. Call under RCU, with BHs off. */
bool kdtls_device_tx_direct(struct kdtls_device_peer *peer, struct sk_buff *skb)
{
	struct kdtls_device_tx tx = { .peer = peer };
	struct kdtls_sock *dsk = peer->dsk;
	bool possible;

	if (skb_is_gso(skb) || skb->len > KDTLS_DIRECT_LEN || kdtls_peer_has_packets(peer) ||
	    !kdtls_direct_begin(&dsk->tx.direct))
		return false;

	/* The worker has sent all that it took from the queue, or the side would not be lent. */
	possible = !READ_ONCE(peer->dead) && kdtls_tx_is_steady(dsk) &&
		   kdtls_peer_backlog_has_room(peer);
	if (likely(possible)) {
		kdtls_ipcm_init(dsk, &dsk->tx.flow, &tx.ipcm);
		kdtls_device_tx_packet(&tx, skb);
		kdtls_device_tx_finish(&tx);
	}
	kdtls_direct_end(&dsk->tx.direct);
	return possible;
}

/* Has the socket wake the worker from now on. */
static void kdtls_device_tx_block(struct kdtls_device_peer *peer)
{
	/* Pairs with the barrier in skwq_has_sleeper(). */
	smp_store_mb(peer->blocked, true);
}

/* Returns 0, or if packets have to wait for the socket, for how many jiffies they may. */
static unsigned long kdtls_device_tx_run(struct kdtls_device_peer *peer)
{
	struct kdtls_device_tx tx = { .peer = peer, .budget = TX_BUDGET };
	struct kdtls_sock *dsk = peer->dsk;
	unsigned long max_age = 0;
	bool unblocked;

	kdtls_device_tx_block(peer);
	if (!kdtls_tx_trylock(dsk))
		return MAX_QUEUE_TIME;
	WRITE_ONCE(peer->blocked, false);
	kdtls_ipcm_init(dsk, &dsk->tx.flow, &tx.ipcm);
	/* Send any batch that the application has left open, since it has an older route. */
	if (unlikely(dsk->tx.batch.skb))
		kdtls_batch_end(dsk);
	if (unlikely(READ_ONCE(peer->path_changed))) {
		WRITE_ONCE(peer->path_changed, false);
		if (!kdtls_sk_failure(dsk))
			kdtls_device_tx_begin_batch(&tx, 0, INET_ECN_NOT_ECT);
	}

	unblocked = kdtls_device_tx_drain(&tx);
	kdtls_device_tx_finish(&tx);
	if (tx.packets || !unblocked)
		kdtls_control_after_send(dsk);
	if (!unblocked) {
		kdtls_device_tx_block(peer);
		/* There may have been room since before that. */
		if (kdtls_device_tx_check(peer) == -EAGAIN)
			max_age = peer->backlog.full_bytes ? KDTLS_MAX_CONGESTED_TIME :
							     MAX_QUEUE_TIME;
	}
	if (kdtls_peer_has_packets(peer))
		kdtls_tx_unlock(dsk);
	else
		kdtls_tx_unlock_and_lend(dsk);
	return max_age;
}

void kdtls_device_tx_work(struct work_struct *work)
{
	struct kdtls_device_peer *peer = container_of(work, struct kdtls_device_peer, work.work);
	struct mem_cgroup *memcg;
	unsigned long max_age;

	if (!kdtls_peer_has_packets(peer) && !READ_ONCE(peer->path_changed))
		return;

	memcg = kdtls_memcg_enter(&peer->dsk->inet.sk);
	max_age = kdtls_device_tx_run(peer);
	set_active_memcg(memcg);

	if (max_age && !time_in_range_open(jiffies, peer->expired_at,
					   peer->expired_at + KDTLS_EXPIRY_INTERVAL)) {
		peer->expired_at = jiffies;
		kdtls_peer_expire(peer, max_age);
	}
	/*
	 * If the budget ran out, requeue behind the other peers. If the socket is blocked, it wakes
	 * the worker, and the delay only serves to drop expired packets.
	 */
	if (kdtls_peer_has_packets(peer) && max_age)
		queue_delayed_work(kdtls_peer_workqueue, &peer->work, KDTLS_EXPIRY_INTERVAL);
	else if (kdtls_peer_has_packets(peer))
		kdtls_peer_start_tx(peer);
	cond_resched();
}
