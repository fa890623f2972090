// SPDX-License-Identifier: GPL-2.0-only
/*
 * The receiving side, the timers and the options all want things sent, but must not
 * wait for a sender. They post an event, which the holder of tx.lock handles before
 * it lets go.
 */
#include "memory.h"
#include "sock.h"
#include "trace.h"

static void send_alert(struct kdtls_sock *dsk, enum kdtls_alert_level level, enum kdtls_alert alert)
{
	const u8 content[KDTLS_ALERT_LEN] = { level, alert };

	kdtls_record_send(dsk, &dsk->tx.flow, KDTLS_ALERT, content, sizeof(content), 0);
}

static void send_last_alert(struct kdtls_sock *dsk, enum kdtls_alert_level level,
			    enum kdtls_alert alert)
{
	if (kdtls_test(dsk, KDTLS_ALERT_SENT))
		return;
	send_alert(dsk, level, alert);
	WRITE_ONCE(dsk->alert_sent, alert);
	/* Pairs with kdtls_get_info(). */
	smp_mb__before_atomic();
	set_bit(KDTLS_ALERT_SENT, &dsk->flags);
}

/* Appends an ACK to @skb, if there is anything to acknowledge. */
int kdtls_control_seal_ack(struct kdtls_sock *dsk, struct sk_buff *skb)
{
	const struct kdtls_ack_list *acks = dsk->control.acks;
	u8 content[KDTLS_ACK_LEN(KDTLS_ACK_CAPACITY)];
	unsigned int count;

	lockdep_assert_held(&dsk->control.lock);

	if (!acks)
		return 0;
	dsk->control.acks_unsent = false;
	count = acks->count;
	while (KDTLS_ACK_LEN(count) > dsk->tx.record_limit)
		count--;
	return kdtls_datagram_seal(dsk, skb, KDTLS_ACK, content,
				   kdtls_ack_write(content, acks, count));
}

static void send_ack(struct kdtls_sock *dsk)
{
	struct sk_buff *skb;

	skb = kdtls_datagram_new(KDTLS_ACK_LEN(KDTLS_ACK_CAPACITY) + dsk->tx.overhead);
	if (!skb)
		return;
	if (kdtls_control_seal_ack(dsk, skb) || !skb->len)
		kfree_skb(skb);
	else
		kdtls_datagram_send(dsk, &dsk->tx.flow, skb);
}

void kdtls_control_warn_expiring(struct kdtls_sock *dsk)
{
	if (test_and_set_bit(KDTLS_EXPIRING, &dsk->flags))
		return;
	kdtls_wake(dsk, EPOLLPRI);
	kdtls_monitor_review(dsk);
}

static bool key_is_worn(const struct kdtls_sock *dsk)
{
	u64 limit = READ_ONCE(dsk->options.limits.blocks);

	return dsk->tx.blocks >= limit - limit / 4;
}

static int finish_update(struct kdtls_sock *dsk)
{
	struct kdtls_key *next = kdtls_key_next(dsk->tx.key);

	if (IS_ERR(next))
		return PTR_ERR(next);
	kdtls_set_tx_key(dsk, next);
	clear_bit(KDTLS_UPDATING, &dsk->flags);
	kdtls_count(dsk, DTLS_STAT_TX_REKEYS, 1);
	if (trace_kdtls_rekey_enabled())
		trace_kdtls_rekey(&dsk->inet.sk, sock_i_ino(&dsk->inet.sk), true, next->epoch);
	return 0;
}

static int start_update(struct kdtls_sock *dsk)
{
	u8 ask_peer;
	int err;

	/* Cleared first: a wish that comes from here on gets an update of its own. */
	clear_bit(KDTLS_WANT_UPDATE, &dsk->flags);
	/* A second request must wait for the answer to the first, which serves both. */
	ask_peer = test_and_clear_bit(KDTLS_WANT_PEER_UPDATE, &dsk->flags) &&
		   !test_and_set_bit(KDTLS_PEER_ASKED, &dsk->flags);

	err = kdtls_flight_add(dsk, KDTLS_KEY_UPDATE, &ask_peer, 1);
	if (err) {
		if (ask_peer) {
			clear_bit(KDTLS_PEER_ASKED, &dsk->flags);
			set_bit(KDTLS_WANT_PEER_UPDATE, &dsk->flags);
		}
		set_bit(KDTLS_WANT_UPDATE, &dsk->flags);
		return err;
	}
	set_bit(KDTLS_UPDATING, &dsk->flags);
	return 0;
}

