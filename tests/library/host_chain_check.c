// SPDX-License-Identifier: MIT
/* Checking a chain that another TLS library has received. */
#include <sys/resource.h>

#include "pair.h"
#include "wall_clock.h"

#define SERVER DTLS_ROLE_SERVER
#define CLIENT DTLS_ROLE_CLIENT

static struct kdtls_credential *credential;
static struct kdtls_error error;
static __s64 expiry;

static void check_der(struct kdtls_config *config, enum dtls_role role,
		      const struct kdtls_der *chain, size_t count)
{
	kdtls_credential_free(credential);
	expiry = -1;
	credential = kdtls_chain_check(config, role, chain, count, &expiry, &error);
	if (credential)
		return;
	assert_int_equal(errno, error.errnum);
	assert_int_equal(expiry, -1);
}

static void check(struct kdtls_config *config, enum dtls_role role, const char *peer)
{
	size_t count;
	const struct kdtls_der *chain = read_chain(peer, &count);

	check_der(config, role, chain, count);
}

static void assert_refused(int kind, const char *words)
{
	assert_null(credential);
	assert_error(&error, kind, words);
}

/* This and the next free @config. */
static void accepts(struct kdtls_config *config, enum dtls_role role, const char *peer)
{
	check(config, role, peer);
	assert_done(credential ? 0 : -1, &error);
	kdtls_config_free(config);
}

static void refuses(struct kdtls_config *config, enum dtls_role role, const char *peer,
		    const char *words)
{
	check(config, role, peer);
	assert_refused(KDTLS_ERROR_VERIFY, words);
	kdtls_config_free(config);
}

static struct kdtls_config *named(struct kdtls_config *config, const char *name)
{
	set_text(config, KDTLS_PEER_NAME, name);
	return config;
}

static struct kdtls_config *pinning(const char *name)
{
	struct kdtls_config *config = make_config(NULL, NULL);

	add_fingerprint(config, name);
	return config;
}

static struct kdtls_config *insecure(void)
{
	struct kdtls_config *config = make_config(NULL, NULL);

	set_number(config, KDTLS_INSECURE_SKIP_VERIFY, 1);
	return config;
}

static void assert_same_text(const char *text, const char *expected)
{
	assert_string_equal(text ?: "(none)", expected ?: "(none)");
}

static void compare_with_session(const struct kdtls_session *session)
{
	struct kdtls_credential *expected = kdtls_session_credential(session, &error);

	assert_done(credential ? 0 : -1, &error);
	assert_int_equal(expiry, kdtls_session_expiry(session));
	assert_int_equal(kdtls_credential_not_after(credential),
			 kdtls_credential_not_after(expected));
	for (int fact = KDTLS_FACT_PSK_IDENTITY; fact <= KDTLS_FACT_PEER_FINGERPRINT; fact++) {
		assert_fact(session, fact, kdtls_credential_fact(credential, fact));
		assert_fact(session, fact, kdtls_credential_fact(expected, fact));
	}
	for (int i = 0; i < 3; i++)
		assert_same_text(kdtls_credential_name(credential, i),
				 kdtls_credential_name(expected, i));
	kdtls_credential_free(expected);
}

/* Returns whether the handshake accepted @peer. */
static bool compare_with_handshake(enum dtls_role role, const char *trust, const char *peer)
{
	struct end *checker = role == SERVER ? &server : &client;
	struct kdtls_config *own = trusting("server", trust), *other = insecure();

	add_certificate(other, peer);
	if (role == SERVER)
		pair_configure(other, own);
	else
		pair_configure(named(own, "localhost"), other);
	pair_start(NULL);
	pair_run();
	check(own, role, peer);
	if (checker->result > 0) {
		compare_with_session(checker->session);
		return true;
	}
	assert_refused(KDTLS_ERROR_VERIFY, checker->error.text);
	assert_int_equal(error.errnum, checker->error.errnum);
	return false;
}

