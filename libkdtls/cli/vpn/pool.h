/* SPDX-License-Identifier: MIT */
/* --pool: one address of each family for each identity, which keeps it for good. */
#ifndef KDTLS_VPN_POOL_H
#define KDTLS_VPN_POOL_H

#include <stdbool.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/map.h"
#include "net/device.h"
#include "net/prefix.h"
#include "vpn/rules.h"

#define POOL_FAMILIES 2

/**
 * struct pool_range - the pool of one family
 * @prefix: its family is 0 if there is none
 * @leases: maps the key of each identity to its struct lease, which it owns
 * @is_full: the last search found no address, and none has been released since
 */
struct pool_range {
	struct kdtls_prefix prefix;
	struct map leases;
	bool is_full;
};

/**
 * struct pool - set the first two fields, and zero the rest
 * @rules: an address that a rule covers more closely than the pool is not leased
 * @own: nor are the server's addresses
 * @ranges: IPv4 and IPv6
 * @taken: maps each leased address to its struct lease
 * @path: the lease file, or NULL if leases are only in memory
 * @path_is_default: the operator has not named it
 * @torn_len: the length of its incomplete last line, or 0
 */
struct pool {
	const struct rules *rules;
	const struct prefix_list *own;
	struct pool_range ranges[POOL_FAMILIES];
	struct map taken;
	char *path;
	bool path_is_default;
	size_t torn_len;
};

static inline struct pool_range *pool_range_of(struct pool *pool, int family)
{
	return &pool->ranges[family == AF_INET6];
}

/* The address that a server takes unless it is given another; its length is that of the pool. */
struct kdtls_prefix pool_server_address(const struct kdtls_prefix *prefix);

/* Reads the lease file, once the ranges, rules and own addresses are complete. Reports errors. */
void pool_load(struct pool *pool, const struct arguments *args, const char *device);
/* Makes sure that the lease file can be written. Logs a failure; false means a fatal one. */
bool pool_prepare(struct pool *pool);
void pool_free(struct pool *pool);

/* Takes over the leases of @old that are in use or in no file. Returns false without memory. */
bool pool_inherit(struct pool *pool, const struct pool *old, const struct map *keys_in_use);

/*
 * Sets *@address to the host prefix that @key has or now gets. A temporary lease is not saved.
 * Returns 0, -ENOSPC if the pool is full, or -ENOMEM.
 */
int pool_lease(struct pool *pool, struct pool_range *range, struct device *device, const char *key,
	       bool is_temporary, struct kdtls_prefix *address);
/* Gives @key a temporary lease of @address, if both are free. The family of @address may be 0. */
void pool_reclaim(struct pool *pool, const char *key, const struct kdtls_prefix *address);
/* Ends the temporary leases of @key. */
void pool_release(struct pool *pool, const char *key);

#endif /* KDTLS_VPN_POOL_H */
