/* SPDX-License-Identifier: GPL-2.0-only */
/* Who pays for what peers make the module hold. */
#ifndef _KDTLS_MEMORY_H
#define _KDTLS_MEMORY_H

#include <linux/sched/mm.h>
#include <net/sock.h>

/* For what a peer makes a socket hold: a failure costs a record, and never has a process killed. */
#define KDTLS_GFP_PEER (GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

/* They are apart so that readers who have stalled keep out no packet and no handshake. */
enum kdtls_share {
	KDTLS_SHARE_PACKETS, /* whatever waits in its form on the wire, or for a handshake */
	KDTLS_SHARE_RECORDS, /* application data and messages that have been opened */
	KDTLS_SHARE_COUNT
};

/* What still fits a full share, so that one user or peer cannot silence the others */
enum kdtls_need {
	KDTLS_NEED_MORE, /* nothing */
	KDTLS_NEED_FIRST, /* the first item of a queue, which in a cgroup has to be small */
	KDTLS_NEED_WANTED, /* the same, of any size: the socket's owner has just asked for it */
};

/* A socket's is NULL unless it is under a cgroup's memory limit. */
struct kdtls_pool;

struct kdtls_pool *kdtls_pool_get(const struct sock *sk);
void kdtls_pool_put(struct kdtls_pool *pool);
bool kdtls_share_charge(struct kdtls_pool *pool, enum kdtls_share share, unsigned int bytes,
			enum kdtls_need need);
void kdtls_share_uncharge(struct kdtls_pool *pool, enum kdtls_share share, unsigned int bytes);
void kdtls_pool_init(void);
void kdtls_pool_destroy(void);

static inline bool kdtls_pool_charge(struct kdtls_pool *pool, unsigned int bytes, bool is_first)
{
	return kdtls_share_charge(pool, KDTLS_SHARE_PACKETS, bytes,
				  is_first ? KDTLS_NEED_FIRST : KDTLS_NEED_MORE);
}

static inline void kdtls_pool_uncharge(struct kdtls_pool *pool, unsigned int bytes)
{
	kdtls_share_uncharge(pool, KDTLS_SHARE_PACKETS, bytes);
}

/* Has a worker's allocations charged to the socket's cgroup, until set_active_memcg(result). */
static inline struct mem_cgroup *kdtls_work_for(const struct sock *sk)
{
	return set_active_memcg(sk->sk_memcg);
}

#endif /* _KDTLS_MEMORY_H */
