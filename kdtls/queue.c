// SPDX-License-Identifier: GPL-2.0-only
/* Queues of records for user space. They are cheaper than skbs, which hold no less than 1 KiB. */
#include "sock.h"

/* What the allocator really spends, which can be twice what was asked for. */
static unsigned int kdtls_record_footprint(unsigned int len)
{
	return kmalloc_size_roundup(sizeof(struct kdtls_record) + len);
}

/* Gives -ENOBUFS if @share is full. The arguments are as for kdtls_share_charge(). */
struct kdtls_record *kdtls_record_new(struct kdtls_sock *dsk, enum kdtls_share share,
				      unsigned int len, enum kdtls_need need)
{
	unsigned int footprint = kdtls_record_footprint(len);
	struct kdtls_record *record;

	if (!kdtls_share_charge(dsk->pool, share, footprint, need))
		return ERR_PTR(-ENOBUFS);
	record = kmalloc(sizeof(*record) + len, KDTLS_GFP_PEER);
	/*
	 * A small cgroup can look full only because other CPUs have charged ahead. Its share
	 * bounds the record all the same, as it does the packets that are never charged.
	 */
	if (!record && dsk->pool)
		record = kmalloc(sizeof(*record) + len, KDTLS_GFP_PEER & ~__GFP_ACCOUNT);
	if (!record) {
		kdtls_share_uncharge(dsk->pool, share, footprint);
		return ERR_PTR(-ENOMEM);
	}
	*record = (struct kdtls_record){ .data = (u8 *)(record + 1), .len = len, .share = share };
	return record;
}

void kdtls_record_free(struct kdtls_sock *dsk, struct kdtls_record *record)
{
	if (!record)
		return;
	kdtls_share_uncharge(dsk->pool, record->share, kdtls_record_footprint(record->len));
	kfree(record);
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

/*
 * Adds a copy of @record, unless the queue already holds @limit bytes or @share is full.
 * @first says whether it fits a full share when the queue is empty.
 */
bool kdtls_queue_copy(struct kdtls_sock *dsk, struct kdtls_queue *queue,
		      const struct kdtls_record *record, enum kdtls_share share,
		      enum kdtls_need first, unsigned int limit)
{
	struct kdtls_record *copy;

	if (queue->bytes >= limit)
		return false;
	copy = kdtls_record_new(dsk, share, record->len, queue->count ? KDTLS_NEED_MORE : first);
	if (IS_ERR(copy))
		return false;
	copy->origin = record->origin;
	memcpy(copy + 1, record->data, record->len);
	kdtls_queue_add(queue, copy);
	return true;
}

void kdtls_queue_drop(struct kdtls_sock *dsk, struct kdtls_queue *queue,
		      struct kdtls_record *record)
{
	list_del(&record->list);
	WRITE_ONCE(queue->bytes, queue->bytes - sizeof(*record) - record->len);
	WRITE_ONCE(queue->count, queue->count - 1);
	kdtls_record_free(dsk, record);
}

void kdtls_queue_purge(struct kdtls_sock *dsk, struct kdtls_queue *queue)
{
	while (queue->count)
		kdtls_queue_drop_first(dsk, queue);
}
