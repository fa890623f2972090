/* SPDX-License-Identifier: MIT */
/* A fixed-size histogram that gives latency percentiles to within 1%. */
#ifndef KDTLS_PERF_LATENCY_H
#define KDTLS_PERF_LATENCY_H

#include <stdint.h>

/* Each power of two is divided into 2^LATENCY_PRECISION buckets. */
#define LATENCY_PRECISION 7

/* A zeroed histogram is empty. Times are in microseconds. */
struct latency {
	uint64_t samples;
	uint32_t min;
	uint32_t max;
	uint32_t buckets[(32 - LATENCY_PRECISION + 1) << LATENCY_PRECISION];
};

void latency_add(struct latency *latency, uint32_t time);
/* Returns the least time that @percent of the samples do not exceed. Needs at least one sample. */
uint32_t latency_percentile(const struct latency *latency, unsigned int percent);

#endif /* KDTLS_PERF_LATENCY_H */
