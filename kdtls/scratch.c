// SPDX-License-Identifier: GPL-2.0-only
/*
 * A buffer a connection would dwarf the rest of an idle one, and allocating one a
 * call costs its zeroing. So each CPU keeps a spare, which its taker owns outright
 * and may sleep with.
 */
#include <linux/mm.h>
#include <linux/percpu.h>

#include "scratch.h"

static DEFINE_PER_CPU(u8 *, spare);

static void scratch_free(u8 *scratch)
{
	if (!scratch)
		return;
	memzero_explicit(scratch, KDTLS_SCRATCH_LEN);
	free_pages((unsigned long)scratch, get_order(KDTLS_SCRATCH_LEN));
}

u8 *kdtls_scratch_get(void)
{
	u8 *scratch = this_cpu_xchg(spare, NULL);

	if (likely(scratch))
		return scratch;
	return (u8 *)__get_free_pages(GFP_KERNEL | __GFP_COMP, get_order(KDTLS_SCRATCH_LEN));
}

void kdtls_scratch_put(u8 *scratch)
{
	u8 *surplus = this_cpu_xchg(spare, scratch);

	if (unlikely(surplus))
		scratch_free(surplus);
}

void kdtls_scratch_free_all(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		scratch_free(per_cpu(spare, cpu));
}
