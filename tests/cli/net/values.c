// SPDX-License-Identifier: MIT
/* The checks of addresses and names that a user or a server gives a tunnel. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "net/dns.h"
#include "net/prefix.h"
#include "util/macros.h"

static struct kdtls_prefix parse(const char *text)
{
	struct kdtls_prefix prefix;

	assert_null(prefix_parse_address(&prefix, text));
	return prefix;
}

static void addresses_keep_host_bits(void **state)
{
	static const char *const texts[] = {
		"10.8.0.2/24",
		"10.8.0.2",
		"::/0",
		"ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff/127",
	};
	char text[PREFIX_TEXT_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct kdtls_prefix prefix = parse(texts[i]);

		assert_string_equal(prefix_format(&prefix, text), texts[i]);
	}
}

static void bad_addresses_are_refused(void **state)
{
	static const char *const texts[] = {
		"",
		"10.8.0",
		"10.8.0.2/",
		"10.8.0.2/33",
		"10.8.0.2/-1",
		"10.8.0.2/4294967320",
		"10.8.0.2/24x",
		"fd08::/129",
		"02:00:00:00:00:01",
		"0000:0000:0000:0000:0000:0000:0000:0000:0000:0000",
	};
	struct kdtls_prefix prefix;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_non_null(prefix_parse_address(&prefix, texts[i]));
}

static void networks_end_within_a_byte(void **state)
{
	struct kdtls_prefix address = parse("172.31.255.255"), beyond = parse("172.32.0.0");
	struct kdtls_prefix network = prefix_truncate(&address, 12);
	struct kdtls_prefix wider = prefix_truncate(&address, 11);
	char text[PREFIX_TEXT_SIZE];

	assert_string_equal(prefix_format(&network, text), "172.16.0.0/12");
	assert_true(prefix_contains(&network, &address));
	assert_false(prefix_contains(&network, &beyond));
	assert_false(prefix_contains(&network, &wider));
	assert_true(prefix_is_private(&network));
	assert_false(prefix_is_private(&wider));
}

static void special_addresses_are_no_hosts(void **state)
{
	static const char *const texts[] = {
		"0.0.0.0", "127.0.0.1/1", "169.254.1.1", "224.0.0.1", "255.255.255.255",
		"::",	   "::1",	  "fe80::1",	 "ff02::1",   "::ffff:10.8.0.2",
	};
	struct kdtls_prefix ipv4 = parse("10.8.0.2/24"), ipv6 = parse("fd08::2/64");

	assert_true(prefix_is_unicast_host(&ipv4));
	assert_true(prefix_is_unicast_host(&ipv6));
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct kdtls_prefix address = parse(texts[i]);

		assert_false(prefix_is_unicast_host(&address));
	}
}

static void only_domain_names_pass(void **state)
{
	static const char *const texts[] = {
		"",	".",  "a..b",	"a.", "-x", "a-.b", "a b", "a\nnameserver 10.8.0.9",
		"$(a)", "~.", "10.8.0",
	};
	char name[255] = "";

	assert_true(is_domain_name("corp"));
	assert_true(is_domain_name("_a.1-b.Example"));
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_false(is_domain_name(texts[i]));
	memset(name, 'a', 253);
	name[127] = '.';
	name[191] = '.';
	name[64] = '.';
	assert_false(is_domain_name(name));
	name[64] = 'a';
	name[63] = '.';
	assert_true(is_domain_name(name));
	name[253] = 'a';
	assert_false(is_domain_name(name));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(addresses_keep_host_bits),
		cmocka_unit_test(bad_addresses_are_refused),
		cmocka_unit_test(networks_end_within_a_byte),
		cmocka_unit_test(special_addresses_are_no_hosts),
		cmocka_unit_test(only_domain_names_pass),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
