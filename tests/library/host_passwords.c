// SPDX-License-Identifier: MIT
/* Encrypted keys and PKCS #12. */
#include <openssl/pkcs12.h>

#include "pair.h"

#define SAMPLE(name) "../samples/" name

static struct kdtls_error error;

static int add(const char *chain, const char *key, const char *password)
{
	pair_configure(make_config(NULL, "ca"), make_config(NULL, NULL));
	assert_done(kdtls_config_set_password(server.config, password, &error), &error);
	return kdtls_config_add_certificate(server.config, chain, key, &error);
}

static void assert_serves(const char *chain, const char *key, const char *password)
{
	assert_done(add(chain, key, password), &error);
	pair_connect();
}

static void assert_refused(const char *chain, const char *key, const char *password,
			   const char *words)
{
	assert_int_equal(add(chain, key, password), -1);
	assert_error(&error, KDTLS_ERROR_FILE, words);
	assert_null(strstr(error.text, "secret"));
}

/* Each certificate with its key */
static const char *const encrypted[][2] = {
	{ "server.pem", "encrypted.key" },
	{ "server.pem", "encrypted.key.der" },
	{ "rsa.pem", "encrypted-traditional.key" },
	{ "server.pem", SAMPLE("scrypt.key") },
	{ "server.pem", SAMPLE("3des.key") },
	{ "server.pem", SAMPLE("3des-traditional.key") },
	{ SAMPLE("modern.p12"), SAMPLE("modern.p12") },
	{ SAMPLE("3des.p12"), SAMPLE("3des.p12") },
	{ SAMPLE("no-mac.p12"), SAMPLE("no-mac.p12") },
	{ SAMPLE("plain.p12"), SAMPLE("plain.p12") },
};

static void each_format_tells_its_three_failures_apart(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(encrypted); i++) {
		const char *chain = encrypted[i][0], *key = encrypted[i][1];
		size_t len;
		char *data = slurp(pki(key, ""), &len);
		const char *cut = scratch_file(data, len - 50);

		free(data);
		assert_serves(pki(chain, ""), pki(key, ""), "secret");
		assert_refused(pki(chain, ""), pki(key, ""), NULL, "needs a password");
		assert_refused(pki(chain, ""), pki(key, ""), "wrong", "password does not open");
		assert_refused(pki("server", ".pem"), cut, "secret", "damaged or cut short");
	}
}

/* Some of these give valid padding by chance. */
static void no_wrong_password_is_blamed_on_the_file(void **state)
{
	pair_configure(NULL, make_config(NULL, NULL));
	for (int i = 0; i < 1000; i++) {
		char password[16];

		snprintf(password, sizeof(password), "%d", i);
		kdtls_config_set_password(server.config, password, NULL);
		assert_int_equal(kdtls_config_add_certificate(server.config,
							      pki(SAMPLE("3des-traditional"),
								  ".key"),
							      NULL, &error),
				 -1);
		assert_error(&error, KDTLS_ERROR_FILE, "password does not open");
	}
}

static void lost_bytes_are_not_blamed_on_the_password(void **state)
{
	static const char *const keys[] = { "encrypted.key", "encrypted-traditional.key" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		size_t len;
		char *text = slurp(pki(keys[i], ""), &len),
		     *line = strchr(text + len / 2, '\n') + 1;

		memmove(line, line + 4, strlen(line + 4) + 1);
		assert_refused(pki("rsa", ".pem"), scratch_file(text, len - 4), "secret",
			       "damaged");
		free(text);
	}
}

static void headers_may_have_any_layout(void **state)
{
	static const char *const newlines[] = { "\r\n", "\r", "\n    ", " " };
	char *text = slurp(pki("encrypted-traditional", ".key"), NULL);

	for (size_t i = 0; i < ARRAY_SIZE(newlines); i++)
		assert_serves(pki("rsa", ".pem"), rewrite(text, "", newlines[i], !i), "secret");
	free(text);
}

static void pkcs12_brings_its_chain_and_takes_any_password(void **state)
{
	assert_serves(pki(SAMPLE("empty"), ".p12"), NULL, NULL);
	assert_non_null(kdtls_session_certificate(client.session, 1, NULL));
	assert_serves(pki(SAMPLE("empty"), ".p12"), NULL, "meant for another file");
	assert_serves(pki(SAMPLE("accented"), ".p12"), NULL, " s\303\251cr\303\250t ");
}

