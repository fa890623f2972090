// SPDX-License-Identifier: MIT
/* rds LOCAL PEER: sends what it reads as RDS messages, and prints those that it receives. */
#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

static struct addrinfo *parse(const char *address)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST }, *found;

	if (getaddrinfo(address, "4000", &hints, &found))
		errx(2, "%s is no address", address);
	return found;
}

int main(int argc, char **argv)
{
	struct pollfd fds[] = { { STDIN_FILENO, POLLIN, 0 },
				{ socket(AF_RDS, SOCK_SEQPACKET, 0), POLLIN, 0 } };
	struct addrinfo *local, *peer;
	char message[256];

	if (argc != 3)
		errx(2, "usage: rds LOCAL PEER");
	local = parse(argv[1]);
	peer = parse(argv[2]);
	if (fds[1].fd < 0 || bind(fds[1].fd, local->ai_addr, local->ai_addrlen))
		err(1, "cannot bind an RDS socket");
	warnx("bound");
	while (poll(fds, 2, -1) > 0) {
		ssize_t len;

		/* RDS also reports a change of congestion as POLLIN, so this must not wait. */
		while ((len = recv(fds[1].fd, message, sizeof(message), MSG_DONTWAIT)) > 0)
			dprintf(STDOUT_FILENO, "%.*s", (int)len, message);
		if (errno != EAGAIN)
			err(1, "cannot receive");
		if (!fds[0].revents)
			continue;
		len = read(STDIN_FILENO, message, sizeof(message));
		if (len <= 0)
			return len < 0;
		if (sendto(fds[1].fd, message, len, 0, peer->ai_addr, peer->ai_addrlen) < 0)
			err(1, "cannot send");
	}
	err(1, "cannot wait");
}
