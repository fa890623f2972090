/* SPDX-License-Identifier: MIT */
/* Measuring CPU time. */
#ifndef KDTLS_PERF_USAGE_H
#define KDTLS_PERF_USAGE_H

#include "wire.h"

/* Each time counts from a start of its own. The host's is 0 without /proc. */
struct usage usage_now(void);
struct usage usage_between(const struct usage *start, const struct usage *end);

#endif /* KDTLS_PERF_USAGE_H */
