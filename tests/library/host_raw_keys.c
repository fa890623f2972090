// SPDX-License-Identifier: MIT
/* Raw public keys in place of certificates. */
#include <ctype.h>

#include "pair.h"
#include "util/version.h"

static struct kdtls_error error;

/* A configuration with the raw key @self, which pins @peer. Either may be NULL. */
static struct kdtls_config *raw_config(const char *self, const char *peer)
{
	struct kdtls_config *config = make_config(NULL, NULL);

	if (self)
		assert_done(kdtls_config_add_raw_key(config, pki(self, ".key"), &error), &error);
	if (peer)
		add_fingerprint(config, peer);
	return config;
}

static void assert_peer(const struct end *end, const char *name)
{
	const char *fact = kdtls_session_fact(end->session, KDTLS_FACT_PEER_FINGERPRINT);
	char *expected = slurp(pki(name, ".sha256"), NULL);

	assert_non_null(fact);
	for (int i = 0; i < 64; i++)
		assert_int_equal(tolower(fact[i + i / 2]), expected[i]);
	free(expected);
	assert_fact(end->session, KDTLS_FACT_PEER_SUBJECT, NULL);
	assert_fact(end->session, KDTLS_FACT_PSK_IDENTITY, NULL);
	assert_null(kdtls_session_certificate(end->session, 0, NULL));
	assert_false(kdtls_session_peer_named(end->session, "localhost"));
}

static void each_kind_of_key_works_at_both_ends(void **state)
{
	static const char *const keys[][2] = { { "server", "server-raw" },
					       { "rsa", "rsa-raw" },
					       { "ed25519", "ed25519-raw" } };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		pair_configure(raw_config(keys[i][0], keys[i][1]),
			       raw_config(keys[i][0], keys[i][1]));
		pair_connect();
		assert_peer(&client, keys[i][1]);
		assert_peer(&server, keys[i][1]);
	}
}

static void one_end_may_have_a_certificate(void **state)
{
	pair_configure(make_config(NULL, "ca"), raw_config(NULL, "client-raw"));
	assert_int_equal(kdtls_config_add_raw_key(client.config, pki("client", ".key"), NULL), 0);
	add_certificate(server.config, "server");
	pair_connect();
	assert_peer(&server, "client-raw");
	assert_fact(client.session, KDTLS_FACT_PEER_SUBJECT, "CN=server");

	pair_configure(raw_config(NULL, "server-raw"), make_config(NULL, "ca"));
	add_certificate(client.config, "client");
	assert_int_equal(kdtls_config_add_raw_key(server.config, pki("server", ".key"), NULL), 0);
	pair_connect();
	assert_peer(&client, "server-raw");
	assert_fact(server.session, KDTLS_FACT_PEER_SUBJECT, "CN=client");
}

/* Has the client offer only raw keys, as a small device does. */
static void start_as_device(void)
{
	pair_start(NULL);
#if KDTLS_HAVE_RAW_KEYS
	assert_true(SSL_set1_server_cert_type(client.session->ssl, (u8[]){ 2 }, 1));
#endif
}

static void a_server_with_both_gives_each_client_its_kind(void **state)
{
	pair_configure(raw_config(NULL, "client-raw"), raw_config("client", NULL));
	add_fingerprint(client.config, "server");
	add_certificate(server.config, "server");
	pair_connect();
	assert_fact(client.session, KDTLS_FACT_PEER_SUBJECT, "CN=server");
	start_as_device();
	pair_finish();
	assert_peer(&client, "client-raw");
}

static void another_key_is_refused(void **state)
{
	pair_configure(raw_config(NULL, "client-raw"), raw_config("server", NULL));
	pair_start(NULL);
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "raw public key has another fingerprint");
	assert_error(&server.error, KDTLS_ERROR_ALERT, "refused this end's raw public key");

	/* The fingerprint of a certificate does not stand for its key. */
	pair_configure(raw_config("client", "server-raw"), raw_config("server", "client"));
	pair_start(NULL);
	pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "raw public key has another fingerprint");
}

static void a_ca_admits_no_raw_key_even_with_its_fingerprint(void **state)
{
	pair_configure(raw_config("client", "server"), make_config("server", "ca"));
	add_fingerprint(server.config, "client-raw");
	pair_start(NULL);
	pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "client has only a raw public key");
	assert_error(&client.error, KDTLS_ERROR_ALERT, "this end has only a raw public key");

	/* Not even if OpenSSL were to agree on one. */
	pair_start(NULL);
#if KDTLS_HAVE_RAW_KEYS
	assert_true(SSL_set1_client_cert_type(server.session->ssl, (u8[]){ 2 }, 1));
#endif
	pair_run();
	assert_int_equal(server.result, -1);
	assert_int_equal(server.error.errnum, EKEYREJECTED);
}

