// SPDX-License-Identifier: MIT
/*
 * Greets a server and prints its reply, with no library but libc. kdtlsd runs the handshake,
 * and verifies the server. IDENTITY names a key from "kdtls key add".
 */
#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/kdtls.h>

int main(int argc, char **argv)
{
	struct addrinfo hints = { .ai_socktype = SOCK_DGRAM }, *server;
	char reply[DTLS_MAX_RECORD];
	int fd, fault;
	ssize_t len;

	if (argc < 3 || argc > 4)
		errx(2, "usage: plain-client HOST PORT [IDENTITY]");
	fault = getaddrinfo(argv[1], argv[2], &hints, &server);
	if (fault)
		errx(1, "%s: %s", argv[1], gai_strerror(fault));

	fd = socket(server->ai_family, SOCK_DGRAM, IPPROTO_DTLS);
	if (fd < 0)
		err(1, "socket");
	if (argc == 4 && setsockopt(fd, SOL_DTLS, DTLS_IDENTITY, argv[3], strlen(argv[3])))
		err(1, "%s", argv[3]);
	fault = setsockopt(fd, SOL_DTLS, DTLS_PEER_NAME, argv[1], strlen(argv[1])) ||
		connect(fd, server->ai_addr, server->ai_addrlen);
	if (fault && errno == EOWNERDEAD)
		errx(1, "kdtlsd stopped or restarted during the handshake; try again");
	if (fault)
		err(1, "cannot connect to %s", argv[1]);
	freeaddrinfo(server);

	len = write(fd, "hello\n", 6) < 0 ? -1 : read(fd, reply, sizeof(reply));
	if (len < 0 || write(STDOUT_FILENO, reply, len) != len)
		err(1, "%s", argv[1]);
	return close(fd);
}
