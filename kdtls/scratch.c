// SPDX-License-Identifier: GPL-2.0-only
/*
 * A buffer a connection would dwarf the rest of an idle one, and allocating one a
 * call costs its zeroing. So each CPU keeps a spare, which its taker owns outright
 * and may sleep with.
 */
#include <linux/percpu.h>
#include <linux/slab.h>

#include "scratch.h"

static DEFINE_PER_CPU(u8 *, spare);

u8 *kdtls_scratch_get(void)
{
	return this_cpu_xchg(spare, NULL) ?: kmalloc(KDTLS_SCRATCH_LEN, GFP_KERNEL);
}

void kdtls_scratch_put(u8 *scratch)
{
	u8 *surplus = this_cpu_xchg(spare, scratch);

	if (unlikely(surplus))
		kfree_sensitive(surplus);
}

void kdtls_scratch_free_all(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		kfree_sensitive(per_cpu(spare, cpu));
}
