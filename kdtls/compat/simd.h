/* SPDX-License-Identifier: GPL-2.0-only */
/* The CPU's vector registers. A section that uses them also disables preemption. */
#ifndef _KDTLS_COMPAT_SIMD_H
#define _KDTLS_COMPAT_SIMD_H

#include <linux/bottom_half.h>
#include <linux/percpu.h>
#include <linux/preempt.h>

#include "probed.h"

/* The widest vectors that have AES and carry-less multiplication, or 0 */
unsigned int kdtls_simd_aes_bits(void);

#ifdef KDTLS_HAVE_VECTOR_AES
#include <asm/simd.h>

/* False in a softirq that has interrupted another section, on the kernels that allow that */
#define kdtls_simd_usable() may_use_simd()
#else
#define kdtls_simd_usable() true
#endif

#if defined(KDTLS_HAVE_VECTOR_AES) && defined(CONFIG_X86)
#include <asm/fpu/api.h>

static __always_inline void kdtls_simd_begin(void)
{
	/* Integer instructions need no control register to be set. */
	kernel_fpu_begin_mask(0);
}

static __always_inline void kdtls_simd_end(void)
{
	kernel_fpu_end();
}
#elif defined(KDTLS_HAVE_VECTOR_AES)
#include <asm/neon.h>

#ifdef KDTLS_HAVE_NEON_STATE
DECLARE_PER_CPU(struct user_fpsimd_state, kdtls_neon_state);
#define KDTLS_NEON_STATE this_cpu_ptr(&kdtls_neon_state)
#else
#define KDTLS_NEON_STATE
#endif

/* A softirq that used NEON would save our round keys in the task, where nothing wipes them. */
static __always_inline void kdtls_simd_begin(void)
{
	local_bh_disable();
	preempt_disable();
	kernel_neon_begin(KDTLS_NEON_STATE);
}

static __always_inline void kdtls_simd_end(void)
{
	kernel_neon_end(KDTLS_NEON_STATE);
	preempt_enable();
	local_bh_enable();
}
#else
static inline void kdtls_simd_begin(void)
{
}

static inline void kdtls_simd_end(void)
{
}
#endif

#endif /* _KDTLS_COMPAT_SIMD_H */
