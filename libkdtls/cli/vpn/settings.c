// SPDX-License-Identifier: MIT
#include <errno.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/config.h"
#include "common/deadline.h"
#include "common/values.h"
#include "net/prefix.h"
#include "net/setup.h"
#include "service/settings.h"
#include "vpn/offered.h"
#include "vpn/pool.h"
#include "vpn/rules.h"
#include "vpn/settings.h"

#define MIN_POOL_LEN 8
/* A pool needs addresses for the network, the server, one client and broadcast. */
#define MIN_POOL_BITS 2

static int64_t parse_keepalive(const struct argument *option)
{
	char *end;

	if (!strtod(option->value, &end) && end != option->value && !*end)
		return 0;
	return parse_seconds(option, 0.1, MAX_KEEPALIVE_SECONDS);
}

static uint64_t parse_rekey_after(const struct argument *option)
{
	double bytes = read_bytes(option->value);

	if (bytes >= 1e5 && bytes <= 1e15)
		return bytes;
	option_error(option, "%s takes 100k to 1000000G bytes, not '%s'", option->name,
		     option->value);
	return 0;
}

/* The name also goes into the path of the lease file. */
static const char *parse_device(const struct argument *option)
{
	const char *name = option->value;

	if (*name && strlen(name) < IFNAMSIZ && !strpbrk(name, "/:% \t\n") &&
	    name[strspn(name, ".")])
		return name;
	option_error(option, "%s: '%s' cannot name a device", option->name, name);
	return DEFAULT_DEVICE;
}

static void add_to_list(struct prefix_list *list, const struct argument *option,
			const struct kdtls_prefix *prefix)
{
	if (!prefix_list_add(list, prefix))
		option_out_of_memory(option);
}

static bool parse_network(const struct argument *option, struct kdtls_prefix *prefix)
{
	struct kdtls_error error;

	if (kdtls_prefix_parse(prefix, option->value, &error))
		option_error(option, "%s: %s", option->name, error.text);
	else if (prefix->family == AF_PACKET)
		option_error(option, "%s takes an IP prefix, not a MAC address", option->name);
	else
		return true;
	return false;
}

static bool is_link_local(const struct kdtls_prefix *address)
{
	const uint8_t *bytes = address->address;

	if (address->family == AF_INET)
		return bytes[0] == 169 && bytes[1] == 254;
	return bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80;
}

static void add_route(struct tunnel_settings *settings, const struct argument *option)
{
	struct kdtls_prefix prefix;

	if (!parse_network(option, &prefix))
		return;
	if (settings->base.is_server && !prefix.len)
		option_error(
			option,
			"a default %s would cut a server off from its clients; for theirs, use --offer-route",
			option->name);
	else
		add_to_list(&settings->net.routes, option, &prefix);
}

static void add_address(struct tunnel_settings *settings, const struct argument *option)
{
	struct kdtls_prefix address;
	const char *problem = prefix_parse_address(&address, option->value);

	if (!problem && !prefix_is_unicast_host(&address) && !is_link_local(&address))
		problem = "a device needs a unicast address";
	if (problem)
		option_error(option, "%s: '%s': %s", option->name, option->value, problem);
	else
		add_to_list(&settings->net.addresses, option, &address);
}

static void add_pool(struct tunnel_settings *settings, const struct argument *option)
{
	struct kdtls_prefix prefix, first;
	struct pool_range *range;
	unsigned int max_len;

	if (!parse_network(option, &prefix))
		return;
	range = pool_range_of(&settings->pool, prefix.family);
	max_len = prefix_max_len(prefix.family) - MIN_POOL_BITS;
	first = pool_server_address(&prefix);
	if (range->prefix.family) {
		option_error(
			option,
			"%s is given twice for one family; give one IPv4 and one IPv6 pool at most",
			option->name);
	} else if (prefix.len < MIN_POOL_LEN || prefix.len > max_len ||
		   !prefix_is_unicast_host(&first)) {
		option_error(option, "%s takes a unicast network of length %d to %u, not '%s'",
			     option->name, MIN_POOL_LEN, max_len, option->value);
	} else {
		range->prefix = prefix;
		rules_add_pool(&settings->rules, option, &prefix);
	}
}

