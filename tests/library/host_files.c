// SPDX-License-Identifier: MIT
/* Certificate and key files in the forms that users have, and invalid settings. */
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

static void pem_in_every_layout(void **state)
{
	static const char *const layouts[][2] = {
		{ "", "\n" },	      { "", "\r\n" },
		{ "", "\r" },	      { "\xef\xbb\xbf", "\r\n" },
		{ "    ", "\n    " }, { "", " \t\n\n" },
		{ "", " " },	      { "Bag Attributes\n  name: -- caf\xe9 --\n", "\n" },
	};
	char *key_first = join("long.key", "\nand now the chain:\n", "long.pem");
	char *glued = join("long.pem", "", "long.key");
	size_t len = strlen(glued);
	char *padded = memcpy(calloc(1, len + 8), glued, len);

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		serve_with(rewrite(key_first, layouts[i][0], layouts[i][1], false), NULL,
			   "CN=long");
	serve_with(rewrite(glued, "", "\n", false), NULL, "CN=long");
	serve_with(rewrite(glued, "# 10\x80 a year, \033[1mpaid\033[0m\n\032", "\n", false), NULL,
		   "CN=long");
	serve_with(scratch_file(padded, len + 8), NULL, "CN=long");
	free(padded);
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

static void pem_and_der_can_be_mixed(void **state)
{
	static const char *const cas[] = {
		"other-ca.pem ca.der",
		"ca.der other-ca.pem",
		"server.der ca.pem",
		"server.der +\r\n ca.der +\n",
		"server.der +note\n ca.pem +end",
		"ca.pem ca.der ca.pem",
	};

	for (size_t i = 0; i < ARRAY_SIZE(cas); i++) {
		pair_configure(make_config(NULL, NULL), make_config("long", NULL));
		assert_done(kdtls_config_add_ca(client.config, joined(cas[i]), &error), &error);
		pair_connect();
	}
	serve_with(joined("server.key.der server.der"), NULL, "CN=server");
	serve_with(joined("P-256.params server.key server.pem ca.der"), NULL, "CN=server");
	assert_non_null(kdtls_session_certificate(client.session, 1, NULL));
}

static void what_is_repeated_is_sent_once(void **state)
{
	const char *both = joined("long.pem long.key long.pem middle.pem");

	serve_with(both, pki("long", ".key"), "CN=long");
	assert_non_null(kdtls_session_certificate(client.session, 1, NULL));
	assert_null(kdtls_session_certificate(client.session, 2, NULL));
	serve_with(pki("long", ".pem"), both, "CN=long");
}

/* The error names @thing at the place where the files in @before end, and repeats no base64. */
static void assert_refused_after(const char *before, const char *thing)
{
	size_t len, line = 1;
	char *data = slurp(joined(before), &len), *words;

	for (size_t i = 0; i < len; i++)
		line += data[i] == '\n';
	assert_true(asprintf(&words, "%s %zu;", thing, strstr(thing, "on line") ? line : len) > 0);
	assert_error(&error, KDTLS_ERROR_FILE, words);
	assert_null(strstr(error.text, "MI"));
	free(words);
	free(data);
}

enum place {
	CA_FILE,
	CHAIN_FILE,
	KEY_FILE,
	ONE_FILE
};

static int add_as(enum place place, const char *path)
{
	if (place == CA_FILE)
		return kdtls_config_add_ca(server.config, path, &error);
	return kdtls_config_add_certificate(server.config,
					    place == KEY_FILE ? pki("server", ".pem") : path,
					    place == CHAIN_FILE ? pki("server", ".key") : path,
					    &error);
}

static void what_is_not_used_is_refused_by_position(void **state)
{
	static const struct {
		enum place place;
		const char *good, *bad, *thing;
	} cases[] = {
		{ CA_FILE, "ca.pem", "ca.key", "a private key on line" },
		{ CA_FILE, "ca.pem", "server.key.der", "a private key at byte offset" },
		{ CA_FILE, "ca.pem", "server.csr", "kind 'CERTIFICATE REQUEST' on line" },
		{ CA_FILE, "ca.pem", "server.p12", "a private key at byte offset" },
		{ CA_FILE, "ca.pem", "+\1", "binary data that is not DER at byte offset" },
		{ CA_FILE, "ca.pem", "+0\x82\1\1", "damaged or cut short at byte offset" },
		{ CA_FILE, "ca.der", "+end", "stray bytes at byte offset" },
		{ CA_FILE, "ca.pem", "delta.crl", "a delta CRL on line" },
		{ CA_FILE, "ca.pem", "indirect.crl", "an indirect CRL on line" },
		{ CA_FILE, "ca.pem", "unknown.crl", "unknown critical extension on line" },
		{ CHAIN_FILE, "server.pem", "ca.crl", "a CRL on line" },
		{ CHAIN_FILE, "server.pem", "ca.crl.der", "a CRL at byte offset" },
		{ CHAIN_FILE, "server.pem", "client.pem", "that is no issuer on line" },
		{ CHAIN_FILE, "server.pem", "client.key", "other than the key file's on line" },
		{ KEY_FILE, "server.key", "ca.crl", "a CRL on line" },
		{ KEY_FILE, "server.key", "ca.pem", "a certificate on line" },
		{ KEY_FILE, "server.key", "P-384.params", "not the key's on line" },
		{ KEY_FILE, "server.key", "client.key", "a second private key on line" },
		{ KEY_FILE, "server.key.der", "server.key.der",
		  "second private key at byte offset" },
		{ KEY_FILE, "server.key.der", "+end", "stray bytes at byte offset" },
		{ ONE_FILE, "server.pem server.key", "server.key.der",
		  "private key at byte offset" },
	};
	char names[64];

	pair_configure(NULL, make_config(NULL, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		snprintf(names, sizeof(names), "%s %s", cases[i].good, cases[i].bad);
		assert_int_equal(add_as(cases[i].place, joined(names)), -1);
		assert_refused_after(cases[i].good, cases[i].thing);
	}
	assert_true(!server.config->cas && !server.config->crls && !server.config->keypair_count);
}

/* Whichever end of the last object is lost, and however much of it. */
static void assert_every_cut_is_refused(const char *last, size_t slack)
{
	size_t first_len, len;
	char names[64], *data;

	free(slurp(pki("ca", ".pem"), &first_len));
	snprintf(names, sizeof(names), "ca.pem %s", last);
	data = slurp(joined(names), &len);
	for (size_t cut = first_len + slack; cut < len - slack; cut++) {
		assert_int_equal(add_as(CA_FILE, scratch_file(data, cut)), -1);
		assert_error(&error, KDTLS_ERROR_FILE, "damaged or cut short");
	}
	for (; len > first_len + 40; len--) {
		memmove(data + first_len, data + first_len + 1, len - first_len);
		assert_int_equal(add_as(CA_FILE, scratch_file(data, len - 1)), -1);
	}
	free(data);
}

static void a_truncated_object_is_never_skipped(void **state)
{
	pair_configure(NULL, make_config(NULL, NULL));
	/* Only the outer dashes can be lost without losing data. */
	assert_every_cut_is_refused("ca.crl", strlen("-----\n"));
	assert_every_cut_is_refused("server.der", 2);
}

static void nothing_hides_in_or_after_a_block(void **state)
{
	char *text = slurp(pki("ca", ".pem"), NULL), *end = strstr(text, "-----END"), *changed;
	static const char *const additions[] = { "AAAA\n", "-\nAAAA\n" };
	size_t len;
	FILE *file;

	pair_configure(NULL, make_config(NULL, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(additions); i++) {
		len = asprintf(&changed, "%.*s%s%s", (int)(end - text), text, additions[i], end);
		assert_int_equal(add_as(CA_FILE, scratch_file(changed, len)), -1);
		assert_error(&error, KDTLS_ERROR_FILE, "damaged or cut short on line 1;");
		free(changed);
	}

	changed = (char *)rewrite(text, "", "\n", true);
	file = fopen(changed, "a");
	fprintf(file, "%s%s", text, strlen(text) % 2 ? "\n" : "");
	fclose(file);
	assert_int_equal(add_as(CA_FILE, changed), -1);
	assert_error(&error, KDTLS_ERROR_FILE, "not valid UTF-16");

	assert_done(add_as(CA_FILE, scratch_file(text, strlen(text) + 1)), &error);
	free(text);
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
		{ KDTLS_CIPHERS, "ECDHE-RSA-AES128-SHA", "cipher suite; give names" },
		{ KDTLS_CIPHERS, "HIGH", "keywords and operators are not read" },
		{ KDTLS_CIPHERS, "PSK-AES128-CCM:!aNULL", "keywords and operators" },
		{ KDTLS_CIPHERS, "-PSK-AES128-CCM", "keywords and operators" },
		{ KDTLS_CIPHERS, "PSK-AES128-CCM@SECLEVEL=0", "keywords and operators" },
		{ KDTLS_GROUPS, "X25519:nonsense", "nonsense" },
		{ KDTLS_GROUPS, "?nonsense,X25519", "nonsense" },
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

static void each_listed_suite_goes_by_both_names(void **state)
{
	const struct kdtls_suite *suite;
	unsigned int count, defaults = 0;

	pair_configure(make_config(NULL, NULL), make_config(NULL, NULL));
	for (count = 0; (suite = kdtls_suite_at(count)); count++) {
		assert_string_equal(suite->openssl_name, OPENSSL_cipher_name(suite->name));
		assert_string_equal(kdtls_suite_name(suite->number), suite->name);
		assert_int_equal(suite->protocol == DTLS_PROTOCOL_1_3, suite->number >> 8 == 0x13);
		set_text(client.config, KDTLS_CIPHERS, suite->openssl_name);
		assert_int_equal(client.config->suites.count, 1);
		assert_string_equal(client.config->suites.suites[0]->name, suite->name);
		if (suite->is_default)
			assert_string_equal(server.config->suites.suites[defaults++]->name,
					    suite->name);
	}
	assert_int_equal(defaults, server.config->suites.count);
	assert_true(count > defaults);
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
		cmocka_unit_test(pem_in_every_layout),
		cmocka_unit_test(der_traditional_keys_and_reversed_chains),
		cmocka_unit_test(every_ca_in_a_file_counts),
		cmocka_unit_test(unusable_files_are_named_with_the_cause),
		cmocka_unit_test(pem_and_der_can_be_mixed),
		cmocka_unit_test(what_is_repeated_is_sent_once),
		cmocka_unit_test(what_is_not_used_is_refused_by_position),
		cmocka_unit_test(a_truncated_object_is_never_skipped),
		cmocka_unit_test(nothing_hides_in_or_after_a_block),
		cmocka_unit_test(content_can_come_from_memory),
		cmocka_unit_test(shared_cas_are_trusted_and_never_changed),
		cmocka_unit_test(wrong_settings_are_refused),
		cmocka_unit_test(each_listed_suite_goes_by_both_names),
		cmocka_unit_test(settings_that_cannot_work_are_refused_at_first_use),
	};

	return !!cmocka_run_group_tests(tests, NULL, NULL);
}
