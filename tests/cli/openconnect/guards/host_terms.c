// SPDX-License-Identifier: MIT
#include "net/prefix.h"
#include "openconnect/terms.h"
#include "parsing.h"

#define OK "HTTP/1.1 200 OK\r\n"
#define MTU "X-CSTP-MTU: 1400\r\n"
#define GRANT OK MTU "X-CSTP-Address: 10.8.0.2\r\n"
#define BOTH GRANT "X-CSTP-Address-IP6: fd08::2/64\r\n"
#define DTLS GRANT "X-DTLS-CipherSuite: PSK-NEGOTIATE\r\n"

static struct kdtls_error error;
static struct terms terms;

static bool reads(const char *text)
{
	struct http_message response;
	bool is_valid;

	net_setup_free(&terms.net);
	assert_int_equal(feed_in_steps(&response, HTTP_RESPONSE, text, strlen(text), SIZE_MAX),
			 strlen(text));
	is_valid = terms_read(&terms, &response, &error);
	http_free(&response);
	return is_valid;
}

static void assert_list(const struct prefix_list *list, const char *expected)
{
	char all[512] = "", text[PREFIX_TEXT_SIZE], *end = all;

	for (size_t i = 0; i < list->count; i++)
		end += sprintf(end, "%s%s", i ? " " : "", prefix_format(&list->items[i], text));
	assert_string_equal(all, expected);
}

static void assert_refused(const char *text, const char *words)
{
	assert_false(reads(text));
	assert_error(&error, KDTLS_ERROR_PROTOCOL, words);
}

static void add(struct prefix_list *list, const char *text)
{
	struct kdtls_prefix prefix;

	assert_null(prefix_parse_address(&prefix, text));
	assert_true(prefix_list_add(list, &prefix));
}

static void the_responses_of_ocserv_are_read(void **state)
{
	for (int i = 0; i < 2; i++) {
		char *text = slurp(i ? SAMPLES "ocserv-1.3.0" : SAMPLES "ocserv-1.1.6", NULL);

		assert_true(reads(text));
		assert_list(&terms.net.addresses, "10.8.0.176/24 fd08::db00:57b8:9554:e84a");
		assert_list(&terms.net.routes, "10.20.0.0/17 10.20.192.0/18 fd20::/48");
		assert_list(&terms.net.dns_servers, "10.8.0.1 fd08::1");
		assert_int_equal(terms.net.search_count, 2);
		assert_string_equal(terms.net.search_domains[1], "corp.example.org");
		assert_int_equal(terms.net.mtu, 1434);
		assert_int_equal(terms.keepalive, 90);
		assert_int_equal(terms.rekey_time, i ? 172798 : 172812);
		assert_int_equal(terms.dtls_port, 4433);
		assert_int_equal(terms.app_id_len, 32);
		assert_int_equal(terms.app_id[31], i ? 0x6e : 0xd4);
		free(text);
	}
}

static void terms_read_back_as_they_were_written(void **state)
{
	struct terms given = { .keepalive = 7,
			       .rekey_time = 99,
			       .dtls_port = 443,
			       .app_id = { 1, [31] = 255 },
			       .app_id_len = APP_ID_LEN };
	char text[2048], *domains[2] = { "a.test", "b.test" };
	FILE *file = fmemopen(text, sizeof(text), "w");

	given.net = (struct net_setup){ .search_domains = domains, .search_count = 2, .mtu = 1300 };
	add(&given.net.addresses, "10.8.0.2/23");
	add(&given.net.addresses, "fd08::2/64");
	add(&given.net.routes, "192.0.2.128/25");
	add(&given.net.routes, "::/0");
	add(&given.net.dns_servers, "fd08::1");
	terms_write(file, &given);
	fclose(file);
	assert_true(reads(text));
	assert_list(&terms.net.addresses, "10.8.0.2/23 fd08::2/64");
	assert_list(&terms.net.routes, "10.8.0.0/23 192.0.2.128/25 fd08::/64 ::/0");
	assert_list(&terms.net.dns_servers, "fd08::1");
	assert_string_equal(terms.net.search_domains[1], "b.test");
	assert_true(terms.net.mtu == 1300 && terms.keepalive == 7 && terms.rekey_time == 99);
	assert_int_equal(terms.dtls_port, 443);
	assert_memory_equal(terms.app_id, given.app_id, APP_ID_LEN);
	given.net.search_domains = NULL;
	given.net.search_count = 0;
	net_setup_free(&given.net);
}

