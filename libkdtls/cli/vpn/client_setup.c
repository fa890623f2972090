// SPDX-License-Identifier: MIT
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "net/prefix.h"
#include "net/setup.h"
#include "vpn/client_setup.h"
#include "service/notify.h"
#include "util/clock.h"

#define FIRST_RETRY USEC_PER_SEC
#define LAST_RETRY (600 * USEC_PER_SEC)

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

	if (prefix_list_has_family(&settings->net.addresses, address.family))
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

/* @net borrows the offer's DNS and exclusions, and owns its addresses and routes. */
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
	net->exclusions = offered->exclusions;
	net->dns_servers = offered->dns_servers;
	net->search_domains = offered->search_domains;
	net->search_count = offered->search_count;
	return prefix_list_add_all(&net->routes, &offered->routes);
}

/* Applies @settings and the last offer. Logs and returns false on failure. */
static bool apply(struct client_setup *setup, struct device *device,
		  const struct tunnel_settings *settings)
{
	struct net_setup net;
	bool is_applied = merge(&net, device, settings, &setup->offered);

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

void client_setup_start(struct client_setup *setup, struct tunnel *tunnel)
{
	struct tunnel_settings *settings = tunnel->settings;

	tunnel->device = device_open(settings->device, settings->ethernet);
	setup->is_additive = tunnel->device->keep_on_exit;
	if (!tunnel_reserve(tunnel, settings) || !apply(setup, tunnel->device, settings))
		exit(EXIT_FAILURE);
	warnx("connecting %s to %s port %s", tunnel->device->name, settings->base.host,
	      settings->base.port);
	/* A boot does not wait for a server that is away. */
	notify_manager("READY=1");
}

struct tunnel_settings *client_setup_reload(struct client_setup *setup, struct tunnel *tunnel)
{
	struct tunnel_settings *next = settings_begin_reload(&tunnel->settings->base,
							     tunnel->flags);
	bool was_applied = !setup->retry_at;

	if (next && settings_freeze(&next->base)) {
		/* Only offered routes must stay, so that nothing leaks. */
		setup->is_additive &= next->accept_routes;
		/* An offer that does not apply anyway must not keep new credentials out. */
		if (apply(setup, tunnel->device, next) || !was_applied)
			return next;
		apply(setup, tunnel->device, tunnel->settings);
	}
	settings_free(next);
	settings_end_reload(NULL);
	return NULL;
}

static bool has_routes_or_dns(const struct net_setup *offered)
{
	return offered->routes.count || offered->dns_servers.count;
}

static void log_news(const struct channel *channel, const struct net_setup *old,
		     const struct net_setup *next)
{
	const struct tunnel_settings *settings = channel->tunnel->settings;
	char text[PREFIX_TEXT_SIZE];

	for (size_t i = 0; i < next->addresses.count; i++) {
		const struct kdtls_prefix *address = &next->addresses.items[i];

		if (i >= old->addresses.count ||
		    memcmp(address, &old->addresses.items[i], sizeof(*address)))
			channel_log(channel,
				    prefix_list_has_family(&settings->net.addresses,
							   address->family) ?
					    "--address overrides the server's offer of %s" :
					    "this end's address is %s",
				    prefix_format(address, text));
	}
	if (!settings->accept_routes && has_routes_or_dns(next) && !has_routes_or_dns(old))
		channel_log(
			channel,
			"the server offers routes or DNS, which only --accept-routes would use");
}

void client_setup_accept(struct client_setup *setup, const struct channel *channel,
			 struct net_setup *offered)
{
	log_news(channel, &setup->offered, offered);
	net_setup_free(&setup->offered);
	setup->offered = *offered;
	*offered = (struct net_setup){};
	setup->is_additive = false;
	apply(setup, channel->tunnel->device, channel->tunnel->settings);
}

void client_setup_run_hooks(struct client_setup *setup, const struct tunnel *tunnel)
{
	if (!setup->has_run_hooks)
		tunnel_start_hooks(tunnel, &setup->addresses);
	setup->has_run_hooks = true;
}

void client_setup_tick(struct client_setup *setup, struct tunnel *tunnel)
{
	if (setup->retry_at && kdtls_now_us() >= setup->retry_at)
		apply(setup, tunnel->device, tunnel->settings);
}
