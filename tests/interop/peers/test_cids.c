// SPDX-License-Identifier: MIT
/* Connection IDs without a change of address: their negotiation and their replacement. */
#include "support/cases.h"

#define MAX_DATAGRAM 1232
#define WOLFSSL_MAX_ID 10

static const struct ids usual = { WOLFSSL_MAX_ID, 8, false };
static const struct ids only_peers = { 0, 1, false }, only_ours = { 1, 0, true };
static const struct ids longest = { DTLS_MAX_RX_CID, UINT8_MAX, false };
static const struct ids long_for_wolfssl = { DTLS_MAX_RX_CID, WOLFSSL_MAX_ID, false };
static const struct ids beyond_wolfssl = { WOLFSSL_MAX_ID + 1, 4, false };

static const struct scenario scenarios[] = {
	{ "IDs of 0 and 1 bytes", "1.3", .ids = &only_peers, .psk = true },
	{ "IDs of 1 and 0 bytes, no path checks", "1.3", .ids = &only_ours },
	{ "IDs of 10 and 8 bytes, resumed", "1.3", .ids = &usual, .resumed = true },
	{ "IDs of 32 and 255 bytes", "1.3", .ids = &longest, .client_cert = true },
	{ "IDs of 32 and 10 bytes", "1.3", .ids = &long_for_wolfssl, .client_cert = true },
	{ "IDs of 0 and 1 bytes", "1.2", .ids = &only_peers },
	{ "IDs of 1 and 0 bytes, no path checks", "1.2", .ids = &only_ours },
	{ "IDs of 10 and 8 bytes, resumed", "1.2", .ids = &usual, .resumed = true },
	{ "IDs of 32 and 255 bytes", "1.2", .ids = &longest, .client_cert = true },
};

static const struct scenario full_1_3 = { "connection IDs", "1.3", .ids = &usual };
static const struct scenario full_1_2 = { "connection IDs", "1.2", .ids = &usual };
static const struct scenario too_long = { "an ID of 11 bytes", "1.2", .ids = &beyond_wolfssl };

static enum verdict check_size(struct fixture *fixture, const struct datagram *datagram)
{
	fixture_check(fixture, datagram->from != fixture->ours || datagram->len <= MAX_DATAGRAM,
		      "a datagram has %zu bytes", datagram->len);
	return VERDICT_PASS;
}

static bool works(struct test_case *test)
{
	struct fixture *fixture = fixture_new(test->ours, test->peer);

	step_prepare(fixture, test->scenario);
	fixture->filter = check_size;
	if (step_connect(fixture, test->scenario))
		step_finish(fixture, test->scenario);
	if (test->scenario == &too_long && fixture_failed_saying(fixture, !test->ours, "(-320)"))
		return case_skip(test, fixture, "the peer's fault: it agrees, but cannot send it");
	return fixture_end(fixture, test->diagnosis);
}

static bool end_unless_lacking(struct test_case *test, struct fixture *fixture)
{
	if (test->peer == WOLFSSL && fixture_failed_saying(fixture, !test->ours, "(-394)"))
		return case_skip(test, fixture, "the peer lacks that message, and aborts on it");
	return fixture_end(fixture, test->diagnosis);
}

static bool replaces_its_id(struct test_case *test)
{
	struct fixture *fixture = fixture_new(test->ours, test->peer);
	const u64 *used = &fixture->tap.connection.sides[!test->ours].data_cid;

	if (step_prepare(fixture, test->scenario))
		step_connect(fixture, test->scenario);
	/* More than a connection holds at once. */
	for (int i = 0; i < 9 && fixture_ok(fixture); i++) {
		u64 before = *used;

		fixture_command(fixture, test->ours, "new-id");
		while (step_exchange(fixture) && *used == before)
			;
	}
	step_finish(fixture, test->scenario);
	return end_unless_lacking(test, fixture);
}

static bool moves_on_a_spare_id(struct test_case *test)
{
	struct fixture *fixture = fixture_new(test->ours, test->peer);
	const u64 *used = &fixture->tap.connection.sides[test->ours].data_cid;
	u64 before;

	if (step_prepare(fixture, test->scenario) && step_connect(fixture, test->scenario))
		fixture_command(fixture, test->ours, "ask-ids");
	while (fixture_status(fixture, "spares") != 2 && step_exchange(fixture))
		;
	before = *used;
	relay_become_nat(&fixture->relay, test->ours);
	if (step_move(fixture, test->ours) && step_exchange(fixture))
		fixture_check(fixture, *used != before && fixture_status(fixture, "spares") == 1,
			      "the move took no spare ID");
	step_finish(fixture, test->scenario);
	return end_unless_lacking(test, fixture);
}

int main(void)
{
	for (enum side ours = CLIENT; ours <= SERVER; ours++) {
		for (enum stack peer = PION; peer <= WOLFSSL; peer++) {
			for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++) {
				if (scenarios[i].ids !=
				    (peer == PION ? &long_for_wolfssl : &longest))
					case_add(works, ours, peer, &scenarios[i], "works");
			}
			case_add(replaces_its_id, ours, peer, &full_1_3, "NewConnectionId");
			case_add(moves_on_a_spare_id, ours, peer, &full_1_3, "RequestConnectionId");
		}
		case_add(works, ours, WOLFSSL, &too_long, "works");
		case_add(works, ours, OPENSSL_4_1, &full_1_3, "goes without them");
		case_add(works, ours, OPENSSL_3_0, &full_1_2, "goes without them");
	}
	cases_run(6);
	return cases_end();
}
