// SPDX-License-Identifier: GPL-2.0-only
/*
 * Packets are queued as ciphertext, and decrypted record by record into a private buffer: by
 * the reading task if it comes soon, and otherwise by a worker. Softirqs often cannot use the
 * CPU's cipher instructions, and a packet's pages may belong to a file. Only a device's lone
 * packets are decrypted at once, where that is possible.
 */
#include "base/drop.h"
#include "base/scratch.h"
#include "base/state.h"
#include "rx/dispatch.h"
#include "rx/idle_timer.h"
#include "rx/input.h"
#include "rx/keys.h"
#include "rx/reassembly.h"
#include "rx/record_queue.h"
#include "rx/run.h"
#include "rx/skb_cursor.h"
#include "rx/verdict.h"
#include "sock.h"
#include "tx/control.h"
#include "upcalls.h"

/* Covers a record of the usual MTU in one copy, and is cheap for a run of tiny ones. */
#define FIRST_COPY 2048U
/* Copied from a record that is decrypted out of its skb: the header, and the sample or nonce */
#define START_COPY 64
#define EARLY_BYTES SZ_64K

static bool kdtls_rx_above_watermark(const struct sock *sk)
{
	return atomic_read(&sk->sk_rmem_alloc) > READ_ONCE(sk->sk_rcvbuf) / 2;
}

static void kdtls_rx_skb_destructor(struct sk_buff *skb)
{
	atomic_sub(skb->truesize, &skb->sk->sk_rmem_alloc);
	kdtls_pool_uncharge(kdtls_sk(skb->sk)->pool, skb->truesize);
}

/* For a packet that has been charged to the socket's pool. */
static void kdtls_rx_set_owner(struct sock *sk, struct sk_buff *skb)
{
	skb_set_owner_r(skb, sk);
	skb->destructor = kdtls_rx_skb_destructor;
}

static bool kdtls_rx_charge_skb(struct sock *sk, struct sk_buff *skb)
{
	int held = atomic_read(&sk->sk_rmem_alloc);

	if (held > READ_ONCE(sk->sk_rcvbuf) ||
	    !kdtls_pool_charge(kdtls_sk(sk)->pool, skb->truesize, !held))
		return false;
	kdtls_rx_set_owner(sk, skb);
	return true;
}

/* Consumes @skb, and charges it to this socket alone, so that no peer can starve another. */
inline bool kdtls_rx_queue_skb(struct kdtls_sock *dsk, struct sk_buff *skb, enum dtls_stat stat)
{
	struct sock *sk = &dsk->inet.sk;

	lockdep_assert_held(&sk->sk_receive_queue.lock);

	if (unlikely(kdtls_sk_failure(dsk) || kdtls_test_flag(dsk, KDTLS_RELEASING))) {
		kdtls_drop_skb(dsk, DTLS_STAT_RX_ENDED, skb);
		return false;
	}
	if (unlikely(!kdtls_rx_charge_skb(sk, skb))) {
		kdtls_drop_skb(dsk, DTLS_STAT_RX_QUEUE_DROPS, skb);
		return false;
	}
	kdtls_stats_add(dsk, stat, 1);
	__skb_queue_tail(&sk->sk_receive_queue, skb);
	return true;
}

/*
 * Whether a reader has packets to decrypt; on an attached socket, only the worker does that.
 * Needs no lock. After a false result, the records decrypted meanwhile are visible.
 */
bool kdtls_rx_has_encrypted(struct kdtls_sock *dsk)
{
	if (unlikely(kdtls_is_attached(dsk)))
		return false;
	if (!skb_queue_empty_lockless(&dsk->inet.sk.sk_receive_queue))
		return true;
	/* Pairs with kdtls_rx_dequeue_skb(). */
	smp_rmb();
	/* Pairs with kdtls_rx_consume_skb(). */
	return smp_load_acquire(&dsk->rx.skb);
}

static void kdtls_rx_consume_skb(struct kdtls_rx *rx)
{
	struct sk_buff *skb = rx->skb;

	/* Pairs with kdtls_rx_has_encrypted(). */
	smp_store_release(&rx->skb, NULL);
	consume_skb(skb);
}

