/* SPDX-License-Identifier: MIT */
/* Lines on standard error, made printable. Any thread may log. */
#ifndef KDTLSD_LOG_H
#define KDTLSD_LOG_H

#include <stdint.h>
#include <sys/types.h>

#define __printf(string, first) __attribute__((format(printf, string, first)))

/* For what neither users nor peers can cause. */
__printf(1, 2) void log_always(const char *fmt, ...);
/* Throttled for each user, so that one's flood does not hide another's failure. */
__printf(2, 3) void log_for(uid_t uid, const char *fmt, ...);

/* Monotonic milliseconds. */
int64_t now_ms(void);

#endif /* KDTLSD_LOG_H */
