/* SPDX-License-Identifier: MIT */
/* Sets of plain structures, to compare what the kernel has with what it should have. */
#ifndef KDTLS_NET_SET_H
#define KDTLS_NET_SET_H

#include <stdbool.h>
#include <stddef.h>

/**
 * struct set - items are compared and ordered by their bytes, so they must have no padding
 * @items: the array
 * @count: its length
 * @size: the size of an item
 * @incomplete: memory ran out in set_add()
 */
struct set {
	void *items;
	size_t count;
	size_t size;
	bool incomplete;
};

#define SET_OF(type) ((struct set){ .size = sizeof(type) })
void set_add(struct set *set, const void *item);
/* Sorts @set and drops its duplicates. Returns 0, or -ENOMEM if it is incomplete. */
int set_sort(struct set *set);
/* @set must be sorted. */
bool set_has(const struct set *set, const void *item);
/* Both must be sorted. */
bool set_equals(const struct set *one, const struct set *other);
/* These return NULL after the last item. */
const void *set_first(const struct set *set);
const void *set_next(const struct set *set, const void *item);
/* Leaves @set empty and usable. */
void set_clear(struct set *set);

#endif /* KDTLS_NET_SET_H */
