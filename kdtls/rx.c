// SPDX-License-Identifier: GPL-2.0-only
/*
 * Packets wait as ciphertext, and are opened record by record in a private buffer:
 * by the task that wants them if it comes soon, and otherwise by a worker. Softirqs
 * often cannot use the CPU's cipher instructions, and a packet's pages may be a file's.
 */
#include "device/hooks.h"
#include "memory.h"
#include "scratch.h"
#include "sock.h"

/* Records that one turn looks at, good or bad */
#define READER_BUDGET 256
/* Covers a record of the usual MTU in one copy, and is cheap for a run of tiny ones. */
#define FIRST_COPY 2048U
/* Of a record that is opened from its packet: the header, and the mask's sample or the nonce */
#define START_COPY 64
/* Below this, a copy is cheaper than a cipher's two buffers. */
#define SHORT_RECORD 256
#define EARLY_BYTES SZ_64K

static bool above_watermark(const struct sock *sk)
{
	return atomic_read(&sk->sk_rmem_alloc) > READ_ONCE(sk->sk_rcvbuf) / 2;
}

static void uncharge_packet(struct sk_buff *skb)
{
	atomic_sub(skb->truesize, &skb->sk->sk_rmem_alloc);
	kdtls_pool_uncharge(kdtls_sk(skb->sk)->pool, skb->truesize);
}

/* For a packet that has been charged to the socket's pool. */
static void kdtls_rx_own_packet(struct sock *sk, struct sk_buff *skb)
{
	skb_set_owner_r(skb, sk);
	skb->destructor = uncharge_packet;
}

static bool charge_packet(struct sock *sk, struct sk_buff *skb)
{
	int held = atomic_read(&sk->sk_rmem_alloc);

	if (held > READ_ONCE(sk->sk_rcvbuf) ||
	    !kdtls_pool_charge(kdtls_sk(sk)->pool, skb->truesize, !held))
		return false;
	kdtls_rx_own_packet(sk, skb);
	return true;
}

/* Consumes @skb, and charges it to this socket alone, so that no peer can starve another. */
bool kdtls_rx_add_packet(struct kdtls_sock *dsk, struct sk_buff *skb, enum dtls_stat stat)
{
	struct sock *sk = &dsk->inet.sk;

	lockdep_assert_held(&sk->sk_receive_queue.lock);

	if (unlikely(kdtls_failure(dsk) || kdtls_test(dsk, KDTLS_RELEASING))) {
		kdtls_drop_packet(dsk, DTLS_STAT_RX_ENDED, skb);
		return false;
	}
	if (unlikely(!charge_packet(sk, skb))) {
		kdtls_drop_packet(dsk, DTLS_STAT_RX_QUEUE_DROPS, skb);
		return false;
	}
	kdtls_count(dsk, stat, 1);
	__skb_queue_tail(&sk->sk_receive_queue, skb);
	return true;
}

/* The same for a connection, with BHs off. */
void kdtls_rx_enqueue(struct kdtls_sock *dsk, struct sk_buff *skb)
{
	struct sock *sk = &dsk->inet.sk;

	spin_lock(&sk->sk_receive_queue.lock);
	if (unlikely(!kdtls_rx_add_packet(dsk, skb, DTLS_STAT_RX_BATCHES))) {
		spin_unlock(&sk->sk_receive_queue.lock);
		return;
	}
	if (unlikely(kdtls_test(dsk, KDTLS_UNVALIDATED)))
		atomic64_add(KDTLS_AMPLIFICATION * skb->len, &dsk->credit);
	if (unlikely(kdtls_is_attached(dsk))) {
		/* The worker wakes the application if anything is left for it. */
		mod_delayed_work(kdtls_workqueue, &dsk->rx.work, 0);
		spin_unlock(&sk->sk_receive_queue.lock);
		return;
	}
	if (unlikely(above_watermark(sk)))
		mod_delayed_work(kdtls_workqueue, &dsk->rx.work, 0);
	else if (!dsk->rx.watch)
		kdtls_watch(dsk);
	spin_unlock(&sk->sk_receive_queue.lock);
	sk->sk_data_ready(sk);
}

