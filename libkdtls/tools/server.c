// SPDX-License-Identifier: MIT
/* kdtls server */
#include <sys/epoll.h>
#include <sys/queue.h>

#include "command.h"

#define EVENTS_A_TURN 64
#define RECORDS_A_TURN 32
/* After a signal: how long to go on writing what has arrived. */
#define PARTING_TIME (2 * MICROSECONDS_A_SECOND)

/* While @reply waits for room in the socket, nothing more is read from the client. */
struct client {
	TAILQ_ENTRY(client) link;
	int socket;
	char peer[ADDRESS_TEXT_SIZE];
	int64_t last_heard;
	char *reply;
	size_t reply_len;
	bool key_expiring;
};

TAILQ_HEAD(client_list, client);

/* @clients has the longest silent first. @epoll watches their sockets, and nothing else. */
struct server {
	const struct options *options;
	struct kdtls_listener *listener;
	int epoll;
	struct client_list clients;
	size_t count;
	size_t max_count;
};

static void watch(struct server *server, int operation, struct client *client)
{
	struct epoll_event event = { client->reply ? EPOLLOUT : EPOLLIN, { .ptr = client } };

	if (!client->key_expiring)
		event.events |= EPOLLPRI;
	if (epoll_ctl(server->epoll, operation, client->socket, &event))
		warn("%s: cannot poll the socket", client->peer);
}

static void drop(struct server *server, struct client *client, const char *why)
{
	if (why)
		warnx("%s: %s", client->peer, why);
	link_close(client->socket, client->peer);
	TAILQ_REMOVE(&server->clients, client, link);
	server->count--;
	free(client->reply);
	free(client);
}

static void note_heard(struct server *server, struct client *client)
{
	client->last_heard = now_us();
	TAILQ_REMOVE(&server->clients, client, link);
	TAILQ_INSERT_TAIL(&server->clients, client, link);
}

/* ICMP errors can be forged, and end nothing. Returns false if @client is gone. */
static bool survives_error(struct server *server, struct client *client)
{
	int errnum = errno;

	if (errnum == EAGAIN || (errnum != EKEYEXPIRED && !link_is_dead(client->socket)))
		return true;
	link_report_error(client->socket, client->peer, errnum);
	drop(server, client, NULL);
	return false;
}

/* Sends @data, or keeps what finds no room. Returns false if @client is gone. */
static bool reply(struct server *server, struct client *client, const char *data, size_t len)
{
	ssize_t sent = 0;

	while (len && sent >= 0) {
		sent = link_send(client->socket, data, len);
		/* The first failure may only report an ICMP message about an earlier record. */
		if (sent < 0 && errno != EAGAIN)
			sent = link_send(client->socket, data, len);
		data += MAX(sent, 0);
		len -= MAX(sent, 0);
	}
	if (!len || errno != EAGAIN)
		return !len || survives_error(server, client);
	client->reply = malloc(len);
	if (!client->reply) {
		drop(server, client, "out of memory");
		return false;
	}
	memcpy(client->reply, data, len);
	client->reply_len = len;
	watch(server, EPOLL_CTL_MOD, client);
	return true;
}

static void resume_reply(struct server *server, struct client *client)
{
	char *waiting = client->reply;

	client->reply = NULL;
	watch(server, EPOLL_CTL_MOD, client);
	reply(server, client, waiting, client->reply_len);
	free(waiting);
}

static void receive_some(struct server *server, struct client *client)
{
	char record[DTLS_MAX_RECORD];

	for (int i = 0; i < RECORDS_A_TURN && !client->reply && output_has_room(); i++) {
		ssize_t len = recv(client->socket, record, sizeof(record), 0);

		if (!len)
			drop(server, client, "closed");
		else if (len < 0)
			survives_error(server, client);
		if (len <= 0)
			return;
		note_heard(server, client);
		output_add(record, len);
		if (server->options->echo && !reply(server, client, record, len))
			return;
	}
}

