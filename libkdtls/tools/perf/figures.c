// SPDX-License-Identifier: MIT
#include "figures.h"
#include "usage.h"

/* A peer's counts need not add up. */
static uint64_t excess(uint64_t count, uint64_t over)
{
	return count > over ? count - over : 0;
}

static double seconds(uint64_t microseconds)
{
	return (double)microseconds / MICROSECONDS_A_SECOND;
}

struct load load_of(struct usage usage)
{
	double wall = MAX(usage.wall_us, 1);

	return (struct load){ 100 * (usage.process_us / wall), 100 * (usage.host_us / wall) };
}

/* What a receiver has counted since @before, of @expected more records. */
static struct flow flow_of(const struct status *now, const struct status *before, uint64_t expected)
{
	struct flow flow = {
		.exists = true,
		.records = excess(now->received, before->received),
		.reordered = excess(now->reordered, before->reordered),
		.overruns = excess(now->overruns, before->overruns),
	};

	flow.lost = excess(expected, flow.records);
	flow.loss_percent = flow.lost ? 100.0 * flow.lost / expected : 0;
	return flow;
}

static void set_rates(struct flow *flow, const struct plan *plan, uint64_t time_us)
{
	flow->records_per_second = flow->records / seconds(MAX(time_us, 1));
	flow->bits_per_second = flow->records_per_second * plan->size * 8;
}

/* Until the end a receiver knows of a loss only by the gap that a later record shows. */
static struct flow recent_flow(const struct status *now, const struct status *before,
			       const struct status *sender, const struct status *sender_before)
{
	uint64_t expected = now->flags & STATUS_SETTLED ? sender->sent : now->expected;
	struct flow flow = flow_of(now, before, excess(expected, before->expected));

	flow.sent = excess(sender->sent, sender_before->sent);
	return flow;
}

/* A sender needs no gap to know of what its own host has refused. */
static void include_refused(struct flow *flow, uint64_t refused)
{
	if (refused <= flow->lost)
		return;
	flow->lost = refused;
	flow->loss_percent = 100.0 * refused / flow->sent;
}

struct figures figures_of_interval(const struct test *test, int64_t until)
{
	const struct totals *now = &test->totals, *before = &test->reported;
	struct figures figures = {
		.seconds = seconds(until - test->start),
		.load = load_of(usage_between(&before->own.usage, &now->own.usage)),
		.round_trips = &test->recent_round_trips,
	};

	if (test->sends) {
		figures.tx = recent_flow(&now->peer, &before->peer, &now->own, &before->own);
		include_refused(&figures.tx, now->refused - before->refused);
		figures.offered = figures.tx;
		figures.offered.records = figures.tx.sent;
	}
	if (test->receives)
		figures.rx = recent_flow(&now->own, &before->own, &now->peer, &before->peer);
	set_rates(&figures.offered, &test->plan, until - test->reported_until);
	set_rates(&figures.tx, &test->plan, until - test->reported_until);
	set_rates(&figures.rx, &test->plan, until - test->reported_until);
	return figures;
}

/* A queue on the path makes receiving take longer than sending. */
static uint64_t time_taken(const struct status *sender, const struct status *receiver)
{
	return MAX(sender->sending_us, receiver->receiving_us);
}

static struct flow whole_flow(const struct plan *plan, const struct status *sender,
			      const struct status *receiver)
{
	struct flow flow = flow_of(receiver, &(struct status){}, sender->sent);

	flow.sent = sender->sent;
	set_rates(&flow, plan, time_taken(sender, receiver));
	return flow;
}

struct figures figures_of_test(const struct test *test)
{
	const struct status *own = &test->totals.own, *peer = &test->totals.peer;
	struct figures figures = {
		.seconds = seconds(MAX(time_taken(own, peer), time_taken(peer, own))),
		.load = load_of(own->usage),
		.round_trips = &test->round_trips,
	};

	if (test->sends)
		figures.tx = whole_flow(&test->plan, own, peer);
	if (test->receives)
		figures.rx = whole_flow(&test->plan, peer, own);
	return figures;
}