static int start_next_flight(struct kdtls_sock *dsk)
{
	if (kdtls_test(dsk, KDTLS_WANT_UPDATE) || key_is_worn(dsk))
		return start_update(dsk);
	return kdtls_cids_add_messages(dsk);
}

/* With nothing in flight, the last KeyUpdate is done and the next may start (RFC 9147 8). */
static int review_idle_flight(struct kdtls_sock *dsk)
{
	bool changed = kdtls_test(dsk, KDTLS_IN_FLIGHT);
	int err = 0;

	if (kdtls_test(dsk, KDTLS_UPDATING)) {
		err = finish_update(dsk);
		if (err)
			return err;
	}

	if (!kdtls_is_1_3(dsk) || dsk->control.message_seq > U16_MAX)
		set_bit(KDTLS_LAST_KEY, &dsk->flags);
	else if (!kdtls_test(dsk, KDTLS_SHUT_WR))
		err = start_next_flight(dsk);

	if (changed) {
		cancel_delayed_work(&dsk->control.timer);
		clear_bit(KDTLS_DORMANT, &dsk->flags);
		if (list_empty(&dsk->control.flight))
			clear_bit(KDTLS_IN_FLIGHT, &dsk->flags);
		kdtls_wake(dsk, EPOLLOUT | EPOLLWRNORM | EPOLLWRBAND);
	}
	return err;
}

static void review_flight(struct kdtls_sock *dsk, unsigned long events)
{
	struct kdtls_control *control = &dsk->control;

	if (list_empty(&control->flight)) {
		/* Short of memory, the old key is still good: try again later. */
		if (review_idle_flight(dsk))
			mod_delayed_work(kdtls_workqueue, &control->timer, HZ / 10);
		events &= ~BIT(KDTLS_EVENT_TIMEOUT);
	}
	if ((events & BIT(KDTLS_EVENT_TRAFFIC)) && test_and_clear_bit(KDTLS_DORMANT, &dsk->flags))
		control->tries = 0;
	/* The peer ignores what is numbered after our close_notify. */
	if (!list_empty(&control->flight) && !kdtls_test(dsk, KDTLS_SHUT_WR) &&
	    (!control->tries || events & BIT(KDTLS_EVENT_TIMEOUT)))
		kdtls_flight_send(dsk);

	if (kdtls_test(dsk, KDTLS_LAST_KEY) && key_is_worn(dsk))
		kdtls_control_warn_expiring(dsk);
}

static void handle_events(struct kdtls_sock *dsk)
{
	struct kdtls_control *control = &dsk->control;
	unsigned long events = xchg(&control->events, 0);

	lockdep_assert_held(&dsk->tx.lock);

	if (kdtls_failure(dsk)) {
		if (dsk->tx.key && READ_ONCE(control->fatal_alert))
			send_last_alert(dsk, KDTLS_ALERT_FATAL, control->fatal_alert);
		kdtls_control_purge(dsk);
		return;
	}
	if (!dsk->tx.key)
		return;

	if (events & BIT(KDTLS_EVENT_CONTENDED))
		kdtls_wake(dsk, EPOLLOUT);
	if (events & BIT(KDTLS_EVENT_PATH))
		kdtls_path_review(dsk);
	if (events & BIT(KDTLS_EVENT_FLUSH))
		kdtls_tx_flush_stale(dsk);
	if (time_after(jiffies, control->last_flight_expires))
		kdtls_last_flight_purge(dsk);
	if (events & BIT(KDTLS_EVENT_LAST_FLIGHT))
		kdtls_last_flight_resend(dsk);
	if ((events & BIT(KDTLS_EVENT_RENEGOTIATION)) && !kdtls_test(dsk, KDTLS_SHUT_WR))
		send_alert(dsk, KDTLS_ALERT_WARNING, KDTLS_ALERT_NO_RENEGOTIATION);
	if (events & BIT(KDTLS_EVENT_CLOSE))
		kdtls_control_close(dsk);

	mutex_lock(&control->lock);
	if (events & BIT(KDTLS_EVENT_ACK))
		send_ack(dsk);
	if (kdtls_is_established(dsk))
		review_flight(dsk, events);
	mutex_unlock(&control->lock);
}

