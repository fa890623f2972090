/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_RX_SKB_CURSOR_H
#define _KDTLS_RX_SKB_CURSOR_H

#include "rx/types.h"

void kdtls_skb_cursor_seek(struct kdtls_skb_cursor *cursor, const struct sk_buff *skb,
			   unsigned int offset);

static inline void kdtls_skb_cursor_init(struct kdtls_skb_cursor *cursor, const struct sk_buff *skb)
{
	*cursor = (struct kdtls_skb_cursor){ .part = skb,
					     .data = skb->data,
					     .end = skb_headlen(skb) };
}

/*
 * Returns the @len bytes at @offset if they are stable and contiguous. @offset must not
 * decrease.
 */
static inline const u8 *kdtls_skb_cursor_bytes(struct kdtls_skb_cursor *cursor,
					       const struct sk_buff *skb, unsigned int offset,
					       unsigned int len)
{
	if (offset >= cursor->end)
		kdtls_skb_cursor_seek(cursor, skb, offset);
	if (unlikely(!cursor->data || len > cursor->end - offset))
		return NULL;
	return cursor->data + (offset - cursor->start);
}

#endif /* _KDTLS_RX_SKB_CURSOR_H */
