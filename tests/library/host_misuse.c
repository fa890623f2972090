// SPDX-License-Identifier: MIT
/* Wrong arguments, and calls in the wrong order, fail with a message and change nothing. */
#include <sys/stat.h>

#include "pair.h"

static struct kdtls_error error;

#define REFUSED(has_failed, kind, words)           \
	({                                         \
		error = (struct kdtls_error){};    \
		assert_true(has_failed);           \
		assert_error(&error, kind, words); \
	})
#define MISUSE(has_failed, words) REFUSED(has_failed, KDTLS_ERROR_USAGE, words)

static void assert_unchangeable(struct kdtls_config *config, const char *words)
{
	const char *ca = pki("ca", ".pem");

	MISUSE(kdtls_config_add_ca(config, ca, &error), words);
	MISUSE(kdtls_config_add_ca_data(config, "ca", "", 0, &error), words);
	MISUSE(kdtls_config_add_fingerprint(config, KEY KEY KEY KEY, &error), words);
	MISUSE(kdtls_config_add_certificate(config, ca, NULL, &error), words);
	MISUSE(kdtls_config_add_certificate_data(config, "self", "", 0, &error), words);
	MISUSE(kdtls_config_add_psk(config, "id", KEY, 16, &error), words);
	MISUSE(kdtls_config_add_psk_file(config, ca, &error), words);
	MISUSE(kdtls_config_add_psk_data(config, "keys", "", 0, &error), words);
	MISUSE(kdtls_config_share_ca(config, server.config, &error), words);
	MISUSE(kdtls_config_set_psk_lookup(config, NULL, NULL, &error), words);
	MISUSE(kdtls_config_set_socket_hook(config, NULL, NULL, &error), words);
	MISUSE(kdtls_config_set_cid_hook(config, NULL, NULL, &error), words);
	MISUSE(kdtls_config_set_text(config, KDTLS_ALPN, "a", &error), words);
	MISUSE(kdtls_config_set_number(config, KDTLS_TICKETS, 0, &error), words);
}

static void no_call_changes_a_used_or_missing_configuration(void **state)
{
	pair_configure_usual();
	pair_connect();
	assert_unchangeable(client.config, "once it is used");
	assert_unchangeable(NULL, "configuration");
	pair_connect();
}

static void wrong_settings_leave_the_configuration_whole(void **state)
{
	struct kdtls_config *config;
	char fifo[64];

	pair_configure_usual();
	config = client.config;
	MISUSE(kdtls_config_set_number(config, KDTLS_PROTOCOL, 0xfeff, &error), "DTLS_PROTOCOL");
	MISUSE(kdtls_config_set_number(config, 9999, 0, &error), "option");
	MISUSE(kdtls_config_add_ca(config, NULL, &error), "no CA file");
	MISUSE(kdtls_config_add_psk(config, "id", KEY, 3, &error), "key");
	MISUSE(kdtls_config_share_ca(config, server.config, &error), "CA");
	MISUSE(kdtls_config_share_ca(server.config, server.config, &error), "CA");
	REFUSED(kdtls_config_set_text(config, KDTLS_INSECURE_KEYLOG, PKI, &error), KDTLS_ERROR_FILE,
		"key log");

	sprintf(fifo, "/tmp/kdtls-keylog-%d", getpid());
	assert_int_equal(mkfifo(fifo, 0600), 0);
	REFUSED(kdtls_config_set_text(config, KDTLS_INSECURE_KEYLOG, fifo, &error) && !unlink(fifo),
		KDTLS_ERROR_FILE, "key log");
	pair_connect();
}

static void a_checked_configuration_is_frozen_and_works(void **state)
{
	pair_configure_usual();
	assert_done(kdtls_config_check(client.config, DTLS_ROLE_CLIENT, &error), &error);
	assert_done(kdtls_config_check(server.config, DTLS_ROLE_SERVER, &error), &error);
	assert_unchangeable(client.config, "once it is used");
	pair_connect();
}

