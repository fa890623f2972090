// SPDX-License-Identifier: GPL-2.0-only
/* Application records, encrypted in the module's own pages and batched into GSO packets. */
#include "base/drop.h"
#include "base/scratch.h"
#include "base/state.h"
#include "crypto/run.h"
#include "sock.h"
#include "tx/batch.h"
#include "tx/encrypt.h"
#include "tx/page_ring.h"
#include "tx/timer.h"
#include "udp/output.h"

/* Every kernel and driver takes this many segments. */
#define BATCH_DATAGRAMS 64

/* The most that fits in a page together with its headers */
#define LINEAR_RECORD (SKB_WITH_OVERHEAD(PAGE_SIZE) - KDTLS_HEADROOM)

static __always_inline void kdtls_slot_attach(const struct kdtls_slot *slot, struct sk_buff *skb)
{
	int frags = skb_shinfo(skb)->nr_frags;

	if (skb_can_coalesce(skb, frags, slot->page, slot->offset)) {
		skb_frag_size_add(&skb_shinfo(skb)->frags[frags - 1], slot->size);
		/* The packet has a reference already. */
		page_ref_dec(slot->page);
	} else {
		skb_fill_page_desc(skb, frags, slot->page, slot->offset, slot->size);
	}
	skb_len_add(skb, slot->size);
}

/* The only way out for a batch, so none leaves before all its records are encrypted. */
static int kdtls_batch_flush(struct kdtls_sock *dsk)
{
	struct kdtls_tx *tx = &dsk->tx;
	struct kdtls_batch *batch = &tx->batch;
	struct sk_buff *skb = batch->skb;
	int err;

	batch->skb = NULL;
	if (!skb || !batch->count) {
		consume_skb(skb);
		return 0;
	}

	kdtls_encrypt_deferred(dsk);
	err = tx->deferred_error;
	if (unlikely(err)) {
		tx->deferred_error = 0;
		kdtls_drop_skb(dsk, DTLS_STAT_TX_ERRORS, skb);
		return err;
	}

	if (skb->len > batch->segment) {
		skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
		skb_shinfo(skb)->gso_size = batch->segment;
		skb_shinfo(skb)->gso_segs = DIV_ROUND_UP(skb->len, batch->segment);
	}
	kdtls_stats_add(dsk, DTLS_STAT_TX_RECORDS, batch->count);
	kdtls_stats_add(dsk, DTLS_STAT_TX_BYTES, batch->content);
	kdtls_stats_add(dsk, DTLS_STAT_TX_BATCHES, 1);
	return kdtls_xmit(dsk, &batch->route, skb);
}

/* Sets the size of the datagrams from that of the batch's first record. */
static void kdtls_batch_set_segment(struct kdtls_sock *dsk, unsigned int size)
{
	struct kdtls_batch *batch = &dsk->tx.batch;
	unsigned int room;

	batch->segment = size;
	batch->pack = READ_ONCE(dsk->options.pack) && size <= dsk->tx.record_limit;
	if (likely(!batch->pack))
		return;
	/* A peer that takes only small records may have no buffer for a larger datagram. */
	room = min_t(unsigned int, batch->route.room, dsk->tx.record_limit);
	if (size < room)
		batch->segment = rounddown(room, size);
}

/* Returns how many more bytes the batch takes, in records of @size. */
static unsigned int kdtls_batch_room(struct kdtls_sock *dsk, unsigned int size)
{
	struct kdtls_batch *batch = &dsk->tx.batch;
	unsigned int len = batch->skb->len, used = len % batch->segment, room;

	if (skb_shinfo(batch->skb)->nr_frags == MAX_SKB_FRAGS)
		return 0;
	if (used && !(batch->pack && used + size <= batch->segment)) {
		/* A short datagram must be the last, unless it is first and sets the size. */
		if (len > used || size > len)
			return 0;
		batch->segment = len;
		used = 0;
	}

	/* GSO can neither fragment a segment nor pass through IPsec, and it makes checksums. */
	if (batch->segment > batch->route.room || dst_xfrm(batch->route.dst) ||
	    dsk->inet.sk.sk_no_check_tx)
		return batch->segment - len;
	room = min_t(unsigned int, BATCH_DATAGRAMS * batch->segment, KDTLS_MAX_UDP_PAYLOAD) - len;
	if (likely(size == batch->segment))
		return room;
	if (!batch->pack)
		return min3(room, size, batch->segment);
	return batch->segment % size || used % size ? min(room, batch->segment - used) : room;
}

/*
 * Makes sure that the batch has an skb with room for a record of @slot->size. Returns the room,
 * in bytes, or an error. For a linear slot it also allocates the slot.
 */