static __always_inline struct sk_buff *kdtls_rx_dequeue_skb(struct kdtls_sock *dsk)
{
	struct sk_buff_head *queue = &dsk->inet.sk.sk_receive_queue;
	struct kdtls_rx *rx = &dsk->rx;
	struct sk_buff *skb;

	spin_lock_bh(&queue->lock);
	skb = skb_peek(queue);
	if (skb) {
		WRITE_ONCE(rx->skb, skb);
		rx->arrival = kdtls_skb_cb(skb)->arrival;
		/* Pairs with kdtls_rx_has_encrypted(). */
		smp_wmb();
		__skb_unlink(skb, queue);
	}
	spin_unlock_bh(&queue->lock);
	if (skb) {
		rx->offset = kdtls_skb_cb(skb)->resume;
		rx->broken_run.end = 0;
		rx->misnumbered = 0;
		kdtls_skb_cursor_init(&rx->cursor, skb);
	}
	return skb;
}

/* Returns the packet that holds the next record. */
static __always_inline struct sk_buff *kdtls_rx_current_skb(struct kdtls_sock *dsk)
{
	struct kdtls_rx *rx = &dsk->rx;

	kdtls_assert_owned(rx);

	if (unlikely(kdtls_sk_failure(dsk)))
		return NULL;
	if (rx->skb) {
		if (rx->offset < rx->skb->len)
			return rx->skb;
		kdtls_rx_consume_skb(rx);
	}
	return kdtls_rx_dequeue_skb(dsk);
}

static unsigned int kdtls_rx_datagram_remaining(const struct sk_buff *skb, unsigned int offset)
{
	unsigned int datagram_len = kdtls_skb_cb(skb)->datagram_len;

	return min(skb->len - offset, datagram_len - offset % datagram_len);
}

/* Copies the next record, or as much as decryption needs, to the scratch buffer, and skips it. */
static __always_inline bool kdtls_rx_fetch_record(struct kdtls_sock *dsk,
						  struct kdtls_reader *reader)
{
	struct kdtls_header *header = &reader->header;
	struct kdtls_rx *rx = &dsk->rx;
	unsigned int offset = rx->offset, left, copied, size;
	const struct sk_buff *skb = rx->skb;
	const u8 *bytes;
	int err = 0;

	left = kdtls_rx_datagram_remaining(skb, offset);
	bytes = kdtls_skb_cursor_bytes(&rx->cursor, skb, offset, left);
	reader->in_packet = NULL;
	if (unlikely(!bytes) || unlikely(!kdtls_is_established(dsk))) {
		copied = min(left, FIRST_COPY);
		err = skb_copy_bits(skb, offset, reader->scratch, copied);
	} else if (left <= START_COPY) {
		copied = left;
		memcpy(reader->scratch, bytes, left);
	} else {
		copied = left;
		memcpy(reader->scratch, bytes, START_COPY);
		reader->in_packet = bytes;
	}

	if (unlikely(err || kdtls_header_parse(header, reader->scratch, left, dsk->cids.len))) {
		/* After an invalid header, the rest of the datagram cannot be parsed. */
		rx->offset = offset + left;
		if (!dsk->cids.len && kdtls_cid_offset(reader->scratch[0]))
			kdtls_drop_count(dsk, DTLS_STAT_RX_UNKNOWN_CID, left);
		else
			kdtls_drop_count(dsk, DTLS_STAT_RX_INVALID, left);
		return false;
	}

	size = header->len + header->body_len;
	rx->offset = offset + size;
	reader->offset = offset;
	reader->record.meta = kdtls_skb_cb(skb)->meta;
	reader->record.count = 1;
	return size <= copied ||
	       !skb_copy_bits(skb, offset + copied, reader->scratch + copied, size - copied);
}

void kdtls_rx_skip_datagram(struct kdtls_rx *rx, const struct kdtls_reader *reader)
{
	rx->offset = reader->offset + kdtls_rx_datagram_remaining(rx->skb, reader->offset);
}

