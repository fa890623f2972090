// SPDX-License-Identifier: MIT
/* The system's crypto policy. OpenSSL reads it once, so each policy gets a process. */
#include "pair.h"
#include "util/version.h"

#define AES_128_GCM "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"
#define AES_256_GCM "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"
#define CCM "TLS_ECDHE_ECDSA_WITH_AES_128_CCM"

/* Whether a server can be configured with @value. */
static bool allows(enum kdtls_text_option option, const char *value)
{
	struct kdtls_config *config = make_config("server", NULL);
	struct kdtls_error error;
	int failed;

	add_psk(config, "id");
	set_text(config, option, value);
	failed = kdtls_config_check(config, DTLS_ROLE_SERVER, &error);
	if (failed)
		assert_error(&error, KDTLS_ERROR_USAGE, "crypto policy");
	kdtls_config_free(config);
	return !failed;
}

static void no_policy(void)
{
	assert_true(allows(KDTLS_CIPHERS, CCM));
	assert_true(allows(KDTLS_CIPHERS, CCM "_8"));
	assert_true(allows(KDTLS_CIPHERS, "TLS_PSK_WITH_AES_128_GCM_SHA256"));
	assert_true(allows(KDTLS_GROUPS, "X25519:P-521"));
}

/* The library's private OpenSSL reads no policy. */
#define UNLESS_PRIVATE(allowed) assert_int_equal(allowed, !KDTLS_SYSTEM_OPENSSL)

static void only_aes_256(void)
{
	UNLESS_PRIVATE(allows(KDTLS_CIPHERS, AES_128_GCM));
	UNLESS_PRIVATE(allows(KDTLS_CIPHERS, CCM));
	pair_configure_usual();
	pair_connect();
	assert_fact(client.session, KDTLS_FACT_CIPHER,
		    KDTLS_SYSTEM_OPENSSL ? AES_256_GCM : AES_128_GCM);
}

static void level_3(void)
{
	UNLESS_PRIVATE(allows(KDTLS_CIPHERS, CCM "_8"));
	UNLESS_PRIVATE(allows(KDTLS_CIPHERS, "TLS_PSK_WITH_AES_128_GCM_SHA256"));
	pair_configure_usual();
	pair_connect();
	assert_int_equal(SSL_get_security_level(client.session->ssl), KDTLS_SYSTEM_OPENSSL ? 3 : 2);
}

static void level_1(void)
{
	pair_configure_usual();
	pair_connect();
	assert_int_equal(SSL_get_security_level(client.session->ssl), 2);
}

static void only_nist_curves(void)
{
	UNLESS_PRIVATE(allows(KDTLS_GROUPS, "P-256:X25519"));
	assert_true(allows(KDTLS_GROUPS, "P-256"));
	pair_configure_usual();
	pair_connect();
	UNLESS_PRIVATE(!strcmp(kdtls_session_fact(client.session, KDTLS_FACT_GROUP), "x25519"));
}

static void no_dtls_1_2(void)
{
	UNLESS_PRIVATE(allows(KDTLS_CIPHERS, AES_128_GCM));
}

static const struct policy {
	const char *setting;
	void (*check)(void);
} policies[] = {
	{ "MinProtocol = TLSv1.2", no_policy },
	{ "CipherString = AES256+AESGCM", only_aes_256 },
	{ "CipherString = DEFAULT:@SECLEVEL=3", level_3 },
	{ "CipherString = DEFAULT:@SECLEVEL=1", level_1 },
	{ "Groups = P-256:P-384", only_nist_curves },
	{ "MaxProtocol = DTLSv1", no_dtls_1_2 },
	{ "Protocol = -DTLSv1.2", no_dtls_1_2 },
};

static void check_policy(void **state)
{
	const struct policy *policy = *state;
	char text[256];
	pid_t child;

	snprintf(text, sizeof(text),
		 "openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n[c]\n%s\n",
		 policy->setting);
	setenv("OPENSSL_CONF", scratch_file(text, strlen(text)), 1);
	child = fork();
	if (!child) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		policy->check();
		_exit(0);
	}
	assert_child_succeeds(child);
}

int main(void)
{
	struct CMUnitTest tests[ARRAY_SIZE(policies)];

	for (size_t i = 0; i < ARRAY_SIZE(policies); i++)
		tests[i] = (struct CMUnitTest){ policies[i].setting, check_policy,
						.initial_state = (void *)&policies[i] };
	protocol = DTLS_PROTOCOL_1_2;
	return !!cmocka_run_group_tests(tests, NULL, NULL);
}
