/* SPDX-License-Identifier: MIT */
/* Gives the device its addresses, routes, MTU and DNS. */
#ifndef KDTLS_NET_SETUP_H
#define KDTLS_NET_SETUP_H

#include <stdbool.h>
#include <stddef.h>

#include <kdtls.h>

#include "net/device.h"
#include "net/prefix.h"

/**
 * struct net_setup - how the device should be set up; it owns all that it points to
 * @addresses: the device's own, each with the length of its network
 * @routes: what is sent into the device. A default route makes it a full tunnel
 * @exclusions: what a full tunnel leaves to the main table, unless a longer route has it
 * @dns_servers: the addresses of name servers
 * @search_domains: names that have passed is_domain_name()
 * @search_count: the length of @search_domains
 * @mtu: the device's MTU, or 0 to follow the path's
 */
struct net_setup {
	struct prefix_list addresses;
	struct prefix_list routes;
	struct prefix_list exclusions;
	struct prefix_list dns_servers;
	char **search_domains;
	size_t search_count;
	unsigned int mtu;
};

/* Leaves @setup empty. */
void net_setup_free(struct net_setup *setup);

/*
 * Makes the device match @setup, which it copies. It removes only what this run or an earlier one
 * installed. Logs and returns false on failure; it may then be called again.
 */
bool device_configure(struct device *device, const struct net_setup *setup);
/* The same, but it keeps all that is installed. */
bool device_configure_additive(struct device *device, const struct net_setup *setup);

bool device_is_full_tunnel(struct device *device);

/* Whether the network of @address can be routed into the device without capturing other traffic. */
bool device_network_is_harmless(struct device *device, const struct kdtls_prefix *address);
/* False if @address is that of a gateway, a name server or the server, which it would cut off. */
bool device_address_is_harmless(struct device *device, const struct kdtls_prefix *address);

bool is_domain_name(const char *text);

#endif /* KDTLS_NET_SETUP_H */
