// SPDX-License-Identifier: GPL-2.0-only
/*
 * With a timer for each socket, a server of many quiet peers would arm one and run a
 * worker for every record. So each CPU lists the sockets that it has given packets
 * to, and one timer looks them over. Mostly the application has been there first.
 */
#include <linux/timer.h>

#include "sock.h"
#include "watch.h"

#define PERIOD DIV_ROUND_UP(KDTLS_OPEN_DELAY, 2)

/**
 * struct kdtls_watch - one CPU's
 * @lock: covers the list nodes of its sockets. Inside their receive queues' locks
 * @sockets: holds no reference: release takes a socket out
 * @timer: pending or running while there are @sockets
 */
struct kdtls_watch {
	spinlock_t lock; /* innermost */
	struct list_head sockets;
	struct timer_list timer;
};

static DEFINE_PER_CPU(struct kdtls_watch, watches);

void kdtls_watch(struct kdtls_sock *dsk)
{
	struct kdtls_watch *watch = raw_cpu_ptr(&watches);

	lockdep_assert_held(&dsk->inet.sk.sk_receive_queue.lock);

	spin_lock(&watch->lock);
	if (list_empty(&watch->sockets))
		mod_timer(&watch->timer, jiffies + PERIOD);
	list_add_tail(&dsk->rx.watched, &watch->sockets);
	spin_unlock(&watch->lock);
	dsk->rx.watch = watch;
}

void kdtls_unwatch(struct kdtls_sock *dsk)
{
	struct kdtls_watch *watch = dsk->rx.watch;

	lockdep_assert_held(&dsk->inet.sk.sk_receive_queue.lock);

	if (!watch)
		return;
	spin_lock(&watch->lock);
	list_del_init(&dsk->rx.watched);
	spin_unlock(&watch->lock);
	dsk->rx.watch = NULL;
}

static void look_at(struct kdtls_sock *dsk)
{
	struct sk_buff_head *queue = &dsk->inet.sk.sk_receive_queue;
	struct kdtls_rx *rx = &dsk->rx;
	unsigned long arrival;
	bool opening;

	spin_lock(&queue->lock);
	opening = READ_ONCE(rx->skb);
	if (!rx->watch || (!opening && skb_queue_empty(queue))) {
		rx->watch = NULL;
		goto unlock;
	}

	arrival = opening ? rx->arrival : kdtls_skb_cb(__skb_peek(queue))->arrival;
	if (time_before(jiffies, arrival + KDTLS_OPEN_DELAY)) {
		kdtls_watch(dsk);
	} else {
		rx->watch = NULL;
		queue_delayed_work(kdtls_workqueue, &rx->work, 0);
	}
unlock:
	spin_unlock(&queue->lock);
}

static void look_over(struct timer_list *timer)
{
	struct kdtls_watch *watch = container_of(timer, struct kdtls_watch, timer);
	struct kdtls_sock *dsk;
	LIST_HEAD(due);

	rcu_read_lock();
	spin_lock(&watch->lock);
	list_splice_init(&watch->sockets, &due);
	while ((dsk = list_first_entry_or_null(&due, struct kdtls_sock, rx.watched))) {
		list_del_init(&dsk->rx.watched);
		spin_unlock(&watch->lock);
		look_at(dsk);
		spin_lock(&watch->lock);
	}
	spin_unlock(&watch->lock);
	rcu_read_unlock();
}

void __init kdtls_watches_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct kdtls_watch *watch = per_cpu_ptr(&watches, cpu);

		spin_lock_init(&watch->lock);
		INIT_LIST_HEAD(&watch->sockets);
		timer_setup(&watch->timer, look_over, TIMER_PINNED);
	}
}

void kdtls_watches_destroy(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		timer_delete_sync(&per_cpu_ptr(&watches, cpu)->timer);
}
