// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "net/prefix.h"
#include "vpn/offered.h"

static int add_host(struct prefix_list *list, const struct kdtls_prefix *host)
{
	if (!prefix_is_unicast_host(host))
		return -EPROTO;
	return prefix_list_add(list, host) ? 0 : -ENOMEM;
}

int offered_add_address(struct net_setup *net, const struct kdtls_prefix *address)
{
	if (prefix_list_has_family(&net->addresses, address->family))
		return -E2BIG;
	return add_host(&net->addresses, address);
}

int offered_add_route(struct net_setup *net, const struct kdtls_prefix *route)
{
	struct kdtls_prefix network = prefix_truncate(route, route->len);

	if (network.family == AF_PACKET)
		return -EPROTO;
	return prefix_list_add(&net->routes, &network) ? 0 : -ENOMEM;
}

int offered_add_dns_server(struct net_setup *net, const struct kdtls_prefix *server)
{
	struct kdtls_prefix host = *server;

	host.len = prefix_max_len(host.family);
	return net->dns_servers.count == OFFER_MAX_DNS ? -E2BIG :
							 add_host(&net->dns_servers, &host);
}

int offered_add_domain(struct net_setup *net, const char *domain)
{
	char **domains;

	if (!is_domain_name(domain))
		return -EPROTO;
	if (net->search_count == OFFER_MAX_DNS)
		return -E2BIG;
	domains = reallocarray(net->search_domains, net->search_count + 1, sizeof(*domains));
	if (!domains)
		return -ENOMEM;
	net->search_domains = domains;
	domains[net->search_count] = strdup(domain);
	if (!domains[net->search_count])
		return -ENOMEM;
	net->search_count++;
	return 0;
}
