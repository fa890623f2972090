// SPDX-License-Identifier: GPL-2.0-only
/*
 * Packets that wait are the network's allocations, which no cgroup has paid for. As
 * UDP's are, they are bounded for all sockets together as well as for each.
 */
#include <linux/mm.h>
#include <linux/percpu_counter.h>

#include "memory.h"

#define SHARE_OF_RAM 8
#define PER_CPU_SLACK SZ_1M

static struct percpu_counter pool;
static s64 pool_limit __ro_after_init;

/* A socket's first packet always fits, so that one user cannot silence the others. */
bool kdtls_pool_charge(unsigned int bytes, bool is_first)
{
	if (unlikely(percpu_counter_read(&pool) > pool_limit) && !is_first)
		return false;
	percpu_counter_add_batch(&pool, bytes, PER_CPU_SLACK);
	return true;
}

void kdtls_pool_uncharge(unsigned int bytes)
{
	percpu_counter_add_batch(&pool, -(s64)bytes, PER_CPU_SLACK);
}

int __init kdtls_pool_init(void)
{
	pool_limit = (s64)(totalram_pages() / SHARE_OF_RAM) << PAGE_SHIFT;
	return percpu_counter_init(&pool, 0, GFP_KERNEL);
}

void kdtls_pool_destroy(void)
{
	WARN_ON_ONCE(percpu_counter_sum(&pool));
	percpu_counter_destroy(&pool);
}
