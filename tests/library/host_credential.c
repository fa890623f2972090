// SPDX-License-Identifier: MIT
/* Checking a peer again under another configuration. */
#include <openssl/x509v3.h>

#include "pair.h"
#include "wall_clock.h"

static struct kdtls_credential *credential;
static struct kdtls_error error;

static void take_credential(const struct end *end)
{
	kdtls_credential_free(credential);
	credential = kdtls_session_credential(end->session, &error);
	assert_done(credential ? 0 : -1, &error);
}

/* Keeps what the peer of @end proves, and frees all else. */
static void connect_and_keep(const struct end *end)
{
	pair_connect();
	take_credential(end);
	pair_configure(NULL, NULL);
}

/* This and the next free @config. */
static __s64 accepts(struct kdtls_config *config)
{
	__s64 expiry = -1;

	assert_done(kdtls_credential_check(credential, config, &expiry, &error), &error);
	kdtls_config_free(config);
	return expiry;
}

static void refuses(struct kdtls_config *config, const char *words)
{
	__s64 expiry = -1;

	assert_int_equal(kdtls_credential_check(credential, config, &expiry, &error), -1);
	assert_error(&error, KDTLS_ERROR_VERIFY, words);
	assert_int_equal(errno, error.errnum);
	assert_int_equal(expiry, -1);
	kdtls_config_free(config);
}

static struct kdtls_config *with_text(struct kdtls_config *config, enum kdtls_text_option option,
				      const char *value)
{
	set_text(config, option, value);
	return config;
}

static struct kdtls_config *insecure(struct kdtls_config *config)
{
	set_number(config, KDTLS_INSECURE_SKIP_VERIFY, 1);
	return config;
}

static struct kdtls_config *pinning(struct kdtls_config *config, const char *name)
{
	add_fingerprint(config, name);
	return config;
}

static struct kdtls_config *keyed(struct kdtls_config *config, const char *lines)
{
	assert_done(kdtls_config_add_psk_data(config, "keys", lines, strlen(lines), &error),
		    &error);
	return config;
}

static struct kdtls_config *only_keys(const char *lines)
{
	return keyed(make_config(NULL, NULL), lines);
}

static struct kdtls_config *usual(void)
{
	return make_config("server", "ca");
}

/* @checker trusts "ca", and its peer has the certificate @peer. */
static void meet(const struct end *checker, const char *peer)
{
	if (checker == &client)
		pair_configure(usual(), make_config(peer, NULL));
	else
		pair_configure(make_config(peer, "ca"), usual());
	connect_and_keep(checker);
}

static void new_cas_and_crls_apply(void **state)
{
	for (int i = 0; i < 2; i++) {
		meet(i ? &server : &client, "long");
		assert_int_equal(accepts(trusting("server", "ca.pem")), YEAR_2100);
		assert_int_equal(accepts(trusting("server", "ca.pem ca.crl middle.crl")),
				 YEAR_2094);
		refuses(trusting("server", "other-ca.pem"), "unknown CA");
		refuses(trusting("server", "ca.pem ca.crl middle-without-long.crl"),
			"(CN=long) is revoked");
		assert_int_equal(error.errnum, EKEYREVOKED);
		refuses(trusting("server", "ca.pem ca-without-middle.crl middle.crl"),
			"(CN=middle) is revoked");
		refuses(trusting("server", "ca.pem stale.crl middle.crl"), "out of date");
		refuses(trusting("server", "ca.pem ca.crl"), "is missing");
	}
}

static void a_newer_crl_extends_the_expiry(void **state)
{
	pair_configure(make_config("long", "ca"), trusting("server", "middle.pem middle.crl"));
	pair_connect();
	assert_int_equal(kdtls_session_expiry(server.session), YEAR_2094);
	take_credential(&server);
	assert_int_equal(kdtls_credential_not_after(credential), YEAR_2100);
	assert_int_equal(accepts(trusting("server", "middle.pem middle-renewed.crl")), YEAR_2095);
}

static void dates_and_purposes_are_checked(void **state)
{
	meet(&server, "client");
	wall_clock = YEAR_2100 + 1;
	refuses(usual(), "expired");
	assert_int_equal(error.errnum, EKEYEXPIRED);
	wall_clock = YEAR_2100 / 2;

	pair_configure(insecure(make_config("only-server", NULL)),
		       insecure(make_config("only-server", NULL)));
	pair_connect();
	take_credential(&client);
	assert_int_equal(accepts(usual()), YEAR_2100);
	take_credential(&server);
	refuses(usual(), "purpose");
}

static void fingerprints_and_insecure_mode_apply(void **state)
{
	for (int i = 0; i < 2; i++) {
		meet(i ? &server : &client, "server");
		assert_int_equal(accepts(pinning(make_config("server", NULL), "server")), 0);
		assert_int_equal(accepts(pinning(pinning(usual(), "self"), "server")), YEAR_2100);
		refuses(pinning(usual(), "self"), "another fingerprint");
		refuses(pinning(insecure(usual()), "self"), "another fingerprint");
		assert_int_equal(accepts(insecure(make_config("server", "other-ca"))), 0);
	}
	pair_configure(insecure(make_config(NULL, NULL)), make_config("self", NULL));
	connect_and_keep(&client);
	refuses(usual(), "self-signed");
	refuses(NULL, "self-signed");
}

