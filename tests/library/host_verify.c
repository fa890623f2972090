// SPDX-License-Identifier: MIT
/* Which peers are accepted, and the error that a rejected one causes. */
#include "pair.h"

static void start_with(const char *certificate, const char *name)
{
	pair_configure(make_config(NULL, "ca"), make_config(certificate, NULL));
	pair_start(name);
}

static void names_and_addresses_match(void **state)
{
	static const char *const names[] = { "localhost", "LocalHost.", "127.0.0.1", "::1",
					     "::1%lo" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		start_with("server", names[i]);
		pair_finish();
		/* RFC 6066 3: an address is no server name. */
		assert_int_equal(!kdtls_session_fact(server.session, KDTLS_FACT_SERVER_NAME),
				 i >= 2);
	}
}

static void wrong_name(void **state)
{
	start_with("server", "example.org");
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY,
			    "name example.org, as it has DNS:localhost");
	assert_error(&server.error, KDTLS_ERROR_ALERT, "refused this end's certificate");
	assert_int_equal(client.error.alert, server.error.alert);

	start_with("server", "127.0.0.2");
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "does not match the name 127.0.0.2");
	start_with("second", "a.b.wild.test");
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "does not match");
	start_with("localhost", "localhost");
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "CN=localhost and no subjectAltName");
}

static void a_client_must_name_its_server(void **state)
{
	static const char *const names[] = { NULL, "", ".test", "localhost%x:y", "%:" };
	struct kdtls_error error;

	pair_configure_usual();
	model_reset();
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_null(
			kdtls_session_new(client.config, 0, DTLS_ROLE_CLIENT, names[i], &error));
		assert_error(&error, KDTLS_ERROR_USAGE, "name");
	}
}

static void unknown_ca(void **state)
{
	start_with("stranger", "localhost");
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "unknown CA, CN=other-ca");
	assert_int_equal(server.error.alert, SSL_AD_UNKNOWN_CA);
	start_with("self", "localhost");
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "self-signed");
}

static void outside_its_dates(void **state)
{
	start_with("expired", "localhost");
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY,
			    "expired on Jan  1 00:00:00 2021 GMT; renew");
	assert_int_equal(client.error.errnum, EKEYEXPIRED);
	start_with("future", "localhost");
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "not valid until Jan  1 00:00:00 2099");
}

static void system_roots_are_the_default_and_a_ca_replaces_them(void **state)
{
	pair_configure(NULL, make_config("server", NULL));
	pair_start("localhost");
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "unknown CA");

	setenv("SSL_CERT_FILE", pki("ca", ".pem"), 1);
	pair_connect();
	pair_configure(make_config(NULL, "other-ca"), make_config("server", NULL));
	pair_start("localhost");
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "unknown CA");
	pair_configure(make_config("client", NULL), make_config("server", "other-ca"));
	pair_start("localhost");
	pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "unknown CA");
	unsetenv("SSL_CERT_FILE");
}

static void an_intermediate_can_be_the_anchor(void **state)
{
	pair_configure(make_config(NULL, "middle"), make_config("long", NULL));
	pair_connect();
}

static void insecure_accepts_anything(void **state)
{
	pair_configure(make_config("self", NULL), make_config("expired", NULL));
	set_number(client.config, KDTLS_INSECURE_SKIP_VERIFY, 1);
	set_number(server.config, KDTLS_INSECURE_SKIP_VERIFY, 1);
	pair_start("example.org");
	pair_finish();
	assert_fact(server.session, KDTLS_FACT_PEER_SUBJECT, "CN=self");
}

static void client_certificates(void **state)
{
	pair_configure(make_config("client", "ca"), make_config("server", "ca"));
	pair_connect();
	assert_fact(server.session, KDTLS_FACT_PEER_SUBJECT, "CN=client");
	assert_fact(server.session, KDTLS_FACT_PEER_COMMON_NAME, "client");

	pair_configure(make_config(NULL, "ca"), make_config("server", "ca"));
	pair_start("localhost");
	pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "sent no certificate");
	assert_int_equal(client.error.kind, KDTLS_ERROR_ALERT);

	/* In DTLS 1.3 the kernel encrypts this alert. */
	pair_configure(make_config("stranger", "ca"), make_config("server", "ca"));
	pair_start("localhost");
	pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "the client's certificate was issued by");
	assert_error(&client.error, KDTLS_ERROR_ALERT, "does not trust the issuer");
}

