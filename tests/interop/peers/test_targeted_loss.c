// SPDX-License-Identifier: MIT
/* Particular losses at the end of a handshake and after it, which have broken other stacks. */
#include "support/cases.h"

static const struct scenario full_1_2 = { .name = "full", .version = "1.2" };
static const struct scenario resumed_1_2 = { "resumed", "1.2", .resumed = true };
static const struct scenario full_1_3 = { .name = "full", .version = "1.3" };
static const struct scenario no_tickets = { "without tickets", "1.3", .no_tickets = true };

#define ALWAYS INT_MAX

/**
 * struct drop_rule - drops the datagrams of one sender that contain a certain record
 * @from: the sender
 * @type: the content type to match, or 0 to match @message
 * @message: the handshake message to match
 * @epoch: the epoch to match, or 0 for any
 * @limit: how many matching datagrams to drop
 * @lost: how many were dropped
 * @passed: how many were let through after those
 * @last: the latest match
 */
struct drop_rule {
	enum side from;
	u8 type;
	u8 message;
	u64 epoch;
	int limit;
	int lost;
	int passed;
	struct datagram last;
};

static bool matches(struct drop_rule *rule, const struct datagram *datagram)
{
	const struct record *record = rule->type ? datagram_record(datagram, rule->type) :
						   datagram_message(datagram, rule->message);

	if (datagram->from != rule->from || !record ||
	    (rule->epoch && record->epoch != rule->epoch))
		return false;
	rule->last = *datagram;
	if (rule->lost >= rule->limit) {
		rule->passed++;
		return false;
	}
	rule->lost++;
	return true;
}

/* The filter's state is two rules, of which the second may be all zeros. */
static enum verdict filter(struct fixture *fixture, const struct datagram *datagram)
{
	struct drop_rule *rules = fixture->filter_state;
	bool first = matches(&rules[0], datagram), second = matches(&rules[1], datagram);

	return first || second ? VERDICT_DROP : VERDICT_PASS;
}

static struct fixture *prepare(struct test_case *test)
{
	struct fixture *fixture = fixture_new(test->ours, test->peer);

	step_prepare(fixture, test->scenario);
	return fixture;
}

static void set_drop_rules(struct fixture *fixture, struct drop_rule rules[2])
{
	fixture->filter = filter;
	fixture->filter_state = rules;
}

static bool await_count(struct fixture *fixture, const int *count, int least, const char *awaited)
{
	while (*count < least && fixture_poll(fixture, awaited))
		;
	return fixture_ok(fixture);
}

/*
 * The end that sends the last flight has left the library by then, so the kernel must
 * retransmit it.
 */
static bool last_flight_lost_twice(struct test_case *test)
{
	enum side last = test->scenario->resumed ? CLIENT : SERVER;
	struct drop_rule rules[2] = { { last, .message = KDTLS_FINISHED, .limit = ALWAYS } };
	struct fixture *fixture = prepare(test);

	set_drop_rules(fixture, rules);
	if (step_start(fixture, test->scenario) && step_await_established(fixture, last) &&
	    await_count(fixture, &rules->lost, 2, "Finished to be sent again"))
		fixture_check(fixture, !fixture->ends[!last].conninfo[0],
			      "established without Finished");
	rules->limit = 0;
	if (step_establish(fixture, test->scenario))
		step_exchange(fixture);
	return fixture_end(fixture, test->diagnosis);
}

/* A resuming client sends the last flight, and must repeat it when the server retransmits. */
static bool peers_last_flight_lost(struct test_case *test)
{
	struct drop_rule rules[2] = {
		{ CLIENT, .message = KDTLS_FINISHED, .limit = 1 },
		{ .from = SERVER, .message = KDTLS_FINISHED },
	};
	struct fixture *fixture = prepare(test);

	set_drop_rules(fixture, rules);
	if (step_start(fixture, test->scenario) && step_await_established(fixture, CLIENT) &&
	    test->peer == PION &&
	    await_count(fixture, &rules[1].passed, rules[1].passed + 5, "five more flights") &&
	    !rules[0].passed)
		return case_skip(test, fixture,
				 "the peer's fault: it never repeats its last flight");
	if (step_establish(fixture, test->scenario))
		step_exchange(fixture);
	return fixture_end(fixture, test->diagnosis);
}

