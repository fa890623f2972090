// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

#include <kdtls.h>

#include "log.h"
#include "thread.h"

#define MAX_LINE 1024
/* A user gets a burst of lines, and then one in each interval. */
#define BURST 30
#define INTERVAL_MS 1000
/* Users whose numbers differ by a multiple of this share a throttle. */
#define THROTTLES 61

/* @paid_until is when the lines so far would have ended, at one in each interval. */
struct throttle {
	int64_t paid_until;
	unsigned long withheld;
};

static pthread_mutex_t throttles_lock = PTHREAD_MUTEX_INITIALIZER;
static struct throttle throttles[THROTTLES];

int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static __printf(2, 0) void print(const char *prefix, const char *fmt, va_list args)
{
	char raw[MAX_LINE], line[MAX_LINE];
	int len = vsnprintf(raw, sizeof(raw), fmt, args);

	kdtls_escape(line, sizeof(line), raw, MIN((size_t)len, sizeof(raw) - 1), NULL);
	fprintf(stderr, "kdtlsd: %s%s\n", prefix, line);
}

void log_always(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	print("", fmt, args);
	va_end(args);
}

static bool may_log(struct throttle *throttle, unsigned long *withheld)
{
	int64_t now = now_ms();
	bool allowed;

	pthread_mutex_lock(&throttles_lock);
	allowed = throttle->paid_until < now + BURST * INTERVAL_MS;
	*withheld = throttle->withheld++;
	if (allowed) {
		throttle->paid_until = MAX(throttle->paid_until, now) + INTERVAL_MS;
		throttle->withheld = 0;
	}
	pthread_mutex_unlock(&throttles_lock);
	return allowed;
}

void log_for(uid_t uid, const char *fmt, ...)
{
	unsigned long withheld;
	char prefix[64];
	va_list args;

	if (!may_log(&throttles[uid % THROTTLES], &withheld))
		return;
	if (withheld)
		snprintf(prefix, sizeof(prefix), "uid %u (%lu lines left out): ", uid, withheld);
	else
		snprintf(prefix, sizeof(prefix), "uid %u: ", uid);
	va_start(args, fmt);
	print(prefix, fmt, args);
	va_end(args);
}
