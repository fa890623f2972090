/* SPDX-License-Identifier: GPL-2.0-only */
/* The operations of vec.h in AVX with AES-NI, and in AVX2 and AVX-512 with VAES. */
#ifndef _KDTLS_CRYPTO_AES_VEC_X86_H
#define _KDTLS_CRYPTO_AES_VEC_X86_H

/* Given the choice, clang stores a register to use a memory operand, and sparse wants an lvalue. */
#if defined(__clang__) || defined(__CHECKER__)
#define VEC_SOURCE "x"
#else
#define VEC_SOURCE "xm"
#endif

#if KDTLS_VEC_BITS == 512
#define VEC_XOR "vpxorq"
#define VEC_LANE "i32x4"
#else
#define VEC_XOR "vpxor"
#define VEC_LANE "i128"
#endif

#define VEC_ASM(text, ...)                                      \
	({                                                      \
		kdtls_vec __out;                                \
		asm volatile(text : "=x"(__out) : __VA_ARGS__); \
		__out;                                          \
	})
#define VEC_OP(insn, a, b) VEC_ASM(insn " %2, %1, %0", "x"(a), VEC_SOURCE(b))
#define VEC_ROUND(insn, a, b) VEC_ASM(insn " %2, %0, %0", "0"(a), VEC_SOURCE(b))

#define kdtls_vec_xor(a, b) VEC_OP(VEC_XOR, a, b)
#define kdtls_vec_shuffle(a, order) VEC_OP("vpshufb", a, order)
#define kdtls_vec_swap_halves(a) VEC_ASM("vpshufd $0x4e, %1, %0", "x"(a))
#define kdtls_vec_low_halves(a, b) VEC_OP("vpunpcklqdq", a, b)
#define kdtls_vec_high_halves(a, b) VEC_OP("vpunpckhqdq", a, b)
#define kdtls_vec_mul_low(a, b) VEC_OP("vpclmulqdq $0x00,", a, b)
#define kdtls_vec_mul_high(a, b) VEC_OP("vpclmulqdq $0x11,", a, b)

#define kdtls_vec_aes_first(x, key) kdtls_vec_xor(x, key)
#define kdtls_vec_aes_middle(x, key) VEC_ROUND("vaesenc", x, key)
#define kdtls_vec_aes_late(x, key) VEC_ROUND("vaesenc", x, key)
#define kdtls_vec_aes_last(x, key) VEC_ROUND("vaesenclast", x, key)
#define kdtls_vec_aes_substitute(x, key) kdtls_vec_aes_last(x, key)

#define kdtls_vec_load_half(from) VEC_ASM("vmovq %1, %x0", "m"(VEC_MEMORY(from, 8)))
#define kdtls_vec_from(low, high) \
	VEC_ASM("vmovq %1, %x0; vpinsrq $1, %2, %x0, %x0", "r"((u64)(low)), "r"((u64)(high)))

static __always_inline kdtls_vec kdtls_vec_mul_cross(kdtls_vec a, kdtls_vec b)
{
	kdtls_vec first = VEC_OP("vpclmulqdq $0x01,", a, b);

	return kdtls_vec_xor(first, VEC_OP("vpclmulqdq $0x10,", a, b));
}

static __always_inline void kdtls_vec_store_half(u8 *to, kdtls_vec v)
{
	asm volatile("vmovq %x1, %0" : "=m"(VEC_MEMORY(to, 8)) : "x"(v));
}

static __always_inline void kdtls_vec_store_two(u8 *to, kdtls_vec v)
{
	asm volatile("vpextrw $0, %x1, %0" : "=m"(VEC_MEMORY(to, 2)) : "x"(v));
}

static __always_inline bool kdtls_vec_block_is_zero(kdtls_vec v)
{
	bool is_zero;

	asm volatile("vptest %x1, %x1; setz %0" : "=q"(is_zero) : "x"(v) : "cc");
	return is_zero;
}

#if KDTLS_VEC_BITS > 128
#define kdtls_vec_splat(from) \
	VEC_ASM("vbroadcast" VEC_LANE " %1, %0", "m"(VEC_MEMORY(from, KDTLS_AES_BLOCK)))
