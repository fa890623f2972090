// SPDX-License-Identifier: MIT
#include "loopback.h"
#include "idle_cpu.h"
#include "steps.h"

#define USUAL_GROUPS "X25519:P-256"
#define PSK "a-key-of-32-bytes-for-tests-only"
#define ALPN "coap"

static const char *certificate(enum side side, const struct scenario *scenario)
{
	if (side == CLIENT)
		return scenario->client_cert ? FIXTURE_CERTIFICATE("client") : NULL;
	if (scenario->suite && strstr(scenario->suite->name, "_RSA_"))
		return FIXTURE_CERTIFICATE("rsa");
	return scenario->client_cert ? FIXTURE_CERTIFICATE("large") : FIXTURE_CERTIFICATE("ecdsa");
}

static void add_setting(char *settings, const char *name, const char *value)
{
	if (value && *value)
		sprintf(settings + strlen(settings), "%s=%s ", name, value);
}

bool step_add_end(struct fixture *fixture, enum side side, const struct scenario *scenario)
{
	char settings[PEER_MESSAGE_SIZE] = "";

	/* Ask OpenSSL 3.0 for 1.3 explicitly, so that it answers "unsupported". */
	if (side != fixture->ours &&
	    (!strcmp(scenario->version, "1.2") || fixture->ends[side].stack == OPENSSL_3_0))
		add_setting(settings, "version", scenario->version);
	add_setting(settings, "suite", scenario->suite ? scenario->suite->name : NULL);
	add_setting(settings, "groups", scenario->groups ?: USUAL_GROUPS);
	add_setting(settings, "alpn", scenario->alpn ? ALPN : NULL);
	add_setting(settings, "tickets", scenario->no_tickets ? "0" : "1");
	if (step_has_ids(fixture->ends[!fixture->ours].stack, scenario)) {
		fixture->tap.cid_lens[fixture->ours] = scenario->ids->peers;
		fixture->tap.cid_lens[!fixture->ours] = scenario->ids->ours;
	}
	if (scenario->ids)
		sprintf(settings + strlen(settings), "cid=%d checks=%d ",
			side == fixture->ours ? scenario->ids->ours : scenario->ids->peers,
			!scenario->ids->no_checks);
	if (scenario->psk) {
		add_setting(settings, "psk", PSK);
	} else {
		add_setting(settings, "cert", certificate(side, scenario));
		add_setting(settings, "ca",
			    side == CLIENT || scenario->client_cert ? FIXTURE_CA : NULL);
	}
	return fixture_add_end(fixture, side, settings);
}

bool step_add_ends(struct fixture *fixture, const struct scenario *scenario)
{
	wait_for_idle_cpu();
	fixture_extend_deadline(fixture);
	return step_add_end(fixture, !fixture->ours, scenario) &&
	       step_add_end(fixture, fixture->ours, scenario);
}

bool step_get_ticket(struct fixture *fixture, const struct scenario *scenario)
{
	struct scenario earlier = *scenario;

	earlier.resumed = false;
	fixture->filter = NULL;
	if (scenario->resumed && !fixture->ends[CLIENT].ticket && step_connect(fixture, &earlier))
		step_await_ticket(fixture);
	return fixture_ok(fixture);
}

bool step_prepare(struct fixture *fixture, const struct scenario *scenario)
{
	return step_add_ends(fixture, scenario) && step_get_ticket(fixture, scenario);
}

bool step_start(struct fixture *fixture, const struct scenario *scenario)
{
	wait_for_idle_cpu();
	relay_open(&fixture->relay);
	wiretap_restart(&fixture->tap);
	rewind(fixture->log);
	fixture_extend_deadline(fixture);
	return fixture_start_end(fixture, SERVER, false) &&
	       fixture_start_end(fixture, CLIENT, scenario->resumed);
}

static void expect_conninfo(struct fixture *fixture, enum side side, const char *name,
			    const char *expected)
{
	char value[PEER_MESSAGE_SIZE];

	fixture_conninfo(fixture, side, name, value);
	fixture_check(fixture, !strcasecmp(value, expected), "the %s's %s is '%s', not '%s'",
		      side_name(side), name, value, expected);
}

static void check_agreement(struct fixture *fixture, const struct scenario *scenario)
{
	const struct suite *on_wire = fixture->tap.connection.suite;
	char suite[8], exporter[PEER_MESSAGE_SIZE];

	if (!fixture_check(fixture, on_wire && (!scenario->suite || scenario->suite == on_wire),
			   "the ServerHello has the wrong suite"))
		return;
	sprintf(suite, "%04x", on_wire->id);
	fixture_conninfo(fixture, fixture->ours, "exporter", exporter);
	fixture_check(fixture, exporter[strspn(exporter, "0")], "kdtls exported nothing");
	for (enum side side = CLIENT; side <= SERVER; side++) {
		expect_conninfo(fixture, side, "version", scenario->version);
		expect_conninfo(fixture, side, "suite", suite);
		expect_conninfo(fixture, side, "exporter", exporter);
		expect_conninfo(fixture, side, "alpn", scenario->alpn ? ALPN : "");
	}
}

