// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/map.h"
#include "net/prefix.h"
#include "service/identity.h"
#include "vpn/rules.h"
#include "util/hex.h"
#include "util/identity.h"

#define SHA256_LEN 32

static const char *const needs[IDENTITY_KINDS] = {
	[BY_PSK] = "--psk or --psk-file",
	[BY_NAME] = "--ca, without --insecure",
	[BY_FINGERPRINT] = "--ca, --fingerprint or --insecure",
	[BY_USER] = "--pam",
};

/* The owners that are no identity */
static struct grant any_client = { .key = "any client" };
static struct grant a_pool = { .key = "the pool" };

/* Writes the fingerprint as the library formats it. Returns false if @text is not one. */
static bool read_fingerprint(const char *text, char form[KDTLS_IDENTITY_SIZE])
{
	unsigned char digest[SHA256_LEN];
	size_t len = sizeof(digest);

	if (kdtls_hex_decode(text, ":", digest, &len) || len != sizeof(digest))
		return false;
	for (size_t i = 0; i < len; i++)
		form += sprintf(form, "%s%02X", i ? ":" : "", digest[i]);
	return true;
}

/* An identity must never match two kinds, or a certificate could impersonate a PSK's holder. */
static enum identity_kind infer_kind(const struct rules *rules, const struct argument *option,
				     const char *text)
{
	char form[KDTLS_IDENTITY_SIZE];
	enum identity_kind certified = read_fingerprint(text, form) ? BY_FINGERPRINT : BY_NAME;
	enum identity_kind other = rules->knows_users ? BY_USER : BY_PSK;

	if (!rules->verifiable[other])
		return certified;
	if (!rules->verifiable[certified])
		return other;
	option_error(option, "%s: '%s' could be a %s's or a certificate's; put %s or %s first",
		     option->name, text, other == BY_USER ? "user" : "key", identity_labels[other],
		     identity_labels[certified]);
	return ANYONE;
}

/* Skips the label of *@text. Returns ANYONE after an error. */
static enum identity_kind read_kind(const struct rules *rules, const struct argument *option,
				    const char **text)
{
	enum identity_kind kind = ANYONE;

	for (int each = BY_PSK; each < IDENTITY_KINDS && !kind; each++) {
		if ((each == BY_USER && !rules->knows_users) ||
		    strncmp(*text, identity_labels[each], strlen(identity_labels[each])))
			continue;
		kind = each;
		*text += strlen(identity_labels[each]);
	}
	if (!**text) {
		option_error(option,
			     "%s takes PREFIX or IDENTITY=PREFIX, and the identity is empty",
			     option->name);
		return ANYONE;
	}
	kind = kind ?: infer_kind(rules, option, *text);
	if (!kind || rules->verifiable[kind])
		return kind;
	option_error(option, "%s: no client can prove %s%s; that needs %s", option->name,
		     identity_labels[kind], *text, needs[kind]);
	return ANYONE;
}

/* Writes @text as the library would give it. Returns what is wrong with it, or NULL. */
static const char *canonicalize(enum identity_kind kind, const char *text,
				char form[KDTLS_IDENTITY_SIZE])
{
	if (kind == BY_PSK)
		return kdtls_identity_parse(text, form);
	if (kind == BY_FINGERPRINT)
		return read_fingerprint(text, form) ? NULL : "a SHA-256 has 64 hex digits";
	if (strlen(text) >= KDTLS_IDENTITY_SIZE)
		return "the name is too long";
	for (size_t i = 0; i <= strlen(text); i++)
		form[i] = kind == BY_USER ? text[i] : tolower((unsigned char)text[i]);
	return NULL;
}

static char *make_key(enum identity_kind kind, const char *identity)
{
	char *key;

	return asprintf(&key, "%s%s", identity_labels[kind], identity) < 0 ? NULL : key;
}

