/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_TX_BATCH_H
#define _KDTLS_TX_BATCH_H

#include "sock.h"

/* How long an unfinished batch waits for its next record */
#define KDTLS_BATCH_DELAY msecs_to_jiffies(10)

/**
 * struct kdtls_slot - where one record is written, before it joins the batch
 * @page: referenced by the slot, unless @linear
 * @offset: in @page
 * @len: of the content
 * @padding: the bytes of padding after the content
 * @size: of the record
 * @linear: whether it is in the linear part of the batch's skb
 */
struct kdtls_slot {
	struct page *page;
	unsigned int offset;
	unsigned int len;
	unsigned int padding;
	unsigned int size;
	bool linear;
};

int kdtls_batch_begin(struct kdtls_sock *dsk, const struct kdtls_ipcm *ipcm);
int kdtls_batch_add(struct kdtls_sock *dsk, const u8 *head, unsigned int head_len,
		    struct iov_iter *rest, unsigned int len, bool last);
int kdtls_batch_add_run(struct kdtls_sock *dsk, struct iov_iter *from, unsigned int len,
			unsigned int count);
u8 *kdtls_batch_reserve(struct kdtls_sock *dsk, struct kdtls_slot *slot, unsigned int len,
			bool last);
int kdtls_batch_commit(struct kdtls_sock *dsk, const struct kdtls_slot *slot);
int kdtls_batch_end(struct kdtls_sock *dsk);
void kdtls_batch_pause(struct kdtls_sock *dsk);
void kdtls_batch_discard(struct kdtls_sock *dsk);

#endif /* _KDTLS_TX_BATCH_H */
