// SPDX-License-Identifier: MIT
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "common/deadline.h"
#include "common/signals.h"
#include "util/clock.h"

#define SIGNAL_DEBOUNCE_US (200 * USEC_PER_MSEC)

int catch_signals(void)
{
	sigset_t signals;
	int fd;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (fd < 0)
		err(EXIT_FAILURE, "signalfd");
	return fd;
}

/* timeout(1) signals its child and then its process group, so close signals count as one. */
unsigned int read_signal(int signals)
{
	struct signalfd_siginfo pending[2];
	static unsigned int count;
	static int64_t counted_at;

	if (read(signals, pending, sizeof(pending)) < 0)
		err(EXIT_FAILURE, "cannot read a signal");
	if (!count || kdtls_now_us() - counted_at > SIGNAL_DEBOUNCE_US) {
		counted_at = kdtls_now_us();
		count++;
	}
	return count;
}