/* The answer to a record must not go to the address or ID that the record replaced. */
static __always_inline void catch_up(struct kdtls_sock *dsk)
{
	if (unlikely(test_bit(KDTLS_EVENT_PATH, &dsk->control.events)) &&
	    test_and_clear_bit(KDTLS_EVENT_PATH, &dsk->control.events))
		kdtls_path_review(dsk);
}

void kdtls_tx_lock(struct kdtls_sock *dsk)
{
	mutex_lock(&dsk->tx.lock);
	catch_up(dsk);
}

/* After a failure, the socket's waiters get EPOLLOUT when it is worth trying again. */
bool kdtls_tx_trylock(struct kdtls_sock *dsk)
{
	if (likely(mutex_trylock(&dsk->tx.lock))) {
		catch_up(dsk);
		return true;
	}
	kdtls_control_post(dsk, KDTLS_EVENT_CONTENDED);
	kdtls_control_kick(dsk);
	return false;
}

void kdtls_tx_unlock(struct kdtls_sock *dsk)
{
	if (unlikely(READ_ONCE(dsk->control.events)))
		handle_events(dsk);
	mutex_unlock(&dsk->tx.lock);

	/*
	 * Pairs with kdtls_control_kick(): either it gets the lock, or we see its event.
	 * A worker takes those, so that a busy peer cannot keep this task here.
	 */
	smp_mb();
	if (unlikely(READ_ONCE(dsk->control.events)))
		mod_delayed_work(kdtls_workqueue, &dsk->tx.work, 0);
}

/* The caller either holds tx.lock, or sees to a kdtls_control_kick(). */
void kdtls_control_post(struct kdtls_sock *dsk, enum kdtls_event event)
{
	/* What the event tells of is visible before it; pairs with handle_events()'s xchg(). */
	smp_mb__before_atomic();
	set_bit(event, &dsk->control.events);
}

/* Has the posted events handled: here, or by whoever holds tx.lock. */
void kdtls_control_kick(struct kdtls_sock *dsk)
{
	if (likely(!READ_ONCE(dsk->control.events)))
		return;
	/* Pairs with kdtls_tx_unlock(). */
	smp_mb();
	if (mutex_trylock(&dsk->tx.lock))
		kdtls_tx_unlock(dsk);
}

static void run_from_worker(struct kdtls_sock *dsk, enum kdtls_event event)
{
	struct mem_cgroup *memcg;

	if (kdtls_test(dsk, KDTLS_RELEASING))
		return;
	memcg = kdtls_work_for(&dsk->inet.sk);
	kdtls_control_post(dsk, event);
	kdtls_control_kick(dsk);
	set_active_memcg(memcg);
}

static void flush_worker(struct work_struct *work)
{
	run_from_worker(container_of(work, struct kdtls_sock, tx.work.work), KDTLS_EVENT_FLUSH);
}

static void timeout_worker(struct work_struct *work)
{
	run_from_worker(container_of(work, struct kdtls_sock, control.timer.work),
			KDTLS_EVENT_TIMEOUT);
}

static void path_worker(struct work_struct *work)
{
	run_from_worker(container_of(work, struct kdtls_sock, paths.timer.work), KDTLS_EVENT_PATH);
}

