// SPDX-License-Identifier: MIT
/* The kernel uses XSAVES and XRSTORS, of which these are the unprivileged forms. */
#include <cpuid.h>

#include "model.h"

/* x87, SSE, AVX and AVX-512, as far as the CPU has them */
#define COMPONENTS 0xe7
#define XSAVE_LEAF 0xd

static uint8_t area[4096] __attribute__((aligned(64)));
static bool has_xsavec;

static __attribute__((constructor)) void find_xsavec(void)
{
	unsigned int features, unused;

	has_xsavec = __get_cpuid_count(XSAVE_LEAF, 1, &features, &unused, &unused, &unused) &&
		     features & bit_XSAVEC;
}

void fpu_save(void)
{
	if (has_xsavec)
		asm volatile("xsavec64 %0" : "+m"(area) : "a"(COMPONENTS), "d"(0));
	else
		asm volatile("xsave64 %0" : "+m"(area) : "a"(COMPONENTS), "d"(0));
}

/* No vector register holds anything of the caller's across a call. */
void fpu_restore(void)
{
	asm volatile("xrstor64 %0" : : "m"(area), "a"(COMPONENTS), "d"(0));
}
