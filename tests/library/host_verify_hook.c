// SPDX-License-Identifier: MIT
/* The verify hook, and the names of the CAs that a server sends. */
#include "pair.h"
#include "util/version.h"

static struct {
	int result;
	bool defers;
	struct kdtls_answer *answer;
	int calls;
	size_t count;
	bool is_raw_key;
	struct kdtls_error verdict;
	u8 first[8192];
	size_t first_len;
} hook;

static int verify(void *arg, const struct kdtls_session *session, const struct kdtls_chain *chain)
{
	assert_ptr_equal(arg, &hook);
	hook.calls++;
	hook.count = chain->count;
	hook.is_raw_key = chain->is_raw_key;
	hook.verdict = chain->verdict ? *chain->verdict : (struct kdtls_error){};
	hook.first_len = chain->certificates->len;
	memcpy(hook.first, chain->certificates->data, hook.first_len);
	if (hook.defers)
		hook.answer = kdtls_session_defer(session);
	return hook.result;
}

static void set_hook(struct kdtls_config *config, int result)
{
	memset(&hook, 0, sizeof(hook));
	hook.result = result;
	assert_int_equal(kdtls_config_set_verify_hook(config, verify, &hook, NULL), 0);
}

static void configure_mutual(const char *of_client, const char *of_server)
{
	pair_configure(make_config(of_client, "ca"), make_config(of_server, "ca"));
}

static void both_roles_see_the_chain(void **state)
{
	struct end *ends[] = { &client, &server };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		const void *leaf;
		size_t len;

		configure_mutual("long", "long");
		set_hook(ends[i]->config, 0);
		pair_connect();
		leaf = kdtls_session_certificate(ends[i]->session, 0, &len);
		assert_int_equal(hook.calls, 1);
		assert_int_equal(hook.count, 2);
		assert_false(hook.is_raw_key || hook.verdict.kind);
		assert_int_equal(hook.first_len, len);
		assert_memory_equal(hook.first, leaf, len);
	}
}

static void the_peer_gets_the_hooks_alert(void **state)
{
	struct end *ends[] = { &client, &server };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		configure_mutual("client", "server");
		set_hook(ends[i]->config, SSL_AD_ACCESS_DENIED);
		pair_start("localhost");
		pair_expect_failure(ends[i], KDTLS_ERROR_VERIFY, "verify hook refused");
		assert_error(&ends[!i]->error, KDTLS_ERROR_ALERT, "denies access");
		assert_int_equal(ends[!i]->error.alert, SSL_AD_ACCESS_DENIED);
	}
}

static void any_other_result_refuses(void **state)
{
	static const int results[] = { -1, KDTLS_INSECURE_ACCEPT + 1 };

	for (size_t i = 0; i < ARRAY_SIZE(results); i++) {
		configure_mutual("client", "server");
		set_hook(server.config, results[i]);
		pair_start("localhost");
		pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "which refuses the peer");
		assert_int_equal(client.error.alert, SSL_AD_INTERNAL_ERROR);
	}
}

static void a_refusal_stands_unless_it_is_overruled(void **state)
{
	configure_mutual("expired", "server");
	set_hook(server.config, 0);
	pair_start("localhost");
	pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "expired on");
	assert_int_equal(hook.verdict.errnum, EKEYEXPIRED);
	assert_int_equal(client.error.alert, SSL_AD_CERTIFICATE_EXPIRED);

	hook.result = KDTLS_INSECURE_ACCEPT;
	pair_connect();
	assert_fact(server.session, KDTLS_FACT_PEER_SUBJECT, "CN=expired");
}

static void a_hook_alone_demands_a_certificate_and_trusts_none(void **state)
{
	for (int insecure = 0; insecure < 2; insecure++) {
		pair_configure_usual();
		set_hook(server.config, KDTLS_INSECURE_ACCEPT);
		set_number(server.config, KDTLS_INSECURE_SKIP_VERIFY, insecure);
		pair_start("localhost");
		pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "sent no certificate");
	}
	pair_configure(make_config("client", "ca"), make_config("server", NULL));
	set_hook(server.config, 0);
	pair_start("localhost");
	pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "unknown CA");
}

static void a_server_may_look_raw_keys_up(void **state)
{
	size_t len;
	char *der;

	if (!KDTLS_HAVE_RAW_KEYS) {
		print_message("# this OpenSSL has no raw public keys\n");
		skip();
	}
	pair_configure_usual();
	assert_int_equal(kdtls_config_add_raw_key(client.config, pki("client", ".key"), NULL), 0);
	set_hook(server.config, 0);
	pair_start("localhost");
	pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "no CA can vouch");
	hook.result = KDTLS_INSECURE_ACCEPT;
	pair_connect();
	der = slurp(pki("client", ".pub.der"), &len);
	assert_true(hook.is_raw_key && hook.count == 1 && hook.first_len == len);
	assert_memory_equal(hook.first, der, len);
	free(der);
}

static void answer_later(int result)
{
	int timeout_ms;
	short events;

	configure_mutual("stranger", "server");
	set_hook(server.config, KDTLS_INSECURE_ACCEPT);
	hook.defers = true;
	pair_start("localhost");
	for (int turn = 0; turn < 20; turn++) {
		assert_int_equal(kdtls_session_step(client.session, &events, &timeout_ms, NULL), 0);
		assert_int_equal(kdtls_session_step(server.session, &events, &timeout_ms, NULL), 0);
		model.now += 10;
	}
	assert_non_null(hook.answer);
	kdtls_answer_send(hook.answer, result, NULL);
}

