/* SPDX-License-Identifier: MIT */
/* The datagrams of a flow that wait for its handshake, or for room in its send buffer. */
#ifndef KDTLS_PROXY_BACKLOG_H
#define KDTLS_PROXY_BACKLOG_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

#include "common/batch.h"

struct waiting_datagram;

/* Empty when zeroed. Main thread only, since all backlogs share one limit. */
struct backlog {
	struct waiting_datagram *first;
	struct waiting_datagram *last;
	unsigned int count;
	size_t bytes;
};

/* Copies @datagram to the end. Returns false at a limit, or without memory. */
bool backlog_add(struct backlog *backlog, const struct iovec *datagram);
/* Points @datagrams at the oldest ones, and returns how many those are. */
unsigned int backlog_peek(const struct backlog *backlog, struct iovec datagrams[BATCH_RECORDS]);
/* Frees the @count oldest. */
void backlog_remove(struct backlog *backlog, unsigned int count);

#endif /* KDTLS_PROXY_BACKLOG_H */
