// SPDX-License-Identifier: MIT
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/program.h"

/*
 * Opens /dev/null on any closed standard stream, so that no socket gets its descriptor. Reads from
 * it return end of file, and writes fail.
 */
static void open_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
			err(EXIT_FAILURE, "cannot open /dev/null");
	}
}

static void check_standard_output(void)
{
	if (fflush(stdout) || ferror(stdout)) {
		warn("cannot write to standard output");
		_exit(EXIT_FAILURE);
	}
}

void program_start(void)
{
	open_standard_streams();
	signal(SIGPIPE, SIG_IGN);
	/* One write() per message, so that several programs can share a log. */
	setvbuf(stderr, NULL, _IOLBF, 0);
	atexit(check_standard_output);
}
