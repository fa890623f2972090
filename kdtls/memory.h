/* SPDX-License-Identifier: GPL-2.0-only */
/* Who pays for what peers make the module hold. */
#ifndef _KDTLS_MEMORY_H
#define _KDTLS_MEMORY_H

#include <linux/sched/mm.h>
#include <net/sock.h>

/* A socket's is NULL unless it is under a cgroup's memory limit. */
struct kdtls_pool;

struct kdtls_pool *kdtls_pool_get(const struct sock *sk);
void kdtls_pool_put(struct kdtls_pool *pool);
bool kdtls_pool_charge(struct kdtls_pool *pool, unsigned int bytes, bool is_first);
void kdtls_pool_force(struct kdtls_pool *pool, unsigned int bytes);
void kdtls_pool_uncharge(struct kdtls_pool *pool, unsigned int bytes);
int kdtls_pool_init(void);
void kdtls_pool_destroy(void);

/* Has a worker's allocations charged to the socket's cgroup, until set_active_memcg(result). */
static inline struct mem_cgroup *kdtls_work_for(const struct sock *sk)
{
	return set_active_memcg(sk->sk_memcg);
}

#endif /* _KDTLS_MEMORY_H */
