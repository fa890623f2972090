/* SPDX-License-Identifier: MIT */
/* What kdtls perf prints, as text or as JSON. */
#ifndef KDTLS_PERF_REPORT_H
#define KDTLS_PERF_REPORT_H

#include <stdint.h>

#include "perf/metrics.h"
#include "perf/test.h"

void report_start(const struct test *test);
/* Prints the interval from the previous report to the time @until. */
void report_interval(const struct test *test, int64_t until);
void report_summary(const struct test *test);
void report_failure(const struct perf_options *options, const char *peer, const char *why);

void report_handshakes_start(const struct perf_options *options, const char *peer,
			     const struct kdtls_session *session);
void report_handshakes_interval(const struct perf_options *options, const char *peer,
				const struct handshake_metrics *metrics);
void report_handshakes_summary(const struct perf_options *options, const char *peer,
			       const struct handshake_metrics *metrics);

#endif /* KDTLS_PERF_REPORT_H */
