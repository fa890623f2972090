/* SPDX-License-Identifier: MIT */
/* Measuring CPU time. */
#ifndef KDTLS_PERF_CPU_USAGE_H
#define KDTLS_PERF_CPU_USAGE_H

#include "perf/wire.h"

/* Each time has its own origin, so only differences have meaning. host_us is 0 without /proc. */
struct cpu_usage cpu_usage_now(void);
struct cpu_usage cpu_usage_between(const struct cpu_usage *start, const struct cpu_usage *end);

#endif /* KDTLS_PERF_CPU_USAGE_H */
