/* SPDX-License-Identifier: MIT */
/* Builds the addresses, routes and DNS that a server offers, and refuses what no server should. */
#ifndef KDTLS_VPN_OFFERED_H
#define KDTLS_VPN_OFFERED_H

#include <kdtls.h>

#include "net/setup.h"

#define OFFER_MAX_DNS 16

/* These return 0, -ENOMEM, -EPROTO for a bad value, or -E2BIG for one too many. */
int offered_add_address(struct net_setup *net, const struct kdtls_prefix *address);
int offered_add_route(struct net_setup *net, const struct kdtls_prefix *route);
int offered_add_dns_server(struct net_setup *net, const struct kdtls_prefix *server);
int offered_add_domain(struct net_setup *net, const char *domain);

#endif /* KDTLS_VPN_OFFERED_H */
