/* SPDX-License-Identifier: MIT */
/* The guest signals the profiler with no-op instructions that no compiler emits. */
#ifndef BENCH_MARKS_H
#define BENCH_MARKS_H

/* The displacement of "nopl disp32(%rax)" */
#define MARK_BEGIN 0x6b647400
#define MARK_ROUND 0x6b647401
/* What runs between these two is left out. Both must be in one function. */
#define MARK_PAUSE 0x6b647402
#define MARK_RESUME 0x6b647403
#define MARK_END 0x6b647404

static inline __attribute__((always_inline)) void mark(int which __attribute__((unused)))
{
#ifdef __x86_64__
	asm volatile("nopl %c0(%%rax)" : : "i"(which) : "memory");
#endif
}

#endif
