// SPDX-License-Identifier: MIT
/*
 * Handshakes on a bad network: each datagram lost in turn, and random loss with
 * reordering and duplication. $PEERS_SEEDS is the number of random runs of each
 * case, and $PEERS_FIRST_SEED the seed of the first. With --ids, the handshakes
 * are those with connection IDs.
 */
#include <stdatomic.h>
#include <stdlib.h>

#include "../../support/env.h"
#include "support/cases.h"
#include "support/fault_injection.h"

static const struct ids ids = { .ours = 8, .peers = 4 };

static const struct scenario scenarios[] = {
	{ "client certificate", "1.3", .client_cert = true },
	{ "client certificate", "1.2", .client_cert = true },
	{ POST_QUANTUM_GROUP, "1.3", .groups = POST_QUANTUM_GROUP },
	{ "resumed", "1.3", .resumed = true },
	{ "resumed", "1.2", .resumed = true },
	{ .name = "full", .version = "1.3" },
	{ .name = "full", .version = "1.2" },
	{ "connection IDs", "1.3", .ids = &ids },
	{ "connection IDs", "1.2", .ids = &ids },
};

static atomic_long handshakes, datagrams_lost, nonces;

static bool survives(struct fixture *fixture, const struct scenario *scenario,
		     struct faults *faults)
{
	long nonces_before;

	step_get_ticket(fixture, scenario);
	nonces_before = fixture->tap.nonce_count;
	/* pion never repeats that flight, which test_targeted_loss.c shows. */
	faults->spare_client_finished = fixture->ends[CLIENT].stack == PION && scenario->resumed &&
					!strcmp(scenario->version, "1.2");
	inject_faults(fixture, faults);
	/* Some stacks have no ticket after a resumption, or with a client certificate. */
	if (step_connect(fixture, scenario) && !scenario->resumed && !scenario->client_cert)
		step_await_ticket(fixture);
	fixture->filter = NULL;
	handshakes++;
	datagrams_lost += faults->lost;
	nonces += fixture->tap.nonce_count - nonces_before;
	return fixture_check(fixture, fixture->tap.nonce_count > nonces_before,
			     "the wire tap saw nothing");
}

/* Drops each datagram in turn, until a run has none at that position. */
static bool lose_each_of(struct test_case *test, struct fixture *fixture, enum side from)
{
	for (int drop_position = 1;; drop_position++) {
		struct faults faults = { .drop_from = from, .drop_position = drop_position };

		if (!survives(fixture, test->scenario, &faults)) {
			fprintf(test->diagnosis, "with datagram %d of the %s lost:\n",
				drop_position, side_name(from));
			return false;
		}
		if (!faults.lost)
			return fixture_check(fixture, drop_position > 1, "nothing was lost");
	}
}

static bool lose_each(struct test_case *test)
{
	struct fixture *fixture = fixture_new(test->ours, test->peer);

	if (step_add_ends(fixture, test->scenario) && lose_each_of(test, fixture, CLIENT))
		lose_each_of(test, fixture, SERVER);
	return fixture_end(fixture, test->diagnosis);
}

static bool lose_at_random(struct test_case *test)
{
	/* Mixed into the seed, so that each case sees different losses. */
	u64 variant = ((test->scenario - scenarios) * STACKS + test->peer) * 2 + test->ours;
	int first = from_environment("PEERS_FIRST_SEED", 1);
	int count = from_environment("PEERS_SEEDS", 1);
	struct fixture *fixture = fixture_new(test->ours, test->peer);

	step_add_ends(fixture, test->scenario);
	for (int run = 0; run < 2 * count && fixture_ok(fixture); run++) {
		int seed = first + run / 2, percent = run % 2 ? 30 : 10;
		struct faults faults = { .loss_percent = percent,
					 .seed = (variant * 100 + percent) << 32 | seed };

		if (!survives(fixture, test->scenario, &faults))
			fprintf(test->diagnosis, "at %d%% with PEERS_FIRST_SEED=%d:\n", percent,
				seed);
	}
	return fixture_end(fixture, test->diagnosis);
}

static void add_cases(const struct scenario *scenario, enum side ours, enum stack peer)
{
	struct test_case test = { lose_each, ours, peer, .scenario = scenario };

	cases_add(test, "each datagram lost in turn");
	test.run = lose_at_random;
	cases_add(test, "10%% and 30%% loss");
}

int main(int argc, char **argv)
{
	bool with_ids = argc > 1 && !strcmp(argv[1], "--ids");

	for (const struct scenario *scenario = scenarios;
	     scenario < scenarios + ARRAY_SIZE(scenarios); scenario++) {
		if (with_ids != !!scenario->ids)
			continue;
		for (enum stack peer = 0; peer < STACKS; peer++) {
			if (!step_is_possible(peer, scenario) ||
			    (scenario->ids && !step_has_ids(peer, scenario)))
				continue;
			add_cases(scenario, CLIENT, peer);
			if (peer != KDTLS)
				add_cases(scenario, SERVER, peer);
		}
	}
	cases_run(24);
	printf("# %ld handshakes, %ld datagrams lost, %ld nonces compared\n", handshakes,
	       datagrams_lost, nonces);
	return cases_end();
}
