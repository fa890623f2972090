// SPDX-License-Identifier: MIT
/* What a server answers kdtls-openconnect's client: a response, with the tunnel's terms. */
#include "fuzz.h"
#include "openconnect/terms.h"
#include "parsing.h"
#include "vpn/offered.h"

static void check_hosts(const struct prefix_list *list, size_t min, size_t max)
{
	assert_in_range(list->count, min, max);
	for (size_t i = 0; i < list->count; i++) {
		assert_true(prefix_is_unicast_host(&list->items[i]));
		assert_true(list->items[i].len <= prefix_max_len(list->items[i].family));
	}
}

static void check_networks(const struct prefix_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct kdtls_prefix *route = &list->items[i];
		struct kdtls_prefix network = prefix_truncate(route, route->len);

		assert_true(route->family == AF_INET || route->family == AF_INET6);
		assert_true(route->len <= prefix_max_len(route->family));
		assert_memory_equal(route, &network, sizeof(network));
	}
}

static void check_terms(const struct terms *terms)
{
	const struct net_setup *net = &terms->net;

	check_hosts(&net->addresses, 1, 2);
	check_hosts(&net->dns_servers, 0, OFFER_MAX_DNS);
	check_networks(&net->routes);
	check_networks(&net->exclusions);
	assert_true(net->search_count <= OFFER_MAX_DNS);
	for (size_t i = 0; i < net->search_count; i++)
		assert_true(is_domain_name(net->search_domains[i]));
	assert_in_range(net->mtu, 576, 16000);
	if (terms->dtls_port)
		assert_in_range(terms->app_id_len, 1, APP_ID_LEN);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct input input = { data, size };
	size_t step = 1 + take_number(&input, 1);
	struct http_message response;
	struct kdtls_error error;
	struct terms terms;

	feed_in_steps(&response, HTTP_RESPONSE, input.data, input.len, step);
	if (response.is_complete && terms_read(&terms, &response, &error)) {
		check_terms(&terms);
		net_setup_free(&terms.net);
	} else if (response.is_complete) {
		assert_error(&error, KDTLS_ERROR_PROTOCOL, "the server");
	}
	http_free(&response);
	return 0;
}
