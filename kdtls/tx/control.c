// SPDX-License-Identifier: GPL-2.0-only
/*
 * The receiving side, the timers and the options all need to send control records, but must not
 * wait for a sender. They post an event, which the holder of tx.lock handles before it unlocks.
 */
#include "base/error_notifier.h"
#include "base/state.h"
#include "base/trace.h"
#include "crypto/key.h"
#include "sock.h"
#include "tx/cid.h"
#include "tx/control.h"
#include "tx/datagram.h"
#include "tx/encrypt.h"
#include "tx/flight.h"
#include "tx/handshake.h"
#include "tx/path.h"
#include "tx/send.h"
#include "tx/timer.h"

static void kdtls_control_send_alert(struct kdtls_sock *dsk, enum kdtls_alert_level level,
				     enum kdtls_alert alert)
{
	const u8 content[KDTLS_ALERT_LEN] = { level, alert };

	kdtls_datagram_send_record(dsk, &dsk->tx.flow, KDTLS_ALERT, content, sizeof(content), 0);
}

static void kdtls_control_send_last_alert(struct kdtls_sock *dsk, enum kdtls_alert_level level,
					  enum kdtls_alert alert)
{
	if (kdtls_test_flag(dsk, KDTLS_ALERT_SENT))
		return;
	WRITE_ONCE(dsk->alert_sent, alert);
	/* Pairs with kdtls_info_get(). */
	smp_mb__before_atomic();
	/* Before the send: whoever sees the alert, or an ICMP error for it, must find the flag. */
	set_bit(KDTLS_ALERT_SENT, &dsk->flags);
	kdtls_control_send_alert(dsk, level, alert);
	kdtls_sk_dbg(dsk, "sent alert %u", alert);
}

/* Appends an ACK to @skb, if there is anything to acknowledge. Leaves room for @following bytes. */
int kdtls_control_append_ack(struct kdtls_sock *dsk, struct sk_buff *skb, unsigned int following)
{
	const struct kdtls_ack_list *acks = dsk->control.acks;
	u8 content[KDTLS_ACK_LEN(KDTLS_ACK_CAPACITY)];
	unsigned int count;

	lockdep_assert_held(&dsk->control.lock);

	if (!acks)
		return 0;
	dsk->control.acks_unsent = false;
	count = acks->count;
	while (KDTLS_ACK_LEN(count) > kdtls_datagram_max_content(dsk, following))
		count--;
	return kdtls_datagram_append(dsk, skb, KDTLS_ACK, content,
				     kdtls_ack_write(content, acks, count));
}

static void kdtls_control_send_ack(struct kdtls_sock *dsk)
{
	struct sk_buff *skb;

	skb = kdtls_datagram_new(KDTLS_ACK_LEN(KDTLS_ACK_CAPACITY) + dsk->tx.overhead);
	if (!skb)
		return;
	if (kdtls_control_append_ack(dsk, skb, 0) || !skb->len)
		kfree_skb(skb);
	else
		kdtls_datagram_send(dsk, &dsk->tx.flow, skb);
}

void kdtls_control_warn_expiring(struct kdtls_sock *dsk)
{
	if (test_and_set_bit(KDTLS_EXPIRING, &dsk->flags))
		return;
	kdtls_sk_dbg(dsk, "a key is near its limit and cannot be updated");
	kdtls_sk_wake(dsk, EPOLLPRI);
	kdtls_notifier_update(dsk);
}

static int kdtls_rekey_finish(struct kdtls_sock *dsk)
{
	struct kdtls_key *next = kdtls_key_next(dsk->tx.key);

	if (IS_ERR(next))
		return PTR_ERR(next);
	kdtls_tx_set_key(dsk, next);
	clear_bit(KDTLS_UPDATING, &dsk->flags);
	kdtls_stats_add(dsk, DTLS_STAT_TX_REKEYS, 1);
	if (trace_kdtls_rekey_enabled())
		trace_kdtls_rekey(&dsk->inet.sk, sock_i_ino(&dsk->inet.sk), true, next->epoch);
	return 0;
}

