// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>

#include "compat/compat.h"
#include "piece.h"

/*
 * A cipher may read a byte once for the tag and again to decrypt it, so a local sender
 * must not be able to write in between. The packet's flag tells. Kernels have lost it on
 * the way, so a page that is plainly a file's or a process's is refused as well.
 */
static const u8 *steady_bytes(const struct sk_buff *skb, const struct sk_buff *part,
			      const skb_frag_t *frag)
{
	struct page *page = skb_frag_page(frag);
	struct folio *folio;

	if (!KDTLS_MARKS_SHARED_PAGES || skb_shinfo(skb)->flags || skb_shinfo(part)->flags ||
	    !page || PageHighMem(page))
		return NULL;
	folio = page_folio(page);
	if (READ_ONCE(folio->mapping) || folio_mapped(folio) || folio_maybe_dma_pinned(folio))
		return NULL;
	return page_address(page) + skb_frag_off(frag);
}

/* @offset is within @skb. */
void kdtls_piece_seek(struct kdtls_piece *piece, const struct sk_buff *skb, unsigned int offset)
{
	const struct sk_buff *part = piece->part;
	const skb_frag_t *frag;

	do {
		piece->start = piece->end;
		if (piece->next_frag < skb_shinfo(part)->nr_frags) {
			frag = &skb_shinfo(part)->frags[piece->next_frag++];
			piece->data = steady_bytes(skb, part, frag);
			piece->end += skb_frag_size(frag);
			continue;
		}

		/* Lists within the list are left to skb_copy_bits(). */
		if (part != skb && skb_has_frag_list(part)) {
			piece->data = NULL;
			piece->end = skb->len;
			break;
		}
		part = part == skb ? skb_shinfo(skb)->frag_list : part->next;
		piece->next_frag = 0;
		piece->data = part->data;
		piece->end += skb_headlen(part);
	} while (offset >= piece->end);
	piece->part = part;
}
