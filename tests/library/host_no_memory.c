// SPDX-License-Identifier: MIT
/*
 * Each of the library's own allocations fails in turn, and for credentials OpenSSL's too. The
 * sanitizer looks for leaks.
 */
#include "pair.h"

/* Which allocation from now on fails, or 0. */
static int countdown;
static bool spares_openssl = true;
static struct kdtls_error error;

static bool is_refused(void)
{
	if (!countdown || --countdown)
		return false;
	errno = ENOMEM;
	return true;
}

/* The linker sends the library's calls to the second of each pair. */
typeof(malloc) __real_malloc, __wrap_malloc;
typeof(calloc) __real_calloc, __wrap_calloc;
typeof(reallocarray) __real_reallocarray, __wrap_reallocarray;
typeof(strdup) __real_strdup, __wrap_strdup;
typeof(strndup) __real_strndup, __wrap_strndup;

void *__wrap_malloc(size_t size)
{
	return is_refused() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
	return is_refused() ? NULL : __real_calloc(count, size);
}

void *__wrap_reallocarray(void *block, size_t count, size_t size)
{
	return is_refused() ? NULL : __real_reallocarray(block, count, size);
}

char *__wrap_strdup(const char *text)
{
	return is_refused() ? NULL : __real_strdup(text);
}

char *__wrap_strndup(const char *text, size_t len)
{
	return is_refused() ? NULL : __real_strndup(text, len);
}

static void *openssl_malloc(size_t size, const char *file, int line)
{
	return spares_openssl ? __real_malloc(size) : __wrap_malloc(size);
}

static bool is_out_of_memory(const struct kdtls_error *cause)
{
	return cause->kind == KDTLS_ERROR_SYSTEM && cause->errnum == ENOMEM;
}

/* A call that fails says why, and leaves things so that repeating it works. */
#define SURVIVE(has_failed)                                          \
	for (int tries = 0; has_failed; tries++) {                   \
		assert_int_equal(tries, 0);                          \
		assert_error(&error, KDTLS_ERROR_SYSTEM, "memory");  \
		assert_true(is_out_of_memory(&error) && !countdown); \
	}

static void configure(struct end *end, const char *self)
{
	SURVIVE(!(end->config = kdtls_config_new(&error)));
	set_number(end->config, KDTLS_PROTOCOL, protocol);
	SURVIVE(kdtls_config_set_text(end->config, KDTLS_ALPN, "a,b", &error));
	SURVIVE(kdtls_config_set_text(end->config, KDTLS_GROUPS, "X25519,P-256", &error));
	if (!self) {
		SURVIVE(kdtls_config_add_psk(end->config, "id", KEY, 16, &error));
		return;
	}
	SURVIVE(kdtls_config_add_ca(end->config, pki("ca-with-crl", ".pem"), &error));
	SURVIVE(kdtls_config_add_certificate(end->config, pki(self, ".pem"), pki(self, ".key"),
					     &error));
}

static void start(struct end *end, int fd, enum dtls_role role)
{
	SURVIVE(!(end->session = kdtls_session_new(end->config, fd, role, NULL, &error)));
	model.sockets[fd].session = end->session;
}

/* An end either says that memory ran out, or has all its facts. */
static void check_outcome(const struct end *end, const struct end *other, bool has_certificate)
{
	if (end->result < 0) {
		assert_int_equal(countdown, 0);
		assert_true(is_out_of_memory(&end->error) || is_out_of_memory(&other->error));
		return;
	}
	assert_fact(end->session, KDTLS_FACT_ALPN, "a");
	assert_fact(end->session, KDTLS_FACT_SERVER_NAME, "localhost");
	assert_fact(end->session, KDTLS_FACT_PSK_IDENTITY, has_certificate ? NULL : "id");
	assert_int_equal(!!kdtls_session_fact(end->session, KDTLS_FACT_PEER_SUBJECT),
			 has_certificate);
}

