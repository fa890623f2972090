// SPDX-License-Identifier: MIT
#include <err.h>
#include <string.h>
#include <sys/param.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "net/prefix.h"
#include "net/setup.h"
#include "tunnel/client_setup.h"
#include "tunnel/connection.h"
#include "tunnel/offer.h"
#include "util/clock.h"

#define FIRST_RETRY USEC_PER_SEC
#define LAST_RETRY (600 * USEC_PER_SEC)

static bool has_family(const struct prefix_list *list, int family)
{
	for (size_t i = 0; i < list->count; i++) {
		if (list->items[i].family == family)
			return true;
	}
	return false;
}

static bool has_consent(const struct tunnel_settings *settings, const struct kdtls_prefix *network)
{
	for (size_t i = 0; i < settings->net.routes.count; i++) {
		if (prefix_contains(&settings->net.routes.items[i], network))
			return true;
	}
	return settings->accept_routes;
}

/* An address brings a route to its network, with which a server could capture other traffic. */
static bool add_offered_address(struct prefix_list *addresses, struct device *device,
				const struct tunnel_settings *settings, struct kdtls_prefix address)
{
	char text[PREFIX_TEXT_SIZE];

	if (has_family(&settings->net.addresses, address.family))
		return true;
	if (!device_address_is_harmless(device, &address)) {
		warnx("refusing the address %s, which a gateway, a name server or the server has",
		      prefix_format(&address, text));
		return true;
	}
	if (!has_consent(settings, &address) && !device_network_is_harmless(device, &address)) {
		warnx("taking %s without its network, which is wide or in use; see --accept-routes",
		      prefix_format(&address, text));
		address.len = prefix_max_len(address.family);
	}
	return prefix_list_add(addresses, &address);
}

/* @net borrows the offer's DNS, and owns its addresses and routes. */
static bool merge(struct net_setup *net, struct device *device,
		  const struct tunnel_settings *settings, const struct net_setup *offered)
{
	*net = (struct net_setup){ .mtu = settings->net.mtu };
	if (!prefix_list_add_all(&net->addresses, &settings->net.addresses) ||
	    !prefix_list_add_all(&net->routes, &settings->net.routes))
		return false;
	for (size_t i = 0; i < offered->addresses.count; i++) {
		if (!add_offered_address(&net->addresses, device, settings,
					 offered->addresses.items[i]))
			return false;
	}
	if (!settings->accept_routes)
		return true;
	net->dns_servers = offered->dns_servers;
	net->search_domains = offered->search_domains;
	net->search_count = offered->search_count;
	return prefix_list_add_all(&net->routes, &offered->routes);
}

bool client_setup_apply(struct client_setup *setup, struct device *device,
			const struct tunnel_settings *settings)
{
	struct net_setup net;
	bool is_applied = merge(&net, device, settings, &setup->offer.net);

	if (!is_applied)
		warnx("cannot set up %s: out of memory", device->name);
	else if (!setup->is_additive)
		is_applied = device_configure(device, &net);
	else /* What an earlier run was offered stays until the server has spoken. */
		is_applied = device_configure_additive(device, &net);
	prefix_list_free(&setup->addresses);
	setup->addresses = net.addresses;
	prefix_list_free(&net.routes);

	setup->backoff = is_applied ? 0 : MIN(MAX(2 * setup->backoff, FIRST_RETRY), LAST_RETRY);
	setup->retry_at = is_applied ? 0 : kdtls_now_us() + setup->backoff;
	return is_applied;
}

bool client_setup_reload(struct client_setup *setup, struct device *device,
			 const struct tunnel_settings *settings)
{
	/* Only offered routes must stay, so that nothing leaks. */
	setup->is_additive &= settings->accept_routes;
	return client_setup_apply(setup, device, settings);
}

static bool has_routes_or_dns(const struct offer *offer)
{
	return offer->net.routes.count || offer->net.dns_servers.count;
}

static void log_news(const struct connection *connection, const struct offer *old,
		     const struct offer *next)
{
	const struct tunnel_settings *settings = connection->tunnel->settings;
	char text[PREFIX_TEXT_SIZE];

	for (size_t i = 0; i < next->net.addresses.count; i++) {
		const struct kdtls_prefix *address = &next->net.addresses.items[i];

		if (i >= old->net.addresses.count ||
		    memcmp(address, &old->net.addresses.items[i], sizeof(*address)))
			connection_log(connection,
				       has_family(&settings->net.addresses, address->family) ?
					       "--address overrides the server's offer of %s" :
					       "this end's address is %s",
				       prefix_format(address, text));
	}
	if (!settings->accept_routes && has_routes_or_dns(next) && !has_routes_or_dns(old))
		connection_log(
			connection,
			"the server offers routes or DNS, which only --accept-routes would use");
	if (next->dropped_source.family &&
	    memcmp(&next->dropped_source, &old->dropped_source, sizeof(next->dropped_source)))
		connection_log(
			connection,
			"the server drops this end's packets from %s, which it does not allow; see its log",
			prefix_format(&next->dropped_source, text));
}

void client_setup_accept(struct client_setup *setup, const struct connection *connection,
			 struct offer *offer)
{
	log_news(connection, &setup->offer, offer);
	net_setup_free(&setup->offer.net);
	setup->offer = *offer;
	setup->is_additive = false;
	client_setup_apply(setup, connection->tunnel->device, connection->tunnel->settings);
}

void client_setup_tick(struct client_setup *setup, struct tunnel *tunnel)
{
	if (setup->retry_at && kdtls_now_us() >= setup->retry_at)
		client_setup_apply(setup, tunnel->device, tunnel->settings);
}
