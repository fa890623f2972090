// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#include "common/deadline.h"
#include "util/clock.h"

void poll_until(struct pollfd *fds, size_t count, int64_t until)
{
	int64_t now = kdtls_now_us(), left = MAX(until - now, 0);
	struct timespec timeout = { left / USEC_PER_SEC, left % USEC_PER_SEC * 1000 };

	if (ppoll(fds, count, until == INT64_MAX ? NULL : &timeout, NULL) >= 0)
		return;
	if (errno != EINTR && errno != ENOMEM)
		err(EXIT_FAILURE, "poll");
	for (size_t i = 0; i < count; i++)
		fds[i].revents = 0;
}
