// SPDX-License-Identifier: MIT
/* The session ID that a client chooses, and by which a server finds its pre-shared key. */
#include "pair.h"
#include "util/version.h"

#define ID "0123456789abcdefghijklmnopqrstuv"
#define TYPE_AT KDTLS_CLASSIC_HEADER_LEN

static struct kdtls_error error;
static char looked_up[KDTLS_MAX_SESSION_ID + 1];
static int hellos;

static const char *id_of(const struct kdtls_session *session, char *text)
{
	size_t len = 99;
	const char *id = kdtls_session_hello_id(session, &len);

	assert_int_equal(!id, !len);
	assert_ptr_equal(kdtls_session_hello_id(session, NULL), id);
	sprintf(text, "%.*s", (int)len, id ?: "");
	return text;
}

static void assert_id(const struct kdtls_session *session, const char *expected)
{
	char text[sizeof(looked_up)];

	assert_string_equal(id_of(session, text), expected);
}

static size_t look_up(void *arg, const struct kdtls_session *session, const char *identity,
		      unsigned char *key, size_t size)
{
	id_of(session, looked_up);
	return strlen(strcpy((char *)key, KEY));
}

static void configure(int version)
{
	protocol = version;
	pair_configure(make_config(NULL, NULL), make_config(NULL, NULL));
	add_psk(client.config, "psk");
	assert_done(kdtls_config_set_psk_lookup(server.config, look_up, NULL, &error), &error);
	strcpy(looked_up, "not asked");
	hellos = 0;
}

static void start(const char *id)
{
	pair_start("localhost");
	assert_done(kdtls_session_set_hello_id(client.session, id, strlen(id), &error), &error);
}

static bool is_message(const u8 *datagram, u8 type)
{
	return datagram[0] == KDTLS_HANDSHAKE && !datagram[4] && datagram[TYPE_AT] == type;
}

/* ocserv reads the ID from a fixed place in the first datagram. */
static void check_hello(int sender, const u8 *datagram, size_t len)
{
	struct kdtls_fragment hello;

	if (!is_message(datagram, KDTLS_CLIENT_HELLO))
		return;
	assert_true(kdtls_fragment_parse(&hello, datagram + TYPE_AT, len - TYPE_AT) > 0);
	assert_int_equal(hello.len, hello.message_len);
	assert_memory_equal(datagram + SESSION_ID_AT, "\x20" ID, 1 + strlen(ID));
	assert_true(kdtls_client_hello_has_extension(&hello, TLSEXT_TYPE_extended_master_secret));
	hellos++;
}

static void the_lookup_and_the_session_have_the_id(void **state)
{
	configure(DTLS_PROTOCOL_1_2);
	start(ID);
	model.tap = check_hello;
	assert_id(server.session, "");
	pair_finish();
	assert_int_equal(hellos, 2);
	assert_string_equal(looked_up, ID);
	assert_id(server.session, ID);
	assert_id(client.session, ID);
	assert_false(SSL_session_reused(client.session->ssl));
	assert_true(SSL_get_extms_support(client.session->ssl));

	start("x");
	pair_finish();
	assert_string_equal(looked_up, "x");
	assert_id(server.session, "x");

	pair_connect();
	assert_string_equal(looked_up, "");
	assert_id(server.session, "");
}

static void a_later_check_of_the_key_has_the_id(void **state)
{
	struct kdtls_credential *credential;

	configure(DTLS_PROTOCOL_1_2);
	start(ID);
	pair_finish();
	credential = kdtls_session_credential(server.session, &error);
	assert_string_equal(kdtls_credential_fact(credential, KDTLS_FACT_PSK_IDENTITY), "psk");
	*looked_up = '\0';
	assert_done(kdtls_credential_check(credential, server.config, NULL, &error), &error);
	assert_string_equal(looked_up, ID);
	kdtls_credential_free(credential);
}

static int changed_hello;

static size_t change_id(int sender, u8 *datagram, size_t len)
{
	if (is_message(datagram, KDTLS_CLIENT_HELLO) && datagram[TYPE_AT + 5] == changed_hello)
		datagram[SESSION_ID_AT + 1] = '!';
	return len;
}

static void only_the_id_in_the_transcript_counts(void **state)
{
	/* The hello without the cookie is no part of it. */
	configure(DTLS_PROTOCOL_1_2);
	start(ID);
	model.tamper = change_id;
	changed_hello = 0;
	pair_finish();
	assert_string_equal(looked_up, ID);
	assert_id(server.session, ID);

	start(ID);
	model.tamper = change_id;
	changed_hello = 1;
	pair_run();
	assert_int_equal(*looked_up, '!');
	assert_true(client.result < 0 && server.result < 0);
	assert_id(server.session, "");
}

