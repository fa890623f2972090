/* SPDX-License-Identifier: MIT */
/* Moving records through a non-blocking socket, in each way of batching. */
#ifndef KDTLS_PERF_TRAFFIC_H
#define KDTLS_PERF_TRAFFIC_H

#include "wire.h"

#define BATCH_RECORDS 64

/* The largest data record that @fd can send in this way. */
uint64_t traffic_size_limit(int fd, enum batching batch);

/*
 * Sends up to @count data records, numbered from @first on; at most BATCH_RECORDS.
 * Returns how many, or -1 with errno set if none.
 */
int traffic_send(int fd, const struct plan *plan, uint64_t first, unsigned int count);

/* Whether a send that failed so has cost its records, as on a firewall's refusal or no route. */
bool traffic_is_loss(int errnum);
/* How many of @count records such a failure of traffic_send() has cost. */
unsigned int traffic_lost(const struct plan *plan, unsigned int count);

/* Returns false, with errno set, if @fd cannot receive in this way. */
bool traffic_prepare(int fd, enum batching batch);

typedef void record_fn(void *arg, const void *record, size_t len);

/* Makes one call, and passes on each record. Returns how many, 0 after close_notify, or -1. */
int traffic_receive(int fd, enum batching batch, record_fn *take, void *arg);

#endif /* KDTLS_PERF_TRAFFIC_H */
