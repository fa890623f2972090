// SPDX-License-Identifier: GPL-2.0-only
/*
 * Packets that wait are the network's allocations, which no cgroup has paid for. Charging
 * them would bound nothing, since a charge made in a softirq may exceed any limit. So they
 * get a share of the machine's memory, and of each limit that their socket is under.
 */
#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/xarray.h>

#include "memory.h"

#define SHARE 8
#define MACHINE_SLACK SZ_1M
#define CGROUP_SLACK SZ_64K
/* Some drivers spend a page on any packet. Its socket has cost the cgroup about as much. */
#define SMALL_PACKET (SKB_TRUESIZE(PAGE_SIZE) + SZ_1K)
/* Whoever owns a cgroup can nest limits in it without end. The outermost count. */
#define MAX_LEVELS 8

/**
 * struct kdtls_pool - the share of a cgroup that has a memory limit
 * @bytes: of the packets that wait in its sockets, and in those of its descendants
 * @limit: the cgroup's, in pages. The users' sockets keep the cgroup alive
 * @outer: a reference to the pool of the next limit up, or NULL
 * @inner: the pools whose @outer this is; pools_lock
 * @id: its index among those of @outer, or in outermost_pools
 * @users: sockets and inner pools; pools_lock
 */
struct kdtls_pool {
	struct percpu_counter bytes;
	const unsigned long *limit;
	struct kdtls_pool *outer;
	struct xarray inner;
	unsigned long id;
	unsigned int users;
};

static struct percpu_counter machine_bytes;
static s64 machine_limit __ro_after_init;
static DEFINE_XARRAY(outermost_pools);
static DEFINE_MUTEX(pools_lock);

static bool has_room(struct kdtls_pool *pool)
{
	for (; pool; pool = pool->outer) {
		if (percpu_counter_read(&pool->bytes) >> PAGE_SHIFT >
		    (s64)(READ_ONCE(*pool->limit) / SHARE))
			return false;
	}
	return true;
}

static __always_inline void add(struct kdtls_pool *pool, s64 bytes)
{
	percpu_counter_add_batch(&machine_bytes, bytes, MACHINE_SLACK);
	for (; unlikely(pool); pool = pool->outer)
		percpu_counter_add_batch(&pool->bytes, bytes, CGROUP_SLACK);
}

/* A socket's first packet fits even so, and one user or peer cannot silence the others. */
bool kdtls_pool_charge(struct kdtls_pool *pool, unsigned int bytes, bool is_first)
{
	if (unlikely(percpu_counter_read(&machine_bytes) > machine_limit) && !is_first)
		return false;
	if (unlikely(pool) && !(is_first && bytes <= SMALL_PACKET) && !has_room(pool))
		return false;
	add(pool, bytes);
	return true;
}

/* For memory that the cgroup has paid for already. */
void kdtls_pool_force(struct kdtls_pool *pool, unsigned int bytes)
{
	add(pool, bytes);
}

void kdtls_pool_uncharge(struct kdtls_pool *pool, unsigned int bytes)
{
	add(pool, -(s64)bytes);
}

/* Limits come and go, so a cgroup may have a pool under each chain of them. */
static struct xarray *pools_in(struct kdtls_pool *outer)
{
	return outer ? &outer->inner : &outermost_pools;
}

static void put_locked(struct kdtls_pool *pool)
{
	struct kdtls_pool *outer;

	lockdep_assert_held(&pools_lock);

	for (; pool && !--pool->users; pool = outer) {
		outer = pool->outer;
		xa_erase(pools_in(outer), pool->id);
		WARN_ON_ONCE(percpu_counter_sum(&pool->bytes));
		percpu_counter_destroy(&pool->bytes);
		kfree(pool);
	}
}

void kdtls_pool_put(struct kdtls_pool *pool)
{
	if (!pool)
		return;
	mutex_lock(&pools_lock);
	put_locked(pool);
	mutex_unlock(&pools_lock);
}

#ifdef CONFIG_MEMCG
static struct kdtls_pool *create(struct mem_cgroup *memcg, struct kdtls_pool *outer)
{
	struct kdtls_pool *pool = kzalloc(sizeof(*pool), GFP_KERNEL);

	if (!pool)
		return NULL;
	pool->limit = &memcg->memory.max;
	pool->outer = outer;
	pool->id = memcg->css.id;
	pool->users = 1;
	xa_init(&pool->inner);
	if (!percpu_counter_init(&pool->bytes, 0, GFP_KERNEL)) {
		if (!xa_insert(pools_in(outer), pool->id, pool, GFP_KERNEL))
			return pool;
		percpu_counter_destroy(&pool->bytes);
	}
	kfree(pool);
	return NULL;
}

/* Takes over the reference to @outer. */
static struct kdtls_pool *get_inner(struct mem_cgroup *memcg, struct kdtls_pool *outer)
{
	struct kdtls_pool *pool = xa_load(pools_in(outer), memcg->css.id);

	if (pool) {
		pool->users++;
	} else {
		pool = create(memcg, outer);
		if (pool)
			return pool;
	}
	put_locked(outer);
	return pool ?: ERR_PTR(-ENOMEM);
}

/* Returns a reference to the pool of the socket's innermost limit, or NULL if it has none. */
struct kdtls_pool *kdtls_pool_get(const struct sock *sk)
{
	struct mem_cgroup *limited[MAX_LEVELS], *memcg;
	struct kdtls_pool *pool = NULL;
	unsigned int count = 0, left;

	for (memcg = sk->sk_memcg; memcg; memcg = parent_mem_cgroup(memcg)) {
		if (READ_ONCE(memcg->memory.max) != PAGE_COUNTER_MAX)
			limited[count++ % MAX_LEVELS] = memcg;
	}
	if (!count)
		return NULL;

	mutex_lock(&pools_lock);
	for (left = min_t(unsigned int, count, MAX_LEVELS); left && !IS_ERR(pool); left--)
		pool = get_inner(limited[--count % MAX_LEVELS], pool);
	mutex_unlock(&pools_lock);
	return pool;
}
#else
struct kdtls_pool *kdtls_pool_get(const struct sock *sk)
{
	return NULL;
}
#endif

int __init kdtls_pool_init(void)
{
	machine_limit = (s64)(totalram_pages() / SHARE) << PAGE_SHIFT;
	return percpu_counter_init(&machine_bytes, 0, GFP_KERNEL);
}

void kdtls_pool_destroy(void)
{
	WARN_ON_ONCE(percpu_counter_sum(&machine_bytes) || !xa_empty(&outermost_pools));
	percpu_counter_destroy(&machine_bytes);
}