static void note_move(struct server *server, struct client *client)
{
	bool expiring = !link_note_move(client->socket, client->peer);

	if (expiring == client->key_expiring)
		return;
	client->key_expiring = expiring;
	watch(server, EPOLL_CTL_MOD, client);
}

/* Returns how many clients had an event. */
static int serve_clients(struct server *server)
{
	struct epoll_event events[EVENTS_A_TURN];
	int count = epoll_wait(server->epoll, events, EVENTS_A_TURN, 0);

	for (int i = 0; i < count; i++) {
		struct client *client = events[i].data.ptr;

		if (events[i].events & EPOLLPRI || client->key_expiring)
			note_move(server, client);
		if (client->reply)
			resume_reply(server, client);
		else
			receive_some(server, client);
	}
	return count;
}

static void add_client(struct server *server, int fd, const struct kdtls_session *session)
{
	struct client *client = calloc(1, sizeof(*client));

	if (!client) {
		warn("cannot take a client");
		close(fd);
		return;
	}
	if (server->count == server->max_count)
		drop(server, TAILQ_FIRST(&server->clients),
		     "dropped for a new client, as descriptors are short; raise ulimit -n");
	format_peer(fd, client->peer);
	client->socket = fd;
	client->last_heard = now_us();
	TAILQ_INSERT_TAIL(&server->clients, client, link);
	server->count++;
	link_start(fd, client->peer, session);
	watch(server, EPOLL_CTL_ADD, client);
}

static void accept_client(struct server *server)
{
	struct kdtls_session *session;
	int fd = accept_next(server->listener, &session);

	if (fd >= 0)
		add_client(server, fd, session);
	kdtls_session_free(session);
}

/* Returns the milliseconds until the next client is due, or -1. */
static int drop_idle_clients(struct server *server)
{
	struct client *client;

	/* While the output is stalled nobody is read, so nobody counts as silent. */
	while (server->options->idle && output_has_room() &&
	       (client = TAILQ_FIRST(&server->clients))) {
		int64_t left = client->last_heard + server->options->idle - now_us();
		char byte;

		if (left > 0)
			return MIN(left / MICROSECONDS_A_MS + 1, INT32_MAX);
		if (!client->reply && recv(client->socket, &byte, 1, MSG_PEEK) > 0)
			note_heard(server, client);
		else
			drop(server, client, "idle for too long");
	}
	return -1;
}

static void start(struct server *server)
{
	TAILQ_INIT(&server->clients);
	server->listener = start_listening(server->options);
	server->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (server->epoll < 0)
		err(EXIT_FAILURE, "epoll_create1");
	server->max_count = most_clients(server->epoll);
}

static void stop(struct server *server)
{
	int64_t deadline = now_us() + PARTING_TIME;

	kdtls_listener_free(server->listener);
	while (now_us() < deadline && (serve_clients(server) > 0 || output_pending())) {
		if (output_pending())
			output_wait(100);
	}
	while (server->count)
		drop(server, TAILQ_FIRST(&server->clients), NULL);
	if (output_pending())
		warnx("%zu bytes are lost, as standard output did not take them", output_pending());
}

int run_server(const struct options *options)
{
	struct server server = { .options = options };
	int signals = catch_signals();

	start(&server);
	for (;;) {
		int timeout_ms = drop_idle_clients(&server);
		struct pollfd fds[] = {
			{ signals, POLLIN, 0 },
			{ kdtls_listener_fd(server.listener), POLLIN, 0 },
			{ output_has_room() ? server.epoll : -1, POLLIN, 0 },
			{ output_pending() ? STDOUT_FILENO : -1, POLLOUT, 0 },
		};

		if (poll(fds, ARRAY_SIZE(fds), timeout_ms) < 0 && errno != EINTR)
			err(EXIT_FAILURE, "poll");
		if (fds[0].revents)
			break;
		output_flush();
		if (fds[2].revents)
			serve_clients(&server);
		if (fds[1].revents)
			accept_client(&server);
	}
	stop(&server);
	return EXIT_SUCCESS;
}
