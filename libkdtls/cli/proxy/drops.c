// SPDX-License-Identifier: MIT
#include <err.h>
#include <inttypes.h>
#include <string.h>

#include "proxy/drops.h"
#include "util/clock.h"

const char *const drop_names[DROP_CAUSES] = {
	[DROP_EMPTY] = "empty",	       [DROP_OVERSIZED] = "oversized",
	[DROP_NO_ROOM] = "no_room",    [DROP_NO_CONNECTION] = "no_connection",
	[DROP_SOURCE] = "not_allowed", [DROP_UNREACHABLE] = "unreachable",
};

static const char *const explanations[DROP_CAUSES] = {
	[DROP_EMPTY] = "an empty datagram cannot be carried",
	[DROP_OVERSIZED] =
		"a datagram is too large for a record (16384 bytes, or the peer's limit)",
	[DROP_NO_ROOM] = "a queue or buffer is full",
	[DROP_NO_CONNECTION] = "there is no connection",
	[DROP_SOURCE] = "the source is not allowed (see --source), or has sent to a group",
	[DROP_UNREACHABLE] = "the destination cannot be reached",
};

void drops_add(struct drops *drops, enum drop_cause cause, uint64_t count, const char *peer,
	       int errnum)
{
	static const struct throttle_limit limit = { .burst = 3,
						     .refill = 1,
						     .interval_ms = 10000 };
	unsigned long suppressed;

	drops->counts[cause] += count;
	if (count && throttle_allow(&drops->throttles[cause], &limit, kdtls_now_ms(), &suppressed))
		warnx("%s: dropped %" PRIu64 " (%" PRIu64 " so far), as %s%s%s", peer, count,
		      drops->counts[cause], explanations[cause], errnum ? ": " : "",
		      errnum ? strerror(errnum) : "");
}

void drops_summarize(const struct drops *drops)
{
	for (int cause = 0; cause < DROP_CAUSES; cause++) {
		if (drops->counts[cause])
			warnx("dropped %" PRIu64 " in all, as %s", drops->counts[cause],
			      explanations[cause]);
	}
}