static void the_hook_may_answer_later(void **state)
{
	answer_later(KDTLS_INSECURE_ACCEPT);
	pair_finish();
	answer_later(0);
	pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "unknown CA");
	assert_int_equal(hook.calls, 1);
}

static void no_ticket_gets_past_the_hook(void **state)
{
	struct kdtls_blob ticket;
	struct kdtls_error error;
	size_t len;

	configure_mutual("client", "server");
	pair_connect();
	ticket = pair_copy_ticket();
	kdtls_config_free(client.config);
	client.config = make_config("client", "ca");
	set_hook(client.config, 0);
	pair_start_with_ticket("localhost", ticket);
	pair_finish();
	free(ticket.data);
	assert_int_equal(hook.calls, 1);
	assert_false(kdtls_session_resumed(client.session));
	assert_null(kdtls_session_ticket(client.session, 0, &len, &error));
	assert_error(&error, KDTLS_ERROR_USAGE, "verify hook");

	configure_mutual("client", "server");
	set_hook(server.config, 0);
	pair_connect();
	assert_null(kdtls_session_ticket(client.session, 0, &len, &error));

	configure_mutual("client", "server");
	set_hook(server.config, 0);
	set_number(server.config, KDTLS_TICKETS, 1);
	assert_int_equal(kdtls_config_check(server.config, DTLS_ROLE_SERVER, &error), -1);
	assert_error(&error, KDTLS_ERROR_USAGE, "skip the verify hook");
}

static void a_credential_passes_the_hook_again(void **state)
{
	struct kdtls_credential *credential;
	struct kdtls_error error;

	configure_mutual("long", "server");
	set_hook(server.config, 0);
	pair_connect();
	credential = kdtls_session_credential(server.session, &error);
	assert_done(kdtls_credential_check(credential, server.config, NULL, &error), &error);
	assert_true(hook.calls == 2 && hook.count == 2);
	hook.result = SSL_AD_CERTIFICATE_REVOKED;
	assert_int_equal(kdtls_credential_check(credential, server.config, NULL, &error), -1);
	assert_error(&error, KDTLS_ERROR_VERIFY, "verify hook refused");

	/* A hook that cannot answer now does not hide what else rules the peer out. */
	hook.defers = true;
	assert_int_equal(kdtls_credential_check(credential, server.config, NULL, &error), -1);
	assert_int_equal(error.kind, KDTLS_ERROR_AGAIN);
	pair_configure(make_config("long", "ca"), make_config("server", "ca"));
	set_hook(server.config, 0);
	hook.defers = true;
	set_text(server.config, KDTLS_GROUPS, "P-521:P-256");
	assert_int_equal(kdtls_credential_check(credential, server.config, NULL, &error), -1);
	assert_error(&error, KDTLS_ERROR_VERIFY, "no longer allowed");
	kdtls_credential_free(credential);
}

/* The names that the client was sent, joined. */
static const char *requested_names(void)
{
	const struct stack_st_X509_NAME *names = SSL_get0_peer_CA_list(client.session->ssl);
	static char text[256];

	*text = '\0';
	for (int i = 0; i < sk_X509_NAME_num(names); i++)
		X509_NAME_oneline(sk_X509_NAME_value(names, i), text + strlen(text), 64);
	return text;
}

static void the_request_names_each_issuer_once(void **state)
{
	pair_configure(make_config("client", "ca"), trusting("server", "client.pem second.pem"));
	pair_connect();
	assert_string_equal(requested_names(), "/CN=ca");

	pair_configure(make_config("client", "ca"), trusting("server", "ca.pem other-ca.pem"));
	pair_connect();
	assert_non_null(strstr(requested_names(), "/CN=ca"));
	assert_non_null(strstr(requested_names(), "/CN=other-ca"));
	assert_null(SSL_get0_peer_CA_list(server.session->ssl));
}

static void a_list_too_long_for_a_device_is_left_out(void **state)
{
	struct kdtls_error error;

	configure_mutual("client", "server");
	assert_done(kdtls_config_add_ca(server.config, pki("many-cas", ".pem"), &error), &error);
	pair_connect();
	assert_string_equal(requested_names(), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_roles_see_the_chain),
		cmocka_unit_test(the_peer_gets_the_hooks_alert),
		cmocka_unit_test(any_other_result_refuses),
		cmocka_unit_test(a_refusal_stands_unless_it_is_overruled),
		cmocka_unit_test(a_hook_alone_demands_a_certificate_and_trusts_none),
		cmocka_unit_test(a_server_may_look_raw_keys_up),
		cmocka_unit_test(the_hook_may_answer_later),
		cmocka_unit_test(no_ticket_gets_past_the_hook),
		cmocka_unit_test(a_credential_passes_the_hook_again),
		cmocka_unit_test(the_request_names_each_issuer_once),
		cmocka_unit_test(a_list_too_long_for_a_device_is_left_out),
	};

	return !!run_per_protocol(tests, ARRAY_SIZE(tests));
}
