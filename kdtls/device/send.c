// SPDX-License-Identifier: GPL-2.0-only
/* A peer's worker: from its queue to the socket's batches. It never waits for the socket. */
#include <net/inet_ecn.h>

#include "device.h"
#include "memory.h"

/* One turn ends with the packet that reaches this many records. */
#define TURN_RECORDS 256
/* Packets hold their sockets and so their namespace, and are of no use after this long. */
#define MAX_WAIT (2 * HZ)

/**
 * struct turn - one run of the worker, under tx.lock
 * @peer: whose
 * @marks: of the open batch
 * @has_route: whether the batch has been begun with those
 * @budget: how many more records it may send
 * @packets: how many it has sent
 * @bytes: and their size
 */
struct turn {
	struct kdtls_peer *peer;
	struct kdtls_marks marks;
	bool has_route;
	int budget;
	unsigned int packets;
	unsigned int bytes;
};

static void end_batch(struct turn *turn)
{
	if (turn->has_route && unlikely(kdtls_batch_end(turn->peer->dsk)))
		kdtls_peer_drop(turn->peer, KDTLS_PEER_TX_DROPPED, NULL);
	turn->has_route = false;
}

/* The outer header has the socket's DSCP, and the inner packet's ECN field (RFC 6040 4.1). */
static int get_route(struct turn *turn, u8 ecn)
{
	struct kdtls_sock *dsk = turn->peer->dsk;
	int err;

	if (turn->has_route && (turn->marks.tos & INET_ECN_MASK) == ecn)
		return 0;
	end_batch(turn);
	turn->marks.tos = (turn->marks.tos & ~INET_ECN_MASK) | ecn;
	err = kdtls_batch_begin(dsk, &turn->marks);
	if (unlikely(err))
		return err;
	turn->has_route = true;
	if (unlikely(kdtls_loop_is_route(&dsk->tx.batch.route))) {
		end_batch(turn);
		return -ELOOP;
	}
	kdtls_mtu_note_route(turn->peer, &dsk->tx.batch.route);
	return 0;
}

static void send_packet(struct turn *turn, struct sk_buff *skb)
{
	struct kdtls_peer *peer = turn->peer;
	bool is_gso = skb_is_gso(skb);
	int ret;

	turn->budget--;
	/* It gets a batch to itself. */
	if (is_gso)
		end_batch(turn);
	ret = get_route(turn, kdtls_queued(skb)->inner.ecn);
	if (likely(!ret)) {
		if (unlikely(kdtls_mtu_refuse(peer, &peer->dsk->tx.batch.route, skb)))
			return;
		ret = kdtls_cut(peer, skb, !is_gso && skb_queue_empty_lockless(&peer->queue),
				&turn->bytes);
	}
	if (unlikely(ret < 0)) {
		kdtls_peer_drop(peer, ret == -ELOOP ? KDTLS_PEER_TX_LOOPED : KDTLS_PEER_TX_DROPPED,
				skb);
		return;
	}
	turn->packets += ret;
	turn->budget -= ret - 1;
	consume_skb(skb);
	if (is_gso)
		end_batch(turn);
}

/* Returns false if packets have to wait for room or for a new key. */
static bool send_queued(struct turn *turn)
{
	struct kdtls_peer *peer = turn->peer;
	int err;

	while (turn->budget > 0 && !skb_queue_empty_lockless(&peer->queue)) {
		err = kdtls_tx_check(peer->dsk);
		if (err == -EAGAIN)
			return false;
		if (unlikely(err))
			kdtls_peer_drop(peer, KDTLS_PEER_TX_DROPPED, kdtls_peer_dequeue(peer));
		else
			send_packet(turn, kdtls_peer_dequeue(peer));
		turn->budget -= !!err;
	}
	return true;
}

static void count_sent(const struct turn *turn)
{
	struct kdtls_peer *peer = turn->peer;

	atomic64_add(turn->packets, &peer->stats[KDTLS_PEER_TX_PACKETS]);
	atomic64_add(turn->bytes, &peer->stats[KDTLS_PEER_TX_BYTES]);
	local_bh_disable();
	dev_sw_netstats_tx_add(peer->device->dev, turn->packets, turn->bytes);
	local_bh_enable();
}

static bool take_turn(struct kdtls_peer *peer)
{
	struct turn turn = { .peer = peer, .budget = TURN_RECORDS };
	struct kdtls_sock *dsk = peer->dsk;
	bool may_go_on;

	if (!kdtls_tx_trylock(dsk))
		return false;
	kdtls_loop_mark(&dsk->inet.sk);
	kdtls_marks_init(dsk, &dsk->tx.flow, &turn.marks);
	/* What the application has left waiting has its own, older route. */
	if (unlikely(dsk->tx.batch.skb))
		kdtls_batch_end(dsk);
	if (unlikely(READ_ONCE(peer->path_changed))) {
		WRITE_ONCE(peer->path_changed, false);
		if (!kdtls_failure(dsk))
			get_route(&turn, INET_ECN_NOT_ECT);
	}

	may_go_on = send_queued(&turn);
	count_sent(&turn);
	end_batch(&turn);
	if (turn.packets || !may_go_on)
		kdtls_control_after_send(dsk);
	kdtls_tx_unlock(dsk);
	return may_go_on;
}

/* Returns the time until the next packet is too old, or a negative number if there is none. */
static long drop_stale(struct kdtls_peer *peer)
{
	struct sk_buff *skb;
	long left;

	for (;;) {
		spin_lock_bh(&peer->queue.lock);
		skb = skb_peek(&peer->queue);
		spin_unlock_bh(&peer->queue.lock);
		if (!skb)
			return -1;
		left = kdtls_queued(skb)->since + MAX_WAIT - jiffies;
		if (left > 0)
			return left;
		kdtls_peer_drop(peer, KDTLS_PEER_TX_DROPPED, kdtls_peer_dequeue(peer));
	}
}

void kdtls_peer_worker(struct work_struct *work)
{
	struct kdtls_peer *peer = container_of(work, struct kdtls_peer, work.work);
	struct mem_cgroup *memcg;
	long delay;

	if (skb_queue_empty_lockless(&peer->queue) && !READ_ONCE(peer->path_changed))
		return;

	memcg = kdtls_work_for(&peer->dsk->inet.sk);
	if (take_turn(peer))
		delay = skb_queue_empty_lockless(&peer->queue) ? -1 : 0;
	else
		delay = drop_stale(peer);
	set_active_memcg(memcg);
	/* With its budget spent it queues up behind the others. Otherwise the socket wakes it. */
	if (delay >= 0)
		queue_delayed_work(kdtls_workqueue, &peer->work, delay);
	cond_resched();
}