static __always_inline int kdtls_batch_make_room(struct kdtls_sock *dsk, struct kdtls_slot *slot)
{
	struct kdtls_batch *batch = &dsk->tx.batch;
	unsigned int room;
	int err;

	if (batch->skb) {
		room = kdtls_batch_room(dsk, slot->size);
		if (likely(room >= slot->size))
			return room;
		err = kdtls_batch_flush(dsk);
		if (err)
			return err;
	}

	batch->skb = kdtls_page_ring_alloc_skb(KDTLS_HEADROOM, slot->linear ? slot->size : 0,
					       &slot->page, &slot->offset);
	if (unlikely(!batch->skb))
		return -ENOMEM;
	batch->count = 0;
	batch->content = 0;
	kdtls_batch_set_segment(dsk, slot->size);
	return slot->linear ? slot->size : kdtls_batch_room(dsk, slot->size);
}

static __always_inline unsigned int kdtls_batch_padding(struct kdtls_sock *dsk, unsigned int len)
{
	unsigned int multiple = READ_ONCE(dsk->options.padding);
	unsigned int most;

	if (likely(!multiple) || !kdtls_tx_has_inner_type(dsk))
		return 0;
	most = kdtls_tx_max_payload(dsk, &dsk->tx.batch.route);
	return len < most ? min(roundup(len + 1, multiple) - 1, most) - len : 0;
}

/* A record that is @last and starts a packet goes into its linear part, which is cheaper. */
static __always_inline int kdtls_batch_reserve_slot(struct kdtls_sock *dsk, struct kdtls_slot *slot,
						    unsigned int len, bool last)
{
	int room;

	lockdep_assert_held(&dsk->tx.lock);

	slot->len = len;
	slot->padding = kdtls_batch_padding(dsk, len);
	slot->size = len + slot->padding + dsk->tx.overhead;
	slot->linear = last && !dsk->tx.batch.skb && slot->size <= LINEAR_RECORD;
	room = kdtls_batch_make_room(dsk, slot);
	if (unlikely(room < 0))
		return room;
	if (!slot->linear)
		slot->page = kdtls_page_ring_alloc(slot->size, 1, &slot->offset);
	return likely(slot->page) ? 0 : -ENOMEM;
}

static __always_inline u8 *kdtls_slot_record(const struct kdtls_slot *slot)
{
	return page_address(slot->page) + slot->offset;
}

static __always_inline void kdtls_slot_release(const struct kdtls_slot *slot)
{
	if (!slot->linear)
		put_page(slot->page);
}

static __always_inline int kdtls_batch_commit_slot(struct kdtls_sock *dsk,
						   const struct kdtls_slot *slot)
{
	struct kdtls_batch *batch = &dsk->tx.batch;
	int err;

	err = kdtls_encrypt_later(dsk, kdtls_slot_record(slot), slot->len, slot->padding);
	if (unlikely(err)) {
		kdtls_slot_release(slot);
		return err;
	}

	if (slot->linear)
		__skb_put(batch->skb, slot->size);
	else
		kdtls_slot_attach(slot, batch->skb);
	batch->count++;
	batch->content += slot->len;
	return 0;
}

/* Gets the route for the records that follow, or keeps that of an unfinished batch. */
int kdtls_batch_begin(struct kdtls_sock *dsk, const struct kdtls_ipcm *ipcm)
{
	struct kdtls_batch *batch = &dsk->tx.batch;
	int err;

	kdtls_assert_owned(&dsk->tx);

	if (batch->skb) {
		if (!memcmp(&batch->route.ipcm, ipcm, sizeof(*ipcm)))
			return 0;
		err = kdtls_batch_end(dsk);
		if (err)
			return err;
	}
	return kdtls_route_get(dsk, &dsk->tx.flow, ipcm, &batch->route);
}

/*
 * Adds a record of @len bytes: the @head_len at @head, and the others from @rest. After a
 * failure it has taken nothing from @rest.
 */
int kdtls_batch_add(struct kdtls_sock *dsk, const u8 *head, unsigned int head_len,
		    struct iov_iter *rest, unsigned int len, bool last)
{
	unsigned int missing = len - head_len, copied = 0;
	struct kdtls_slot slot;
	int err;

	err = kdtls_batch_reserve_slot(dsk, &slot, len, last);
	if (unlikely(err))
		return err;
	if (unlikely(head_len))
		memcpy(kdtls_slot_record(&slot) + dsk->tx.content_offset, head, head_len);
	if (likely(missing))
		copied = copy_page_from_iter(slot.page,
					     slot.offset + dsk->tx.content_offset + head_len,
					     missing, rest);
	if (likely(copied == missing)) {
		err = kdtls_batch_commit_slot(dsk, &slot);
	} else {
		kdtls_slot_release(&slot);
		err = -EFAULT;
	}
	if (unlikely(err) && copied)
		iov_iter_revert(rest, copied);
	return err;
}

static int kdtls_batch_encrypt_from(struct kdtls_sock *dsk, struct kdtls_tx_run *run,
				    struct iov_iter *from)
{
	size_t bytes = run->count * run->len, copied;
	/* Single records need no buffer, so this one is not worth the OOM killer. */
	u8 *scratch = kdtls_scratch_get(GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN);
	int err;

