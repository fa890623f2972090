// SPDX-License-Identifier: MIT
/* kdtls server */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/batch.h"
#include "common/config.h"
#include "common/deadline.h"
#include "common/fail.h"
#include "common/listen.h"
#include "common/signals.h"
#include "common/socket.h"
#include "common/values.h"
#include "connect/connect.h"
#include "connect/groups.h"
#include "connect/output.h"
#include "connect/transfer.h"
#include "util/clock.h"
#include "util/macros.h"

#define MAX_EVENTS 64
/* A client's turn ends with the batch that brings it to so many records. */
#define RECORD_BUDGET 32

TAILQ_HEAD(client_list, client);

/**
 * struct client - one accepted connection
 * @link: entry in @list
 * @list: the server's list that holds it: open, closing or closed
 * @transfer: the connection
 * @last_rx_at: when its last record was read, or it joined @list
 * @echoes: records that wait for send buffer space, or NULL; nothing is read meanwhile
 * @echo_count: how many there are
 * @echo_lost: bytes that could not be echoed
 * @key_expiring: a key is near its usage limit, so POLLPRI stays set
 */
struct client {
	TAILQ_ENTRY(client) link;
	struct client_list *list;
	struct transfer transfer;
	int64_t last_rx_at;
	struct iovec *echoes;
	unsigned int echo_count;
	uint64_t echo_lost;
	bool key_expiring;
};

/**
 * struct server - the state of the event loop; each list has the longest idle client first
 * @echo: --echo was given
 * @pack: --pack was given
 * @idle: how long a client may be silent, in microseconds, or 0 for no limit
 * @listener: NULL after the first signal
 * @groups: those of --for, or NULL
 * @signals: the signalfd
 * @signal_count: signals received so far
 * @epoll: watches only the clients' sockets
 * @hangups: an epoll that reports each client's close_notify once; empty with --echo
 * @open: clients to which we have not sent close_notify
 * @closing: clients to which we have, and whose close_notify is awaited
 * @closed: clients whose close_notify overtook missing records; these are not in @epoll
 * @count: clients in all three lists
 * @max_count: the most that RLIMIT_NOFILE allows
 * @lossy_count: connections that ended with lost data
 * @stalled: the warning about a full output was printed, and the output has not emptied since
 */
struct server {
	bool echo;
	bool pack;
	int64_t idle;
	struct kdtls_listener *listener;
	struct client_group *groups;
	int signals;
	unsigned int signal_count;
	int epoll;
	int hangups;
	struct client_list open;
	struct client_list closing;
	struct client_list closed;
	size_t count;
	size_t max_count;
	unsigned long long lossy_count;
	bool stalled;
};

static int update_epoll(struct server *server, int operation, struct client *client)
{
	struct epoll_event event = { client->echoes ? EPOLLOUT : EPOLLIN, { .ptr = client } };

	if (!client->key_expiring)
		event.events |= EPOLLPRI;
	return epoll_ctl(server->epoll, operation, client->transfer.socket, &event);
}

static void drop_client(struct server *server, struct client *client, const char *why)
{
	unsigned long long echo_lost = client->echo_lost +
				       batch_bytes(client->echoes, client->echo_count);
	const char *peer = client->transfer.peer;

	if (echo_lost)
		warnx("%s: %llu bytes of echo are lost, as they could not be sent", peer,
		      echo_lost);
	/* Closing is not enough, since a command that is starting has a copy of the descriptor. */
	update_epoll(server, EPOLL_CTL_DEL, client);
	epoll_ctl(server->hangups, EPOLL_CTL_DEL, client->transfer.socket, NULL);
	if (!transfer_end(&client->transfer) || echo_lost)
		server->lossy_count++;
	if (why)
		warnx("%s: %s", peer, why);
	TAILQ_REMOVE(client->list, client, link);
	server->count--;
	free(client->echoes);
	free(client);
}

