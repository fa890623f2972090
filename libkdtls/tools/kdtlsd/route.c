// SPDX-License-Identifier: MIT
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "route.h"

enum {
	RANK_ANY = 1,
	RANK_WILDCARD,
	RANK_EXACT,
};

/* Not terminated. */
struct item {
	const char *text;
	size_t len;
};

/* Takes the first item off *@list, which is NULL after the last. */
static bool next_item(const char **list, struct item *item)
{
	if (!*list)
		return false;
	*item = (struct item){ *list, strcspn(*list, ",") };
	*list = item->text[item->len] ? item->text + item->len + 1 : NULL;
	return true;
}

static struct item without_root(struct item name)
{
	name.len -= name.len && name.text[name.len - 1] == '.';
	return name;
}

/* Leaves the dot. */
static bool strip_wildcard(struct item *pattern)
{
	if (pattern->len < 2 || strncmp(pattern->text, "*.", 2))
		return false;
	pattern->text++;
	pattern->len--;
	return true;
}

bool route_names_are_valid(const char *names)
{
	struct item name;

	while (next_item(&names, &name)) {
		name = without_root(name);
		if (!name.len || *name.text == '.' || name.text[name.len - 1] == '.')
			return false;
		strip_wildcard(&name);
		if (memchr(name.text, '*', name.len) || memmem(name.text, name.len, "..", 2))
			return false;
	}
	return true;
}

static bool same_name(struct item a, struct item b)
{
	return a.len == b.len && !strncasecmp(a.text, b.text, a.len);
}

/* As in certificates, a wildcard stands for exactly one label. */
unsigned int route_name_rank(const char *names, const char *name)
{
	struct item asked, parent, pattern;
	unsigned int rank = 0;
	size_t label;

	if (!names || !name)
		return names ? 0 : RANK_ANY;
	asked = without_root((struct item){ name, strlen(name) });
	label = MIN(strcspn(name, "."), asked.len);
	parent = (struct item){ name + label, asked.len - label };

	while (next_item(&names, &pattern)) {
		pattern = without_root(pattern);
		if (strip_wildcard(&pattern)) {
			if (label && same_name(pattern, parent))
				rank = RANK_WILDCARD;
		} else if (same_name(pattern, asked)) {
			return RANK_EXACT;
		}
	}
	return rank;
}

/* The earlier in the client's list, the closer. */
unsigned int route_alpn_rank(const char *protocols, const struct kdtls_offer *offer)
{
	if (!protocols)
		return RANK_ANY;
	for (size_t at = 0; at < offer->alpn_len; at += 1 + offer->alpn[at]) {
		const char *rest = protocols;
		struct item served;

		while (next_item(&rest, &served)) {
			if (served.len == offer->alpn[at] &&
			    !memcmp(served.text, offer->alpn + at + 1, served.len))
				return UINT_MAX - at;
		}
	}
	return 0;
}

/* A multiplicative hash. It need not be secret: a peer can only choose its own listener. */
static uint64_t mix(uint64_t state, uint64_t input)
{
	state = (state ^ input) * 0x9e3779b97f4a7c15;
	return state ^ state >> 29;
}

uint64_t route_lot(uint64_t listener, const struct kdtls_offer *offer)
{
	const unsigned char *address = (const unsigned char *)offer->peer;
	uint64_t lot = mix(0, listener);

	for (socklen_t i = 0; i < offer->peer_len; i++)
		lot = mix(lot, address[i]);
	return lot;
}
