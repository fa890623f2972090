// SPDX-License-Identifier: MIT
/* What a handshake can agree on, and what can be learnt from it. */
#include <openssl/err.h>

#include "util/version.h"
#include "pair.h"

static bool is_1_3(void)
{
	return protocol == DTLS_PROTOCOL_1_3;
}

static void set_both(enum kdtls_text_option option, const char *at_client, const char *at_server)
{
	set_text(client.config, option, at_client);
	set_text(server.config, option, at_server);
}

static void connect_with_suite(const char *name)
{
	pair_configure_usual();
	add_certificate(server.config, "rsa");
	set_both(KDTLS_CIPHERS, name, name);
	if (strstr(name, "PSK")) {
		add_psk(client.config, "id");
		add_psk(server.config, "id");
	}
	pair_connect();
	assert_fact(client.session, KDTLS_FACT_CIPHER, name);
	assert_fact(server.session, KDTLS_FACT_PROTOCOL, is_1_3() ? "DTLS 1.3" : "DTLS 1.2");
}

/* Tries each suite that OpenSSL knows. In DTLS 1.2, OpenSSL also checks our encryption. */
static void every_suite_that_can_be_named_works(void **state)
{
	SSL_CTX *ctx = SSL_CTX_new(TLS_method());
	SSL *ssl = SSL_new(ctx);
	int count = 0;

	for (unsigned int id = 0; id <= UINT16_MAX; id++) {
		const SSL_CIPHER *cipher = SSL_CIPHER_find(ssl, (u8[]){ id >> 8, id });
		const struct kdtls_cipher_suite *suite = kdtls_suite_of(cipher);

		if (!suite || kdtls_suite_version(suite) != protocol)
			continue;
		assert_true(SSL_CIPHER_is_aead(cipher));
		connect_with_suite(suite->name);
		assert_int_equal(model.sockets[CLIENT_FD].tx.suite, id);
		count++;
	}
	assert_int_equal(count, is_1_3() ? 4 : 18);
	SSL_free(ssl);
	SSL_CTX_free(ctx);
}

static void no_common_suite_and_ccm_8_only_when_named(void **state)
{
	pair_configure_usual();
	if (is_1_3())
		set_both(KDTLS_CIPHERS, "TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384");
	else
		set_text(client.config, KDTLS_CIPHERS, "TLS_ECDHE_ECDSA_WITH_AES_128_CCM_8");
	pair_start("localhost");
	pair_expect_failure(&server, KDTLS_ERROR_PROTOCOL, is_1_3() ? "no cipher suite" : "CCM_8");
	assert_error(&client.error, KDTLS_ERROR_ALERT, "cipher suites");
}

static void the_version_is_negotiated(void **state)
{
	const char *name = is_1_3() ? "DTLS 1.3" : "DTLS 1.2";

	pair_configure_usual();
	set_number(client.config, KDTLS_PROTOCOL, 0);
	pair_connect();
	assert_fact(client.session, KDTLS_FACT_PROTOCOL, name);

	pair_configure_usual();
	set_number(server.config, KDTLS_PROTOCOL, 0);
	pair_connect();
	assert_fact(client.session, KDTLS_FACT_PROTOCOL, name);

	pair_configure_usual();
	set_number(client.config, KDTLS_PROTOCOL, 0);
	set_number(server.config, KDTLS_PROTOCOL, 0);
	pair_connect();
	assert_fact(client.session, KDTLS_FACT_PROTOCOL, KDTLS_HAVE_1_3 ? "DTLS 1.3" : "DTLS 1.2");
}

static void no_common_version(void **state)
{
	struct kdtls_error error;
	int other = is_1_3() ? DTLS_PROTOCOL_1_2 : DTLS_PROTOCOL_1_3;

	pair_configure_usual();
	if (kdtls_config_set_number(server.config, KDTLS_PROTOCOL, other, &error)) {
		assert_false(KDTLS_HAVE_1_3);
		assert_error(&error, KDTLS_ERROR_USAGE, "speaks only DTLS 1.2");
		return;
	}
	pair_start("localhost");
	pair_expect_failure(&client, is_1_3() ? KDTLS_ERROR_PROTOCOL : KDTLS_ERROR_ALERT,
			    "DTLS version");
}

