/* SPDX-License-Identifier: MIT */
/* Logging to standard error, with unprintable bytes escaped. Any thread may log. */
#ifndef KDTLSD_LOG_H
#define KDTLSD_LOG_H

#include <sys/types.h>

#include "util/macros.h"

/* Not rate-limited, so only for events that neither users nor peers can cause. */
__printf(1, 2) void log_message(const char *fmt, ...);
/* Rate-limited per user, so that one user's flood does not hide another's failure. */
__printf(2, 3) void log_ratelimited(uid_t uid, const char *fmt, ...);

#endif /* KDTLSD_LOG_H */
