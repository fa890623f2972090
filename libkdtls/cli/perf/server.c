// SPDX-License-Identifier: MIT
/* kdtls perf --listen: runs one test at a time, since two would distort each other. */
#include <err.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/config.h"
#include "common/deadline.h"
#include "common/listen.h"
#include "common/signals.h"
#include "common/socket.h"
#include "common/throttle.h"
#include "perf/options.h"
#include "perf/test.h"
#include "perf/traffic.h"
#include "perf/wire.h"
#include "util/clock.h"
#include "util/macros.h"
#include "util/sockaddr.h"

/* Clients that may wait for a test. One more evicts the oldest. */
#define MAX_PENDING 16
#define LOG_BURST 50

/*
 * A client without a test. It is kept after a refusal, which may need retransmitting. The coming
 * and going of an @unlogged one is not logged.
 */
struct client {
	int socket;
	char peer[KDTLS_SOCKADDR_TEXT_SIZE];
	int64_t since;
	bool refused;
	bool unlogged;
};

/* A slot in @clients is free if its socket is -1. */
struct server {
	const struct perf_options *options;
	struct kdtls_listener *listener;
	struct client clients[MAX_PENDING];
	struct test test;
	bool is_testing;
};

static const char *const refusal_texts[] = {
	[REFUSAL_VERSION] = "refused, as it is no kdtls perf of this version",
	[REFUSAL_INVALID] = "refused, as its request is not valid",
	[REFUSAL_BUSY] = "refused, as another test is running",
	[REFUSAL_DURATION] = "refused, as it asks for more than --duration",
	[REFUSAL_RATE] = "refused, as it asks for more than --rate",
	[REFUSAL_SIZE] = "refused, as its records do not fit the path",
};

static void drop_client(struct client *client, const char *why)
{
	if (!client->refused && !client->unlogged)
		warnx("%s: %s", client->peer, why);
	close(client->socket);
	client->socket = -1;
}

static void refuse(struct client *client, enum refusal reason, uint64_t limit)
{
	struct message refusal = { .type = MESSAGE_REFUSAL, .number = reason, .limit = limit };

	if (!client->refused)
		warnx("%s: %s", client->peer, refusal_texts[reason]);
	client->refused = true;
	wire_send(client->socket, &refusal);
}

static bool is_valid(const struct test_params *params)
{
	return params->size >= WIRE_HEADER_LEN && params->size <= WIRE_MAX_SIZE &&
	       params->batch <= BATCH_GSO && params->senders &&
	       params->senders <= (CLIENT_SENDS | SERVER_SENDS) && params->duration_us;
}

/* The highest rate that @limit allows for records of @size. */
static uint64_t rate_limit(uint64_t limit, uint64_t size)
{
	return size < MIN_RECORD_COST ? MAX(limit * size / MIN_RECORD_COST, 1) : limit;
}

static void handle_request(struct server *server, struct client *client,
			   const struct message *request)
{
	const struct test_params *params = &request->params;
	uint64_t size_limit = traffic_size_limit(client->socket, params->batch);
	const struct test_params *limits = &server->options->params;
	uint64_t max_rate = rate_limit(limits->rate, params->size);
	struct test *test = &server->test;

	if (!is_valid(params)) {
		refuse(client, REFUSAL_INVALID, 0);
	} else if (params->duration_us > limits->duration_us) {
		refuse(client, REFUSAL_DURATION, limits->duration_us);
	} else if (limits->rate && (!params->rate || params->rate > max_rate)) {
		refuse(client, REFUSAL_RATE, max_rate);
	} else if (params->senders & SERVER_SENDS && params->size > size_limit) {
		refuse(client, REFUSAL_SIZE, size_limit);
	} else if (!server->is_testing) {
		test_start(test, server->options, params, request->number & REQUEST_PACK,
			   client->socket, client->peer);
		server->is_testing = true;
		client->socket = -1;
	} else if (!test_has_result(test)) {
		/*
		 * A test with a result ends soon, and the client's retransmitted request is then
		 * granted.
		 */
		refuse(client, REFUSAL_BUSY,
		       MAX(test->start + (int64_t)test->params.duration_us - test->now, 0));
	}
}

