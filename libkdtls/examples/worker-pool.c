// SPDX-License-Identifier: MIT
/*
 * A pool of workers, each of which takes one request at a time from any connection, as KCM does
 * for TCP. A slow request holds up no other, not even on its own connection, so replies can
 * change order. A record is a whole message, and so one shared epoll is all that this needs.
 *
 * A request starts with the microseconds that its work takes, and the reply repeats the request.
 * With 0 workers each connection gets a thread instead, for comparison. A client that vanishes
 * keeps its socket, so a real server also needs an idle timeout.
 */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <kdtls.h>

#define MAX_WORKERS 1024

/*
 * One reference belongs to the next reader, and one to each worker with a request. The last
 * closes the socket; otherwise a late reply could go to a new client with the same descriptor.
 */
struct connection {
	int fd;
	atomic_uint users;
};

struct request {
	ssize_t len;
	char text[DTLS_MAX_RECORD + 1];
};

static int epoll;

static void put(struct connection *connection)
{
	if (atomic_fetch_sub(&connection->users, 1) > 1)
		return;
	close(connection->fd);
	free(connection);
}

/* Returns false when the connection has ended. After any other error the length is negative. */
static bool receive(int fd, struct request *request, int flags)
{
	request->len = recv(fd, request->text, DTLS_MAX_RECORD, flags);
	if (request->len >= 0)
		return request->len;
	return errno != ECONNRESET && errno != EPROTO && errno != EBADMSG && errno != ECONNABORTED;
}

/* The sleep stands for a disk or a database. A full send buffer drops the reply. */
static void serve(int fd, struct request *request)
{
	unsigned long microseconds;

	if (request->len < 0)
		return;
	request->text[request->len] = '\0';
	microseconds = strtoul(request->text, NULL, 10);
	if (microseconds)
		usleep(microseconds);
	send(fd, request->text, request->len, MSG_DONTWAIT);
}

/* EPOLLONESHOT gives the connection to one worker, and to no other until it is armed again. */
static void arm(struct connection *connection, int operation)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLONESHOT, .data.ptr = connection };

	if (epoll_ctl(epoll, operation, connection->fd, &event))
		err(1, "epoll_ctl");
}

static void *work_in_pool(void *unused)
{
	struct epoll_event event;
	struct request request;

	for (;;) {
		struct connection *connection;

		/* A second event would have to wait for the work on the first. */
		if (epoll_wait(epoll, &event, 1, -1) < 0) {
			if (errno != EINTR)
				err(1, "epoll_wait");
			continue;
		}
		connection = event.data.ptr;
		if (receive(connection->fd, &request, MSG_DONTWAIT)) {
			/* Before the work, so that another worker can take the next request. */
			atomic_fetch_add(&connection->users, 1);
			arm(connection, EPOLL_CTL_MOD);
			serve(connection->fd, &request);
		}
		put(connection);
	}
	return unused;
}

static void *work_alone(void *argument)
{
	struct connection *connection = argument;
	struct request request;

	while (receive(connection->fd, &request, 0))
		serve(connection->fd, &request);
	put(connection);
	return NULL;
}

static void start_thread(void *(*work)(void *), void *argument)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, work, argument);
	if (errno)
		err(1, "pthread_create");
	pthread_detach(thread);
}

static void admit(struct kdtls_listener *listener, bool has_pool)
{
	struct connection *connection;
	struct kdtls_error error;
	int fd = kdtls_accept(listener, -1, NULL, &error);

	if (fd < 0 && error.kind == KDTLS_ERROR_AGAIN)
		return;
	if (fd < 0)
		errx(1, "%s", error.text);
	connection = malloc(sizeof(*connection));
	if (!connection)
		err(1, "malloc");
	connection->fd = fd;
	atomic_init(&connection->users, 1);
	if (has_pool)
		arm(connection, EPOLL_CTL_ADD);
	else
		start_thread(work_alone, connection);
}

int main(int argc, char **argv)
{
	struct kdtls_listener *listener = NULL;
	struct kdtls_config *config;
	struct kdtls_error error;
	long workers;
	char *end;

	if (argc != 4)
		errx(2, "usage: worker-pool PORT PSK-FILE WORKERS");
	workers = strtol(argv[3], &end, 10);
	if (end == argv[3] || *end || workers < 0 || workers > MAX_WORKERS)
		errx(2, "'%s' is not a number of workers from 0 to %d", argv[3], MAX_WORKERS);

	config = kdtls_config_new(&error);
	if (config && !kdtls_config_add_psk_file(config, argv[2], &error))
		listener = kdtls_listen(config, NULL, argv[1], &error);
	if (!listener)
		errx(1, "%s", error.text);
	kdtls_config_free(config);

	epoll = epoll_create1(EPOLL_CLOEXEC);
	if (epoll < 0)
		err(1, "epoll_create1");
	for (long i = 0; i < workers; i++)
		start_thread(work_in_pool, NULL);
	fputs("listening\n", stderr);
	for (;;)
		admit(listener, workers);
}