static void offer_dns(struct net_setup *offered, const struct argument *option)
{
	struct kdtls_prefix server;
	int failure = -EPROTO;

	if (!prefix_parse_address(&server, option->value) && !strchr(option->value, '/'))
		failure = offered_add_dns_server(offered, &server);
	else if (option->value[strspn(option->value, "0123456789.")])
		failure = offered_add_domain(offered, option->value);
	if (failure == -ENOMEM)
		option_out_of_memory(option);
	else if (failure == -E2BIG)
		option_error(option, "%s takes %d servers and %d domains at most", option->name,
			     OFFER_MAX_DNS, OFFER_MAX_DNS);
	else if (failure)
		option_error(
			option,
			"%s takes a name server's unicast address or a search domain, not '%s'",
			option->name, option->value);
}

/* Returns false after an error. */
static bool check_role(const struct tunnel_settings *settings, const struct argument *option)
{
	enum option_id id = option->id;
	bool is_servers = id == OPT_POOL || id == OPT_LEASES || id == OPT_OFFER_ROUTE ||
			  id == OPT_DNS;

	if (is_servers && !settings->base.is_server)
		option_error(option, "%s is only for a server", option->name);
	else if (id == OPT_ACCEPT_ROUTES && settings->base.is_server)
		option_error(option, "%s is only for a client", option->name);
	else if (id == OPT_JSON)
		option_error(option, "%s is only for %s status", option->name,
			     settings->base.options.args.command);
	else
		return true;
	return false;
}

static void apply_option(struct tunnel_settings *settings, const struct argument *option)
{
	struct kdtls_prefix prefix;

	switch (option->id) {
	case OPT_DEV:
		settings->device = parse_device(option);
		break;
	case OPT_KEEPALIVE:
		settings->keepalive = parse_keepalive(option);
		break;
	case OPT_REKEY_AFTER:
		settings->rekey_after = parse_rekey_after(option);
		break;
	case OPT_MTU:
		settings->net.mtu = parse_number(option, MIN_MTU, MAX_MTU, "bytes");
		break;
	case OPT_ADDRESS:
		add_address(settings, option);
		break;
	case OPT_ROUTE:
		add_route(settings, option);
		break;
	case OPT_ALLOW:
		rules_add(&settings->rules, option);
		break;
	case OPT_POOL:
		add_pool(settings, option);
		break;
	case OPT_OFFER_ROUTE:
		if (parse_network(option, &prefix))
			add_to_list(&settings->offered.routes, option, &prefix);
		break;
	case OPT_DNS:
		offer_dns(&settings->offered, option);
		break;
	default:
		break;
	}
}

/* The server needs an address in each pool, and a route to all of it. */
static void connect_pool(struct net_setup *net, const struct argument *option,
			 const struct kdtls_prefix *pool)
{
	struct kdtls_prefix address = pool_server_address(pool);
	bool has_address = false, has_route = false;

	for (size_t i = 0; i < net->addresses.count; i++) {
		const struct kdtls_prefix *own = &net->addresses.items[i];
		struct kdtls_prefix host = prefix_truncate(own, prefix_max_len(own->family));

		has_address |= prefix_contains(pool, &host);
		has_route |= prefix_contains(own, pool);
	}
	if (!has_address)
		add_to_list(&net->addresses, option, &address);
	else if (!has_route)
		add_to_list(&net->routes, option, pool);
}

static void finish_pools(struct tunnel_settings *settings, const struct arguments *args)
{
	const struct argument *leases = option_find(args, OPT_LEASES);
	struct pool *pool = &settings->pool;

	if (!option_count(args, OPT_POOL) && leases->id == OPT_LEASES)
		option_error(leases, "%s needs --pool", leases->name);
	for (int i = 0; i < POOL_FAMILIES; i++) {
		if (pool->ranges[i].prefix.family)
			connect_pool(&settings->net, option_find(args, OPT_POOL),
				     &pool->ranges[i].prefix);
	}
}

