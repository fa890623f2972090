// SPDX-License-Identifier: MIT
/* What Kbuild's objects need from a process. */
#include "vector.h"

#ifdef __x86_64__
#include <cpuid.h>

/* The kernel patches these calls away, or to its mitigation. */
__asm__(".pushsection .text\n"
	".globl __fentry__, __x86_return_thunk\n"
	"__fentry__: __x86_return_thunk: ret\n"
	".popsection");

unsigned int vector_bits(void)
{
	unsigned int eax, ebx, ecx, edx;

	if (!__builtin_cpu_supports("aes") || !__builtin_cpu_supports("pclmul") ||
	    !__builtin_cpu_supports("avx"))
		return 0;
#ifdef EMULATED_BITS
	return EMULATED_BITS;
#endif
	if (!__builtin_cpu_supports("avx2") || !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) ||
	    !(ecx & bit_VAES) || !(ecx & bit_VPCLMULQDQ))
		return 128;
	return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") ? 512 : 256;
}
#else
#include <sys/auxv.h>

unsigned int vector_bits(void)
{
	unsigned long features = getauxval(AT_HWCAP);

	return features & HWCAP_AES && features & HWCAP_PMULL ? 128 : 0;
}
#endif
