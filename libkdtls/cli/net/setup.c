// SPDX-License-Identifier: MIT
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "net/dns.h"
#include "net/setup.h"
#include "net/state.h"

void net_setup_free(struct net_setup *setup)
{
	prefix_list_free(&setup->addresses);
	prefix_list_free(&setup->routes);
	prefix_list_free(&setup->exclusions);
	prefix_list_free(&setup->dns_servers);
	for (size_t i = 0; i < setup->search_count; i++)
		free(setup->search_domains[i]);
	free(setup->search_domains);
	*setup = (struct net_setup){};
}

/* The parts of a struct net_setup in the form that struct net_state has. */
struct wanted {
	struct set addresses;
	struct set routes;
	struct set exclusions;
	bool is_full;
	unsigned int mtu;
	char *dns;
};

static void want_setup(struct wanted *wanted, const struct net_setup *setup)
{
	for (size_t i = 0; i < setup->addresses.count; i++)
		set_add(&wanted->addresses, &setup->addresses.items[i]);
	for (size_t i = 0; i < setup->routes.count; i++) {
		const struct kdtls_prefix *route = &setup->routes.items[i];
		struct kdtls_prefix network = prefix_truncate(route, route->len);

		set_add(&wanted->routes, &network);
		wanted->is_full |= !network.len;
	}
	for (size_t i = 0; i < setup->exclusions.count; i++)
		set_add(&wanted->exclusions, &setup->exclusions.items[i]);
	wanted->mtu = setup->mtu;
	wanted->dns = dns_format(setup);
}

static void want_installed(struct wanted *wanted, const struct net_state *state)
{
	for (const struct kdtls_prefix *address = set_first(&state->addresses); address;
	     address = set_next(&state->addresses, address)) {
		if (!install_is_in_the_way(address, &wanted->addresses))
			set_add(&wanted->addresses, address);
	}
	for (const struct kdtls_prefix *route = set_first(&state->routing.routes); route;
	     route = set_next(&state->routing.routes, route))
		set_add(&wanted->routes, route);
	wanted->is_full |= state->routing.is_full;
	wanted->mtu = wanted->mtu ?: state->mtu;
}

/* Leaves in @wanted what the state had before. */
static void exchange(struct net_state *state, struct wanted *wanted, bool keeps_dns)
{
	struct wanted old = { state->addresses, state->routing.routes, state->routing.exclusions,
			      .dns = wanted->dns };

	if (!keeps_dns) {
		state->dns_is_current &= state->dns && !strcmp(state->dns, wanted->dns) &&
					 state->routing.is_full == wanted->is_full;
		old.dns = state->dns;
		state->dns = wanted->dns;
	}
	state->addresses = wanted->addresses;
	state->routing.routes = wanted->routes;
	state->routing.exclusions = wanted->exclusions;
	state->routing.is_full = wanted->is_full;
	state->mtu = wanted->mtu;
	*wanted = old;
}

static bool configure(struct device *device, const struct net_setup *setup, bool is_additive)
{
	struct wanted wanted = {
		.addresses = { .size = sizeof(struct kdtls_prefix) },
		.routes = { .size = sizeof(struct kdtls_prefix) },
		.exclusions = { .size = sizeof(struct kdtls_prefix) },
	};
	struct net_state *state = device->state;
	bool has_memory, is_news;

	want_setup(&wanted, setup);
	pthread_mutex_lock(&state->lock);
	if (is_additive)
		want_installed(&wanted, state);
	has_memory = wanted.dns && !set_sort(&wanted.addresses) && !set_sort(&wanted.routes) &&
		     !set_sort(&wanted.exclusions);
	is_news = !set_equals(&wanted.addresses, &state->addresses) ||
		  !set_equals(&wanted.routes, &state->routing.routes);
	if (has_memory)
		exchange(state, &wanted, is_additive && !*wanted.dns);
	state->dns_is_current &= !state->dns_has_failed;
	pthread_mutex_unlock(&state->lock);
	set_clear(&wanted.addresses);
	set_clear(&wanted.routes);
	set_clear(&wanted.exclusions);
	free(wanted.dns);
	if (!has_memory)
		warnx("cannot set up the device %s: out of memory", device->name);
	return has_memory && state_apply(device, is_news);
}

bool device_configure(struct device *device, const struct net_setup *setup)
{
	return configure(device, setup, false);
}

bool device_configure_additive(struct device *device, const struct net_setup *setup)
{
	return configure(device, setup, true);
}

bool device_is_full_tunnel(struct device *device)
{
	bool is_full;

	pthread_mutex_lock(&device->state->lock);
	is_full = device->state->routing.is_full;
	pthread_mutex_unlock(&device->state->lock);
	return is_full;
}