static bool ack_of_finished_lost(struct test_case *test)
{
	struct drop_rule rules[2] = { { SERVER, KDTLS_ACK, .epoch = 3, .limit = 2 } };
	struct fixture *fixture = prepare(test);

	set_drop_rules(fixture, rules);
	if (step_start(fixture, test->scenario) &&
	    await_count(fixture, &rules->passed, 1, "a third ACK of Finished") &&
	    step_establish(fixture, test->scenario))
		step_reach_epoch(fixture, 3);
	return fixture_end(fixture, test->diagnosis);
}

/* The KeyUpdate comes again in its old epoch, and must advance the keys only once. */
static bool ack_of_update_lost(struct test_case *test)
{
	enum side updater = *(bool *)test->detail ? test->ours : !test->ours;
	struct drop_rule rules[2] = {
		{ !updater, KDTLS_ACK, .limit = ALWAYS },
		{ updater, .message = KDTLS_KEY_UPDATE, .epoch = 3 },
	};
	struct fixture *fixture = prepare(test);

	step_connect(fixture, test->scenario);
	set_drop_rules(fixture, rules);
	if (fixture_command(fixture, updater, "rekey") &&
	    await_count(fixture, &rules[1].passed, 3, "the KeyUpdate to be sent again"))
		await_count(fixture, &rules[0].lost, 2, "a second ACK");
	fixture->filter = NULL;
	if (step_reach_epoch(fixture, 4))
		step_rekey(fixture, updater);
	return fixture_end(fixture, test->diagnosis);
}

/* A ticket is no ACK: the client must keep its keys, and keep sending the KeyUpdate. */
static bool update_lost_as_ticket_arrives(struct test_case *test)
{
	struct drop_rule rules[2] = {
		{ CLIENT, .message = KDTLS_KEY_UPDATE, .limit = ALWAYS },
		{ SERVER, .message = KDTLS_NEW_SESSION_TICKET, .limit = ALWAYS },
	};
	struct fixture *fixture = prepare(test);

	set_drop_rules(fixture, rules);
	if (step_start(fixture, test->scenario) && step_establish(fixture, test->scenario) &&
	    fixture_command(fixture, CLIENT, "rekey") &&
	    await_count(fixture, &rules[0].lost, 1, "the KeyUpdate"))
		fixture_check(fixture, !fixture->ends[CLIENT].ticket, "the ticket came too early");
	rules[1].limit = 0;
	if (step_await_ticket(fixture) &&
	    await_count(fixture, &rules[0].lost, rules[0].lost + 1, "the KeyUpdate again"))
		step_reach_epoch(fixture, 3);
	rules[0].limit = 0;
	step_reach_epoch(fixture, 4);
	return fixture_end(fixture, test->diagnosis);
}

/* Both KeyUpdates are dropped until both have been sent, so that neither answers the other. */
static bool updates_cross(struct test_case *test)
{
	struct drop_rule rules[2] = {
		{ CLIENT, .message = KDTLS_KEY_UPDATE, .limit = ALWAYS },
		{ SERVER, .message = KDTLS_KEY_UPDATE, .limit = ALWAYS },
	};
	struct fixture *fixture = prepare(test);
	const struct tapped_side *sides = fixture->tap.connection.sides;

	if (step_connect(fixture, test->scenario))
		step_await_ticket(fixture);
	set_drop_rules(fixture, rules);
	for (enum side side = CLIENT; side <= SERVER; side++) {
		if (fixture_command(fixture, side, "rekey"))
			await_count(fixture, &rules[side].lost, 1, "a KeyUpdate");
	}
	rules[test->ours].limit = 0;
	await_count(fixture, &rules[test->ours].passed, 1, "the KeyUpdate of kdtls");
	fixture->filter = NULL;
	/* Either may take its own KeyUpdate for the answer, or send one more. */
	while (step_exchange(fixture) &&
	       (sides[CLIENT].data_epoch < 4 || sides[SERVER].data_epoch < 4))
		;
	step_exchange(fixture);
	if (test->peer == OPENSSL_4_1 &&
	    fixture_failed_saying(fixture, !test->ours,
				  "unexpected message in ossl_statem_server_read_transition"))
		return case_skip(test, fixture,
				 "the peer's fault: it aborts on a KeyUpdate that crosses its own");
	return fixture_end(fixture, test->diagnosis);
}

