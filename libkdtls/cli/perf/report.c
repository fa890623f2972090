// SPDX-License-Identifier: MIT
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "common/json.h"
#include "common/socket.h"
#include "perf/latency.h"
#include "perf/metrics.h"
#include "perf/report.h"
#include "perf/test.h"
#include "perf/wire.h"
#include "util/macros.h"

static const struct {
	unsigned int percent;
	const char *label;
	const char *key;
} percentiles[] = {
	{ 0, "min", "min_us" },	 { 50, "p50", "p50_us" },  { 90, "p90", "p90_us" },
	{ 99, "p99", "p99_us" }, { 100, "max", "max_us" },
};

static const char *direction_name(const struct test *test)
{
	if (test->sends && test->receives)
		return "both";
	return test->sends ? "send" : "receive";
}

/* Flushes each line for a live reader, and exits if the reader has gone. */
static void flush(void)
{
	if (fflush(stdout))
		exit(EXIT_FAILURE);
}

static void begin_event(const char *peer, const char *event)
{
	json_object(NULL);
	json_string("event", event);
	json_string("peer", peer);
}

void report_start(const struct test *test)
{
	const struct test_params *params = &test->params;

	if (test->options->json) {
		struct dtls_info info = socket_info(test->socket);

		begin_event(test->peer, "start");
		json_string("suite_name", kdtls_suite_name(info.suite));
		json_string("driver", info.driver);
		json_string("direction", direction_name(test));
		json_string("batch", batch_names[params->batch]);
		json_boolean("pack", test->pack);
		json_integer("size", params->size);
		json_integer("bytes_per_second", params->rate);
		json_integer("count", params->count);
		json_real("duration", (double)params->duration_us / USEC_PER_SEC);
		json_end();
	} else {
		printf("%s: direction %s, records of %llu bytes, batch %s%s\n", test->peer,
		       direction_name(test), (unsigned long long)params->size,
		       batch_names[params->batch], test->pack ? ", packed" : "");
		printf("%7s", "SECONDS");
		if (test->sends)
			printf(" %10s %10s %7s", "TX MBIT/S", "RECORDS/S", "LOST");
		if (test->receives)
			printf(" %10s %10s %7s", "RX MBIT/S", "RECORDS/S", "LOST");
		printf(" %5s %5s %9s %9s\n", "CPU", "HOST", "P50 MS", "P99 MS");
	}
	flush();
}

static void print_json_flow(const char *key, const struct flow *flow)
{
	if (!flow->exists) {
		json_null(key);
		return;
	}
	json_object(key);
	json_integer("sent", flow->sent);
	json_integer("records", flow->records);
	json_integer("lost", flow->lost);
	json_real("loss_percent", flow->loss_percent);
	json_integer("reordered", flow->reordered);
	json_integer("overruns", flow->overruns);
	json_real("records_per_second", flow->records_per_second);
	json_real("bits_per_second", flow->bits_per_second);
	json_end();
}

static void print_json_load(const char *key, struct cpu_load load)
{
	json_object(key);
	json_real("process_percent", load.process);
	json_real("host_percent", load.host);
	json_end();
}

static void print_json_latency(const char *key, const struct latency *times)
{
	if (!times->samples) {
		json_null(key);
		return;
	}
	json_object(key);
	json_integer("samples", times->samples);
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
		json_integer(percentiles[i].key, latency_percentile(times, percentiles[i].percent));
	json_end();
}

static void print_json_metrics(const struct metrics *metrics)
{
	json_real("seconds", metrics->seconds);
	print_json_flow("tx", &metrics->tx);
	print_json_flow("rx", &metrics->rx);
	print_json_load("cpu", metrics->load);
	print_json_latency("rtt", metrics->rtt);
}

static double milliseconds(const struct latency *rtt, unsigned int percent)
{
	return (double)latency_percentile(rtt, percent) / USEC_PER_MSEC;
}

static void print_columns(const struct flow *flow)
{
	if (flow->exists)
		printf(" %10.3f %10.0f %6.2f%%", flow->bits_per_second / 1e6,
		       flow->records_per_second, flow->loss_percent);
}

static void end_row(struct cpu_load load, const struct latency *times)
{
	printf(" %4.0f%% %4.0f%%", load.process, load.host);
	if (times->samples)
		printf(" %9.3f %9.3f\n", milliseconds(times, 50), milliseconds(times, 99));
	else
		printf(" %9s %9s\n", "-", "-");
}

static void print_row(const struct metrics *metrics)
{
	printf("%7.2f", metrics->seconds);
	print_columns(&metrics->offered);
	print_columns(&metrics->rx);
	end_row(metrics->load, metrics->rtt);
}

