/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The direct path: a device's lone packet is encrypted or decrypted where it arrives, with BHs off,
 * and not by a worker. That context cannot take tx.lock or rx.lock. So a worker that has nothing
 * left to do lends its side of the socket to the direct path before it unlocks, and whoever takes
 * the mutex next reclaims it. Holding the lock here while the side is lent is as good as holding
 * the mutex, except that nothing may sleep.
 */
#ifndef _KDTLS_BASE_DIRECT_H
#define _KDTLS_BASE_DIRECT_H

#include <linux/skbuff.h>
#include <linux/spinlock.h>

/* The longest packet for the direct path. With its headers it fits a page. */
#define KDTLS_DIRECT_LEN 2048

/**
 * struct kdtls_direct - the direct path's access to one side of a socket
 * @lock: (BH) the direct path only tries it, so it may be re-entered from the network stack
 * @busy: the direct path holds @lock. Without CONFIG_SMP, trying a spinlock never fails
 * @lent: written under @lock, and set only by the holder of the side's mutex
 */
struct kdtls_direct {
	spinlock_t lock; /* outside any lock that sending or delivering a packet takes */
	bool busy;
	bool lent;
};

/* @side is a struct kdtls_rx or kdtls_tx. */
#define kdtls_assert_owned(side)                                                                \
	do {                                                                                    \
		typeof(side) __side __maybe_unused = (side);                                    \
		lockdep_assert(lockdep_is_held(&__side->lock) ||                                \
			       (lockdep_is_held(&__side->direct.lock) && __side->direct.lent)); \
	} while (0)

void kdtls_direct_set_lent(struct kdtls_direct *direct, bool lent);
bool kdtls_direct_begin(struct kdtls_direct *direct);
struct sk_buff *kdtls_direct_alloc_skb(unsigned int headroom, unsigned int len);

static inline void kdtls_direct_end(struct kdtls_direct *direct)
{
	/* Sparse cannot follow a lock that kdtls_direct_begin() may or may not return with. */
	__acquire(&direct->lock);
	direct->busy = false;
	spin_unlock(&direct->lock);
}

/* Waits for the direct path to finish, and keeps it out. */
static inline void kdtls_direct_reclaim(struct kdtls_direct *direct)
{
	/* Pairs with kdtls_direct_set_lent(). */
	if (unlikely(smp_load_acquire(&direct->lent)))
		kdtls_direct_set_lent(direct, false);
}

/* For the side's owner: whether it is the direct path. */
static inline bool kdtls_is_direct(const struct kdtls_direct *direct)
{
	return READ_ONCE(direct->lent);
}

#endif /* _KDTLS_BASE_DIRECT_H */
