/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_TX_CORK_H
#define _KDTLS_TX_CORK_H

#include <linux/refcount.h>
#include <linux/uio.h>

#include "base/cmsg.h"
#include "sock.h"

/**
 * struct kdtls_cork - one unfinished record; covered by tx.lock, except @refs and @caller
 * @list: in tx.corks, of which at most one is not spliced
 * @refs: one for @list, and one until @caller's system call returns
 * @caller: the task whose splice or sendfile is still running, and which alone may use the
 *	cork. It clears this itself, without the lock, before it is back in user space
 * @is_spliced: whether it may be sent unfinished; a message from MSG_MORE may not
 * @has_options: whether a part of the message had control messages
 * @options: the result of those
 * @len: how much of @data is used
 * @touched: when it was last added to, or its writer was blocked, in jiffies
 * @data: DTLS_MAX_RECORD bytes, or NULL
 */
struct kdtls_cork {
	struct list_head list;
	refcount_t refs;
	const struct task_struct *caller;
	bool is_spliced;
	bool has_options;
	struct kdtls_send_options options;
	unsigned int len;
	unsigned long touched;
	u8 *data;
};

struct kdtls_cork *kdtls_cork_find(struct kdtls_sock *dsk, bool is_spliced);
int kdtls_cork_append(struct kdtls_sock *dsk, struct kdtls_cork **cork, bool is_spliced,
		      struct iov_iter *from, unsigned int len);
void kdtls_cork_remove(struct kdtls_cork *cork);
void kdtls_corks_flush_earlier(struct kdtls_sock *dsk, const struct kdtls_cork *continued);
bool kdtls_corks_flush_stale(struct kdtls_sock *dsk);
void kdtls_corks_flush(struct kdtls_sock *dsk);
void kdtls_corks_purge(struct kdtls_sock *dsk);

#endif /* _KDTLS_TX_CORK_H */