void report_interval(const struct test *test, int64_t until)
{
	struct metrics metrics = metrics_of_interval(test, until);

	if (test->options->json) {
		begin_event(test->peer, "interval");
		print_json_metrics(&metrics);
		json_end();
	} else {
		print_row(&metrics);
	}
	flush();
}

static void print_flow(const char *label, const struct flow *flow)
{
	if (!flow->exists)
		return;
	printf("%-11s %.3f Mbit/s, %.0f records/s\n", label, flow->bits_per_second / 1e6,
	       flow->records_per_second);
	printf("%-11s %llu records arrived, %llu lost (%.2f%%), %llu reordered\n", "",
	       (unsigned long long)flow->records, (unsigned long long)flow->lost,
	       flow->loss_percent, (unsigned long long)flow->reordered);
	if (flow->overruns)
		printf("%-11s the receiver's socket was full %llu times; set a --rate\n", "",
		       (unsigned long long)flow->overruns);
}

static void print_latency(const char *label, const char *unit, const struct latency *times)
{
	printf("%-11s %llu %s", label, (unsigned long long)times->samples, unit);
	for (size_t i = 0; times->samples && i < ARRAY_SIZE(percentiles); i++)
		printf(", %s %.3f", percentiles[i].label,
		       milliseconds(times, percentiles[i].percent));
	puts(times->samples ? " ms" : "");
}

static void print_summary(const struct metrics *metrics, struct cpu_load peer)
{
	printf("%-11s %.2f s\n", "time:", metrics->seconds);
	print_flow("to peer:", &metrics->tx);
	print_flow("from peer:", &metrics->rx);
	printf("%-11s %.0f%% (host %.0f%%) here, %.0f%% (host %.0f%%) at the peer\n",
	       "CPU:", metrics->load.process, metrics->load.host, peer.process, peer.host);
	print_latency("round trip:", "probes", metrics->rtt);
}

void report_summary(const struct test *test)
{
	struct cpu_load peer = cpu_load_of(test->totals.peer.usage);
	struct metrics metrics = metrics_of_test(test);

	if (test->options->json) {
		begin_event(test->peer, "summary");
		print_json_metrics(&metrics);
		print_json_load("peer_cpu", peer);
		json_end();
	} else {
		print_summary(&metrics, peer);
	}
	flush();
}

void report_failure(const struct perf_options *options, const char *peer, const char *why)
{
	warnx("%s: %s", peer, why);
	if (!options->json)
		return;
	begin_event(peer, "failure");
	json_string("reason", why);
	json_end();
	flush();
}

void report_handshakes_start(const struct perf_options *options, const char *peer,
			     const struct kdtls_session *session)
{
	const char *group = kdtls_session_fact(session, KDTLS_FACT_GROUP);

	if (options->json) {
		begin_event(peer, "start");
		json_string("protocol", kdtls_session_fact(session, KDTLS_FACT_PROTOCOL));
		json_string("suite_name", kdtls_session_fact(session, KDTLS_FACT_CIPHER));
		if (group)
			json_string("group", group);
		else
			json_null("group");
		json_integer("count", options->params.count);
		json_real("duration", (double)options->params.duration_us / USEC_PER_SEC);
		json_end();
	} else {
		printf("%s: full handshakes, one at a time\n", peer);
		printf("%7s %12s %5s %5s %9s %9s\n", "SECONDS", "HANDSHAKES/S", "CPU", "HOST",
		       "P50 MS", "P99 MS");
	}
	flush();
}

static void print_json_handshakes(const char *peer, const char *event,
				  const struct handshake_metrics *metrics)
{
	begin_event(peer, event);
	json_real("seconds", metrics->seconds);
	json_integer("handshakes", metrics->times->samples);
	json_real("handshakes_per_second", metrics->per_second);
	print_json_load("cpu", metrics->load);
	print_json_latency("latency", metrics->times);
	json_end();
}

void report_handshakes_interval(const struct perf_options *options, const char *peer,
				const struct handshake_metrics *metrics)
{
	if (options->json) {
		print_json_handshakes(peer, "interval", metrics);
	} else {
		printf("%7.2f %12.1f", metrics->seconds, metrics->per_second);
		end_row(metrics->load, metrics->times);
	}
	flush();
}

void report_handshakes_summary(const struct perf_options *options, const char *peer,
			       const struct handshake_metrics *metrics)
{
	if (options->json) {
		print_json_handshakes(peer, "summary", metrics);
	} else {
		printf("%-11s %.2f s\n", "time:", metrics->seconds);
		printf("%-11s %.1f handshakes/s\n", "rate:", metrics->per_second);
		printf("%-11s %.0f%% (host %.0f%%) here\n", "CPU:", metrics->load.process,
		       metrics->load.host);
		print_latency("latency:", "handshakes", metrics->times);
	}
	flush();
}
