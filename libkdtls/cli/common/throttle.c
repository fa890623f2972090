// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "common/mutex.h"
#include "common/throttle.h"

static pthread_mutex_t throttle_lock = PTHREAD_MUTEX_INITIALIZER;

static void refill(struct throttle *throttle, const struct throttle_limit *limit, int64_t now_ms)
{
	/* Threads read the clock before they take the lock, so the time can step back. */
	int64_t intervals = MAX(now_ms - throttle->refilled_at, 0) / limit->interval_ms;

	throttle->used -= MIN(throttle->used, intervals * limit->refill);
	if (throttle->used)
		throttle->refilled_at += intervals * limit->interval_ms;
	else
		throttle->refilled_at = now_ms;
}

bool throttle_allow(struct throttle *throttle, const struct throttle_limit *limit, int64_t now_ms,
		    unsigned long *suppressed)
{
	bool allowed;

	pthread_mutex_lock(&throttle_lock);
	refill(throttle, limit, now_ms);
	allowed = throttle->used < limit->burst;
	throttle->used += allowed;
	*suppressed = throttle->suppressed;
	throttle->suppressed = allowed ? 0 : throttle->suppressed + 1;
	pthread_mutex_unlock(&throttle_lock);
	return allowed;
}
