/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_RX_RECORD_QUEUE_H
#define _KDTLS_RX_RECORD_QUEUE_H

#include "sock.h"

struct kdtls_record *kdtls_record_new(struct kdtls_sock *dsk, enum kdtls_share share,
				      unsigned int len, enum kdtls_charge_class kind);
struct kdtls_record *kdtls_record_new_run(struct kdtls_sock *dsk, unsigned int bytes);
void kdtls_record_free(struct kdtls_sock *dsk, struct kdtls_record *record);
void kdtls_record_queue_init(struct kdtls_record_queue *queue);
void kdtls_record_queue_add(struct kdtls_record_queue *queue, struct kdtls_record *record);
bool kdtls_record_queue_copy(struct kdtls_sock *dsk, struct kdtls_record_queue *queue,
			     const struct kdtls_record *record, enum kdtls_share share,
			     enum kdtls_charge_class first, unsigned int limit);
void kdtls_record_queue_drop(struct kdtls_sock *dsk, struct kdtls_record_queue *queue,
			     struct kdtls_record *record);
void kdtls_record_queue_purge(struct kdtls_sock *dsk, struct kdtls_record_queue *queue);

static inline struct kdtls_record *kdtls_record_queue_first(struct kdtls_record_queue *queue)
{
	return list_first_entry_or_null(&queue->records, struct kdtls_record, list);
}

static inline void kdtls_record_queue_drop_first(struct kdtls_sock *dsk,
						 struct kdtls_record_queue *queue)
{
	kdtls_record_queue_drop(dsk, queue,
				list_first_entry(&queue->records, struct kdtls_record, list));
}

/* Takes @count records off the front of a run. */
static inline void kdtls_record_pull(struct kdtls_record *run, unsigned int count)
{
	run->data += count * run->len;
	run->count -= count;
}

/* Takes @count records off the front of the queue's first run. */
static inline void kdtls_record_queue_pull(struct kdtls_sock *dsk, struct kdtls_record_queue *queue,
					   unsigned int count)
{
	struct kdtls_record *run = list_first_entry(&queue->records, struct kdtls_record, list);

	kdtls_record_pull(run, count);
	if (!run->count)
		kdtls_record_queue_drop(dsk, queue, run);
}

#endif /* _KDTLS_RX_RECORD_QUEUE_H */
