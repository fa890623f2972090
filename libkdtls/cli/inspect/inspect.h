/* SPDX-License-Identifier: MIT */
/* kdtls list, stats and suites. Each returns the exit status. */
#ifndef KDTLS_INSPECT_INSPECT_H
#define KDTLS_INSPECT_INSPECT_H

#include "common/arguments.h"

int run_list(const struct arguments *args);
int run_stats(const struct arguments *args);
int run_suites(const struct arguments *args);

#endif /* KDTLS_INSPECT_INSPECT_H */
