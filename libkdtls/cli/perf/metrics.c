// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "common/deadline.h"
#include "perf/cpu_usage.h"
#include "perf/metrics.h"
#include "perf/test.h"
#include "perf/wire.h"

/* The peer's counters are untrusted, and need not be consistent. */
static uint64_t saturating_sub(uint64_t count, uint64_t over)
{
	return count > over ? count - over : 0;
}

static double seconds(uint64_t microseconds)
{
	return (double)microseconds / USEC_PER_SEC;
}

struct cpu_load cpu_load_of(struct cpu_usage usage)
{
	double wall = MAX(usage.wall_us, 1);

	return (struct cpu_load){ 100 * (usage.process_us / wall), 100 * (usage.host_us / wall) };
}

/* What a receiver has counted since @before, while @expected records were due. */
static struct flow flow_of(const struct status *now, const struct status *before, uint64_t expected)
{
	struct flow flow = {
		.exists = true,
		.records = saturating_sub(now->received, before->received),
		.reordered = saturating_sub(now->reordered, before->reordered),
		.overruns = saturating_sub(now->overruns, before->overruns),
	};

	flow.lost = saturating_sub(expected, flow.records);
	flow.loss_percent = flow.lost ? 100.0 * flow.lost / expected : 0;
	return flow;
}

static void set_rates(struct flow *flow, const struct test_params *params, uint64_t time_us)
{
	flow->records_per_second = flow->records / seconds(MAX(time_us, 1));
	flow->bits_per_second = flow->records_per_second * params->size * 8;
}

/* Until its counts are final, a receiver detects loss only by gaps in the record numbers. */
static struct flow recent_flow(const struct status *now, const struct status *before,
			       const struct status *sender, const struct status *sender_before)
{
	uint64_t expected = now->flags & STATUS_FINAL ? sender->sent : now->expected;
	struct flow flow = flow_of(now, before, saturating_sub(expected, before->expected));

	flow.sent = saturating_sub(sender->sent, sender_before->sent);
	return flow;
}

/* The sender knows of drops on its own host before the receiver sees a gap. */
static void include_local_drops(struct flow *flow, uint64_t local_drops)
{
	if (local_drops <= flow->lost)
		return;
	flow->lost = local_drops;
	flow->loss_percent = 100.0 * local_drops / flow->sent;
}

struct metrics metrics_of_interval(const struct test *test, int64_t until)
{
	const struct totals *now = &test->totals, *before = &test->reported;
	struct metrics metrics = {
		.seconds = seconds(until - test->start),
		.load = cpu_load_of(cpu_usage_between(&before->own.usage, &now->own.usage)),
		.rtt = &test->interval_rtt,
	};

	if (test->sends) {
		metrics.tx = recent_flow(&now->peer, &before->peer, &now->own, &before->own);
		include_local_drops(&metrics.tx, now->local_drops - before->local_drops);
		metrics.offered = metrics.tx;
		metrics.offered.records = metrics.tx.sent;
	}
	if (test->receives)
		metrics.rx = recent_flow(&now->own, &before->own, &now->peer, &before->peer);
	set_rates(&metrics.offered, &test->params, until - test->reported_until);
	set_rates(&metrics.tx, &test->params, until - test->reported_until);
	set_rates(&metrics.rx, &test->params, until - test->reported_until);
	return metrics;
}

/* A queue on the path makes receiving take longer than sending. */
static uint64_t time_taken(const struct status *sender, const struct status *receiver)
{
	return MAX(sender->sending_us, receiver->receiving_us);
}

static struct flow whole_flow(const struct test_params *params, const struct status *sender,
			      const struct status *receiver)
{
	struct flow flow = flow_of(receiver, &(struct status){}, sender->sent);

	flow.sent = sender->sent;
	set_rates(&flow, params, time_taken(sender, receiver));
	return flow;
}

struct metrics metrics_of_test(const struct test *test)
{
	const struct status *own = &test->totals.own, *peer = &test->totals.peer;
	struct metrics metrics = {
		.seconds = seconds(MAX(time_taken(own, peer), time_taken(peer, own))),
		.load = cpu_load_of(own->usage),
		.rtt = &test->rtt,
	};

	if (test->sends)
		metrics.tx = whole_flow(&test->params, own, peer);
	if (test->receives)
		metrics.rx = whole_flow(&test->params, peer, own);
	return metrics;
}
