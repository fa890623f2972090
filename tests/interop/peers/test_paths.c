// SPDX-License-Identifier: MIT
/* Handshakes over paths that drop large datagrams, or that change the client's port. */
#include "support/cases.h"

static const struct scenario defaults[] = {
	{ "default settings", "1.3", .groups = "" },
	{ "default settings", "1.2", .groups = "" },
};

static const struct scenario long_flights[] = {
	{ "client certificate", "1.3", .client_cert = true },
	{ "client certificate", "1.2", .client_cert = true },
};

struct path {
	size_t limit;
	int lost;
};

/* Only kdtls's datagrams are limited, since it is not the peer that is on trial. */
static enum verdict drop_large(struct fixture *fixture, const struct datagram *datagram)
{
	struct path *path = fixture->filter_state;

	if (datagram->from != fixture->ours || datagram->len <= path->limit)
		return VERDICT_PASS;
	path->lost++;
	return VERDICT_DROP;
}

static struct fixture *connect_over(struct test_case *test, struct path *path)
{
	struct fixture *fixture = fixture_new(test->ours, test->peer);

	step_prepare(fixture, test->scenario);
	fixture->filter = drop_large;
	fixture->filter_state = path;
	step_connect(fixture, test->scenario);
	return fixture;
}

static bool crosses_a_narrow_path(struct test_case *test)
{
	struct path path = { .limit = 600 };
	struct fixture *fixture = connect_over(test, &path);

	fixture_check(fixture, path.lost, "nothing was too large");
	return fixture_end(fixture, test->diagnosis);
}

/* Which group a peer chooses, when it is offered the post-quantum one without a share */
static const char *expected_group(const struct test_case *test)
{
	if (!step_is_1_3(test->scenario))
		return NULL;
	return test->peer == WOLFSSL ? "x25519" : POST_QUANTUM_GROUP;
}

static bool needs_no_ip_fragments(struct test_case *test)
{
	struct path path = { .limit = 1400 };
	struct fixture *fixture = connect_over(test, &path);
	char group[PEER_MESSAGE_SIZE];

	fixture_conninfo(fixture, test->ours, "group", group);
	if (expected_group(test))
		fixture_check(fixture, !strcmp(group, expected_group(test)), "the group is %s",
			      group);
	return fixture_end(fixture, test->diagnosis);
}

static enum verdict rebind_at_second_hello(struct fixture *fixture, const struct datagram *datagram)
{
	const struct record *hello = datagram_message(datagram, KDTLS_CLIENT_HELLO);
	bool *rebound = fixture->filter_state;

	if (!hello || hello->fragment.message_seq != 1 || *rebound)
		return VERDICT_PASS;
	*rebound = true;
	relay_expire(&fixture->relay);
	return VERDICT_DROP;
}

static bool port_changes_between_hellos(struct test_case *test)
{
	struct fixture *fixture = fixture_new(test->ours, test->peer);
	bool rebound = false;

	step_prepare(fixture, test->scenario);
	fixture->filter = rebind_at_second_hello;
	fixture->filter_state = &rebound;
	step_start(fixture, test->scenario);
	relay_become_nat(&fixture->relay, CLIENT);
	if (step_establish(fixture, test->scenario) && step_exchange(fixture))
		fixture_check(fixture, fixture->relay.mapping_count == 2,
			      "the port did not change");
	if (test->peer == WOLFSSL && fixture_failed_saying(fixture, CLIENT, "Duplicate HandShake"))
		return case_skip(test, fixture, "the peer's fault: it takes no second cookie");
	return fixture_end(fixture, test->diagnosis);
}

int main(void)
{
	for (enum stack peer = 0; peer < STACKS; peer++) {
		for (size_t i = 0; i < ARRAY_SIZE(defaults); i++) {
			if (!step_is_possible(peer, &defaults[i]))
				continue;
			case_add(needs_no_ip_fragments, CLIENT, peer, &defaults[i],
				 "no IP fragments");
			for (enum side ours = CLIENT; ours <= SERVER; ours++)
				case_add(crosses_a_narrow_path, ours, peer, &long_flights[i],
					 "no datagram over 600 bytes");
		}
		case_add(port_changes_between_hellos, SERVER, peer, &defaults[1],
			 "the port changes between the hellos");
	}
	cases_run(24);
	return cases_end();
}