static void check_own_addresses(const struct tunnel_settings *settings,
				const struct arguments *args)
{
	const struct prefix_list *addresses = &settings->net.addresses;
	char text[PREFIX_TEXT_SIZE];

	for (size_t i = 0; i < addresses->count; i++) {
		struct kdtls_prefix host = addresses->items[i];
		const char *owner;

		host.len = prefix_max_len(host.family);
		owner = rules_owner_of(&settings->rules, &host);
		if (owner)
			option_error(option_find(args, OPT_COUNT),
				     "%s is the server's own address, so it cannot be given to %s",
				     prefix_format(&host, text), owner);
	}
}

static void finish_server(struct tunnel_settings *settings, const struct arguments *args)
{
	if (settings->offered.search_count && !settings->offered.dns_servers.count)
		option_error(
			option_find(args, OPT_DNS),
			"a search domain needs a name server; give its address in another --dns");
	finish_pools(settings, args);
	check_own_addresses(settings, args);
}

/* A client's default allows the server everything. */
static void finish_client(struct tunnel_settings *settings, const struct arguments *args)
{
	const struct argument *all = option_find(args, OPT_COUNT);

	if (option_count(args, OPT_ALLOW))
		return;
	add_to_list(&settings->rules.shared, all, &(struct kdtls_prefix){ .family = AF_INET });
	add_to_list(&settings->rules.shared, all, &(struct kdtls_prefix){ .family = AF_INET6 });
}

static void read_trust(struct tunnel_settings *settings, const struct arguments *args)
{
	bool cas = option_count(args, OPT_CA), pins = option_count(args, OPT_FINGERPRINT);
	bool insecure = option_count(args, OPT_INSECURE);

	settings->admits_strangers = insecure && !pins;
	settings->rules = (struct rules){
		.is_server = settings->base.is_server,
		.ethernet = settings->ethernet,
		.knows_users = args->specs[OPT_PAM].commands & args->command_bit,
		.verifiable = { [BY_PSK] = has_psks(args),
				[BY_NAME] = cas && !insecure,
				[BY_FINGERPRINT] = cas || insecure || pins,
				[BY_USER] = option_count(args, OPT_PAM) },
	};
}

void tunnel_settings_read_options(struct tunnel_settings *settings, const struct arguments *args)
{
	settings->device = DEFAULT_DEVICE;
	settings->keepalive = KEEPALIVE_UNSET;
	settings->ethernet = option_count(args, OPT_ETHERNET);
	settings->accept_routes = option_count(args, OPT_ACCEPT_ROUTES);
	settings->pool = (struct pool){ .rules = &settings->rules,
					.own = &settings->net.addresses };
	read_trust(settings, args);
	for (const struct argument *option = args->options; option->id != OPT_COUNT; option++) {
		if (check_role(settings, option))
			apply_option(settings, option);
	}
	if (settings->base.is_server)
		finish_server(settings, args);
	else
		finish_client(settings, args);
}

void tunnel_settings_read_files(struct tunnel_settings *settings, const struct arguments *args)
{
	struct kdtls_error error;

	/* Without tickets every handshake is a full one, which verifies the peer again. */
	if (settings_make_config(&settings->base) &&
	    kdtls_config_set_number(settings->base.config, KDTLS_TICKETS, 0, &error))
		option_fail(option_find(args, OPT_COUNT), &error);
	if (settings->rules.pool_count)
		pool_load(&settings->pool, args, settings->device);
}

void tunnel_settings_release(void *arg)
{
	struct tunnel_settings *settings = arg;

	pool_free(&settings->pool);
	rules_free(&settings->rules);
	net_setup_free(&settings->net);
	net_setup_free(&settings->offered);
}

const char *tunnel_settings_find_fixed_change(const void *old_arg, const void *next_arg)
{
	const struct tunnel_settings *old = old_arg, *next = next_arg;

	if (strcmp(old->device, next->device))
		return "dev";
	return old->ethernet != next->ethernet ? "ethernet" : NULL;
}
