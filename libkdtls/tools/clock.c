// SPDX-License-Identifier: MIT
#include <time.h>

#include "command.h"

int64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * MICROSECONDS_A_SECOND + now.tv_nsec / 1000;
}

void poll_until(struct pollfd *fds, size_t count, int64_t until)
{
	int64_t now = now_us(), left = MAX(until - now, 0);
	struct timespec timeout = { left / MICROSECONDS_A_SECOND,
				    left % MICROSECONDS_A_SECOND * 1000 };

	if (ppoll(fds, count, until == INT64_MAX ? NULL : &timeout, NULL) >= 0)
		return;
	if (errno != EINTR && errno != ENOMEM)
		err(EXIT_FAILURE, "poll");
	for (size_t i = 0; i < count; i++)
		fds[i].revents = 0;
}