static int kdtls_rekey_start(struct kdtls_sock *dsk)
{
	u8 ask_peer;
	int err;

	/* Clear it first, so that a request that arrives from here on gets its own KeyUpdate. */
	clear_bit(KDTLS_WANT_UPDATE, &dsk->flags);
	/* A second request must wait for the answer to the first, which serves both. */
	ask_peer = test_and_clear_bit(KDTLS_WANT_PEER_UPDATE, &dsk->flags) &&
		   !test_and_set_bit(KDTLS_UPDATE_REQUESTED, &dsk->flags);

	err = kdtls_flight_add_message(dsk, KDTLS_KEY_UPDATE, &ask_peer, 1);
	if (err) {
		if (ask_peer) {
			clear_bit(KDTLS_UPDATE_REQUESTED, &dsk->flags);
			set_bit(KDTLS_WANT_PEER_UPDATE, &dsk->flags);
		}
		set_bit(KDTLS_WANT_UPDATE, &dsk->flags);
		return err;
	}
	set_bit(KDTLS_UPDATING, &dsk->flags);
	return 0;
}

static int kdtls_control_start_next_flight(struct kdtls_sock *dsk)
{
	if (kdtls_test_flag(dsk, KDTLS_WANT_UPDATE) || kdtls_tx_at_soft_limit(dsk))
		return kdtls_rekey_start(dsk);
	return kdtls_cids_add_messages(dsk);
}

/* With nothing in flight, the last KeyUpdate is done and the next may start (RFC 9147 8). */
static int kdtls_control_run_idle_flight(struct kdtls_sock *dsk)
{
	bool changed = kdtls_test_flag(dsk, KDTLS_IN_FLIGHT);
	int err = 0;

	if (kdtls_test_flag(dsk, KDTLS_UPDATING)) {
		err = kdtls_rekey_finish(dsk);
		if (err)
			return err;
	}

	if (!kdtls_is_1_3(dsk) || dsk->control.message_seq > U16_MAX)
		set_bit(KDTLS_LAST_KEY, &dsk->flags);
	else if (!kdtls_test_flag(dsk, KDTLS_SHUT_WR))
		err = kdtls_control_start_next_flight(dsk);

	if (changed) {
		kdtls_tx_timer_clear(dsk, KDTLS_DEADLINE_FLIGHT);
		clear_bit(KDTLS_FLIGHT_IDLE, &dsk->flags);
		if (list_empty(&dsk->control.flight))
			clear_bit(KDTLS_IN_FLIGHT, &dsk->flags);
		kdtls_sk_wake(dsk, EPOLLOUT | EPOLLWRNORM | EPOLLWRBAND);
	}
	return err;
}

static void kdtls_control_run_flight(struct kdtls_sock *dsk, unsigned long events)
{
	struct kdtls_control *control = &dsk->control;

	if (list_empty(&control->flight)) {
		/* Out of memory. The old key is still valid, so try again later. */
		if (kdtls_control_run_idle_flight(dsk))
			kdtls_tx_timer_set(dsk, KDTLS_DEADLINE_FLIGHT, HZ / 10);
		events &= ~BIT(KDTLS_EVENT_TIMEOUT);
	}
	if ((events & BIT(KDTLS_EVENT_TRAFFIC)) &&
	    test_and_clear_bit(KDTLS_FLIGHT_IDLE, &dsk->flags))
		control->tries = 0;
	/* The peer ignores what is numbered after our close_notify. */
	if (!list_empty(&control->flight) && !kdtls_test_flag(dsk, KDTLS_SHUT_WR) &&
	    (!control->tries || events & BIT(KDTLS_EVENT_TIMEOUT)))
		kdtls_flight_transmit(dsk);

	if (kdtls_test_flag(dsk, KDTLS_LAST_KEY) && kdtls_tx_at_soft_limit(dsk))
		kdtls_control_warn_expiring(dsk);
}

static void kdtls_control_handle_events(struct kdtls_sock *dsk)
{
	struct kdtls_control *control = &dsk->control;
	unsigned long events = xchg(&control->events, 0);

	lockdep_assert_held(&dsk->tx.lock);

	if (events & BIT(KDTLS_EVENT_TIMER))
		events |= kdtls_tx_timer_expire(dsk);
	if (kdtls_sk_failure(dsk)) {
		if (dsk->tx.key && READ_ONCE(control->fatal_alert))
			kdtls_control_send_last_alert(dsk, KDTLS_ALERT_FATAL, control->fatal_alert);
		kdtls_control_purge(dsk);
		return;
	}
	if (!dsk->tx.key)
		return;

	if (events & BIT(KDTLS_EVENT_CONTENDED))
		kdtls_sk_wake(dsk, EPOLLOUT);
	if (events & BIT(KDTLS_EVENT_PATH))
		kdtls_path_update(dsk);
	if (events & BIT(KDTLS_EVENT_FLUSH))
		kdtls_tx_flush_stale(dsk);
	if (time_after(jiffies, control->last_flight_expires))
		kdtls_last_flight_purge(dsk);
	if (events & BIT(KDTLS_EVENT_LAST_FLIGHT))
		kdtls_last_flight_resend(dsk);
	if ((events & BIT(KDTLS_EVENT_RENEGOTIATION)) && !kdtls_test_flag(dsk, KDTLS_SHUT_WR))
		kdtls_control_send_alert(dsk, KDTLS_ALERT_WARNING, KDTLS_ALERT_NO_RENEGOTIATION);
	if (events & BIT(KDTLS_EVENT_CLOSE))
		kdtls_control_close(dsk);

	mutex_lock(&control->lock);
	if (events & BIT(KDTLS_EVENT_ACK))
		kdtls_control_send_ack(dsk);
	if (kdtls_is_established(dsk))
		kdtls_control_run_flight(dsk, events);
	mutex_unlock(&control->lock);
}

