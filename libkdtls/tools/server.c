// SPDX-License-Identifier: MIT
/* kdtls server */
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/queue.h>

#include "transfer.h"

#define EVENTS_A_TURN 64
#define RECORDS_A_TURN 32

TAILQ_HEAD(client_list, client);

/**
 * struct client - a connection that the server holds
 * @link: in @list
 * @list: one of the server's
 * @transfer: the connection
 * @last_heard: when its last record was read, or it joined @list
 * @reply: an echo that waits for room in the socket, or NULL. Nothing is read meanwhile
 * @reply_len: its length
 * @unechoed: the bytes that could not be sent back
 * @key_expiring: POLLPRI is up for good
 */
struct client {
	TAILQ_ENTRY(client) link;
	struct client_list *list;
	struct transfer transfer;
	int64_t last_heard;
	char *reply;
	size_t reply_len;
	uint64_t unechoed;
	bool key_expiring;
};

/**
 * struct server - the state of the loop. Each list has the longest silent client first
 * @options: as given
 * @listener: NULL once a signal has come
 * @signals: the descriptor of catch_signals()
 * @signal_count: as take_signal() last gave it
 * @epoll: watches the clients' sockets, and nothing else
 * @hangups: an epoll that reports each one's close_notify once; empty with --echo
 * @open: the clients that have not been sent close_notify
 * @closing: those that have, and owe the answer
 * @closed: those whose close_notify has come while records are missing; they are not in @epoll
 * @count: of all three lists
 * @max_count: how many the descriptor limit allows
 * @lossy: how many connections have ended with a loss
 * @stalled: the user knows that the output is full, and it has not been empty since
 */
struct server {
	const struct options *options;
	struct kdtls_listener *listener;
	int signals;
	unsigned int signal_count;
	int epoll;
	int hangups;
	struct client_list open;
	struct client_list closing;
	struct client_list closed;
	size_t count;
	size_t max_count;
	uint64_t lossy;
	bool stalled;
};

static int watch(struct server *server, int operation, struct client *client)
{
	struct epoll_event event = { client->reply ? EPOLLOUT : EPOLLIN, { .ptr = client } };

	if (!client->key_expiring)
		event.events |= EPOLLPRI;
	return epoll_ctl(server->epoll, operation, client->transfer.socket, &event);
}

static void drop(struct server *server, struct client *client, const char *why)
{
	uint64_t unechoed = client->unechoed + (client->reply ? client->reply_len : 0);
	const char *peer = client->transfer.peer;

	if (unechoed)
		warnx("%s: %" PRIu64 " bytes of echo are lost, as they could not be sent", peer,
		      unechoed);
	if (!transfer_end(&client->transfer) || unechoed)
		server->lossy++;
	if (why)
		warnx("%s: %s", peer, why);
	TAILQ_REMOVE(client->list, client, link);
	server->count--;
	free(client->reply);
	free(client);
}

static void move_to_end(struct client *client, struct client_list *list)
{
	if (client->list)
		TAILQ_REMOVE(client->list, client, link);
	TAILQ_INSERT_TAIL(list, client, link);
	client->list = list;
	client->last_heard = now_us();
}

static void start_closing(struct server *server, struct client *client, const char *why)
{
	warnx("%s: %s", client->transfer.peer, why);
	transfer_shut_down(&client->transfer);
	move_to_end(client, &server->closing);
}

/* Sends one record: all of @data, or as much as the path or the peer takes in one. */
static ssize_t send_record(int fd, const char *data, size_t len)
{
	ssize_t sent = send(fd, data, len, 0);

	if (sent >= 0 || errno == EAGAIN)
		return sent;
	if (errno == EMSGSIZE)
		len = MIN(len, link_max_payload(fd) ?: len);
	/* The first failure may only report an ICMP message about an earlier record. */
	return send(fd, data, len, 0);
}

/* Sends @data, or keeps what finds no room. The client's records are still read after an error. */
static void reply(struct server *server, struct client *client, const char *data, size_t len)
{
	ssize_t sent = 0;

	while (len && (sent = send_record(client->transfer.socket, data, len)) > 0) {
		data += sent;
		len -= sent;
	}
	if (!len)
		return;
	if (errno == EAGAIN)
		client->reply = malloc(len);
	else if (errno == EKEYEXPIRED && client->list == &server->open)
		start_closing(server, client, "closing, as the key is used up");
	if (!client->reply) {
		client->unechoed += len;
		return;
	}
	memcpy(client->reply, data, len);
	client->reply_len = len;
	watch(server, EPOLL_CTL_MOD, client);
}

