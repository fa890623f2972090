// SPDX-License-Identifier: GPL-2.0-only
/* Queues of records for user space. They are cheaper than skbs, which hold no less than 1 KiB. */
#include "rx/record_queue.h"
#include "sock.h"

/* What the allocator really spends, which can be twice what was asked for. */
static unsigned int kdtls_record_footprint(unsigned int len)
{
	return kmalloc_size_roundup(sizeof(struct kdtls_record) + len);
}

static struct kdtls_record *kdtls_record_alloc(struct kdtls_sock *dsk, enum kdtls_share share,
					       unsigned int len, enum kdtls_charge_class kind,
					       gfp_t gfp)
{
	unsigned int footprint = kdtls_record_footprint(len);
	struct kdtls_record *record;

	if (!kdtls_share_charge(dsk->pool, share, footprint, kind))
		return ERR_PTR(-ENOBUFS);
	record = kmalloc(sizeof(*record) + len, gfp);
	/*
	 * A small cgroup can look full only because other CPUs hold cached charges. Retry
	 * without accounting: the share still bounds the record, as it does uncharged packets.
	 */
	if (!record && dsk->pool && gfpflags_allow_blocking(gfp))
		record = kmalloc(sizeof(*record) + len, gfp & ~__GFP_ACCOUNT);
	if (!record) {
		kdtls_share_uncharge(dsk->pool, share, footprint);
		return ERR_PTR(-ENOMEM);
	}
	*record = (struct kdtls_record){
		.data = (u8 *)(record + 1),
		.len = len,
		.capacity = len,
		.count = 1,
		.share = share,
	};
	return record;
}

/* Gives -ENOBUFS if @share is full. The arguments are as for kdtls_share_charge(). */
struct kdtls_record *kdtls_record_new(struct kdtls_sock *dsk, enum kdtls_share share,
				      unsigned int len, enum kdtls_charge_class kind)
{
	return kdtls_record_alloc(dsk, share, len, kind, KDTLS_GFP_PEER);
}

/* For a run that has yet to be decrypted. That only saves time, so it takes no scarce memory. */
struct kdtls_record *kdtls_record_new_run(struct kdtls_sock *dsk, unsigned int bytes)
{
	struct kdtls_record *run;

	if (dsk->rx.data.bytes + bytes > READ_ONCE(dsk->inet.sk.sk_rcvbuf))
		return NULL;
	run = kdtls_record_alloc(dsk, KDTLS_SHARE_RECORDS, bytes, KDTLS_CHARGE_NORMAL,
				 GFP_NOWAIT | __GFP_ACCOUNT | __GFP_NOWARN);
	return IS_ERR(run) ? NULL : run;
}

void kdtls_record_free(struct kdtls_sock *dsk, struct kdtls_record *record)
{
	if (!record)
		return;
	kdtls_share_uncharge(dsk->pool, record->share, kdtls_record_footprint(record->capacity));
	kfree(record);
}

void kdtls_record_queue_init(struct kdtls_record_queue *queue)
{
	INIT_LIST_HEAD(&queue->records);
}

void kdtls_record_queue_add(struct kdtls_record_queue *queue, struct kdtls_record *record)
{
	list_add_tail(&record->list, &queue->records);
	WRITE_ONCE(queue->bytes, queue->bytes + sizeof(*record) + record->capacity);
	WRITE_ONCE(queue->count, queue->count + 1);
}

/*
 * Adds a copy of @record, unless the queue already holds @limit bytes or @share is full.
 * @first says whether it fits a full share when the queue is empty.
 */
bool kdtls_record_queue_copy(struct kdtls_sock *dsk, struct kdtls_record_queue *queue,
			     const struct kdtls_record *record, enum kdtls_share share,
			     enum kdtls_charge_class first, unsigned int limit)
{
	struct kdtls_record *copy;

	if (queue->bytes >= limit)
		return false;
	copy = kdtls_record_new(dsk, share, record->count * record->len,
				queue->count ? KDTLS_CHARGE_NORMAL : first);
	if (IS_ERR(copy))
		return false;
	copy->meta = record->meta;
	memcpy(copy + 1, record->data, copy->len);
	copy->len = record->len;
	copy->count = record->count;
	kdtls_record_queue_add(queue, copy);
	return true;
}

void kdtls_record_queue_drop(struct kdtls_sock *dsk, struct kdtls_record_queue *queue,
			     struct kdtls_record *record)
{
	list_del(&record->list);
	WRITE_ONCE(queue->bytes, queue->bytes - sizeof(*record) - record->capacity);
	WRITE_ONCE(queue->count, queue->count - 1);
	kdtls_record_free(dsk, record);
}

void kdtls_record_queue_purge(struct kdtls_sock *dsk, struct kdtls_record_queue *queue)
{
	while (queue->count)
		kdtls_record_queue_drop_first(dsk, queue);
}
