// SPDX-License-Identifier: MIT
/* forgery_limit PID: makes the next damaged record fatal to that process's first DTLS socket. */
#include <err.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include <linux/kdtls.h>

#define DESCRIPTORS 32

int main(int argc, char **argv)
{
	int process = argc == 2 ? pidfd_open(atoi(argv[1]), 0) : -1;
	struct dtls_key_limits limits = { .forgeries = 1 };

	if (process < 0)
		errx(2, "usage: forgery_limit PID");
	for (int i = 0; i < DESCRIPTORS; i++) {
		if (!setsockopt(pidfd_getfd(process, i, 0), SOL_DTLS, DTLS_KEY_LIMITS, &limits,
				sizeof(limits)))
			return 0;
	}
	errx(1, "it has no DTLS socket");
}
