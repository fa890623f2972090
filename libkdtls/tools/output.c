// SPDX-License-Identifier: MIT
#include <limits.h>
#include <sys/stat.h>

#include "command.h"

#define CAPACITY (8 << 20)
/* After a signal, a reader that takes nothing for so long has stalled. */
#define STALL_TIME (2 * MICROSECONDS_A_SECOND)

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

/* Returns false if there is no room. */
static bool write_some(void)
{
	struct pollfd out = { .fd = STDOUT_FILENO, .events = POLLOUT };
	size_t len = MIN(pending, CAPACITY - start);
	ssize_t written;

	if (poll(&out, 1, 0) <= 0)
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
	while (pending && write_some())
		;
}

bool output_finish(int signals, unsigned int signal_count)
{
	struct pollfd fds[] = { { STDOUT_FILENO, POLLOUT, 0 }, { signals, POLLIN, 0 } };

	output_flush();
	while (pending && signal_count < 2) {
		poll_until(fds, ARRAY_SIZE(fds), signal_count ? now_us() + STALL_TIME : INT64_MAX);
		output_flush();
		if (fds[1].revents)
			signal_count = take_signal(signals);
		else if (signal_count && !fds[0].revents)
			break;
	}
	if (pending)
		warnx("%zu bytes are lost, as standard output did not take them", pending);
	/* A network file system may report a failed write only now. */
	if (close(STDOUT_FILENO))
		err(EXIT_FAILURE, "cannot write to standard output");
	return !pending;
}