static struct wishes wishes_of(const char *text)
{
	struct http_message request;
	struct wishes wishes;

	assert_int_equal(feed_in_steps(&request, HTTP_REQUEST, text, strlen(text), 1),
			 strlen(text));
	wishes_read(&wishes, &request);
	http_free(&request);
	return wishes;
}

static void wishes_read_back_and_have_defaults(void **state)
{
	char text[1024];
	FILE *file = fmemopen(text, sizeof(text), "w");
	struct wishes got;

	wishes_write(file, &(struct wishes){ .base_mtu = 1492 }, "::1", "443", "abc");
	fclose(file);
	assert_non_null(strstr(text, "\r\nHost: [::1]:443\r\n"));
	got = wishes_of(text);
	assert_true(got.base_mtu == 1492 && got.takes_ipv4 && got.takes_ipv6 && got.takes_dtls);
	got = wishes_of(
		"CONNECT /x HTTP/1.1\r\nX-CSTP-Base-MTU: -1\r\nX-DTLS-CipherSuite: PSK-NEGOTIATE2:AES\r\n\r\n");
	assert_true(!got.base_mtu && got.takes_ipv4 && !got.takes_ipv6 && !got.takes_dtls);
	assert_int_equal(inner_mtu(AF_INET, 1500), 1434);
	assert_int_equal(inner_mtu(AF_INET6, 1500), 1414);
	assert_int_equal(inner_mtu(AF_INET6, 1), 1280);
	assert_int_equal(inner_mtu(AF_INET, UINT32_MAX), 16000);
}

static void each_netmask_gives_its_length(void **state)
{
	for (unsigned int len = 0; len <= 32; len++) {
		uint32_t mask = ~0ULL << (32 - len);
		char text[256];

		sprintf(text, GRANT "X-CSTP-Netmask: %u.%u.%u.%u\r\n\r\n", mask >> 24,
			mask >> 16 & 255, mask >> 8 & 255, mask & 255);
		assert_true(reads(text));
		assert_int_equal(terms.net.addresses.items[0].len, len);
	}
	assert_refused(GRANT "X-CSTP-Netmask: 255.0.255.0\r\n\r\n", "Netmask");
	assert_refused(GRANT "X-CSTP-Split-Include: 10.0.0.0/0.0.0.255\r\n\r\n", "Include");
	assert_refused(GRANT "X-CSTP-Split-Include: fd00::/255.0.0.0\r\n\r\n", "Include");
}

static bool is_routed(unsigned int last_byte)
{
	struct kdtls_prefix host = { AF_INET, 32, 0, { 10, 0, 0, last_byte } };

	for (size_t i = 0; i < terms.net.routes.count; i++) {
		if (prefix_contains(&terms.net.routes.items[i], &host))
			return true;
	}
	return false;
}

/* The model is a routing table: the longest prefix wins, and an exclusion wins a tie. */
static void exclusions_act_as_in_a_routing_table(void **state)
{
	for (int round = 0; round < 1000; round++) {
		char text[1024], *end = stpcpy(text, GRANT);
		int rank[256] = {};

		for (int i = 0, count = 1 + random() % 8; i < count; i++) {
			int len = random() % 9, size = 256 >> len, first = random() % 256 & -size;
			bool excludes = i && random() % 2;

			end += sprintf(end, "X-CSTP-Split-%s: 10.0.0.%d/%d\r\n",
				       excludes ? "Exclude" : "Include", first, 24 + len);
			for (int at = first; at < first + size; at++)
				rank[at] = MAX(rank[at], 2 * len + 1 + excludes);
		}
		strcpy(end, "\r\n");
		assert_true(reads(text));
		for (int at = 0; at < 256; at++) {
			if (is_routed(at) != rank[at] % 2)
				fail_msg("10.0.0.%d is wrong after %s", at, text);
		}
	}
}

