// SPDX-License-Identifier: MIT
/* The parts of kdtlsd that touch nothing: its file's syntax, and the matching of hellos. */
#include <netinet/in.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "route.h"
#include "settings.h"

static struct settings settings;
static char last_mistake[512];

static void note(void *arg, unsigned int line, const char *text)
{
	snprintf(last_mistake, sizeof(last_mistake), "%u: %s", line, text);
}

/* From a buffer of just that size, so that the sanitizer sees a read beyond it. */
static unsigned int parse_bytes(const char *text, size_t len)
{
	char *copy = memcpy(malloc(len ?: 1), text, len);
	unsigned int mistakes = settings_parse(&settings, copy, len, note, NULL);

	free(copy);
	return mistakes;
}

static void accepts(const char *text)
{
	assert_string_equal(parse_bytes(text, strlen(text)) ? last_mistake : "", "");
}

static void refuses(const char *text, const char *start)
{
	assert_int_equal(parse_bytes(text, strlen(text)), 1);
	last_mistake[strlen(start)] = '\0';
	assert_string_equal(last_mistake, start);
}

static const char whole[] = "\xef\xbb\xbfversion = 1\r\n"
			    "\tCA=/a#b # the first\r"
			    "ca \"/c # d\"  # the second\n"
			    "\n"
			    "protocol = '1.2'\n"
			    "groups = X25519 , P-256: P-384\n"
			    "cid-length\u00a0 8\n"
			    "max-timeout-ms = 0100\n"
			    "max-handshakes = 7\n"
			    "tickets = 0";

static void a_file_is_read_however_it_was_typed(void **state)
{
	accepts(whole);
	assert_int_equal(settings.ca_count, 2);
	assert_string_equal(settings.cas[0].value, "/a#b");
	assert_string_equal(settings.cas[1].value, "/c # d");
	assert_int_equal(settings.cas[1].line, 3);
	assert_int_equal(settings.protocol.value, DTLS_PROTOCOL_1_2);
	assert_string_equal(settings.groups.value, "X25519,P-256:P-384");
	assert_int_equal(settings.cid_length.value, 8);
	assert_int_equal(settings.timeout_ms.value, 100);
	assert_int_equal(settings.handshakes.value, 7);
	assert_int_equal(settings.tickets.value, 0);

	accepts("");
	assert_int_equal(settings.ca_count + settings.protocol.value + settings.groups.line, 0);
	assert_int_equal(settings.cid_length.value, -1);
	assert_int_equal(settings.tickets.value, 1);
}

static void a_mistake_has_its_line(void **state)
{
	static char text[8192];

	refuses("\r\n\r\nticket = 1", "3: there is no setting 'ticket'");
	refuses("tickets = 1\ntickets = 1", "2: tickets is set on line 1 too");
	refuses("tickets = 5", "1: tickets must be a number from 0 to 4");
	refuses("tickets = 18446744073709551617", "1: tickets must be a number");
	refuses("max-timeout-ms = 30s", "1: max-timeout-ms must be a number");
	refuses("max-timeout-ms = 1,000", "1: max-timeout-ms must be a number");
	refuses("ca = # none", "1: ca has no value");
	refuses("ca = \"/a", "1: the value of ca must end");
	refuses("ca = \"/a\" b", "1: the value of ca must end");
	refuses("version = 2\nnovelty = 1", "1: this kdtlsd reads version 1");
	assert_int_equal(parse_bytes("c\0a\0\n\0c\0", 8), 1);

	for (int i = 0; i <= SETTINGS_MAX_CAS; i++)
		memcpy(text + 5 * i, "ca a\n", 5);
	refuses(text, "17: there are more than 16");
	memset(text + 3, 'a', SETTINGS_MAX_TEXT + 1);
	refuses(text, "1: the value of ca is longer");
	memset(text + 3, 'a', 5000);
	refuses(text, "1: the line is longer");
}

static void a_damaged_file_does_no_harm(void **state)
{
	static const char odd[] = "\0\r\n \t#=\"',:-9\xff";
	char text[sizeof(whole)];
	unsigned int refused = 0;

	for (size_t at = 0; at < sizeof(whole); at++) {
		refused += !!parse_bytes(whole, at);
		for (size_t i = 0; i < sizeof(odd); i++) {
			memcpy(text, whole, sizeof(whole));
			text[at] = odd[i];
			refused += !!parse_bytes(text, sizeof(whole) - 1);
			assert_in_range(settings.tickets.value, 0, 4);
			assert_in_range(settings.handshakes.value, 1, 4096);
		}
	}
	assert_true(refused > sizeof(whole));
}

static void names_match_as_in_certificates(void **state)
{
	static const char *const faulty[] = {
		"a,", ",a", "*", "*.", "a*.b", "a.*.b", ".a", "a..b"
	};
	static const char *const strangers[] = { "b.test", ".b.test", "x.y.b.test", "xb.test",
						 "a.tes",  ".",	      "*",	    NULL };
	const char *names = "*.B.test,a.test.,x.b.test";

	assert_true(route_names_are_valid(names) && route_names_are_valid(NULL));
	for (size_t i = 0; i < sizeof(faulty) / sizeof(*faulty); i++)
		assert_false(route_names_are_valid(faulty[i]));
	for (size_t i = 0; i < sizeof(strangers) / sizeof(*strangers); i++)
		assert_int_equal(route_name_rank(names, strangers[i]), 0);
	assert_true(route_name_rank(NULL, NULL));
	assert_true(route_name_rank(names, "y.b.TEST.") > route_name_rank(NULL, "y.b.test"));
	assert_true(route_name_rank(names, "x.b.test") > route_name_rank(names, "y.b.test"));
	assert_int_equal(route_name_rank(names, "A.test"), route_name_rank(names, "x.b.test"));
}

static void the_clients_first_protocol_wins(void **state)
{
	struct kdtls_offer offer = { .alpn = (const void *)"\4coap\3x,y\1h", .alpn_len = 11 };

	assert_true(route_alpn_rank("z,coap", &offer) > route_alpn_rank("h", &offer));
	assert_true(route_alpn_rank("h", &offer) > route_alpn_rank(NULL, &offer));
	assert_int_equal(route_alpn_rank("x,y,coa,coaps,COAP", &offer), 0);
	offer = (struct kdtls_offer){};
	assert_int_equal(route_alpn_rank("h", &offer), 0);
	assert_true(route_alpn_rank(NULL, &offer));
}

static void equals_get_even_shares(void **state)
{
	struct sockaddr_in peer = { .sin_family = AF_INET };
	struct kdtls_offer offer = { .peer = (struct sockaddr *)&peer, .peer_len = sizeof(peer) };
	int shares[4] = {};

	for (int port = 0; port < 4000; port++) {
		int best = 0;

		peer.sin_port = htons(port);
		for (int i = 1; i < 4; i++) {
			if (route_lot(i + 1, &offer) > route_lot(best + 1, &offer))
				best = i;
		}
		shares[best]++;
	}
	for (int i = 0; i < 4; i++)
		assert_in_range(shares[i], 900, 1100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_is_read_however_it_was_typed),
		cmocka_unit_test(a_mistake_has_its_line),
		cmocka_unit_test(a_damaged_file_does_no_harm),
		cmocka_unit_test(names_match_as_in_certificates),
		cmocka_unit_test(the_clients_first_protocol_wins),
		cmocka_unit_test(equals_get_even_shares),
	};

	return !!cmocka_run_group_tests(tests, NULL, NULL);
}