/* Counts the reader's record as dropped. */
void kdtls_rx_drop(struct kdtls_sock *dsk, const struct kdtls_reader *reader, enum dtls_stat reason)
{
	kdtls_drop_count(dsk, reason, reader->header.len + reader->header.body_len);
}

/*
 * Processes one record, or a run. Returns 1 if that leaves application data in the reader, 0 if
 * not, and -EAGAIN if no record is queued or the budget is used up. A run may go to rx.data.
 */
int kdtls_rx_process_record(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	struct kdtls_rx *rx = &dsk->rx;
	int ret;

	BUILD_BUG_ON(KDTLS_CLASSIC_HEADER_LEN + DTLS_MAX_RX_CID + KDTLS_MAX_CIPHERTEXT >
		     KDTLS_SCRATCH_LEN);

	if (unlikely(reader->budget <= 0) || !kdtls_rx_current_skb(dsk))
		return -EAGAIN;
	if (!reader->scratch) {
		reader->scratch = kdtls_scratch_get(GFP_KERNEL);
		if (unlikely(!reader->scratch))
			return -ENOMEM;
	}

	reader->budget--;
	if (unlikely(!kdtls_rx_fetch_record(dsk, reader)))
		return 0;
	/* Is there room in the packet for another like it? */
	if (rx->offset - reader->offset <= rx->skb->len - rx->offset) {
		ret = kdtls_rx_run(dsk, reader);
		if (ret >= 0)
			return ret;
	}
	return kdtls_dispatch_record(dsk, reader);
}

/*
 * Decrypts the next packet, if it is one record that kdtls_rx_run() takes and that is for the
 * device. Returns false if something is left for a worker, which goes on from there.
 */
static bool kdtls_rx_process_direct(struct kdtls_sock *dsk)
{
	struct kdtls_rx *rx = &dsk->rx;
	struct kdtls_reader reader;
	struct sk_buff *skb;

	if (unlikely(rx->skb || kdtls_rx_expiry_is_due(rx)))
		return false;
	skb = kdtls_rx_current_skb(dsk);
	if (!skb || !skb->len || skb->len > KDTLS_DIRECT_LEN ||
	    kdtls_skb_cb(skb)->datagram_len < skb->len)
		return false;

	kdtls_reader_begin(&reader);
	reader.scratch = kdtls_scratch_take(&kdtls_direct_scratch, GFP_NOWAIT | __GFP_NOWARN);
	if (unlikely(!reader.scratch))
		return false;
	if (likely(kdtls_rx_fetch_record(dsk, &reader)) &&
	    (rx->offset < skb->len || kdtls_rx_run(dsk, &reader) < 0))
		rx->offset = reader.offset;
	kdtls_scratch_return(&kdtls_direct_scratch, reader.scratch);
	if (rx->offset < skb->len)
		return false;
	kdtls_rx_consume_skb(rx);
	kdtls_device_deliver(dsk);
	return true;
}

/* Has an attached socket's new packet decrypted, and drops the queue lock. */
static noinline void kdtls_rx_unlock_queue_for_device(struct kdtls_sock *dsk)
	__releases(&dsk->inet.sk.sk_receive_queue.lock)
{
	struct sk_buff_head *queue = &dsk->inet.sk.sk_receive_queue;
	struct mem_cgroup *memcg;
	bool done;

	if (skb_queue_len(queue) == 1 && skb_peek(queue)->len <= KDTLS_DIRECT_LEN &&
	    kdtls_direct_begin(&dsk->rx.direct)) {
		spin_unlock(&queue->lock);
		memcg = kdtls_memcg_enter(&dsk->inet.sk);
		done = kdtls_rx_process_direct(dsk);
		set_active_memcg(memcg);
		kdtls_direct_end(&dsk->rx.direct);
		if (likely(done))
			return;
		spin_lock(&queue->lock);
	}
	/* The worker wakes the application if anything is left for it. */
	if (!kdtls_device_start_rx(dsk) && !kdtls_test_flag(dsk, KDTLS_RELEASING))
		mod_delayed_work(kdtls_workqueue, &dsk->rx.work, 0);
	spin_unlock(&queue->lock);
}

