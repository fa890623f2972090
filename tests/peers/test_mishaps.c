// SPDX-License-Identifier: MIT
/* Particular losses at the end of a handshake and after it, which have broken other stacks. */
#include "support/cases.h"

static const struct shape full_1_2 = { .name = "full", .version = "1.2" };
static const struct shape resumed_1_2 = { "resumed", "1.2", .resumed = true };
static const struct shape full_1_3 = { .name = "full", .version = "1.3" };
static const struct shape no_tickets = { "without tickets", "1.3", .no_tickets = true };

#define ALWAYS INT_MAX

/**
 * struct snare - loses the datagrams of one sender that have a certain record
 * @from: the sender
 * @type: the record's content type, or else
 * @message: its handshake message
 * @epoch: the record's, or 0 for any
 * @limit: how many to lose
 * @lost: how many were
 * @passed: how many came after those
 * @last: the latest of them all
 */
struct snare {
	enum side from;
	u8 type;
	u8 message;
	u64 epoch;
	int limit;
	int lost;
	int passed;
	struct datagram last;
};

static bool catches(struct snare *snare, const struct datagram *datagram)
{
	const struct record *record = snare->type ? datagram_record(datagram, snare->type) :
						    datagram_message(datagram, snare->message);

	if (datagram->from != snare->from || !record ||
	    (snare->epoch && record->epoch != snare->epoch))
		return false;
	snare->last = *datagram;
	if (snare->lost >= snare->limit) {
		snare->passed++;
		return false;
	}
	snare->lost++;
	return true;
}

/* The state is two snares, of which the second may be all zeros. */
static enum fate judge(struct trial *trial, const struct datagram *datagram)
{
	struct snare *snares = trial->judge_state;
	bool first = catches(&snares[0], datagram), second = catches(&snares[1], datagram);

	return first || second ? FATE_DROP : FATE_PASS;
}

static struct trial *prepare(struct test_case *test)
{
	struct trial *trial = trial_new(test->ours, test->peer);

	step_prepare(trial, test->shape);
	return trial;
}

static void set_snares(struct trial *trial, struct snare snares[2])
{
	trial->judge = judge;
	trial->judge_state = snares;
}

static bool await_count(struct trial *trial, const int *count, int least, const char *awaited)
{
	while (*count < least && trial_pump(trial, awaited))
		;
	return trial_ok(trial);
}

/* The end that speaks last has left the library, so the kernel must answer. */
static bool last_flight_lost_twice(struct test_case *test)
{
	enum side last = test->shape->resumed ? CLIENT : SERVER;
	struct snare snares[2] = { { last, .message = KDTLS_FINISHED, .limit = ALWAYS } };
	struct trial *trial = prepare(test);

	set_snares(trial, snares);
	if (step_start(trial, test->shape) && step_await_established(trial, last) &&
	    await_count(trial, &snares->lost, 2, "Finished to be sent again"))
		trial_check(trial, !trial->ends[!last].facts[0], "established without Finished");
	snares->limit = 0;
	if (step_establish(trial, test->shape))
		step_exchange(trial);
	return trial_end(trial, test->diagnosis);
}

/* A resuming client speaks last, and must do so again when the server repeats itself. */
static bool peers_last_flight_lost(struct test_case *test)
{
	struct snare snares[2] = {
		{ CLIENT, .message = KDTLS_FINISHED, .limit = 1 },
		{ .from = SERVER, .message = KDTLS_FINISHED },
	};
	struct trial *trial = prepare(test);

	set_snares(trial, snares);
	if (step_start(trial, test->shape) && step_await_established(trial, CLIENT) &&
	    test->peer == PION &&
	    await_count(trial, &snares[1].passed, snares[1].passed + 5, "five more flights") &&
	    !snares[0].passed)
		return case_skip(test, trial, "the peer's fault: it never repeats its last flight");
	if (step_establish(trial, test->shape))
		step_exchange(trial);
	return trial_end(trial, test->diagnosis);
}

static bool ack_of_finished_lost(struct test_case *test)
{
	struct snare snares[2] = { { SERVER, KDTLS_ACK, .epoch = 3, .limit = 2 } };
	struct trial *trial = prepare(test);

	set_snares(trial, snares);
	if (step_start(trial, test->shape) &&
	    await_count(trial, &snares->passed, 1, "a third ACK of Finished") &&
	    step_establish(trial, test->shape))
		step_reach_epoch(trial, 3);
	return trial_end(trial, test->diagnosis);
}

/* The KeyUpdate comes again in its old epoch, and must advance the keys only once. */
static bool ack_of_update_lost(struct test_case *test)
{
	enum side updater = *(bool *)test->detail ? test->ours : !test->ours;
	struct snare snares[2] = {
		{ !updater, KDTLS_ACK, .limit = ALWAYS },
		{ updater, .message = KDTLS_KEY_UPDATE, .epoch = 3 },
	};
	struct trial *trial = prepare(test);

	step_connect(trial, test->shape);
	set_snares(trial, snares);
	if (trial_command(trial, updater, "rekey") &&
	    await_count(trial, &snares[1].passed, 3, "the KeyUpdate to be sent again"))
		await_count(trial, &snares[0].lost, 2, "a second ACK");
	trial->judge = NULL;
	if (step_reach_epoch(trial, 4))
		step_rekey(trial, updater);
	return trial_end(trial, test->diagnosis);
}

