// SPDX-License-Identifier: MIT
/*
 * An identity's first choice of address is a hash of its key. So servers with the same pool mostly
 * agree, and most clients keep their addresses even if the lease file is lost.
 */
#include <err.h>
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/map.h"
#include "net/device.h"
#include "net/prefix.h"
#include "vpn/lease_file.h"
#include "vpn/pool.h"
#include "vpn/rules.h"
#include "util/rendezvous.h"

/* Only the last 32 bits vary, which keeps IPv6 addresses short. */
#define MAX_HOST_BITS 32
#define SERVER_HOST 1
#define FIRST_HOST 2
#define HASHED_TRIES 32
#define MAX_SCAN (1 << 17)
#define MAX_DEVICE_ADDRESSES 64

enum lease_state {
	TEMPORARY,
	UNSAVED,
	SAVED,
};

struct lease {
	struct kdtls_prefix address;
	enum lease_state state;
	char key[];
};

/* The addresses that someone else has put on the device */
struct device_addresses {
	struct in6_addr items[MAX_DEVICE_ADDRESSES];
	int count;
};

static uint32_t last_host(const struct kdtls_prefix *prefix)
{
	unsigned int bits = MIN(prefix_max_len(prefix->family) - prefix->len, MAX_HOST_BITS);

	/* The very last is IPv4's broadcast address. */
	return (UINT64_C(1) << bits) - 2;
}

static struct kdtls_prefix host_address(const struct kdtls_prefix *prefix, uint32_t host)
{
	struct kdtls_prefix address = *prefix;

	address.len = prefix_max_len(prefix->family);
	for (int i = address.len / 8 - 1; host; i--, host >>= 8)
		address.address[i] |= host & 0xff;
	return address;
}

struct kdtls_prefix pool_server_address(const struct kdtls_prefix *prefix)
{
	struct kdtls_prefix address = host_address(prefix, SERVER_HOST);

	address.len = prefix->len;
	return address;
}

static bool is_same_host(const struct kdtls_prefix *one, const struct kdtls_prefix *other)
{
	return one->family == other->family &&
	       !memcmp(one->address, other->address, prefix_max_len(one->family) / 8);
}

static bool may_lease(const struct pool *pool, const struct kdtls_prefix *address)
{
	for (size_t i = 0; i < pool->own->count; i++) {
		if (is_same_host(&pool->own->items[i], address))
			return false;
	}
	return rules_is_pool_address(pool->rules, address);
}

static void remove_lease(struct pool *pool, struct lease *lease)
{
	struct pool_range *range;

	if (!lease)
		return;
	range = pool_range_of(pool, lease->address.family);
	map_remove(&range->leases, map_text(lease->key));
	map_remove(&pool->taken, MAP_KEY(lease->address));
	range->is_full = false;
	free(lease);
}

/* Neither @key nor @address may have a lease. Returns NULL if memory runs out. */
static struct lease *add_lease(struct pool *pool, const struct kdtls_prefix *address,
			       const char *key, enum lease_state state)
{
	struct lease *lease = malloc(sizeof(*lease) + strlen(key) + 1);

	if (!lease)
		return NULL;
	lease->address = *address;
	lease->state = state;
	strcpy(lease->key, key);
	if (map_set(&pool_range_of(pool, address->family)->leases, map_text(key), lease) &&
	    map_set(&pool->taken, MAP_KEY(*address), lease))
		return lease;
	remove_lease(pool, lease);
	return NULL;
}

static bool can_add_lease(struct pool *pool, const struct kdtls_prefix *address, const char *key)
{
	return may_lease(pool, address) && !map_get(&pool->taken, MAP_KEY(*address)) &&
	       !map_get(&pool_range_of(pool, address->family)->leases, map_text(key));
}

/* A later line overrides. One that no longer fits the pool stays in the file, for another day. */
static bool load_lease(void *arg, const struct kdtls_prefix *address, const char *key)
{
	struct pool *pool = arg;

	if (!may_lease(pool, address))
		return true;
	remove_lease(pool, map_get(&pool->taken, MAP_KEY(*address)));
	remove_lease(pool, map_get(&pool_range_of(pool, address->family)->leases, map_text(key)));
	return add_lease(pool, address, key, SAVED);
}

void pool_load(struct pool *pool, const struct arguments *args, const char *device)
{
	const struct argument *option = option_find(args, OPT_LEASES);

	pool->path_is_default = option->id != OPT_LEASES;
	pool->path = pool->path_is_default ? state_default_path(device, "leases") :
					     strdup(option->value);
	if (!pool->path) {
		option_out_of_memory(option);
		return;
	}
	if (!pool->path_is_default && access(dirname(strdupa(pool->path)), F_OK))
		option_fail_text(option, "cannot write the leases, as their folder does not exist");
	pool->torn_len = lease_file_read(pool->path, option->mistakes, load_lease, pool);
}

