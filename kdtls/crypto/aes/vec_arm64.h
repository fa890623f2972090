/* SPDX-License-Identifier: GPL-2.0-only */
/* The operations of vec.h in arm64's cryptographic extension. */
#ifndef _KDTLS_CRYPTO_AES_VEC_ARM64_H
#define _KDTLS_CRYPTO_AES_VEC_ARM64_H

/* Some kernels tell the assembler their own architecture, whatever the compiler's is. */
#define VEC_ASM(text, ...)                                                                 \
	({                                                                                 \
		kdtls_vec __out;                                                           \
		asm volatile(".arch_extension crypto\n" text : "=w"(__out) : __VA_ARGS__); \
		__out;                                                                     \
	})
#define VEC_OP(text, a, b) VEC_ASM(text, "w"(a), "w"(b))

#define kdtls_vec_xor(a, b) VEC_OP("eor %0.16b, %1.16b, %2.16b", a, b)
#define kdtls_vec_shuffle(a, order) VEC_OP("tbl %0.16b, {%1.16b}, %2.16b", a, order)
#define kdtls_vec_swap_halves(a) VEC_ASM("ext %0.16b, %1.16b, %1.16b, #8", "w"(a))
#define kdtls_vec_low_halves(a, b) VEC_OP("zip1 %0.2d, %1.2d, %2.2d", a, b)
#define kdtls_vec_high_halves(a, b) VEC_OP("zip2 %0.2d, %1.2d, %2.2d", a, b)
#define kdtls_vec_mul_low(a, b) VEC_OP("pmull %0.1q, %1.1d, %2.1d", a, b)
#define kdtls_vec_mul_high(a, b) VEC_OP("pmull2 %0.1q, %1.2d, %2.2d", a, b)

/* Here a round begins with its key, where on x86 it ends with it. */
#define kdtls_vec_aes_first(x, key) kdtls_vec_aes_middle(x, key)
#define kdtls_vec_aes_middle(x, key) \
	VEC_ASM("aese %0.16b, %2.16b; aesmc %0.16b, %0.16b", "0"(x), "w"(key))
#define kdtls_vec_aes_late(x, key) VEC_ASM("aese %0.16b, %2.16b", "0"(x), "w"(key))
#define kdtls_vec_aes_last(x, key) kdtls_vec_xor(x, key)

#define kdtls_vec_load_half(from) VEC_ASM("ldr %d0, %1", "Q"(VEC_MEMORY(from, 8)))
#define kdtls_vec_from(low, high) \
	VEC_ASM("fmov %d0, %1; mov %0.d[1], %2", "r"((u64)(low)), "r"((u64)(high)))

static __always_inline kdtls_vec kdtls_vec_aes_substitute(kdtls_vec x, kdtls_vec key)
{
	return kdtls_vec_xor(kdtls_vec_aes_late(x, kdtls_vec_zero()), key);
}

static __always_inline kdtls_vec kdtls_vec_mul_cross(kdtls_vec a, kdtls_vec b)
{
	b = kdtls_vec_swap_halves(b);
	return kdtls_vec_xor(kdtls_vec_mul_low(a, b), kdtls_vec_mul_high(a, b));
}

static __always_inline void kdtls_vec_mul_halves(kdtls_vec a, const u8 *from, kdtls_vec *low,
						 kdtls_vec *high)
{
	kdtls_vec b = kdtls_vec_load(from);

	*low = kdtls_vec_mul_low(a, b);
	*high = kdtls_vec_mul_high(a, b);
}

static __always_inline void kdtls_vec_store_half(u8 *to, kdtls_vec v)
{
	asm volatile("str %d1, %0" : "=Q"(VEC_MEMORY(to, 8)) : "w"(v));
}

static __always_inline void kdtls_vec_store_two(u8 *to, kdtls_vec v)
{
	asm volatile("str %h1, %0" : "=Q"(VEC_MEMORY(to, 2)) : "w"(v));
}

static __always_inline bool kdtls_vec_block_is_zero(kdtls_vec v)
{
	u32 all_zero;

	asm volatile("cmeq %1.4s, %1.4s, #0; uminv %s1, %1.4s; fmov %w0, %s1"
		     : "=r"(all_zero), "+w"(v));
	return all_zero;
}

static __always_inline void *kdtls_vec_leave(void)
{
	void *stack;

	/* The compiler saves v8 to v15, so this runs inside the frame. */
	asm volatile(".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
		     "movi v\\n\\().16b, #0\n"
		     ".endr\n"
		     ".irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n"
		     "movi v\\n\\().16b, #0\n"
		     ".endr\n"
		     "mov %0, sp"
		     : "=r"(stack)
		     :
		     : "memory", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10",
		       "v11", "v12", "v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21",
		       "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31");
	return stack;
}

#endif /* _KDTLS_CRYPTO_AES_VEC_ARM64_H */
