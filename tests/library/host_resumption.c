// SPDX-License-Identifier: MIT
/* Tickets, and how long they last. */
#include "config/config.h"
#include "pair.h"
#include "wall_clock.h"

#define STORED "tests/library/stored/"
#define HOUR 3600

static void resumption(void **state)
{
	struct kdtls_blob ticket;

	/* The ticket holds the client's certificate, and so is larger than a datagram. */
	pair_configure(make_config("long", "ca"), make_config("server", "ca"));
	pair_connect();
	assert_false(kdtls_session_resumed(client.session));
	for (int i = 0; i < 2; i++) {
		ticket = pair_copy_ticket();
		kdtls_config_free(client.config);
		client.config = make_config("long", "ca");
		pair_start_with_ticket("localhost", ticket);
		pair_finish();
		assert_true(kdtls_session_resumed(client.session));
		assert_true(kdtls_session_resumed(server.session));
		assert_fact(server.session, KDTLS_FACT_PEER_SUBJECT, "CN=long");
		assert_fact(server.session, KDTLS_FACT_SERVER_NAME, "localhost");
		assert_fact(client.session, KDTLS_FACT_PEER_SUBJECT, "CN=server");
		free(ticket.data);
	}
}

static void a_ticket_bypasses_no_check(void **state)
{
	struct kdtls_blob ticket;

	pair_configure_usual();
	pair_connect();
	ticket = pair_copy_ticket();
	pair_start_with_ticket("example.org", ticket);
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "does not match");
	free(ticket.data);

	pair_configure(make_config(NULL, "ca"), make_config("stranger", NULL));
	set_number(client.config, KDTLS_INSECURE_SKIP_VERIFY, 1);
	pair_connect();
	ticket = pair_copy_ticket();
	kdtls_config_free(client.config);
	client.config = make_config(NULL, "ca");
	pair_start_with_ticket("localhost", ticket);
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "unknown CA");
	free(ticket.data);
}

static void stale_and_damaged_tickets(void **state)
{
	struct kdtls_blob ticket;
	struct kdtls_error error;
	size_t len;

	pair_configure_usual();
	pair_connect();
	ticket = pair_copy_ticket();

	/* A restarted server, which now gives no tickets. */
	pair_configure_usual();
	set_number(server.config, KDTLS_TICKETS, 0);
	pair_start_with_ticket("localhost", ticket);
	pair_finish();
	assert_false(kdtls_session_resumed(client.session));
	assert_null(kdtls_session_ticket(client.session, 0, &len, &error));
	assert_int_equal(error.errnum, protocol == DTLS_PROTOCOL_1_3 ? EAGAIN : ENODATA);

	pair_start("localhost");
	for (len = 0; len < ticket.len; len += 7) {
		assert_int_equal(kdtls_session_resume(client.session, ticket.data, len, &error),
				 -1);
		assert_error(&error, KDTLS_ERROR_USAGE, "damaged");
	}
	ticket.data[strlen("KDTLSTKT")]++;
	pair_start_with_ticket("localhost", ticket);
	pair_finish();
	free(ticket.data);
}

/* Offers the last connection's ticket, @seconds later. */
static void start_again_after(time_t seconds)
{
	struct kdtls_blob ticket = pair_copy_ticket();

	wall_clock += seconds;
	pair_start_with_ticket("localhost", ticket);
	free(ticket.data);
}

static bool finishes_resumed(void)
{
	pair_finish();
	return kdtls_session_resumed(server.session);
}

static void resuming_does_not_prolong_a_session(void **state)
{
	pair_configure_usual();
	pair_connect();
	start_again_after(HOUR + HOUR / 2);
	assert_true(finishes_resumed());
	start_again_after(HOUR);
	assert_false(finishes_resumed());
}

/* RFC 8446 4.6.1 */
static void a_client_offers_no_ticket_after_seven_days(void **state)
{
	pair_configure_usual();
	pair_connect();
	start_again_after(HOUR);
	assert_non_null(SSL_get_session(client.session->ssl));
	assert_true(finishes_resumed());
	start_again_after(7 * 24 * HOUR - HOUR);
	assert_null(SSL_get_session(client.session->ssl));
}

/* Only @checker looks at its peer's dates. */
static void outlive_certificate(struct end *checker, struct end *other)
{
	wall_clock = YEAR_2100 - HOUR;
	pair_configure(make_config("client", "ca"), make_config("server", "ca"));
	set_number(other->config, KDTLS_INSECURE_SKIP_VERIFY, 1);
	pair_connect();
	start_again_after(HOUR - 60);
	assert_true(finishes_resumed());
	start_again_after(120);
	pair_expect_failure(checker, KDTLS_ERROR_VERIFY, "expired");
	wall_clock = YEAR_2100 / 2;
}

static void a_session_ends_with_the_peers_certificate(void **state)
{
	outlive_certificate(&client, &server);
	outlive_certificate(&server, &client);
}

