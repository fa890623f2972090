/* SPDX-License-Identifier: MIT */
/* From a test's counts to the figures that are printed. */
#ifndef KDTLS_PERF_FIGURES_H
#define KDTLS_PERF_FIGURES_H

#include "test.h"

/**
 * struct flow - the data of one direction, over some time
 * @exists: whether the test has that direction
 * @sent: records
 * @records: those that arrived
 * @lost: records
 * @reordered: records that came after a later one
 * @overruns: what the receiving socket had no room for
 * @loss_percent: of the records that were received or lost
 * @records_per_second: of @records
 * @bits_per_second: of their content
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
struct load {
	double process;
	double host;
};

/*
 * @seconds is from the start to the end of the time that they are about. @offered is an
 * interval's @tx with the rates of what was sent, since word of what arrived comes late.
 */
struct figures {
	double seconds;
	struct flow tx;
	struct flow offered;
	struct flow rx;
	struct load load;
	const struct latency *round_trips;
};

struct figures figures_of_interval(const struct test *test, int64_t until);
/* The flows are the same at both ends. */
struct figures figures_of_test(const struct test *test);
struct load load_of(struct usage usage);

#endif /* KDTLS_PERF_FIGURES_H */