/* Has a hello with another ID, and some message number, follow the one with the cookie. */
static void follow_hello(int sender, const u8 *datagram, size_t len)
{
	u8 copy[KDTLS_MAX_DATAGRAM];

	if (!is_message(datagram, KDTLS_CLIENT_HELLO) || datagram[TYPE_AT + 5] != 1)
		return;
	memcpy(copy, datagram, len);
	copy[TYPE_AT + 5] = changed_hello;
	copy[SESSION_ID_AT + 1] = '!';
	model_inject_after(SERVER_FD, copy, len, 15);
	hellos++;
}

static void a_stray_hello_does_not_change_the_id(void **state)
{
	for (changed_hello = 0; changed_hello < 5; changed_hello++) {
		configure(DTLS_PROTOCOL_1_2);
		start(ID);
		model.latency_ms = 10;
		model.tap = follow_hello;
		pair_run();
		assert_true(hellos > 0);
		assert_int_not_equal(*looked_up, '!');
		assert_true(server.result > 0 || changed_hello > 1);
		assert_id(server.session, server.result > 0 ? ID : "");
	}
}

static size_t add_id_to_second_hello(int sender, u8 *datagram, size_t len)
{
	if (is_message(datagram, KDTLS_CLIENT_HELLO) && datagram[TYPE_AT + 5])
		return add_session_id(datagram, len);
	return len;
}

static void the_id_cannot_change_after_a_lookup(void **state)
{
	if (!KDTLS_HAVE_1_3) {
		print_message("# only DTLS 1.3 looks a key up before the last hello\n");
		skip();
	}
	configure(DTLS_PROTOCOL_1_3);
	set_text(client.config, KDTLS_GROUPS, "X25519");
	pair_start(NULL);
	model.tamper = add_id_to_second_hello;
	pair_expect_failure(&server, KDTLS_ERROR_PROTOCOL, "changed its session ID");
}

static void a_server_that_resumes_the_id_is_refused(void **state)
{
	u8 cached[KDTLS_MAX_SESSION_ID];
	unsigned int len;
	const u8 *id;

	protocol = DTLS_PROTOCOL_1_2;
	pair_configure_usual();
	pair_start("localhost");
	SSL_set_options(client.session->ssl, SSL_OP_NO_TICKET);
	pair_finish();
	id = SSL_SESSION_get_id(SSL_get_session(server.session->ssl), &len);
	memcpy(cached, id, len);

	pair_start("localhost");
	assert_done(kdtls_session_set_hello_id(client.session, cached, len, &error), &error);
	pair_expect_failure(&client, KDTLS_ERROR_PROTOCOL, "claims to resume");
}

static void each_dummy_session_has_its_own_secret(void **state)
{
	u8 secrets[2][SSL_MAX_MASTER_KEY_LENGTH] = {};

	configure(DTLS_PROTOCOL_1_2);
	for (int i = 0; i < 2; i++) {
		start(ID);
		SSL_SESSION_get_master_key(SSL_get_session(client.session->ssl), secrets[i],
					   sizeof(secrets[i]));
	}
	assert_memory_not_equal(secrets[0], secrets[1], sizeof(secrets[0]));
}

static void refuses(struct kdtls_session *session, const void *id, size_t len, const char *words)
{
	assert_int_equal(kdtls_session_set_hello_id(session, id, len, &error), -1);
	assert_error(&error, KDTLS_ERROR_USAGE, words);
}

static void misuse_is_refused(void **state)
{
	struct kdtls_blob ticket;

	protocol = DTLS_PROTOCOL_1_2;
	pair_configure_usual();
	pair_start("localhost");
	refuses(NULL, ID, 1, "only a client");
	refuses(server.session, ID, 1, "only a client");
	refuses(client.session, NULL, 1, "1 to 32 bytes");
	refuses(client.session, ID, 0, "1 to 32 bytes");
	refuses(client.session, ID, 33, "1 to 32 bytes");
	pair_finish();
	refuses(client.session, ID, 1, "before its first step");
	assert_id(NULL, "");

	ticket = pair_copy_ticket();
	pair_start_with_ticket("localhost", ticket);
	refuses(client.session, ID, 1, "both a ticket and");
	start(ID);
	assert_int_equal(kdtls_session_resume(client.session, ticket.data, ticket.len, &error), -1);
	assert_error(&error, KDTLS_ERROR_USAGE, "both a ticket and");
	free(ticket.data);

	if (!KDTLS_HAVE_1_3)
		return;
	configure(0);
	pair_start(NULL);
	refuses(client.session, ID, 1, "only DTLS 1.2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_lookup_and_the_session_have_the_id),
		cmocka_unit_test(a_later_check_of_the_key_has_the_id),
		cmocka_unit_test(only_the_id_in_the_transcript_counts),
		cmocka_unit_test(a_stray_hello_does_not_change_the_id),
		cmocka_unit_test(the_id_cannot_change_after_a_lookup),
		cmocka_unit_test(a_server_that_resumes_the_id_is_refused),
		cmocka_unit_test(each_dummy_session_has_its_own_secret),
		cmocka_unit_test(misuse_is_refused),
	};

	return !!cmocka_run_group_tests(tests, NULL, NULL);
}