/* Applies a pending migration first, so that no reply goes to an old address or ID. */
static __always_inline void kdtls_tx_sync_path(struct kdtls_sock *dsk)
{
	if (unlikely(test_bit(KDTLS_EVENT_PATH, &dsk->control.events)) &&
	    test_and_clear_bit(KDTLS_EVENT_PATH, &dsk->control.events))
		kdtls_path_update(dsk);
}

void kdtls_tx_lock(struct kdtls_sock *dsk)
{
	mutex_lock(&dsk->tx.lock);
	kdtls_direct_reclaim(&dsk->tx.direct);
	kdtls_tx_sync_path(dsk);
}

/* After a failure, the socket's waiters get EPOLLOUT when it is worth trying again. */
bool kdtls_tx_trylock(struct kdtls_sock *dsk)
{
	if (likely(mutex_trylock(&dsk->tx.lock))) {
		kdtls_direct_reclaim(&dsk->tx.direct);
		kdtls_tx_sync_path(dsk);
		return true;
	}
	kdtls_control_post(dsk, KDTLS_EVENT_CONTENDED);
	kdtls_control_kick(dsk);
	return false;
}

static __always_inline void __kdtls_tx_unlock(struct kdtls_sock *dsk, bool lend)
{
	if (unlikely(READ_ONCE(dsk->control.events)))
		kdtls_control_handle_events(dsk);
	if (lend && dsk->tx.key && !kdtls_key_may_sleep(dsk->tx.key) && !dsk->paths.holding)
		kdtls_direct_set_lent(&dsk->tx.direct, true);
	mutex_unlock(&dsk->tx.lock);

	/*
	 * Pairs with kdtls_control_kick(): either it gets the lock, or we see its event. Such
	 * late events go to a worker, so that a busy peer cannot keep this task here.
	 */
	smp_mb();
	if (unlikely(READ_ONCE(dsk->control.events)))
		queue_work(kdtls_workqueue, &dsk->tx.work);
}

void kdtls_tx_unlock(struct kdtls_sock *dsk)
{
	__kdtls_tx_unlock(dsk, false);
}

/* The same, and lends the sending side to the direct path if it can. The batch must be empty. */
void kdtls_tx_unlock_and_lend(struct kdtls_sock *dsk)
{
	__kdtls_tx_unlock(dsk, true);
}

void __kdtls_control_kick(struct kdtls_sock *dsk)
{
	/* Pairs with kdtls_tx_unlock(). */
	smp_mb();
	if (mutex_trylock(&dsk->tx.lock)) {
		kdtls_direct_reclaim(&dsk->tx.direct);
		kdtls_tx_unlock(dsk);
	}
}

static void kdtls_control_worker(struct work_struct *work)
{
	struct kdtls_sock *dsk = container_of(work, struct kdtls_sock, tx.work);
	struct mem_cgroup *memcg;

	if (kdtls_test_flag(dsk, KDTLS_RELEASING))
		return;
	memcg = kdtls_memcg_enter(&dsk->inet.sk);
	kdtls_control_post(dsk, KDTLS_EVENT_TIMER);
	kdtls_control_kick(dsk);
	set_active_memcg(memcg);
}

void kdtls_control_init(struct kdtls_sock *dsk)
{
	mutex_init(&dsk->tx.lock);
	spin_lock_init(&dsk->tx.direct.lock);
	INIT_LIST_HEAD(&dsk->tx.corks);
	INIT_WORK(&dsk->tx.work, kdtls_control_worker);
	kdtls_tx_timer_init(dsk);
	dsk->tx.ip_id = get_random_u32();

	mutex_init(&dsk->control.lock);
	INIT_LIST_HEAD(&dsk->control.flight);
	INIT_LIST_HEAD(&dsk->control.last_flight);

	INIT_LIST_HEAD(&dsk->paths.responses);
	INIT_LIST_HEAD(&dsk->paths.held);
}

