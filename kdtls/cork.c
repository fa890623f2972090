// SPDX-License-Identifier: GPL-2.0-only
/*
 * Spliced data reaches the socket in pieces that end anywhere, and tx.lock is free between
 * them. If the end of a piece left on its own, every later record would be shifted. So it
 * waits for its writer, and other writers' records pass it.
 */
#include <linux/pid.h>

#include "sock.h"

/* With the timer's slack, at most 200 ms */
#define TAIL_DELAY msecs_to_jiffies(160)
/* The file may be slow to read. The socket is not told if a signal or an error ends the call. */
#define PIECE_DELAY (5 * HZ)

/* Returns the cork that a send by the current task continues, or NULL. */
struct kdtls_cork *kdtls_cork_find(struct kdtls_sock *dsk, enum kdtls_cork_kind kind)
{
	struct kdtls_cork *cork, *found = NULL;

	lockdep_assert_held(&dsk->tx.lock);

	list_for_each_entry(cork, &dsk->tx.corks, list) {
		if (kind == KDTLS_CORK_MESSAGE) {
			if (cork->kind == KDTLS_CORK_MESSAGE)
				return cork;
		} else if (cork->writer == task_pid(current)) {
			return cork;
		} else if (kind == KDTLS_CORK_TAIL && cork->kind != KDTLS_CORK_PIECE) {
			found = cork;
		}
	}
	return found;
}

static struct kdtls_cork *kdtls_cork_new(struct kdtls_sock *dsk)
{
	struct kdtls_cork *cork = kzalloc(sizeof(*cork), GFP_KERNEL_ACCOUNT);

	if (!cork)
		return NULL;
	cork->data = kmalloc(DTLS_MAX_RECORD, GFP_KERNEL_ACCOUNT);
	if (!cork->data) {
		kfree(cork);
		return NULL;
	}
	list_add_tail(&cork->list, &dsk->tx.corks);
	return cork;
}

/* Makes a cork if *@cork is NULL. After a failure that may be empty, and the caller frees it. */
int kdtls_cork_append(struct kdtls_sock *dsk, struct kdtls_cork **cork, enum kdtls_cork_kind kind,
		      struct iov_iter *from, unsigned int len)
{
	struct kdtls_cork *to = *cork ?: kdtls_cork_new(dsk);

	lockdep_assert_held(&dsk->tx.lock);

	*cork = to;
	if (!to)
		return -ENOMEM;
	if (!copy_from_iter_full(to->data + to->len, len, from))
		return -EFAULT;
	if (to->writer != task_pid(current)) {
		put_pid(to->writer);
		to->writer = get_pid(task_pid(current));
	}
	to->kind = kind;
	to->len += len;
	to->touched = jiffies;
	return 0;
}

void kdtls_cork_free(struct kdtls_cork *cork)
{
	list_del(&cork->list);
	put_pid(cork->writer);
	kfree(cork->data);
	kfree(cork);
}

/* Sends spliced data as a record of its own, but never half of a message. */
static void kdtls_cork_flush(struct kdtls_sock *dsk, struct kdtls_cork *cork)
{
	struct kdtls_marks marks;

	lockdep_assert_held(&dsk->tx.lock);

	if (cork->kind == KDTLS_CORK_MESSAGE)
		return;
	kdtls_marks_init(dsk, &dsk->tx.flow, &marks);
	if (!kdtls_batch_begin(dsk, &marks)) {
		kdtls_batch_add(dsk, cork->data, cork->len, NULL, cork->len, true);
		kdtls_batch_end(dsk);
	}
	kdtls_cork_free(cork);
}

static bool kdtls_cork_is_orphan(const struct kdtls_cork *cork)
{
	const struct task_struct *task;
	bool has_ended;

	rcu_read_lock();
	task = pid_task(cork->writer, PIDTYPE_PID);
	has_ended = !task || READ_ONCE(task->flags) & PF_EXITING;
	rcu_read_unlock();
	return has_ended;
}

/* Sends what the current task's next record must not overtake: its own, or an ended task's. */
void kdtls_corks_flush_earlier(struct kdtls_sock *dsk, const struct kdtls_cork *continued)
{
	struct kdtls_cork *cork, *next;

	list_for_each_entry_safe(cork, next, &dsk->tx.corks, list) {
		if (cork != continued &&
		    (cork->writer == task_pid(current) || kdtls_cork_is_orphan(cork)))
			kdtls_cork_flush(dsk, cork);
	}
}

/* Sends what has waited too long, and returns whether anything is left to wait. */
bool kdtls_corks_flush_stale(struct kdtls_sock *dsk)
{
	struct kdtls_cork *cork, *next;
	bool waiting = false;
	unsigned long delay;

	list_for_each_entry_safe(cork, next, &dsk->tx.corks, list) {
		/* A writer that waits for POLLOUT has not broken its promise. */
		if (!kdtls_tx_is_writable(dsk))
			cork->touched = jiffies;
		delay = cork->kind == KDTLS_CORK_PIECE ? PIECE_DELAY : TAIL_DELAY;
		if (time_after_eq(jiffies, cork->touched + delay))
			kdtls_cork_flush(dsk, cork);
		else if (cork->kind != KDTLS_CORK_MESSAGE)
			waiting = true;
	}
	return waiting;
}

void kdtls_corks_flush(struct kdtls_sock *dsk)
{
	struct kdtls_cork *cork, *next;

	list_for_each_entry_safe(cork, next, &dsk->tx.corks, list)
		kdtls_cork_flush(dsk, cork);
}

void kdtls_corks_purge(struct kdtls_sock *dsk)
{
	struct kdtls_cork *cork, *next;

	list_for_each_entry_safe(cork, next, &dsk->tx.corks, list)
		kdtls_cork_free(cork);
}
