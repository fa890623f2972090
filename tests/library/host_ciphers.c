// SPDX-License-Identifier: MIT
/*
 * The library's own encryption, and kernels that lack ciphers. The model fails the test if a key
 * for one of those is installed.
 */
#include "pair.h"

#define CHACHA (1U << DTLS_CIPHER_CHACHA20_POLY1305)
#define AES_128_GCM (1U << DTLS_CIPHER_AES_128_GCM)

static void take_away(int fd, u32 from_1_2, u32 from_1_3)
{
	model_ciphers[!fd] = (struct dtls_ciphers){ ~0U, ~0U };
	model_ciphers[fd] = (struct dtls_ciphers){ ~from_1_2, ~from_1_3 };
}

static void assert_suite_has(const char *words)
{
	assert_non_null(strstr(kdtls_session_fact(client.session, KDTLS_FACT_CIPHER), words));
}

static void default_settings_agree_on_what_both_kernels_have(void **state)
{
	for (int fd = CLIENT_FD; fd <= SERVER_FD; fd++) {
		take_away(fd, CHACHA | AES_128_GCM, CHACHA | AES_128_GCM);
		pair_configure_usual();
		pair_connect();
		assert_suite_has("AES_256_GCM");

		take_away(fd, CHACHA, CHACHA);
		pair_configure(make_config(NULL, NULL), make_config(NULL, NULL));
		add_psk(client.config, "sensor");
		add_psk(server.config, "sensor");
		pair_start(NULL);
		pair_finish();
		assert_suite_has("AES_128_GCM");
	}
}

static void a_list_that_the_kernel_cannot_do_fails_at_once(void **state)
{
	struct kdtls_config *config = make_config(NULL, "ca");
	struct kdtls_error error;

	take_away(CLIENT_FD, CHACHA, CHACHA);
	set_text(config, KDTLS_CIPHERS,
		 "TLS_CHACHA20_POLY1305_SHA256,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256");
	model_reset();
	assert_null(kdtls_session_new(config, CLIENT_FD, DTLS_ROLE_CLIENT, "localhost", &error));
	assert_error(&error, KDTLS_ERROR_MODULE, "CHACHA20_POLY1305");
	kdtls_config_free(config);
}

static void a_ticket_for_a_cipher_that_is_gone_leads_to_a_full_handshake(void **state)
{
	struct kdtls_blob ticket;

	take_away(CLIENT_FD, 0, 0);
	pair_configure_usual();
	pair_connect();
	assert_suite_has("AES_128_GCM");
	ticket = pair_copy_ticket();

	take_away(CLIENT_FD, AES_128_GCM, AES_128_GCM);
	server.config->refs++;
	pair_configure(make_config(NULL, "ca"), server.config);
	pair_start_with_ticket("localhost", ticket);
	free(ticket.data);
	pair_finish();
	assert_false(kdtls_session_resumed(client.session));
}

static void a_version_without_a_cipher_is_not_offered(void **state)
{
	protocol = 0;
	for (int fd = CLIENT_FD; fd <= SERVER_FD; fd++) {
		take_away(fd, 0, ~0U);
		pair_configure_usual();
		pair_connect();
		assert_fact(client.session, KDTLS_FACT_PROTOCOL, "DTLS 1.2");
	}
}

/* Has @from encrypt a record, which @to must refuse when it is damaged and accept when not. */
static void pass_record(const struct kdtls_traffic_keys *from, const struct kdtls_traffic_keys *to,
			u64 seq)
{
	static const u8 content[] = "more than one block, so that AES-CCM takes its fast path";
	struct kdtls_plaintext sent = { KDTLS_HANDSHAKE, KDTLS_EPOCH_HANDSHAKE, seq, content,
					sizeof(content) };
	u8 record[sizeof(content) + KDTLS_RECORD_OVERHEAD], forged[sizeof(record)];
	int len = kdtls_hs_encrypt(from, &sent, NULL, record);
	struct kdtls_plaintext received;
	struct kdtls_header header;

	assert_in_range(len, sizeof(content), sizeof(record));
	assert_int_equal(kdtls_header_parse(&header, record, len, 0), 0);
	memcpy(forged, record, len);
	forged[len - 1] ^= 1;
	assert_false(kdtls_hs_decrypt(to, &header, forged, 0, &received));
	assert_true(kdtls_hs_decrypt(to, &header, record, 0, &received));
	assert_int_equal(received.seq, seq);
	assert_memory_equal(received.content, content, sizeof(content));
}

static void used_keys_work_like_new_ones_in_both_directions(void **state)
{
	static const u8 secret[KDTLS_MAX_SECRET_LEN] = { 1 };
	struct kdtls_traffic_keys used = {}, fresh = {};

	for (int id = DTLS_CIPHER_AES_128_GCM; id < KDTLS_CIPHER_IDS; id++) {
		const struct kdtls_cipher *cipher = kdtls_cipher_find(id, DTLS_PROTOCOL_1_3);

		if (!cipher)
			continue;
		assert_true(kdtls_traffic_keys_init_1_3(&used, cipher, secret));
		for (u64 seq = 0; seq < 4; seq++) {
			assert_true(kdtls_traffic_keys_init_1_3(&fresh, cipher, secret));
			pass_record(seq % 2 ? &used : &fresh, seq % 2 ? &fresh : &used, seq);
		}
	}
	kdtls_traffic_keys_clear(&used);
	kdtls_traffic_keys_clear(&fresh);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(used_keys_work_like_new_ones_in_both_directions),
		cmocka_unit_test(default_settings_agree_on_what_both_kernels_have),
		cmocka_unit_test(a_list_that_the_kernel_cannot_do_fails_at_once),
		cmocka_unit_test(a_ticket_for_a_cipher_that_is_gone_leads_to_a_full_handshake),
	};
	const struct CMUnitTest only_1_3[] = {
		cmocka_unit_test(a_version_without_a_cipher_is_not_offered),
	};

	return !!run_per_protocol_and_1_3(tests, ARRAY_SIZE(tests), only_1_3, ARRAY_SIZE(only_1_3));
}
