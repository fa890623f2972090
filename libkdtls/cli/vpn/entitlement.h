/* SPDX-License-Identifier: MIT */
/* What a server's settings give to one client. */
#ifndef KDTLS_VPN_ENTITLEMENT_H
#define KDTLS_VPN_ENTITLEMENT_H

#include <argz.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <kdtls.h>

#include "net/prefix.h"
#include "service/identity.h"
#include "vpn/pool.h"
#include "vpn/tunnel.h"

/**
 * struct entitlement - it points into no settings, and so outlives a reload
 * @prefixes: the client's own, without those that all share
 * @addresses: those for its device, each with its pool's length; the family is 0 without a pool
 * @keys: an argz vector. Two connections that have a key in common belong to one client
 * @keys_len: its length
 * @lease_key: the one of those under which it has a lease, or NULL
 * @has_grants: --allow names the client
 */
struct entitlement {
	struct prefix_list prefixes;
	struct kdtls_prefix addresses[POOL_FAMILIES];
	char *keys;
	size_t keys_len;
	char *lease_key;
	bool has_grants;
};

/* Returns the key after @key, or the first if that is NULL, or NULL after the last. */
static inline const char *entitlement_next_key(const struct entitlement *entitlement,
					       const char *key)
{
	return argz_next(entitlement->keys, entitlement->keys_len, key);
}

/*
 * @token tells anonymous clients apart. Returns 0, -EACCES if it gets no prefix, -ENOSPC if a
 * pool is full, -E2BIG if it would get too many prefixes, or -ENOMEM. Free the result either way.
 */
int entitlement_find(struct entitlement *entitlement, struct tunnel *tunnel,
		     const struct identity *identity, uint64_t token);
/*
 * The same for a further machine of @identity, which @token names. It gets only temporary leases,
 * of the @wanted addresses if those are free.
 */
int entitlement_find_extra(struct entitlement *entitlement, struct tunnel *tunnel,
			   const struct identity *identity, uint64_t token,
			   const struct kdtls_prefix wanted[POOL_FAMILIES]);
/* Adds the key that all connections of one client process have. Returns false without memory. */
bool entitlement_add_process(struct entitlement *entitlement, const struct tunnel *tunnel,
			     const struct identity *identity, uint64_t instance);
bool entitlement_has_key(const struct entitlement *entitlement, const char *key);
/*
 * Frees an entitlement that @holder has had. Except for what it has @kept, its keys leave the map
 * @holders, and a temporary lease that nobody else has ends.
 */
void entitlement_give_up(struct entitlement *entitlement, const struct entitlement *kept,
			 struct map *holders, const void *holder, struct pool *pool);
void entitlement_free(struct entitlement *entitlement);

#endif /* KDTLS_VPN_ENTITLEMENT_H */
