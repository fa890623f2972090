// SPDX-License-Identifier: GPL-2.0-only
/* What any layer may do to a socket: wake it, wait on it, end it, and post an event. */
#include "base/error_notifier.h"
#include "base/state.h"
#include "sock.h"

const struct ipv6_pinfo kdtls_no_inet6;
struct workqueue_struct *kdtls_workqueue __read_mostly;

/* The caller must hold tx.lock, or call kdtls_control_kick() afterwards. */
void kdtls_control_post(struct kdtls_sock *dsk, enum kdtls_event event)
{
	/*
	 * Publish the state before the event; pairs with xchg() in
	 * kdtls_control_handle_events().
	 */
	smp_mb__before_atomic();
	set_bit(event, &dsk->control.events);
}

void kdtls_sk_wake(struct kdtls_sock *dsk, __poll_t events)
{
	struct sock *sk = &dsk->inet.sk;
	struct socket_wq *wq;

	rcu_read_lock();
	wq = rcu_dereference(sk->sk_wq);
	if (skwq_has_sleeper(wq))
		wake_up_interruptible_poll(&wq->wait, events);
	if (events & EPOLLOUT)
		sk_wake_async(sk, SOCK_WAKE_SPACE, POLL_OUT);
	if (events & EPOLLPRI)
		sk_wake_async(sk, SOCK_WAKE_WAITD, POLL_PRI);
	rcu_read_unlock();
}

/**
 * struct kdtls_waiter - a task's entry in a socket's wait queue
 * @entry: that entry
 * @events: the poll events that wake it, or 0 for any. Errors and changes of state always do
 */
struct kdtls_waiter {
	struct wait_queue_entry entry;
	__poll_t events;
};

static int kdtls_waiter_wake(struct wait_queue_entry *entry, unsigned int mode, int sync, void *key)
{
	__poll_t events = container_of(entry, struct kdtls_waiter, entry)->events;

	if (key && events && !(key_to_poll(key) & (events | EPOLLERR)))
		return 0;
	return autoremove_wake_function(entry, mode, sync, key);
}

/*
 * Sleeps until @ready, which is called without locks. @timeout is counted from @since, so that
 * repeated spurious wake-ups cannot extend it. A packet wakes only one of the tasks that wait for
 * EPOLLIN, so such a task has to wake the next if it leaves records unread.
 */
int kdtls_sk_wait_for(struct kdtls_sock *dsk, __poll_t events,
		      bool (*ready)(struct kdtls_sock *dsk), long timeout, unsigned long since)
{
	wait_queue_head_t *queue = sk_sleep(&dsk->inet.sk);
	struct kdtls_waiter waiter = { .events = events };
	long left = timeout;
	int err = 0;

	if (timeout != MAX_SCHEDULE_TIMEOUT)
		left -= (long)(jiffies - since);
	if (left <= 0)
		return -EAGAIN;

	cond_resched();
	if (signal_pending(current))
		return sock_intr_errno(timeout);

	init_wait(&waiter.entry);
	waiter.entry.func = kdtls_waiter_wake;
	while (!err) {
		if (events & EPOLLIN)
			prepare_to_wait_exclusive(queue, &waiter.entry, TASK_INTERRUPTIBLE);
		else
			prepare_to_wait(queue, &waiter.entry, TASK_INTERRUPTIBLE);
		if (ready(dsk))
			break;
		if (signal_pending(current))
			err = sock_intr_errno(timeout);
		else if (!left)
			err = -EAGAIN;
		else
			left = schedule_timeout(left);
	}
	finish_wait(queue, &waiter.entry);
	return err;
}

/* Ends the connection with a permanent error. Never sleeps: a worker wipes the keys. */
void kdtls_sk_fail(struct kdtls_sock *dsk, int error)
{
	struct sock *sk = &dsk->inet.sk;

	if (cmpxchg(&dsk->error, 0, error))
		return;
	kdtls_sk_dbg(dsk, "connection ended: %pe", ERR_PTR(-error));
	WRITE_ONCE(sk->sk_err, error);
	kdtls_control_post(dsk, KDTLS_EVENT_FAILED);
	mod_delayed_work(kdtls_workqueue, &dsk->rx.work, 0);
	sk_error_report(sk);
	sk->sk_state_change(sk);
	kdtls_notifier_update(dsk);
}
