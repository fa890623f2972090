/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_BASE_SCRATCH_H
#define _KDTLS_BASE_SCRATCH_H

#include <linux/percpu.h>
#include <linux/sizes.h>
#include <linux/types.h>

#define KDTLS_SCRATCH_LEN SZ_32K

DECLARE_PER_CPU(u8 *, kdtls_spare_scratch);
DECLARE_PER_CPU(u8 *, kdtls_direct_scratch);

u8 *kdtls_scratch_alloc(gfp_t gfp);
void kdtls_scratch_free(u8 *scratch);
void kdtls_scratch_free_all(void);

/* The buffer is one compound page. */
static __always_inline u8 *kdtls_scratch_take(u8 *__percpu *cache, gfp_t gfp)
{
	u8 *scratch = this_cpu_xchg(*cache, NULL);

	return likely(scratch) ? scratch : kdtls_scratch_alloc(gfp);
}

static __always_inline void kdtls_scratch_return(u8 *__percpu *cache, u8 *scratch)
{
	u8 *surplus = this_cpu_xchg(*cache, scratch);

	if (unlikely(surplus))
		kdtls_scratch_free(surplus);
}

static inline u8 *kdtls_scratch_get(gfp_t gfp)
{
	return kdtls_scratch_take(&kdtls_spare_scratch, gfp);
}

static inline void kdtls_scratch_put(u8 *scratch)
{
	kdtls_scratch_return(&kdtls_spare_scratch, scratch);
}

#endif /* _KDTLS_BASE_SCRATCH_H */
