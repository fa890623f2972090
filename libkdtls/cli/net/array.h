/* SPDX-License-Identifier: MIT */
/* Arrays that double in size, so that their count implies their capacity. */
#ifndef KDTLS_NET_ARRAY_H
#define KDTLS_NET_ARRAY_H

#include <stdlib.h>

/* Returns @items with room for one more than @count. If it returns NULL, @items is unchanged. */
static inline void *array_grow(void *items, size_t count, size_t size)
{
	if (count & (count - 1))
		return items;
	return reallocarray(items, count ? 2 * count : 1, size);
}

#endif /* KDTLS_NET_ARRAY_H */
