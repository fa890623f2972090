/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_BASE_MEMORY_H
#define _KDTLS_BASE_MEMORY_H

#include <linux/sched/mm.h>
#include <net/sock.h>

/* The shares of a cgroup. A socket's is NULL unless it is under a memory limit. */
struct kdtls_pool;

/*
 * For allocations that a peer causes: a failure drops a record, and never invokes the OOM
 * killer.
 */
#define KDTLS_GFP_PEER (GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

/* The shares are separate, so that stalled readers cannot block packets or handshakes. */
enum kdtls_share {
	KDTLS_SHARE_PACKETS, /* encrypted packets, and handshake records */
	KDTLS_SHARE_RECORDS, /* decrypted application data and messages */
	KDTLS_SHARE_COUNT
};

/* What may exceed a full share, so that one user or peer cannot starve the others */
enum kdtls_charge_class {
	KDTLS_CHARGE_NORMAL, /* may not */
	KDTLS_CHARGE_FIRST, /* the first item of a queue; in a cgroup, only a small one */
	KDTLS_CHARGE_REQUESTED, /* the first item, of any size, while the owner is reading */
};

bool kdtls_share_charge(struct kdtls_pool *pool, enum kdtls_share share, unsigned int bytes,
			enum kdtls_charge_class kind);
void kdtls_share_uncharge(struct kdtls_pool *pool, enum kdtls_share share, unsigned int bytes);
void kdtls_pool_put(struct kdtls_pool *pool);
struct kdtls_pool *kdtls_pool_get(const struct sock *sk);
void kdtls_pool_init(void);
void kdtls_pool_destroy(void);

static inline bool kdtls_pool_charge(struct kdtls_pool *pool, unsigned int bytes, bool is_first)
{
	return kdtls_share_charge(pool, KDTLS_SHARE_PACKETS, bytes,
				  is_first ? KDTLS_CHARGE_FIRST : KDTLS_CHARGE_NORMAL);
}

static inline void kdtls_pool_uncharge(struct kdtls_pool *pool, unsigned int bytes)
{
	kdtls_share_uncharge(pool, KDTLS_SHARE_PACKETS, bytes);
}

/* Charges a worker's allocations to the socket's cgroup. Undo it with set_active_memcg(result). */
static inline struct mem_cgroup *kdtls_memcg_enter(const struct sock *sk)
{
	return set_active_memcg(sk->sk_memcg);
}

#endif /* _KDTLS_BASE_MEMORY_H */
