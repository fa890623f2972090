// SPDX-License-Identifier: MIT
/*
 * fd_receiver COUNT
 *
 * Uses no DTLS library. Receives an established socket over the Unix socket on its standard
 * input, and rekeys both directions COUNT times while numbered records travel to an echoing
 * peer and back. None may be lost, duplicated or reordered.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/kdtls.h>

#define TIMEOUT_S 100

static int sent, received;

static int receive_descriptor(void)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(int))];
	} control;
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };
	int fd;

	if (recvmsg(STDIN_FILENO, &message, 0) < 0 || !CMSG_FIRSTHDR(&message))
		errx(1, "no descriptor came");
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

static struct dtls_info info_of(int fd)
{
	struct dtls_info info;
	socklen_t len = sizeof(info);

	if (getsockopt(fd, SOL_DTLS, DTLS_INFO, &info, &len))
		err(1, "DTLS_INFO");
	return info;
}

static void send_next(int fd)
{
	char text[16];

	if (write(fd, text, sprintf(text, "%d", ++sent)) < 0)
		err(1, "cannot send record %d", sent);
}

static void receive_next(int fd)
{
	char text[16] = "";

	if (read(fd, text, sizeof(text) - 1) < 0)
		err(1, "cannot receive record %d", received + 1);
	if (atoi(text) != ++received)
		errx(1, "record '%s' came in place of %d", text, received);
}

static void rekey(int fd)
{
	struct dtls_info before = info_of(fd), now;
	int flags = DTLS_REKEY_PEER;

	if (setsockopt(fd, SOL_DTLS, DTLS_REKEY, &flags, sizeof(flags)))
		err(1, "DTLS_REKEY");
	do {
		send_next(fd);
		receive_next(fd);
		now = info_of(fd);
	} while (now.tx_epoch == before.tx_epoch || now.rx_epoch == before.rx_epoch);
}

int main(int argc, char **argv)
{
	struct timeval timeout = { .tv_sec = TIMEOUT_S };
	int fd = receive_descriptor();

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	for (int left = argc > 1 ? atoi(argv[1]) : 0; left > 0; left--)
		rekey(fd);
	/* Send one more record under the final keys, so that the wire tap sees them in use. */
	send_next(fd);
	receive_next(fd);
	return 0;
}