void kdtls_control_init(struct kdtls_sock *dsk)
{
	mutex_init(&dsk->tx.lock);
	INIT_LIST_HEAD(&dsk->tx.corks);
	INIT_DELAYED_WORK(&dsk->tx.work, flush_worker);
	dsk->tx.ip_id = get_random_u32();

	mutex_init(&dsk->control.lock);
	INIT_DELAYED_WORK(&dsk->control.timer, timeout_worker);
	INIT_LIST_HEAD(&dsk->control.flight);
	INIT_LIST_HEAD(&dsk->control.last_flight);

	INIT_DELAYED_WORK(&dsk->paths.timer, path_worker);
	INIT_LIST_HEAD(&dsk->paths.responses);
	INIT_LIST_HEAD(&dsk->paths.held);
}

void kdtls_control_after_send(struct kdtls_sock *dsk)
{
	lockdep_assert_held(&dsk->tx.lock);

	if (unlikely(kdtls_test(dsk, KDTLS_DORMANT)))
		kdtls_control_post(dsk, KDTLS_EVENT_TRAFFIC);
	else if (unlikely(key_is_worn(dsk)) &&
		 !kdtls_test_any(dsk, BIT(KDTLS_IN_FLIGHT) | BIT(KDTLS_EXPIRING)))
		kdtls_control_post(dsk, KDTLS_EVENT_REVIEW);
}

/* Any number of wishes made before the next KeyUpdate starts are met by that one. */
void kdtls_control_want_update(struct kdtls_sock *dsk, bool peer_too)
{
	if (peer_too) {
		set_bit(KDTLS_WANT_PEER_UPDATE, &dsk->flags);
		/* start_update() must not see the second flag without the first. */
		smp_mb__after_atomic();
	}
	set_bit(KDTLS_WANT_UPDATE, &dsk->flags);
	kdtls_control_post(dsk, KDTLS_EVENT_REVIEW);
}

/* Earlier numbers are repeated in each ACK, in case one was lost, until @afresh. */
void kdtls_control_acknowledge(struct kdtls_sock *dsk, struct kdtls_record_number number,
			       bool afresh)
{
	struct kdtls_control *control = &dsk->control;
	struct kdtls_ack_list *acks;
	unsigned int kept = 0;

	mutex_lock(&control->lock);
	if (control->acks && (!afresh || control->acks_unsent))
		kept = control->acks->count;
	/* It stays with an idle connection, so it has room for one more number only. */
	acks = krealloc(control->acks,
			offsetof(struct kdtls_ack_list,
				 numbers[min_t(u32, kept + 1, KDTLS_ACK_CAPACITY)]),
			KDTLS_GFP_PEER);
	/* Without memory there is no ACK, and the peer asks again. */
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
	lockdep_assert_held(&dsk->rx.lock);

	if (kdtls_failure(dsk))
		return;
	WRITE_ONCE(dsk->control.fatal_alert, alert);
	kdtls_fail(dsk, error);
}

/* Ends the connection for a message that the peer must not send. Returns false: no ACK for it. */
bool kdtls_control_refuse(struct kdtls_sock *dsk, enum kdtls_alert alert)
{
	kdtls_control_abort(dsk, EPROTO, alert);
	return false;
}

/* Ends the sending direction. ACKs go on, so that the peer can still rekey its own. */
void kdtls_control_close(struct kdtls_sock *dsk)
{
	lockdep_assert_held(&dsk->tx.lock);

	set_bit(KDTLS_SHUT_WR, &dsk->flags);
	if (kdtls_is_established(dsk) && !kdtls_failure(dsk)) {
		kdtls_tx_flush(dsk);
		send_last_alert(dsk, KDTLS_ALERT_WARNING, KDTLS_ALERT_CLOSE_NOTIFY);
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
	/* Last, since the ICMP error that the answer may draw has to find both flags. */
	if (ends_sending)
		kdtls_control_post(dsk, KDTLS_EVENT_CLOSE);
}

/* Frees all that the sending side holds, its key included. */
void kdtls_control_purge(struct kdtls_sock *dsk)
{
	struct kdtls_control *control = &dsk->control;

	kdtls_tx_purge(dsk);
	kdtls_last_flight_purge(dsk);
	cancel_delayed_work(&control->timer);

	mutex_lock(&control->lock);
	kdtls_flight_purge(dsk);
	kdtls_paths_purge(dsk);
	kfree(control->acks);
	control->acks = NULL;
	mutex_unlock(&control->lock);
}
