// SPDX-License-Identifier: MIT
/*
 * Handshakes on a bad network: each datagram lost in turn, and random loss with
 * reordering and duplication. $PEERS_SEEDS is the number of random runs of each
 * case, and $PEERS_FIRST_SEED the seed of the first. With --ids, the handshakes
 * are those with connection IDs.
 */
#include <stdatomic.h>
#include <stdlib.h>

#include "support/cases.h"
#include "support/mischief.h"

static const struct ids ids = { .ours = 8, .peers = 4 };

static const struct shape shapes[] = {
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

static bool survives(struct trial *trial, const struct shape *shape, struct mischief *mischief)
{
	long nonces_before;

	step_get_ticket(trial, shape);
	nonces_before = trial->tap.nonce_count;
	/* pion never repeats that flight, which test_mishaps.c shows. */
	mischief->spare_client_finished = trial->ends[CLIENT].stack == PION && shape->resumed &&
					  !strcmp(shape->version, "1.2");
	mischief_begin(trial, mischief);
	/* Some stacks have no ticket after a resumption, or with a client certificate. */
	if (step_connect(trial, shape) && !shape->resumed && !shape->client_cert)
		step_await_ticket(trial);
	trial->judge = NULL;
	handshakes++;
	datagrams_lost += mischief->lost;
	nonces += trial->tap.nonce_count - nonces_before;
	return trial_check(trial, trial->tap.nonce_count > nonces_before,
			   "the wire tap saw nothing");
}

/* Goes on until a run has too few datagrams to lose one. */
static bool lose_each_of(struct test_case *test, struct trial *trial, enum side from)
{
	for (int victim = 1;; victim++) {
		struct mischief mischief = { .victim_from = from, .victim = victim };

		if (!survives(trial, test->shape, &mischief)) {
			fprintf(test->diagnosis, "with datagram %d of the %s lost:\n", victim,
				side_name(from));
			return false;
		}
		if (!mischief.lost)
			return trial_check(trial, victim > 1, "nothing was lost");
	}
}

static bool lose_each(struct test_case *test)
{
	struct trial *trial = trial_new(test->ours, test->peer);

	if (step_add_ends(trial, test->shape) && lose_each_of(test, trial, CLIENT))
		lose_each_of(test, trial, SERVER);
	return trial_end(trial, test->diagnosis);
}

static int from_environment(const char *name)
{
	return atoi(getenv(name) ?: "1");
}

static bool lose_at_random(struct test_case *test)
{
	/* So that one seed is a different network for every case. */
	u64 variant = ((test->shape - shapes) * STACKS + test->peer) * 2 + test->ours;
	int first = from_environment("PEERS_FIRST_SEED"), count = from_environment("PEERS_SEEDS");
	struct trial *trial = trial_new(test->ours, test->peer);

	step_add_ends(trial, test->shape);
	for (int run = 0; run < 2 * count && trial_ok(trial); run++) {
		int seed = first + run / 2, percent = run % 2 ? 30 : 10;
		struct mischief mischief = { .loss_percent = percent,
					     .seed = (variant * 100 + percent) << 32 | seed };

		if (!survives(trial, test->shape, &mischief))
			fprintf(test->diagnosis, "at %d%% with PEERS_FIRST_SEED=%d:\n", percent,
				seed);
	}
	return trial_end(trial, test->diagnosis);
}

static void add_cases(const struct shape *shape, enum side ours, enum stack peer)
{
	struct test_case test = { lose_each, ours, peer, .shape = shape };

	cases_add(test, "each datagram lost in turn");
	test.run = lose_at_random;
	cases_add(test, "10%% and 30%% loss");
}

int main(int argc, char **argv)
{
	bool with_ids = argc > 1 && !strcmp(argv[1], "--ids");

	for (const struct shape *shape = shapes; shape < shapes + ARRAY_SIZE(shapes); shape++) {
		if (with_ids != !!shape->ids)
			continue;
		for (enum stack peer = 0; peer < STACKS; peer++) {
			if (!step_is_possible(peer, shape) ||
			    (shape->ids && !step_has_ids(peer, shape)))
				continue;
			add_cases(shape, CLIENT, peer);
			if (peer != KDTLS)
				add_cases(shape, SERVER, peer);
		}
	}
	cases_run(24);
	printf("# %ld handshakes, %ld datagrams lost, %ld nonces compared\n", handshakes,
	       datagrams_lost, nonces);
	return cases_end();
}
