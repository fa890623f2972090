// SPDX-License-Identifier: GPL-2.0-only
/* Queues of records for user space. They are cheaper than skbs, which hold no less than 1 KiB. */
#include "rx.h"

struct kdtls_record *kdtls_record_new(unsigned int len)
{
	struct kdtls_record *record;

	record = kmalloc(sizeof(*record) + len, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (record)
		*record = (struct kdtls_record){ .data = (u8 *)(record + 1), .len = len };
	return record;
}

void kdtls_queue_init(struct kdtls_queue *queue)
{
	INIT_LIST_HEAD(&queue->records);
}

void kdtls_queue_add(struct kdtls_queue *queue, struct kdtls_record *record)
{
	list_add_tail(&record->list, &queue->records);
	WRITE_ONCE(queue->bytes, queue->bytes + sizeof(*record) + record->len);
	WRITE_ONCE(queue->count, queue->count + 1);
}

/* Adds a copy of @record, unless the queue already holds @limit bytes. */
bool kdtls_queue_copy(struct kdtls_queue *queue, const struct kdtls_record *record,
		      unsigned int limit)
{
	struct kdtls_record *copy = queue->bytes < limit ? kdtls_record_new(record->len) : NULL;

	if (!copy)
		return false;
	copy->origin = record->origin;
	memcpy(copy + 1, record->data, record->len);
	kdtls_queue_add(queue, copy);
	return true;
}

void kdtls_queue_drop(struct kdtls_queue *queue, struct kdtls_record *record)
{
	list_del(&record->list);
	WRITE_ONCE(queue->bytes, queue->bytes - sizeof(*record) - record->len);
	WRITE_ONCE(queue->count, queue->count - 1);
	kfree(record);
}

void kdtls_queue_purge(struct kdtls_queue *queue)
{
	while (queue->count)
		kdtls_queue_drop_first(queue);
}
