// SPDX-License-Identifier: GPL-2.0-only
/*
 * Starts a socket's worker when the application leaves packets unread. With a timer for each
 * socket, a server with many quiet peers would arm one for every record. Instead, each CPU
 * lists the sockets that it has queued packets on, and one timer checks them all. Usually the
 * application has read the packets by then.
 */
#include <linux/timer.h>

#include "base/state.h"
#include "rx/idle_timer.h"
#include "sock.h"

#define PERIOD DIV_ROUND_UP(KDTLS_DECRYPT_DELAY, 2)

/**
 * struct kdtls_idle_timer - one CPU's timer
 * @lock: covers the list nodes of its sockets. Inside their receive queues' locks
 * @sockets: those with queued packets. It holds no reference: release removes a socket
 * @timer: pending or running while there are @sockets
 */
struct kdtls_idle_timer {
	spinlock_t lock; /* innermost */
	struct list_head sockets;
	struct timer_list timer;
};

static DEFINE_PER_CPU(struct kdtls_idle_timer, idle_timers);

void kdtls_idle_timer_add(struct kdtls_sock *dsk)
{
	struct kdtls_idle_timer *idle_timer = raw_cpu_ptr(&idle_timers);

	lockdep_assert_held(&dsk->inet.sk.sk_receive_queue.lock);

	spin_lock(&idle_timer->lock);
	if (list_empty(&idle_timer->sockets))
		mod_timer(&idle_timer->timer, jiffies + PERIOD);
	list_add_tail(&dsk->rx.idle_node, &idle_timer->sockets);
	spin_unlock(&idle_timer->lock);
	dsk->rx.idle_timer = idle_timer;
}

void kdtls_idle_timer_remove(struct kdtls_sock *dsk)
{
	struct kdtls_idle_timer *idle_timer = dsk->rx.idle_timer;

	lockdep_assert_held(&dsk->inet.sk.sk_receive_queue.lock);

	if (!idle_timer)
		return;
	spin_lock(&idle_timer->lock);
	list_del_init(&dsk->rx.idle_node);
	spin_unlock(&idle_timer->lock);
	dsk->rx.idle_timer = NULL;
}

static void kdtls_idle_timer_check_sock(struct kdtls_sock *dsk)
{
	struct sk_buff_head *queue = &dsk->inet.sk.sk_receive_queue;
	struct kdtls_rx *rx = &dsk->rx;
	unsigned long arrival;
	bool in_progress;

	spin_lock(&queue->lock);
	in_progress = READ_ONCE(rx->skb);
	if (!rx->idle_timer || (!in_progress && skb_queue_empty(queue))) {
		rx->idle_timer = NULL;
		goto unlock;
	}

	arrival = in_progress ? rx->arrival : kdtls_skb_cb(__skb_peek(queue))->arrival;
	if (time_before(jiffies, arrival + KDTLS_DECRYPT_DELAY)) {
		kdtls_idle_timer_add(dsk);
	} else {
		rx->idle_timer = NULL;
		queue_delayed_work(kdtls_workqueue, &rx->work, 0);
	}
unlock:
	spin_unlock(&queue->lock);
}

static void kdtls_idle_timer_expire(struct timer_list *timer)
{
	struct kdtls_idle_timer *idle_timer = container_of(timer, struct kdtls_idle_timer, timer);
	struct kdtls_sock *dsk;
	LIST_HEAD(due);

	rcu_read_lock();
	spin_lock(&idle_timer->lock);
	list_splice_init(&idle_timer->sockets, &due);
	while ((dsk = list_first_entry_or_null(&due, struct kdtls_sock, rx.idle_node))) {
		list_del_init(&dsk->rx.idle_node);
		spin_unlock(&idle_timer->lock);
		kdtls_idle_timer_check_sock(dsk);
		spin_lock(&idle_timer->lock);
	}
	spin_unlock(&idle_timer->lock);
	rcu_read_unlock();
}

void __init kdtls_idle_timers_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct kdtls_idle_timer *idle_timer = per_cpu_ptr(&idle_timers, cpu);

		spin_lock_init(&idle_timer->lock);
		INIT_LIST_HEAD(&idle_timer->sockets);
		timer_setup(&idle_timer->timer, kdtls_idle_timer_expire, TIMER_PINNED);
	}
}

void kdtls_idle_timers_destroy(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		timer_delete_sync(&per_cpu_ptr(&idle_timers, cpu)->timer);
}