static void a_check_finds_what_the_first_use_would(void **state)
{
	pair_configure(make_config(NULL, "ca"), make_config("server", NULL));
	MISUSE(kdtls_config_check(client.config, 99, &error), "role");
	MISUSE(kdtls_config_check(client.config, DTLS_ROLE_SERVER, &error), "needs a certificate");
	MISUSE(kdtls_config_check(NULL, DTLS_ROLE_SERVER, &error), "needs a certificate");
	set_text(client.config, KDTLS_CIPHERS, "TLS_PSK_WITH_AES_128_GCM_SHA256");
	MISUSE(kdtls_config_check(client.config, DTLS_ROLE_CLIENT, &error), "no cipher suite");
	set_text(server.config, KDTLS_PEER_NAME, "client.test");
	MISUSE(kdtls_config_check(server.config, DTLS_ROLE_SERVER, &error), "only against a CA");

	pair_configure_usual();
	set_text(client.config, KDTLS_PEER_NAME, "localhost:443");
	MISUSE(kdtls_config_check(client.config, DTLS_ROLE_CLIENT, &error), "not a host name");
}

static void a_keys_payload_needs_one_identity_and_room(void **state)
{
	struct kdtls_config *config = make_config(NULL, NULL);
	char payload[4096];
	int len;

	MISUSE(kdtls_config_key_payload(config, DTLS_INFO, payload, 4096, &error) < 0, "DTLS_");
	MISUSE(kdtls_config_key_payload(config, DTLS_TRUST, payload, 4096, &error) < 0, "a CA");
	MISUSE(kdtls_config_key_payload(config, DTLS_IDENTITY, payload, 4096, &error) < 0,
	       "identity");
	add_certificate(config, "server");
	len = kdtls_config_key_payload(config, DTLS_IDENTITY, payload, 4096, &error);
	assert_done(len, &error);
	MISUSE(kdtls_config_key_payload(config, DTLS_IDENTITY, payload, len - 1, &error) < 0,
	       "bytes");
	assert_int_equal(error.errnum, EMSGSIZE);
	kdtls_config_free(config);
}

static void a_session_refuses_calls_out_of_turn(void **state)
{
	char out[16];
	size_t len;
	int timeout;

	pair_configure_usual();
	pair_start("localhost");
	MISUSE(!kdtls_session_new(client.config, CLIENT_FD, 99, "localhost", &error), "role");
	MISUSE(kdtls_session_step(client.session, NULL, &timeout, &error), "room");
	MISUSE(kdtls_session_resume(server.session, "", 0, &error), "client");
	MISUSE(!kdtls_session_ticket(client.session, 0, &len, &error), "handshake");
	assert_null(kdtls_session_fact(client.session, KDTLS_FACT_CIPHER));
	assert_false(kdtls_session_peer_named(client.session, "localhost"));

	pair_finish();
	MISUSE(kdtls_session_resume(client.session, "", 0, &error), "first step");
	MISUSE(!kdtls_session_ticket(server.session, 0, &len, &error), "only a client");
	MISUSE(kdtls_session_export(client.session, "label", NULL, 1, out, 16, &error), "context");
	assert_null(kdtls_session_fact(client.session, 0));
	assert_null(kdtls_session_fact(NULL, KDTLS_FACT_CIPHER));
}

static void a_forks_child_cannot_go_on_with_a_handshake(void **state)
{
	int timeout;
	short events;
	pid_t child;

	pair_configure_usual();
	pair_start("localhost");
	child = fork();
	if (!child)
		_exit(kdtls_session_step(client.session, &events, &timeout, &error) != -1 ||
		      error.errnum != EPERM || model.datagrams);
	assert_child_succeeds(child);
	pair_finish();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_call_changes_a_used_or_missing_configuration),
		cmocka_unit_test(wrong_settings_leave_the_configuration_whole),
		cmocka_unit_test(a_checked_configuration_is_frozen_and_works),
		cmocka_unit_test(a_check_finds_what_the_first_use_would),
		cmocka_unit_test(a_keys_payload_needs_one_identity_and_room),
		cmocka_unit_test(a_session_refuses_calls_out_of_turn),
		cmocka_unit_test(a_forks_child_cannot_go_on_with_a_handshake),
	};

	return !!run_per_protocol(tests, ARRAY_SIZE(tests));
}
