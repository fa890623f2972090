// SPDX-License-Identifier: MIT
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/map.h"

/* @key comes first, so that the tree can compare an entry with a bare key. */
struct map_entry {
	struct map_key key;
	void *value;
	char bytes[];
};

struct visitor {
	map_visit_fn *visit;
	void *arg;
};

static int compare_keys(const void *left, const void *right)
{
	const struct map_key *one = left, *other = right;

	if (one->len != other->len)
		return one->len < other->len ? -1 : 1;
	return memcmp(one->bytes, other->bytes, one->len);
}

static struct map_entry *find_entry(const struct map *map, struct map_key key)
{
	struct map_entry **node = tfind(&key, &map->root, compare_keys);

	return node ? *node : NULL;
}

void *map_get(const struct map *map, struct map_key key)
{
	const struct map_entry *entry = find_entry(map, key);

	return entry ? entry->value : NULL;
}

bool map_set(struct map *map, struct map_key key, void *value)
{
	struct map_entry *entry = find_entry(map, key);

	if (!entry) {
		entry = malloc(sizeof(*entry) + key.len);
		if (!entry)
			return false;
		entry->key = (struct map_key){ memcpy(entry->bytes, key.bytes, key.len), key.len };
		if (!tsearch(entry, &map->root, compare_keys)) {
			free(entry);
			return false;
		}
	}
	entry->value = value;
	return true;
}

void map_remove(struct map *map, struct map_key key)
{
	struct map_entry *entry = find_entry(map, key);

	tdelete(&key, &map->root, compare_keys);
	free(entry);
}

static void visit_node(const void *node, VISIT order, void *arg)
{
	const struct map_entry *entry = *(struct map_entry *const *)node;
	const struct visitor *visitor = arg;

	if (order == postorder || order == leaf)
		visitor->visit(visitor->arg, entry->value);
}

void map_for_each(const struct map *map, map_visit_fn *visit, void *arg)
{
	twalk_r(map->root, visit_node, &(struct visitor){ visit, arg });
}

void map_clear(struct map *map)
{
	tdestroy(map->root, free);
	map->root = NULL;
}
