// SPDX-License-Identifier: GPL-2.0-only
/* A table makes a counter block in one instruction, where counting and swapping take three. */
#include <linux/build_bug.h>
#include <linux/stringify.h>

#include "crypto/aes/aes.h"

/* The text starts at counter 2, and a vector is up to four blocks. */
static_assert(KDTLS_AES_COUNTERS >= 2 + KDTLS_RUN_BYTES / KDTLS_AES_BLOCK + 4);

#define COUNT __stringify(KDTLS_AES_COUNTERS)

/* Unlike C, the assembler can count. */
__asm__(".pushsection .rodata\n"
	".balign 64\n"
	".globl kdtls_aes_counters\n"
	"kdtls_aes_counters:\n"
	".set .Lcounter, 0\n"
	".rept " COUNT "\n"
	".zero 14\n"
	".byte .Lcounter >> 8, .Lcounter & 255\n"
	".set .Lcounter, .Lcounter + 1\n"
	".endr\n"
	".popsection");