static void receive_request(struct server *server, struct client *client)
{
	char record[WIRE_HEADER_LEN + sizeof(struct status)];
	ssize_t len = recv(client->socket, record, sizeof(record), 0);
	struct message message;

	if (!len || (len < 0 && socket_is_dead(client->socket)))
		drop_client(client, "left without a test");
	if (len <= 0)
		return;
	if (!wire_parse(&message, record, len))
		refuse(client, REFUSAL_INVALID, 0);
	else if (message.version != WIRE_VERSION)
		refuse(client, REFUSAL_VERSION, WIRE_VERSION);
	else if (message.type == MESSAGE_REQUEST)
		handle_request(server, client, &message);
}

static struct client *get_client_slot(struct server *server)
{
	struct client *oldest = server->clients;

	for (struct client *client = oldest; client < server->clients + MAX_PENDING; client++) {
		if (client->socket < 0)
			return client;
		if (client->since < oldest->since)
			oldest = client;
	}
	drop_client(oldest, "dropped for a new client");
	return oldest;
}

/* A client with --handshakes connects thousands of times a second. */
static bool may_log_client(void)
{
	static const struct throttle_limit limit = { LOG_BURST, 1, 1000 };
	static struct throttle throttle;
	unsigned long left_out;
	bool allowed = throttle_allow(&throttle, &limit, kdtls_now_ms(), &left_out);

	if (allowed && left_out)
		warnx("%lu connections were left out of the log", left_out);
	return allowed;
}

static void accept_client(struct server *server)
{
	struct kdtls_session *session;
	int fd = accept_next(server->listener, &session);
	struct client *client;

	if (fd < 0)
		return;
	client = get_client_slot(server);
	*client = (struct client){ .socket = fd, .since = kdtls_now_us() };
	kdtls_sockaddr_format_peer(fd, client->peer);
	client->unlogged = !may_log_client();
	if (client->unlogged)
		socket_prepare(fd);
	else
		socket_start(fd, client->peer, session);
	kdtls_session_free(session);
}

/* Drops the clients that have timed out, fills @fds, and returns the next deadline. */
static int64_t wait_for_clients(struct server *server, struct pollfd *fds)
{
	int64_t idle = server->options->idle, until = INT64_MAX;

	for (size_t i = 0; i < MAX_PENDING; i++) {
		struct client *client = &server->clients[i];

		if (client->socket >= 0 && idle && kdtls_now_us() >= client->since + idle)
			drop_client(client, "asked for no test in time");
		if (client->socket >= 0 && idle)
			until = MIN(until, client->since + idle);
		fds[i] = (struct pollfd){ client->socket, POLLIN, 0 };
	}
	return until;
}

static void continue_test(struct server *server, short events)
{
	test_step(&server->test, events);
	server->is_testing = !server->test.is_done;
	if (!server->is_testing)
		close(server->test.socket);
}

/* Returns false once a signal has come. */
static bool poll_once(struct server *server, int signals)
{
	enum {
		SIGNALS,
		LISTENER,
		TEST,
		CLIENTS
	};
	struct pollfd fds[CLIENTS + MAX_PENDING] = {
		[SIGNALS] = { signals, POLLIN, 0 },
		[LISTENER] = { kdtls_listener_fd(server->listener), POLLIN, 0 },
		[TEST] = { -1, 0, 0 },
	};
	int64_t clients_due = wait_for_clients(server, &fds[CLIENTS]);
	int64_t test_due = server->is_testing ? test_prepare_poll(&server->test, &fds[TEST]) :
						INT64_MAX;

	poll_until(fds, ARRAY_SIZE(fds), MIN(clients_due, test_due));
	if (server->is_testing)
		continue_test(server, fds[TEST].revents);
	for (size_t i = 0; i < MAX_PENDING; i++) {
		if (fds[CLIENTS + i].revents)
			receive_request(server, &server->clients[i]);
	}
	if (fds[LISTENER].revents)
		accept_client(server);
	return !fds[SIGNALS].revents;
}

int run_perf_server(const struct perf_options *options)
{
	int signals = catch_signals();
	static struct server server;

	require_path_checks(options->config);
	server.options = options;
	for (size_t i = 0; i < MAX_PENDING; i++)
		server.clients[i].socket = -1;
	server.listener = start_listening(options->config, options->host, options->port);
	while (poll_once(&server, signals))
		;
	if (server.is_testing)
		test_end(&server.test, "interrupted");
	kdtls_listener_free(server.listener);
	return EXIT_SUCCESS;
}
