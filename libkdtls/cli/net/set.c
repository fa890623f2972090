// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "net/array.h"
#include "net/set.h"

static void *item_at(const struct set *set, size_t index)
{
	return (char *)set->items + index * set->size;
}

void set_add(struct set *set, const void *item)
{
	void *items = array_grow(set->items, set->count, set->size);

	if (!items) {
		set->incomplete = true;
		return;
	}
	set->items = items;
	memcpy(item_at(set, set->count++), item, set->size);
}

static int compare_items(const void *one, const void *other, void *set)
{
	return memcmp(one, other, ((struct set *)set)->size);
}

int set_sort(struct set *set)
{
	size_t kept = 0;

	if (set->count)
		qsort_r(set->items, set->count, set->size, compare_items, set);
	for (size_t i = 0; i < set->count; i++) {
		if (!kept || memcmp(item_at(set, kept - 1), item_at(set, i), set->size))
			memmove(item_at(set, kept++), item_at(set, i), set->size);
	}
	set->count = kept;
	return set->incomplete ? -ENOMEM : 0;
}

/* bsearch() cannot pass the size to its comparison, so the key carries it. */
struct key {
	const void *item;
	size_t size;
};

static int compare_key(const void *arg, const void *item)
{
	const struct key *key = arg;

	return memcmp(key->item, item, key->size);
}

bool set_has(const struct set *set, const void *item)
{
	struct key key = { item, set->size };

	return set->count && bsearch(&key, set->items, set->count, set->size, compare_key);
}

bool set_equals(const struct set *one, const struct set *other)
{
	return one->count == other->count &&
	       (!one->count || !memcmp(one->items, other->items, one->count * one->size));
}

const void *set_first(const struct set *set)
{
	return set->count ? set->items : NULL;
}

const void *set_next(const struct set *set, const void *item)
{
	const void *next = (const char *)item + set->size;

	return next < item_at(set, set->count) ? next : NULL;
}

void set_clear(struct set *set)
{
	free(set->items);
	*set = (struct set){ .size = set->size };
}
