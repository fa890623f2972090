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

static void begin_event(const struct test *test, const char *event)
{
	json_object(NULL);
	json_string("event", event);
	json_string("peer", test->peer);
}

void report_start(const struct test *test)
{
	const struct test_params *params = &test->params;

	if (test->options->json) {
		struct dtls_info info = socket_info(test->socket);

		begin_event(test, "start");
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

static void print_json_metrics(const struct metrics *metrics)
{
	const struct latency *rtt = metrics->rtt;

	json_real("seconds", metrics->seconds);
	print_json_flow("tx", &metrics->tx);
	print_json_flow("rx", &metrics->rx);
	print_json_load("cpu", metrics->load);
	if (!rtt->samples) {
		json_null("rtt");
		return;
	}
	json_object("rtt");
	json_integer("samples", rtt->samples);
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
		json_integer(percentiles[i].key, latency_percentile(rtt, percentiles[i].percent));
	json_end();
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

static void print_row(const struct metrics *metrics)
{
	const struct latency *rtt = metrics->rtt;

	printf("%7.2f", metrics->seconds);
	print_columns(&metrics->offered);
	print_columns(&metrics->rx);
	printf(" %4.0f%% %4.0f%%", metrics->load.process, metrics->load.host);
	if (rtt->samples)
		printf(" %9.3f %9.3f\n", milliseconds(rtt, 50), milliseconds(rtt, 99));
	else
		printf(" %9s %9s\n", "-", "-");
}

void report_interval(const struct test *test, int64_t until)
{
	struct metrics metrics = metrics_of_interval(test, until);

	if (test->options->json) {
		begin_event(test, "interval");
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

static void print_summary(const struct metrics *metrics, struct cpu_load peer)
{
	const struct latency *rtt = metrics->rtt;

	printf("%-11s %.2f s\n", "time:", metrics->seconds);
	print_flow("to peer:", &metrics->tx);
	print_flow("from peer:", &metrics->rx);
	printf("%-11s %.0f%% (host %.0f%%) here, %.0f%% (host %.0f%%) at the peer\n",
	       "CPU:", metrics->load.process, metrics->load.host, peer.process, peer.host);
	printf("%-11s %llu probes", "round trip:", (unsigned long long)rtt->samples);
	for (size_t i = 0; rtt->samples && i < ARRAY_SIZE(percentiles); i++)
		printf(", %s %.3f", percentiles[i].label,
		       milliseconds(rtt, percentiles[i].percent));
	puts(rtt->samples ? " ms" : "");
}

void report_summary(const struct test *test)
{
	struct cpu_load peer = cpu_load_of(test->totals.peer.usage);
	struct metrics metrics = metrics_of_test(test);

	if (test->options->json) {
		begin_event(test, "summary");
		print_json_metrics(&metrics);
		print_json_load("peer_cpu", peer);
		json_end();
	} else {
		print_summary(&metrics, peer);
	}
	flush();
}

void report_no_result(const struct test *test, const char *why)
{
	warnx("%s: %s", test->peer, why);
	if (!test->options->json)
		return;
	begin_event(test, "failure");
	json_string("reason", why);
	json_end();
	flush();
}
