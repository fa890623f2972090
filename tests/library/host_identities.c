// SPDX-License-Identifier: MIT
/* PSK identities of any bytes, and the files that hold them. */
#include "handshake/output.h"
#include "pair.h"

#define FILE_KEY "\x0a\xbc\xde\xf0"
#define HEX_16 "00112233445566778899aabbccddeeff"

static struct kdtls_error error;

static void connect_as(const char *identity, const char *path)
{
	pair_configure(make_config(NULL, NULL), make_config(NULL, NULL));
	assert_done(kdtls_config_add_psk(client.config, identity, FILE_KEY, 4, &error), &error);
	assert_done(kdtls_config_add_psk_file(server.config, path, &error), &error);
	pair_connect();
	assert_fact(server.session, KDTLS_FACT_PSK_IDENTITY, identity);
	assert_fact(client.session, KDTLS_FACT_PSK_IDENTITY, identity);
}

static void psk_files_in_every_layout(void **state)
{
	static const char *const identities[] = { "plain", "UPPER", "two words", "urn:dev#1",
						  "last" };
	static const char text[] = "# comment: not a key\nversion 1\n\n"
				   "plain:0abcdef0\n"
				   "UPPER:0X0ABCDEF0 # the lab\n"
				   " \t"
				   "\n"
				   "\ttwo words : 0x0a 0xBc de\tf0 \t"
				   "\n"
				   "urn:dev#1:0abc def0\n"
				   "last:0abcdef0";

	for (size_t i = 0; i < ARRAY_SIZE(identities); i++)
		connect_as(identities[i], rewrite(text, "", "\n", false));
	connect_as("plain", rewrite("plain:0abcdef0\n", "\xef\xbb\xbf", "\r\n", false));
	connect_as("plain", rewrite(text, "", "\r", false));
	connect_as("plain", rewrite(text, "", "\r\n", true));
	connect_as("sue", rewrite("ann:00112233\n\xef\xbb\xbfsue:0abcdef0", "", "\n", false));
}

static void format_1_keeps_its_meaning(void **state)
{
	/* What a line has before its key, and the identity's canonical form. */
	static const char *const cases[][2] = {
		{ "\"ann\"", "\"ann\"" },
		{ "\"half", "\"half" },
		{ "domain\\x00", "domain\\x00" },
		{ "\"a\\x00b\"", "\"\\x22a\\x5cx00b\\x22\"" },
		{ "caf\xc3\xa9 \xff", "caf\xc3\xa9 \xff" },
		{ "urn:dev:mac:0024befffe804ff1" },
		{ "urn:uuid:f81d4fae-7dec-11d0-a765-00a0c91e6bf6" },
		{ "urn:imei:490154203237518" },
		{ "02:00:5e:10:00:01" },
		{ "2001:db8::1" },
		{ "device:" HEX_16 },
		{ HEX_16 HEX_16 },
	};
	char line[128];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		snprintf(line, sizeof(line), "%s:0abcdef0\n", cases[i][0]);
		connect_as(cases[i][1] ?: cases[i][0], rewrite(line, "", "\n", false));
	}
}

static void format_2_has_quotes(void **state)
{
	static const char *const identities[] = { "plain",  " a #b: ", "\"q\"",
						  "c\\d",   "\n\xff",  "sha1:" HEX_16 "00112233",
						  "\"old\"" };
	static const char text[] = "version 2\n"
				   "plain:0abcdef0\n"
				   "  \" a #b: \" : 0abc def0 # \"comment\n"
				   "\"\\\"q\\x22\":0abcdef0\n"
				   "\"c\\\\d\":0abcdef0\n"
				   "\"\\x0a\\xFF\":0abcdef0\n"
				   "\"sha1:" HEX_16 "00112233\":0abcdef0\n"
				   "version 1\n"
				   "\"old\":0abcdef0\n";

	for (size_t i = 0; i < ARRAY_SIZE(identities); i++)
		connect_as(identities[i], rewrite(text, "", "\n", false));
}

