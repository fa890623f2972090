// SPDX-License-Identifier: MIT
/* Files as people have them, and settings that are wrong. */
#include "pair.h"

static struct kdtls_error error;

static char *join(const char *first, const char *between, const char *second)
{
	char *a = slurp(pki(first, ""), NULL), *b = slurp(pki(second, ""), NULL), *both;

	/* Without the first one's last newline. */
	assert_true(asprintf(&both, "%.*s%s%s", (int)strlen(a) - 1, a, between, b) > 0);
	free(a);
	free(b);
	return both;
}

static void serve_with(const char *chain, const char *key, const char *subject)
{
	pair_configure(make_config(NULL, "ca"), make_config(NULL, NULL));
	assert_done(kdtls_config_add_certificate(server.config, chain, key, &error), &error);
	pair_connect();
	assert_fact(client.session, KDTLS_FACT_PEER_SUBJECT, subject);
}

static void content_can_come_from_memory(void **state)
{
	char *identity = join("long.key", "\n", "long.pem"), *ca = slurp(pki("ca", ".pem"), NULL);

	pair_configure(make_config(NULL, NULL), make_config(NULL, NULL));
	assert_int_equal(kdtls_config_add_ca_data(client.config, "half", ca, strlen(ca) / 2,
						  &error),
			 -1);
	assert_error(&error, KDTLS_ERROR_FILE,
		     "the CA data half has a certificate that is damaged");
	assert_int_equal(kdtls_config_add_psk_data(client.config, "none", NULL, 0, &error), -1);
	assert_error(&error, KDTLS_ERROR_USAGE, "needs a name, and a buffer");
	assert_done(kdtls_config_add_ca_data(client.config, "ca", ca, strlen(ca), &error), &error);
	assert_done(kdtls_config_add_certificate_data(server.config, "long", identity,
						      strlen(identity), &error),
		    &error);
	free(identity);
	free(ca);
	pair_connect();
	assert_fact(client.session, KDTLS_FACT_PEER_SUBJECT, "CN=long");

	pair_configure(make_config(NULL, NULL), make_config(NULL, NULL));
	assert_done(kdtls_config_add_psk_data(client.config, "a", "id:01020304ff", 11, &error),
		    &error);
	assert_done(kdtls_config_add_psk(server.config, "id", "\1\2\3\4", 4, &error), &error);
	pair_connect();
}

static void shared_cas_are_trusted_and_never_changed(void **state)
{
	struct kdtls_config *source = make_config(NULL, "ca");

	pair_configure(make_config(NULL, NULL), make_config("server", NULL));
	assert_done(kdtls_config_share_ca(client.config, source, &error), &error);
	assert_int_equal(kdtls_config_add_ca(client.config, pki("other-ca", ".pem"), &error), -1);
	assert_error(&error, KDTLS_ERROR_USAGE, "can have no others");
	pair_connect();

	pair_configure(make_config(NULL, NULL), make_config("stranger", NULL));
	assert_done(kdtls_config_share_ca(client.config, source, &error), &error);
	kdtls_config_free(source);
	pair_start("localhost");
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "unknown CA");
}

static void pem_in_every_dress(void **state)
{
	static const char *const dresses[][2] = {
		{ "", "\n" },	      { "", "\r\n" },
		{ "", "\r" },	      { "\xef\xbb\xbf", "\r\n" },
		{ "    ", "\n    " }, { "", " \t\n\n" },
		{ "", " " },	      { "Bag Attributes\n  name: -- caf\xe9 --\n", "\n" },
	};
	char *key_first = join("long.key", "\nand now the chain:\n", "long.pem");
	char *glued = join("long.pem", "", "long.key");

	for (size_t i = 0; i < ARRAY_SIZE(dresses); i++)
		serve_with(rewrite(key_first, dresses[i][0], dresses[i][1], false), NULL,
			   "CN=long");
	serve_with(rewrite(glued, "", "\n", false), NULL, "CN=long");
	serve_with(rewrite(glued, "", "\r\n", true), NULL, "CN=long");
	free(key_first);
	free(glued);
}

static void der_traditional_keys_and_reversed_chains(void **state)
{
	char *reversed = join("ca.pem", "\n", "server.pem");

	serve_with(pki("server", ".der"), pki("server", ".key.der"), "CN=server");
	serve_with(pki("rsa", ".pem"), pki("rsa-traditional", ".key"), "CN=rsa");
	serve_with(scratch_file(reversed, strlen(reversed)), pki("server", ".key"), "CN=server");
	free(reversed);
}

static void every_ca_in_a_file_counts(void **state)
{
	char *both = join("other-ca.pem", "\n\xef\xbb\xbf", "ca.pem");

	pair_configure(make_config(NULL, NULL), make_config("server", NULL));
	assert_done(kdtls_config_add_ca(client.config, scratch_file(both, strlen(both)), &error),
		    &error);
	pair_connect();

	/* One that is cut short is an error, and not just skipped. */
	pair_configure(make_config(NULL, NULL), NULL);
	assert_int_equal(kdtls_config_add_ca(client.config, scratch_file(both, strlen(both) - 99),
					     &error),
			 -1);
	assert_error(&error, KDTLS_ERROR_FILE, "damaged or cut short");
	free(both);
}

