// SPDX-License-Identifier: MIT
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "match.h"
#include "net/prefix.h"

enum {
	RANK_ANY = 1,
	RANK_WILDCARD,
	RANK_EXACT,
};

/* A part of a string, without a terminating NUL. */
struct token {
	const char *text;
	size_t len;
};

/* Takes the first item off the comma-separated *@list, which is NULL after the last. */
static bool next_token(const char **list, struct token *token)
{
	if (!*list)
		return false;
	*token = (struct token){ *list, strcspn(*list, ",") };
	*list = token->text[token->len] ? token->text + token->len + 1 : NULL;
	return true;
}

static struct token strip_trailing_dot(struct token name)
{
	name.len -= name.len && name.text[name.len - 1] == '.';
	return name;
}

/* Turns "*.example" into ".example". Returns whether there was a wildcard. */
static bool strip_wildcard(struct token *pattern)
{
	if (pattern->len < 2 || strncmp(pattern->text, "*.", 2))
		return false;
	pattern->text++;
	pattern->len--;
	return true;
}

bool match_names_are_valid(const char *names)
{
	struct token name;

	while (next_token(&names, &name)) {
		name = strip_trailing_dot(name);
		if (!name.len || *name.text == '.' || name.text[name.len - 1] == '.')
			return false;
		strip_wildcard(&name);
		if (memchr(name.text, '*', name.len) || memmem(name.text, name.len, "..", 2))
			return false;
	}
	return true;
}

static bool parse_prefix(struct token token, struct kdtls_prefix *prefix)
{
	char text[PREFIX_TEXT_SIZE] = "";

	if (token.len < sizeof(text))
		memcpy(text, token.text, token.len);
	return !prefix_parse_network(prefix, text);
}

bool match_addresses_are_valid(const char *prefixes)
{
	struct kdtls_prefix prefix;
	struct token token;

	while (next_token(&prefixes, &token)) {
		if (!parse_prefix(token, &prefix))
			return false;
	}
	return true;
}

/* A longer prefix ranks higher. */
unsigned int match_address(const char *prefixes, const struct sockaddr *peer)
{
	struct kdtls_prefix address = prefix_from_sockaddr(peer), prefix;
	unsigned int rank = prefixes ? 0 : RANK_ANY;
	struct token token;

	while (next_token(&prefixes, &token)) {
		if (parse_prefix(token, &prefix) && prefix_contains(&prefix, &address))
			rank = MAX(rank, RANK_ANY + 1U + prefix.len);
	}
	return rank;
}

static bool same_name(struct token a, struct token b)
{
	return a.len == b.len && !strncasecmp(a.text, b.text, a.len);
}

/* As in certificates, a wildcard matches exactly one label. */
unsigned int match_server_name(const char *names, const char *name)
{
	struct token requested, parent, pattern;
	unsigned int rank = 0;
	size_t label_len;

	if (!names || !name)
		return names ? 0 : RANK_ANY;
	requested = strip_trailing_dot((struct token){ name, strlen(name) });
	label_len = MIN(strcspn(name, "."), requested.len);
	parent = (struct token){ name + label_len, requested.len - label_len };

	while (next_token(&names, &pattern)) {
		pattern = strip_trailing_dot(pattern);
		if (strip_wildcard(&pattern)) {
			if (label_len && same_name(pattern, parent))
				rank = RANK_WILDCARD;
		} else if (same_name(pattern, requested)) {
			return RANK_EXACT;
		}
	}
	return rank;
}

/* A protocol ranks higher the earlier it is in the client's list. */
unsigned int match_alpn(const char *protocols, const struct kdtls_offer *offer)
{
	if (!protocols)
		return RANK_ANY;
	for (size_t at = 0; at < offer->alpn_len; at += 1 + offer->alpn[at]) {
		const char *rest = protocols;
		struct token served;

		while (next_token(&rest, &served)) {
			if (served.len == offer->alpn[at] &&
			    !memcmp(served.text, offer->alpn + at + 1, served.len))
				return UINT_MAX - at;
		}
	}
	return 0;
}
