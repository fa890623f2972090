/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_TX_PAGE_RING_H
#define _KDTLS_TX_PAGE_RING_H

#include <linux/skbuff.h>

struct page *kdtls_page_ring_alloc(unsigned int size, unsigned int align, unsigned int *offset);
struct page *kdtls_page_ring_alloc_array(unsigned int size, unsigned int *count,
					 unsigned int *offset);
void kdtls_page_rings_destroy(void);

/* Returns an empty packet whose head has room for @len bytes, at *@offset in *@page. */
static inline struct sk_buff *kdtls_page_ring_alloc_skb(unsigned int headroom, unsigned int len,
							struct page **page, unsigned int *offset)
{
	unsigned int size = SKB_DATA_ALIGN(headroom + len) +
			    SKB_DATA_ALIGN(sizeof(struct skb_shared_info));
	struct sk_buff *skb;

	*page = kdtls_page_ring_alloc(size, SMP_CACHE_BYTES, offset);
	if (unlikely(!*page))
		return NULL;
	skb = build_skb(page_address(*page) + *offset, size);
	if (unlikely(!skb)) {
		put_page(*page);
		return NULL;
	}
	skb_reserve(skb, headroom);
	*offset += headroom;
	return skb;
}

#endif /* _KDTLS_TX_PAGE_RING_H */
