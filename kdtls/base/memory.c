// SPDX-License-Identifier: GPL-2.0-only
/*
 * Bounds the memory that peers can make the module hold. Queued packets were allocated by the
 * network stack and are charged to no cgroup; charging them would bound nothing, since a charge
 * made in a softirq may exceed any limit. Decrypted records are charged, but a cgroup that
 * fills up with them has its processes killed. So each kind gets a fixed share of the machine's
 * memory, and of every cgroup limit above its socket.
 */
#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/xarray.h>

#include "base/memory.h"

#define SHARE 8
#define MAX_SLACK SZ_1M
/* The per-CPU batches together hold at most this fraction of a share. */
#define SLACK_SHARE 16
/* Some drivers use a whole page for any packet. A socket costs its cgroup about as much. */
#define SMALL_PACKET (SKB_TRUESIZE(PAGE_SIZE) + SZ_1K)
/* A cgroup's owner can nest limits to any depth. Only this many, the outermost, are enforced. */
#define MAX_LEVELS 8

/*
 * struct percpu_counter can read high by one batch for each CPU, and so could make an empty
 * share look full. Here a CPU's part is never negative, so the shared total is never too high.
 */
struct kdtls_cpu_usage {
	long bytes[KDTLS_SHARE_COUNT];
};

/**
 * struct kdtls_pool - the shares of a cgroup that has a memory limit
 * @bytes: held by its sockets and those of its descendants, less what @cpu has
 * @cpu: what each CPU has not yet added to @bytes
 * @memcg: a reference to the cgroup
 * @limit: the cgroup's, in pages
 * @outer: a reference to the pool of the next enclosing limit, or NULL
 * @inner: the pools whose @outer this is; pools_lock
 * @id: its index among those of @outer, or in outermost_pools
 * @users: the number of sockets, fallback peers and inner pools; pools_lock
 */
struct kdtls_pool {
	atomic_long_t bytes[KDTLS_SHARE_COUNT];
	struct kdtls_cpu_usage __percpu *cpu;
	struct mem_cgroup *memcg;
	const unsigned long *limit;
	struct kdtls_pool *outer;
	struct xarray inner;
	unsigned long id;
	unsigned int users;
};

static atomic_long_t machine_bytes[KDTLS_SHARE_COUNT] __cacheline_aligned_in_smp;
static DEFINE_PER_CPU(struct kdtls_cpu_usage, machine_cpu);
static long machine_share __ro_after_init;
static long machine_slack __ro_after_init;
static unsigned int slack_shift __ro_after_init;
static DEFINE_XARRAY(outermost_pools);
static DEFINE_MUTEX(pools_lock);

/* Returns the size of one share in bytes. A limit may be far more than the machine has. */
static long kdtls_pool_share(const struct kdtls_pool *pool)
{
	return min_t(unsigned long, READ_ONCE(*pool->limit) / SHARE, machine_share >> PAGE_SHIFT)
	       << PAGE_SHIFT;
}

static long kdtls_pool_slack(long share)
{
	return min_t(long, share >> slack_shift, MAX_SLACK);
}

static bool kdtls_pool_has_room(struct kdtls_pool *pool, enum kdtls_share share)
{
	for (; pool; pool = pool->outer) {
		if (atomic_long_read(&pool->bytes[share]) > kdtls_pool_share(pool))
			return false;
	}
	return true;
}

/* Keeps this CPU's @part between 0 and @slack. */
static __always_inline void kdtls_usage_add(atomic_long_t *total, long __percpu *part, long bytes,
					    long slack)
{
	if (unlikely((unsigned long)this_cpu_add_return(*part, bytes) > slack))
		atomic_long_add(this_cpu_xchg(*part, slack / 2) - slack / 2, total);
}

static long kdtls_usage_sum(atomic_long_t *totals, struct kdtls_cpu_usage __percpu *parts)
{
	int share, cpu;
	long sum = 0;

	for (share = 0; share < KDTLS_SHARE_COUNT; share++) {
		sum += atomic_long_read(&totals[share]);
		for_each_possible_cpu(cpu)
			sum += per_cpu_ptr(parts, cpu)->bytes[share];
	}
	return sum;
}

