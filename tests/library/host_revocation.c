// SPDX-License-Identifier: MIT
/* CRLs, at either end and by every way that they can come. */
#include "pair.h"

static struct kdtls_error error;

static struct kdtls_config *accepting_all(const char *self)
{
	struct kdtls_config *config = make_config(self, NULL);

	set_number(config, KDTLS_INSECURE_SKIP_VERIFY, 1);
	return config;
}

/* With NULL for @refusal, expects @checker to accept its peer. */
static void expect(const struct end *checker, const char *refusal)
{
	const struct end *other = checker == &client ? &server : &client;

	pair_start("localhost");
	if (!refusal) {
		pair_finish();
		return;
	}
	pair_expect_failure(checker, KDTLS_ERROR_VERIFY, refusal);
	if (strstr(checker->error.text, "is revoked")) {
		assert_int_equal(checker->error.errnum, EKEYREVOKED);
		assert_error(&other->error, KDTLS_ERROR_ALERT, "is revoked");
	} else {
		/* The peer is not told that its own certificate has expired. */
		assert_error(&other->error, KDTLS_ERROR_ALERT, "see its log");
	}
}

/* Each end in turn trusts @files, and meets a peer with the certificate @peer. */
static void check(const char *files, const char *peer, const char *refusal)
{
	pair_configure(trusting(NULL, files), make_config(peer, NULL));
	expect(&client, refusal);
	pair_configure(accepting_all(peer), trusting("server", files));
	expect(&server, refusal);
}

static void a_revoked_peer_is_refused(void **state)
{
	check("ca.pem ca.crl", "server", NULL);
	check("ca.pem ca.crl", "revoked",
	      "certificate (CN=revoked) is revoked by the CRL of CN=ca");
	check("ca.crl.der ca.der", "revoked", "is revoked");
	check("ca.pem ca.crl.der", "revoked", "is revoked");
	check("ca.pem part.crl stale.crl ca.crl", "revoked", "is revoked");
	check("self.pem self.crl", "self", "is revoked");
}

static void the_whole_chain_is_checked(void **state)
{
	check("ca.pem ca.crl middle.crl", "long", NULL);
	check("ca.pem ca.crl middle-without-long.crl", "long", "(CN=long) is revoked");
	check("ca.pem ca-without-middle.crl middle.crl", "long", "(CN=middle) is revoked");
	assert_error(&server.error, KDTLS_ERROR_VERIFY, "an issuer of the client's certificate");
	check("ca.pem ca-without-middle.crl", "long", "(CN=middle) is revoked");
}

static void an_anchor_needs_no_crl_but_obeys_one(void **state)
{
	check("middle.pem middle.crl", "long", NULL);
	check("ca.pem middle.pem middle.crl", "long", NULL);
	check("ca.pem middle.pem middle.crl ca-without-middle.crl", "long", "is revoked");
	check("ca.pem middle.pem middle.crl stale.crl", "long", "out of date");
	check("ca.pem revoked.pem ca.crl", "revoked", "is revoked");
}

static void a_crl_outside_its_dates_fails_closed(void **state)
{
	check("ca.pem stale.crl", "server",
	      "CRL of CN=ca is out of date since Jan  1 00:00:00 2021");
	assert_int_equal(server.error.errnum, EKEYEXPIRED);
	check("ca.pem early.crl", "server", "CRL of CN=ca is not valid until Jan  1 00:00:00 2090");
	check("ca.pem stale.crl ca.crl early.crl", "server", NULL);
}

static void a_crl_that_cannot_be_checked_fails_closed(void **state)
{
	check("ca.pem namesake.crl", "server", "has a signature that is not that CA's");
	check("ca.pem ca.crl namesake.crl", "server", "has a signature that is not that CA's");
	check("ca.pem other-ca.crl", "server", "CRL of CN=other-ca was not signed by any CA");
	check("middle.pem middle.crl ca.crl", "long", "CRL of CN=ca was not signed by any CA");
	check("ca.pem ca.crl", "long", "CRL of CN=middle is missing");
	check("ca.pem middle.crl", "long", "CRL of CN=ca is missing");
	check("ca.pem part.crl", "server", "is for other certificates");
}

static void a_crl_binds_only_what_it_covers(void **state)
{
	check("ca.pem other-ca.pem ca.crl", "stranger", NULL);
	check("ca.pem namesake.pem namesake.crl ca.crl", "server", NULL);
	check("ca.pem part.crl", "in-part", NULL);
	check("ca.pem self.pem ca.crl", "self", NULL);
}

