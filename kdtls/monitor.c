// SPDX-License-Identifier: GPL-2.0-only
/*
 * The news is a work item of the other module's, not a call. So its handler may release
 * the socket, release never waits for it, and none of its code runs under our locks.
 */
#include <linux/timer.h>

#include "sock.h"

/**
 * struct kdtls_monitor - covered by the queue lock, and freed with its socket
 * @dsk: constant, as are the next three
 * @queue: where @work goes
 * @work: is queued when @death is set
 * @silence: for how many jiffies the peer may be silent, or 0
 * @since: when the connection was first seen established, or 0
 * @timer: runs out no later than @silence does
 * @death: 0, or the negative errno that was reported
 */
struct kdtls_monitor {
	struct kdtls_sock *dsk;
	struct workqueue_struct *queue;
	struct work_struct *work;
	unsigned long silence;
	unsigned long since;
	struct timer_list timer;
	int death;
};

static int cause_of_death(const struct kdtls_sock *dsk)
{
	if (kdtls_failure(dsk))
		return kdtls_failure(dsk);
	if (kdtls_test(dsk, KDTLS_PEER_CLOSED))
		return -ESHUTDOWN;
	return kdtls_test(dsk, KDTLS_EXPIRING) ? -EKEYEXPIRED : 0;
}

/* Records do not touch the timer: it finds out here that it was early. */
static int check_silence(struct kdtls_monitor *monitor)
{
	unsigned long heard = READ_ONCE(monitor->dsk->rx.last_record), now = jiffies, quiet;

	if (!monitor->silence || !kdtls_is_established(monitor->dsk))
		return 0;
	if (!monitor->since)
		monitor->since = now ?: ULONG_MAX;

	quiet = min(now - heard, now - monitor->since);
	if (quiet >= monitor->silence)
		return -ETIMEDOUT;
	mod_timer(&monitor->timer, now + monitor->silence - quiet);
	return 0;
}

/* Follows establishment, and whatever changes the cause of death. It never sleeps. */
void kdtls_monitor_review(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_monitor *monitor;

	spin_lock_bh(&sk->sk_receive_queue.lock);
	monitor = dsk->monitor;
	if (monitor && !monitor->death) {
		monitor->death = cause_of_death(dsk) ?: check_silence(monitor);
		if (monitor->death)
			queue_work(monitor->queue, monitor->work);
	}
	spin_unlock_bh(&sk->sk_receive_queue.lock);
}

static void silence_timer(struct timer_list *timer)
{
	kdtls_monitor_review(container_of(timer, struct kdtls_monitor, timer)->dsk);
}

int kdtls_monitor_start(struct kdtls_sock *dsk, struct workqueue_struct *queue,
			struct work_struct *work, unsigned long silence)
{
	struct kdtls_monitor *monitor = kzalloc(sizeof(*monitor), GFP_KERNEL);
	struct sock *sk = &dsk->inet.sk;
	bool busy;

	if (!monitor)
		return -ENOMEM;
	monitor->dsk = dsk;
	monitor->queue = queue;
	monitor->work = work;
	monitor->silence = silence;
	timer_setup(&monitor->timer, silence_timer, 0);

	spin_lock_bh(&sk->sk_receive_queue.lock);
	busy = dsk->monitor;
	if (!busy)
		dsk->monitor = monitor;
	spin_unlock_bh(&sk->sk_receive_queue.lock);
	if (busy) {
		kfree(monitor);
		return -EBUSY;
	}
	kdtls_monitor_review(dsk);
	return 0;
}

int kdtls_monitor_death(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;
	int death;

	spin_lock_bh(&sk->sk_receive_queue.lock);
	death = dsk->monitor ? dsk->monitor->death : cause_of_death(dsk);
	spin_unlock_bh(&sk->sk_receive_queue.lock);
	return death;
}

void kdtls_monitor_stop(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_monitor *monitor;

	spin_lock_bh(&sk->sk_receive_queue.lock);
	monitor = dsk->monitor;
	dsk->monitor = NULL;
	spin_unlock_bh(&sk->sk_receive_queue.lock);
	if (!monitor)
		return;
	timer_delete_sync(&monitor->timer);
	kfree(monitor);
}
