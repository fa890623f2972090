/* SPDX-License-Identifier: MIT */
/* Sends and receives test data on a non-blocking socket, in each batching mode. */
#ifndef KDTLS_PERF_TRAFFIC_H
#define KDTLS_PERF_TRAFFIC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "perf/wire.h"

/* Returns the largest data record that @fd can send in the mode @batch. */
uint64_t traffic_size_limit(int fd, enum batching batch);

/*
 * Sends up to @count data records, numbered from @first on; at most BATCH_RECORDS.
 * Returns how many, or -1 with errno set if none.
 */
int traffic_send(int fd, const struct test_params *params, uint64_t first, unsigned int count);

/* Whether a send that failed with @errnum dropped its records, as a firewall or no route does. */
bool traffic_is_loss(int errnum);
/* Returns how many of @count records such a failure of traffic_send() has dropped. */
unsigned int traffic_lost(const struct test_params *params, unsigned int count);

/* Returns false, with errno set, if @fd cannot receive in the mode @batch. */
bool traffic_prepare(int fd, enum batching batch);

typedef void record_fn(void *arg, const void *record, size_t len);

/*
 * Makes one system call, and gives each record to @handler. Returns their number, 0 after
 * close_notify, or -1.
 */
int traffic_receive(int fd, enum batching batch, record_fn *handler, void *arg);

#endif /* KDTLS_PERF_TRAFFIC_H */