static void crls_travel_with_their_cas(void **state)
{
	struct kdtls_config *source = trusting(NULL, "ca.crl");
	char payload[4096];
	int len;

	assert_done(kdtls_config_add_ca(source, pki("ca", ".pem"), &error), &error);
	len = kdtls_config_key_payload(source, DTLS_TRUST, payload, sizeof(payload), &error);
	assert_done(len, &error);
	pair_configure(make_config("revoked", "ca"), make_config("server", NULL));
	assert_done(kdtls_config_add_ca_data(server.config, "key", payload, len, &error), &error);
	expect(&server, "is revoked");

	pair_configure(make_config(NULL, NULL), make_config("revoked", NULL));
	assert_done(kdtls_config_share_ca(client.config, source, &error), &error);
	kdtls_config_free(source);
	expect(&client, "is revoked");
}

static void check_roots(const char *variable, const char *path, const char *peer,
			const char *refusal)
{
	setenv(variable, path, 1);
	pair_configure(NULL, make_config(peer, NULL));
	expect(&client, refusal);
	unsetenv(variable);
}

static void the_systems_roots_can_have_crls(void **state)
{
	check_roots("SSL_CERT_FILE", pki("ca-with-crl", ".pem"), "server", NULL);
	check_roots("SSL_CERT_FILE", pki("ca-with-crl", ".pem"), "revoked", "is revoked");
	check_roots("SSL_CERT_FILE", joined("ca.pem stale.crl"), "server", "out of date");
	check_roots("SSL_CERT_FILE", joined("ca.pem ca.crl delta.crl"), "server", "a delta CRL");
	check_roots("SSL_CERT_DIR", pki("roots-with-crl", ""), "revoked", "is revoked");
	check_roots("SSL_CERT_DIR", pki("roots-with-crl", ""), "stranger", NULL);
}

static void no_crl_among_the_systems_roots_is_skipped(void **state)
{
	check_roots("SSL_CERT_FILE", joined("ca.pem ca.crl.der"), "revoked", "is revoked");
	check_roots("SSL_CERT_FILE", joined("ca.pem other-ca.crl"), "server", NULL);

	setenv("SSL_CERT_FILE", joined("ca.pem roots-with-cut-crl/ca.crl"), 1);
	assert_null(kdtls_session_new(NULL, CLIENT_FD, DTLS_ROLE_CLIENT, "localhost", &error));
	unsetenv("SSL_CERT_FILE");
	assert_error(&error, KDTLS_ERROR_FILE, "a CRL that is damaged or cut short on line");

	setenv("SSL_CERT_DIR", pki("none:" PKI "/roots-with-cut-crl", ""), 1);
	pair_start("localhost");
	pair_expect_failure(&client, KDTLS_ERROR_FILE, ".r0 has a CRL that is damaged");
	setenv("SSL_CERT_DIR", pki("roots-with-lost-crl", ""), 1);
	pair_start("localhost");
	pair_expect_failure(&client, KDTLS_ERROR_FILE, ".r0");
	unsetenv("SSL_CERT_DIR");
}

static void a_crl_without_effect_is_refused(void **state)
{
	pair_configure(trusting(NULL, "ca.crl"), trusting("server", "ca.pem ca.crl"));
	model_reset();
	add_fingerprint(client.config, "server");
	assert_null(kdtls_session_new(client.config, 0, DTLS_ROLE_CLIENT, "localhost", &error));
	assert_error(&error, KDTLS_ERROR_USAGE, "no effect without a CA");
	set_number(server.config, KDTLS_INSECURE_SKIP_VERIFY, 1);
	assert_null(kdtls_session_new(server.config, 0, DTLS_ROLE_SERVER, NULL, &error));
	assert_error(&error, KDTLS_ERROR_USAGE, "no effect if peers are not verified");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_revoked_peer_is_refused),
		cmocka_unit_test(the_whole_chain_is_checked),
		cmocka_unit_test(an_anchor_needs_no_crl_but_obeys_one),
		cmocka_unit_test(a_crl_outside_its_dates_fails_closed),
		cmocka_unit_test(a_crl_that_cannot_be_checked_fails_closed),
		cmocka_unit_test(a_crl_binds_only_what_it_covers),
		cmocka_unit_test(crls_travel_with_their_cas),
		cmocka_unit_test(the_systems_roots_can_have_crls),
		cmocka_unit_test(no_crl_among_the_systems_roots_is_skipped),
		cmocka_unit_test(a_crl_without_effect_is_refused),
	};

	return !!run_per_protocol(tests, ARRAY_SIZE(tests));
}