/* Consumes a connection's packet, with BHs off. */
void kdtls_rx_enqueue(struct kdtls_sock *dsk, struct sk_buff *skb)
{
	struct sock *sk = &dsk->inet.sk;

	spin_lock(&sk->sk_receive_queue.lock);
	if (unlikely(!kdtls_rx_queue_skb(dsk, skb, DTLS_STAT_RX_BATCHES))) {
		spin_unlock(&sk->sk_receive_queue.lock);
		return;
	}
	if (unlikely(kdtls_test_flag(dsk, KDTLS_UNVALIDATED)))
		atomic64_add(KDTLS_AMPLIFICATION * skb->len, &dsk->credit);
	if (unlikely(kdtls_is_attached(dsk))) {
		kdtls_rx_unlock_queue_for_device(dsk);
		return;
	}
	if (unlikely(kdtls_rx_above_watermark(sk)))
		mod_delayed_work(kdtls_workqueue, &dsk->rx.work, 0);
	else if (!dsk->rx.idle_timer)
		kdtls_idle_timer_add(dsk);
	spin_unlock(&sk->sk_receive_queue.lock);
	sk->sk_data_ready(sk);
}

/* A full queue costs only this record: it has been authenticated and has moved the window. */
void kdtls_rx_queue_record(struct kdtls_sock *dsk, const struct kdtls_record *record,
			   enum kdtls_charge_class first)
{
	struct sock *sk = &dsk->inet.sk;
	unsigned int i;

	lockdep_assert_held(&dsk->rx.lock);

	if (kdtls_record_queue_copy(dsk, &dsk->rx.data, record, KDTLS_SHARE_RECORDS, first,
				    READ_ONCE(sk->sk_rcvbuf)))
		return;
	for (i = 0; i < record->count; i++)
		kdtls_drop_count(dsk, DTLS_STAT_RX_DATA_DROPS, record->len);
}

static int kdtls_rx_process_and_queue(struct kdtls_sock *dsk, struct kdtls_reader *reader,
				      enum kdtls_charge_class first)
{
	int ret = kdtls_rx_process_record(dsk, reader);

	if (ret > 0)
		kdtls_rx_queue_record(dsk, &reader->record, first);
	return min(ret, 0);
}

/* Decrypts records until @queue has one. */
int kdtls_rx_fill(struct kdtls_sock *dsk, struct kdtls_reader *reader,
		  struct kdtls_record_queue *queue)
{
	enum kdtls_charge_class first = queue == &dsk->rx.data ? KDTLS_CHARGE_REQUESTED :
								 KDTLS_CHARGE_FIRST;
	int err = 0;

	while (!queue->count && !err)
		err = kdtls_rx_process_and_queue(dsk, reader, first);
	return err;
}

/* Holds the reader's record, still encrypted, until there is a key. */
void kdtls_rx_hold_early(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	unsigned int size = reader->header.len + reader->header.body_len;
	struct kdtls_rx *rx = &dsk->rx;
	struct sk_buff *skb = NULL;

	if (rx->early_bytes < EARLY_BYTES)
		skb = alloc_skb(size, KDTLS_GFP_PEER);
	if (!skb || !kdtls_pool_charge(dsk->pool, skb->truesize, !rx->early_bytes)) {
		kfree_skb(skb);
		kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_NO_KEY);
		return;
	}
	skb_put_data(skb, reader->scratch, size);
	*kdtls_skb_cb(skb) = *kdtls_skb_cb(rx->skb);
	kdtls_skb_cb(skb)->datagram_len = size;
	kdtls_skb_cb(skb)->resume = 0;
	rx->early_bytes += skb->truesize;
	__skb_queue_tail(&rx->early, skb);
}

