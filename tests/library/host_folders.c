// SPDX-License-Identifier: MIT
/* Folders of CAs, and files and folders of CRLs. */
#include "pair.h"

#define SAMPLE(name) "../samples/" name

static struct kdtls_error error;

static struct kdtls_config *with_folder(const char *name)
{
	struct kdtls_config *config = make_config(NULL, NULL);

	assert_done(kdtls_config_add_ca(config, pki(name, ""), &error), &error);
	return config;
}

static void every_ca_and_crl_in_a_folder_counts(void **state)
{
	static const char *const folders[] = { SAMPLE("bundled"), SAMPLE("renamed/") };

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		pair_configure(with_folder(folders[i]), make_config("server", NULL));
		pair_connect();
		pair_configure(with_folder(folders[i]), make_config("stranger", NULL));
		pair_connect();
		pair_configure(with_folder(folders[i]), make_config("revoked", NULL));
		pair_start("localhost");
		pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "is revoked");
	}
}

static void names_and_links_do_not_change_the_policy(void **state)
{
	pair_configure(with_folder(SAMPLE("bundled")), with_folder(SAMPLE("renamed")));
	assert_memory_equal(client.config->policy_digest, server.config->policy_digest,
			    KDTLS_DIGEST_LEN);
	assert_int_equal(sk_X509_CRL_num(client.config->crls), 1);
}

static void a_plain_copy_does_not_undo_trust_settings(void **state)
{
	pair_configure(with_folder(SAMPLE("restricted")), make_config("server", NULL));
	pair_start("localhost");
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "rejected");
}

static void a_folder_with_a_bad_entry_adds_nothing(void **state)
{
	static const char *const cases[][2] = {
		{ SAMPLE("empty"), "empty holds no file" },
		{ SAMPLE("conflicting"), "twice, with different trust settings" },
		{ SAMPLE("with-text"), "with-text/password holds no certificate" },
		{ SAMPLE("with-key"), "ca.key holds no certificate" },
		{ SAMPLE("with-pipe"), "pipe is not a regular file" },
		{ "roots-with-cut-crl", "damaged or cut short" },
		{ "roots-with-lost-crl", ".r0: No such file" },
		{ SAMPLE("server.pub"), "a public key on line 1" },
		{ SAMPLE("server.pub.der"), "a public key at byte offset 0" },
	};

	pair_configure(make_config(NULL, NULL), NULL);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(kdtls_config_add_ca(client.config, pki(cases[i][0], ""), &error),
				 -1);
		assert_int_equal(errno, error.errnum);
		assert_error(&error, KDTLS_ERROR_FILE, cases[i][1]);
	}
	assert_true(!client.config->cas && !client.config->crls);
}

static void crls_have_files_and_folders_of_their_own(void **state)
{
	static const char *const paths[] = { "ca.crl", "ca.crl.der", SAMPLE("crls") };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		pair_configure(make_config("revoked", "ca"), make_config("server", "ca"));
		assert_done(kdtls_config_add_crl(server.config, pki(paths[i], ""), &error), &error);
		pair_start("localhost");
		pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "is revoked");
	}
}

static void a_crl_file_never_adds_trust_and_is_never_ignored(void **state)
{
	static const char *const cases[][2] = {
		{ "ca-with-crl.pem", "has a certificate on line 1" },
		{ "ca.pem", "holds no CRL" },
		{ "delta.crl", "a delta CRL" },
		{ SAMPLE("empty"), "the CRL folder" },
	};

	pair_configure(make_config(NULL, NULL), NULL);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(kdtls_config_add_crl(client.config, pki(cases[i][0], ""), &error),
				 -1);
		assert_error(&error, KDTLS_ERROR_FILE, cases[i][1]);
	}
	assert_done(kdtls_config_add_crl(client.config, pki("ca", ".crl"), &error), &error);
	assert_int_equal(kdtls_config_check(client.config, DTLS_ROLE_CLIENT, &error), -1);
	assert_error(&error, KDTLS_ERROR_USAGE, "no effect without a CA");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_ca_and_crl_in_a_folder_counts),
		cmocka_unit_test(names_and_links_do_not_change_the_policy),
		cmocka_unit_test(a_plain_copy_does_not_undo_trust_settings),
		cmocka_unit_test(a_folder_with_a_bad_entry_adds_nothing),
		cmocka_unit_test(crls_have_files_and_folders_of_their_own),
		cmocka_unit_test(a_crl_file_never_adds_trust_and_is_never_ignored),
	};

	return !!cmocka_run_group_tests(tests, NULL, NULL);
}
