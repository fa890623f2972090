// SPDX-License-Identifier: MIT
#include "loopback.h"
#include "pace.h"
#include "steps.h"

#define USUAL_GROUPS "X25519:P-256"
#define PSK "a-key-of-32-bytes-for-tests-only"
#define ALPN "coap"

static const char *certificate(enum side side, const struct shape *shape)
{
	if (side == CLIENT)
		return shape->client_cert ? TRIAL_CERTIFICATE("client") : NULL;
	if (shape->suite && strstr(shape->suite->name, "_RSA_"))
		return TRIAL_CERTIFICATE("rsa");
	return shape->client_cert ? TRIAL_CERTIFICATE("large") : TRIAL_CERTIFICATE("ecdsa");
}

static void add_setting(char *settings, const char *name, const char *value)
{
	if (value && *value)
		sprintf(settings + strlen(settings), "%s=%s ", name, value);
}

bool step_add_end(struct trial *trial, enum side side, const struct shape *shape)
{
	char settings[PEER_MESSAGE_SIZE] = "";

	/* Asking OpenSSL 3.0 for 1.3 is how it comes to say that it cannot. */
	if (side != trial->ours &&
	    (!strcmp(shape->version, "1.2") || trial->ends[side].stack == OPENSSL_3_0))
		add_setting(settings, "version", shape->version);
	add_setting(settings, "suite", shape->suite ? shape->suite->name : NULL);
	add_setting(settings, "groups", shape->groups ?: USUAL_GROUPS);
	add_setting(settings, "alpn", shape->alpn ? ALPN : NULL);
	add_setting(settings, "tickets", shape->no_tickets ? "0" : "1");
	if (step_has_ids(trial->ends[!trial->ours].stack, shape)) {
		trial->tap.cid_lens[trial->ours] = shape->ids->peers;
		trial->tap.cid_lens[!trial->ours] = shape->ids->ours;
	}
	if (shape->ids)
		sprintf(settings + strlen(settings), "cid=%d checks=%d ",
			side == trial->ours ? shape->ids->ours : shape->ids->peers,
			!shape->ids->no_checks);
	if (shape->psk) {
		add_setting(settings, "psk", PSK);
	} else {
		add_setting(settings, "cert", certificate(side, shape));
		add_setting(settings, "ca", side == CLIENT || shape->client_cert ? TRIAL_CA : NULL);
	}
	return trial_add_end(trial, side, settings);
}

bool step_add_ends(struct trial *trial, const struct shape *shape)
{
	wait_for_idle_cpu();
	trial_renew(trial);
	return step_add_end(trial, !trial->ours, shape) && step_add_end(trial, trial->ours, shape);
}

bool step_get_ticket(struct trial *trial, const struct shape *shape)
{
	struct shape earlier = *shape;

	earlier.resumed = false;
	trial->judge = NULL;
	if (shape->resumed && !trial->ends[CLIENT].ticket && step_connect(trial, &earlier))
		step_await_ticket(trial);
	return trial_ok(trial);
}

bool step_prepare(struct trial *trial, const struct shape *shape)
{
	return step_add_ends(trial, shape) && step_get_ticket(trial, shape);
}

bool step_start(struct trial *trial, const struct shape *shape)
{
	wait_for_idle_cpu();
	relay_open(&trial->relay);
	wiretap_restart(&trial->tap);
	rewind(trial->log);
	trial_renew(trial);
	return trial_start_end(trial, SERVER, false) &&
	       trial_start_end(trial, CLIENT, shape->resumed);
}

static void expect_fact(struct trial *trial, enum side side, const char *name, const char *expected)
{
	char value[PEER_MESSAGE_SIZE];

	trial_fact(trial, side, name, value);
	trial_check(trial, !strcasecmp(value, expected), "the %s's %s is '%s', not '%s'",
		    side_name(side), name, value, expected);
}

static void check_agreement(struct trial *trial, const struct shape *shape)
{
	const struct suite *on_wire = trial->tap.connection.suite;
	char suite[8], exporter[PEER_MESSAGE_SIZE];

	if (!trial_check(trial, on_wire && (!shape->suite || shape->suite == on_wire),
			 "the ServerHello has the wrong suite"))
		return;
	sprintf(suite, "%04x", on_wire->id);
	trial_fact(trial, trial->ours, "exporter", exporter);
	trial_check(trial, exporter[strspn(exporter, "0")], "kdtls exported nothing");
	for (enum side side = CLIENT; side <= SERVER; side++) {
		expect_fact(trial, side, "version", shape->version);
		expect_fact(trial, side, "suite", suite);
		expect_fact(trial, side, "exporter", exporter);
		expect_fact(trial, side, "alpn", shape->alpn ? ALPN : "");
	}
}