static void faulty_psk_files_name_the_line_and_add_nothing(void **state)
{
	static const char *const cases[][2] = {
		{ "\r\nodd:0011223", "line 3: the key has an odd number" },
		{ "split:001 12233", "line 2: the key has an odd number" },
		{ "word:password", "line 2: the key has a character that is not a hex" },
		{ "spaced 00112233", "line 2: there is no colon" },
		{ ":00112233", "line 2: the identity must" },
		{ "none:", "line 2: the key must have 4" },
		{ "good:44556677", "line 2: the identity already has a key" },
		{ "version 3", "later format than 2 on line 2" },
		{ "ann:00:11:22:33", "line 2: the key seems to be in colon-separated" },
		{ "ann:00112233:44556677:8899aabb:ccddeeff",
		  "line 2: the key seems to be in colon" },
		{ "ann:0011223344556677:8899aabbccddeeff", "line 2: the key seems to be in colon" },
		{ "ann:0011223344556677:8899aabbccddeeff:00112233", "line 2: the key seems" },
		{ "ann:" HEX_16 "bob:" HEX_16, "line 2: the identity seems to hold a key" },
		{ "ann:" HEX_16 "17:" HEX_16, "line 2: the identity seems to hold a key" },
		{ "ann:" HEX_16 "urn:dev:1:" HEX_16, "line 2: the identity seems to hold a key" },
		{ "ann:" HEX_16 "# lab: 1:" HEX_16, "line 2: the identity seems to hold a key" },
		{ "a:1: 0x0011 2233 4455 6677 sue:" HEX_16, "line 2: the identity seems to hold" },
		{ "ann:00112233bob:44556677", "line 2: the identity seems to hold a key" },
		{ "ann:001122334455667742:8899aabbccddeeff", "line 2: the identity seems to hold" },
		{ "ann:" HEX_16 "version 1", "line 2: the key has a character" },
		{ "version 2\nann:00112233ab:44556677", "line 3: there are several colons" },
		{ "version 2\n\"ann\":00112233ab:44556677", "line 3: the key has a colon" },
		{ "version 2\n\"ann:00112233", "line 3: the identity has no closing quote" },
		{ "version 2\n\"ann\\\":00112233", "line 3: the identity has no closing quote" },
		{ "version 2\n\"ann\"e:00112233", "line 3: the identity goes on after" },
		{ "version 2\n\"a\\n\":00112233", "line 3: the identity has an escape" },
		{ "version 2\n\"a\\x0\":00112233", "line 3: the identity has an escape" },
		{ "version 2\n\"\":00112233", "line 3: the identity must" },
		{ "version 2\n\"g\\x6fod\":00112233", "line 3: the identity already has a key" },
	};

	pair_configure(make_config(NULL, NULL), NULL);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *path = rewrite(cases[i][0], "good:00112233\n", "\n", false);

		assert_int_equal(kdtls_config_add_psk_file(client.config, path, &error), -1);
		assert_error(&error, KDTLS_ERROR_FILE, path);
		assert_error(&error, KDTLS_ERROR_FILE, cases[i][1]);
		assert_null(strstr(error.text, "0011"));
		assert_null(client.config->psks);
		assert_null(client.config->first_psk);
	}
	assert_int_equal(kdtls_config_add_psk_data(client.config, "a", "# nothing", 9, &error), -1);
	assert_error(&error, KDTLS_ERROR_FILE, "holds no key");
	assert_int_equal(kdtls_config_add_psk_data(client.config, "a", "\n\n\0", 3, &error), -1);
	assert_error(&error, KDTLS_ERROR_FILE, "not text on line 3");
}

static void assert_survives_each_form(const void *bytes, size_t len)
{
	char identity[KDTLS_IDENTITY_SIZE], shown[KDTLS_IDENTITY_SIZE];
	char argument[KDTLS_IDENTITY_SIZE + sizeof(HEX_16)];
	struct kdtls_raw_identity raw;
	struct kdtls_psk_entry entry;

	kdtls_identity_encode(bytes, len, identity);
	assert_null(kdtls_identity_decode(identity, &raw));
	assert_int_equal(raw.len, len);
	assert_memory_equal(raw.bytes, bytes, len);

	kdtls_identity_show(identity, shown);
	assert_int_equal(kdtls_escape(NULL, 0, shown, strlen(shown), " "), strlen(shown));
	assert_null(kdtls_identity_parse(shown, entry.identity));
	assert_string_equal(entry.identity, identity);
	snprintf(argument, sizeof(argument), "%s:" HEX_16, shown);
	assert_null(kdtls_psk_parse(argument, KDTLS_PSK_ARGUMENT, &entry));
	assert_string_equal(entry.identity, identity);
}

/* Each form leads back to the bytes, so no two identities share one. */
static void no_two_identities_look_alike(void **state)
{
	static const char alphabet[8] = "\0\"\\x0: \xff";
	char bytes[KDTLS_IDENTITY_MAX] = {};

	assert_survives_each_form(bytes, sizeof(bytes));
	assert_survives_each_form("\"\\x00\"", 6);
	for (size_t len = 1; len <= 4; len++) {
		for (unsigned int choice = 0; choice < 1U << 3 * len; choice++) {
			for (size_t i = 0; i < len; i++)
				bytes[i] = alphabet[choice >> 3 * i & 7];
			assert_survives_each_form(bytes, len);
		}
	}
}

