/* SPDX-License-Identifier: MIT */
/* kdtls perf. It returns the exit status. */
#ifndef KDTLS_PERF_PERF_H
#define KDTLS_PERF_PERF_H

#include "common/arguments.h"

int run_perf(const struct arguments *args);

#endif /* KDTLS_PERF_PERF_H */