static void check_authentication(struct trial *trial, const struct shape *shape)
{
	expect_fact(trial, trial->ours, "resumed", shape->resumed ? "1" : "0");
	expect_fact(trial, trial->ours, "psk", shape->psk ? PEER_PSK_IDENTITY : "");
	for (enum side side = CLIENT; side <= SERVER; side++) {
		const char *name = side == SERVER ? PEER_CLIENT_NAME : PEER_SERVER_NAME;
		bool certified = side == SERVER ? shape->client_cert : !shape->psk;

		/* Not every stack keeps the certificate in the session. */
		if (side == trial->ours || !shape->resumed)
			expect_fact(trial, side, "peer", certified ? name : "");
	}
}

static void check_ids(struct trial *trial, const struct shape *shape)
{
	enum stack peer = trial->ends[!trial->ours].stack;
	char lengths[32] = "";

	if (step_has_ids(peer, shape))
		sprintf(lengths, "%d/%d", shape->ids->ours, shape->ids->peers);
	expect_fact(trial, trial->ours, "ids", lengths);
	expect_fact(trial, trial->ours, "checks", step_has_checks(peer, shape) ? "1" : "0");
}

bool step_establish(struct trial *trial, const struct shape *shape)
{
	const struct tapped_connection *wire = &trial->tap.connection;

	while (!(trial->ends[CLIENT].facts[0] && trial->ends[SERVER].facts[0]) &&
	       trial_pump(trial, "both ends to be established"))
		;
	check_agreement(trial, shape);
	check_authentication(trial, shape);
	check_ids(trial, shape);
	if (shape->groups && !strcmp(shape->groups, POST_QUANTUM_GROUP)) {
		expect_fact(trial, trial->ours, "group", POST_QUANTUM_GROUP);
		trial_check(trial, wire->fragmented_hello, "the ClientHello was not in fragments");
	}
	return trial_ok(trial);
}

bool step_connect(struct trial *trial, const struct shape *shape)
{
	return step_start(trial, shape) && step_establish(trial, shape) && step_exchange(trial);
}

/* Behind a NAT, a path check that ran out of time in a slow guest needs a record to start again. */
static bool transfer(struct trial *trial, enum side from)
{
	bool inbound = trial->relay.mapping_count && from != trial->relay.inner;
	int64_t next_try = 0;
	char text[64];

	sprintf(text, "record %d of the %s", trial->exchanges, side_name(from));
	do {
		if (now_ms() >= next_try) {
			if (inbound && next_try)
				trial_command(trial, !from, "send again");
			trial_command(trial, from, "send %s", text);
			next_try = now_ms() + 2 * TRIAL_TIMER_MS;
		}
	} while (trial_pump(trial, text) && strcmp(trial->ends[!from].data, text));
	return trial_ok(trial);
}

bool step_exchange(struct trial *trial)
{
	trial->exchanges++;
	/* An end behind a NAT has to speak first. */
	return transfer(trial, trial->relay.inner) && transfer(trial, !trial->relay.inner);
}

bool step_await_established(struct trial *trial, enum side side)
{
	while (!trial->ends[side].facts[0] && trial_pump(trial, "one end to be established"))
		;
	return trial_ok(trial);
}

bool step_await_data(struct trial *trial, enum side side, const char *text)
{
	while (strcmp(trial->ends[side].data, text) && trial_pump(trial, text))
		;
	return trial_ok(trial);
}

bool step_await_ticket(struct trial *trial)
{
	while (!trial->ends[CLIENT].ticket && trial_pump(trial, "a ticket"))
		;
	return trial_ok(trial);
}

bool step_reach_epoch(struct trial *trial, u64 epoch)
{
	const struct tapped_side *sides = trial->tap.connection.sides;

	while (step_exchange(trial) &&
	       (sides[CLIENT].data_epoch < epoch || sides[SERVER].data_epoch < epoch))
		;
	/* The last exchange may have ended on a copy that was sent under the old keys. */
	return step_exchange(trial) &&
	       trial_check(trial, sides[CLIENT].epoch == epoch && sides[SERVER].epoch == epoch,
			   "the keys advanced beyond epoch %d", (int)epoch);
}

bool step_rekey(struct trial *trial, enum side side)
{
	u64 epoch = trial->tap.connection.sides[side].data_epoch;

	return trial_command(trial, side, "rekey") && step_reach_epoch(trial, epoch + 1);
}

bool step_move(struct trial *trial, enum side side)
{
	int before = trial->ends[side].moves;

	trial_command(trial, side, "move");
	while (trial->ends[side].moves == before && trial_pump(trial, "a move"))
		;
	return trial_ok(trial);
}

bool step_finish(struct trial *trial, const struct shape *shape)
{
	if (step_is_1_3(shape) && step_rekey(trial, trial->ours))
		step_rekey(trial, !trial->ours);
	return step_close(trial);
}

bool step_close(struct trial *trial)
{
	for (enum side side = CLIENT; side <= SERVER; side++) {
		trial_command(trial, side, "close");
		while (!trial->ends[!side].closed && trial_pump(trial, "close_notify"))
			;
	}
	return trial_ok(trial);
}
