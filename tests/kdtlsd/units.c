// SPDX-License-Identifier: MIT
/* Unit tests for kdtlsd: parsing its file, matching ClientHellos, and formatting addresses. */
#include <arpa/inet.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "handle.h"
#include "match.h"
#include "settings.h"
#include "util/rendezvous.h"

static struct settings settings;
static char last_error[512];

static void record_error(void *arg, unsigned int line, const char *text)
{
	snprintf(last_error, sizeof(last_error), "%u: %s", line, text);
}

/* Parses from a buffer of exactly that size, so that the sanitizer catches an over-read. */
static unsigned int parse_bytes(const char *text, size_t len)
{
	char *copy = memcpy(malloc(len ?: 1), text, len);
	unsigned int errors = settings_parse(&settings, copy, len, record_error, NULL);

	free(copy);
	return errors;
}

static void accepts(const char *text)
{
	assert_string_equal(parse_bytes(text, strlen(text)) ? last_error : "", "");
}

static void refuses(const char *text, const char *start)
{
	assert_int_equal(parse_bytes(text, strlen(text)), 1);
	last_error[strlen(start)] = '\0';
	assert_string_equal(last_error, start);
}

static const char full_file[] = "\xef\xbb\xbfversion = 1\r\n"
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
	accepts(full_file);
	assert_int_equal(settings.cas.count, 2);
	assert_string_equal(settings.cas.items[0].value, "/a#b");
	assert_string_equal(settings.cas.items[1].value, "/c # d");
	assert_int_equal(settings.cas.items[1].line, 3);
	assert_int_equal(settings.protocol.value, DTLS_PROTOCOL_1_2);
	assert_string_equal(settings.groups.value, "X25519,P-256:P-384");
	assert_int_equal(settings.cid_length.value, 8);
	assert_int_equal(settings.timeout_ms.value, 100);
	assert_int_equal(settings.handshakes.value, 7);
	assert_int_equal(settings.tickets.value, 0);

	accepts("");
	assert_int_equal(settings.cas.count + settings.protocol.value + settings.groups.line, 0);
	assert_int_equal(settings.cid_length.value, -1);
	assert_int_equal(settings.tickets.value, 1);
}

static void an_error_has_its_line_number(void **state)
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

	for (int i = 0; i <= SETTINGS_MAX_PATHS; i++)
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
	char text[sizeof(full_file)];
	unsigned int refused = 0;

	for (size_t at = 0; at < sizeof(full_file); at++) {
		refused += !!parse_bytes(full_file, at);
		for (size_t i = 0; i < sizeof(odd); i++) {
			memcpy(text, full_file, sizeof(full_file));
			text[at] = odd[i];
			refused += !!parse_bytes(text, sizeof(full_file) - 1);
			assert_in_range(settings.tickets.value, 0, 4);
			assert_in_range(settings.handshakes.value, 1, 4096);
		}
	}
	assert_true(refused > sizeof(full_file));
}

static void names_match_as_in_certificates(void **state)
{
	static const char *const invalid[] = {
		"a,", ",a", "*", "*.", "a*.b", "a.*.b", ".a", "a..b"
	};
	static const char *const mismatches[] = { "b.test", ".b.test", "x.y.b.test", "xb.test",
						  "a.tes",  ".",       "*",	     NULL };
	const char *names = "*.B.test,a.test.,x.b.test";

	assert_true(match_names_are_valid(names) && match_names_are_valid(NULL));
	for (size_t i = 0; i < sizeof(invalid) / sizeof(*invalid); i++)
		assert_false(match_names_are_valid(invalid[i]));
	for (size_t i = 0; i < sizeof(mismatches) / sizeof(*mismatches); i++)
		assert_int_equal(match_server_name(names, mismatches[i]), 0);
	assert_true(match_server_name(NULL, NULL));
	assert_true(match_server_name(names, "y.b.TEST.") > match_server_name(NULL, "y.b.test"));
	assert_true(match_server_name(names, "x.b.test") > match_server_name(names, "y.b.test"));
	assert_int_equal(match_server_name(names, "A.test"), match_server_name(names, "x.b.test"));
}

static void the_clients_first_protocol_wins(void **state)
{
	struct kdtls_offer offer = { .alpn = (const void *)"\4coap\3x,y\1h", .alpn_len = 11 };

	assert_true(match_alpn("z,coap", &offer) > match_alpn("h", &offer));
	assert_true(match_alpn("h", &offer) > match_alpn(NULL, &offer));
	assert_int_equal(match_alpn("x,y,coa,coaps,COAP", &offer), 0);
	offer = (struct kdtls_offer){};
	assert_int_equal(match_alpn("h", &offer), 0);
	assert_true(match_alpn(NULL, &offer));
}

static void equal_listeners_get_even_shares(void **state)
{
	struct sockaddr_in peer = { .sin_family = AF_INET };
	int shares[4] = {};

	for (int port = 0; port < 4000; port++) {
		int best = 0;

		peer.sin_port = htons(port);
		for (int i = 1; i < 4; i++) {
			if (kdtls_rendezvous_score(i + 1, &peer, sizeof(peer)) >
			    kdtls_rendezvous_score(best + 1, &peer, sizeof(peer)))
				best = i;
		}
		shares[best]++;
	}
	for (int i = 0; i < 4; i++)
		assert_in_range(shares[i], 900, 1100);
}

static void a_mapped_address_is_logged_as_ipv4(void **state)
{
	char text[KDTLS_SOCKADDR_TEXT_SIZE], expected[KDTLS_SOCKADDR_TEXT_SIZE];
	struct sockaddr_in6 address = { .sin6_family = AF_INET6 };
	int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0), off = 0;
	socklen_t len = sizeof(address);

	if (fd < 0)
		skip();
	assert_int_equal(setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off)), 0);
	assert_int_equal(inet_pton(AF_INET6, "::ffff:127.0.0.1", &address.sin6_addr), 1);
	assert_int_equal(bind(fd, (struct sockaddr *)&address, len), 0);
	assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &len), 0);
	snprintf(expected, sizeof(expected), "127.0.0.1:%u", ntohs(address.sin6_port));

	handle_local_address(fd, text);
	assert_string_equal(text, expected);
	handle_peer_address(fd, text);
	assert_string_equal(text, "an unknown address");
	assert_int_equal(connect(fd, (struct sockaddr *)&address, len), 0);
	handle_peer_address(fd, text);
	assert_string_equal(text, expected);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_is_read_however_it_was_typed),
		cmocka_unit_test(an_error_has_its_line_number),
		cmocka_unit_test(a_damaged_file_does_no_harm),
		cmocka_unit_test(names_match_as_in_certificates),
		cmocka_unit_test(the_clients_first_protocol_wins),
		cmocka_unit_test(equal_listeners_get_even_shares),
		cmocka_unit_test(a_mapped_address_is_logged_as_ipv4),
	};

	return !!cmocka_run_group_tests(tests, NULL, NULL);
}
