// SPDX-License-Identifier: MIT
/* What the library makes printable: a peer's text, and the numbers of suites and counters. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>
#include <openssl/ssl.h>

#include <kdtls.h>

static void every_byte_is_kept_or_escaped(void **state)
{
	for (int value = 0; value < 256; value++) {
		char out[KDTLS_ESCAPED_SIZE(1)], wanted[8];
		unsigned char byte = value;

		sprintf(wanted, value >= 0x20 && value < 0x7f ? "%c" : "\\x%02x", value);
		assert_int_equal(kdtls_escape(out, sizeof(out), &byte, 1, NULL), strlen(wanted));
		assert_string_equal(out, wanted);
	}
}

static void separators_are_escaped_on_request(void **state)
{
	char out[32];

	kdtls_escape(out, sizeof(out), "a,b\\\0c d", 8, ",\\");
	assert_string_equal(out, "a\\x2cb\\x5c\\x00c d");
}

static void a_short_buffer_gets_a_start_of_whole_escapes(void **state)
{
	static const char *const starts[] = { "", "a", "a", "a", "a", "a\\x1b", "a\\x1bb" };

	assert_int_equal(kdtls_escape(NULL, 0, "a\033b", 3, NULL), 6);
	for (size_t size = 1; size <= 7; size++) {
		char out[8] = "????????";

		assert_int_equal(kdtls_escape(out, size, "a\033b", 3, NULL), 6);
		assert_string_equal(out, starts[size - 1]);
		assert_int_equal(out[size], '?');
	}
}

static void suites_have_their_iana_numbers(void **state)
{
	SSL_CTX *context = SSL_CTX_new(TLS_method());
	SSL *ssl = SSL_new(context);
	int named = 0;

	for (unsigned int number = 0; number <= UINT16_MAX; number++) {
		const unsigned char bytes[] = { number >> 8, number };

		if (!kdtls_suite_name(number))
			continue;
		assert_string_equal(kdtls_suite_name(number),
				    SSL_CIPHER_standard_name(SSL_CIPHER_find(ssl, bytes)));
		named++;
	}
	assert_int_equal(named, 22);
	assert_null(kdtls_suite_name(0x11301));
	SSL_free(ssl);
	SSL_CTX_free(context);
}

static void each_counter_has_a_name(void **state)
{
	for (unsigned int i = 0; i < __DTLS_STAT_COUNT; i++)
		assert_non_null(kdtls_counter_name(i));
	assert_string_equal(kdtls_counter_name(DTLS_STAT_RX_REPLAYS), "rx_replays");
	assert_null(kdtls_counter_name(__DTLS_STAT_COUNT));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_byte_is_kept_or_escaped),
		cmocka_unit_test(separators_are_escaped_on_request),
		cmocka_unit_test(a_short_buffer_gets_a_start_of_whole_escapes),
		cmocka_unit_test(suites_have_their_iana_numbers),
		cmocka_unit_test(each_counter_has_a_name),
	};

	return !!cmocka_run_group_tests(tests, NULL, NULL);
}
