// SPDX-License-Identifier: MIT
/* Small devices that cannot connect by default, and the messages that say why. */
#include "pair.h"

/* Replaces each suite in a hello by @suite. */
static u16 suite;

static size_t offer_only_that_suite(int sender, u8 *datagram, size_t len)
{
	const u8 *random;
	u8 *list;

	if (!kdtls_hello_sniff(datagram, len, &random))
		return len;
	list = datagram + SESSION_ID_AT + 1;
	list += 1 + *list;
	for (size_t at = 0; at < get_unaligned_be16(list); at += 2)
		put_unaligned_be16(suite, list + 2 + at);
	return len;
}

static void offer(u16 number, const char *cause)
{
	pair_configure_usual();
	pair_start("localhost");
	suite = number;
	model.tamper = offer_only_that_suite;
	pair_expect_failure(&server, KDTLS_ERROR_PROTOCOL, cause);
}

static void a_client_with_only_ccm_8_or_cbc_is_named(void **state)
{
	offer(0xc0ae, "only CCM_8");
	offer(0xc0a8, "only CCM_8");
	offer(0xc023, "only CBC");
	offer(0x008c, "only CBC");
	/* RSA key transport with GCM, and a supported suite for another kind of key */
	offer(0x009c, "no cipher suite that fits");
	offer(0xc02f, "no cipher suite that fits");
}

/* Its alert does not say more. */
static void a_server_with_only_ccm_8_is_suspected(void **state)
{
	pair_configure_usual();
	set_text(server.config, KDTLS_CIPHERS, "TLS_ECDHE_ECDSA_WITH_AES_128_CCM_8");
	pair_start("localhost");
	pair_expect_failure(&client, KDTLS_ERROR_ALERT, "CCM_8");
	assert_error(&client.error, KDTLS_ERROR_ALERT, "raw public key");
}

static void start_with_keys(const char *client_key)
{
	pair_configure(make_config(NULL, NULL), make_config(NULL, NULL));
	assert_int_equal(kdtls_config_add_psk(client.config, "door 7", client_key, 16, NULL), 0);
	add_psk(server.config, "door 7");
	pair_start(NULL);
}

static void a_wrong_key_is_named_with_its_identity_within_seconds(void **state)
{
	start_with_keys("fedcba9876543210");
	pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "keys of \"door\\x207\"");
	assert_error(&client.error, KDTLS_ERROR_ALERT, "key");
	assert_true(model.now < 1000 + 2000);
}

/* The server here counts no forgeries, and so just keeps repeating its flight, as others do. */
static void a_client_suspects_its_key_if_the_server_stays_silent(void **state)
{
	start_with_keys("fedcba9876543210");
	model.hides_forgeries = true;
	pair_expect_failure(&client, KDTLS_ERROR_TIMEOUT, "same pre-shared key");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_client_with_only_ccm_8_or_cbc_is_named),
		cmocka_unit_test(a_server_with_only_ccm_8_is_suspected),
		cmocka_unit_test(a_wrong_key_is_named_with_its_identity_within_seconds),
		cmocka_unit_test(a_client_suspects_its_key_if_the_server_stays_silent),
	};

	protocol = DTLS_PROTOCOL_1_2;
	return !!cmocka_run_group_tests(tests, NULL, NULL);
}
