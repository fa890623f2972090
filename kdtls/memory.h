/* SPDX-License-Identifier: GPL-2.0-only */
/* Who pays for what peers make the module hold. */
#ifndef _KDTLS_MEMORY_H
#define _KDTLS_MEMORY_H

#include <linux/sched/mm.h>
#include <net/sock.h>

bool kdtls_pool_charge(unsigned int bytes, bool is_first);
void kdtls_pool_uncharge(unsigned int bytes);
int kdtls_pool_init(void);
void kdtls_pool_destroy(void);

/* Has a worker's allocations charged to the socket's cgroup, until set_active_memcg(result). */
static inline struct mem_cgroup *kdtls_work_for(const struct sock *sk)
{
	return set_active_memcg(sk->sk_memcg);
}

#endif /* _KDTLS_MEMORY_H */
