// SPDX-License-Identifier: GPL-2.0-only
#include <asm/neon.h>

void (*const begin)(struct user_fpsimd_state *) = kernel_neon_begin;