static void fail_each_allocation(bool certificates)
{
	int nth = 0;

	do {
		pair_configure(NULL, NULL);
		model_reset();
		countdown = ++nth;
		configure(&client, certificates ? "client" : NULL);
		configure(&server, certificates ? "server" : NULL);
		SURVIVE(kdtls_config_set_text(client.config, KDTLS_PEER_NAME, "localhost", &error));
		start(&client, CLIENT_FD, DTLS_ROLE_CLIENT);
		start(&server, SERVER_FD, DTLS_ROLE_SERVER);
		pair_run();
		check_outcome(&client, &server, certificates);
		check_outcome(&server, &client, certificates);
	} while (!countdown);
	countdown = 0;
	assert_true(nth > 20);
}

static void with_certificates(void **state)
{
	fail_each_allocation(true);
}

static void with_a_pre_shared_key(void **state)
{
	fail_each_allocation(false);
}

static int refuse_to_sign(void *arg, const struct kdtls_session *session,
			  const struct kdtls_sign_request *request, unsigned char *signature,
			  size_t size)
{
	errno = ENODEV;
	return -1;
}

static void with_a_signer(void **state)
{
	int nth = 0;

	do {
		pair_configure(make_config(NULL, "ca"), make_config(NULL, NULL));
		set_text(client.config, KDTLS_PEER_NAME, "localhost");
		model_reset();
		countdown = ++nth;
		SURVIVE(kdtls_config_add_signer(server.config, pki("server", ".pem"),
						refuse_to_sign, NULL, &error));
		start(&client, CLIENT_FD, DTLS_ROLE_CLIENT);
		start(&server, SERVER_FD, DTLS_ROLE_SERVER);
		pair_run();
		assert_true(server.error.errnum == ENODEV || is_out_of_memory(&server.error) ||
			    is_out_of_memory(&client.error));
	} while (!countdown);
	countdown = 0;
	assert_error(&server.error, KDTLS_ERROR_SYSTEM, "the signing hook failed");
}

/* Returns whether the allocation that was to fail came at all. */
static bool stop_failing(void)
{
	bool came = !countdown;

	countdown = 0;
	spares_openssl = true;
	return came;
}

static void fail_at(int nth)
{
	spares_openssl = false;
	countdown = nth;
}

static struct kdtls_credential *take_credential(const struct end *end, const char *name)
{
	for (int nth = 1;; nth++) {
		struct kdtls_credential *credential;

		fail_at(nth);
		credential = kdtls_session_credential(end->session, &error);
		if (!stop_failing())
			return credential;
		if (credential)
			assert_string_equal(kdtls_credential_name(credential, 0) ?: "", name);
		else
			assert_true(is_out_of_memory(&error));
		kdtls_credential_free(credential);
	}
}

/* A check gives the true answer or none. The last shows that no failure has lingered. */
static void check_credential(const struct end *end, const char *name, struct kdtls_config *config,
			     const char *refusal)
{
	struct kdtls_credential *credential = take_credential(end, name);
	int nth = 0, result;
	bool failed;

	assert_done(kdtls_config_check(config, end->session->role, &error), &error);
	do {
		fail_at(++nth);
		result = kdtls_credential_check(credential, config, NULL, &error);
		failed = stop_failing();
		if (failed && result && is_out_of_memory(&error))
			continue;
		assert_string_equal(result ? error.text : "", refusal && result ? error.text : "");
		assert_int_equal(result, refusal ? -1 : 0);
		if (refusal)
			assert_error(&error, KDTLS_ERROR_VERIFY, refusal);
	} while (failed);
	assert_true(nth > 20);
	kdtls_credential_free(credential);
	kdtls_config_free(config);
}

static void a_certificate_is_checked_again(void **state)
{
	pair_configure(make_config("localhost", "ca"), make_config("revoked", "ca"));
	pair_connect();
	check_credential(&server, "localhost", make_config("server", "ca-with-crl"), NULL);
	check_credential(&client, "localhost", make_config(NULL, "ca-with-crl"), "is revoked");
}