static void move_to_end(struct client *client, struct client_list *list)
{
	if (client->list)
		TAILQ_REMOVE(client->list, client, link);
	TAILQ_INSERT_TAIL(list, client, link);
	client->list = list;
	client->last_rx_at = kdtls_now_us();
}

static void start_closing(struct server *server, struct client *client, const char *why)
{
	warnx("%s: %s", client->transfer.peer, why);
	transfer_shut_down(&client->transfer);
	move_to_end(client, &server->closing);
}

/* Sends one record: all of @data, or as much as the path MTU and the peer's limit allow. */
static ssize_t send_record(int fd, const char *data, size_t len)
{
	ssize_t sent = send(fd, data, len, 0);

	if (sent >= 0 || errno == EAGAIN)
		return sent;
	if (errno == EMSGSIZE)
		len = MIN(len, socket_max_payload(fd) ?: len);
	/* The first failure may only report an ICMP message about an earlier record. */
	return send(fd, data, len, 0);
}

/* Returns false, with errno set and the unsent part in @record, unless all of it was sent. */
static bool send_in_pieces(int fd, struct iovec *record)
{
	while (record->iov_len) {
		ssize_t sent = send_record(fd, record->iov_base, record->iov_len);

		if (sent <= 0)
			return false;
		record->iov_base = (char *)record->iov_base + sent;
		record->iov_len -= sent;
	}
	return true;
}

static void defer_echoes(struct server *server, struct client *client, const struct iovec *records,
			 unsigned int count)
{
	client->echoes = batch_copy(records, count);
	if (!client->echoes) {
		client->echo_lost += batch_bytes(records, count);
		return;
	}
	client->echo_count = count;
	update_epoll(server, EPOLL_CTL_MOD, client);
}

/*
 * Sends the records, and keeps those that would block. What the batch leaves goes singly, since a
 * record may need IP fragments or a second try. After an error the client is still read.
 */
static void send_echoes(struct server *server, struct client *client, struct iovec *records,
			unsigned int count)
{
	int fd = client->transfer.socket;

	for (unsigned int i = count > 1 ? batch_send(fd, records, count) : 0; i < count; i++) {
		if (send_in_pieces(fd, &records[i]))
			continue;
		if (errno == EAGAIN) {
			defer_echoes(server, client, records + i, count - i);
			return;
		}
		if (errno == EKEYEXPIRED && client->list == &server->open)
			start_closing(server, client, "closing, as the key is used up");
		client->echo_lost += records[i].iov_len;
	}
}

static void resume_echoes(struct server *server, struct client *client)
{
	struct iovec *records = client->echoes;
	unsigned int count = client->echo_count;

	client->echoes = NULL;
	client->echo_count = 0;
	update_epoll(server, EPOLL_CTL_MOD, client);
	send_echoes(server, client, records, count);
	free(records);
}

/* ICMP errors can be forged, so they are ignored. Returns false if @client was freed. */
static bool handle_error(struct server *server, struct client *client, int errnum)
{
	if (errnum == EAGAIN || !socket_is_dead(client->transfer.socket))
		return true;
	socket_report_error(client->transfer.socket, client->transfer.peer, errnum);
	drop_client(server, client, NULL);
	return false;
}

/* Returns false if @client was freed. */
static bool handle_close_notify(struct server *server, struct client *client)
{
	if (client->list == &server->closed || !transfer_has_gaps(&client->transfer)) {
		drop_client(server, client, "closed");
		return false;
	}
	/* After close_notify the socket always polls readable. */
	update_epoll(server, EPOLL_CTL_DEL, client);
	move_to_end(client, &server->closed);
	return true;
}

