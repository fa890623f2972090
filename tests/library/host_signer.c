// SPDX-License-Identifier: MIT
/* The signing hook, with a token that OpenSSL plays. */
#include <pthread.h>

#include <openssl/pem.h>
#include <openssl/provider.h>
#include <openssl/rsa.h>

#include "pair.h"
#include "util/signer_payload.h"
#include "util/version.h"

#define SIGNER(name) "../signers/" name

/**
 * struct token - what the hook works with
 * @key: the private key
 * @is_late: the hook defers, and leaves @answer, @signature and @len for the test to send
 * @result: unless 0, returned in place of the length
 * @errnum: set with @result
 * @questions: counts the calls
 * @session: of the last call
 * @request: the same; its data is gone
 */
static struct token {
	EVP_PKEY *key;
	bool is_late;
	int result;
	int errnum;
	int questions;
	const struct kdtls_session *session;
	struct kdtls_sign_request request;
	struct kdtls_answer *answer;
	u8 signature[1024];
	size_t len;
} tokens[2], *const token = tokens;

static void sign_digest(struct token *self, const struct kdtls_sign_request *request)
{
	EVP_PKEY_CTX *ctx = EVP_PKEY_CTX_new(self->key, NULL);

	assert_int_equal(EVP_PKEY_sign_init(ctx), 1);
	assert_int_equal(EVP_PKEY_CTX_set_signature_md(ctx, EVP_get_digestbyname(request->hash)),
			 1);
	if (request->algorithm == KDTLS_SIGN_RSA_PSS) {
		assert_int_equal(EVP_PKEY_CTX_set_rsa_padding(ctx, RSA_PKCS1_PSS_PADDING), 1);
		assert_int_equal(EVP_PKEY_CTX_set_rsa_pss_saltlen(ctx, request->len), 1);
	}
	assert_int_equal(EVP_PKEY_sign(ctx, self->signature, &self->len, request->data,
				       request->len),
			 1);
	EVP_PKEY_CTX_free(ctx);
}

static void sign_message(struct token *self, const struct kdtls_sign_request *request)
{
	EVP_MD_CTX *ctx = EVP_MD_CTX_new();

	assert_int_equal(EVP_DigestSignInit(ctx, NULL, NULL, NULL, self->key), 1);
	assert_int_equal(EVP_DigestSign(ctx, self->signature, &self->len, request->data,
					request->len),
			 1);
	EVP_MD_CTX_free(ctx);
}

static int sign(void *arg, const struct kdtls_session *session,
		const struct kdtls_sign_request *request, unsigned char *signature, size_t size)
{
	struct token *self = arg;

	self->questions++;
	self->session = session;
	self->request = *request;
	self->len = sizeof(self->signature);
	if (self->result) {
		errno = self->errnum;
		return self->result;
	}
	if (request->algorithm == KDTLS_SIGN_EDDSA)
		sign_message(self, request);
	else
		sign_digest(self, request);
	if (self->is_late) {
		self->answer = kdtls_session_defer(session);
		return -1;
	}
	assert_true(self->len <= size);
	memcpy(signature, self->signature, self->len);
	return self->len;
}

static void load_token(struct token *self, const char *name)
{
	FILE *file = fopen(pki(name, ".key"), "r");

	assert_non_null(file);
	EVP_PKEY_free(self->key);
	*self = (struct token){ .key = PEM_read_PrivateKey(file, NULL, NULL, NULL) };
	fclose(file);
}

static void add_signer(struct kdtls_config *config, const char *path, struct token *self)
{
	struct kdtls_error error;

	assert_done(kdtls_config_add_signer(config, path, sign, self, &error), &error);
}

/* Gives @end the certificate @name, with its key in the token. */
static void configure(const struct end *end, const char *name)
{
	pair_configure(make_config(NULL, "ca"),
		       end == &server ? make_config(NULL, NULL) : make_config("server", "ca"));
	load_token(token, name);
	add_signer(end->config, pki(name, ".pem"), token);
}

static const struct end *other(const struct end *end)
{
	return end == &server ? &client : &server;
}

/* For a loop from the server over both ends. */
static const struct end *next(const struct end *end)
{
	return end == &server ? &client : NULL;
}

static void accept_only(const struct end *end, const char *algorithms)
{
	assert_true(SSL_CTX_set1_sigalgs_list(end->config->ctx, algorithms));
}

/* An older OpenSSL finds no DTLS suite for the other types, with or without a hook. */
static bool can_serve(const EVP_PKEY *key)
{
	return KDTLS_HAVE_1_3 || EVP_PKEY_is_a(key, "EC") || EVP_PKEY_is_a(key, "RSA");
}