static void the_peers_name_is_checked(void **state)
{
	meet(&client, "long");
	accepts(with_text(usual(), KDTLS_PEER_NAME, "host7.long.test"));
	refuses(with_text(usual(), KDTLS_PEER_NAME, "other.test"), "the name other.test");

	pair_configure(insecure(make_config(NULL, NULL)), make_config("second", NULL));
	connect_and_keep(&client);
	refuses(usual(), "the name localhost");

	pair_configure(make_config("client", "ca"),
		       with_text(usual(), KDTLS_PEER_NAME, "client.test"));
	connect_and_keep(&server);
	refuses(with_text(usual(), KDTLS_PEER_NAME, "other.test"), "the name other.test");
	assert_int_equal(accepts(make_config("server", NULL)), 0);
}

static void an_anonymous_client_passes_only_if_nothing_is_demanded(void **state)
{
	pair_configure_usual();
	connect_and_keep(&server);
	assert_null(kdtls_credential_name(credential, 0));
	assert_int_equal(kdtls_credential_not_after(credential), 0);
	assert_int_equal(accepts(make_config("rsa", NULL)), 0);
	accepts(insecure(usual()));
	refuses(usual(), "sent no certificate");
	refuses(pinning(make_config("server", NULL), "client"), "sent no certificate");
	refuses(keyed(make_config("server", NULL), "a:01020304"), "no pre-shared key");
	refuses(insecure(only_keys("a:01020304")), "no longer has a certificate");
}

static void a_key_must_stay_the_same(void **state)
{
	for (int i = 0; i < 2; i++) {
		pair_configure(only_keys("a:01020304"), only_keys("b:05060708\na:01020304"));
		connect_and_keep(i ? &server : &client);
		assert_null(kdtls_credential_name(credential, 0));
		assert_int_equal(accepts(keyed(usual(), "a:01020304\nc:05060708")), 0);
		refuses(only_keys("a:01020305"), "key of a has changed");
		refuses(only_keys("a:0102030400"), "key of a has changed");
		refuses(only_keys("b:01020304"), "key of a is no longer in use");
		refuses(usual(), "no longer in use");
		refuses(insecure(usual()), "no longer in use");
		/* A client offers only its first. */
		if (i)
			accepts(only_keys("b:05060708\na:01020304"));
		else
			refuses(only_keys("b:05060708\na:01020304"), "no longer in use");

		meet(i ? &server : &client, "server");
		refuses(keyed(make_config("server", NULL), "a:01020304"), "pre-shared key");
		accepts(keyed(usual(), "a:01020304"));
	}
}

static size_t give_key(void *arg, const struct kdtls_session *session, const char *identity,
		       unsigned char *key, size_t size)
{
	assert_fact(session, KDTLS_FACT_SERVER_NAME, "localhost");
	assert_string_equal(identity, "a");
	return strlen(strcpy((char *)key, arg));
}

static struct kdtls_config *looking_up(const char *key)
{
	struct kdtls_config *config = make_config(NULL, NULL);

	assert_done(kdtls_config_set_psk_lookup(config, give_key, (void *)key, &error), &error);
	return config;
}

static void a_callback_is_asked_again(void **state)
{
	char key[] = "1234";

	pair_configure(only_keys("a:31323334"), looking_up(key));
	pair_connect();
	key[0] = '0';
	take_credential(&server);
	accepts(looking_up("1234"));
	accepts(only_keys("a:31323334"));
	refuses(looking_up(key), "has changed");
	refuses(looking_up(""), "no longer in use");
}

static void the_connections_terms_must_still_be_allowed(void **state)
{
	bool is_1_3 = protocol == DTLS_PROTOCOL_1_3;
	const char *other = is_1_3 ? "TLS_AES_256_GCM_SHA384" :
				     "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384";
	struct kdtls_config *config;

	for (int i = 0; i < 2; i++) {
		pair_configure(with_text(usual(), KDTLS_ALPN, "two"),
			       with_text(usual(), KDTLS_ALPN, "one,two"));
		set_text(server.config, KDTLS_GROUPS, "P-256");
		connect_and_keep(i ? &server : &client);
		accepts(usual());
		accepts(with_text(usual(), KDTLS_ALPN, "three,two"));
		refuses(with_text(usual(), KDTLS_ALPN, "tw,twos"), "ALPN protocol two");
		accepts(with_text(usual(), KDTLS_GROUPS, "X25519,prime256v1"));
		refuses(with_text(usual(), KDTLS_GROUPS, "X25519,P-384"), "group secp256r1");
		refuses(with_text(usual(), KDTLS_CIPHERS, other), "AES_128_GCM_SHA256");
	}
	if (!is_1_3)
		return;
	config = usual();
	set_number(config, KDTLS_PROTOCOL, DTLS_PROTOCOL_1_2);
	refuses(config, "uses DTLS 1.3");
	meet(&server, "client");
	accepts(usual());
	refuses(with_text(usual(), KDTLS_GROUPS, "DEFAULT:-X25519MLKEM768"), "X25519MLKEM768");
}