/* Returns false if @client was freed. */
static bool receive_records(struct server *server, struct client *client)
{
	unsigned int total = 0;
	struct batch batch;

	while (total < RECORD_BUDGET && !client->echoes && output_has_room()) {
		batch_receive(client->transfer.socket, &batch, output_room());
		total += batch.count;
		if (batch.count && client->list != &server->closed)
			move_to_end(client, client->list);
		output_add(batch.records, batch.count);
		if (server->echo)
			send_echoes(server, client, batch.records, batch.count);
		/* The end of the connection shows again once the echoes have left. */
		if (client->echoes)
			break;
		if (batch.closed)
			return handle_close_notify(server, client);
		if (batch.error)
			return handle_error(server, client, batch.error);
	}
	return true;
}

static void check_migration(struct server *server, struct client *client)
{
	bool expiring = !socket_check_migration(client->transfer.socket, "", client->transfer.peer);

	if (expiring == client->key_expiring)
		return;
	client->key_expiring = expiring;
	update_epoll(server, EPOLL_CTL_MOD, client);
}

static void serve_clients(struct server *server)
{
	struct epoll_event events[MAX_EVENTS];
	int count = epoll_wait(server->epoll, events, MAX_EVENTS, 0);

	for (int i = 0; i < count; i++) {
		struct client *client = events[i].data.ptr;

		if (events[i].events & EPOLLPRI || client->key_expiring)
			check_migration(server, client);
		if (client->echoes)
			resume_echoes(server, client);
		else
			receive_records(server, client);
	}
}

/*
 * Replies to close_notify while the output is stalled, since a client's wait for the reply is
 * limited. Its data can still be read afterwards.
 */
static void answer_hangups(struct server *server)
{
	struct epoll_event events[MAX_EVENTS];
	int count = epoll_wait(server->hangups, events, MAX_EVENTS, 0);

	for (int i = 0; i < count; i++)
		transfer_shut_down(events[i].data.ptr);
}

/* No echo can follow our close_notify, so an echo server sends that only after reading all. */
static int watch_for_hangup(struct server *server, struct client *client)
{
	struct epoll_event event = { EPOLLRDHUP | EPOLLONESHOT, { .ptr = &client->transfer } };

	if (server->echo)
		return 0;
	return epoll_ctl(server->hangups, EPOLL_CTL_ADD, client->transfer.socket, &event);
}