static void check_authentication(struct fixture *fixture, const struct scenario *scenario)
{
	expect_conninfo(fixture, fixture->ours, "resumed", scenario->resumed ? "1" : "0");
	expect_conninfo(fixture, fixture->ours, "psk", scenario->psk ? PEER_PSK_IDENTITY : "");
	for (enum side side = CLIENT; side <= SERVER; side++) {
		const char *name = side == SERVER ? PEER_CLIENT_NAME : PEER_SERVER_NAME;
		bool certified = side == SERVER ? scenario->client_cert : !scenario->psk;

		/* Not every stack keeps the certificate in the session. */
		if (side == fixture->ours || !scenario->resumed)
			expect_conninfo(fixture, side, "peer", certified ? name : "");
	}
}

static void check_ids(struct fixture *fixture, const struct scenario *scenario)
{
	enum stack peer = fixture->ends[!fixture->ours].stack;
	char lengths[32] = "";

	if (step_has_ids(peer, scenario))
		sprintf(lengths, "%d/%d", scenario->ids->ours, scenario->ids->peers);
	expect_conninfo(fixture, fixture->ours, "ids", lengths);
	expect_conninfo(fixture, fixture->ours, "checks",
			step_has_checks(peer, scenario) ? "1" : "0");
}

bool step_establish(struct fixture *fixture, const struct scenario *scenario)
{
	const struct tapped_connection *wire = &fixture->tap.connection;

	while (!(fixture->ends[CLIENT].conninfo[0] && fixture->ends[SERVER].conninfo[0]) &&
	       fixture_poll(fixture, "both ends to be established"))
		;
	check_agreement(fixture, scenario);
	check_authentication(fixture, scenario);
	check_ids(fixture, scenario);
	if (scenario->groups && !strcmp(scenario->groups, POST_QUANTUM_GROUP)) {
		expect_conninfo(fixture, fixture->ours, "group", POST_QUANTUM_GROUP);
		fixture_check(fixture, wire->fragmented_hello,
			      "the ClientHello was not in fragments");
	}
	return fixture_ok(fixture);
}

bool step_connect(struct fixture *fixture, const struct scenario *scenario)
{
	return step_start(fixture, scenario) && step_establish(fixture, scenario) &&
	       step_exchange(fixture);
}

/* Behind a NAT, a path check can time out in a slow guest. Another record then restarts it. */
static bool transfer(struct fixture *fixture, enum side from)
{
	bool inbound = fixture->relay.mapping_count && from != fixture->relay.inner;
	int64_t next_try = 0;
	char text[64];

	sprintf(text, "record %d of the %s", fixture->exchanges, side_name(from));
	do {
		if (now_ms() >= next_try) {
			if (inbound && next_try)
				fixture_command(fixture, !from, "send again");
			fixture_command(fixture, from, "send %s", text);
			next_try = now_ms() + 2 * FIXTURE_TIMER_MS;
		}
	} while (fixture_poll(fixture, text) && strcmp(fixture->ends[!from].data, text));
	return fixture_ok(fixture);
}

bool step_exchange(struct fixture *fixture)
{
	fixture->exchanges++;
	/* An end behind a NAT has to speak first. */
	return transfer(fixture, fixture->relay.inner) && transfer(fixture, !fixture->relay.inner);
}

bool step_await_established(struct fixture *fixture, enum side side)
{
	while (!fixture->ends[side].conninfo[0] &&
	       fixture_poll(fixture, "one end to be established"))
		;
	return fixture_ok(fixture);
}

bool step_await_data(struct fixture *fixture, enum side side, const char *text)
{
	while (strcmp(fixture->ends[side].data, text) && fixture_poll(fixture, text))
		;
	return fixture_ok(fixture);
}

bool step_await_ticket(struct fixture *fixture)
{
	while (!fixture->ends[CLIENT].ticket && fixture_poll(fixture, "a ticket"))
		;
	return fixture_ok(fixture);
}

bool step_reach_epoch(struct fixture *fixture, u64 epoch)
{
	const struct tapped_side *sides = fixture->tap.connection.sides;

	while (step_exchange(fixture) &&
	       (sides[CLIENT].data_epoch < epoch || sides[SERVER].data_epoch < epoch))
		;
	/* The last exchange may have ended on a copy that was sent under the old keys. */
	return step_exchange(fixture) &&
	       fixture_check(fixture, sides[CLIENT].epoch == epoch && sides[SERVER].epoch == epoch,
			     "the keys advanced beyond epoch %d", (int)epoch);
}

bool step_rekey(struct fixture *fixture, enum side side)
{
	u64 epoch = fixture->tap.connection.sides[side].data_epoch;

	return fixture_command(fixture, side, "rekey") && step_reach_epoch(fixture, epoch + 1);
}

bool step_move(struct fixture *fixture, enum side side)
{
	int before = fixture->ends[side].moves;

	fixture_command(fixture, side, "move");
	while (fixture->ends[side].moves == before && fixture_poll(fixture, "a move"))
		;
	return fixture_ok(fixture);
}

bool step_finish(struct fixture *fixture, const struct scenario *scenario)
{
	if (step_is_1_3(scenario) && step_rekey(fixture, fixture->ours))
		step_rekey(fixture, !fixture->ours);
	return step_close(fixture);
}

bool step_close(struct fixture *fixture)
{
	for (enum side side = CLIENT; side <= SERVER; side++) {
		fixture_command(fixture, side, "close");
		while (!fixture->ends[!side].closed && fixture_poll(fixture, "close_notify"))
			;
	}
	return fixture_ok(fixture);
}