/*
 * Whether a reader has something to open, which on an attached socket is the worker's job.
 * Needs no lock. If it says no, what was opened meanwhile is visible to the caller.
 */
bool kdtls_rx_has_unopened(struct kdtls_sock *dsk)
{
	if (unlikely(kdtls_is_attached(dsk)))
		return false;
	if (!skb_queue_empty_lockless(&dsk->inet.sk.sk_receive_queue))
		return true;
	/* Pairs with take_packet(). */
	smp_rmb();
	/* Pairs with drop_packet(). */
	return smp_load_acquire(&dsk->rx.skb);
}

static void drop_packet(struct kdtls_rx *rx)
{
	struct sk_buff *skb = rx->skb;

	/* Pairs with kdtls_rx_has_unopened(). */
	smp_store_release(&rx->skb, NULL);
	consume_skb(skb);
}

static struct sk_buff *take_packet(struct kdtls_sock *dsk)
{
	struct sk_buff_head *queue = &dsk->inet.sk.sk_receive_queue;
	struct kdtls_rx *rx = &dsk->rx;
	struct sk_buff *skb;

	spin_lock_bh(&queue->lock);
	skb = skb_peek(queue);
	if (skb) {
		WRITE_ONCE(rx->skb, skb);
		rx->arrival = kdtls_skb_cb(skb)->arrival;
		/* Pairs with kdtls_rx_has_unopened(). */
		smp_wmb();
		__skb_unlink(skb, queue);
	}
	spin_unlock_bh(&queue->lock);
	if (skb) {
		rx->offset = kdtls_skb_cb(skb)->resume;
		kdtls_piece_first(&rx->piece, skb);
	}
	return skb;
}

/* Returns the packet that holds the next record. */
static struct sk_buff *current_packet(struct kdtls_sock *dsk)
{
	struct kdtls_rx *rx = &dsk->rx;

	lockdep_assert_held(&rx->lock);

	if (unlikely(kdtls_failure(dsk)))
		return NULL;
	if (rx->skb) {
		if (rx->offset < rx->skb->len)
			return rx->skb;
		drop_packet(rx);
	}
	return take_packet(dsk);
}

static unsigned int left_in_datagram(const struct sk_buff *skb, unsigned int offset)
{
	unsigned int datagram_len = kdtls_skb_cb(skb)->datagram_len;

	return min(skb->len - offset, datagram_len - offset % datagram_len);
}

/* Brings the next record, or as much as opening it needs, to the scratch buffer. Steps over it. */
static bool fetch_record(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	struct kdtls_header *header = &reader->header;
	struct kdtls_rx *rx = &dsk->rx;
	unsigned int offset = rx->offset, left, copied, size;
	const struct sk_buff *skb = rx->skb;
	const u8 *bytes;
	int err = 0;

	left = left_in_datagram(skb, offset);
	bytes = kdtls_piece_bytes(&rx->piece, skb, offset, left);
	reader->in_packet = NULL;
	if (unlikely(!bytes) || unlikely(!kdtls_is_established(dsk))) {
		copied = min(left, FIRST_COPY);
		err = skb_copy_bits(skb, offset, reader->scratch, copied);
	} else if (left <= SHORT_RECORD) {
		copied = left;
		memcpy(reader->scratch, bytes, left);
	} else {
		copied = left;
		memcpy(reader->scratch, bytes, START_COPY);
		reader->in_packet = bytes;
	}

	if (unlikely(err || kdtls_header_parse(header, reader->scratch, left, dsk->cids.len))) {
		/* Where a header makes no sense, the rest of the datagram goes with it. */
		rx->offset = offset + left;
		if (!dsk->cids.len && kdtls_cid_offset(reader->scratch[0]))
			kdtls_drop(dsk, DTLS_STAT_RX_UNKNOWN_CID, left);
		else
			kdtls_drop(dsk, DTLS_STAT_RX_INVALID, left);
		return false;
	}

	size = header->len + header->body_len;
	rx->offset = offset + size;
	reader->offset = offset;
	reader->record.origin = kdtls_skb_cb(skb)->origin;
	return size <= copied ||
	       !skb_copy_bits(skb, offset + copied, reader->scratch + copied, size - copied);
}

