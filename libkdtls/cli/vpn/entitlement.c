// SPDX-License-Identifier: MIT
#include <argz.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <kdtls.h>

#include "net/prefix.h"
#include "service/identity.h"
#include "vpn/entitlement.h"
#include "vpn/pool.h"
#include "vpn/rules.h"
#include "vpn/tunnel.h"

static bool add_key(struct entitlement *entitlement, const char *key)
{
	return key && !argz_add(&entitlement->keys, &entitlement->keys_len, key);
}

bool entitlement_has_key(const struct entitlement *entitlement, const char *key)
{
	for (const char *each = NULL; (each = entitlement_next_key(entitlement, each));) {
		if (!strcmp(each, key))
			return true;
	}
	return false;
}

static bool add_grant(void *arg, const struct grant *grant)
{
	struct entitlement *entitlement = arg;

	/* A certificate may list a name twice. */
	if (entitlement_has_key(entitlement, grant->key))
		return true;
	return prefix_list_add_all(&entitlement->prefixes, &grant->prefixes) &&
	       add_key(entitlement, grant->key);
}

/* Returns the key of one process of @identity, or NULL without memory. */
static char *make_process_key(const struct tunnel *tunnel, const struct identity *identity,
			      uint64_t instance)
{
	char *stable = identity_stable_key(identity, tunnel->settings->rules.verifiable[BY_NAME]),
	     *key;

	if (!stable || asprintf(&key, "process:%016" PRIx64 ":%s", instance, stable) < 0)
		key = NULL;
	free(stable);
	return key;
}

/* An address that --allow gives a client within the pool takes the place of a lease. */
static const struct kdtls_prefix *find_fixed_address(const struct entitlement *entitlement,
						     const struct kdtls_prefix *pool)
{
	for (size_t i = 0; i < entitlement->prefixes.count; i++) {
		const struct kdtls_prefix *prefix = &entitlement->prefixes.items[i];

		if (prefix_contains(pool, prefix) && prefix->len == prefix_max_len(prefix->family))
			return prefix;
	}
	return NULL;
}

static bool set_lease_key(struct entitlement *entitlement, const struct tunnel *tunnel,
			  const struct identity *identity, uint64_t token)
{
	if (entitlement->lease_key)
		return true;
	if (identity->psk || identity->user || identity->fingerprint)
		entitlement->lease_key =
			identity_stable_key(identity, tunnel->settings->rules.verifiable[BY_NAME]);
	else
		entitlement->lease_key = make_process_key(tunnel, identity, token);
	return add_key(entitlement, entitlement->lease_key);
}

static int find_address(struct entitlement *entitlement, struct tunnel *tunnel,
			const struct identity *identity, uint64_t token, bool is_temporary,
			int index)
{
	struct tunnel_settings *settings = tunnel->settings;
	struct pool_range *range = &settings->pool.ranges[index];
	const struct kdtls_prefix *fixed = find_fixed_address(entitlement, &range->prefix);
	struct kdtls_prefix *address = &entitlement->addresses[index];
	int failure = 0;

	if (fixed)
		*address = *fixed;
	else if (!set_lease_key(entitlement, tunnel, identity, token))
		failure = -ENOMEM;
	else
		failure = pool_lease(&settings->pool, range, tunnel->device, entitlement->lease_key,
				     is_temporary, address);
	if (!fixed && !failure && !prefix_list_add(&entitlement->prefixes, address))
		failure = -ENOMEM;
	address->len = range->prefix.len;
	return failure;
}

static int find_addresses(struct entitlement *entitlement, struct tunnel *tunnel,
			  const struct identity *identity, uint64_t token, bool is_temporary)
{
	const struct tunnel_settings *settings = tunnel->settings;
	int failure = 0;
	size_t count;

	for (int i = 0; i < POOL_FAMILIES && !failure; i++) {
		if (settings->pool.ranges[i].prefix.family)
			failure = find_address(entitlement, tunnel, identity, token, is_temporary,
					       i);
	}
	if (failure)
		return failure;
	count = entitlement->prefixes.count + settings->rules.shared.count;
	if (!count)
		return -EACCES;
	return count > MAX_PEER_PREFIXES ? -E2BIG : 0;
}

int entitlement_find(struct entitlement *entitlement, struct tunnel *tunnel,
		     const struct identity *identity, uint64_t token)
{
	const struct tunnel_settings *settings = tunnel->settings;

	*entitlement = (struct entitlement){};
	if (!rules_visit_grants(&settings->rules, identity, add_grant, entitlement))
		return -ENOMEM;
	entitlement->has_grants = entitlement->keys_len;
	/* Strangers can make up identities without end, so their leases end when they leave. */
	return find_addresses(entitlement, tunnel, identity, token,
			      settings->admits_strangers && !identity->psk);
}

int entitlement_find_extra(struct entitlement *entitlement, struct tunnel *tunnel,
			   const struct identity *identity, uint64_t token,
			   const struct kdtls_prefix wanted[POOL_FAMILIES])
{
	*entitlement =
		(struct entitlement){ .lease_key = make_process_key(tunnel, identity, token) };
	if (!add_key(entitlement, entitlement->lease_key))
		return -ENOMEM;
	for (int i = 0; i < POOL_FAMILIES; i++)
		pool_reclaim(&tunnel->settings->pool, entitlement->lease_key, &wanted[i]);
	return find_addresses(entitlement, tunnel, identity, token, true);
}

bool entitlement_add_process(struct entitlement *entitlement, const struct tunnel *tunnel,
			     const struct identity *identity, uint64_t instance)
{
	char *key = make_process_key(tunnel, identity, instance);
	bool is_added = key && (entitlement_has_key(entitlement, key) || add_key(entitlement, key));

	free(key);
	return is_added;
}

void entitlement_give_up(struct entitlement *entitlement, const struct entitlement *kept,
			 struct map *holders, const void *holder, struct pool *pool)
{
	const char *lease_key = entitlement->lease_key;

	for (const char *key = NULL; (key = entitlement_next_key(entitlement, key));) {
		if (map_get(holders, map_text(key)) == holder && !entitlement_has_key(kept, key))
			map_remove(holders, map_text(key));
	}
	if (lease_key && !map_get(holders, map_text(lease_key)) &&
	    !entitlement_has_key(kept, lease_key))
		pool_release(pool, lease_key);
	entitlement_free(entitlement);
}

void entitlement_free(struct entitlement *entitlement)
{
	prefix_list_free(&entitlement->prefixes);
	free(entitlement->keys);
	free(entitlement->lease_key);
	*entitlement = (struct entitlement){};
}
