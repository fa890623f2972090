// SPDX-License-Identifier: MIT
/* Connections whose addresses change, and records that must not change them. */
#include "support/cases.h"
#include "support/loopback.h"

static const struct ids offered = { 8, 4, false }, declined = { 8, 4, true };

static const struct shape shapes[] = {
	{ "with path checks", "1.3", .ids = &offered },
	{ "with path checks", "1.2", .ids = &offered },
	{ "without path checks", "1.3", .ids = &declined },
	{ "without path checks", "1.2", .ids = &declined },
};

struct capture {
	enum fate fate;
	struct datagram datagram;
};

static enum fate capture_data(struct trial *trial, const struct datagram *datagram)
{
	struct capture *capture = trial->judge_state;

	if (datagram->from == trial->ours || !datagram_record(datagram, KDTLS_APPLICATION_DATA))
		return FATE_PASS;
	capture->datagram = *datagram;
	return capture->fate;
}

/* Has the peer send @text, and returns that datagram, which meets @fate. */
static struct datagram overhear(struct trial *trial, const char *text, enum fate fate)
{
	struct capture capture = { .fate = fate };

	/* This comes after all copies of what the peer was told to send before. */
	trial_command(trial, !trial->ours, "send before %s", text);
	while (strncmp(trial->ends[trial->ours].data, "before ", 7) && trial_pump(trial, text))
		;
	trial->judge = capture_data;
	trial->judge_state = &capture;
	trial_command(trial, !trial->ours, "send %s", text);
	while (!capture.datagram.len && trial_pump(trial, text))
		;
	trial->judge = NULL;
	return capture.datagram;
}

static void expect(struct trial *trial, const char *name, int expected)
{
	int found = trial_status(trial, name);

	trial_check(trial, found == expected, "%s is %d, not %d", name, found, expected);
}

static void await_count(struct trial *trial, const char *name)
{
	while (!trial_status(trial, name) && trial_pump(trial, name))
		;
}

static void expect_challenges(struct test_case *test, struct trial *trial, enum side from)
{
	int count = trial->tap.connection.sides[from].challenges;

	trial_check(trial, !!count == step_has_checks(test->peer, test->shape),
		    "the %s sent %d path challenges", side_name(from), count);
}

static struct trial *connect_behind_nat(struct test_case *test, enum side inner)
{
	struct trial *trial = trial_new(test->ours, test->peer);

	if (step_prepare(trial, test->shape))
		step_connect(trial, test->shape);
	relay_become_nat(&trial->relay, inner);
	return trial;
}

static bool follows_the_peer(struct test_case *test)
{
	struct trial *trial = connect_behind_nat(test, !test->ours);
	struct datagram late = overhear(trial, "late", FATE_DROP);
	int port;

	relay_expire(&trial->relay);
	step_exchange(trial);
	port = loopback_port(relay_newest(&trial->relay)->fd);
	expect(trial, "told", port);
	expect_challenges(test, trial, test->ours);

	/* It is delivered, but the old port stays dead, also for the rekeys and the close. */
	relay_forward(&trial->relay, &late, FATE_PASS);
	step_await_data(trial, test->ours, "late");
	expect(trial, "peer", port);
	if (step_is_1_3(test->shape))
		step_rekey(trial, test->ours);
	expect(trial, "moves", 1);
	step_close(trial);
	return trial_end(trial, test->diagnosis);
}

static void expect_unmoved(struct trial *trial)
{
	step_exchange(trial);
	expect(trial, "moves", 0);
	expect(trial, "peer", loopback_port(trial->relay.fd));
}