static void a_server_can_demand_a_name(void **state)
{
	pair_configure(make_config("client", "ca"), make_config("server", "ca"));
	set_text(server.config, KDTLS_PEER_NAME, "client.test");
	pair_connect();

	pair_configure(make_config("second", "ca"), make_config("server", "ca"));
	set_text(server.config, KDTLS_PEER_NAME, "client.test");
	pair_start("localhost");
	pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "does not match the name client.test");
}

static bool server_finds_name(const char *certificate, const char *name)
{
	pair_configure(make_config(certificate, "ca"), make_config("server", "ca"));
	pair_connect();
	return kdtls_session_peer_named(server.session, name);
}

static void a_peers_name_is_matched_whole(void **state)
{
	assert_true(server_finds_name("second", "SECOND.test"));
	assert_false(kdtls_session_peer_named(server.session, "any.wild.test"));
	assert_false(kdtls_session_peer_named(server.session, ".test"));
	assert_false(kdtls_session_peer_named(server.session, "second"));
	assert_false(kdtls_session_peer_named(server.session, ""));
	assert_false(kdtls_session_peer_named(server.session, NULL));
}

static void the_common_name_counts_without_dns_names(void **state)
{
	X509_NAME *subject;

	assert_true(server_finds_name("wild-subject", "*.WILD.test"));
	assert_false(kdtls_session_peer_named(server.session, "any.wild.test"));
	assert_true(server_finds_name("ann.inside.test", "ann.inside.test"));
	/* Older versions refuse these certificates altogether. */
	if (OPENSSL_VERSION_PREREQ(4, 1)) {
		assert_false(server_finds_name("ann.outside.test", "ann.outside.test"));
		assert_false(server_finds_name("notinside.test", "notinside.test"));
	}
	assert_false(server_finds_name("ann", "ann"));
	assert_true(server_finds_name("localhost", "localhost"));

	/* The openssl command cannot issue this one. */
	subject =
		(X509_NAME *)X509_get_subject_name(SSL_get0_peer_certificate(server.session->ssl));
	assert_true(X509_NAME_add_entry_by_NID(subject, NID_commonName, MBSTRING_UTF8,
					       (const u8 *)"ann\0.test", 9, -1, 0));
	assert_false(kdtls_session_peer_named(server.session, "ann"));
}

static void start_pinned(const char *at_client, const char *at_server, const char *ca)
{
	pair_configure(make_config("client", ca), make_config("self", NULL));
	add_fingerprint(client.config, "server");
	add_fingerprint(client.config, at_client);
	add_fingerprint(server.config, at_server);
	pair_start(ca ? "localhost" : NULL);
}

static void fingerprints(void **state)
{
	char *digits = slurp(pki("self", ".sha256"), NULL);

	start_pinned("self", "client", NULL);
	pair_finish();
	assert_fact(client.session, KDTLS_FACT_PEER_FINGERPRINT, strtok(digits, "\n"));
	free(digits);

	start_pinned("client", "client", NULL);
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "another fingerprint");
	start_pinned("self", "server", NULL);
	pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "another fingerprint");
	start_pinned("self", "client", "ca");
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "self-signed");
}

static size_t look_up(void *calls, const struct kdtls_session *session, const char *identity,
		      unsigned char *key, size_t size)
{
	assert_fact(session, KDTLS_FACT_SERVER_NAME, "keys.test");
	++*(int *)calls;
	if (strcmp(identity, "looked up"))
		return 0;
	memcpy(key, KEY, 16);
	return 16;
}

static int lookups;

static void start_psk(const char *identity, const char *key, const char *certificate)
{
	pair_configure(make_config(NULL, NULL), make_config(certificate, NULL));
	assert_int_equal(kdtls_config_add_psk(client.config, identity, key, 16, NULL), 0);
	add_psk(server.config, "added");
	assert_int_equal(kdtls_config_set_psk_lookup(server.config, look_up, &lookups, NULL), 0);
	lookups = 0;
	pair_start("keys.test");
}

