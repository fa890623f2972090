/* SPDX-License-Identifier: GPL-2.0-only */
/* Reading a received packet where it lies, piece by piece. */
#ifndef _KDTLS_PIECE_H
#define _KDTLS_PIECE_H

#include <linux/skbuff.h>

/**
 * struct kdtls_piece - a packet's linear part or one of its fragments
 * @part: the packet, or the member of its frag_list that has the piece
 * @data: the bytes, or NULL unless they are sure not to change
 * @start: their offset in the packet
 * @end: that of the next piece
 * @next_frag: of @part
 */
struct kdtls_piece {
	const struct sk_buff *part;
	const u8 *data;
	unsigned int start;
	unsigned int end;
	unsigned int next_frag;
};

static inline void kdtls_piece_first(struct kdtls_piece *piece, const struct sk_buff *skb)
{
	*piece = (struct kdtls_piece){ .part = skb, .data = skb->data, .end = skb_headlen(skb) };
}

void kdtls_piece_seek(struct kdtls_piece *piece, const struct sk_buff *skb, unsigned int offset);

/* Returns the @len bytes at @offset if they are steady and contiguous. It never goes back. */
static inline const u8 *kdtls_piece_bytes(struct kdtls_piece *piece, const struct sk_buff *skb,
					  unsigned int offset, unsigned int len)
{
	if (offset >= piece->end)
		kdtls_piece_seek(piece, skb, offset);
	if (unlikely(!piece->data || len > piece->end - offset))
		return NULL;
	return piece->data + (offset - piece->start);
}

#endif /* _KDTLS_PIECE_H */
