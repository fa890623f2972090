// SPDX-License-Identifier: MIT
/* kdtls perf: asks a server for one test, and runs it. */
#include <inttypes.h>

#include "test.h"
#include "traffic.h"

#define NOT_OURS "is no 'kdtls perf --listen'; check the port"

static _Noreturn void explain_refusal(const char *peer, const struct message *refusal)
{
	uint64_t limit = refusal->limit;

	switch (refusal->number) {
	case REFUSAL_VERSION:
		errx(EXIT_FAILURE, "%s: the server has version %" PRIu64 " of the test, not %d; %s",
		     peer, limit, WIRE_VERSION, "upgrade the older kdtls");
	case REFUSAL_BUSY:
		errx(EXIT_FAILURE, "%s: the server is busy with another test; try again in %.0f s",
		     peer, (double)limit / MICROSECONDS_A_SECOND + 1);
	case REFUSAL_DURATION:
		errx(EXIT_FAILURE, "%s: the server allows a --duration of at most %g", peer,
		     (double)limit / MICROSECONDS_A_SECOND);
	case REFUSAL_RATE:
		errx(EXIT_FAILURE, "%s: the server needs a --rate of at most %" PRIu64, peer,
		     limit);
	case REFUSAL_SIZE:
		errx(EXIT_FAILURE, "%s: the server's path takes a --size of at most %" PRIu64 "%s",
		     peer, limit, " with --batch gso");
	default:
		errx(EXIT_FAILURE, "%s: the server refuses the test; see its log", peer);
	}
}

/* Returns true if the test has started. The record that shows it is left for the test. */
static bool look_at_answer(int fd, const char *peer)
{
	char record[WIRE_HEADER_LEN + sizeof(struct status)];
	ssize_t len = recv(fd, record, sizeof(record), MSG_PEEK);
	struct message message;
	int errnum = errno;

	if (!len)
		errx(EXIT_FAILURE, "%s: the server has closed the connection; see its log", peer);
	if (len < 0 && (errnum == ECONNREFUSED || link_is_dead(fd))) {
		link_report_error(fd, peer, errnum);
		exit(EXIT_FAILURE);
	}
	if (len < 0)
		return false;
	if (!wire_parse(&message, record, len) || message.type == MESSAGE_REQUEST ||
	    (message.version != WIRE_VERSION && message.type != MESSAGE_REFUSAL))
		errx(EXIT_FAILURE, "%s: the server " NOT_OURS, peer);
	if (message.type == MESSAGE_REFUSAL)
		explain_refusal(peer, &message);
	return true;
}

static void ask(int fd, const char *peer, const struct options *options)
{
	struct message request = { .type = MESSAGE_REQUEST, .plan = options->plan };
	uint64_t limit = traffic_size_limit(fd, request.plan.batch);
	struct pollfd wait = { fd, POLLIN, 0 };
	int64_t start = now_us();

	if (request.plan.senders & CLIENT_SENDS && request.plan.size > limit)
		errx(EXIT_FAILURE, "%s: the path takes a --size of at most %" PRIu64 "%s", peer,
		     limit, " with --batch gso");
	do {
		if (options->idle && now_us() - start > options->idle)
			errx(EXIT_FAILURE, "%s: the server does not answer, or " NOT_OURS, peer);
		wire_send(fd, &request);
		poll_until(&wait, 1, now_us() + REPEAT_US);
	} while (!look_at_answer(fd, peer));
}

/* The first signal asks for the result so far, and the second gives up. */
static void run_test(struct test *test, int signals)
{
	struct pollfd fds[2] = { { signals, POLLIN, 0 } };

	while (!test->is_over) {
		poll_until(fds, ARRAY_SIZE(fds), test_wait_for(test, &fds[1]));
		if (fds[0].revents) {
			if (take_signal(signals) > 1)
				test_end(test, "interrupted");
			test_stop(test);
		}
		test_turn(test, fds[1].revents);
	}
}

int run_perf_client(const struct options *options)
{
	struct kdtls_session *session;
	char peer[ADDRESS_TEXT_SIZE];
	struct kdtls_error error;
	static struct test test;
	int fd, signals;

	fd = kdtls_dial_session(options->config, options->host, options->port, NULL, 0, &session,
				&error);
	if (fd < 0)
		fail(&error);
	format_peer(fd, peer);
	link_start(fd, peer, session);
	kdtls_session_free(session);
	kdtls_config_free(options->config);

	ask(fd, peer, options);
	signals = catch_signals();
	test_start(&test, options, &options->plan, fd, peer);
	run_test(&test, signals);
	close(fd);
	return test_has_result(&test) ? EXIT_SUCCESS : EXIT_FAILURE;
}
