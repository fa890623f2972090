/* SPDX-License-Identifier: MIT */
/* What kdtls perf prints, as text or as JSON. */
#ifndef KDTLS_PERF_REPORT_H
#define KDTLS_PERF_REPORT_H

#include <stdint.h>

#include "perf/test.h"

void report_start(const struct test *test);
/* Prints the interval from the previous report to the time @until. */
void report_interval(const struct test *test, int64_t until);
void report_summary(const struct test *test);
void report_no_result(const struct test *test, const char *why);

#endif /* KDTLS_PERF_REPORT_H */
