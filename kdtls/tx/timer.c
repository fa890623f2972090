// SPDX-License-Identifier: GPL-2.0-only
/* The sending side's deadlines. They share one timer, which keeps an idle socket small. */
#include "base/state.h"
#include "tx/timer.h"

static void kdtls_tx_timer_fire(struct timer_list *timer)
{
	queue_work(kdtls_workqueue, &container_of(timer, struct kdtls_tx, timer)->work);
}

void kdtls_tx_timer_init(struct kdtls_sock *dsk)
{
	timer_setup(&dsk->tx.timer, kdtls_tx_timer_fire, 0);
}

/* Arms the timer for the earliest deadline, or stops it. */
static void kdtls_tx_timer_update(struct kdtls_tx *tx)
{
	unsigned long first = 0;
	unsigned int i;

	lockdep_assert_held(&tx->lock);

	for (i = 0; i < KDTLS_DEADLINES; i++) {
		if (tx->deadlines[i] && (!first || time_before(tx->deadlines[i], first)))
			first = tx->deadlines[i];
	}
	if (first)
		mod_timer(&tx->timer, first);
	else
		timer_delete_sync(&tx->timer);
}

void kdtls_tx_timer_set(struct kdtls_sock *dsk, enum kdtls_deadline which, unsigned long delay)
{
	dsk->tx.deadlines[which] = (jiffies + delay) ?: 1;
	kdtls_tx_timer_update(&dsk->tx);
}

void kdtls_tx_timer_clear(struct kdtls_sock *dsk, enum kdtls_deadline which)
{
	if (!dsk->tx.deadlines[which])
		return;
	dsk->tx.deadlines[which] = 0;
	kdtls_tx_timer_update(&dsk->tx);
}

void kdtls_tx_timer_clear_all(struct kdtls_sock *dsk)
{
	memset(dsk->tx.deadlines, 0, sizeof(dsk->tx.deadlines));
	kdtls_tx_timer_update(&dsk->tx);
}

/* Clears the deadlines that have passed, and returns their events as bits. */
unsigned long kdtls_tx_timer_expire(struct kdtls_sock *dsk)
{
	static const u8 event_of[KDTLS_DEADLINES] = {
		[KDTLS_DEADLINE_FLUSH] = KDTLS_EVENT_FLUSH,
		[KDTLS_DEADLINE_FLIGHT] = KDTLS_EVENT_TIMEOUT,
		[KDTLS_DEADLINE_PATH] = KDTLS_EVENT_PATH,
	};
	struct kdtls_tx *tx = &dsk->tx;
	unsigned long events = 0;
	unsigned int i;

	for (i = 0; i < KDTLS_DEADLINES; i++) {
		if (tx->deadlines[i] && time_after_eq(jiffies, tx->deadlines[i])) {
			tx->deadlines[i] = 0;
			events |= BIT(event_of[i]);
		}
	}
	kdtls_tx_timer_update(tx);
	return events;
}