/* Puts the held records back at the front, followed by the rest of the current packet. */
void kdtls_rx_release_early(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_rx *rx = &dsk->rx;
	struct sk_buff *skb;

	lockdep_assert_held(&rx->lock);

	if (skb_queue_empty(&rx->early))
		return;
	skb_queue_walk(&rx->early, skb)
		kdtls_rx_set_owner(sk, skb);
	rx->early_bytes = 0;

	spin_lock_bh(&sk->sk_receive_queue.lock);
	if (rx->skb) {
		/* It has records left, or kdtls_rx_unlock() would have dropped it. */
		kdtls_skb_cb(rx->skb)->resume = rx->offset;
		__skb_queue_head(&sk->sk_receive_queue, rx->skb);
		WRITE_ONCE(rx->skb, NULL);
	}
	skb_queue_splice_init(&rx->early, &sk->sk_receive_queue);
	spin_unlock_bh(&sk->sk_receive_queue.lock);

	queue_delayed_work(kdtls_workqueue, &rx->work, KDTLS_DECRYPT_DELAY);
	sk->sk_data_ready(sk);
}

/* For a socket that has just been attached: passes its decrypted records to the device. */
void kdtls_rx_offer_to_device(struct kdtls_sock *dsk)
{
	struct kdtls_record_queue *queue = &dsk->rx.data;
	struct kdtls_record *record, *next;

	lockdep_assert_held(&dsk->rx.lock);

	list_for_each_entry_safe(record, next, &queue->records, list) {
		unsigned int count = record->count;
		u8 *kept = (u8 *)record->data;
		struct kdtls_record one = *record;

		/* Closes up the records of the run that are for the application. */
		for (record->count = 0; count--; one.data += one.len) {
			if (!kdtls_device_take(dsk, &one, NULL))
				memmove(kept + record->count++ * one.len, one.data, one.len);
		}
		if (!record->count)
			kdtls_record_queue_drop(dsk, queue, record);
		cond_resched();
	}
	mod_delayed_work(kdtls_workqueue, &dsk->rx.work, 0);
}

/* Frees everything except the records that were decrypted for user space. */
static void kdtls_rx_purge_encrypted(struct kdtls_sock *dsk)
{
	struct kdtls_rx *rx = &dsk->rx;

	skb_queue_purge(&dsk->inet.sk.sk_receive_queue);
	kdtls_rx_consume_skb(rx);
	__skb_queue_purge(&rx->early);
	kdtls_pool_uncharge(dsk->pool, rx->early_bytes);
	rx->early_bytes = 0;
	kdtls_reassembly_abandon(dsk);
	kdtls_rx_free_keys(rx);
}

void kdtls_rx_purge(struct kdtls_sock *dsk)
{
	struct kdtls_rx *rx = &dsk->rx;

	lockdep_assert_held(&rx->lock);

	kdtls_rx_purge_encrypted(dsk);
	kdtls_record_queue_purge(dsk, &rx->data);
	kdtls_record_queue_purge(dsk, &rx->handshake);
	kdtls_record_queue_purge(dsk, &rx->tickets);
}

static bool kdtls_rx_may_lend(struct kdtls_sock *dsk)
{
	const struct kdtls_key *key = *kdtls_rx_key_slot(&dsk->rx, dsk->rx.epoch);

	return kdtls_is_attached(dsk) && key && !kdtls_key_may_sleep(key);
}

static __always_inline void __kdtls_rx_unlock(struct kdtls_sock *dsk, bool lend)
{
	struct kdtls_rx *rx = &dsk->rx;

	if (rx->skb && rx->offset == rx->skb->len)
		kdtls_rx_consume_skb(rx);
	/* Old keys are freed when the connection is next used, so an idle one needs no timer. */
	if (kdtls_rx_expiry_is_due(rx)) {
		kdtls_rx_expire_keys(rx);
		kdtls_control_post(dsk, KDTLS_EVENT_FLIGHT);
	}
	if (unlikely(kdtls_sk_failure(dsk)))
		kdtls_rx_purge_encrypted(dsk);
	rx->unsent_acks = 0;
	if (lend && kdtls_rx_may_lend(dsk))
		kdtls_direct_set_lent(&rx->direct, true);
	mutex_unlock(&rx->lock);
	kdtls_control_kick(dsk);
}

