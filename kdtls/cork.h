/* SPDX-License-Identifier: GPL-2.0-only */
/* The plaintext of records that a send has left unfinished. */
#ifndef _KDTLS_CORK_H
#define _KDTLS_CORK_H

#include <linux/list.h>
#include <linux/uio.h>

struct kdtls_sock;

enum kdtls_cork_kind {
	KDTLS_CORK_MESSAGE = 0, /* from MSG_MORE; dropped unless it is finished */
	KDTLS_CORK_TAIL, /* from SPLICE_F_MORE; the next splice of any task continues it */
	KDTLS_CORK_PIECE, /* from a system call that is still running, and only for its task */
};

/**
 * struct kdtls_cork - one unfinished record; covered by tx.lock, and empty only during a send
 * @list: in tx.corks, which has one message at most, and one other cork for each task
 * @writer: a reference to the task that last added to it
 * @kind: who may continue it, and whether it may leave unfinished
 * @len: how much of @data is used
 * @touched: when its writer was last seen to add to it or to be held up, in jiffies
 * @data: DTLS_MAX_RECORD bytes
 */
struct kdtls_cork {
	struct list_head list;
	struct pid *writer;
	enum kdtls_cork_kind kind;
	unsigned int len;
	unsigned long touched;
	u8 *data;
};

struct kdtls_cork *kdtls_cork_find(struct kdtls_sock *dsk, enum kdtls_cork_kind kind);
int kdtls_cork_append(struct kdtls_sock *dsk, struct kdtls_cork **cork, enum kdtls_cork_kind kind,
		      struct iov_iter *from, unsigned int len);
void kdtls_cork_free(struct kdtls_cork *cork);
void kdtls_corks_flush_earlier(struct kdtls_sock *dsk, const struct kdtls_cork *continued);
bool kdtls_corks_flush_stale(struct kdtls_sock *dsk);
void kdtls_corks_flush(struct kdtls_sock *dsk);
void kdtls_corks_purge(struct kdtls_sock *dsk);

#endif /* _KDTLS_CORK_H */
