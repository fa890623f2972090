// SPDX-License-Identifier: MIT
/*
 * An echo server with no library but libc, and a process for each client. kdtlsd runs the
 * handshakes, so the server uses its key and never sees it:
 *
 *	kdtls key add echo --cert server.pem --key server.key
 *	plain-server 4433 echo
 *
 * With -t, clients need a certificate from a CA in that key.
 */
#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include <linux/kdtls.h>

#define USAGE "usage: plain-server [-a ALPN,...] [-t TRUST] PORT IDENTITY"
/* A client can disappear without closing its connection. */
#define IDLE_SECONDS 60

static void set_text(int fd, int option, const char *text)
{
	if (setsockopt(fd, SOL_DTLS, option, text, strlen(text)))
		err(1, "%s", text);
}

/* The peer controls the text, so escape terminal control sequences and line breaks. */
static void print_fact(int fd, int option, const char *label)
{
	unsigned char text[DTLS_MAX_RECORD];
	socklen_t len = sizeof(text);

	if (getsockopt(fd, SOL_DTLS, option, text, &len))
		return;
	printf(", %s ", label);
	for (socklen_t i = 0; i < len; i++)
		printf(text[i] >= ' ' && text[i] <= '~' ? "%c" : "\\x%02x", text[i]);
}

static int serve(int fd)
{
	struct timeval idle = { .tv_sec = IDLE_SECONDS };
	char record[DTLS_MAX_RECORD];
	ssize_t len;

	printf("connected");
	print_fact(fd, DTLS_PEER_SUBJECT, "peer");
	print_fact(fd, DTLS_PEER_PSK_IDENTITY, "identity");
	print_fact(fd, DTLS_SERVER_NAME, "name");
	print_fact(fd, DTLS_ALPN, "ALPN");
	printf("\n");
	fflush(stdout);

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &idle, sizeof(idle));
	do {
		len = read(fd, record, sizeof(record));
	} while (len > 0 && write(fd, record, len) == len);
	/* A DTLS 1.2 peer that has closed takes no more replies. */
	return len && errno != EPIPE;
}

static in_port_t parse_port(const char *text)
{
	char *end;
	long port = strtol(text, &end, 10);

	if (*end || port < 1 || port > 65535)
		errx(2, "'%s' is not a port", text);
	return htons(port);
}

static int start(int argc, char **argv)
{
	struct sockaddr_in6 address = { .sin6_family = AF_INET6 };
	int fd = socket(AF_INET6, SOCK_DGRAM, IPPROTO_DTLS), option;

	if (fd < 0)
		err(1, "socket");
	while ((option = getopt(argc, argv, "a:t:")) != -1) {
		if (option == '?')
			errx(2, USAGE);
		set_text(fd, option == 'a' ? DTLS_ALPN : DTLS_TRUST, optarg);
	}
	/* An empty name would mean no identity, and so no agent. */
	if (argc - optind != 2 || !*argv[optind + 1])
		errx(2, USAGE);
	address.sin6_port = parse_port(argv[optind]);
	set_text(fd, DTLS_IDENTITY, argv[optind + 1]);
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) || listen(fd, SOMAXCONN))
		err(1, "cannot listen on port %s", argv[optind]);
	warnx("listening on port %s", argv[optind]);
	return fd;
}

int main(int argc, char **argv)
{
	int listener = start(argc, argv);

	signal(SIGCHLD, SIG_IGN);
	for (;;) {
		/* The handshake is over by now. */
		int fd = accept(listener, NULL, NULL);
		pid_t child;

		if (fd < 0)
			err(1, "accept");
		child = fork();
		if (!child) {
			close(listener);
			return serve(fd);
		}
		if (child < 0)
			warn("fork");
		close(fd);
	}
}
