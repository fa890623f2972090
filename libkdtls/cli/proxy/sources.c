// SPDX-License-Identifier: MIT
#include <ifaddrs.h>
#include <net/if.h>

#include "common/deadline.h"
#include "net/prefix.h"
#include "proxy/sources.h"
#include "proxy/udp.h"

/* A flood must not have the addresses read for each datagram. */
#define NETWORKS_LIFE USEC_PER_SEC

static bool is_listed(const struct prefix_list *list, const struct kdtls_prefix *address)
{
	for (size_t i = 0; i < list->count; i++) {
		if (prefix_contains(&list->items[i], address))
			return true;
	}
	return false;
}

static bool add_network(struct prefix_list *list, const struct sockaddr *address,
			const struct sockaddr *netmask)
{
	struct kdtls_prefix network, mask;

	if (!address || !netmask ||
	    (address->sa_family != AF_INET && address->sa_family != AF_INET6))
		return true;
	network = prefix_from_sockaddr(address);
	mask = prefix_from_sockaddr(netmask);
	network.len = 0;
	for (unsigned int i = 0; i < prefix_max_len(mask.family) / 8; i++)
		network.len += __builtin_popcount(mask.address[i]);
	return prefix_list_add(list, &network);
}

/* After a failure the old list stays. */
static void read_networks(struct prefix_list *networks)
{
	struct prefix_list list = {};
	struct ifaddrs *addresses;
	bool is_whole = true;

	if (getifaddrs(&addresses))
		return;
	for (const struct ifaddrs *each = addresses; each; each = each->ifa_next) {
		is_whole &= add_network(&list, each->ifa_addr, each->ifa_netmask);
		if (each->ifa_flags & IFF_POINTOPOINT)
			is_whole &= add_network(&list, each->ifa_dstaddr, each->ifa_netmask);
	}
	freeifaddrs(addresses);
	prefix_list_free(is_whole ? networks : &list);
	if (is_whole)
		*networks = list;
}

bool sources_allow(const struct prefix_list *sources, const struct udp_path *path, int64_t now)
{
	static struct prefix_list networks;
	static int64_t read_again_at;
	struct kdtls_prefix source = prefix_from_sockaddr(&path->peer.any);

	/* One forged datagram to a group would draw an answer from each member. */
	if (IN6_IS_ADDR_UNSPECIFIED(&path->local) || !path->peer.v4.sin_port)
		return false;
	if (sources->count)
		return is_listed(sources, &source);
	if (now >= read_again_at) {
		read_networks(&networks);
		read_again_at = now + NETWORKS_LIFE;
	}
	return is_listed(&networks, &source);
}
