// SPDX-License-Identifier: GPL-2.0-only
/* Application records, sealed in pages of our own and gathered into GSO packets. */
#include "sock.h"
#include "space.h"

/* Every kernel and driver takes this many segments. */
#define BATCH_RECORDS 64

/* The most that fits in a page together with its headers */
#define LINEAR_RECORD (SKB_WITH_OVERHEAD(PAGE_SIZE) - KDTLS_HEADROOM)

static __always_inline void slot_attach(const struct kdtls_slot *slot, struct sk_buff *skb)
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

static int flush(struct kdtls_sock *dsk)
{
	struct kdtls_batch *batch = &dsk->tx.batch;
	struct sk_buff *skb = batch->skb;

	batch->skb = NULL;
	if (!skb || !batch->count) {
		consume_skb(skb);
		return 0;
	}

	if (batch->count > 1) {
		skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
		skb_shinfo(skb)->gso_size = batch->size;
		skb_shinfo(skb)->gso_segs = batch->count;
	}
	kdtls_count(dsk, DTLS_STAT_TX_RECORDS, batch->count);
	kdtls_count(dsk, DTLS_STAT_TX_BYTES, batch->content);
	kdtls_count(dsk, DTLS_STAT_TX_BATCHES, 1);
	return kdtls_route_send(dsk, &batch->route, skb);
}

static bool has_room(const struct kdtls_batch *batch, unsigned int size)
{
	return !batch->closed && size <= batch->size && batch->count < BATCH_RECORDS &&
	       batch->skb->len + size <= KDTLS_MAX_UDP_PAYLOAD &&
	       skb_shinfo(batch->skb)->nr_frags < MAX_SKB_FRAGS;
}

/* Leaves the batch with a packet that the record of @slot can join. */
static __always_inline int make_room(struct kdtls_sock *dsk, struct kdtls_slot *slot)
{
	struct kdtls_batch *batch = &dsk->tx.batch;
	int err;

	if (batch->skb && unlikely(!has_room(batch, slot->size))) {
		err = flush(dsk);
		if (err)
			return err;
	}

	if (!batch->skb) {
		batch->skb = kdtls_space_packet(KDTLS_HEADROOM, slot->linear ? slot->size : 0,
						&slot->page, &slot->offset);
		if (unlikely(!batch->skb))
			return -ENOMEM;
		batch->size = slot->size;
		batch->count = 0;
		batch->content = 0;
		batch->closed = false;
	}
	if (!slot->linear)
		slot->page = kdtls_space_take(slot->size, 1, &slot->offset);
	return likely(slot->page) ? 0 : -ENOMEM;
}

static __always_inline unsigned int padding_for(struct kdtls_sock *dsk, unsigned int len)
{
	unsigned int multiple = READ_ONCE(dsk->options.padding);
	unsigned int most;

	if (likely(!multiple) || !kdtls_has_inner_type(dsk))
		return 0;
	most = kdtls_max_payload(dsk, &dsk->tx.batch.route);
	return len < most ? min(roundup(len + 1, multiple) - 1, most) - len : 0;
}

/* A record that is @last and starts a packet goes into its head, which is cheaper at every step. */
static __always_inline int reserve(struct kdtls_sock *dsk, struct kdtls_slot *slot,
				   unsigned int len, bool last)
{
	lockdep_assert_held(&dsk->tx.lock);

	slot->len = len;
	slot->padding = padding_for(dsk, len);
	slot->size = len + slot->padding + dsk->tx.overhead;
	slot->linear = last && !dsk->tx.batch.skb && slot->size <= LINEAR_RECORD;
	return make_room(dsk, slot);
}

static __always_inline u8 *slot_record(const struct kdtls_slot *slot)
{
	return page_address(slot->page) + slot->offset;
}

static __always_inline void slot_abandon(const struct kdtls_slot *slot)
{
	if (!slot->linear)
		put_page(slot->page);
}

static __always_inline int commit(struct kdtls_sock *dsk, const struct kdtls_slot *slot)
{
	struct kdtls_batch *batch = &dsk->tx.batch;
	unsigned int size = slot->size;
	int err;

	err = kdtls_seal(dsk, slot_record(slot), KDTLS_APPLICATION_DATA, slot->len, slot->padding);
	if (unlikely(err)) {
		slot_abandon(slot);
		return err;
	}

	if (slot->linear)
		__skb_put(batch->skb, size);
	else
		slot_attach(slot, batch->skb);
	if (!batch->count++)
		batch->size = size;
	batch->content += slot->len;
	/* GSO can neither fragment a segment nor pass through IPsec. */
	batch->closed = size < batch->size || size > batch->route.room ||
			dst_xfrm(batch->route.dst);
	return 0;
}

/* Gets the route for the records that follow; an unfinished batch lends its own. */
int kdtls_batch_begin(struct kdtls_sock *dsk, const struct kdtls_marks *marks)
{
	struct kdtls_batch *batch = &dsk->tx.batch;
	int err;

	lockdep_assert_held(&dsk->tx.lock);

	if (batch->skb) {
		if (!memcmp(&batch->route.marks, marks, sizeof(*marks)))
			return 0;
		err = kdtls_batch_end(dsk);
		if (err)
			return err;
	}
	return kdtls_route_get(dsk, &dsk->tx.flow, marks, &batch->route);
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

	err = reserve(dsk, &slot, len, last);
	if (unlikely(err))
		return err;
	if (unlikely(head_len))
		memcpy(slot_record(&slot) + dsk->tx.content_offset, head, head_len);
	if (likely(missing))
		copied = copy_page_from_iter(slot.page,
					     slot.offset + dsk->tx.content_offset + head_len,
					     missing, rest);
	if (likely(copied == missing)) {
		err = commit(dsk, &slot);
	} else {
		slot_abandon(&slot);
		err = -EFAULT;
	}
	if (unlikely(err) && copied)
		iov_iter_revert(rest, copied);
	return err;
}

/* The same in two steps. Returns where the caller writes all @len bytes, before it commits. */
u8 *kdtls_batch_reserve(struct kdtls_sock *dsk, struct kdtls_slot *slot, unsigned int len,
			bool last)
{
	int err = reserve(dsk, slot, len, last);

	return unlikely(err) ? ERR_PTR(err) : slot_record(slot) + dsk->tx.content_offset;
}

int kdtls_batch_commit(struct kdtls_sock *dsk, const struct kdtls_slot *slot)
{
	return commit(dsk, slot);
}

/* Sends what there is, and lets go of the route. */
int kdtls_batch_end(struct kdtls_sock *dsk)
{
	int err = flush(dsk);

	kdtls_route_put(&dsk->tx.batch.route);
	return err;
}

/*
 * Ends a send that promises another. The promise may be broken, as when sendmmsg()
 * faults before it calls us again, so a timer stands behind it.
 */
void kdtls_batch_pause(struct kdtls_sock *dsk)
{
	struct kdtls_tx *tx = &dsk->tx;

	if (!tx->batch.skb)
		kdtls_route_put(&tx->batch.route);
	tx->batch.touched = jiffies;
	/* If it is pending, it will look at the batch after we have dropped the lock. */
	if (!delayed_work_pending(&tx->work))
		queue_delayed_work(kdtls_workqueue, &tx->work, KDTLS_BATCH_DELAY);
}

void kdtls_batch_discard(struct kdtls_sock *dsk)
{
	kfree_skb(dsk->tx.batch.skb);
	dsk->tx.batch.skb = NULL;
	kdtls_route_put(&dsk->tx.batch.route);
}