static void the_expiry_is_the_chains_earliest(void **state)
{
	/* Older versions refuse a common name that breaks a name constraint. */
	const char *name = OPENSSL_VERSION_PREREQ(4, 1) ? "ann.outside.test" : "ann.inside.test";

	pair_configure(make_config(name, "ca"), make_config("server", "ca"));
	pair_connect();
	for (int resumed = 0; resumed < 3; resumed++) {
		assert_int_equal(kdtls_session_expiry(server.session), YEAR_2090);
		assert_int_equal(kdtls_session_expiry(client.session), YEAR_2100);
		assert_false(kdtls_session_peer_named(server.session, "ann.outside.test"));
		assert_fact(server.session, KDTLS_FACT_PSK_IDENTITY, NULL);
		start_again_after(60);
		assert_int_equal(kdtls_session_expiry(client.session), 0);
		assert_true(finishes_resumed());
	}
}

static void there_is_no_expiry_where_no_date_was_checked(void **state)
{
	for (int by_psk = 0; by_psk < 2; by_psk++) {
		pair_configure(make_config(NULL, NULL), make_config("server", NULL));
		add_fingerprint(client.config, "server");
		/* As long as what is kept for a certificate. */
		if (by_psk) {
			add_psk(client.config, "8 bytes.");
			add_psk(server.config, "8 bytes.");
		}
		pair_connect();
		assert_int_equal(kdtls_session_expiry(client.session), 0);
		assert_int_equal(kdtls_session_expiry(server.session), 0);
	}
	assert_int_equal(kdtls_session_expiry(NULL), 0);
}

static void trust_anew(struct end *end, const char *self, const char *files)
{
	kdtls_config_free(end->config);
	end->config = trusting(self, files);
}

/* @checker trusts @files, and its peer has a chain through the CA "middle". */
static void connect_trusting(struct end *checker, const char *files)
{
	pair_configure(make_config("long", "ca"), make_config("long", "ca"));
	trust_anew(checker, "long", files);
	pair_connect();
}

static void a_ticket_does_not_outlive_a_change_of_trust(void **state)
{
	static const char *const changes[][2] = {
		{ "ca.pem ca.crl middle-without-long.crl", "is revoked" },
		{ "ca.pem ca-without-middle.crl middle.crl", "is revoked" },
		{ "ca.pem stale.crl middle.crl", "out of date" },
		{ "other-ca.pem", "unknown CA" },
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(changes); i++) {
		struct end *checker = i % 2 ? &server : &client;

		connect_trusting(checker, "ca.pem");
		start_again_after(0);
		assert_true(finishes_resumed());
		trust_anew(checker, "long", changes[i / 2][0]);
		start_again_after(0);
		pair_expect_failure(checker, KDTLS_ERROR_VERIFY, changes[i / 2][1]);
	}
}

static void a_ticket_survives_a_new_crl_that_spares_the_server(void **state)
{
	connect_trusting(&client, "ca.pem");
	trust_anew(&client, "long", "ca.pem ca.crl middle.crl");
	for (int i = 0; i < 2; i++) {
		start_again_after(0);
		assert_true(finishes_resumed());
		assert_int_equal(kdtls_session_expiry(client.session), YEAR_2094);
	}
}

static void a_session_ends_with_the_crl(void **state)
{
	for (int i = 0; i < 2; i++) {
		struct end *checker = i ? &server : &client;

		wall_clock = YEAR_2094 - HOUR;
		connect_trusting(checker, "ca.pem ca.crl middle.crl");
		start_again_after(HOUR - 60);
		assert_true(finishes_resumed());
		assert_int_equal(kdtls_session_expiry(checker->session), YEAR_2094);
		start_again_after(120);
		pair_expect_failure(checker, KDTLS_ERROR_VERIFY, "out of date");
	}
	wall_clock = YEAR_2100 / 2;
}

static void resuming_every_second_gains_no_time(void **state)
{
	wall_clock = YEAR_2095 - 2;
	pair_configure(make_config("client", "ca"), make_config("server", "ca-with-crl"));
	pair_connect();
	for (int i = 0; i < 5 && client.result > 0; i++) {
		start_again_after(1);
		pair_run();
	}
	assert_error(&server.error, KDTLS_ERROR_VERIFY, "out of date");
	wall_clock = YEAR_2100 / 2;
}

static void the_session_cache_obeys_the_crl(void **state)
{
	for (int is_replaced = 0; is_replaced < 2; is_replaced++) {
		wall_clock = YEAR_2095 - HOUR;
		pair_configure(make_config(is_replaced ? "revoked" : "client", "ca"),
			       make_config("server", is_replaced ? "ca" : "ca-with-crl"));
		set_number(client.config, KDTLS_PROTOCOL, DTLS_PROTOCOL_1_2);
		set_number(server.config, KDTLS_PROTOCOL, 0);
		SSL_CTX_set_options(client.config->ctx, SSL_OP_NO_TICKET);
		pair_connect();
		start_again_after(60);
		assert_true(finishes_resumed());
		assert_int_equal(kdtls_session_expiry(server.session),
				 is_replaced ? YEAR_2100 : YEAR_2095);
		if (is_replaced) {
			trust_anew(&server, "server", "ca-with-crl.pem");
			set_number(server.config, KDTLS_PROTOCOL, 0);
		}
		start_again_after(is_replaced ? 0 : HOUR);
		pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "CRL");
	}
	wall_clock = YEAR_2100 / 2;
}

