// SPDX-License-Identifier: MIT
/* Ticket keys that several servers share. Each server here has a configuration of its own. */
#include "pair.h"
#include "wall_clock.h"

#define OLD "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f\n"
#define NEW "f00102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F\n"
#define V1 "version 1\n"
#define HOUR 3600

static struct kdtls_error error;

static int set_keys(struct kdtls_config *config, const char *text)
{
	return kdtls_config_set_ticket_keys(config, scratch_file(text, strlen(text)), &error);
}

static struct kdtls_config *keyed(struct kdtls_config *config, const char *text)
{
	assert_done(set_keys(config, text), &error);
	return config;
}

static struct kdtls_config *twin(const char *text)
{
	return keyed(make_config("server", "ca"), text);
}

static void connect_to(struct kdtls_config *config)
{
	pair_configure(make_config("revoked", "ca"), config);
	pair_connect();
}

/* Offers the last connection's ticket to a server with @config. */
static void start_at(struct kdtls_config *config)
{
	struct kdtls_blob ticket = pair_copy_ticket();

	kdtls_config_free(server.config);
	server.config = config;
	pair_start_with_ticket("localhost", ticket);
	free(ticket.data);
}

static bool resumes_at(struct kdtls_config *config)
{
	start_at(config);
	pair_finish();
	return kdtls_session_resumed(server.session);
}

static void twins_resume_each_others_clients(void **state)
{
	connect_to(twin(V1 OLD));
	assert_true(resumes_at(twin(V1 OLD)));
	assert_fact(server.session, KDTLS_FACT_PEER_SUBJECT, "CN=revoked");
	assert_false(resumes_at(twin(V1 NEW)));
	assert_false(resumes_at(make_config("server", "ca")));
}

static void the_first_key_encrypts_and_all_decrypt(void **state)
{
	connect_to(twin(V1 OLD NEW));
	assert_true(resumes_at(twin(V1 OLD)));
	assert_true(resumes_at(twin(V1 NEW OLD)));
	connect_to(twin(V1 NEW OLD));
	assert_true(resumes_at(twin(V1 NEW)));
	assert_false(resumes_at(twin(V1 OLD)));
}

static void clocks_may_differ_but_tickets_expire(void **state)
{
	static const int steps[] = { -HOUR, -1, 1, HOUR, 3 * HOUR };

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		connect_to(twin(V1 OLD));
		start_at(twin(V1 OLD));
		wall_clock += steps[i];
		pair_finish();
		assert_int_equal(kdtls_session_resumed(server.session), steps[i] <= HOUR);
	}
}

static void a_stricter_twin_checks_the_client_again(void **state)
{
	static const char *const cases[][2] = {
		{ "ca.pem ca.crl", "is revoked" },
		{ "other-ca.pem", "unknown CA" },
		{ "../samples/rejected.pem", "rejected" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		connect_to(twin(V1 OLD));
		start_at(keyed(trusting("server", cases[i][0]), V1 OLD));
		pair_expect_failure(&server, KDTLS_ERROR_VERIFY, cases[i][1]);
	}
}

static size_t know_no_key(void *arg, const struct kdtls_session *session, const char *identity,
			  unsigned char *key, size_t size)
{
	return 0;
}

static void a_twin_with_other_hooks_or_groups_does_not_resume(void **state)
{
	for (int i = 0; i < 3; i++) {
		struct kdtls_config *configs[] = { twin(V1 OLD), twin(V1 OLD) };

		/* With one suite, the hooks do not change the list. */
		for (size_t j = 0; j < ARRAY_SIZE(configs); j++)
			set_text(configs[j], KDTLS_CIPHERS,
				 "TLS_AES_128_GCM_SHA256:ECDHE-ECDSA-AES128-GCM-SHA256");
		if (i == 1)
			kdtls_config_set_psk_lookup(configs[1], know_no_key, NULL, NULL);
		else if (i == 2)
			set_text(configs[1], KDTLS_GROUPS, "X25519:P-256");
		connect_to(configs[0]);
		assert_int_equal(resumes_at(configs[1]), !i);
	}
}

static struct kdtls_config *tenant(const char *name)
{
	struct kdtls_config *source = twin(V1 OLD), *config = make_config("server", "ca");

	assert_int_equal(kdtls_config_share_ticket_keys(source, config, name, &error), -1);
	assert_error(&error, KDTLS_ERROR_USAGE, "a configuration that has some");
	assert_done(kdtls_config_share_ticket_keys(config, source, name, &error), &error);
	kdtls_config_free(source);
	return config;
}

static void tenants_have_their_own_keys(void **state)
{
	connect_to(tenant("ann"));
	assert_true(resumes_at(tenant("ann")));
	assert_false(resumes_at(tenant("bob")));
	assert_false(resumes_at(twin(V1 OLD)));
}

static void the_file_may_have_comments_and_any_line_ends(void **state)
{
	static const char text[] = "# keys\n\n Version = 1 # format\n\t" NEW "#" OLD;

	for (int utf16 = 0; utf16 < 2; utf16++) {
		struct kdtls_config *config = make_config("server", "ca");

		assert_done(kdtls_config_set_ticket_keys(config, rewrite(text, "", " \r\n", utf16),
							 &error),
			    &error);
		assert_int_equal(config->given_keys.count, 1);
		connect_to(config);
		assert_true(resumes_at(twin(V1 NEW)));
	}
}

static void a_wrong_file_changes_nothing(void **state)
{
	static const char *const cases[][2] = {
		{ "", "holds no key" },
		{ V1, "holds no key" },
		{ NEW, "does not start with 'version 1'" },
		{ "version 10\n" NEW, "a version other than 1" },
		{ V1 NEW "0011\n", "is too short on line 3" },
		{ V1 "00" NEW, "is too long on line 2" },
		{ V1 "x" NEW, "not a hex digit on line 2" },
		{ V1 NEW NEW NEW NEW NEW NEW NEW NEW NEW, "more than 8 keys" },
	};
	struct kdtls_config *config = twin(V1 OLD);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(set_keys(config, cases[i][0]), -1);
		assert_error(&error, KDTLS_ERROR_FILE, cases[i][1]);
		assert_null(strstr(error.text, "0102"));
	}
	connect_to(config);
	assert_true(resumes_at(twin(V1 OLD)));

	pair_configure(NULL, twin(V1 OLD));
	set_number(server.config, KDTLS_TICKETS, 0);
	assert_int_equal(kdtls_config_check(server.config, DTLS_ROLE_SERVER, &error), -1);
	assert_error(&error, KDTLS_ERROR_USAGE, "if there are no tickets");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(twins_resume_each_others_clients),
		cmocka_unit_test(the_first_key_encrypts_and_all_decrypt),
		cmocka_unit_test(clocks_may_differ_but_tickets_expire),
		cmocka_unit_test(a_stricter_twin_checks_the_client_again),
		cmocka_unit_test(a_twin_with_other_hooks_or_groups_does_not_resume),
		cmocka_unit_test(tenants_have_their_own_keys),
		cmocka_unit_test(the_file_may_have_comments_and_any_line_ends),
		cmocka_unit_test(a_wrong_file_changes_nothing),
	};

	return !!run_per_protocol(tests, ARRAY_SIZE(tests));
}