static void each_algorithm_serves_each_role(void **state)
{
	static const struct {
		const char *name, *accepted, *hash;
		int algorithm;
	} cases[] = {
		{ SIGNER("P-256"), "ECDSA+SHA256", "SHA256", KDTLS_SIGN_ECDSA },
		{ SIGNER("P-384"), "ECDSA+SHA384", "SHA384", KDTLS_SIGN_ECDSA },
		{ SIGNER("P-521"), "ECDSA+SHA512", "SHA512", KDTLS_SIGN_ECDSA },
		{ SIGNER("RSA"), "RSA+SHA224:RSA+SHA256", "SHA256", KDTLS_SIGN_RSA_PKCS1 },
		{ SIGNER("RSA"), "RSA+SHA512", "SHA512", KDTLS_SIGN_RSA_PKCS1 },
		{ SIGNER("RSA"), "rsa_pss_rsae_sha256", "SHA256", KDTLS_SIGN_RSA_PSS },
		{ SIGNER("RSA"), "rsa_pss_rsae_sha512", "SHA512", KDTLS_SIGN_RSA_PSS },
		/* This key is restricted to one hash. */
		{ SIGNER("RSA-PSS"), "rsa_pss_pss_sha256:rsa_pss_pss_sha384", "SHA384",
		  KDTLS_SIGN_RSA_PSS },
		{ SIGNER("ED25519"), "ed25519", "none", KDTLS_SIGN_EDDSA },
		{ SIGNER("ED448"), "ed448", "none", KDTLS_SIGN_EDDSA },
	};
	char accepted[128];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		if (cases[i].algorithm == KDTLS_SIGN_RSA_PKCS1 && protocol == DTLS_PROTOCOL_1_3)
			continue;
		for (const struct end *end = &server; end; end = next(end)) {
			configure(end, cases[i].name);
			if (end == &server && !can_serve(token->key))
				continue;
			/* The last is for the CA and for the other end's own key. */
			snprintf(accepted, sizeof(accepted), i ? "%s:ECDSA+SHA256" : "%s",
				 cases[i].accepted);
			accept_only(other(end), accepted);
			accept_only(end, accepted);
			pair_connect();
			assert_int_equal(token->questions, 1);
			assert_ptr_equal(token->session, end->session);
			assert_int_equal(token->request.algorithm, cases[i].algorithm);
			assert_string_equal(token->request.hash ?: "none", cases[i].hash);
		}
	}
}

static void a_raw_key_serves_each_role(void **state)
{
	static const char *const names[] = { SIGNER("P-256"), SIGNER("RSA"), SIGNER("ED25519") };
	struct kdtls_error error;

	if (!KDTLS_HAVE_RAW_KEYS) {
		pair_configure(NULL, make_config(NULL, NULL));
		assert_int_equal(kdtls_config_add_signer(server.config, pki(names[0], ".pub"), sign,
							 token, &error),
				 -1);
		assert_error(&error, KDTLS_ERROR_USAGE, "need OpenSSL 3.2");
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		char *pin = slurp(pki(names[i], ".pin"), NULL);

		for (const struct end *end = &server; end; end = next(end)) {
			pair_configure(make_config(NULL, end == &client ? "ca" : NULL),
				       make_config(end == &client ? "server" : NULL, NULL));
			load_token(token, names[i]);
			add_signer(end->config, pki(names[i], ".pub"), token);
			assert_done(kdtls_config_add_fingerprint(other(end)->config, pin, &error),
				    &error);
			pair_connect();
			assert_int_equal(token->questions, 1);
		}
		free(pin);
	}
}

static void a_server_chooses_among_signers_and_keys(void **state)
{
	configure(&server, "server");
	load_token(&tokens[1], "second");
	add_signer(server.config, pki("second", ".pem"), &tokens[1]);
	add_certificate(server.config, "client");
	pair_start("client.test");
	pair_finish();
	assert_int_equal(tokens[0].questions + tokens[1].questions, 0);
	pair_start("second.test");
	pair_finish();
	assert_int_equal(tokens[0].questions, 0);
	pair_connect();
	assert_true(tokens[0].questions == 1 && tokens[1].questions == 1);
}

static void resuming_needs_no_signature(void **state)
{
	struct kdtls_blob ticket;

	configure(&server, "server");
	pair_connect();
	ticket = pair_copy_ticket();
	pair_start_with_ticket("localhost", ticket);
	pair_finish();
	assert_true(kdtls_session_resumed(server.session));
	assert_int_equal(token->questions, 1);
	free(ticket.data);
}

static void step_until_deferred(struct token *self)
{
	int timeout_ms;
	short events;

	for (int turn = 0; !self->answer; turn++, model.now += 10) {
		assert_true(turn < 10);
		assert_int_equal(kdtls_session_step(client.session, &events, &timeout_ms, NULL), 0);
		assert_int_equal(kdtls_session_step(server.session, &events, &timeout_ms, NULL), 0);
	}
}