/* Requests a KeyUpdate. All requests made before it starts are merged into one. */
void kdtls_control_want_update(struct kdtls_sock *dsk, bool peer_too)
{
	if (peer_too) {
		set_bit(KDTLS_WANT_PEER_UPDATE, &dsk->flags);
		/* kdtls_rekey_start() must not see the second flag without the first. */
		smp_mb__after_atomic();
	}
	set_bit(KDTLS_WANT_UPDATE, &dsk->flags);
	kdtls_control_post(dsk, KDTLS_EVENT_FLIGHT);
}

/* Each ACK repeats the earlier numbers, in case one was lost, until @restart clears them. */
void kdtls_control_acknowledge(struct kdtls_sock *dsk, struct kdtls_record_number number,
			       bool restart)
{
	struct kdtls_control *control = &dsk->control;
	struct kdtls_ack_list *acks;
	unsigned int kept = 0;

	mutex_lock(&control->lock);
	if (control->acks && (!restart || control->acks_unsent))
		kept = control->acks->count;
	/* The list stays allocated on an idle connection, so it grows by one number at a time. */
	acks = krealloc(control->acks,
			offsetof(struct kdtls_ack_list,
				 numbers[min_t(u32, kept + 1, KDTLS_ACK_CAPACITY)]),
			KDTLS_GFP_PEER);
	/* Without memory no ACK is sent, and the peer retransmits. */
	if (acks) {
		acks->count = kept;
		control->acks = acks;
		control->acks_unsent = true;
		kdtls_ack_add(acks, number);
		kdtls_control_post(dsk, KDTLS_EVENT_ACK);
	}
	mutex_unlock(&control->lock);
}

void kdtls_control_abort(struct kdtls_sock *dsk, int error, enum kdtls_alert alert)
{
	kdtls_assert_owned(&dsk->rx);

	if (kdtls_sk_failure(dsk))
		return;
	WRITE_ONCE(dsk->control.fatal_alert, alert);
	kdtls_sk_fail(dsk, error);
}

/* Ends the connection with a fatal alert. Returns false, for callers that must send no ACK. */
bool kdtls_control_protocol_error(struct kdtls_sock *dsk, enum kdtls_alert alert)
{
	kdtls_control_abort(dsk, EPROTO, alert);
	return false;
}

/* Ends the sending direction. ACKs go on, so that the peer can still rekey its own. */
void kdtls_control_close(struct kdtls_sock *dsk)
{
	lockdep_assert_held(&dsk->tx.lock);

	set_bit(KDTLS_SHUT_WR, &dsk->flags);
	if (kdtls_is_established(dsk) && !kdtls_sk_failure(dsk)) {
		kdtls_tx_flush(dsk);
		kdtls_control_send_last_alert(dsk, KDTLS_ALERT_WARNING, KDTLS_ALERT_CLOSE_NOTIFY);
	}
}

/*
 * DTLS 1.2 has no half close: a peer that has sent close_notify reads no more (RFC 5246
 * 7.2.1). Sends fail from now on, even if the answer has to wait for tx.lock.
 */
void kdtls_control_peer_closed(struct kdtls_sock *dsk)
{
	bool ends_sending = !kdtls_is_1_3(dsk) && kdtls_is_established(dsk);

	lockdep_assert_held(&dsk->rx.lock);

	if (ends_sending)
		set_bit(KDTLS_SHUT_WR, &dsk->flags);
	set_bit(KDTLS_PEER_CLOSED, &dsk->flags);
	/* Post it last: the ICMP error that our reply may draw must find both flags set. */
	if (ends_sending)
		kdtls_control_post(dsk, KDTLS_EVENT_CLOSE);
}

/* Frees all that the sending side holds, its key included. */
void kdtls_control_purge(struct kdtls_sock *dsk)
{
	struct kdtls_control *control = &dsk->control;

	kdtls_tx_purge(dsk);
	kdtls_last_flight_purge(dsk);
	kdtls_tx_timer_clear_all(dsk);

	mutex_lock(&control->lock);
	kdtls_flight_purge(dsk);
	kdtls_paths_purge(dsk);
	kfree(control->acks);
	control->acks = NULL;
	mutex_unlock(&control->lock);
}