static void a_keys_payload_holds_any_identity(void **state)
{
	static const char *const identities[] = { "\"a\\x00b\"", "-----BEGIN x", "#\n", " \"",
						  "urn:" HEX_16 "x" };
	char payload[4096];
	int len;

	pair_configure(make_config(NULL, NULL), make_config(NULL, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(identities); i++)
		add_psk(client.config, identities[i]);
	len = kdtls_config_key_payload(client.config, DTLS_IDENTITY, payload, 4096, &error);
	assert_done(len, &error);
	assert_null(memmem(payload, len, "-----BEGIN ", strlen("-----BEGIN ")));
	assert_done(kdtls_config_add_psk_data(server.config, "key", payload, len, &error), &error);
	for (size_t i = 0; i < ARRAY_SIZE(identities); i++) {
		assert_int_equal(kdtls_config_add_psk(server.config, identities[i], KEY, 16,
						      &error),
				 -1);
		assert_error(&error, KDTLS_ERROR_USAGE, "already has a key");
	}
}

#define WITH_ZERO "\"ann\\x00x\""
#define STAND_IN "ann~x"

static void put_zero(void *bytes, size_t len)
{
	char *identity = memmem(bytes, len, STAND_IN, strlen(STAND_IN));

	if (identity)
		identity[strlen("ann")] = '\0';
}

static size_t put_zero_on_the_wire(int sender, u8 *datagram, size_t len)
{
	put_zero(datagram, len);
	return len;
}

/* OpenSSL builds each message in one buffer, and hashes it after it has written the record. */
static void put_zero_in_the_transcript(int written, int version, int type, const void *content,
				       size_t len, SSL *ssl, void *arg)
{
	static void *buffer;

	if (written && type == KDTLS_HANDSHAKE)
		buffer = (void *)content;
	if (written && type == SSL3_RT_HEADER && SSL_get_state(ssl) == TLS_ST_CW_KEY_EXCH)
		put_zero(buffer, 64);
	kdtls_output_message_cb(written, version, type, content, len, ssl, arg);
}

/* Starts a client that sends WITH_ZERO, which in DTLS 1.2 OpenSSL would not. */
static void start_with_zero(void)
{
	add_psk(client.config, protocol == DTLS_PROTOCOL_1_3 ? WITH_ZERO : STAND_IN);
	pair_start(NULL);
	SSL_set_msg_callback(client.session->ssl, put_zero_in_the_transcript);
	model.tamper = put_zero_on_the_wire;
}

static size_t look_up(void *wanted, const struct kdtls_session *session, const char *identity,
		      unsigned char *key, size_t size)
{
	memcpy(key, KEY, 16);
	return strcmp(identity, wanted) ? 0 : 16;
}

static void start_server_with(const char *identity, bool by_lookup)
{
	pair_configure(make_config(NULL, NULL), make_config(NULL, NULL));
	if (by_lookup)
		kdtls_config_set_psk_lookup(server.config, look_up, (void *)identity, NULL);
	else
		add_psk(server.config, identity);
	start_with_zero();
}

static void a_zero_byte_does_not_end_an_identity(void **state)
{
	for (int by_lookup = 0; by_lookup < 2; by_lookup++) {
		start_server_with("ann", by_lookup);
		pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "identity is unknown");
		start_server_with(WITH_ZERO, by_lookup);
		pair_finish();
		assert_fact(server.session, KDTLS_FACT_PSK_IDENTITY, WITH_ZERO);
	}
}

static void a_client_never_sends_a_prefix(void **state)
{
	pair_configure(make_config(NULL, NULL), make_config(NULL, NULL));
	set_number(client.config, KDTLS_PROTOCOL, 0);
	add_psk(client.config, WITH_ZERO);
	add_psk(server.config, "ann");
	add_psk(server.config, WITH_ZERO);
	pair_start(NULL);
	if (protocol == DTLS_PROTOCOL_1_2) {
		pair_expect_failure(&client, KDTLS_ERROR_PROTOCOL, "zero byte in DTLS 1.2");
		return;
	}
	pair_finish();
	assert_fact(server.session, KDTLS_FACT_PSK_IDENTITY, WITH_ZERO);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(psk_files_in_every_layout),
		cmocka_unit_test(format_1_keeps_its_meaning),
		cmocka_unit_test(format_2_has_quotes),
		cmocka_unit_test(faulty_psk_files_name_the_line_and_add_nothing),
		cmocka_unit_test(no_two_identities_look_alike),
		cmocka_unit_test(a_keys_payload_holds_any_identity),
		cmocka_unit_test(a_zero_byte_does_not_end_an_identity),
		cmocka_unit_test(a_client_never_sends_a_prefix),
	};

	return !!run_per_protocol(tests, ARRAY_SIZE(tests));
}
