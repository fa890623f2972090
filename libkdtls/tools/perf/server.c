// SPDX-License-Identifier: MIT
/* kdtls perf --listen: runs one test at a time, since two would measure each other. */
#include "test.h"
#include "traffic.h"

/* A further client takes the place of the oldest. */
#define MAX_CALLERS 16

/* A client that has no test. It stays after a refusal, which may have to be repeated. */
struct caller {
	int socket;
	char peer[ADDRESS_TEXT_SIZE];
	int64_t since;
	bool refused;
};

/* A place in @callers is free if its socket is -1. */
struct server {
	const struct options *options;
	struct kdtls_listener *listener;
	struct caller callers[MAX_CALLERS];
	struct test test;
	bool is_testing;
};

static const char *const refusal_texts[] = {
	[REFUSAL_VERSION] = "it is no kdtls perf of this version",
	[REFUSAL_INVALID] = "its request is not valid",
	[REFUSAL_BUSY] = "another test is running",
	[REFUSAL_DURATION] = "it asks for more than --duration",
	[REFUSAL_RATE] = "it asks for more than --rate",
	[REFUSAL_SIZE] = "its records do not fit the path",
};

static void dismiss(struct caller *caller, const char *why)
{
	if (!caller->refused)
		warnx("%s: %s", caller->peer, why);
	close(caller->socket);
	caller->socket = -1;
}

static void refuse(struct caller *caller, enum refusal reason, uint64_t limit)
{
	struct message refusal = { .type = MESSAGE_REFUSAL, .number = reason, .limit = limit };

	if (!caller->refused)
		warnx("%s: refused, as %s", caller->peer, refusal_texts[reason]);
	caller->refused = true;
	wire_send(caller->socket, &refusal);
}

static bool is_valid(const struct plan *plan)
{
	return plan->size >= WIRE_HEADER_LEN && plan->size <= WIRE_MAX_SIZE &&
	       plan->batch <= BATCH_GSO && plan->senders &&
	       plan->senders <= (CLIENT_SENDS | SERVER_SENDS) && plan->duration_us;
}

/* The highest rate that @limit allows for records of @size. */
static uint64_t rate_limit(uint64_t limit, uint64_t size)
{
	return size < LEAST_COST ? MAX(limit * size / LEAST_COST, 1) : limit;
}

static void consider(struct server *server, struct caller *caller, const struct plan *plan)
{
	uint64_t size_limit = traffic_size_limit(caller->socket, plan->batch);
	const struct plan *limits = &server->options->plan;
	uint64_t most_rate = rate_limit(limits->rate, plan->size);
	struct test *test = &server->test;

	if (!is_valid(plan)) {
		refuse(caller, REFUSAL_INVALID, 0);
	} else if (plan->duration_us > limits->duration_us) {
		refuse(caller, REFUSAL_DURATION, limits->duration_us);
	} else if (limits->rate && (!plan->rate || plan->rate > most_rate)) {
		refuse(caller, REFUSAL_RATE, most_rate);
	} else if (plan->senders & SERVER_SENDS && plan->size > size_limit) {
		refuse(caller, REFUSAL_SIZE, size_limit);
	} else if (!server->is_testing) {
		test_start(test, server->options, plan, caller->socket, caller->peer);
		server->is_testing = true;
		caller->socket = -1;
	} else if (!test_has_result(test)) {
		/* One that has its result soon ends, and then a repeated request is granted. */
		refuse(caller, REFUSAL_BUSY,
		       MAX(test->start + (int64_t)test->plan.duration_us - test->now, 0));
	}
}

static void hear(struct server *server, struct caller *caller)
{
	char record[WIRE_HEADER_LEN + sizeof(struct status)];
	ssize_t len = recv(caller->socket, record, sizeof(record), 0);
	struct message message;

	if (!len || (len < 0 && link_is_dead(caller->socket)))
		dismiss(caller, "left without a test");
	if (len <= 0)
		return;
	if (!wire_parse(&message, record, len))
		refuse(caller, REFUSAL_INVALID, 0);
	else if (message.version != WIRE_VERSION)
		refuse(caller, REFUSAL_VERSION, WIRE_VERSION);
	else if (message.type == MESSAGE_REQUEST)
		consider(server, caller, &message.plan);
}