static void resume_reply(struct server *server, struct client *client)
{
	char *waiting = client->reply;

	client->reply = NULL;
	watch(server, EPOLL_CTL_MOD, client);
	reply(server, client, waiting, client->reply_len);
	free(waiting);
}

/* ICMP errors can be forged, and end nothing. Returns false if @client is gone. */
static bool survives_error(struct server *server, struct client *client, int errnum)
{
	if (errnum == EAGAIN || !link_is_dead(client->transfer.socket))
		return true;
	link_report_error(client->transfer.socket, client->transfer.peer, errnum);
	drop(server, client, NULL);
	return false;
}

/* Returns false if @client is gone. */
static bool survives_close(struct server *server, struct client *client)
{
	if (client->list == &server->closed || !transfer_has_gaps(&client->transfer)) {
		drop(server, client, "closed");
		return false;
	}
	/* It is readable for good now. */
	watch(server, EPOLL_CTL_DEL, client);
	move_to_end(client, &server->closed);
	return true;
}

/* Returns false if @client is gone. */
static bool receive_some(struct server *server, struct client *client)
{
	char record[DTLS_MAX_RECORD];

	for (int i = 0; i < RECORDS_A_TURN && !client->reply && output_has_room(); i++) {
		ssize_t len = recv(client->transfer.socket, record, sizeof(record), 0);

		if (len < 0)
			return survives_error(server, client, errno);
		if (!len)
			return survives_close(server, client);
		if (client->list != &server->closed)
			move_to_end(client, client->list);
		output_add(record, len);
		if (server->options->echo)
			reply(server, client, record, len);
	}
	return true;
}

static void note_move(struct server *server, struct client *client)
{
	bool expiring = !link_note_move(client->transfer.socket, client->transfer.peer);

	if (expiring == client->key_expiring)
		return;
	client->key_expiring = expiring;
	watch(server, EPOLL_CTL_MOD, client);
}

static void serve_clients(struct server *server)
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
}

/* A client waits only so long for the answer, and its data can still be read afterwards. */
static void answer_hangups(struct server *server)
{
	struct epoll_event events[EVENTS_A_TURN];
	int count = epoll_wait(server->hangups, events, EVENTS_A_TURN, 0);

	for (int i = 0; i < count; i++)
		transfer_shut_down(events[i].data.ptr);
}

/* No echo could follow the answer, so an echo server gives it only after reading all. */
static int watch_for_hangup(struct server *server, struct client *client)
{
	struct epoll_event event = { EPOLLRDHUP | EPOLLONESHOT, { .ptr = &client->transfer } };

	if (server->options->echo)
		return 0;
	return epoll_ctl(server->hangups, EPOLL_CTL_ADD, client->transfer.socket, &event);
}

static struct client *least_alive(struct server *server)
{
	if (!TAILQ_EMPTY(&server->closed))
		return TAILQ_FIRST(&server->closed);
	return TAILQ_FIRST(&server->closing) ?: TAILQ_FIRST(&server->open);
}

static void add_client(struct server *server, int fd, const struct kdtls_session *session)
{
	struct client *client = calloc(1, sizeof(*client));

	if (!client) {
		warn("cannot take a client, whose data is lost");
		server->lossy++;
		close(fd);
		return;
	}
	if (server->count == server->max_count)
		drop(server, least_alive(server),
		     "dropped for a new client, as descriptors are short; raise ulimit -n");
	transfer_start(&client->transfer, fd, session);
	move_to_end(client, &server->open);
	server->count++;
	if (watch(server, EPOLL_CTL_ADD, client) || watch_for_hangup(server, client)) {
		warn("%s: cannot poll the socket", client->transfer.peer);
		drop(server, client, NULL);
	}
}

/* Returns false if no client was ready. */
static bool accept_client(struct server *server)
{
	struct kdtls_session *session;
	int fd = accept_next(server->listener, &session);

	if (fd >= 0)
		add_client(server, fd, session);
	kdtls_session_free(session);
	return fd >= 0;
}