#define kdtls_vec_load_block(from) \
	VEC_ASM("vmovdqu %1, %x0", "m"(VEC_MEMORY(from, KDTLS_AES_BLOCK)))

/* The lane is part of the instruction, and is a constant only once loops are unrolled. */
#define VEC_SWITCH(lane, first, second, third, fourth) \
	do {                                           \
		switch (lane) {                        \
		case 0:                                \
			first;                         \
			break;                         \
		case 1:                                \
			second;                        \
			break;                         \
		case 2:                                \
			third;                         \
			break;                         \
		default:                               \
			fourth;                        \
		}                                      \
	} while (0)

static __always_inline kdtls_vec kdtls_vec_get_lane(kdtls_vec v, int lane)
{
#define GET(n) (v = VEC_ASM("vextract" VEC_LANE " " n ", %1, %x0", "x"(v)))
	VEC_SWITCH(lane, (void)v, GET("$1"), GET("$2"), GET("$3"));
	return v;
}

static __always_inline kdtls_vec kdtls_vec_set_lane(kdtls_vec v, int lane, kdtls_vec block)
{
#define SET(n) (v = VEC_ASM("vinsert" VEC_LANE " " n ", %x2, %1, %0", "x"(v), "x"(block)))
	VEC_SWITCH(lane, v = block, SET("$1"), SET("$2"), SET("$3"));
	return v;
}

static __always_inline kdtls_vec kdtls_vec_load_lane(kdtls_vec v, int lane, const void *from)
{
#define LOAD(n)                                                       \
	(v = VEC_ASM("vinsert" VEC_LANE " " n ", %2, %1, %0", "x"(v), \
		     "m"(VEC_MEMORY(from, KDTLS_AES_BLOCK))))
	VEC_SWITCH(lane, v = kdtls_vec_load_block(from), LOAD("$1"), LOAD("$2"), LOAD("$3"));
	return v;
}

static __always_inline void kdtls_vec_store_lane(u8 *to, kdtls_vec v, int lane)
{
#define STORE_WITH(text) ({ asm volatile(text : "=m"(VEC_MEMORY(to, KDTLS_AES_BLOCK)) : "x"(v)); })
#define STORE(n) STORE_WITH("vextract" VEC_LANE " " n ", %1, %0")
	VEC_SWITCH(lane, STORE_WITH("vmovdqu %x1, %0"), STORE("$1"), STORE("$2"), STORE("$3"));
}
#endif

/* Multiplies the low halves, and the high halves, of each lane of @a and of the block at @from. */
static __always_inline void kdtls_vec_mul_halves(kdtls_vec a, const u8 *from, kdtls_vec *low,
						 kdtls_vec *high)
{
#if KDTLS_VEC_BITS > 128
	kdtls_vec b = kdtls_vec_splat(from);

	*low = kdtls_vec_mul_low(a, b);
	*high = kdtls_vec_mul_high(a, b);
#else
	*low = VEC_ASM("vpclmulqdq $0x00, %2, %1, %0", "x"(a), "m"(VEC_MEMORY(from, 16)));
	*high = VEC_ASM("vpclmulqdq $0x11, %2, %1, %0", "x"(a), "m"(VEC_MEMORY(from, 16)));
#endif
}

/* Zeroes every vector register, and returns the stack pointer. */
static __always_inline void *kdtls_vec_leave(void)
{
	register unsigned long stack_pointer asm("rsp");
	void *stack;

#if KDTLS_VEC_BITS == 512
	asm volatile(".irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n"
		     "vpxorq %%xmm\\n, %%xmm\\n, %%xmm\\n\n"
		     ".endr"
		     :
		     :
		     : "memory", "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22",
		       "xmm23", "xmm24", "xmm25", "xmm26", "xmm27", "xmm28", "xmm29", "xmm30",
		       "xmm31");
#endif
	/* The stack pointer is an operand so that this runs inside the frame. */
	asm volatile("vzeroall; mov %%rsp, %0"
		     : "=r"(stack), "+r"(stack_pointer)
		     :
		     : "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
		       "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
	return stack;
}

#endif /* _KDTLS_CRYPTO_AES_VEC_X86_H */