static __always_inline void kdtls_pool_add(struct kdtls_pool *pool, enum kdtls_share share,
					   long bytes)
{
	preempt_disable();
	kdtls_usage_add(&machine_bytes[share], &machine_cpu.bytes[share], bytes, machine_slack);
	for (; unlikely(pool); pool = pool->outer)
		kdtls_usage_add(&pool->bytes[share], &pool->cpu->bytes[share], bytes,
				kdtls_pool_slack(kdtls_pool_share(pool)));
	preempt_enable();
}

static bool kdtls_charge_is_exempt(enum kdtls_charge_class kind, unsigned int bytes)
{
	return kind == KDTLS_CHARGE_REQUESTED ||
	       (kind == KDTLS_CHARGE_FIRST && bytes <= SMALL_PACKET);
}

bool kdtls_share_charge(struct kdtls_pool *pool, enum kdtls_share share, unsigned int bytes,
			enum kdtls_charge_class kind)
{
	if (unlikely(atomic_long_read(&machine_bytes[share]) > machine_share) &&
	    kind == KDTLS_CHARGE_NORMAL)
		return false;
	if (unlikely(pool) && !kdtls_charge_is_exempt(kind, bytes) &&
	    !kdtls_pool_has_room(pool, share))
		return false;
	kdtls_pool_add(pool, share, bytes);
	return true;
}

void kdtls_share_uncharge(struct kdtls_pool *pool, enum kdtls_share share, unsigned int bytes)
{
	kdtls_pool_add(pool, share, -(long)bytes);
}

/*
 * Limits can be added and removed, so one cgroup may have several pools, under different
 * parents.
 */
static struct xarray *kdtls_pool_children(struct kdtls_pool *outer)
{
	return outer ? &outer->inner : &outermost_pools;
}

static void kdtls_pool_put_locked(struct kdtls_pool *pool)
{
	struct kdtls_pool *outer;

	lockdep_assert_held(&pools_lock);

	for (; pool && !--pool->users; pool = outer) {
		outer = pool->outer;
		xa_erase(kdtls_pool_children(outer), pool->id);
		WARN_ON_ONCE(kdtls_usage_sum(pool->bytes, pool->cpu));
		mem_cgroup_put(pool->memcg);
		free_percpu(pool->cpu);
		kfree(pool);
	}
}

void kdtls_pool_put(struct kdtls_pool *pool)
{
	if (!pool)
		return;
	mutex_lock(&pools_lock);
	kdtls_pool_put_locked(pool);
	mutex_unlock(&pools_lock);
}

#ifdef CONFIG_MEMCG
static struct kdtls_pool *kdtls_pool_create(struct mem_cgroup *memcg, struct kdtls_pool *outer)
{
	struct kdtls_pool *pool = kzalloc(sizeof(*pool), GFP_KERNEL);

	if (!pool)
		return NULL;
	pool->memcg = memcg;
	pool->limit = &memcg->memory.max;
	pool->outer = outer;
	pool->id = memcg->css.id;
	pool->users = 1;
	xa_init(&pool->inner);
	pool->cpu = alloc_percpu(struct kdtls_cpu_usage);
	if (pool->cpu && !xa_insert(kdtls_pool_children(outer), pool->id, pool, GFP_KERNEL)) {
		css_get(&memcg->css);
		return pool;
	}
	free_percpu(pool->cpu);
	kfree(pool);
	return NULL;
}

/* Consumes the reference to @outer. */
static struct kdtls_pool *kdtls_pool_get_inner(struct mem_cgroup *memcg, struct kdtls_pool *outer)
{
	struct kdtls_pool *pool = xa_load(kdtls_pool_children(outer), memcg->css.id);

	if (pool) {
		pool->users++;
	} else {
		pool = kdtls_pool_create(memcg, outer);
		if (pool)
			return pool;
	}
	kdtls_pool_put_locked(outer);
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
		pool = kdtls_pool_get_inner(limited[--count % MAX_LEVELS], pool);
	mutex_unlock(&pools_lock);
	return pool;
}
#else
struct kdtls_pool *kdtls_pool_get(const struct sock *sk)
{
	return NULL;
}
#endif

void __init kdtls_pool_init(void)
{
	machine_share = min_t(u64, (u64)(totalram_pages() / SHARE) << PAGE_SHIFT, LONG_MAX / 2);
	slack_shift = order_base_2(num_possible_cpus() * SLACK_SHARE);
	machine_slack = kdtls_pool_slack(machine_share);
}

void kdtls_pool_destroy(void)
{
	WARN_ON_ONCE(kdtls_usage_sum(machine_bytes, &machine_cpu) || !xa_empty(&outermost_pools));
}
