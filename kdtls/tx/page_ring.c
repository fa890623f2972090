// SPDX-License-Identifier: GPL-2.0-only
/*
 * The pages that records are encrypted in. Most kernels zero each page that they allocate, so
 * each CPU keeps a ring of pages, and reuses one once its packets have been freed.
 */
/* On PREEMPT_RT, local_lock.h uses spinlock_t without including its header. */
#include <linux/spinlock.h>
#include <linux/irqflags.h>
#include <linux/local_lock.h>
#include <net/sock.h>

#include "tx/page_ring.h"

/* Of up to 32 KiB each: enough for one run of a device's worker in each direction */
#define RING_PAGES 32

/**
 * struct kdtls_page_ring - one CPU's pages
 * @lock: covers the rest
 * @in_use: a copy of the entry at @index, with its offset
 * @index: in @pages
 * @pages: each holds a reference, or is empty
 */
struct kdtls_page_ring {
	local_lock_t lock;
	struct page_frag in_use;
	unsigned int index;
	struct page_frag pages[RING_PAGES];
};

static DEFINE_PER_CPU(struct kdtls_page_ring, page_rings) = { .lock = INIT_LOCAL_LOCK(lock) };

static __always_inline struct page *kdtls_page_ring_carve(struct page_frag *frag, unsigned int size,
							  unsigned int align, unsigned int *offset)
{
	unsigned int start = ALIGN(frag->offset, align);

	if (unlikely(start + size > frag->size))
		return NULL;

	frag->offset = start + size;
	*offset = start;
	page_ref_inc(frag->page);
	return frag->page;
}

static bool kdtls_page_ring_page_is_free(const struct page_frag *frag)
{
	return frag->page && page_ref_count(frag->page) == 1;
}

/* Advances to a page that no packet references, if the current or the next one is free. */
static void kdtls_page_ring_advance(struct kdtls_page_ring *ring)
{
	unsigned int next = (ring->index + 1) % RING_PAGES;

	if (!kdtls_page_ring_page_is_free(&ring->in_use)) {
		if (!kdtls_page_ring_page_is_free(&ring->pages[next]))
			return;
		ring->index = next;
	}
	ring->in_use = ring->pages[ring->index];
}

static void kdtls_page_ring_add_page(struct kdtls_page_ring *ring, const struct page_frag *fresh)
{
	struct page_frag *entry;

	ring->index = (ring->index + 1) % RING_PAGES;
	entry = &ring->pages[ring->index];
	if (entry->page)
		put_page(entry->page);
	*entry = *fresh;
	ring->in_use = *fresh;
}

static noinline struct page *kdtls_page_ring_alloc_slow(unsigned int size, unsigned int *offset)
{
	struct page_frag fresh = {};
	struct page *page;

	local_lock(&page_rings.lock);
	kdtls_page_ring_advance(this_cpu_ptr(&page_rings));
	page = kdtls_page_ring_carve(this_cpu_ptr(&page_rings.in_use), size, SMP_CACHE_BYTES,
				     offset);
	local_unlock(&page_rings.lock);
	if (page || !skb_page_frag_refill(size, &fresh, GFP_KERNEL))
		return page;

	/* Under memory pressure the refill gives a single page. */
	if (fresh.size < size) {
		put_page(fresh.page);
		*offset = 0;
		return alloc_pages(GFP_KERNEL | __GFP_COMP, get_order(size));
	}

	local_lock(&page_rings.lock);
	kdtls_page_ring_add_page(this_cpu_ptr(&page_rings), &fresh);
	page = kdtls_page_ring_carve(this_cpu_ptr(&page_rings.in_use), size, SMP_CACHE_BYTES,
				     offset);
	local_unlock(&page_rings.lock);
	return page;
}

/*
 * Returns a reference to a page in which the caller owns @size bytes at *@offset, or NULL. The
 * bytes are not zeroed. @align is SMP_CACHE_BYTES at most.
 */
struct page *kdtls_page_ring_alloc(unsigned int size, unsigned int align, unsigned int *offset)
{
	struct page *page;

	local_lock(&page_rings.lock);
	page = kdtls_page_ring_carve(this_cpu_ptr(&page_rings.in_use), size, align, offset);
	local_unlock(&page_rings.lock);
	return likely(page) ? page : kdtls_page_ring_alloc_slow(size, offset);
}

/* The same for up to *@count items of @size, back to back. It lowers *@count to what fits. */
struct page *kdtls_page_ring_alloc_array(unsigned int size, unsigned int *count,
					 unsigned int *offset)
{
	struct page *page = kdtls_page_ring_alloc(size, 1, offset);
	unsigned int more = 0;
	struct page_frag *frag;

	local_lock(&page_rings.lock);
	frag = this_cpu_ptr(&page_rings.in_use);
	if (likely(page && frag->page == page && frag->offset == *offset + size)) {
		more = min(*count - 1, (frag->size - frag->offset) / size);
		frag->offset += more * size;
	}
	local_unlock(&page_rings.lock);
	*count = 1 + more;
	return page;
}

void kdtls_page_rings_destroy(void)
{
	struct page *page;
	int cpu, i;

	for_each_possible_cpu(cpu) {
		for (i = 0; i < RING_PAGES; i++) {
			page = per_cpu(page_rings, cpu).pages[i].page;
			if (page)
				put_page(page);
		}
	}
}