/*
 * The peer is established first and sends one record, while what would establish kdtls
 * is held back. The record must wait for that, arrive once, and not again when replayed.
 */
static bool data_overtakes(struct test_case *test)
{
	enum side peer = !test->ours;
	struct drop_rule rules[2] = {
		{ peer, .message = KDTLS_FINISHED, .limit = ALWAYS },
		{ .from = peer, .type = KDTLS_APPLICATION_DATA },
	};
	struct fixture *fixture = prepare(test);
	struct end *ours = &fixture->ends[test->ours];

	if (test->ours == CLIENT && step_is_1_3(test->scenario))
		rules[0] = (struct drop_rule){ peer, KDTLS_ACK, .epoch = 3, .limit = ALWAYS };
	set_drop_rules(fixture, rules);
	if (step_start(fixture, test->scenario) && step_await_established(fixture, peer) &&
	    fixture_command(fixture, peer, "send early") &&
	    await_count(fixture, &rules[1].passed, 1, "the early record"))
		fixture_check(fixture, !ours->conninfo[0] && rules[0].lost,
			      "nothing was overtaken");
	fixture->filter = NULL;
	relay_forward(&fixture->relay, &rules[0].last, VERDICT_PASS);
	if (step_establish(fixture, test->scenario) &&
	    await_count(fixture, &ours->data_count, 1, "the early record to be received")) {
		fixture_check(fixture, !strcmp(ours->data, "early"), "'%s' came first", ours->data);
		relay_forward(&fixture->relay, &rules[1].last, VERDICT_PASS);
		fixture_command(fixture, peer, "send late");
	}
	if (await_count(fixture, &ours->data_count, 2, "the record after the replay"))
		fixture_check(fixture, !strcmp(ours->data, "late"), "the replay was received");
	return fixture_end(fixture, test->diagnosis);
}

static void add_1_2(enum stack peer)
{
	case_add(last_flight_lost_twice, SERVER, peer, &full_1_2,
		 "the last Finished is lost twice");
	case_add(last_flight_lost_twice, CLIENT, peer, &resumed_1_2,
		 "the last Finished is lost twice");
	case_add(peers_last_flight_lost, SERVER, peer, &resumed_1_2,
		 "the client's Finished is lost");
	case_add(data_overtakes, CLIENT, peer, &full_1_2, "data overtakes Finished");
	case_add(data_overtakes, SERVER, peer, &resumed_1_2, "data overtakes Finished");
}

static void add_1_3(enum side ours, enum stack peer)
{
	static bool by_kdtls = true, by_peer;
	struct test_case update = { ack_of_update_lost, ours, peer, .scenario = &no_tickets };

	case_add(ack_of_finished_lost, ours, peer, &no_tickets,
		 "the ACK of Finished is lost twice");
	update.detail = &by_kdtls;
	cases_add(update, "the ACK of its KeyUpdate is lost twice");
	update.detail = &by_peer;
	cases_add(update, "its ACK of a KeyUpdate is lost twice");
	case_add(updates_cross, ours, peer, &full_1_3, "both ends rekey at once");
	if (ours == SERVER)
		return;
	case_add(update_lost_as_ticket_arrives, ours, peer, &full_1_3,
		 "its KeyUpdate is lost while a ticket arrives");
	case_add(data_overtakes, ours, peer, &no_tickets, "data overtakes the ACK of Finished");
}

int main(void)
{
	for (enum stack peer = 0; peer < STACKS; peer++) {
		add_1_2(peer);
		if (peer != OPENSSL_3_0) {
			add_1_3(CLIENT, peer);
			add_1_3(SERVER, peer);
		}
	}
	/* The other clients wait for the ACK before they send. */
	case_add(data_overtakes, SERVER, PION, &no_tickets, "data overtakes Finished");
	cases_run(24);
	return cases_end();
}
