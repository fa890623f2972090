// SPDX-License-Identifier: GPL-2.0-only
/*
 * The buffer for the plaintext of records. One for each connection would be many times the
 * size of an idle socket, and one for each call would have to be zeroed. So each CPU caches
 * one; the task that takes it owns it, and may sleep. The direct path, which may interrupt that
 * task, has a second.
 */
#include <linux/mm.h>

#include "base/scratch.h"

DEFINE_PER_CPU(u8 *, kdtls_spare_scratch);
DEFINE_PER_CPU(u8 *, kdtls_direct_scratch);

u8 *kdtls_scratch_alloc(gfp_t gfp)
{
	return (u8 *)__get_free_pages(gfp | __GFP_COMP, get_order(KDTLS_SCRATCH_LEN));
}

void kdtls_scratch_free(u8 *scratch)
{
	if (!scratch)
		return;
	memzero_explicit(scratch, KDTLS_SCRATCH_LEN);
	free_pages((unsigned long)scratch, get_order(KDTLS_SCRATCH_LEN));
}

void kdtls_scratch_free_all(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		kdtls_scratch_free(per_cpu(kdtls_spare_scratch, cpu));
		kdtls_scratch_free(per_cpu(kdtls_direct_scratch, cpu));
	}
}
