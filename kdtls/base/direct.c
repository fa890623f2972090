// SPDX-License-Identifier: GPL-2.0-only
/* Entering the direct path, and the memory of its packets. */
#include <linux/netdevice.h>

#include "base/direct.h"
#include "compat/simd.h"

/*
 * The most packets that one CPU takes directly in a jiffy. At a higher rate, workers do better:
 * they batch the packets, and run on other CPUs.
 */
#define JIFFY_PACKETS (250000 / HZ)
/* The ciphers need about 1 KiB of stack, so they are not run below a tall stack of devices. */
#define MAX_DEVICE_DEPTH 3

/**
 * struct kdtls_direct_rate - one CPU's use of the direct path; BHs off
 * @jiffy: when it was last used
 * @packets: in that jiffy
 */
struct kdtls_direct_rate {
	unsigned long jiffy;
	unsigned int packets;
};

static DEFINE_PER_CPU(struct kdtls_direct_rate, direct_rates);

void kdtls_direct_set_lent(struct kdtls_direct *direct, bool lent)
{
	spin_lock_bh(&direct->lock);
	/* Detaching reclaims without the mutex. Pairs with kdtls_direct_reclaim(). */
	smp_store_release(&direct->lent, lent);
	spin_unlock_bh(&direct->lock);
}

static bool kdtls_direct_rate_allows(void)
{
	struct kdtls_direct_rate *rate = this_cpu_ptr(&direct_rates);
	unsigned long now = jiffies;

	if (rate->jiffy != now)
		*rate = (struct kdtls_direct_rate){ .jiffy = now };
	return rate->packets++ < JIFFY_PACKETS;
}

/* Call with BHs off. Returns whether the caller owns the side, until kdtls_direct_end(). */
bool kdtls_direct_begin(struct kdtls_direct *direct)
{
	/* Interrupts are off under netpoll. */
	if (!READ_ONCE(direct->lent) || irqs_disabled() || !kdtls_simd_usable() ||
	    dev_recursion_level() > MAX_DEVICE_DEPTH || !kdtls_direct_rate_allows() ||
	    !spin_trylock(&direct->lock))
		return false;
	if (unlikely(!direct->lent || direct->busy)) {
		spin_unlock(&direct->lock);
		return false;
	}
	direct->busy = true;
	/* For sparse; see kdtls_direct_end(). */
	__release(&direct->lock);
	return true;
}

/* Returns an empty packet with room for @len bytes, or NULL. They are not zeroed. */
struct sk_buff *kdtls_direct_alloc_skb(unsigned int headroom, unsigned int len)
{
	unsigned int size = SKB_DATA_ALIGN(headroom + len) +
			    SKB_DATA_ALIGN(sizeof(struct skb_shared_info));
	void *head = size <= PAGE_SIZE ? napi_alloc_frag_align(size, SMP_CACHE_BYTES) : NULL;
	struct sk_buff *skb;

	if (unlikely(!head))
		return NULL;
	skb = napi_build_skb(head, size);
	if (unlikely(!skb)) {
		skb_free_frag(head);
		return NULL;
	}
	skb_reserve(skb, headroom);
	return skb;
}