static void groups(void **state)
{
	pair_configure_usual();
	/* The system's OpenSSL takes its defaults from the machine's policy. */
	if (!is_1_3())
		set_both(KDTLS_GROUPS, "P-256:X25519", "X25519:P-256");
	pair_connect();
	assert_fact(server.session, KDTLS_FACT_GROUP, is_1_3() ? "X25519MLKEM768" : "x25519");

	/* In DTLS 1.3, the HelloRetryRequest then asks for a cookie and another share. */
	pair_configure_usual();
	set_both(KDTLS_GROUPS, "X25519,P-256", "P-256");
	pair_connect();
	assert_fact(client.session, KDTLS_FACT_GROUP, "secp256r1");
}

static void alpn(void **state)
{
	pair_configure_usual();
	set_both(KDTLS_ALPN, "coap,stun.turn", "webrtc:stun.turn:coap");
	pair_connect();
	assert_fact(client.session, KDTLS_FACT_ALPN, "stun.turn");
	assert_fact(server.session, KDTLS_FACT_ALPN, "stun.turn");

	pair_configure_usual();
	set_text(client.config, KDTLS_ALPN, "coap");
	pair_connect();
	assert_fact(client.session, KDTLS_FACT_ALPN, NULL);

	pair_configure_usual();
	set_both(KDTLS_ALPN, "coap", "webrtc");
	pair_start("localhost");
	pair_expect_failure(&client, KDTLS_ERROR_ALERT, "ALPN");
}

static void the_name_chooses_the_certificate(void **state)
{
	static const char *const cases[][2] = {
		{ "second.test", "CN=second" },	  { "any.wild.test", "CN=second" },
		{ "host7.long.test", "CN=long" }, { "localhost", "CN=server" },
		{ "127.0.0.1", "CN=server" },
	};

	pair_configure_usual();
	add_certificate(server.config, "second");
	add_certificate(server.config, "long");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		pair_start(cases[i][0]);
		pair_finish();
		assert_fact(client.session, KDTLS_FACT_PEER_SUBJECT, cases[i][1]);
		if (i < 4)
			assert_fact(server.session, KDTLS_FACT_SERVER_NAME, cases[i][0]);
	}
}

static void the_peers_chain_can_be_read(void **state)
{
	size_t len, expected_len;
	char *expected = slurp(pki("server", ".der"), &expected_len);
	const void *der;

	pair_configure(make_config("long", "ca"), make_config("server", "ca"));
	pair_start("localhost");
	assert_null(kdtls_session_certificate(client.session, 0, &len));
	pair_finish();
	der = kdtls_session_certificate(client.session, 0, &len);
	assert_int_equal(len, expected_len);
	assert_memory_equal(der, expected, len);
	assert_null(kdtls_session_certificate(client.session, 1, &len));
	der = kdtls_session_certificate(server.session, 1, &len);
	assert_non_null(memmem(der, len, "middle", 6));
	assert_null(kdtls_session_certificate(server.session, 2, &len));
	free(expected);
}

static void exporter_and_srtp(void **state)
{
	static const char label[] = "EXTRACTOR-dtls_srtp";
	u8 near[56], far[56];
	struct kdtls_error error;

	pair_configure_usual();
	set_both(KDTLS_SRTP_PROFILES, "SRTP_AES128_CM_SHA1_80:SRTP_AEAD_AES_128_GCM",
		 "SRTP_AEAD_AES_128_GCM");
	pair_start("localhost");
	assert_int_equal(kdtls_session_export(client.session, label, NULL, 0, near, 56, &error),
			 -1);
	assert_int_equal(error.errnum, ENOTCONN);
	pair_finish();
	assert_fact(client.session, KDTLS_FACT_SRTP_PROFILE, "SRTP_AEAD_AES_128_GCM");
	assert_fact(server.session, KDTLS_FACT_SRTP_PROFILE, "SRTP_AEAD_AES_128_GCM");

	assert_int_equal(kdtls_session_export(client.session, label, NULL, 0, near, 56, NULL), 0);
	assert_int_equal(kdtls_session_export(server.session, label, NULL, 0, far, 56, NULL), 0);
	assert_memory_equal(near, far, 56);
	assert_int_equal(kdtls_session_export(server.session, label, "x", 1, far, 56, NULL), 0);
	assert_memory_not_equal(near, far, 56);
}

