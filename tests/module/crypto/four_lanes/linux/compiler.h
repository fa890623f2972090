/* SPDX-License-Identifier: MIT */
/* What the vector code takes from the kernel's header of this name. */
#ifndef TESTS_FOUR_LANES_COMPILER_H
#define TESTS_FOUR_LANES_COMPILER_H

#include <kdtls_env.h>

#define __aligned(bytes) __attribute__((__aligned__(bytes)))
#define for_each_unrolled for
#define likely(condition) (condition)
#define unlikely(condition) (condition)

#endif /* TESTS_FOUR_LANES_COMPILER_H */