/* Takes ownership of @key. Returns NULL if memory runs out. */
static struct grant *find_or_add_grant(struct rules *rules, char *key)
{
	struct grant *grant = key ? map_get(&rules->grants, map_text(key)) : NULL;

	if (key && !grant) {
		grant = calloc(1, sizeof(*grant));
		if (grant && map_set(&rules->grants, map_text(key), grant)) {
			grant->key = key;
			return grant;
		}
		free(grant);
		grant = NULL;
	}
	free(key);
	return grant;
}

/* Returns the grant to the identity @text, or NULL after an error. */
static struct grant *read_grant(struct rules *rules, const struct argument *option,
				const char *text)
{
	enum identity_kind kind = read_kind(rules, option, &text);
	char form[KDTLS_IDENTITY_SIZE];
	const char *problem;
	struct grant *grant;

	if (!kind)
		return NULL;
	problem = canonicalize(kind, text, form);
	if (problem) {
		option_error(option, "%s: %s", option->name, problem);
		return NULL;
	}
	grant = find_or_add_grant(rules, make_key(kind, form));
	if (!grant)
		option_out_of_memory(option);
	return grant;
}

static bool is_identity(const struct grant *grant)
{
	return grant != &any_client && grant != &a_pool;
}

/* The MAC prefix of length 0 stands for all addresses that no other rule assigns. */
static bool is_any_mac(const struct kdtls_prefix *prefix)
{
	return prefix->family == AF_PACKET && !prefix->len;
}

/* Frames are forwarded by MAC address, so with --ethernet several identities can share a subnet. */
static bool may_share(const struct rules *rules, const struct kdtls_prefix *prefix,
		      const struct grant *one, const struct grant *other)
{
	return one == other || is_any_mac(prefix) ||
	       (rules->ethernet && is_identity(one) && is_identity(other) &&
		prefix->family != AF_PACKET && prefix->len < prefix_max_len(prefix->family));
}

/* Returns false after an error. If two had one prefix, the newer would get the other's packets. */
static bool add_owner(struct rules *rules, const struct argument *option,
		      const struct kdtls_prefix *prefix, struct grant *grant)
{
	const struct grant *owner = map_get(&rules->owners, MAP_KEY(*prefix));
	bool is_reserved = grant != &any_client && !is_any_mac(prefix);
	char text[PREFIX_TEXT_SIZE];

	if (owner && !may_share(rules, prefix, owner, grant)) {
		option_error(option,
			     "%s: %s is given both to %s and to %s; give each a prefix of its own",
			     option->name, prefix_format(prefix, text), owner->key, grant->key);
		return false;
	}
	if (owner)
		return true;
	if (is_reserved && rules->reserved.count == DTLS_LINK_MAX_RESERVED) {
		option_error(option, "%s: identities can own %d prefixes at most", option->name,
			     DTLS_LINK_MAX_RESERVED);
		return false;
	}
	if (map_set(&rules->owners, MAP_KEY(*prefix), grant) &&
	    (!is_reserved || prefix_list_add(&rules->reserved, prefix)))
		return true;
	option_out_of_memory(option);
	return false;
}

static size_t most_prefixes_of_a_peer(const struct rules *rules)
{
	return rules->most_prefixes + rules->shared.count + rules->pool_count;
}

/* Reports only the option that has crossed the limit. */
static void check_limit(const struct rules *rules, const struct argument *option, size_t before)
{
	if (before <= MAX_PEER_PREFIXES && most_prefixes_of_a_peer(rules) > MAX_PEER_PREFIXES)
		option_error(option, "%s: a peer can have %d prefixes at most", option->name,
			     MAX_PEER_PREFIXES);
}

static void add_prefix(struct rules *rules, const struct argument *option,
		       const struct kdtls_prefix *prefix, struct grant *grant)
{
	size_t before = most_prefixes_of_a_peer(rules);

	if (!add_owner(rules, option, prefix, grant))
		return;
	if (grant == &a_pool)
		rules->pool_count++;
	else if (!prefix_list_add(grant == &any_client ? &rules->shared : &grant->prefixes, prefix))
		option_out_of_memory(option);
	rules->most_prefixes = MAX(rules->most_prefixes, grant->prefixes.count);
	check_limit(rules, option, before);
}