	BUILD_BUG_ON(KDTLS_RUN_BYTES + KDTLS_RUN_SLACK > KDTLS_SCRATCH_LEN);

	if (unlikely(!scratch))
		return -ENOMEM;
	run->contents = scratch;
	copied = copy_from_iter(scratch, bytes, from);
	err = likely(copied == bytes) ? kdtls_encrypt_run(dsk, run) : -EFAULT;
	kdtls_scratch_put(scratch);
	if (unlikely(err))
		iov_iter_revert(from, copied);
	return err;
}

/*
 * Adds up to @count records of @len bytes each, with one copy and one use of the cipher. Returns
 * how many, or an error. 0 means that the next record has to go through kdtls_batch_add().
 */
int kdtls_batch_add_run(struct kdtls_sock *dsk, struct iov_iter *from, unsigned int len,
			unsigned int count)
{
	struct kdtls_tx_run run = { .len = len, .type = KDTLS_APPLICATION_DATA };
	struct kdtls_slot slot = { .size = len + dsk->tx.overhead };
	struct kdtls_batch *batch = &dsk->tx.batch;
	int room;

	lockdep_assert_held(&dsk->tx.lock);

	if (unlikely(kdtls_batch_padding(dsk, len)))
		return 0;
	room = kdtls_batch_make_room(dsk, &slot);
	if (unlikely(room < 0))
		return room;
	count = min(count, min(room, KDTLS_RUN_BYTES) / slot.size);
	slot.page = kdtls_page_ring_alloc_array(slot.size, &count, &slot.offset);
	if (unlikely(!slot.page))
		return -ENOMEM;

	run.records = kdtls_slot_record(&slot);
	run.count = count;
	/* After a fault or at the key's limit, single records get as far as is possible. */
	if (unlikely(kdtls_batch_encrypt_from(dsk, &run, from))) {
		kdtls_slot_release(&slot);
		return 0;
	}
	slot.size *= count;
	kdtls_slot_attach(&slot, batch->skb);
	batch->count += count;
	batch->content += count * len;
	return count;
}

/* The direct path's batch is one record. It cannot use the page ring, which it may interrupt. */
static int kdtls_batch_reserve_direct(struct kdtls_sock *dsk, struct kdtls_slot *slot,
				      unsigned int len)
{
	struct kdtls_batch *batch = &dsk->tx.batch;

	kdtls_assert_owned(&dsk->tx);

	*slot = (struct kdtls_slot){ .len = len, .size = len + dsk->tx.overhead, .linear = true };
	batch->skb = kdtls_direct_alloc_skb(KDTLS_HEADROOM, slot->size);
	if (unlikely(!batch->skb))
		return -ENOMEM;
	slot->page = virt_to_page(batch->skb->data);
	slot->offset = offset_in_page(batch->skb->data);
	batch->count = 0;
	batch->content = 0;
	batch->segment = slot->size;
	return 0;
}

/* As kdtls_batch_add(), in two steps. Returns where the caller writes all @len bytes. */
u8 *kdtls_batch_reserve(struct kdtls_sock *dsk, struct kdtls_slot *slot, unsigned int len,
			bool last)
{
	int err = kdtls_is_direct(&dsk->tx.direct) ? kdtls_batch_reserve_direct(dsk, slot, len) :
						     kdtls_batch_reserve_slot(dsk, slot, len, last);

	return unlikely(err) ? ERR_PTR(err) : kdtls_slot_record(slot) + dsk->tx.content_offset;
}

int kdtls_batch_commit(struct kdtls_sock *dsk, const struct kdtls_slot *slot)
{
	return kdtls_batch_commit_slot(dsk, slot);
}

/* Sends the batch, and releases the route. */
int kdtls_batch_end(struct kdtls_sock *dsk)
{
	int err = kdtls_batch_flush(dsk);

	kdtls_route_put(&dsk->tx.batch.route);
	return err;
}

/*
 * Ends a send that expects another to follow. None may come, as when sendmmsg() faults on its
 * next message, so a timer flushes the batch.
 */
void kdtls_batch_pause(struct kdtls_sock *dsk)
{
	struct kdtls_tx *tx = &dsk->tx;

	if (!tx->batch.skb)
		kdtls_route_put(&tx->batch.route);
	tx->batch.touched = jiffies;
	kdtls_tx_timer_start(dsk, KDTLS_DEADLINE_FLUSH, KDTLS_BATCH_DELAY);
}

void kdtls_batch_discard(struct kdtls_sock *dsk)
{
	dsk->tx.deferred.count = 0;
	kfree_skb(dsk->tx.batch.skb);
	dsk->tx.batch.skb = NULL;
	kdtls_route_put(&dsk->tx.batch.route);
}
