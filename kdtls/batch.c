// SPDX-License-Identifier: GPL-2.0-only
/* Application records, sealed in pages of our own and gathered into GSO packets. */
#include "sock.h"

/* Every kernel and driver takes this many segments. */
#define BATCH_RECORDS 64

/**
 * struct slot - where one record is sealed, before it joins the packet
 * @page: referenced by the packet if @extends, and otherwise by the slot
 * @offset: in @page
 * @size: of the record
 * @extends: whether it follows on from the packet's last fragment
 */
struct slot {
	struct page *page;
	unsigned int offset;
	unsigned int size;
	bool extends;
};

static int slot_take(struct slot *slot, struct sk_buff *skb, unsigned int size)
{
	struct page_frag *frag = &current->task_frag;

	slot->size = size;
	if (unlikely(!skb_page_frag_refill(size, frag, GFP_KERNEL)))
		return -ENOMEM;

	/* Under memory pressure the task's fragment is a single page. */
	if (unlikely(frag->size - frag->offset < size)) {
		slot->page = alloc_pages(GFP_KERNEL | __GFP_COMP, get_order(size));
		slot->offset = 0;
		slot->extends = false;
		return slot->page ? 0 : -ENOMEM;
	}

	/* Claimed before the copy, since serving a page fault may use the fragment too. */
	slot->page = frag->page;
	slot->offset = frag->offset;
	frag->offset += size;
	slot->extends = skb_can_coalesce(skb, skb_shinfo(skb)->nr_frags, slot->page, slot->offset);
	if (!slot->extends)
		get_page(slot->page);
	return 0;
}

static void slot_attach(const struct slot *slot, struct sk_buff *skb)
{
	int frags = skb_shinfo(skb)->nr_frags;

	if (slot->extends)
		skb_frag_size_add(&skb_shinfo(skb)->frags[frags - 1], slot->size);
	else
		skb_fill_page_desc(skb, frags, slot->page, slot->offset, slot->size);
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

/* Leaves the batch with a packet that a record of @size can join. */
static int make_room(struct kdtls_sock *dsk, unsigned int size)
{
	struct kdtls_batch *batch = &dsk->tx.batch;
	int err;

	if (batch->skb) {
		if (likely(has_room(batch, size)))
			return 0;
		err = flush(dsk);
		if (err)
			return err;
	}

	batch->skb = kdtls_datagram_new(0);
	if (unlikely(!batch->skb))
		return -ENOMEM;
	batch->size = size;
	batch->count = 0;
	batch->content = 0;
	batch->closed = false;
	return 0;
}

static unsigned int padding_for(struct kdtls_sock *dsk, unsigned int len)
{
	unsigned int multiple = READ_ONCE(dsk->options.padding);
	unsigned int most;

	if (likely(!multiple) || !kdtls_has_inner_type(dsk))
		return 0;
	most = kdtls_max_payload(dsk, &dsk->tx.batch.route);
	return len < most ? min(roundup(len + 1, multiple) - 1, most) - len : 0;
}

/* Takes from @rest all that follows the first @have bytes, or after a failure, nothing. */
static int fill_and_seal(struct kdtls_sock *dsk, u8 *record, unsigned int have,
			 struct iov_iter *rest, unsigned int len, unsigned int padding)
{
	unsigned int missing = len - have;
	int err;

	if (missing && !copy_from_iter_full(record + dsk->tx.content_offset + have, missing, rest))
		return -EFAULT;
	err = kdtls_seal(dsk, record, KDTLS_APPLICATION_DATA, len, padding);
	if (unlikely(err) && missing)
		iov_iter_revert(rest, missing);
	return err;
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

/* Adds a record of @len bytes: the @head_len at @head, and the others from @rest. */
int kdtls_batch_add(struct kdtls_sock *dsk, const u8 *head, unsigned int head_len,
		    struct iov_iter *rest, unsigned int len)
{
	unsigned int padding = padding_for(dsk, len);
	unsigned int size = len + padding + dsk->tx.overhead;
	struct kdtls_batch *batch = &dsk->tx.batch;
	struct slot slot;
	u8 *record;
	int err;

	lockdep_assert_held(&dsk->tx.lock);

	err = make_room(dsk, size) ?: slot_take(&slot, batch->skb, size);
	if (unlikely(err))
		return err;

	record = page_address(slot.page) + slot.offset;
	if (unlikely(head_len))
		memcpy(record + dsk->tx.content_offset, head, head_len);
	err = fill_and_seal(dsk, record, head_len, rest, len, padding);
	if (unlikely(err)) {
		if (!slot.extends)
			put_page(slot.page);
		return err;
	}

	slot_attach(&slot, batch->skb);
	if (!batch->count++)
		batch->size = size;
	batch->content += len;
	/* GSO can neither fragment a segment nor pass through IPsec. */
	batch->closed = size < batch->size || size > batch->route.room ||
			dst_xfrm(batch->route.dst);
	return 0;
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