void rules_add(struct rules *rules, const struct argument *option)
{
	/* Split at the last "=", since an identity may contain one. */
	const char *text = option->value, *equals = strrchr(text, '=');
	struct grant *grant = &any_client;
	struct kdtls_prefix prefix;
	struct kdtls_error error;
	char *identity;

	if (kdtls_prefix_parse(&prefix, equals ? equals + 1 : text, &error)) {
		option_error(option, "%s: %s", option->name, error.text);
		return;
	}
	if (prefix.family == AF_PACKET && !rules->ethernet) {
		option_error(option, "%s: a MAC address needs --ethernet", option->name);
		return;
	}
	if (equals && !rules->is_server) {
		option_error(option, "a client has one peer, so its %s takes only a PREFIX",
			     option->name);
		return;
	}
	if (equals) {
		identity = strndup(text, equals - text);
		if (!identity)
			option_out_of_memory(option);
		grant = identity ? read_grant(rules, option, identity) : NULL;
		free(identity);
	}
	if (grant)
		add_prefix(rules, option, &prefix, grant);
}

void rules_add_pool(struct rules *rules, const struct argument *option,
		    const struct kdtls_prefix *pool)
{
	add_prefix(rules, option, pool, &a_pool);
}

static void free_grant(void *arg, void *value)
{
	struct grant *grant = value;

	prefix_list_free(&grant->prefixes);
	free(grant->key);
	free(grant);
}

void rules_free(struct rules *rules)
{
	map_for_each(&rules->grants, free_grant, NULL);
	map_clear(&rules->grants);
	map_clear(&rules->owners);
	prefix_list_free(&rules->shared);
	prefix_list_free(&rules->reserved);
}

static bool visit_grant(const struct rules *rules, enum identity_kind kind, const char *identity,
			grant_fn *visit, void *arg)
{
	const struct grant *grant;
	char *key;

	if (!identity)
		return true;
	key = make_key(kind, identity);
	if (!key)
		return false;
	grant = map_get(&rules->grants, map_text(key));
	free(key);
	return !grant || visit(arg, grant);
}

bool rules_visit_grants(const struct rules *rules, const struct identity *identity, grant_fn *visit,
			void *arg)
{
	const char *name;

	for (unsigned int i = 0; (name = kdtls_credential_name(identity->credential, i)); i++) {
		if (!visit_grant(rules, BY_NAME, name, visit, arg))
			return false;
	}
	return visit_grant(rules, BY_PSK, identity->psk, visit, arg) &&
	       visit_grant(rules, BY_USER, identity->user, visit, arg) &&
	       visit_grant(rules, BY_FINGERPRINT, identity->fingerprint, visit, arg);
}

const char *rules_owner_of(const struct rules *rules, const struct kdtls_prefix *prefix)
{
	const struct grant *owner = map_get(&rules->owners, MAP_KEY(*prefix));

	return owner && is_identity(owner) ? owner->key : NULL;
}

static const struct grant *find_owner(const struct rules *rules, const struct kdtls_prefix *address)
{
	const struct grant *owner = NULL;

	for (int len = prefix_max_len(address->family); len >= 0 && !owner; len--) {
		struct kdtls_prefix prefix = prefix_truncate(address, len);

		owner = map_get(&rules->owners, MAP_KEY(prefix));
	}
	return owner;
}

bool rules_is_shared_address(const struct rules *rules, const struct kdtls_prefix *address)
{
	return rules->shared.count && find_owner(rules, address) == &any_client;
}

bool rules_is_pool_address(const struct rules *rules, const struct kdtls_prefix *address)
{
	return find_owner(rules, address) == &a_pool;
}