/* A ticket is no ACK: the client must keep its keys, and keep sending the KeyUpdate. */
static bool update_lost_as_ticket_arrives(struct test_case *test)
{
	struct snare snares[2] = {
		{ CLIENT, .message = KDTLS_KEY_UPDATE, .limit = ALWAYS },
		{ SERVER, .message = KDTLS_NEW_SESSION_TICKET, .limit = ALWAYS },
	};
	struct trial *trial = prepare(test);

	set_snares(trial, snares);
	if (step_start(trial, test->shape) && step_establish(trial, test->shape) &&
	    trial_command(trial, CLIENT, "rekey") &&
	    await_count(trial, &snares[0].lost, 1, "the KeyUpdate"))
		trial_check(trial, !trial->ends[CLIENT].ticket, "the ticket came too early");
	snares[1].limit = 0;
	if (step_await_ticket(trial) &&
	    await_count(trial, &snares[0].lost, snares[0].lost + 1, "the KeyUpdate again"))
		step_reach_epoch(trial, 3);
	snares[0].limit = 0;
	step_reach_epoch(trial, 4);
	return trial_end(trial, test->diagnosis);
}

/* Both are lost until both are under way, so that neither is an answer to the other. */
static bool updates_cross(struct test_case *test)
{
	struct snare snares[2] = {
		{ CLIENT, .message = KDTLS_KEY_UPDATE, .limit = ALWAYS },
		{ SERVER, .message = KDTLS_KEY_UPDATE, .limit = ALWAYS },
	};
	struct trial *trial = prepare(test);
	const struct tapped_side *sides = trial->tap.connection.sides;

	if (step_connect(trial, test->shape))
		step_await_ticket(trial);
	set_snares(trial, snares);
	for (enum side side = CLIENT; side <= SERVER; side++) {
		if (trial_command(trial, side, "rekey"))
			await_count(trial, &snares[side].lost, 1, "a KeyUpdate");
	}
	snares[test->ours].limit = 0;
	await_count(trial, &snares[test->ours].passed, 1, "the KeyUpdate of kdtls");
	trial->judge = NULL;
	/* Either may take its own KeyUpdate for the answer, or send one more. */
	while (step_exchange(trial) &&
	       (sides[CLIENT].data_epoch < 4 || sides[SERVER].data_epoch < 4))
		;
	step_exchange(trial);
	if (test->peer == OPENSSL_4_1 &&
	    trial_failed_saying(trial, !test->ours,
				"unexpected message in ossl_statem_server_read_transition"))
		return case_skip(test, trial,
				 "the peer's fault: it aborts on a KeyUpdate that crosses its own");
	return trial_end(trial, test->diagnosis);
}

/*
 * The peer is established first and sends one record, while what would establish kdtls
 * is held back. The record must wait for that, arrive once, and not again when replayed.
 */
static bool data_overtakes(struct test_case *test)
{
	enum side peer = !test->ours;
	struct snare snares[2] = {
		{ peer, .message = KDTLS_FINISHED, .limit = ALWAYS },
		{ .from = peer, .type = KDTLS_APPLICATION_DATA },
	};
	struct trial *trial = prepare(test);
	struct end *ours = &trial->ends[test->ours];

	if (test->ours == CLIENT && step_is_1_3(test->shape))
		snares[0] = (struct snare){ peer, KDTLS_ACK, .epoch = 3, .limit = ALWAYS };
	set_snares(trial, snares);
	if (step_start(trial, test->shape) && step_await_established(trial, peer) &&
	    trial_command(trial, peer, "send early") &&
	    await_count(trial, &snares[1].passed, 1, "the early record"))
		trial_check(trial, !ours->facts[0] && snares[0].lost, "nothing was overtaken");
	trial->judge = NULL;
	relay_forward(&trial->relay, &snares[0].last, FATE_PASS);
	if (step_establish(trial, test->shape) &&
	    await_count(trial, &ours->data_count, 1, "the early record to be received")) {
		trial_check(trial, !strcmp(ours->data, "early"), "'%s' came first", ours->data);
		relay_forward(&trial->relay, &snares[1].last, FATE_PASS);
		trial_command(trial, peer, "send late");
	}
	if (await_count(trial, &ours->data_count, 2, "the record after the replay"))
		trial_check(trial, !strcmp(ours->data, "late"), "the replay was received");
	return trial_end(trial, test->diagnosis);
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
	struct test_case update = { ack_of_update_lost, ours, peer, .shape = &no_tickets };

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
