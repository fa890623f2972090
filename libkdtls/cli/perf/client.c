// SPDX-License-Identifier: MIT
/* kdtls perf: asks a server for one test, and runs it. */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "common/fail.h"
#include "common/signals.h"
#include "common/socket.h"
#include "perf/options.h"
#include "perf/test.h"
#include "perf/traffic.h"
#include "perf/wire.h"
#include "util/clock.h"
#include "util/macros.h"
#include "util/sockaddr.h"

static _Noreturn void explain_refusal(const char *peer, const struct message *refusal)
{
	unsigned long long limit = refusal->limit;

	switch (refusal->number) {
	case REFUSAL_VERSION:
		errx(EXIT_FAILURE,
		     "%s: the server has version %llu of the test, not %d; upgrade the older kdtls",
		     peer, limit, WIRE_VERSION);
	case REFUSAL_BUSY:
		errx(EXIT_FAILURE, "%s: the server is busy with another test; try again in %.0f s",
		     peer, (double)limit / USEC_PER_SEC + 1);
	case REFUSAL_DURATION:
		errx(EXIT_FAILURE, "%s: the server allows a --duration of at most %g", peer,
		     (double)limit / USEC_PER_SEC);
	case REFUSAL_RATE:
		errx(EXIT_FAILURE, "%s: the server needs a --rate of at most %llu", peer, limit);
	case REFUSAL_SIZE:
		errx(EXIT_FAILURE,
		     "%s: the server's path takes a --size of at most %llu with --batch gso", peer,
		     limit);
	default:
		errx(EXIT_FAILURE, "%s: the server refuses the test; see its log", peer);
	}
}

/* Returns true if the test has started. The test's first record stays in the socket. */
static bool peek_reply(int fd, const char *peer)
{
	char record[WIRE_HEADER_LEN + sizeof(struct status)];
	ssize_t len = recv(fd, record, sizeof(record), MSG_PEEK);
	struct message message;
	int errnum = errno;

	if (!len)
		errx(EXIT_FAILURE, "%s: the server has closed the connection; see its log", peer);
	if (len < 0 && (errnum == ECONNREFUSED || socket_is_dead(fd))) {
		socket_report_error(fd, peer, errnum);
		exit(EXIT_FAILURE);
	}
	if (len < 0)
		return false;
	if (!wire_parse(&message, record, len) || message.type == MESSAGE_REQUEST ||
	    (message.version != WIRE_VERSION && message.type != MESSAGE_REFUSAL))
		errx(EXIT_FAILURE, "%s: the server is no 'kdtls perf --listen'; check the port",
		     peer);
	if (message.type == MESSAGE_REFUSAL)
		explain_refusal(peer, &message);
	return true;
}

static void request_test(int fd, const char *peer, const struct perf_options *options)
{
	struct message request = { .type = MESSAGE_REQUEST,
				   .number = options->pack ? REQUEST_PACK : 0,
				   .params = options->params };
	unsigned long long limit = traffic_size_limit(fd, request.params.batch);
	struct pollfd wait = { fd, POLLIN, 0 };
	int64_t start = kdtls_now_us();

	if (request.params.senders & CLIENT_SENDS && request.params.size > limit)
		errx(EXIT_FAILURE, "%s: the path takes a --size of at most %llu with --batch gso",
		     peer, limit);
	do {
		if (options->idle && kdtls_now_us() - start > options->idle)
			errx(EXIT_FAILURE,
			     "%s: the server does not answer, or is no 'kdtls perf --listen'; check the port",
			     peer);
		wire_send(fd, &request);
		poll_until(&wait, 1, kdtls_now_us() + RETRANSMIT_US);
	} while (!peek_reply(fd, peer));
}

/* The first signal asks for the result so far, and the second gives up. */
static void run_test(struct test *test, int signals)
{
	struct pollfd fds[2] = { { signals, POLLIN, 0 } };

	while (!test->is_done) {
		poll_until(fds, ARRAY_SIZE(fds), test_prepare_poll(test, &fds[1]));
		if (fds[0].revents) {
			if (read_signal(signals) > 1)
				test_end(test, "interrupted");
			test_stop(test);
		}
		test_step(test, fds[1].revents);
	}
}

int run_perf_client(const struct perf_options *options)
{
	struct kdtls_session *session;
	char peer[KDTLS_SOCKADDR_TEXT_SIZE];
	struct kdtls_error error;
	static struct test test;
	int fd, signals;

	fd = kdtls_dial_session(options->config, options->host, options->port, NULL, 0, &session,
				&error);
	if (fd < 0)
		fail(&error);
	kdtls_sockaddr_format_peer(fd, peer);
	socket_start(fd, peer, session);
	kdtls_session_free(session);
	kdtls_config_free(options->config);

	request_test(fd, peer, options);
	signals = catch_signals();
	test_start(&test, options, &options->params, options->pack, fd, peer);
	run_test(&test, signals);
	close(fd);
	return test_has_result(&test) ? EXIT_SUCCESS : EXIT_FAILURE;
}