static void a_resumed_or_unfinished_session_has_no_credential(void **state)
{
	struct kdtls_blob ticket;

	pair_configure(make_config("client", "ca"), usual());
	pair_connect();
	ticket = pair_copy_ticket();
	pair_start_with_ticket("localhost", ticket);
	free(ticket.data);
	assert_null(kdtls_session_credential(client.session, &error));
	assert_error(&error, KDTLS_ERROR_USAGE, "not established");
	pair_finish();
	for (int i = 0; i < 2; i++) {
		assert_null(kdtls_session_credential(i ? server.session : client.session, &error));
		assert_error(&error, KDTLS_ERROR_USAGE, "resumed");
		assert_int_equal(error.errnum, EOPNOTSUPP);
	}
	assert_null(kdtls_session_credential(NULL, NULL));
	assert_int_equal(kdtls_credential_check(NULL, server.config, NULL, &error), -1);
	assert_error(&error, KDTLS_ERROR_USAGE, "no credential");
	assert_null(kdtls_credential_name(NULL, 0));
}

/* OpenSSL's own matching is the reference. */
static void expect_names(const char *certificate, const char *expected)
{
	char all[256] = "", *end = all;
	const char *name;

	pair_configure(make_config(certificate, "ca"), usual());
	pair_connect();
	take_credential(&server);
	for (unsigned int i = 0; (name = kdtls_credential_name(credential, i)); i++) {
		assert_true(kdtls_session_peer_named(server.session, name));
		assert_int_equal(X509_check_host(SSL_get0_peer_certificate(server.session->ssl),
						 name, 0,
						 X509_CHECK_FLAG_NO_WILDCARDS |
							 X509_CHECK_FLAG_ALWAYS_CHECK_SUBJECT,
						 NULL),
				 1);
		end += sprintf(end, "[%s]", name);
	}
	assert_string_equal(all, expected);
}

static void the_names_are_those_that_match(void **state)
{
	static const char *const others[] = { "dot.test", ".sub.test",	 "a.sub.test",
					      "nul",	  "mixed.test.", "odd-names",
					      "" };

	expect_names("second", "[second.test][*.wild.test]");
	expect_names("wild-subject", "[*.wild.test]");
	expect_names("two-subjects", "[ann lee][bob]");
	expect_names("odd-names", "[mixed.test][dot.test.]");
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_false(kdtls_session_peer_named(server.session, others[i]));
	/* Older versions refuse this certificate altogether. */
	if (OPENSSL_VERSION_PREREQ(4, 1))
		expect_names("ann.outside.test", "");
}

static void a_name_that_is_now_excluded_is_not_kept(void **state)
{
	pair_configure(make_config("ann", "ca"), insecure(usual()));
	connect_and_keep(&server);
	assert_string_equal(kdtls_credential_name(credential, 0), "ann");
	refuses(usual(), "name constraints");
	meet(&server, "ann.inside.test");
	accepts(usual());
}

static void every_one_of_many_fingerprints_is_found(void **state)
{
	meet(&server, "client");
	for (int position = 0; position < 3; position++) {
		struct kdtls_config *config = make_config("server", NULL);
		char digits[65];

		for (int i = 0; i < 256; i++) {
			if (i == position * 127)
				add_fingerprint(config, "client");
			snprintf(digits, sizeof(digits), "%02x%062d", i * 77 % 256, 0);
			assert_done(kdtls_config_add_fingerprint(config, digits, &error), &error);
		}
		accepts(config);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(new_cas_and_crls_apply),
		cmocka_unit_test(a_newer_crl_extends_the_expiry),
		cmocka_unit_test(dates_and_purposes_are_checked),
		cmocka_unit_test(fingerprints_and_insecure_mode_apply),
		cmocka_unit_test(the_peers_name_is_checked),
		cmocka_unit_test(an_anonymous_client_passes_only_if_nothing_is_demanded),
		cmocka_unit_test(a_key_must_stay_the_same),
		cmocka_unit_test(a_callback_is_asked_again),
		cmocka_unit_test(the_connections_terms_must_still_be_allowed),
		cmocka_unit_test(a_resumed_or_unfinished_session_has_no_credential),
		cmocka_unit_test(the_names_are_those_that_match),
		cmocka_unit_test(a_name_that_is_now_excluded_is_not_kept),
		cmocka_unit_test(every_one_of_many_fingerprints_is_found),
	};

	return !!run_per_protocol(tests, ARRAY_SIZE(tests));
}