void kdtls_rx_skip_datagram(struct kdtls_rx *rx, const struct kdtls_reader *reader)
{
	rx->offset = reader->offset + left_in_datagram(rx->skb, reader->offset);
}

/* Counts the reader's record as dropped. */
void kdtls_rx_drop(struct kdtls_sock *dsk, const struct kdtls_reader *reader, enum dtls_stat reason)
{
	kdtls_drop(dsk, reason, reader->header.len + reader->header.body_len);
}

/*
 * Deals with one record. Returns 1 if that leaves application data in the reader,
 * 0 if not, and -EAGAIN if no record waits or the turn is over.
 */
static int step(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	if (unlikely(reader->budget <= 0) || !current_packet(dsk))
		return -EAGAIN;
	if (!reader->scratch) {
		reader->scratch = kdtls_scratch_get();
		if (unlikely(!reader->scratch))
			return -ENOMEM;
	}

	reader->budget--;
	return likely(fetch_record(dsk, reader)) && kdtls_dispatch(dsk, reader);
}

/* Opens the next application record into the reader, where the next call overwrites it. */
int kdtls_rx_open_data(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	int ret;

	do {
		ret = step(dsk, reader);
	} while (!ret);
	return ret < 0 ? ret : 0;
}

/* A full queue costs only this record: it has been authenticated and has moved the window. */
void kdtls_rx_keep(struct kdtls_sock *dsk, const struct kdtls_record *record, enum kdtls_need first)
{
	struct sock *sk = &dsk->inet.sk;

	lockdep_assert_held(&dsk->rx.lock);

	if (!kdtls_queue_copy(dsk, &dsk->rx.data, record, KDTLS_SHARE_RECORDS, first,
			      READ_ONCE(sk->sk_rcvbuf)))
		kdtls_drop(dsk, DTLS_STAT_RX_DATA_DROPS, record->len);
}

static int step_and_keep(struct kdtls_sock *dsk, struct kdtls_reader *reader, enum kdtls_need first)
{
	int ret = step(dsk, reader);

	if (ret > 0)
		kdtls_rx_keep(dsk, &reader->record, first);
	return min(ret, 0);
}

/* Opens records until @queue has one. */
int kdtls_rx_fill(struct kdtls_sock *dsk, struct kdtls_reader *reader, struct kdtls_queue *queue)
{
	enum kdtls_need first = queue == &dsk->rx.data ? KDTLS_NEED_WANTED : KDTLS_NEED_FIRST;
	int err = 0;

	while (!queue->count && !err)
		err = step_and_keep(dsk, reader, first);
	return err;
}

void kdtls_reader_begin(struct kdtls_reader *reader)
{
	reader->scratch = NULL;
	reader->budget = READER_BUDGET;
}

void kdtls_reader_end(struct kdtls_reader *reader)
{
	if (reader->scratch)
		kdtls_scratch_put(reader->scratch);
}

