/* SPDX-License-Identifier: MIT */
/* Computes the reported rates and losses from a test's counters. */
#ifndef KDTLS_PERF_METRICS_H
#define KDTLS_PERF_METRICS_H

#include <stdbool.h>
#include <stdint.h>

#include "perf/latency.h"
#include "perf/test.h"
#include "perf/wire.h"

/**
 * struct flow - the data of one direction during an interval or a whole test
 * @exists: whether the test has that direction
 * @sent: records sent
 * @records: records received
 * @lost: records lost
 * @reordered: records that arrived after a later one
 * @overruns: packets and records dropped because the receive buffer was full
 * @loss_percent: @lost as a share of the records received or lost
 * @records_per_second: the rate of @records
 * @bits_per_second: the rate of their payload
 */
struct flow {
	bool exists;
	uint64_t sent;
	uint64_t records;
	uint64_t lost;
	uint64_t reordered;
	uint64_t overruns;
	double loss_percent;
	double records_per_second;
	double bits_per_second;
};

/* In percent of one CPU. */
struct cpu_load {
	double process;
	double host;
};

/*
 * @seconds runs from the start of the test to the end of the period. For an interval, @offered is
 * @tx with the sending rates, since the peer's report of what arrived lags behind.
 */
struct metrics {
	double seconds;
	struct flow tx;
	struct flow offered;
	struct flow rx;
	struct cpu_load load;
	const struct latency *rtt;
};

/* The same for --handshakes. @times has a sample for each handshake of the period. */
struct handshake_metrics {
	double seconds;
	double per_second;
	struct cpu_load load;
	const struct latency *times;
};

struct metrics metrics_of_interval(const struct test *test, int64_t until);
/* Both ends compute the same flows. */
struct metrics metrics_of_test(const struct test *test);
struct cpu_load cpu_load_of(struct cpu_usage usage);

#endif /* KDTLS_PERF_METRICS_H */
