// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "perf/latency.h"

#define STEPS (1U << LATENCY_PRECISION)

static unsigned int bucket_of(uint32_t time)
{
	unsigned int shift = 0;

	while (time >> shift >= 2 * STEPS)
		shift++;
	return shift * STEPS + (time >> shift);
}

static uint32_t bucket_max(unsigned int bucket)
{
	unsigned int shift = bucket < STEPS ? 0 : bucket / STEPS - 1;

	return ((uint64_t)(bucket - shift * STEPS + 1) << shift) - 1;
}

void latency_add(struct latency *latency, uint32_t time)
{
	latency->min = latency->samples ? MIN(latency->min, time) : time;
	latency->max = MAX(latency->max, time);
	latency->buckets[bucket_of(time)]++;
	latency->samples++;
}

uint32_t latency_percentile(const struct latency *latency, unsigned int percent)
{
	uint64_t rank = (latency->samples * percent + 99) / 100, seen = 0;

	if (!rank)
		return latency->min;
	for (unsigned int bucket = 0; bucket < bucket_of(latency->max); bucket++) {
		seen += latency->buckets[bucket];
		if (seen >= rank)
			return bucket_max(bucket);
	}
	return latency->max;
}