static void the_verdict_is_that_of_a_handshake(void **state)
{
	static const struct {
		const char *trust, *peer;
		bool by_server, by_client;
	} cases[] = {
		{ "ca.pem", "server", true, true },
		{ "ca.pem", "second", true, false },
		{ "ca.pem", "only-server", false, true },
		{ "ca.pem", "two-subjects", true, false },
		{ "ca.pem", "self", false, false },
		{ "ca.pem", "expired", false, false },
		{ "other-ca.pem", "server", false, false },
		{ "ca-with-crl.pem", "revoked", false, false },
		{ "ca.pem ca.crl middle.crl", "long", true, true },
		{ "ca.pem ca-without-middle.crl middle.crl", "long", false, false },
		{ "ca.pem stale.crl middle.crl", "long", false, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(compare_with_handshake(SERVER, cases[i].trust, cases[i].peer),
				 cases[i].by_server);
		assert_int_equal(compare_with_handshake(CLIENT, cases[i].trust, cases[i].peer),
				 cases[i].by_client);
	}
	/* Its CA's name constraints exclude its common name. */
	compare_with_handshake(SERVER, "ca.pem", "ann");
	assert_null(kdtls_credential_name(credential, 0));
}

static void fingerprints_roots_and_insecure_mode_apply(void **state)
{
	for (int role = CLIENT; role <= SERVER; role++) {
		accepts(pinning("self"), role, "self");
		assert_int_equal(expiry, 0);
		refuses(pinning("self"), role, "server", "another fingerprint");
	}
	refuses(make_config(NULL, "ca"), SERVER, "weak", "too weak");
	accepts(insecure(), CLIENT, "self");
	refuses(named(make_config(NULL, NULL), "localhost"), CLIENT, "server", "unknown CA");
	setenv("SSL_CERT_FILE", pki("ca", ".pem"), 1);
	accepts(named(make_config(NULL, NULL), "localhost"), CLIENT, "server");
	refuses(make_config(NULL, NULL), SERVER, "server", "trusts no client");
	unsetenv("SSL_CERT_FILE");
	refuses(named(make_config(NULL, "ca"), "other.test"), SERVER, "client", "other.test");
}

static int give_answer(void *arg, const struct kdtls_session *session,
		       const struct kdtls_chain *chain)
{
	return (intptr_t)arg;
}

static struct kdtls_config *hooked(struct kdtls_config *config, intptr_t answer)
{
	assert_done(kdtls_config_set_verify_hook(config, give_answer, (void *)answer, &error),
		    &error);
	return config;
}

static void the_verify_hook_is_asked(void **state)
{
	refuses(hooked(make_config(NULL, "ca"), SSL_AD_ACCESS_DENIED), SERVER, "client",
		"the verify hook refused");
	accepts(hooked(make_config(NULL, "ca"), KDTLS_INSECURE_ACCEPT), SERVER, "self");
	refuses(hooked(make_config(NULL, NULL), KDTLS_INSECURE_ACCEPT), SERVER, "self",
		"trusts no client");
}

static void a_server_without_trust_refuses_every_chain(void **state)
{
	struct kdtls_config *configs[] = { NULL, make_config("server", NULL), insecure(),
					   make_config(NULL, NULL) };

	add_psk(configs[3], "id");
	for (size_t i = 0; i < ARRAY_SIZE(configs); i++) {
		accepts(make_config(NULL, "ca"), SERVER, "client");
		assert_int_equal(kdtls_credential_check(credential, configs[i], NULL, &error), -1);
		assert_error(&error, KDTLS_ERROR_VERIFY, "trusts no client");
		refuses(configs[i], SERVER, "client", "trusts no client");
	}
}

static int check_again(struct kdtls_config *config)
{
	int result = kdtls_credential_check(credential, config, &expiry, &error);

	kdtls_config_free(config);
	return result;
}

static void the_result_can_be_checked_again(void **state)
{
	struct kdtls_config *config = trusting(NULL, "ca.pem ca.crl middle.crl");

	accepts(make_config(NULL, "ca"), SERVER, "long");
	assert_int_equal(expiry, YEAR_2100);
	set_text(config, KDTLS_CIPHERS, "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384");
	set_text(config, KDTLS_GROUPS, "P-384");
	set_text(config, KDTLS_ALPN, "other");
	assert_done(check_again(config), &error);
	assert_int_equal(expiry, YEAR_2094);
	assert_int_equal(check_again(trusting(NULL, "ca.pem ca.crl middle-without-long.crl")), -1);
	assert_error(&error, KDTLS_ERROR_VERIFY, "is revoked");

	accepts(named(make_config(NULL, "ca"), "second.test"), CLIENT, "second");
	assert_done(check_again(make_config(NULL, "ca")), &error);
	assert_int_equal(check_again(named(make_config(NULL, "ca"), "localhost")), -1);
	assert_error(&error, KDTLS_ERROR_VERIFY, "does not match");
}

static void a_check_does_not_make_a_server_of_a_configuration(void **state)
{
	struct kdtls_config *config = make_config(NULL, "ca");

	check(config, SERVER, "client");
	assert_non_null(credential);
	assert_int_equal(kdtls_config_check(config, SERVER, &error), -1);
	assert_error(&error, KDTLS_ERROR_USAGE, "a server needs");
	kdtls_config_free(config);
}

static void bad_input_is_refused(void **state)
{
	struct kdtls_config *config = pinning("client");
	static u8 bytes[200000];
	struct kdtls_der good, chain[2];
	size_t count;

	good = *read_chain("client", &count);
	memcpy(mempcpy(bytes, good.data, good.len), good.data, good.len);
	for (int role = CLIENT; role <= SERVER; role++) {
		const size_t lens[] = { 1, good.len - 1, good.len + 1, 2 * good.len };

		check_der(config, role, NULL, 0);
		assert_refused(KDTLS_ERROR_VERIFY, "sent no certificate");
		check_der(config, role, NULL, 1);
		assert_refused(KDTLS_ERROR_USAGE, "NULL");
		check_der(config, role, &(struct kdtls_der){ NULL, 1 }, 1);
		assert_refused(KDTLS_ERROR_USAGE, "NULL");
		for (size_t i = 0; i < ARRAY_SIZE(lens); i++) {
			check_der(config, role, &(struct kdtls_der){ bytes, lens[i] }, 1);
			assert_refused(KDTLS_ERROR_VERIFY, "certificate 1 of");
		}
		chain[0] = good;
		chain[1] = (struct kdtls_der){};
		check_der(config, role, chain, 2);
		assert_refused(KDTLS_ERROR_VERIFY, "certificate 2 of");
		chain[1] = (struct kdtls_der){ bytes, sizeof(bytes) };
		check_der(config, role, chain, 2);
		assert_refused(KDTLS_ERROR_VERIFY, "has over");
	}
	check_der(config, 77, &good, 1);
	assert_refused(KDTLS_ERROR_USAGE, "role");
	check_der(NULL, CLIENT, &good, 1);
	assert_refused(KDTLS_ERROR_USAGE, "must name its server");
	credential = kdtls_chain_check(config, SERVER, &good, 1, NULL, NULL);
	assert_non_null(credential);
	assert_null(kdtls_credential_fact(credential, KDTLS_FACT_CIPHER));
	assert_null(kdtls_credential_fact(credential, 0));
	assert_null(kdtls_credential_fact(NULL, KDTLS_FACT_PEER_SUBJECT));
	kdtls_config_free(config);

	config = insecure();
	check_der(config, CLIENT, NULL, 0);
	assert_refused(KDTLS_ERROR_VERIFY, "sent no certificate");
	kdtls_config_free(config);
}

static void it_needs_no_file(void **state)
{
	struct kdtls_config *good = trusting(NULL, "ca.pem ca.crl middle.crl"),
			    *bad = trusting(NULL, "ca.pem ca.crl middle-without-long.crl");
	size_t count;
	const struct kdtls_der *chain = read_chain("long", &count);
	pid_t child = fork();

	if (!child)
		_exit(setrlimit(RLIMIT_NOFILE, &(struct rlimit){}) ||
		      !kdtls_chain_check(good, SERVER, chain, count, NULL, NULL) ||
		      kdtls_chain_check(bad, SERVER, chain, count, NULL, NULL) ||
		      errno != EKEYREVOKED);
	assert_child_succeeds(child);
	kdtls_config_free(good);
	kdtls_config_free(bad);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_verdict_is_that_of_a_handshake),
		cmocka_unit_test(fingerprints_roots_and_insecure_mode_apply),
		cmocka_unit_test(the_verify_hook_is_asked),
		cmocka_unit_test(a_server_without_trust_refuses_every_chain),
		cmocka_unit_test(the_result_can_be_checked_again),
		cmocka_unit_test(a_check_does_not_make_a_server_of_a_configuration),
		cmocka_unit_test(bad_input_is_refused),
		cmocka_unit_test(it_needs_no_file),
	};

	return !!cmocka_run_group_tests(tests, NULL, NULL);
}
