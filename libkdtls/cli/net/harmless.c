// SPDX-License-Identifier: MIT
/* A server could capture or cut off traffic just by the address and length that it offers. */
#include <errno.h>
#include <resolv.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/fail.h"
#include "net/fib.h"
#include "net/setup.h"
#include "net/state.h"
#include "util/macros.h"

#define WIDEST_PUBLIC_IPV4 16
#define WIDEST_IPV6 48

/* With systemd-resolved, the first names only its stub, and the second the real servers. */
static const char *const resolver_files[] = { _PATH_RESCONF, "/run/systemd/resolve/resolv.conf" };

static bool is_wide(const struct kdtls_prefix *network)
{
	if (network->family == AF_INET6)
		return network->len < WIDEST_IPV6;
	return network->len < WIDEST_PUBLIC_IPV4 && !prefix_is_private(network);
}

static bool holds_name_server(const struct kdtls_prefix *network, const char *path)
{
	FILE *file = fopen(path, "re");
	char *line = NULL, text[INET6_ADDRSTRLEN];
	struct kdtls_prefix server;
	bool holds = false;
	size_t size;

	if (!file)
		return is_resource_error(errno);
	while (!holds && getline(&line, &size, file) > 0)
		holds = sscanf(line, "nameserver %45[0-9a-fA-F.:]", text) == 1 &&
			!prefix_parse_address(&server, text) && prefix_contains(network, &server);
	free(line);
	fclose(file);
	return holds;
}

static bool overlaps_other_route(const struct kdtls_prefix *network, const struct fib *fib)
{
	for (const struct route *route = set_first(&fib->main_routes); route;
	     route = set_next(&fib->main_routes, route)) {
		const struct kdtls_prefix *other = &route->destination;

		/* Other VPNs write a default route as its two halves. */
		if (other->len > 1 && route->ifindex != fib->ifindex &&
		    (prefix_contains(network, other) || prefix_contains(other, network)))
			return true;
	}
	return false;
}

static bool holds_gateway(const struct kdtls_prefix *host, const struct fib *fib)
{
	for (const struct route *route = set_first(&fib->main_routes); route;
	     route = set_next(&fib->main_routes, route)) {
		if (prefix_contains(host, &route->gateway))
			return true;
	}
	return false;
}

typedef bool conflict_fn(const struct kdtls_prefix *prefix, const struct fib *fib);

/* Call it in the device's namespace. */
static bool suits_routes(const struct device *device, const struct kdtls_prefix *prefix,
			 conflict_fn *conflicts)
{
	struct nl_sock *rtnl = rtnl_open();
	struct fib fib;
	bool suits;
	int error;

	if (!rtnl)
		return false;
	do {
		error = fib_read(&fib, rtnl, routing_table(device->name), device->ifindex);
		suits = !error && !conflicts(prefix, &fib);
		fib_free(&fib);
	} while (error == -EINTR);
	nl_socket_free(rtnl);
	return suits;
}

static bool is_harmless(struct device *device, const struct kdtls_prefix *address,
			conflict_fn *conflicts)
{
	bool harmless;

	if (!device_enter(device))
		return false;
	harmless = suits_routes(device, address, conflicts);
	device_leave(device);
	/* Routes in another namespace do not affect this one's connection or resolver. */
	if (device->target_netns)
		return harmless;
	for (size_t i = 0; i < ARRAY_SIZE(resolver_files); i++)
		harmless &= !holds_name_server(address, resolver_files[i]);
	/* Only this thread changes the server's address. */
	return harmless && !prefix_contains(address, &device->state->routing.server.address);
}

bool device_network_is_harmless(struct device *device, const struct kdtls_prefix *address)
{
	return !is_wide(address) && is_harmless(device, address, overlaps_other_route);
}

bool device_address_is_harmless(struct device *device, const struct kdtls_prefix *address)
{
	struct kdtls_prefix host = prefix_truncate(address, prefix_max_len(address->family));

	return is_harmless(device, &host, holds_gateway);
}
