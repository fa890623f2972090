// SPDX-License-Identifier: MIT
#include <limits.h>
#include <sys/stat.h>

#include "command.h"

#define CAPACITY (8 << 20)

/* A ring: @pending bytes wait, from @start on. */
static char queue[CAPACITY];
static size_t start, pending;

bool output_has_room(void)
{
	return CAPACITY - pending >= DTLS_MAX_RECORD;
}

size_t output_pending(void)
{
	return pending;
}

void output_add(const void *data, size_t len)
{
	size_t end = (start + pending) % CAPACITY, first = MIN(len, CAPACITY - end);

	memcpy(queue + end, data, first);
	memcpy(queue, (const char *)data + first, len - first);
	pending += len;
	output_flush();
}

/*
 * Standard output is shared with other programs, so it cannot be made non-blocking.
 * A pipe that polls writable takes PIPE_BUF bytes without blocking.
 */
static size_t largest_write(void)
{
	static size_t largest;
	struct stat status;

	if (!largest)
		largest = !fstat(STDOUT_FILENO, &status) && S_ISREG(status.st_mode) ? CAPACITY :
										      PIPE_BUF;
	return largest;
}

bool output_wait(int timeout_ms)
{
	struct pollfd out = { .fd = STDOUT_FILENO, .events = POLLOUT };
	size_t len = MIN(pending, CAPACITY - start);
	ssize_t written;

	if (poll(&out, 1, timeout_ms) <= 0)
		return false;
	written = write(STDOUT_FILENO, queue + start, MIN(len, largest_write()));
	if (written < 0 && errno != EAGAIN && errno != EINTR)
		err(EXIT_FAILURE, "cannot write to standard output");
	if (written <= 0)
		return false;
	pending -= written;
	/* Starting over leaves the rest of the ring untouched, and so out of memory. */
	start = pending ? (start + written) % CAPACITY : 0;
	return true;
}

void output_flush(void)
{
	while (pending && output_wait(0))
		;
}