static void pre_shared_keys(void **state)
{
	struct kdtls_error error;
	size_t len;

	start_psk("added", KEY, "server");
	pair_finish();
	assert_int_equal(lookups, 0);
	assert_fact(server.session, KDTLS_FACT_PSK_IDENTITY, "added");
	assert_fact(client.session, KDTLS_FACT_PSK_IDENTITY, "added");
	assert_fact(client.session, KDTLS_FACT_PEER_SUBJECT, NULL);
	assert_false(kdtls_session_resumed(client.session) ||
		     kdtls_session_resumed(server.session));

	start_psk("looked up", KEY, NULL);
	pair_finish();
	assert_in_range(lookups, 1, 2);
	assert_fact(server.session, KDTLS_FACT_PSK_IDENTITY, "looked up");

	assert_int_equal(model.sockets[CLIENT_FD].ticket_len, 0);
	assert_false(protocol == DTLS_PROTOCOL_1_2 &&
		     SSL_SESSION_is_resumable(SSL_get_session(client.session->ssl)));
	assert_null(kdtls_session_ticket(client.session, 0, &len, &error));
	assert_int_equal(error.errnum, ENODATA);
}

static void wrong_pre_shared_keys(void **state)
{
	start_psk("nobody", KEY, NULL);
	pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "identity is unknown");
	assert_error(&client.error, KDTLS_ERROR_ALERT, "identity");

	start_psk("added", "fedcba9876543210", NULL);
	if (protocol == DTLS_PROTOCOL_1_3)
		pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "pre-shared key differs");
	else
		pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "pre-shared key probably differs");
}

static void a_psk_client_takes_no_certificate_instead(void **state)
{
	setenv("SSL_CERT_FILE", pki("ca", ".pem"), 1);
	pair_configure(make_config(NULL, NULL), make_config("server", NULL));
	add_psk(client.config, "added");
	pair_start("localhost");
	unsetenv("SSL_CERT_FILE");
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "did not take the pre-shared key");
}

static void a_psk_server_takes_no_keyless_client(void **state)
{
	for (int insecure = 0; insecure < 2; insecure++) {
		pair_configure_usual();
		add_psk(server.config, "added");
		set_number(server.config, KDTLS_INSECURE_SKIP_VERIFY, insecure);
		pair_start("localhost");
		if (insecure)
			pair_finish();
		else
			pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "no pre-shared key");
	}
	pair_configure(make_config("client", "ca"), make_config("server", NULL));
	assert_int_equal(kdtls_config_set_psk_lookup(server.config, look_up, &lookups, NULL), 0);
	pair_start("localhost");
	pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "no pre-shared key");
}

static void insecure_does_not_cancel_a_fingerprint(void **state)
{
	struct end *ends[] = { &client, &server };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		pair_configure_usual();
		add_fingerprint(ends[i]->config, "self");
		set_number(ends[i]->config, KDTLS_INSECURE_SKIP_VERIFY, 1);
		pair_start("localhost");
		pair_expect_failure(ends[i], KDTLS_ERROR_VERIFY,
				    i ? "no certificate" : "fingerprint");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_and_addresses_match),
		cmocka_unit_test(wrong_name),
		cmocka_unit_test(a_client_must_name_its_server),
		cmocka_unit_test(unknown_ca),
		cmocka_unit_test(outside_its_dates),
		cmocka_unit_test(system_roots_are_the_default_and_a_ca_replaces_them),
		cmocka_unit_test(an_intermediate_can_be_the_anchor),
		cmocka_unit_test(insecure_accepts_anything),
		cmocka_unit_test(client_certificates),
		cmocka_unit_test(a_server_can_demand_a_name),
		cmocka_unit_test(a_peers_name_is_matched_whole),
		cmocka_unit_test(the_common_name_counts_without_dns_names),
		cmocka_unit_test(fingerprints),
		cmocka_unit_test(pre_shared_keys),
		cmocka_unit_test(wrong_pre_shared_keys),
		cmocka_unit_test(a_psk_client_takes_no_certificate_instead),
		cmocka_unit_test(a_psk_server_takes_no_keyless_client),
		cmocka_unit_test(insecure_does_not_cancel_a_fingerprint),
	};

	return !!run_per_protocol(tests, ARRAY_SIZE(tests));
}