static void ask_late(const struct end *end)
{
	configure(end, "server");
	token->is_late = true;
	pair_start("localhost");
	step_until_deferred(token);
}

static void *answer_and_run(void *arg)
{
	struct token *self = arg;

	kdtls_answer_send(self->answer, self->len, self->signature);
	pair_run();
	return NULL;
}

static void a_signature_may_come_later_on_another_thread(void **state)
{
	pthread_t thread;

	for (const struct end *end = &server; end; end = next(end)) {
		ask_late(end);
		assert_int_equal(pthread_create(&thread, NULL, answer_and_run, token), 0);
		pthread_join(thread, NULL);
		pair_finish();
		assert_int_equal(token->questions, 1);
	}
}

static int verify_later(void *arg, const struct kdtls_session *session,
			const struct kdtls_chain *chain)
{
	struct token *self = arg;

	self->answer = kdtls_session_defer(session);
	return 0;
}

/* The client signs after it is resumed, and the server's handshake was the last to start. */
static void each_handshake_finds_its_own_session(void **state)
{
	int timeout_ms;
	short events;

	pair_configure(make_config(NULL, "ca"), make_config(NULL, "ca"));
	load_token(&tokens[0], "client");
	add_signer(client.config, pki("client", ".pem"), &tokens[0]);
	load_token(&tokens[1], "server");
	add_signer(server.config, pki("server", ".pem"), &tokens[1]);
	assert_int_equal(kdtls_config_set_verify_hook(client.config, verify_later, token, NULL), 0);
	pair_start("localhost");
	step_until_deferred(token);
	assert_int_equal(kdtls_session_step(server.session, &events, &timeout_ms, NULL), 0);
	kdtls_answer_send(token->answer, 0, NULL);
	pair_finish();
	assert_ptr_equal(tokens[0].session, client.session);
	assert_ptr_equal(tokens[1].session, server.session);
}

static void expect_failure(const struct end *end, int kind, int errnum, const char *words)
{
	pair_expect_failure(end, kind, words);
	assert_int_equal(end->error.errnum, errnum);
	assert_error(&other(end)->error, KDTLS_ERROR_ALERT, "alert 80");
}

static void a_failure_names_its_cause(void **state)
{
	static const struct {
		int result, errnum, kind, reported;
		const char *words;
	} cases[] = {
		{ -1, ENODEV, KDTLS_ERROR_SYSTEM, ENODEV, "hook failed: No such device" },
		{ -1, 0, KDTLS_ERROR_SYSTEM, ECANCELED, "hook failed: Operation canceled" },
		{ 73, 0, KDTLS_ERROR_USAGE, EMSGSIZE, "longer than the 72 bytes" },
		{ 64, 0, KDTLS_ERROR_USAGE, EINVAL, "does not match this end's public key" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		for (const struct end *end = &server; end; end = next(end)) {
			configure(end, "server");
			token->result = cases[i].result;
			token->errnum = cases[i].errnum;
			pair_start("localhost");
			expect_failure(end, cases[i].kind, cases[i].reported, cases[i].words);

			ask_late(end);
			errno = cases[i].errnum;
			kdtls_answer_send(token->answer, cases[i].result, token->signature);
			expect_failure(end, cases[i].kind, cases[i].reported, cases[i].words);
		}
	}
}

static void the_wrong_key_is_noticed_at_this_end(void **state)
{
	static const char *const pairs[][2] = { { "server", "client" }, { "rsa", SIGNER("RSA") } };

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		for (const struct end *end = &server; end; end = next(end)) {
			configure(end, pairs[i][0]);
			load_token(token, pairs[i][1]);
			pair_start("localhost");
			expect_failure(end, KDTLS_ERROR_USAGE, EINVAL, "matching private key");
		}
	}
}

static void the_handshake_may_end_first(void **state)
{
	ask_late(&server);
	pair_expect_failure(&server, KDTLS_ERROR_TIMEOUT, "the signing hook did not answer");
	kdtls_answer_send(token->answer, token->len, token->signature);

	ask_late(&client);
	pair_configure(NULL, NULL);
	kdtls_answer_send(token->answer, token->len, token->signature);
	assert_false(model.sockets[CLIENT_FD].established);
}

static void a_chain_may_be_in_any_order(void **state)
{
	static const char *const files[] = { "long.pem", "middle.pem long.pem",
					     "ca.der middle.pem long.pem long.pem" };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		pair_configure(make_config(NULL, "ca"), make_config(NULL, NULL));
		load_token(token, "long");
		add_signer(server.config, joined(files[i]), token);
		pair_connect();
		assert_fact(client.session, KDTLS_FACT_PEER_SUBJECT, "CN=long");
	}
	pair_configure(make_config(NULL, "self"), make_config(NULL, NULL));
	load_token(token, "self");
	add_signer(server.config, joined("self.pem self.pem"), token);
	pair_connect();
}

