// SPDX-License-Identifier: MIT
/*
 * An echo server: one thread, one epoll loop, any number of clients. A client that
 * vanishes keeps its socket, so a real server also needs an idle timeout.
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <kdtls.h>

static struct kdtls_listener *start(const char *port, const char *cert, const char *key)
{
	struct kdtls_listener *listener = NULL;
	struct kdtls_error error;
	struct kdtls_config *config = kdtls_config_new(&error);

	if (config && !kdtls_config_add_certificate(config, cert, key, &error))
		listener = kdtls_listen(config, NULL, port, &error);
	if (!listener)
		errx(1, "%s", error.text);
	kdtls_config_free(config);
	return listener;
}

static void watch(int epoll, int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event))
		err(1, "epoll_ctl");
}

/* With a timeout of 0, this advances every handshake as far as it goes without waiting. */
static void admit(int epoll, struct kdtls_listener *listener)
{
	struct kdtls_error error;
	int fd = kdtls_accept(listener, 0, NULL, &error);

	if (fd >= 0)
		watch(epoll, fd);
	else if (error.kind != KDTLS_ERROR_AGAIN)
		errx(1, "%s", error.text);
}

/* A reply is dropped if the send buffer is full, as it could be anywhere on the path. */
static void echo(int fd)
{
	char record[DTLS_MAX_RECORD];
	ssize_t len = recv(fd, record, sizeof(record), MSG_DONTWAIT);

	if (len > 0)
		send(fd, record, len, MSG_DONTWAIT);
	else if (!len || errno == ECONNRESET || errno == EPROTO || errno == EBADMSG ||
		 errno == ECONNABORTED)
		close(fd);
}

int main(int argc, char **argv)
{
	int epoll = epoll_create1(EPOLL_CLOEXEC);
	struct kdtls_listener *listener;
	struct epoll_event events[64];

	if (argc != 4)
		errx(2, "usage: echo-server PORT CERTIFICATE KEY");
	listener = start(argv[1], argv[2], argv[3]);
	watch(epoll, kdtls_listener_fd(listener));
	fputs("listening\n", stderr);

	for (;;) {
		int count = epoll_wait(epoll, events, 64, -1);

		if (count < 0 && errno != EINTR)
			err(1, "epoll_wait");
		for (int i = 0; i < count; i++) {
			if (events[i].data.fd == kdtls_listener_fd(listener))
				admit(epoll, listener);
			else
				echo(events[i].data.fd);
		}
	}
}
