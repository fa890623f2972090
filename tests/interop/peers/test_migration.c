// SPDX-License-Identifier: MIT
/* Connections whose addresses change, and records that must not change them. */
#include "support/cases.h"
#include "support/loopback.h"

static const struct ids offered = { 8, 4, false }, declined = { 8, 4, true };

static const struct scenario scenarios[] = {
	{ "with path checks", "1.3", .ids = &offered },
	{ "with path checks", "1.2", .ids = &offered },
	{ "without path checks", "1.3", .ids = &declined },
	{ "without path checks", "1.2", .ids = &declined },
};

struct capture {
	enum verdict verdict;
	struct datagram datagram;
};

static enum verdict capture_data(struct fixture *fixture, const struct datagram *datagram)
{
	struct capture *capture = fixture->filter_state;

	if (datagram->from == fixture->ours || !datagram_record(datagram, KDTLS_APPLICATION_DATA))
		return VERDICT_PASS;
	capture->datagram = *datagram;
	return capture->verdict;
}

/* Makes the peer send @text, applies @verdict to that datagram, and returns it. */
static struct datagram capture_datagram(struct fixture *fixture, const char *text,
					enum verdict verdict)
{
	struct capture capture = { .verdict = verdict };

	/* This comes after all copies of what the peer was told to send before. */
	fixture_command(fixture, !fixture->ours, "send before %s", text);
	while (strncmp(fixture->ends[fixture->ours].data, "before ", 7) &&
	       fixture_poll(fixture, text))
		;
	fixture->filter = capture_data;
	fixture->filter_state = &capture;
	fixture_command(fixture, !fixture->ours, "send %s", text);
	while (!capture.datagram.len && fixture_poll(fixture, text))
		;
	fixture->filter = NULL;
	return capture.datagram;
}

static void expect(struct fixture *fixture, const char *name, int expected)
{
	int found = fixture_status(fixture, name);

	fixture_check(fixture, found == expected, "%s is %d, not %d", name, found, expected);
}

static void await_count(struct fixture *fixture, const char *name)
{
	while (!fixture_status(fixture, name) && fixture_poll(fixture, name))
		;
}

static void expect_challenges(struct test_case *test, struct fixture *fixture, enum side from)
{
	int count = fixture->tap.connection.sides[from].challenges;

	fixture_check(fixture, !!count == step_has_checks(test->peer, test->scenario),
		      "the %s sent %d path challenges", side_name(from), count);
}

static struct fixture *connect_behind_nat(struct test_case *test, enum side inner)
{
	struct fixture *fixture = fixture_new(test->ours, test->peer);

	if (step_prepare(fixture, test->scenario))
		step_connect(fixture, test->scenario);
	relay_become_nat(&fixture->relay, inner);
	return fixture;
}

static bool follows_the_peer(struct test_case *test)
{
	struct fixture *fixture = connect_behind_nat(test, !test->ours);
	struct datagram late = capture_datagram(fixture, "late", VERDICT_DROP);
	int port;

	relay_expire(&fixture->relay);
	step_exchange(fixture);
	port = loopback_port(relay_newest(&fixture->relay)->fd);
	expect(fixture, "told", port);
	expect_challenges(test, fixture, test->ours);

	/* It is delivered, but the old port stays dead, also for the rekeys and the close. */
	relay_forward(&fixture->relay, &late, VERDICT_PASS);
	step_await_data(fixture, test->ours, "late");
	expect(fixture, "peer", port);
	if (step_is_1_3(test->scenario))
		step_rekey(fixture, test->ours);
	expect(fixture, "moves", 1);
	step_close(fixture);
	return fixture_end(fixture, test->diagnosis);
}

static void expect_unmoved(struct fixture *fixture)
{
	step_exchange(fixture);
	expect(fixture, "moves", 0);
	expect(fixture, "peer", loopback_port(fixture->relay.fd));
}