/* Sets aside the reader's record, still sealed, until there is a key. */
void kdtls_rx_hold(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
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
void kdtls_rx_release_held(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_rx *rx = &dsk->rx;
	struct sk_buff *skb;

	lockdep_assert_held(&rx->lock);

	if (skb_queue_empty(&rx->early))
		return;
	skb_queue_walk(&rx->early, skb)
		kdtls_rx_own_packet(sk, skb);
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

	queue_delayed_work(kdtls_workqueue, &rx->work, KDTLS_OPEN_DELAY);
	sk->sk_data_ready(sk);
}

/* For a socket that has just been attached: the packets that it holds are the device's. */
void kdtls_rx_offer_to_device(struct kdtls_sock *dsk)
{
	struct kdtls_queue *queue = &dsk->rx.data;
	struct kdtls_record *record, *next;

	lockdep_assert_held(&dsk->rx.lock);

	list_for_each_entry_safe(record, next, &queue->records, list) {
		if (kdtls_device_take(dsk, record))
			kdtls_queue_drop(dsk, queue, record);
		cond_resched();
	}
	mod_delayed_work(kdtls_workqueue, &dsk->rx.work, 0);
}

/* Frees all but what has been opened for user space. */
static void purge_sealed(struct kdtls_sock *dsk)
{
	struct kdtls_rx *rx = &dsk->rx;

	skb_queue_purge(&dsk->inet.sk.sk_receive_queue);
	drop_packet(rx);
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

	purge_sealed(dsk);
	kdtls_queue_purge(dsk, &rx->data);
	kdtls_queue_purge(dsk, &rx->handshake);
	kdtls_queue_purge(dsk, &rx->tickets);
}

void kdtls_rx_lock(struct kdtls_sock *dsk)
{
	mutex_lock(&dsk->rx.lock);
}

void kdtls_rx_unlock(struct kdtls_sock *dsk)
{
	struct kdtls_rx *rx = &dsk->rx;

	if (rx->skb && rx->offset == rx->skb->len)
		drop_packet(rx);
	/* Old keys go when the connection is next used, so that an idle one needs no timer. */
	if (unlikely(rx->next_expiry) && time_after(jiffies, rx->next_expiry)) {
		kdtls_rx_expire_keys(rx);
		kdtls_control_post(dsk, KDTLS_EVENT_REVIEW);
	}
	if (unlikely(kdtls_failure(dsk)))
		purge_sealed(dsk);
	rx->unsent_acks = 0;
	mutex_unlock(&rx->lock);
	kdtls_control_kick(dsk);
}

static bool is_overdue(struct kdtls_sock *dsk, const struct sk_buff *skb)
{
	return time_after_eq(jiffies, kdtls_skb_cb(skb)->arrival + KDTLS_OPEN_DELAY) ||
	       above_watermark(&dsk->inet.sk) || kdtls_is_attached(dsk);
}

/* Returns the time until more is due, or a negative number if nothing waits. */
static long open_overdue(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	struct sk_buff *skb;
	int err;

	while ((skb = current_packet(dsk))) {
		if (!is_overdue(dsk, skb))
			return max((long)(kdtls_skb_cb(skb)->arrival + KDTLS_OPEN_DELAY - jiffies),
				   0L);
		err = step_and_keep(dsk, reader, KDTLS_NEED_FIRST);
		/* With its budget spent it queues up behind the other connections. */
		if (err)
			return err == -EAGAIN ? 0 : KDTLS_OPEN_DELAY;
	}
	return -1;
}

static void rx_worker(struct work_struct *work)
{
	struct kdtls_sock *dsk = container_of(work, struct kdtls_sock, rx.work.work);
	struct kdtls_rx *rx = &dsk->rx;
	struct kdtls_reader reader;
	long delay = kdtls_is_attached(dsk) ? 1 : KDTLS_OPEN_DELAY;
	struct mem_cgroup *memcg;
	bool readable;

	if (kdtls_test(dsk, KDTLS_RELEASING))
		return;

	memcg = kdtls_work_for(&dsk->inet.sk);
	if (mutex_trylock(&rx->lock)) {
		kdtls_reader_begin(&reader);
		delay = open_overdue(dsk, &reader);
		kdtls_reader_end(&reader);
		kdtls_device_deliver(dsk);
		readable = kdtls_is_established(dsk) ? rx->data.count : rx->handshake.count;
		kdtls_rx_unlock(dsk);
		/* A reader whose turn ran out on junk, or a poll that found us here, needs this. */
		if (readable || kdtls_test(dsk, KDTLS_PEER_CLOSED))
			dsk->inet.sk.sk_data_ready(&dsk->inet.sk);
	}
	set_active_memcg(memcg);
	kdtls_device_detach_if_ended(dsk);
	if (delay >= 0)
		queue_delayed_work(kdtls_workqueue, &rx->work, delay);
	cond_resched();
}

void kdtls_rx_init(struct kdtls_sock *dsk)
{
	struct kdtls_rx *rx = &dsk->rx;

	mutex_init(&rx->lock);
	rx->last_record = jiffies;
	kdtls_queue_init(&rx->data);
	kdtls_queue_init(&rx->handshake);
	kdtls_queue_init(&rx->tickets);
	__skb_queue_head_init(&rx->early);
	INIT_LIST_HEAD(&rx->watched);
	INIT_DELAYED_WORK(&rx->work, rx_worker);
}