static bool ignores_strangers(struct test_case *test)
{
	struct trial *trial = connect_behind_nat(test, !test->ours);
	struct datagram datagram = overhear(trial, "replayed", FATE_PASS);
	const struct mapping *replayer, *forger;

	step_await_data(trial, test->ours, "replayed");
	replayer = relay_divert(&trial->relay, &datagram);
	await_count(trial, "replays");

	datagram = overhear(trial, "forged", FATE_DROP);
	datagram.bytes[datagram.len ? datagram.len - 1 : 0] ^= 1;
	forger = relay_divert(&trial->relay, &datagram);
	await_count(trial, "forgeries");

	expect(trial, "told", 0);
	expect_unmoved(trial);
	trial_check(trial, !replayer->received && !forger->received, "a stranger was answered");
	return trial_end(trial, test->diagnosis);
}

static enum fate keep_data_from_stranger(struct trial *trial, const struct datagram *datagram)
{
	trial_check(trial, !datagram->path || !datagram_record(datagram, KDTLS_APPLICATION_DATA),
		    "data went to the stranger");
	return FATE_PASS;
}

/* The newest record is authentic, but comes from where no answer gets back to the peer. */
static bool checks_a_diversion(struct test_case *test)
{
	struct trial *trial = connect_behind_nat(test, !test->ours);
	struct datagram datagram = overhear(trial, "diverted", FATE_DROP);
	const struct mapping *stranger = relay_divert(&trial->relay, &datagram);

	trial->judge = keep_data_from_stranger;
	step_await_data(trial, test->ours, "diverted");
	trial_command(trial, test->ours, "send the reply");
	step_await_data(trial, !test->ours, "the reply");
	await_count(trial, "failed-checks");
	trial_check(trial, stranger->received, "the path was not checked");
	expect_unmoved(trial);
	return trial_end(trial, test->diagnosis);
}

static bool is_followed(struct test_case *test)
{
	struct trial *trial = connect_behind_nat(test, test->ours);

	relay_expire(&trial->relay);
	step_exchange(trial);
	expect_challenges(test, trial, !test->ours);

	/* Now by its own choice. The old port is closed, so no reply could come that way. */
	if (step_move(trial, test->ours) && step_exchange(trial))
		trial_check(trial, trial->relay.mapping_count == 3, "the port did not change");
	expect_challenges(test, trial, test->ours);
	step_finish(trial, test->shape);
	return trial_end(trial, test->diagnosis);
}

static bool serves_a_probe(struct test_case *test)
{
	struct trial *trial = connect_behind_nat(test, !test->ours);
	u64 before = trial->tap.connection.sides[!test->ours].data_cid;

	step_move(trial, !test->ours);
	trial->relay.mappings[0].expired = true;
	if (step_exchange(trial))
		trial_check(trial, trial->tap.connection.sides[!test->ours].data_cid != before,
			    "the peer kept its ID");
	expect(trial, "peer", loopback_port(relay_newest(&trial->relay)->fd));
	step_finish(trial, test->shape);
	return trial_end(trial, test->diagnosis);
}

static void add_cases(enum side ours, enum stack peer, const struct shape *shape)
{
	struct test_case test = { follows_the_peer, ours, peer, .shape = shape };

	cases_add(test, "follows a rebinding, and a late record does not undo it");
	test.run = ignores_strangers;
	cases_add(test, "a replay and a forgery from elsewhere move nothing");
	test.run = is_followed;
	cases_add(test, "is followed through a rebinding and a move of its own");
	if (!step_has_checks(peer, shape))
		return;
	test.run = checks_a_diversion;
	cases_add(test, "a diverted record draws a challenge and no data");
	test.run = serves_a_probe;
	if (step_is_1_3(shape))
		cases_add(test, "the peer asks for an ID, probes a path and moves");
}

int main(void)
{
	for (const struct shape *shape = shapes; shape < shapes + ARRAY_SIZE(shapes); shape++) {
		for (enum side ours = CLIENT; ours <= SERVER; ours++) {
			add_cases(ours, PION, shape);
			if (shape->ids->no_checks)
				add_cases(ours, WOLFSSL, shape);
		}
	}
	cases_run(6);
	return cases_end();
}
