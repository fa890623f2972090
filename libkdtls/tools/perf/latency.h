/* SPDX-License-Identifier: MIT */
/* Percentiles of any number of times, to within 1%, in a fixed space. */
#ifndef KDTLS_PERF_LATENCY_H
#define KDTLS_PERF_LATENCY_H

#include <stdint.h>

/* Each doubling of the time has 2 to the power of this many buckets. */
#define LATENCY_PRECISION 7

/* All zero is empty. Times are in microseconds. */
struct latency {
	uint64_t samples;
	uint32_t least;
	uint32_t most;
	uint32_t buckets[(32 - LATENCY_PRECISION + 1) << LATENCY_PRECISION];
};

void latency_add(struct latency *latency, uint32_t time);
/* The least time that @percent of the samples do not exceed. There must be a sample. */
uint32_t latency_percentile(const struct latency *latency, unsigned int percent);

#endif /* KDTLS_PERF_LATENCY_H */