static void a_server_says_when_the_kinds_differ(void **state)
{
	pair_configure(make_config(NULL, "ca"), raw_config("server", NULL));
	pair_start("localhost");
	pair_expect_failure(&server, KDTLS_ERROR_PROTOCOL, "server has only a raw public key");
	assert_error(&client.error, KDTLS_ERROR_ALERT, "raw public key");

	pair_configure(raw_config(NULL, "server-raw"), make_config("server", NULL));
	start_as_device();
	pair_expect_failure(&server, KDTLS_ERROR_ALERT, "client accepts only a raw public key");
}

static void a_server_with_a_raw_key_takes_pre_shared_keys_too(void **state)
{
	pair_configure(make_config(NULL, NULL), raw_config("server", "client-raw"));
	add_psk(client.config, "sensor");
	add_psk(server.config, "sensor");
	pair_connect();
	assert_fact(server.session, KDTLS_FACT_PSK_IDENTITY, "sensor");
}

static void a_resumed_session_knows_both_keys(void **state)
{
	struct kdtls_blob ticket;

	pair_configure(raw_config("client", "server-raw"), raw_config("server", "client-raw"));
	pair_connect();
	ticket = pair_copy_ticket();
	pair_start_with_ticket("localhost", ticket);
	pair_finish();
	assert_true(kdtls_session_resumed(server.session));
	assert_peer(&client, "server-raw");
	assert_peer(&server, "client-raw");

	pair_configure(raw_config("client", "rsa-raw"), raw_config("server", "client-raw"));
	pair_start_with_ticket("localhost", ticket);
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "another fingerprint");
	free(ticket.data);
}

static int check_against(const struct kdtls_credential *credential, struct kdtls_config *config)
{
	int result = kdtls_credential_check(credential, config, NULL, &error);

	kdtls_config_free(config);
	return result;
}

static void a_credential_is_checked_again(void **state)
{
	struct kdtls_credential *credential;

	pair_configure(raw_config("client", "server-raw"), raw_config("server", "client-raw"));
	pair_connect();
	credential = kdtls_session_credential(server.session, &error);
	assert_non_null(credential);
	assert_done(check_against(credential, raw_config("rsa", "client-raw")), &error);
	assert_int_equal(check_against(credential, raw_config("server", "rsa-raw")), -1);
	assert_error(&error, KDTLS_ERROR_VERIFY, "another fingerprint");
	assert_int_equal(check_against(credential, make_config("server", "ca")), -1);
	assert_error(&error, KDTLS_ERROR_VERIFY, "no CA can vouch");
	kdtls_credential_free(credential);
}

static void bad_files_are_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "server.key server.pem", "a certificate" },
		{ "server.key client.pub", "another key" },
		{ "server.key ca.crl", "CRL" },
		{ "server.pub", "private key" },
		{ "weak.key", "weak key" },
		{ "x25519.key", "cannot sign" },
		{ "encrypted.key", "password" },
	};
	struct kdtls_config *config = make_config(NULL, NULL);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(kdtls_config_add_raw_key(config, joined(cases[i][0]), &error), -1);
		assert_error(&error, KDTLS_ERROR_FILE, cases[i][1]);
	}
	assert_int_equal(config->keypair_count, 0);
	kdtls_config_free(config);
}

static void a_key_loads_or_the_old_openssl_is_named(void **state)
{
	struct kdtls_config *config = make_config(NULL, NULL);
	size_t len;
	char *key = slurp(joined("server.pub encrypted.key"), &len);

	assert_int_equal(kdtls_config_set_password(config, "secret", NULL), 0);
	assert_int_equal(kdtls_config_add_raw_key_data(config, "key", key, len, &error),
			 KDTLS_HAVE_RAW_KEYS ? 0 : -1);
	if (!KDTLS_HAVE_RAW_KEYS)
		assert_error(&error, KDTLS_ERROR_USAGE, "OpenSSL 3.2");
	kdtls_config_free(config);
	free(key);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		/* These two come first, as they need no handshake. */
		cmocka_unit_test(bad_files_are_refused),
		cmocka_unit_test(a_key_loads_or_the_old_openssl_is_named),
		cmocka_unit_test(each_kind_of_key_works_at_both_ends),
		cmocka_unit_test(one_end_may_have_a_certificate),
		cmocka_unit_test(a_server_with_both_gives_each_client_its_kind),
		cmocka_unit_test(another_key_is_refused),
		cmocka_unit_test(a_ca_admits_no_raw_key_even_with_its_fingerprint),
		cmocka_unit_test(a_server_says_when_the_kinds_differ),
		cmocka_unit_test(a_server_with_a_raw_key_takes_pre_shared_keys_too),
		cmocka_unit_test(a_resumed_session_knows_both_keys),
		cmocka_unit_test(a_credential_is_checked_again),
	};

	return !!run_per_protocol(tests, KDTLS_HAVE_RAW_KEYS ? ARRAY_SIZE(tests) : 2);
}