/* Deals with the clients of @list that were silent for @limit, and returns when the next is due. */
static int64_t expire(struct server *server, struct client_list *list, int64_t limit)
{
	struct client *client;

	/* While the output is stalled nobody is read, so nobody counts as silent. */
	while (limit && output_has_room() && (client = TAILQ_FIRST(list))) {
		char byte;

		if (client->last_heard + limit > now_us())
			return client->last_heard + limit;
		if (!client->reply && recv(client->transfer.socket, &byte, 1, MSG_PEEK) >= 0)
			receive_some(server, client);
		else if (list == &server->open)
			start_closing(server, client, "idle for too long");
		else
			drop(server, client, NULL);
	}
	return INT64_MAX;
}

/* The sockets drop records from now on, and their counts come only when they close. */
static void note_stall(struct server *server)
{
	if (!server->stalled && !output_has_room())
		warnx("standard output has stalled, so no client is read until it has room");
	server->stalled = !output_has_room() || (server->stalled && output_pending());
}

/* Waits no longer than @until. Returns false if nothing is left to serve. */
static bool take_turn(struct server *server, int64_t until)
{
	enum {
		SIGNALS,
		LISTENER,
		CLIENTS,
		HANGUPS,
		OUTPUT
	};
	int64_t idle_at = expire(server, &server->open, server->options->idle);
	int64_t unanswered_at = expire(server, &server->closing, CLOSE_WAIT);
	int64_t closed_at = expire(server, &server->closed, LATE_WAIT);
	struct pollfd fds[] = {
		[SIGNALS] = { server->signals, POLLIN, 0 },
		[LISTENER] = { server->listener ? kdtls_listener_fd(server->listener) : -1, POLLIN,
			       0 },
		[CLIENTS] = { output_has_room() ? server->epoll : -1, POLLIN, 0 },
		[HANGUPS] = { output_has_room() ? -1 : server->hangups, POLLIN, 0 },
		[OUTPUT] = { output_pending() ? STDOUT_FILENO : -1, POLLOUT, 0 },
	};

	if (!server->listener && !server->count)
		return false;
	note_stall(server);
	poll_until(fds, ARRAY_SIZE(fds), MIN(MIN(until, idle_at), MIN(unanswered_at, closed_at)));
	output_flush();
	if (fds[CLIENTS].revents)
		serve_clients(server);
	if (fds[HANGUPS].revents)
		answer_hangups(server);
	if (fds[LISTENER].revents)
		accept_client(server);
	if (fds[SIGNALS].revents)
		server->signal_count = take_signal(server->signals);
	return true;
}

static void start(struct server *server)
{
	TAILQ_INIT(&server->open);
	TAILQ_INIT(&server->closing);
	TAILQ_INIT(&server->closed);
	server->signals = catch_signals();
	server->listener = start_listening(server->options);
	server->epoll = epoll_create1(EPOLL_CLOEXEC);
	server->hangups = epoll_create1(EPOLL_CLOEXEC);
	if (server->epoll < 0 || server->hangups < 0)
		err(EXIT_FAILURE, "epoll_create1");
	server->max_count = most_clients(server->hangups);
}

/* A client whose handshake is complete may have sent data, although it is not yet accepted. */
static void stop_listening(struct server *server)
{
	int64_t deadline = now_us() + MICROSECONDS_A_SECOND;

	while (accept_client(server) && now_us() < deadline)
		;
	kdtls_listener_free(server->listener);
	server->listener = NULL;
}

/* A second signal ends the wait for the answers. */
static void close_all(struct server *server)
{
	struct client *client;
	int64_t deadline;

	while ((client = TAILQ_FIRST(&server->open))) {
		if (receive_some(server, client) && client->list == &server->open)
			start_closing(server, client, "closing, as the server stops");
	}
	deadline = now_us() + CLOSE_WAIT;
	while (server->signal_count < 2 && now_us() < deadline && take_turn(server, deadline))
		;
	while (server->count)
		drop(server, least_alive(server), NULL);
}

int run_server(const struct options *options)
{
	struct server server = { .options = options };
	bool written;

	start(&server);
	while (!server.signal_count)
		take_turn(&server, INT64_MAX);
	stop_listening(&server);
	close_all(&server);
	if (server.lossy)
		warnx("data was or may have been lost on %" PRIu64 " connection%s", server.lossy,
		      server.lossy > 1 ? "s" : "");
	written = output_finish(server.signals, server.signal_count);
	return written && !server.lossy ? EXIT_SUCCESS : EXIT_FAILURE;
}