static bool ignores_strangers(struct test_case *test)
{
	struct fixture *fixture = connect_behind_nat(test, !test->ours);
	struct datagram datagram = capture_datagram(fixture, "replayed", VERDICT_PASS);
	const struct mapping *replayer, *forger;

	step_await_data(fixture, test->ours, "replayed");
	replayer = relay_spoof_source(&fixture->relay, &datagram);
	await_count(fixture, "replays");

	datagram = capture_datagram(fixture, "forged", VERDICT_DROP);
	datagram.bytes[datagram.len ? datagram.len - 1 : 0] ^= 1;
	forger = relay_spoof_source(&fixture->relay, &datagram);
	await_count(fixture, "forgeries");

	expect(fixture, "told", 0);
	expect_unmoved(fixture);
	fixture_check(fixture, !replayer->received && !forger->received, "a stranger was answered");
	return fixture_end(fixture, test->diagnosis);
}

static enum verdict keep_data_from_stranger(struct fixture *fixture,
					    const struct datagram *datagram)
{
	fixture_check(fixture,
		      !datagram->path || !datagram_record(datagram, KDTLS_APPLICATION_DATA),
		      "data went to the stranger");
	return VERDICT_PASS;
}

/* The newest record is authentic, but has a spoofed source from which no reply reaches the peer. */
static bool checks_a_diversion(struct test_case *test)
{
	struct fixture *fixture = connect_behind_nat(test, !test->ours);
	struct datagram datagram = capture_datagram(fixture, "diverted", VERDICT_DROP);
	const struct mapping *stranger = relay_spoof_source(&fixture->relay, &datagram);

	fixture->filter = keep_data_from_stranger;
	step_await_data(fixture, test->ours, "diverted");
	fixture_command(fixture, test->ours, "send the reply");
	step_await_data(fixture, !test->ours, "the reply");
	await_count(fixture, "failed-checks");
	fixture_check(fixture, stranger->received, "the path was not checked");
	expect_unmoved(fixture);
	return fixture_end(fixture, test->diagnosis);
}

static bool is_followed(struct test_case *test)
{
	struct fixture *fixture = connect_behind_nat(test, test->ours);

	relay_expire(&fixture->relay);
	step_exchange(fixture);
	expect_challenges(test, fixture, !test->ours);

	/* Now kdtls moves by itself. Its old port is closed, so no reply can arrive there. */
	if (step_move(fixture, test->ours) && step_exchange(fixture))
		fixture_check(fixture, fixture->relay.mapping_count == 3,
			      "the port did not change");
	expect_challenges(test, fixture, test->ours);
	step_finish(fixture, test->scenario);
	return fixture_end(fixture, test->diagnosis);
}

static bool serves_a_probe(struct test_case *test)
{
	struct fixture *fixture = connect_behind_nat(test, !test->ours);
	u64 before = fixture->tap.connection.sides[!test->ours].data_cid;

	step_move(fixture, !test->ours);
	fixture->relay.mappings[0].expired = true;
	if (step_exchange(fixture))
		fixture_check(fixture,
			      fixture->tap.connection.sides[!test->ours].data_cid != before,
			      "the peer kept its ID");
	expect(fixture, "peer", loopback_port(relay_newest(&fixture->relay)->fd));
	step_finish(fixture, test->scenario);
	return fixture_end(fixture, test->diagnosis);
}

static void add_cases(enum side ours, enum stack peer, const struct scenario *scenario)
{
	struct test_case test = { follows_the_peer, ours, peer, .scenario = scenario };

	cases_add(test, "follows a rebinding, and a late record does not undo it");
	test.run = ignores_strangers;
	cases_add(test, "a replay and a forgery from elsewhere move nothing");
	test.run = is_followed;
	cases_add(test, "is followed through a rebinding and a move of its own");
	if (!step_has_checks(peer, scenario))
		return;
	test.run = checks_a_diversion;
	cases_add(test, "a diverted record draws a challenge and no data");
	test.run = serves_a_probe;
	if (step_is_1_3(scenario))
		cases_add(test, "the peer asks for an ID, probes a path and moves");
}

int main(void)
{
	for (const struct scenario *scenario = scenarios;
	     scenario < scenarios + ARRAY_SIZE(scenarios); scenario++) {
		for (enum side ours = CLIENT; ours <= SERVER; ours++) {
			add_cases(ours, PION, scenario);
			if (scenario->ids->no_checks)
				add_cases(ours, WOLFSSL, scenario);
		}
	}
	cases_run(6);
	return cases_end();
}