static void a_default_route_stays_whole(void **state)
{
	assert_true(reads(GRANT "X-CSTP-Split-Exclude: 128.0.0.1/192.0.0.0\r\n\r\n"));
	assert_list(&terms.net.routes, "0.0.0.0/0");
	assert_list(&terms.net.exclusions, "128.0.0.0/2");
}

static void a_family_without_routes_gets_all_its_traffic(void **state)
{
	assert_true(reads(BOTH "\r\n"));
	assert_list(&terms.net.routes, "0.0.0.0/0 ::/0");
	assert_true(reads(BOTH "X-CSTP-Split-Include: 10.0.0.0/8\r\n\r\n"));
	assert_list(&terms.net.routes, "10.0.0.0/8 ::/1 8000::/1");
}

static void unusable_name_servers_are_left_out(void **state)
{
	assert_true(reads(GRANT "X-CSTP-DNS: fe80::1\r\nX-CSTP-DNS: 10.8.0.1\r\n\r\n"));
	assert_list(&terms.net.dns_servers, "10.8.0.1");
	assert_true(terms.lacks_some_dns);
	assert_true(reads(GRANT "X-CSTP-Default-Domain: a.test.\r\n\r\n"));
	assert_string_equal(terms.net.search_domains[0], "a.test");
	assert_false(terms.lacks_some_dns);
}

static void bad_values_are_refused(void **state)
{
	assert_refused(OK MTU "\r\n", "no address");
	assert_refused(OK "X-CSTP-Address: 10.8.0.2\r\n\r\n", "MTU");
	assert_refused(OK "X-CSTP-MTU: 575\r\n\r\n", "MTU");
	assert_refused(OK "X-CSTP-MTU: 4294968696\r\n\r\n", "MTU");
	assert_refused(OK MTU "X-CSTP-Address: 127.0.0.1\r\n\r\n", "not valid");
	assert_refused(OK MTU "X-CSTP-Address-IP6: ff02::1/64\r\n\r\n", "not valid");
	assert_refused(GRANT "X-CSTP-Address: 10.8.0.3\r\n\r\n", "one too many");
	assert_refused(GRANT "X-CSTP-DNS: dns.test\r\n\r\n", "not valid");
	assert_refused(GRANT "X-CSTP-Split-Include: 10.0.0.0/33\r\n\r\n", "not valid");
	assert_refused(GRANT "X-CSTP-Split-Include: 02:00:00:00:00:01\r\n\r\n", "not valid");
	assert_refused(GRANT "X-CSTP-Default-Domain: $(reboot)\r\n\r\n", "not valid");
	assert_refused(padded(GRANT "X-CSTP-Split-DNS: ", 1000, "\r\n\r\n"), "Split-DNS");
	assert_refused(GRANT "X-CSTP-Content-Encoding: deflate\r\n\r\n", "compression");
}

static void unusable_dtls_is_left_out(void **state)
{
	assert_true(reads(DTLS "X-DTLS-Port: 1\r\nX-DTLS-App-ID: 00\r\n\r\n") && terms.dtls_port);
	assert_true(reads(DTLS "X-DTLS-Port: 1\r\n\r\n") && !terms.dtls_port);
	assert_true(reads(DTLS "X-DTLS-Port: 1\r\nX-DTLS-App-ID: 0\r\n\r\n") && !terms.dtls_port);
	assert_true(reads(DTLS "X-DTLS-Port: 65537\r\nX-DTLS-App-ID: 00\r\n\r\n") &&
		    !terms.dtls_port);
	assert_true(reads(GRANT "X-DTLS-Port: 1\r\nX-DTLS-App-ID: 00\r\n\r\n") && !terms.dtls_port);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_responses_of_ocserv_are_read),
		cmocka_unit_test(terms_read_back_as_they_were_written),
		cmocka_unit_test(wishes_read_back_and_have_defaults),
		cmocka_unit_test(each_netmask_gives_its_length),
		cmocka_unit_test(exclusions_act_as_in_a_routing_table),
		cmocka_unit_test(a_default_route_stays_whole),
		cmocka_unit_test(a_family_without_routes_gets_all_its_traffic),
		cmocka_unit_test(unusable_name_servers_are_left_out),
		cmocka_unit_test(bad_values_are_refused),
		cmocka_unit_test(unusable_dtls_is_left_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
