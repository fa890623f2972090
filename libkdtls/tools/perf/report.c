// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "../json.h"
#include "figures.h"
#include "report.h"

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

/* A reader wants each line as it comes, and one that has gone ends the program. */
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
	const struct plan *plan = &test->plan;

	if (test->options->json) {
		struct dtls_info info = link_info(test->socket);

		begin_event(test, "start");
		json_string("suite_name", kdtls_suite_name(info.suite));
		json_string("driver", info.driver);
		json_string("direction", direction_name(test));
		json_string("batch", batch_names[plan->batch]);
		json_integer("size", plan->size);
		json_integer("bytes_per_second", plan->rate);
		json_integer("count", plan->count);
		json_real("duration", (double)plan->duration_us / MICROSECONDS_A_SECOND);
		json_end();
	} else {
		printf("%s: direction %s, records of %" PRIu64 " bytes, batch %s\n", test->peer,
		       direction_name(test), plan->size, batch_names[plan->batch]);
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

static void print_json_load(const char *key, struct load load)
{
	json_object(key);
	json_real("process_percent", load.process);
	json_real("host_percent", load.host);
	json_end();
}

static void print_json_figures(const struct figures *figures)
{
	const struct latency *trips = figures->round_trips;

	json_real("seconds", figures->seconds);
	print_json_flow("tx", &figures->tx);
	print_json_flow("rx", &figures->rx);
	print_json_load("cpu", figures->load);
	if (!trips->samples) {
		json_null("rtt");
		return;
	}
	json_object("rtt");
	json_integer("samples", trips->samples);
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
		json_integer(percentiles[i].key, latency_percentile(trips, percentiles[i].percent));
	json_end();
}

static double milliseconds(const struct latency *trips, unsigned int percent)
{
	return (double)latency_percentile(trips, percent) / MICROSECONDS_A_MS;
}

static void print_columns(const struct flow *flow)
{
	if (flow->exists)
		printf(" %10.3f %10.0f %6.2f%%", flow->bits_per_second / 1e6,
		       flow->records_per_second, flow->loss_percent);
}

static void print_row(const struct figures *figures)
{
	const struct latency *trips = figures->round_trips;

	printf("%7.2f", figures->seconds);
	print_columns(&figures->offered);
	print_columns(&figures->rx);
	printf(" %4.0f%% %4.0f%%", figures->load.process, figures->load.host);
	if (trips->samples)
		printf(" %9.3f %9.3f\n", milliseconds(trips, 50), milliseconds(trips, 99));
	else
		printf(" %9s %9s\n", "-", "-");
}

void report_interval(const struct test *test, int64_t until)
{
	struct figures figures = figures_of_interval(test, until);

	if (test->options->json) {
		begin_event(test, "interval");
		print_json_figures(&figures);
		json_end();
	} else {
		print_row(&figures);
	}
	flush();
}

static void print_flow(const char *label, const struct flow *flow)
{
	if (!flow->exists)
		return;
	printf("%-11s %.3f Mbit/s, %.0f records/s\n", label, flow->bits_per_second / 1e6,
	       flow->records_per_second);
	printf("%-11s %" PRIu64 " records arrived, %" PRIu64 " lost (%.2f%%), %" PRIu64
	       " reordered\n",
	       "", flow->records, flow->lost, flow->loss_percent, flow->reordered);
	if (flow->overruns)
		printf("%-11s the receiver's socket was full %" PRIu64 " times; set a --rate\n", "",
		       flow->overruns);
}

static void print_summary(const struct figures *figures, struct load peer)
{
	const struct latency *trips = figures->round_trips;

	printf("%-11s %.2f s\n", "time:", figures->seconds);
	print_flow("to peer:", &figures->tx);
	print_flow("from peer:", &figures->rx);
	printf("%-11s %.0f%% (host %.0f%%) here, %.0f%% (host %.0f%%) at the peer\n",
	       "CPU:", figures->load.process, figures->load.host, peer.process, peer.host);
	printf("%-11s %" PRIu64 " probes", "round trip:", trips->samples);
	for (size_t i = 0; trips->samples && i < ARRAY_SIZE(percentiles); i++)
		printf(", %s %.3f", percentiles[i].label,
		       milliseconds(trips, percentiles[i].percent));
	puts(trips->samples ? " ms" : "");
}

void report_summary(const struct test *test)
{
	struct load peer = load_of(test->totals.peer.usage);
	struct figures figures = figures_of_test(test);

	if (test->options->json) {
		begin_event(test, "summary");
		print_json_figures(&figures);
		print_json_load("peer_cpu", peer);
		json_end();
	} else {
		print_summary(&figures, peer);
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