static struct client *eviction_candidate(struct server *server)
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
		server->lossy_count++;
		close(fd);
		return;
	}
	if (server->count == server->max_count)
		drop_client(server, eviction_candidate(server),
			    "dropped for a new client, as descriptors are short; raise ulimit -n");
	transfer_start(&client->transfer, fd, session, server->pack);
	move_to_end(client, &server->open);
	server->count++;
	if (update_epoll(server, EPOLL_CTL_ADD, client) || watch_for_hangup(server, client)) {
		warn("%s: cannot poll the socket", client->transfer.peer);
		drop_client(server, client, NULL);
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

/* Times out the clients of @list that were idle for @limit. Returns the next deadline. */
static int64_t expire_clients(struct server *server, struct client_list *list, int64_t limit)
{
	struct client *client;

	/* While the output is stalled no client is read, so none counts as idle. */
	while (limit && output_has_room() && (client = TAILQ_FIRST(list))) {
		char byte;

		if (client->last_rx_at + limit > kdtls_now_us())
			return client->last_rx_at + limit;
		if (!client->echoes && recv(client->transfer.socket, &byte, 1, MSG_PEEK) >= 0)
			receive_records(server, client);
		else if (list == &server->open)
			start_closing(server, client, "idle for too long");
		else
			drop_client(server, client, NULL);
	}
	return INT64_MAX;
}

/* Warns at once, since the sockets now drop records and report that only when they close. */
static void report_stall(struct server *server)
{
	if (!server->stalled && !output_has_room())
		warnx("standard output has stalled, so no client is read until it has room");
	server->stalled = !output_has_room() || (server->stalled && output_pending());
}

/* Waits no longer than @until. Returns false if nothing is left to serve. */
static bool poll_once(struct server *server, int64_t until)
{
	enum {
		SIGNALS,
		LISTENER,
		CLIENTS,
		HANGUPS,
		OUTPUT
	};
	int64_t idle_at = expire_clients(server, &server->open, server->idle);
	int64_t unanswered_at = expire_clients(server, &server->closing, CLOSE_WAIT);
	int64_t closed_at = expire_clients(server, &server->closed, REORDER_WAIT);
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
	report_stall(server);
	poll_until(fds, ARRAY_SIZE(fds), MIN(MIN(until, idle_at), MIN(unanswered_at, closed_at)));
	output_flush();
	if (fds[CLIENTS].revents)
		serve_clients(server);
	if (fds[HANGUPS].revents)
		answer_hangups(server);
	if (fds[LISTENER].revents)
		accept_client(server);
	if (fds[SIGNALS].revents)
		server->signal_count = read_signal(server->signals);
	return true;
}

/* Reserves descriptors for handshakes, so that dead clients cannot lock out new ones. */
static size_t client_limit(int newest_fd)
{
	size_t spare = file_limit() - newest_fd - 1;

	return MAX(spare - MIN(spare / 2, 1024), 1);
}

static void parse_options(struct server *server, const struct arguments *args)
{
	expect_address_and_port(args);
	server->echo = option_count(args, OPT_ECHO);
	server->pack = option_count(args, OPT_PACK);
	server->idle = DEFAULT_SERVER_IDLE_SECONDS * (int64_t)USEC_PER_SEC;
	for (const struct argument *option = args->options; option->id != OPT_COUNT; option++) {
		if (option->id == OPT_IDLE)
			server->idle = parse_seconds(option, 0, MAX_SECONDS);
	}
}

static void start_server(struct server *server, const struct arguments *args)
{
	struct kdtls_config *config = groups_make_configs(args, &server->groups);
	struct kdtls_error error;

	if (server->pack)
		batch_require_packing();
	TAILQ_INIT(&server->open);
	TAILQ_INIT(&server->closing);
	TAILQ_INIT(&server->closed);
	server->signals = catch_signals();
	server->listener = start_listening(config, args->operands[0], args->operands[1]);
	if (server->groups &&
	    kdtls_listener_set_selector(server->listener, groups_select, server->groups, &error))
		fail(&error);
	server->epoll = epoll_create1(EPOLL_CLOEXEC);
	server->hangups = epoll_create1(EPOLL_CLOEXEC);
	if (server->epoll < 0 || server->hangups < 0)
		err(EXIT_FAILURE, "epoll_create1");
	server->max_count = client_limit(server->hangups);
}

/* A client whose handshake is complete may have sent data, although it is not yet accepted. */
static void stop_listening(struct server *server)
{
	int64_t deadline = kdtls_now_us() + USEC_PER_SEC;

	while (accept_client(server) && kdtls_now_us() < deadline)
		;
	kdtls_listener_free(server->listener);
	server->listener = NULL;
}

/* A second signal ends the wait for the clients' close_notify. */
static void close_all(struct server *server)
{
	struct client *client;
	int64_t deadline;

	while ((client = TAILQ_FIRST(&server->open))) {
		if (receive_records(server, client) && client->list == &server->open)
			start_closing(server, client, "closing, as the server stops");
	}
	deadline = kdtls_now_us() + CLOSE_WAIT;
	while (server->signal_count < 2 && kdtls_now_us() < deadline && poll_once(server, deadline))
		;
	while (server->count)
		drop_client(server, eviction_candidate(server), NULL);
}

int run_server(const struct arguments *args)
{
	struct server server = {};
	bool written;

	parse_options(&server, args);
	start_server(&server, args);
	while (!server.signal_count)
		poll_once(&server, INT64_MAX);
	stop_listening(&server);
	close_all(&server);
	if (server.lossy_count)
		warnx("data was or may have been lost on %llu connection%s", server.lossy_count,
		      server.lossy_count > 1 ? "s" : "");
	written = output_finish(server.signals, server.signal_count);
	return written && !server.lossy_count ? EXIT_SUCCESS : EXIT_FAILURE;
}