static void unusable_files_are_named_with_the_cause(void **state)
{
	/* The certificate, the key, the one at fault, and the cause. */
	static const char *const cases[][4] = {
		{ "server.pem", "missing.key", "missing.key", "No such file" },
		{ "server.pem", "", "pki/", "Is a directory" },
		{ "server.pem", "encrypted.key", "encrypted.key", "an encrypted key" },
		{ "rsa.pem", "encrypted-traditional.key", "traditional.key", "an encrypted key" },
		{ "server.pem", "encrypted.key.der", "encrypted.key.der", "an encrypted key" },
		{ "server.pem", "client.key", "client.key", "does not match the certificate in" },
		{ "server.pem", "rsa.key", "rsa.key", "does not match the certificate in" },
		{ "server.pem", "server.pem", "server.pem", "holds no private key" },
		{ "server.pem", "server.der", "server.der", "holds no private key" },
		{ "server.key", "server.pem", "server.key", "holds no certificate" },
		{ "made", "server.key", "made", "holds no certificate" },
		{ "server.p12", "server.p12", "server.p12", "is PKCS #12" },
		{ "server.pem", "dsa.key", "dsa.key", "a DSA or DH key" },
		{ "server.pem", "dh.key.der", "dh.key.der", "a DSA or DH key" },
		{ "server.pem", "huge.key", "huge.key", "too large" },
		{ "weak.pem", "weak.key", "weak.key", "weak key of 1024 bits" },
	};

	pair_configure(make_config(NULL, "ca"), make_config(NULL, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(kdtls_config_add_certificate(server.config, pki(cases[i][0], ""),
							      pki(cases[i][1], ""), &error),
				 -1);
		assert_int_equal(errno, error.errnum);
		assert_error(&error, KDTLS_ERROR_FILE, cases[i][2]);
		assert_error(&error, KDTLS_ERROR_FILE, cases[i][3]);
	}
	add_certificate(server.config, "server");
	pair_connect();
}

static void wrong_settings_are_refused(void **state)
{
	static const struct {
		enum kdtls_text_option option;
		const char *value;
		const char *words;
	} cases[] = {
		{ KDTLS_CIPHERS, "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA", "not a supported cipher" },
		{ KDTLS_CIPHERS, "TLS_AES_128_CCM_8_SHA256", "not a supported cipher" },
		{ KDTLS_CIPHERS, "TLS_PSK_WITH_AES_128_CCM:\33[2J", "'\\x1b[2J' is not" },
		{ KDTLS_GROUPS, "X25519:nonsense", "nonsense" },
		{ KDTLS_ALPN, "coap,,webrtc", "1 to 255" },
		{ KDTLS_SRTP_PROFILES, "SRTP_NONSENSE", "SRTP_NONSENSE" },
		{ KDTLS_PEER_NAME, "", "empty" },
		{ 99, "value", "no option 99" },
	};

	pair_configure_usual();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(kdtls_config_set_text(client.config, cases[i].option,
						       cases[i].value, &error),
				 -1);
		assert_error(&error, KDTLS_ERROR_USAGE, cases[i].words);
	}
	assert_int_equal(kdtls_config_set_number(client.config, KDTLS_TIMEOUT_MS, 0, &error), -1);
	assert_error(&error, KDTLS_ERROR_USAGE, "1 to 3600000");
	assert_int_equal(kdtls_config_add_fingerprint(client.config, "AB:CD", &error), -1);
	assert_error(&error, KDTLS_ERROR_USAGE, "too short");
	assert_int_equal(kdtls_config_add_ca(NULL, pki("ca", ".pem"), NULL), -1);
	pair_connect();
}

static void settings_that_cannot_work_are_refused_at_first_use(void **state)
{
	model_reset();
	pair_configure(make_config(NULL, "ca"), make_config("server", NULL));
	assert_null(kdtls_session_new(client.config, 0, DTLS_ROLE_SERVER, NULL, &error));
	assert_error(&error, KDTLS_ERROR_USAGE, "a server needs a certificate");
	assert_null(kdtls_session_new(server.config, 0, DTLS_ROLE_SERVER, "client.test", &error));
	assert_error(&error, KDTLS_ERROR_USAGE, "only against a CA");
	set_text(client.config, KDTLS_CIPHERS, "TLS_PSK_WITH_AES_128_CCM");
	assert_null(kdtls_session_new(client.config, 0, DTLS_ROLE_CLIENT, "localhost", &error));
	assert_error(&error, KDTLS_ERROR_USAGE, "PSK suites need a key");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pem_in_every_dress),
		cmocka_unit_test(der_traditional_keys_and_reversed_chains),
		cmocka_unit_test(every_ca_in_a_file_counts),
		cmocka_unit_test(unusable_files_are_named_with_the_cause),
		cmocka_unit_test(content_can_come_from_memory),
		cmocka_unit_test(shared_cas_are_trusted_and_never_changed),
		cmocka_unit_test(wrong_settings_are_refused),
		cmocka_unit_test(settings_that_cannot_work_are_refused_at_first_use),
	};

	return !!cmocka_run_group_tests(tests, NULL, NULL);
}
