/* SPDX-License-Identifier: MIT */
/* Counts and reports the datagrams that a proxy cannot carry. */
#ifndef KDTLS_PROXY_DROPS_H
#define KDTLS_PROXY_DROPS_H

#include <stdint.h>

#include "common/throttle.h"

enum drop_cause {
	DROP_EMPTY,
	DROP_OVERSIZED,
	DROP_NO_ROOM,
	DROP_NO_CONNECTION,
	DROP_SOURCE,
	DROP_UNREACHABLE,
	DROP_CAUSES
};

/* Zeroed at the start. Each cause has its own limit on messages, so that none hides another. */
struct drops {
	uint64_t counts[DROP_CAUSES];
	struct throttle throttles[DROP_CAUSES];
};

/* The name of each cause in a status report */
extern const char *const drop_names[DROP_CAUSES];

/* Counts datagrams of the flow of @peer. The message includes @errnum, unless that is 0. */
void drops_add(struct drops *drops, enum drop_cause cause, uint64_t count, const char *peer,
	       int errnum);
/* Logs the totals, if there are any. */
void drops_summarize(const struct drops *drops);

#endif /* KDTLS_PROXY_DROPS_H */