bool pool_prepare(struct pool *pool)
{
	int errnum = 0;

	if (pool->torn_len) {
		warnx("removing the incomplete last line of %s", pool->path);
		errnum = lease_file_cut(pool->path, pool->torn_len);
	}
	if (pool->path && !errnum)
		errnum = lease_file_create(pool->path, pool->path_is_default);
	if (!errnum)
		return true;
	warnx("cannot write the leases to %s: %s; %s", pool->path, strerror(errnum),
	      pool->path_is_default ?
		      "without --leases FILE, some addresses may change at a restart" :
		      "name another file");
	if (!pool->path_is_default)
		return false;
	free(pool->path);
	pool->path = NULL;
	return true;
}

static void free_lease(void *arg, void *lease)
{
	free(lease);
}

void pool_free(struct pool *pool)
{
	map_for_each(&pool->taken, free_lease, NULL);
	map_clear(&pool->taken);
	for (int i = 0; i < POOL_FAMILIES; i++)
		map_clear(&pool->ranges[i].leases);
	free(pool->path);
}

struct inheritance {
	struct pool *pool;
	const struct map *keys_in_use;
	bool failed;
};

/* The file has the last word, so that an operator can move a client by editing it. */
static void inherit_lease(void *arg, void *value)
{
	struct inheritance *inheritance = arg;
	struct pool *pool = inheritance->pool;
	const struct lease *old = value;

	if ((old->state != UNSAVED && !map_get(inheritance->keys_in_use, map_text(old->key))) ||
	    !can_add_lease(pool, &old->address, old->key))
		return;
	inheritance->failed |= !add_lease(pool, &old->address, old->key,
					  old->state == TEMPORARY ? TEMPORARY : UNSAVED);
}

bool pool_inherit(struct pool *pool, const struct pool *old, const struct map *keys_in_use)
{
	struct inheritance inheritance = { pool, keys_in_use, false };

	map_for_each(&old->taken, inherit_lease, &inheritance);
	return !inheritance.failed;
}

static bool is_free(const struct pool *pool, const struct device_addresses *foreign,
		    const struct kdtls_prefix *address)
{
	if (map_get(&pool->taken, MAP_KEY(*address)))
		return false;
	for (int i = 0; i < foreign->count; i++) {
		struct kdtls_prefix other = prefix_from_mapped(&foreign->items[i]);

		if (is_same_host(&other, address))
			return false;
	}
	return may_lease(pool, address);
}

/* Tries some hashes of the key, and then the addresses in order. Returns 0 or -errno. */
static int find_address(const struct pool *pool, struct pool_range *range, struct device *device,
			const char *key, struct kdtls_prefix *address)
{
	uint32_t hosts = last_host(&range->prefix) - FIRST_HOST + 1;
	struct device_addresses foreign;
	uint64_t position = 0;

	if (range->is_full)
		return -ENOSPC;
	foreign.count = device_addresses(device, foreign.items, MAX_DEVICE_ADDRESSES);
	if (foreign.count < 0)
		return -ENOMEM;
	for (uint32_t try = 0; try < HASHED_TRIES + MIN(hosts, MAX_SCAN); try++) {
		position = try < HASHED_TRIES ?
				   kdtls_rendezvous_score(try, key, strlen(key)) % hosts :
				   (position + 1) % hosts;
		*address = host_address(&range->prefix, FIRST_HOST + position);
		if (is_free(pool, &foreign, address))
			return 0;
	}
	range->is_full = true;
	return -ENOSPC;
}

/* After a failure the lease still holds in memory, and its next use tries again. */
static void save_lease(const struct pool *pool, struct lease *lease)
{
	int errnum = lease_file_append(pool->path, &lease->address, lease->key);

	if (errnum)
		warnx("cannot save the lease of %s in %s: %s", lease->key, pool->path,
		      strerror(errnum));
	else
		lease->state = SAVED;
}

int pool_lease(struct pool *pool, struct pool_range *range, struct device *device, const char *key,
	       bool is_temporary, struct kdtls_prefix *address)
{
	struct lease *lease = map_get(&range->leases, map_text(key));
	int failure = lease ? 0 : find_address(pool, range, device, key, address);

	if (failure)
		return failure;
	lease = lease ?: add_lease(pool, address, key, TEMPORARY);
	if (!lease)
		return -ENOMEM;
	if (lease->state == TEMPORARY && !is_temporary)
		lease->state = UNSAVED;
	if (lease->state == UNSAVED && pool->path)
		save_lease(pool, lease);
	*address = lease->address;
	return 0;
}

void pool_reclaim(struct pool *pool, const char *key, const struct kdtls_prefix *address)
{
	struct kdtls_prefix host = prefix_truncate(address, prefix_max_len(address->family));

	if (host.family && can_add_lease(pool, &host, key))
		add_lease(pool, &host, key, TEMPORARY);
}

void pool_release(struct pool *pool, const char *key)
{
	for (int i = 0; i < POOL_FAMILIES; i++) {
		struct lease *lease = map_get(&pool->ranges[i].leases, map_text(key));

		if (lease && lease->state == TEMPORARY)
			remove_lease(pool, lease);
	}
}