/* The client, which has no configuration, loads the roots for each session. */
static void a_ticket_ends_when_its_ca_leaves_the_systems_roots(void **state)
{
	static const char *const changes[][3] = {
		{ "SSL_CERT_FILE", "ca.pem", "other-ca.pem" },
		{ "SSL_CERT_DIR", "roots", "roots-without-ca" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		pair_configure(NULL, make_config("long", NULL));
		setenv(changes[i][0], pki(changes[i][1], ""), 1);
		pair_connect();
		start_again_after(0);
		assert_true(finishes_resumed());
		setenv(changes[i][0], pki(changes[i][2], ""), 1);
		start_again_after(0);
		pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "unknown CA");
		unsetenv(changes[i][0]);
	}
}

/* stored/README.md tells how these were made. */
static void a_ticket_of_format_1_still_resumes(void **state)
{
	struct kdtls_blob ticket;
	struct kdtls_error error;

	ticket.data = (u8 *)slurp(protocol == DTLS_PROTOCOL_1_3 ? STORED "ticket-1-dtls-1.3" :
								  STORED "ticket-1-dtls-1.2",
				  &ticket.len);
	wall_clock = YEAR_2100 / 2;
	pair_configure(make_config(NULL, NULL), make_config("server", NULL));
	assert_done(kdtls_config_add_ca(client.config, STORED "ca.pem", &error), &error);
	pair_start("localhost");
	memset(server.config->policy_digest, 0, KDTLS_DIGEST_LEN);
	memset(server.config->seeds.current, 0, KDTLS_DIGEST_LEN);
	pair_start_with_ticket("localhost", ticket);
	free(ticket.data);
	assert_true(finishes_resumed());
	assert_int_equal(kdtls_session_expiry(client.session), YEAR_2100);
}

/* The wall clock stands still here, so only the loss of the key can end a ticket. */
static void ticket_keys_are_replaced(void **state)
{
	for (int hours = 3; hours <= 5; hours += 2) {
		pair_configure_usual();
		pair_connect();
		start_again_after(0);
		model.now += hours * HOUR * 1000;
		assert_int_equal(finishes_resumed(), hours == 3);
	}
}

static void other_suites_mean_a_full_handshake(void **state)
{
	pair_configure_usual();
	pair_connect();
	kdtls_config_free(client.config);
	client.config = make_config(NULL, "ca");
	set_text(client.config, KDTLS_CIPHERS,
		 "TLS_AES_256_GCM_SHA384:TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384");
	start_again_after(0);
	assert_false(finishes_resumed());
}

static void the_session_cache_can_be_turned_off(void **state)
{
	for (int size = 0; size <= 2; size += 2) {
		pair_configure_usual();
		set_number(client.config, KDTLS_PROTOCOL, DTLS_PROTOCOL_1_2);
		set_number(server.config, KDTLS_PROTOCOL, 0);
		set_number(server.config, KDTLS_CACHED_SESSIONS, size);
		SSL_CTX_set_options(client.config->ctx, SSL_OP_NO_TICKET);
		pair_connect();
		assert_int_equal(SSL_CTX_sess_number(server.config->ctx), !!size);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(resumption),
		cmocka_unit_test(a_ticket_bypasses_no_check),
		cmocka_unit_test(stale_and_damaged_tickets),
		cmocka_unit_test(resuming_does_not_prolong_a_session),
		cmocka_unit_test(a_client_offers_no_ticket_after_seven_days),
		cmocka_unit_test(a_session_ends_with_the_peers_certificate),
		cmocka_unit_test(the_expiry_is_the_chains_earliest),
		cmocka_unit_test(there_is_no_expiry_where_no_date_was_checked),
		cmocka_unit_test(a_ticket_does_not_outlive_a_change_of_trust),
		cmocka_unit_test(a_ticket_survives_a_new_crl_that_spares_the_server),
		cmocka_unit_test(a_session_ends_with_the_crl),
		cmocka_unit_test(resuming_every_second_gains_no_time),
		cmocka_unit_test(the_session_cache_obeys_the_crl),
		cmocka_unit_test(a_ticket_ends_when_its_ca_leaves_the_systems_roots),
		cmocka_unit_test(a_ticket_of_format_1_still_resumes),
		cmocka_unit_test(ticket_keys_are_replaced),
		cmocka_unit_test(the_session_cache_can_be_turned_off),
		cmocka_unit_test(other_suites_mean_a_full_handshake),
	};

	return !!run_per_protocol(tests, ARRAY_SIZE(tests));
}
