// SPDX-License-Identifier: GPL-2.0-only
/* What the CPU's vector instructions can do. */
#include "compat/simd.h"

#if defined(KDTLS_HAVE_VECTOR_AES) && defined(CONFIG_X86)
#include <asm/processor.h>

/* Ice Lake and Tiger Lake lower their clock for 512-bit instructions, which slows other work. */
static bool kdtls_simd_slows_down(void)
{
#ifdef X86_FEATURE_PREFER_YMM
	return boot_cpu_has(X86_FEATURE_PREFER_YMM);
#else
	static const u8 models[] = { 0x6a, 0x6c, 0x7d, 0x7e, 0x8c, 0x8d, 0x9d };

	return boot_cpu_data.x86_vendor == X86_VENDOR_INTEL && boot_cpu_data.x86 == 6 &&
	       memchr(models, boot_cpu_data.x86_model, sizeof(models));
#endif
}

unsigned int kdtls_simd_aes_bits(void)
{
	if (!boot_cpu_has(X86_FEATURE_AES) || !boot_cpu_has(X86_FEATURE_PCLMULQDQ) ||
	    !boot_cpu_has(X86_FEATURE_AVX) ||
	    !cpu_has_xfeatures(XFEATURE_MASK_SSE | XFEATURE_MASK_YMM, NULL))
		return 0;
	if (!boot_cpu_has(X86_FEATURE_AVX2) || !boot_cpu_has(X86_FEATURE_VAES) ||
	    !boot_cpu_has(X86_FEATURE_VPCLMULQDQ))
		return 128;
	if (!boot_cpu_has(X86_FEATURE_AVX512F) || !boot_cpu_has(X86_FEATURE_AVX512BW) ||
	    !boot_cpu_has(X86_FEATURE_AVX512VL) || !cpu_has_xfeatures(XFEATURE_MASK_AVX512, NULL) ||
	    kdtls_simd_slows_down())
		return 256;
	return 512;
}
#elif defined(KDTLS_HAVE_VECTOR_AES)
#include <linux/cpufeature.h>

#ifdef KDTLS_HAVE_NEON_STATE
DEFINE_PER_CPU(struct user_fpsimd_state, kdtls_neon_state);
#endif

unsigned int kdtls_simd_aes_bits(void)
{
	return cpu_have_named_feature(AES) && cpu_have_named_feature(PMULL) ? 128 : 0;
}
#else
unsigned int kdtls_simd_aes_bits(void)
{
	return 0;
}
#endif
