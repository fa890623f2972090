// SPDX-License-Identifier: GPL-2.0-only
/*
 * Most kernels zero each page that they hand out. So each CPU goes round a ring of
 * pages, and uses one again once the packets that were in it are gone.
 */
/* On PREEMPT_RT, local_lock.h uses spinlock_t without including its header. */
#include <linux/spinlock.h>
#include <linux/irqflags.h>
#include <linux/local_lock.h>
#include <net/sock.h>

#include "space.h"

/* Of up to 32 KiB each, or two default send buffers in all */
#define RING_PAGES 16

/**
 * struct space - one CPU's
 * @lock: covers the rest
 * @in_use: a copy of the entry at @index, with its offset
 * @index: in @ring
 * @ring: each holds a reference, or is empty
 */
struct space {
	local_lock_t lock;
	struct page_frag in_use;
	unsigned int index;
	struct page_frag ring[RING_PAGES];
};

static DEFINE_PER_CPU(struct space, spaces) = { .lock = INIT_LOCAL_LOCK(lock) };

static __always_inline struct page *carve(struct page_frag *frag, unsigned int size,
					  unsigned int align, unsigned int *offset)
{
	unsigned int start = ALIGN(frag->offset, align);

	/* The crypto API works page by page, and a step costs as much as 400 bytes do. */
	if (size <= PAGE_SIZE && offset_in_page(start) + size > PAGE_SIZE)
		start = PAGE_ALIGN(start);
	if (unlikely(start + size > frag->size))
		return NULL;

	frag->offset = start + size;
	*offset = start;
	page_ref_inc(frag->page);
	return frag->page;
}

static bool is_free(const struct page_frag *frag)
{
	return frag->page && page_ref_count(frag->page) == 1;
}

/* Goes on to a page that nothing else uses, if the ring has one at hand. */
static void turn(struct space *space)
{
	unsigned int next = (space->index + 1) % RING_PAGES;

	if (!is_free(&space->in_use)) {
		if (!is_free(&space->ring[next]))
			return;
		space->index = next;
	}
	space->in_use = space->ring[space->index];
}

static void add_page(struct space *space, const struct page_frag *fresh)
{
	struct page_frag *entry;

	space->index = (space->index + 1) % RING_PAGES;
	entry = &space->ring[space->index];
	if (entry->page)
		put_page(entry->page);
	*entry = *fresh;
	space->in_use = *fresh;
}

static noinline struct page *take_from_next(unsigned int size, unsigned int *offset)
{
	struct page_frag fresh = {};
	struct page *page;

	local_lock(&spaces.lock);
	turn(this_cpu_ptr(&spaces));
	page = carve(this_cpu_ptr(&spaces.in_use), size, SMP_CACHE_BYTES, offset);
	local_unlock(&spaces.lock);
	if (page || !skb_page_frag_refill(size, &fresh, GFP_KERNEL))
		return page;

	/* Under memory pressure that is a single page. */
	if (fresh.size < size) {
		put_page(fresh.page);
		*offset = 0;
		return alloc_pages(GFP_KERNEL | __GFP_COMP, get_order(size));
	}

	local_lock(&spaces.lock);
	add_page(this_cpu_ptr(&spaces), &fresh);
	page = carve(this_cpu_ptr(&spaces.in_use), size, SMP_CACHE_BYTES, offset);
	local_unlock(&spaces.lock);
	return page;
}

/*
 * Returns a reference to a page in which @size bytes at *@offset are the caller's, or
 * NULL. They hold old packets. @align is SMP_CACHE_BYTES at most.
 */
struct page *kdtls_space_take(unsigned int size, unsigned int align, unsigned int *offset)
{
	struct page *page;

	local_lock(&spaces.lock);
	page = carve(this_cpu_ptr(&spaces.in_use), size, align, offset);
	local_unlock(&spaces.lock);
	return likely(page) ? page : take_from_next(size, offset);
}

void kdtls_spaces_destroy(void)
{
	struct page *page;
	int cpu, i;

	for_each_possible_cpu(cpu) {
		for (i = 0; i < RING_PAGES; i++) {
			page = per_cpu(spaces, cpu).ring[i].page;
			if (page)
				put_page(page);
		}
	}
}
