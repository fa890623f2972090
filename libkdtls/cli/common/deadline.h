/* SPDX-License-Identifier: MIT */
/* Deadlines, in microseconds of kdtls_now_us(). */
#ifndef KDTLS_COMMON_DEADLINE_H
#define KDTLS_COMMON_DEADLINE_H

#include <poll.h>
#include <stddef.h>
#include <stdint.h>

#define USEC_PER_MSEC 1000
#define USEC_PER_SEC 1000000

/* Like poll(), with the deadline @until. INT64_MAX means no deadline. */
void poll_until(struct pollfd *fds, size_t count, int64_t until);

#endif /* KDTLS_COMMON_DEADLINE_H */