void kdtls_rx_unlock(struct kdtls_sock *dsk)
{
	__kdtls_rx_unlock(dsk, false);
}

/* Whether records may be for the kernel, so that no reader will ask for them. */
static bool kdtls_rx_is_eager(const struct kdtls_sock *dsk)
{
	return kdtls_is_attached(dsk) || kdtls_has_verdict(dsk);
}

static bool kdtls_rx_is_overdue(struct kdtls_sock *dsk, const struct sk_buff *skb)
{
	return time_after_eq(jiffies, kdtls_skb_cb(skb)->arrival + KDTLS_DECRYPT_DELAY) ||
	       kdtls_rx_above_watermark(&dsk->inet.sk) || kdtls_rx_is_eager(dsk);
}

/* Returns the jiffies until the next packet is overdue, or a negative number if there is none. */
static long kdtls_rx_decrypt_overdue(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	struct sk_buff *skb;
	int err;

	while ((skb = kdtls_rx_current_skb(dsk))) {
		if (!kdtls_rx_is_overdue(dsk, skb))
			return max((long)(kdtls_skb_cb(skb)->arrival + KDTLS_DECRYPT_DELAY -
					  jiffies),
				   0L);
		err = kdtls_rx_process_and_queue(dsk, reader, KDTLS_CHARGE_FIRST);
		/* With its budget used up, the worker requeues itself behind other connections. */
		if (err)
			return err == -EAGAIN ? 0 : KDTLS_DECRYPT_DELAY;
	}
	return -1;
}

/* One run of a worker. Returns the jiffies until the next, or a negative number if none is due. */
long kdtls_rx_work(struct kdtls_sock *dsk)
{
	struct kdtls_rx *rx = &dsk->rx;
	struct kdtls_reader reader;
	struct mem_cgroup *memcg;
	bool readable;
	long delay;

	if (!kdtls_rx_trylock(dsk))
		return kdtls_rx_is_eager(dsk) ? 1 : KDTLS_DECRYPT_DELAY;

	memcg = kdtls_memcg_enter(&dsk->inet.sk);
	kdtls_reader_begin(&reader);
	delay = kdtls_rx_decrypt_overdue(dsk, &reader);
	kdtls_reader_end(&reader);
	kdtls_device_deliver(dsk);
	readable = kdtls_is_established(dsk) ? rx->data.count : rx->handshake.count;
	__kdtls_rx_unlock(dsk, delay < 0);
	set_active_memcg(memcg);

	/* Wake a reader that spent its budget on junk, or a poll that found the lock taken. */
	if (readable || kdtls_test_flag(dsk, KDTLS_PEER_CLOSED))
		dsk->inet.sk.sk_data_ready(&dsk->inet.sk);
	return delay;
}

static void kdtls_rx_worker(struct work_struct *work)
{
	struct kdtls_sock *dsk = container_of(work, struct kdtls_sock, rx.work.work);
	long delay;

	if (kdtls_test_flag(dsk, KDTLS_RELEASING))
		return;

	delay = kdtls_rx_work(dsk);
	kdtls_device_detach_if_ended(dsk);
	if (delay >= 0)
		queue_delayed_work(kdtls_workqueue, &dsk->rx.work, delay);
	cond_resched();
}

void kdtls_rx_init(struct kdtls_sock *dsk)
{
	struct kdtls_rx *rx = &dsk->rx;

	mutex_init(&rx->lock);
	spin_lock_init(&rx->direct.lock);
	rx->last_record = jiffies;
	kdtls_record_queue_init(&rx->data);
	kdtls_record_queue_init(&rx->handshake);
	kdtls_record_queue_init(&rx->tickets);
	__skb_queue_head_init(&rx->early);
	INIT_LIST_HEAD(&rx->idle_node);
	INIT_DELAYED_WORK(&rx->work, kdtls_rx_worker);
}
