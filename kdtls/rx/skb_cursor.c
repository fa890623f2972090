// SPDX-License-Identifier: GPL-2.0-only
/* Reading a received skb in place, fragment by fragment. */
#include <linux/mm.h>

#include "compat/compat.h"
#include "rx/skb_cursor.h"
#include "rx/types.h"

/*
 * A cipher may read a byte once for the tag and again to decrypt it, so a local sender must not
 * be able to change it in between. The skb's flags mark shared pages, but some kernels have
 * lost them on the way, so pages that are mapped, pinned or a file's are refused too.
 */
static const u8 *kdtls_skb_frag_stable_address(const struct sk_buff *skb,
					       const struct sk_buff *part, const skb_frag_t *frag)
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
void kdtls_skb_cursor_seek(struct kdtls_skb_cursor *cursor, const struct sk_buff *skb,
			   unsigned int offset)
{
	const struct sk_buff *part = cursor->part;
	const skb_frag_t *frag;

	do {
		cursor->start = cursor->end;
		if (cursor->next_frag < skb_shinfo(part)->nr_frags) {
			frag = &skb_shinfo(part)->frags[cursor->next_frag++];
			cursor->data = kdtls_skb_frag_stable_address(skb, part, frag);
			cursor->end += skb_frag_size(frag);
			continue;
		}

		/* A nested frag_list is left to skb_copy_bits(). */
		if (part != skb && skb_has_frag_list(part)) {
			cursor->data = NULL;
			cursor->end = skb->len;
			break;
		}
		part = part == skb ? skb_shinfo(skb)->frag_list : part->next;
		cursor->next_frag = 0;
		cursor->data = part->data;
		cursor->end += skb_headlen(part);
	} while (offset >= cursor->end);
	cursor->part = part;
}
