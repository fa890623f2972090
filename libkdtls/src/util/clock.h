/* SPDX-License-Identifier: MIT */
/* The monotonic clock, on which all deadlines are measured. */
#ifndef LIBKDTLS_UTIL_CLOCK_H
#define LIBKDTLS_UTIL_CLOCK_H

#include <stdint.h>

int64_t kdtls_now_us(void);
int64_t kdtls_now_ms(void);

#endif /* LIBKDTLS_UTIL_CLOCK_H */
