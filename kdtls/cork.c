// SPDX-License-Identifier: GPL-2.0-only
/*
 * Spliced data reaches the socket in pieces that end anywhere, and tx.lock is free between
 * them. If the end of a piece left on its own, every later record would be shifted. So while
 * the system call runs, its cork is its own, and other writers' records pass it. Once the
 * call has returned, its bytes count as sent, and nothing may overtake them.
 */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>

#include "sock.h"

/* With the timer's slack, at most 200 ms */
#define TAIL_DELAY msecs_to_jiffies(160)
/* A running call may be reading a slow file, but another module's may never return. */
#define CALL_DELAY (5 * HZ)

static void kdtls_cork_put(struct kdtls_cork *cork)
{
	if (refcount_dec_and_test(&cork->refs))
		kfree(cork);
}

static int kdtls_cork_call_returns(struct inode *inode, struct file *file)
{
	struct kdtls_cork *cork = file->private_data;

	WRITE_ONCE(cork->caller, NULL);
	kdtls_cork_put(cork);
	return 0;
}

static const struct file_operations kdtls_call_ops = {
	.owner = THIS_MODULE,
	.release = kdtls_cork_call_returns,
};

/*
 * No socket operation marks the end of a splice, and modules cannot add task work. But fput()
 * releases a file as the task returns to user space. A cork that is not reserved keeps the
 * order all the same, and only its record can be cut short.
 */
static void kdtls_cork_reserve(struct kdtls_cork *cork)
{
	struct file *file;

	if (READ_ONCE(cork->caller) || current->flags & (PF_KTHREAD | PF_IO_WORKER))
		return;
	file = anon_inode_getfile("[kdtls-splice]", &kdtls_call_ops, cork, O_RDONLY);
	if (IS_ERR(file))
		return;
	refcount_inc(&cork->refs);
	WRITE_ONCE(cork->caller, current);
	fput(file);
}

/* Returns the cork that a send by the current task continues, or NULL. */
struct kdtls_cork *kdtls_cork_find(struct kdtls_sock *dsk, bool is_spliced)
{
	struct kdtls_cork *cork, *message = NULL, *tail = NULL;
	const struct task_struct *caller;

	lockdep_assert_held(&dsk->tx.lock);

	list_for_each_entry(cork, &dsk->tx.corks, list) {
		caller = READ_ONCE(cork->caller);
		if (!cork->is_spliced)
			message = cork;
		else if (is_spliced && caller == current)
			return cork;
		else if (is_spliced && !caller && cork->len)
			tail = cork;
	}
	return tail ?: message;
}

/* Makes a cork if *@cork is NULL. After a failure that may be empty, and the caller removes it. */
int kdtls_cork_append(struct kdtls_sock *dsk, struct kdtls_cork **cork, bool is_spliced,
		      struct iov_iter *from, unsigned int len)
{
	struct kdtls_cork *to = *cork;

	lockdep_assert_held(&dsk->tx.lock);

	if (!to) {
		to = kzalloc(sizeof(*to), GFP_KERNEL_ACCOUNT);
		if (!to)
			return -ENOMEM;
		refcount_set(&to->refs, 1);
		list_add_tail(&to->list, &dsk->tx.corks);
		*cork = to;
	}
	if (len) {
		if (!to->data)
			to->data = kmalloc(DTLS_MAX_RECORD, GFP_KERNEL_ACCOUNT);
		if (!to->data)
			return -ENOMEM;
		if (!copy_from_iter_full(to->data + to->len, len, from))
			return -EFAULT;
		to->len += len;
	}
	to->is_spliced = is_spliced;
	to->touched = jiffies;
	if (is_spliced)
		kdtls_cork_reserve(to);
	return 0;
}

void kdtls_cork_remove(struct kdtls_cork *cork)
{
	list_del(&cork->list);
	kfree(cork->data);
	kdtls_cork_put(cork);
}

static int kdtls_cork_send(struct kdtls_sock *dsk, const struct kdtls_cork *cork)
{
	struct kdtls_marks marks;
	int err;

	kdtls_marks_init(dsk, &dsk->tx.flow, &marks);
	err = kdtls_batch_begin(dsk, &marks) ?:
		      kdtls_batch_add(dsk, cork->data, cork->len, NULL, cork->len, true);
	if (err)
		kdtls_drop(dsk, DTLS_STAT_TX_ERRORS, cork->len);
	return kdtls_batch_end(dsk) ?: err;
}

/* Sends spliced data as a record of its own, but never half of a message. */
static void kdtls_cork_flush(struct kdtls_sock *dsk, struct kdtls_cork *cork)
{
	int err;

	lockdep_assert_held(&dsk->tx.lock);

	if (!cork->is_spliced)
		return;
	err = cork->len ? kdtls_cork_send(dsk, cork) : 0;
	if (err)
		kdtls_tx_report_later(dsk, err);
	kdtls_cork_remove(cork);
}

/* Sends what the current task's next record must not overtake. */
void kdtls_corks_flush_earlier(struct kdtls_sock *dsk, const struct kdtls_cork *continued)
{
	const struct task_struct *caller;
	struct kdtls_cork *cork, *next;

	list_for_each_entry_safe(cork, next, &dsk->tx.corks, list) {
		caller = READ_ONCE(cork->caller);
		if (cork != continued && (!caller || caller == current))
			kdtls_cork_flush(dsk, cork);
	}
}

/* Sends what has waited too long, and returns whether any bytes are left to wait. */
bool kdtls_corks_flush_stale(struct kdtls_sock *dsk)
{
	struct kdtls_cork *cork, *next;
	bool waiting = false;
	unsigned long delay;

	list_for_each_entry_safe(cork, next, &dsk->tx.corks, list) {
		/* A writer that waits for POLLOUT has not broken its promise. */
		if (!kdtls_tx_is_writable(dsk))
			cork->touched = jiffies;
		delay = READ_ONCE(cork->caller) ? CALL_DELAY : TAIL_DELAY;
		if (time_after_eq(jiffies, cork->touched + delay))
			kdtls_cork_flush(dsk, cork);
		else if (cork->is_spliced && cork->len)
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
		kdtls_cork_remove(cork);
}
