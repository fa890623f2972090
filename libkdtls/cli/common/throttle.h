/* SPDX-License-Identifier: MIT */
/* A token bucket that limits the rate of log messages. kdtlsd uses it too. */
#ifndef KDTLS_COMMON_THROTTLE_H
#define KDTLS_COMMON_THROTTLE_H

#include <stdbool.h>
#include <stdint.h>

/* Allows @burst messages at once, and @refill more after each @interval_ms. */
struct throttle_limit {
	unsigned int burst;
	unsigned int refill;
	int64_t interval_ms;
};

/**
 * struct throttle - one bucket, which is full when zeroed; a lock in throttle.c covers all buckets
 * @used: tokens taken and not yet refilled
 * @refilled_at: when the current interval began, in milliseconds
 * @suppressed: messages refused since the last one that was allowed
 */
struct throttle {
	unsigned int used;
	int64_t refilled_at;
	unsigned long suppressed;
};

/*
 * Returns whether a message may be logged at the monotonic time @now_ms. Either way, *@suppressed
 * is the number of messages refused in a row before this one. Any thread may call it.
 */
bool throttle_allow(struct throttle *throttle, const struct throttle_limit *limit, int64_t now_ms,
		    unsigned long *suppressed);

#endif /* KDTLS_COMMON_THROTTLE_H */
