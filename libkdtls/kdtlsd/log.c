// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include <kdtls.h>

#include "common/throttle.h"
#include "log.h"
#include "util/clock.h"

#define MAX_LINE 1024
/* Users whose uids differ by a multiple of this share a throttle. */
#define THROTTLES 61

static const struct throttle_limit user_limit = { .burst = 30, .refill = 1, .interval_ms = 1000 };
static struct throttle throttles[THROTTLES];

static __printf(2, 0) void print_line(const char *prefix, const char *fmt, va_list args)
{
	char raw[MAX_LINE], line[MAX_LINE];
	int len = vsnprintf(raw, sizeof(raw), fmt, args);

	kdtls_escape(line, sizeof(line), raw, MIN((size_t)len, sizeof(raw) - 1), NULL);
	fprintf(stderr, "kdtlsd: %s%s\n", prefix, line);
}

void log_message(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	print_line("", fmt, args);
	va_end(args);
}

void log_ratelimited(uid_t uid, const char *fmt, ...)
{
	unsigned long suppressed;
	char prefix[64];
	va_list args;

	if (!throttle_allow(&throttles[uid % THROTTLES], &user_limit, kdtls_now_ms(), &suppressed))
		return;
	if (suppressed)
		snprintf(prefix, sizeof(prefix), "uid %u (%lu lines left out): ", uid, suppressed);
	else
		snprintf(prefix, sizeof(prefix), "uid %u: ", uid);
	va_start(args, fmt);
	print_line(prefix, fmt, args);
	va_end(args);
}