static void max_fragment_length_becomes_the_record_limit(void **state)
{
	pair_configure(make_config(NULL, "ca"), make_config("long", NULL));
	pair_connect();
	assert_int_equal(model.sockets[SERVER_FD].tx.record_limit, 0);

	/* OpenSSL, as the client, also refuses a larger handshake record. */
	pair_start("localhost");
	SSL_set_tlsext_max_fragment_length(client.session->ssl, TLSEXT_max_fragment_length_512);
	pair_finish();
	assert_int_equal(model.sockets[SERVER_FD].tx.record_limit, is_1_3() ? 511 : 512);
}

static void the_key_log_has_the_secrets(void **state)
{
	const char *path = scratch_file("", 0);
	const struct dtls_key *key = &model.sockets[CLIENT_FD].tx;
	char digits[2 * sizeof(key->secret) + 1], *log;

	pair_configure_usual();
	set_text(client.config, KDTLS_INSECURE_KEYLOG, path);
	pair_connect();
	log = slurp(path, NULL);
	assert_non_null(strstr(log, is_1_3() ? "\nCLIENT_TRAFFIC_SECRET_0 " : "CLIENT_RANDOM "));
	for (int i = 0; i < key->secret_len; i++)
		sprintf(digits + 2 * i, "%02x", key->secret[i]);
	assert_true(!is_1_3() || strstr(log, digits));
	free(log);
}

static void the_applications_error_queue_is_kept(void **state)
{
	const char *data;
	int flags;

	ERR_raise_data(ERR_LIB_USER, 42, "mine");
	ERR_raise(ERR_LIB_SYS, ENOENT);
	pair_configure_usual();
	assert_int_equal(kdtls_config_add_ca(client.config, pki("server", ".key.der"), NULL), -1);
	pair_start("example.org");
	pair_expect_failure(&client, KDTLS_ERROR_VERIFY, "does not match");
	pair_connect();

	assert_int_equal(ERR_get_error_all(NULL, NULL, NULL, &data, &flags),
			 ERR_PACK(ERR_LIB_USER, 0, 42));
	assert_string_equal(data, "mine");
	assert_int_equal(ERR_get_error(), ERR_SYSTEM_FLAG | ENOENT);
	assert_int_equal(ERR_get_error(), 0);
}

static void a_configuration_freezes_and_may_be_freed_first(void **state)
{
	struct kdtls_error error;

	pair_configure_usual();
	pair_start("localhost");
	assert_int_equal(kdtls_config_set_text(client.config, KDTLS_ALPN, "coap", &error), -1);
	assert_int_equal(error.errnum, EBUSY);
	kdtls_config_free(client.config);
	kdtls_config_free(server.config);
	client.config = NULL;
	server.config = NULL;
	pair_finish();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_suite_that_can_be_named_works),
		cmocka_unit_test(no_common_suite_and_ccm_8_only_when_named),
		cmocka_unit_test(the_version_is_negotiated),
		cmocka_unit_test(no_common_version),
		cmocka_unit_test(groups),
		cmocka_unit_test(alpn),
		cmocka_unit_test(the_name_chooses_the_certificate),
		cmocka_unit_test(the_peers_chain_can_be_read),
		cmocka_unit_test(exporter_and_srtp),
		cmocka_unit_test(max_fragment_length_becomes_the_record_limit),
		cmocka_unit_test(the_key_log_has_the_secrets),
		cmocka_unit_test(the_applications_error_queue_is_kept),
		cmocka_unit_test(a_configuration_freezes_and_may_be_freed_first),
	};

	return !!run_per_protocol(tests, ARRAY_SIZE(tests));
}
