// SPDX-License-Identifier: MIT
/*
 * follow_mode PID: prints whether that process's DTLS listener follows a peer only after a
 * path check.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include <linux/kdtls.h>

#define DESCRIPTORS 32

int main(int argc, char **argv)
{
	int process = argc == 2 ? pidfd_open(atoi(argv[1]), 0) : -1;

	if (process < 0)
		errx(2, "usage: follow_mode PID");
	for (int i = 0; i < DESCRIPTORS; i++) {
		int fd = pidfd_getfd(process, i, 0), follow;
		socklen_t len = sizeof(follow);

		if (!getsockopt(fd, SOL_DTLS, DTLS_FOLLOW, &follow, &len))
			return puts(follow == DTLS_FOLLOW_CHECKED ? "checked" : "other") < 0;
	}
	errx(1, "it has no DTLS socket");
}
