// SPDX-License-Identifier: MIT
/* kdtls perf --handshakes: one full handshake after another, with any DTLS server. */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "common/fail.h"
#include "common/signals.h"
#include "common/socket.h"
#include "perf/cpu_usage.h"
#include "perf/latency.h"
#include "perf/options.h"
#include "perf/report.h"
#include "util/clock.h"
#include "util/macros.h"
#include "util/sockaddr.h"

/* An interval or the whole test: when it began, and how long each of its handshakes took. */
struct period {
	struct cpu_usage start;
	struct latency times;
};

/**
 * struct series - the state of the test
 * @options: the command line
 * @address: the server's
 * @address_len: its length
 * @peer: the same as text
 * @signals: readable once the user has interrupted the test
 * @whole: since the start
 * @interval: since the last line
 * @error: why a handshake has failed
 */
struct series {
	const struct perf_options *options;
	struct sockaddr_storage address;
	socklen_t address_len;
	char peer[KDTLS_SOCKADDR_TEXT_SIZE];
	int signals;
	struct period whole;
	struct period interval;
	struct kdtls_error error;
};

/* This handshake is not counted, since it also resolves the name and loads the credentials. */
static void find_server(struct series *series)
{
	const struct perf_options *options = series->options;
	struct kdtls_session *session;
	int fd = kdtls_dial_session(options->config, options->host, options->port, NULL, 0,
				    &session, &series->error);

	if (fd < 0)
		fail(&series->error);
	series->address_len = sizeof(series->address);
	if (getpeername(fd, (struct sockaddr *)&series->address, &series->address_len))
		err(EXIT_FAILURE, "cannot read the server's address");
	kdtls_sockaddr_format_peer(fd, series->peer);
	socket_start(fd, series->peer, session);
	report_handshakes_start(options, series->peer, session);
	kdtls_session_free(session);
	close(fd);
}

/* These two return 1 once established, 0 if a signal came first, and -1 after a failure. */
static int run_session(struct series *series, struct kdtls_session *session, int fd)
{
	struct pollfd fds[] = { { fd, 0, 0 }, { series->signals, POLLIN, 0 } };
	int result, timeout_ms;

	do {
		result = kdtls_session_step(session, &fds[0].events, &timeout_ms, &series->error);
		if (result)
			return result;
		poll_until(fds, ARRAY_SIZE(fds),
			   kdtls_now_us() + (int64_t)timeout_ms * USEC_PER_MSEC);
	} while (!fds[1].revents);
	return 0;
}

static int shake_hands(struct series *series)
{
	const struct perf_options *options = series->options;
	int fd = kdtls_socket(series->address.ss_family, &series->error), result;
	struct kdtls_session *session = NULL;

	if (fd < 0)
		return -1;
	if (connect(fd, (struct sockaddr *)&series->address, series->address_len))
		snprintf(series->error.text, sizeof(series->error.text),
			 "cannot reach the server: %m");
	else
		session = kdtls_session_new(options->config, fd, DTLS_ROLE_CLIENT,
					    options->peer_name, &series->error);
	result = session ? run_session(series, session, fd) : -1;
	kdtls_session_free(session);
	close(fd);
	return result;
}

static struct handshake_metrics metrics_until(const struct series *series,
					      const struct period *period,
					      const struct cpu_usage *now)
{
	struct cpu_usage usage = cpu_usage_between(&period->start, now);

	return (struct handshake_metrics){
		.seconds = (double)(now->wall_us - series->whole.start.wall_us) / USEC_PER_SEC,
		.per_second = (double)period->times.samples * USEC_PER_SEC / MAX(usage.wall_us, 1),
		.load = cpu_load_of(usage),
		.times = &period->times,
	};
}

static void end_interval(struct series *series, const struct cpu_usage *now)
{
	struct handshake_metrics metrics = metrics_until(series, &series->interval, now);

	if (metrics.times->samples)
		report_handshakes_interval(series->options, series->peer, &metrics);
	series->interval = (struct period){ .start = *now };
}

/* Returns as shake_hands() does. */
static int run_series(struct series *series)
{
	const struct test_params *params = &series->options->params;
	uint64_t end = series->whole.start.wall_us + params->duration_us;

	for (;;) {
		uint64_t start = kdtls_now_us(), now;
		int result = shake_hands(series);

		if (result <= 0)
			return result;
		now = kdtls_now_us();
		latency_add(&series->whole.times, MIN(now - start, UINT32_MAX));
		latency_add(&series->interval.times, MIN(now - start, UINT32_MAX));
		if (now >= end || series->whole.times.samples == params->count)
			return 1;
		if (now - series->interval.start.wall_us >= USEC_PER_SEC) {
			struct cpu_usage usage = cpu_usage_now();

			end_interval(series, &usage);
		}
	}
}

int run_perf_handshakes(const struct perf_options *options)
{
	static struct series series;
	struct handshake_metrics metrics;
	struct cpu_usage end;
	int result;

	series.options = options;
	find_server(&series);
	series.signals = catch_signals();
	series.whole.start = cpu_usage_now();
	series.interval.start = series.whole.start;
	result = run_series(&series);
	end = cpu_usage_now();
	kdtls_config_free(options->config);

	end_interval(&series, &end);
	if (result < 0) {
		report_failure(options, series.peer, series.error.text);
		return EXIT_FAILURE;
	}
	metrics = metrics_until(&series, &series.whole, &end);
	report_handshakes_summary(options, series.peer, &metrics);
	return EXIT_SUCCESS;
}
