// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "common/signals.h"
#include "connect/output.h"
#include "util/clock.h"
#include "util/macros.h"

#define DEV_NULL makedev(1, 3)
#define CAPACITY (8 << 20)
/* After a signal, a reader that reads nothing for this long is considered stalled. */
#define STALL_TIME (2 * USEC_PER_SEC)

/* A ring buffer that holds @pending bytes from the offset @start. */
static char queue[CAPACITY];
static size_t start, pending;

size_t output_room(void)
{
	return CAPACITY - pending;
}

bool output_has_room(void)
{
	return output_room() >= DTLS_MAX_RECORD;
}

size_t output_pending(void)
{
	return pending;
}

static void enqueue(const void *data, size_t len)
{
	size_t end = (start + pending) % CAPACITY, first = MIN(len, CAPACITY - end);

	memcpy(queue + end, data, first);
	if (first < len)
		memcpy(queue, (const char *)data + first, len - first);
	pending += len;
}

void output_add(const struct iovec *records, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		enqueue(records[i].iov_base, records[i].iov_len);
	output_flush();
}

/*
 * Standard output is shared with other programs, so it cannot be made non-blocking. But a pipe can
 * be opened again, and the new file's flags are ours alone.
 */
static bool reopen_pipe(void)
{
	bool replaced;
	int fd;

	if ((fcntl(STDOUT_FILENO, F_GETFL) & (O_ACCMODE | O_DIRECT)) != O_WRONLY)
		return false;
	fd = open("/proc/self/fd/1", O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return false;
	replaced = dup2(fd, STDOUT_FILENO) >= 0;
	close(fd);
	return replaced;
}

/* Returns true if, from now on, no write to standard output waits for a reader. */
static bool make_nonblocking(void)
{
	struct stat status;

	if (fstat(STDOUT_FILENO, &status))
		return false;
	if (S_ISFIFO(status.st_mode))
		return reopen_pipe();
	return S_ISREG(status.st_mode) || (S_ISCHR(status.st_mode) && status.st_rdev == DEV_NULL);
}

/* Returns how much a write may take now. Whatever polls writable takes PIPE_BUF bytes. */
static size_t max_write_size(void)
{
	struct pollfd out = { .fd = STDOUT_FILENO, .events = POLLOUT };
	static bool prepared, nonblocking;

	if (!prepared) {
		nonblocking = make_nonblocking();
		prepared = true;
	}
	if (nonblocking)
		return CAPACITY;
	return poll(&out, 1, 0) > 0 ? PIPE_BUF : 0;
}

/* Returns false if the write would block. */
static bool write_some(void)
{
	size_t len = MIN(pending, CAPACITY - start), most = max_write_size();
	ssize_t written;

	if (!most)
		return false;
	written = write(STDOUT_FILENO, queue + start, MIN(len, most));
	if (written < 0 && errno != EAGAIN && errno != EINTR)
		err(EXIT_FAILURE, "cannot write to standard output");
	if (written <= 0)
		return false;
	pending -= written;
	/* Rewinding when empty leaves most of the ring untouched, so it uses no memory. */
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
		poll_until(fds, ARRAY_SIZE(fds),
			   signal_count ? kdtls_now_us() + STALL_TIME : INT64_MAX);
		output_flush();
		if (fds[1].revents)
			signal_count = read_signal(signals);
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