static void a_bad_file_is_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "+text", "holds no certificate" },
		{ "server.key", "a private key" },
		{ "server.pem server.key", "a private key" },
		{ "server.pem client.pem", "a second certificate that is no issuer" },
		{ "server.pem ca.crl", "a CRL" },
		{ "server.pem " SIGNER("P-256.pub"), "public half of another key" },
		{ SIGNER("P-256.pub ") SIGNER("RSA.pub"), "a second public key" },
		{ "server.pem other-ca.pem client.pem", "a second certificate that is no issuer" },
		{ "weak.pem", "a weak key" },
		{ SIGNER("X25519.pem"), "X25519" },
	};
	struct kdtls_error error;

	pair_configure(NULL, make_config(NULL, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(kdtls_config_add_signer(server.config, joined(cases[i][0]), sign,
							 token, &error),
				 -1);
		assert_error(&error, KDTLS_ERROR_FILE, cases[i][1]);
	}
	assert_false(server.config->keypair_count || server.config->has_signer);
}

static void misuse_is_refused(void **state)
{
	const char *path = pki("server", ".pem");
	struct kdtls_error error;

	pair_configure(NULL, make_config(NULL, NULL));
	assert_int_equal(kdtls_config_add_signer(server.config, path, NULL, NULL, &error), -1);
	assert_error(&error, KDTLS_ERROR_USAGE, "needs a hook");
	assert_int_equal(kdtls_config_add_signer(server.config, NULL, sign, NULL, &error), -1);
	assert_int_equal(error.kind, KDTLS_ERROR_USAGE);
	assert_int_equal(kdtls_config_add_signer(NULL, path, sign, NULL, &error), -1);
	assert_int_equal(error.kind, KDTLS_ERROR_USAGE);

	add_signer(server.config, path, token);
	assert_done(kdtls_config_check(server.config, DTLS_ROLE_SERVER, &error), &error);
	assert_int_equal(kdtls_config_add_signer(server.config, path, sign, NULL, &error), -1);
	assert_int_equal(error.errnum, EBUSY);
}

static int count_provider(OSSL_PROVIDER *provider, void *count)
{
	return ++*(int *)count;
}

/* With the system's OpenSSL, the default library context is also the application's. */
static void the_default_context_gains_no_provider(void **state)
{
	int count = 0;

	configure(&server, "server");
	pair_connect();
	assert_true(OSSL_PROVIDER_do_all(NULL, count_provider, &count));
	assert_int_equal(count, 1);
	assert_true(OSSL_PROVIDER_available(NULL, "default"));
}

static void a_payload_holds_only_the_public_part(void **state)
{
	static const char *const files[] = { SIGNER("P-256.pem"), SIGNER("P-256.pub") };
	static char payload[DTLS_MAX_KEY_PAYLOAD];
	struct kdtls_error error;

	for (size_t i = 0; i < (KDTLS_HAVE_RAW_KEYS ? ARRAY_SIZE(files) : 1); i++) {
		struct kdtls_config *config = make_config(NULL, NULL);
		char *text = slurp(pki(files[i], ""), NULL);
		int len;

		assert_done(kdtls_config_add_signer_data(config, "key", text, strlen(text), sign,
							 NULL, &error),
			    &error);
		len = kdtls_config_key_payload(config, DTLS_IDENTITY, payload, sizeof(payload),
					       &error);
		assert_int_equal(len, strlen(KDTLS_SIGNER_HEADER) + strlen(text));
		assert_memory_equal(payload, KDTLS_SIGNER_HEADER, strlen(KDTLS_SIGNER_HEADER));
		assert_memory_equal(payload + strlen(KDTLS_SIGNER_HEADER), text, strlen(text));
		kdtls_config_free(config);
		free(text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_algorithm_serves_each_role),
		cmocka_unit_test(a_raw_key_serves_each_role),
		cmocka_unit_test(a_server_chooses_among_signers_and_keys),
		cmocka_unit_test(resuming_needs_no_signature),
		cmocka_unit_test(a_signature_may_come_later_on_another_thread),
		cmocka_unit_test(each_handshake_finds_its_own_session),
		cmocka_unit_test(a_failure_names_its_cause),
		cmocka_unit_test(the_wrong_key_is_noticed_at_this_end),
		cmocka_unit_test(the_handshake_may_end_first),
		cmocka_unit_test(a_chain_may_be_in_any_order),
		cmocka_unit_test(a_bad_file_is_refused),
		cmocka_unit_test(misuse_is_refused),
		cmocka_unit_test(a_payload_holds_only_the_public_part),
		cmocka_unit_test(the_default_context_gains_no_provider),
	};

	return !!run_per_protocol(tests, ARRAY_SIZE(tests));
}