static struct caller *make_place(struct server *server)
{
	struct caller *oldest = server->callers;

	for (struct caller *caller = oldest; caller < server->callers + MAX_CALLERS; caller++) {
		if (caller->socket < 0)
			return caller;
		if (caller->since < oldest->since)
			oldest = caller;
	}
	dismiss(oldest, "dropped for a new client");
	return oldest;
}

static void accept_caller(struct server *server)
{
	struct kdtls_session *session;
	int fd = accept_next(server->listener, &session);
	struct caller *caller;

	if (fd < 0)
		return;
	caller = make_place(server);
	*caller = (struct caller){ .socket = fd, .since = now_us() };
	format_peer(fd, caller->peer);
	link_start(fd, caller->peer, session);
	kdtls_session_free(session);
}

/* Drops the callers whose time is up, fills @fds, and returns when the next one's is. */
static int64_t wait_for_callers(struct server *server, struct pollfd *fds)
{
	int64_t idle = server->options->idle, until = INT64_MAX;

	for (size_t i = 0; i < MAX_CALLERS; i++) {
		struct caller *caller = &server->callers[i];

		if (caller->socket >= 0 && idle && now_us() >= caller->since + idle)
			dismiss(caller, "asked for no test in time");
		if (caller->socket >= 0 && idle)
			until = MIN(until, caller->since + idle);
		fds[i] = (struct pollfd){ caller->socket, POLLIN, 0 };
	}
	return until;
}

static void continue_test(struct server *server, short events)
{
	test_turn(&server->test, events);
	server->is_testing = !server->test.is_over;
	if (!server->is_testing)
		close(server->test.socket);
}

/* Returns false once a signal has come. */
static bool take_turn(struct server *server, int signals)
{
	enum {
		SIGNALS,
		LISTENER,
		TEST,
		CALLERS
	};
	struct pollfd fds[CALLERS + MAX_CALLERS] = {
		[SIGNALS] = { signals, POLLIN, 0 },
		[LISTENER] = { kdtls_listener_fd(server->listener), POLLIN, 0 },
		[TEST] = { -1, 0, 0 },
	};
	int64_t callers_due = wait_for_callers(server, &fds[CALLERS]);
	int64_t test_due = server->is_testing ? test_wait_for(&server->test, &fds[TEST]) :
						INT64_MAX;

	poll_until(fds, ARRAY_SIZE(fds), MIN(callers_due, test_due));
	if (server->is_testing)
		continue_test(server, fds[TEST].revents);
	for (size_t i = 0; i < MAX_CALLERS; i++) {
		if (fds[CALLERS + i].revents)
			hear(server, &server->callers[i]);
	}
	if (fds[LISTENER].revents)
		accept_caller(server);
	return !fds[SIGNALS].revents;
}

/*
 * Or a client could aim the data at a third party, by forging that one's address.
 * Connections inherit it, since one can move before kdtls_accept() returns it.
 */
static int follow_only_checked_paths(void *arg, int fd, int family)
{
	int follow = DTLS_FOLLOW_CHECKED;

	return setsockopt(fd, SOL_DTLS, DTLS_FOLLOW, &follow, sizeof(follow));
}

int run_perf_server(const struct options *options)
{
	int signals = catch_signals();
	struct kdtls_error error;
	static struct server server;

	if (kdtls_config_set_socket_hook(options->config, follow_only_checked_paths, NULL, &error))
		fail(&error);

	server.options = options;
	for (size_t i = 0; i < MAX_CALLERS; i++)
		server.callers[i].socket = -1;
	server.listener = start_listening(options);
	while (take_turn(&server, signals))
		;
	if (server.is_testing)
		test_end(&server.test, "interrupted");
	kdtls_listener_free(server.listener);
	return EXIT_SUCCESS;
}
