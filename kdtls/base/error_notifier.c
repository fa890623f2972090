// SPDX-License-Identifier: GPL-2.0-only
/*
 * Notifies a kernel user that its connection has ended, by queueing the user's work item
 * instead of calling it. The handler may therefore release the socket, release never waits for
 * the handler, and none of its code runs under our locks.
 */
#include <linux/timer.h>

#include "base/error_notifier.h"
#include "sock.h"

/**
 * struct kdtls_error_notifier - covered by the queue lock, and freed with its socket
 * @dsk: the socket; constant, as are the next three
 * @queue: the workqueue for @work
 * @work: is queued when @error is set
 * @idle_timeout: for how many jiffies the peer may be silent, or 0
 * @since: when the connection was first seen established, or 0
 * @timer: expires no later than @idle_timeout
 * @error: 0, or the negative errno that was reported
 */
struct kdtls_error_notifier {
	struct kdtls_sock *dsk;
	struct workqueue_struct *queue;
	struct work_struct *work;
	unsigned long idle_timeout;
	unsigned long since;
	struct timer_list timer;
	int error;
};

static int kdtls_notifier_cause(const struct kdtls_sock *dsk)
{
	if (kdtls_sk_failure(dsk))
		return kdtls_sk_failure(dsk);
	if (kdtls_test_flag(dsk, KDTLS_PEER_CLOSED))
		return -ESHUTDOWN;
	return kdtls_test_flag(dsk, KDTLS_EXPIRING) ? -EKEYEXPIRED : 0;
}

/* Receiving a record does not reset the timer. If it fires too early, it is rearmed here. */
static int kdtls_notifier_check_idle(struct kdtls_error_notifier *notifier)
{
	unsigned long heard = READ_ONCE(notifier->dsk->rx.last_record), now = jiffies, quiet;

	if (!notifier->idle_timeout || !kdtls_is_established(notifier->dsk))
		return 0;
	if (!notifier->since)
		notifier->since = now ?: ULONG_MAX;

	quiet = min(now - heard, now - notifier->since);
	if (quiet >= notifier->idle_timeout)
		return -ETIMEDOUT;
	mod_timer(&notifier->timer, now + notifier->idle_timeout - quiet);
	return 0;
}

/* Call this after establishment and after any change that may end the connection. Never sleeps. */
void kdtls_notifier_update(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_error_notifier *notifier;

	spin_lock_bh(&sk->sk_receive_queue.lock);
	notifier = dsk->notifier;
	if (notifier && !notifier->error) {
		notifier->error = kdtls_notifier_cause(dsk) ?: kdtls_notifier_check_idle(notifier);
		if (notifier->error)
			queue_work(notifier->queue, notifier->work);
	}
	spin_unlock_bh(&sk->sk_receive_queue.lock);
}

static void kdtls_notifier_timer(struct timer_list *timer)
{
	kdtls_notifier_update(container_of(timer, struct kdtls_error_notifier, timer)->dsk);
}

int kdtls_notifier_register(struct kdtls_sock *dsk, struct workqueue_struct *queue,
			    struct work_struct *work, unsigned long idle_timeout)
{
	struct kdtls_error_notifier *notifier = kzalloc(sizeof(*notifier), GFP_KERNEL);
	struct sock *sk = &dsk->inet.sk;
	bool busy;

	if (!notifier)
		return -ENOMEM;
	notifier->dsk = dsk;
	notifier->queue = queue;
	notifier->work = work;
	notifier->idle_timeout = idle_timeout;
	timer_setup(&notifier->timer, kdtls_notifier_timer, 0);

	spin_lock_bh(&sk->sk_receive_queue.lock);
	busy = dsk->notifier;
	if (!busy)
		dsk->notifier = notifier;
	spin_unlock_bh(&sk->sk_receive_queue.lock);
	if (busy) {
		kfree(notifier);
		return -EBUSY;
	}
	kdtls_notifier_update(dsk);
	return 0;
}

int kdtls_notifier_error(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;
	int error;

	spin_lock_bh(&sk->sk_receive_queue.lock);
	error = dsk->notifier ? dsk->notifier->error : kdtls_notifier_cause(dsk);
	spin_unlock_bh(&sk->sk_receive_queue.lock);
	return error;
}

void kdtls_notifier_unregister(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_error_notifier *notifier;

	spin_lock_bh(&sk->sk_receive_queue.lock);
	notifier = dsk->notifier;
	dsk->notifier = NULL;
	spin_unlock_bh(&sk->sk_receive_queue.lock);
	if (!notifier)
		return;
	timer_delete_sync(&notifier->timer);
	kfree(notifier);
}