static void an_obsolete_cipher_is_named(void **state)
{
	assert_refused(pki(SAMPLE("rc2"), ".p12"), NULL, "secret", "40BitRC2-CBC");
	assert_refused(pki(SAMPLE("rc2"), ".p12"), NULL, "wrong", "password does not open");
	assert_refused(pki("server", ".pem"), pki(SAMPLE("des"), ".key"), "secret", "MD5AndDES");
	assert_refused(pki("server", ".pem"), pki(SAMPLE("des-traditional"), ".key"), "secret",
		       "cipher (DES-CBC)");
}

static void a_decrypted_key_is_checked_as_any_other(void **state)
{
	assert_refused(pki("server", ".pem"), pki(SAMPLE("dsa"), ".key"), "secret", "a DSA or DH");
	assert_refused(joined("server.key " SAMPLE("modern.p12")), NULL, "secret",
		       "a second private key");
}

/* Takes @bag, and returns a file of which it is the only content. */
static const char *wrap(PKCS12_SAFEBAG *bag)
{
	struct stack_st_PKCS12_SAFEBAG *bags = sk_PKCS12_SAFEBAG_new_null();
	struct stack_st_PKCS7 *safes = NULL;
	const char *path;
	PKCS12 *container;
	u8 *der = NULL;
	int len;

	assert_int_equal(sk_PKCS12_SAFEBAG_push(bags, bag), 1);
	assert_true(PKCS12_add_safe(&safes, bags, -1, 0, NULL));
	container = PKCS12_add_safes(safes, 0);
	len = i2d_PKCS12(container, &der);
	path = scratch_file(der, len);
	OPENSSL_free(der);
	PKCS12_free(container);
	sk_PKCS7_pop_free(safes, PKCS7_free);
	sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free);
	return path;
}

static void no_part_of_pkcs12_is_skipped(void **state)
{
	size_t len;
	char *der = slurp(pki("ca.crl", ".der"), &len);
	X509_CRL *crl = d2i_X509_CRL(NULL, &(const u8 *){ (u8 *)der }, len);

	pair_configure(make_config(NULL, NULL), make_config("revoked", NULL));
	kdtls_config_set_password(client.config, "secret", NULL);
	assert_done(kdtls_config_add_ca(client.config, pki(SAMPLE("ca"), ".p12"), &error), &error);
	assert_done(kdtls_config_add_crl(client.config, wrap(PKCS12_SAFEBAG_create_crl(crl)),
					 &error),
		    &error);
	pair_start("localhost");
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "is revoked");
	assert_refused(wrap(PKCS12_SAFEBAG_create_secret(NID_pkcs7_data, V_ASN1_OCTET_STRING,
							 (u8 *)"x", 1)),
		       NULL, NULL, "a part that is no certificate");
	X509_CRL_free(crl);
	free(der);
}

/* Only a derivation could find that the empty password opens it. */
static void data_gets_no_derivation_without_a_password(void **state)
{
	size_t len;
	char *data = slurp(pki(SAMPLE("empty"), ".p12"), &len);

	pair_configure(make_config(NULL, "ca"), make_config(NULL, NULL));
	kdtls_config_set_password(server.config, "", NULL);
	kdtls_config_set_password(server.config, NULL, NULL);
	assert_int_equal(kdtls_config_add_certificate_data(server.config, "k", data, len, &error),
			 -1);
	assert_error(&error, KDTLS_ERROR_FILE, "needs a password");
	assert_int_equal(kdtls_config_add_ca_data(server.config, "k", data, len, &error), -1);
	assert_error(&error, KDTLS_ERROR_FILE, "needs a password");
	kdtls_config_set_password(server.config, "", NULL);
	assert_done(kdtls_config_add_certificate_data(server.config, "k", data, len, &error),
		    &error);
	pair_connect();
	free(data);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_format_tells_its_three_failures_apart),
		cmocka_unit_test(no_wrong_password_is_blamed_on_the_file),
		cmocka_unit_test(lost_bytes_are_not_blamed_on_the_password),
		cmocka_unit_test(headers_may_have_any_layout),
		cmocka_unit_test(pkcs12_brings_its_chain_and_takes_any_password),
		cmocka_unit_test(an_obsolete_cipher_is_named),
		cmocka_unit_test(a_decrypted_key_is_checked_as_any_other),
		cmocka_unit_test(no_part_of_pkcs12_is_skipped),
		cmocka_unit_test(data_gets_no_derivation_without_a_password),
	};

	return !!cmocka_run_group_tests(tests, NULL, NULL);
}