/* OpenSSL decodes a certificate's extensions once, and remembers a failure for ever. */
static void a_failed_check_does_not_spoil_a_ca(void **state)
{
	struct kdtls_credential *credential;
	bool failed = true;

	pair_configure(make_config("client", "ca"), make_config("server", "ca"));
	pair_connect();
	credential = take_credential(&client, "localhost");
	for (int nth = 1; failed; nth++) {
		/* The chain is built before the name is compared, and no signature is checked. */
		struct kdtls_config *config = make_config(NULL, "ca");

		set_text(config, KDTLS_PEER_NAME, "other.test");
		assert_done(kdtls_config_check(config, DTLS_ROLE_CLIENT, &error), &error);
		fail_at(nth);
		kdtls_credential_check(credential, config, NULL, &error);
		failed = stop_failing();
		assert_int_equal(kdtls_credential_check(credential, config, NULL, &error), -1);
		assert_error(&error, KDTLS_ERROR_VERIFY, "does not match the name");
		kdtls_config_free(config);
	}
	kdtls_credential_free(credential);
}

static void a_key_is_checked_again(void **state)
{
	struct kdtls_config *config = make_config(NULL, NULL);

	pair_configure(make_config(NULL, NULL), make_config(NULL, NULL));
	add_psk(client.config, "id");
	add_psk(server.config, "id");
	add_psk(config, "id");
	pair_connect();
	check_credential(&server, "", config, NULL);
}

static void check_chain(const char *peer, const char *subject)
{
	struct kdtls_config *config = make_config("server", "ca-with-crl");
	size_t count;
	const struct kdtls_der *chain = read_chain(peer, &count);
	bool failed = true;

	assert_done(kdtls_config_check(config, DTLS_ROLE_SERVER, &error), &error);
	for (int nth = 1; failed; nth++) {
		struct kdtls_credential *credential;

		fail_at(nth);
		credential = kdtls_chain_check(config, DTLS_ROLE_SERVER, chain, count, NULL,
					       &error);
		failed = stop_failing();
		if (failed && !credential && is_out_of_memory(&error))
			continue;
		if (subject) {
			assert_done(credential ? 0 : -1, &error);
			assert_string_equal(kdtls_credential_fact(credential,
								  KDTLS_FACT_PEER_SUBJECT),
					    subject);
			assert_string_equal(kdtls_credential_name(credential, 0), peer);
		} else {
			assert_null(credential);
			assert_error(&error, KDTLS_ERROR_VERIFY, "is revoked");
		}
		kdtls_credential_free(credential);
	}
	kdtls_config_free(config);
}

static void a_chain_is_checked(void **state)
{
	check_chain("localhost", "CN=localhost");
	check_chain("revoked", NULL);
}

static void a_session_id_is_set(void **state)
{
	bool failed = true;

	protocol = DTLS_PROTOCOL_1_2;
	pair_configure_usual();
	for (int nth = 1; failed; nth++) {
		int result;

		pair_start("localhost");
		fail_at(nth);
		result = kdtls_session_set_hello_id(client.session, "id", 2, &error);
		failed = stop_failing();
		assert_true(!result || (failed && is_out_of_memory(&error)));
		pair_finish();
		assert_int_equal(!kdtls_session_hello_id(server.session, NULL), !!result);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(with_certificates),
		cmocka_unit_test(with_a_pre_shared_key),
		cmocka_unit_test(with_a_signer),
		cmocka_unit_test(a_certificate_is_checked_again),
		cmocka_unit_test(a_key_is_checked_again),
	};
	const struct CMUnitTest once[] = {
		cmocka_unit_test(a_failed_check_does_not_spoil_a_ca),
		cmocka_unit_test(a_chain_is_checked),
		cmocka_unit_test(a_session_id_is_set),
	};

	CRYPTO_set_mem_functions(openssl_malloc, NULL, NULL);
	return !!run_per_protocol_and_1_3(tests, ARRAY_SIZE(tests), once, ARRAY_SIZE(once));
}
