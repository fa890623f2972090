/* SPDX-License-Identifier: MIT */
/* A map from byte strings to pointers. It is a balanced tree, so no choice of keys slows it. */
#ifndef KDTLS_COMMON_MAP_H
#define KDTLS_COMMON_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Empty when zeroed. It copies the keys, and does not own the values. */
struct map {
	void *root;
};

struct map_key {
	const void *bytes;
	size_t len;
};

/* The key of an object without padding, and that of a string */
#define MAP_KEY(object) ((struct map_key){ &(object), sizeof(object) })

static inline struct map_key map_text(const char *text)
{
	return (struct map_key){ text, strlen(text) };
}

typedef void map_visit_fn(void *arg, void *value);

void *map_get(const struct map *map, struct map_key key);
/* Adds or replaces a value. Returns false if memory runs out, which only adding can cause. */
bool map_set(struct map *map, struct map_key key, void *value);
void map_remove(struct map *map, struct map_key key);
/* @visit must not change the map. */
void map_for_each(const struct map *map, map_visit_fn *visit, void *arg);
void map_clear(struct map *map);

#endif /* KDTLS_COMMON_MAP_H */
