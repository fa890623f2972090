// SPDX-License-Identifier: GPL-2.0-only
/*
 * The plaintext of unfinished records. Spliced data arrives in pieces that end anywhere, and
 * tx.lock is dropped between them. Sending the end of a piece as a record would shift every
 * later record boundary. So while a splice runs, its cork is private, and other writers'
 * records may overtake it. Once the call has returned, its bytes count as sent, and must not be
 * overtaken.
 */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>

#include "base/drop.h"
#include "sock.h"
#include "tx/batch.h"
#include "tx/cork.h"
#include "tx/send.h"
#include "udp/output.h"

/* With the timer's slack, at most 200 ms */
#define TAIL_DELAY msecs_to_jiffies(160)
/* A running call may be reading a slow file, but a kernel caller may never return to user space. */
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
 * Makes the cork private until the system call returns. No socket operation marks the end of a
 * splice, and modules cannot add task work, but fput() releases a file as the task returns to
 * user space. If this fails the byte order is still kept; only a record may be cut short.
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

/*
 * Allocates a cork if *@cork is NULL. After a failure it may be empty, and the caller removes
 * it.
 */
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
	struct kdtls_ipcm ipcm;
	int err;

	kdtls_ipcm_init(dsk, &dsk->tx.flow, &ipcm);
	err = kdtls_batch_begin(dsk, &ipcm) ?:
		      kdtls_batch_add(dsk, cork->data, cork->len, NULL, cork->len, true);
	if (err)
		kdtls_drop_count(dsk, DTLS_STAT_TX_ERRORS, cork->len);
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

/* Sends the corks that have timed out, and returns whether any bytes are still waiting. */
bool kdtls_corks_flush_stale(struct kdtls_sock *dsk)
{
	struct kdtls_cork *cork, *next;
	bool waiting = false;
	unsigned long delay;

	list_for_each_entry_safe(cork, next, &dsk->tx.corks, list) {
		/* The writer may be waiting for POLLOUT, so restart its timeout. */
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
