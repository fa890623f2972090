/* SPDX-License-Identifier: MIT */
/* Keeps a client's connection to its server outside the tunnel. Each attempt makes these calls. */
#ifndef KDTLS_NET_BYPASS_H
#define KDTLS_NET_BYPASS_H

#include <netdb.h>
#include <stdbool.h>
#include <sys/socket.h>

#include <kdtls.h>

#include "net/device.h"

/**
 * struct bypass_advice - how to find the server
 * @last_address: where its name last led, in this run or an earlier one; the family is 0 if unknown
 * @needs_addresses: call bypass_add() before sending to an address
 * @dns_is_down: name servers are behind the tunnel, which has no peer
 */
struct bypass_advice {
	struct kdtls_prefix last_address;
	bool needs_addresses;
	bool dns_is_down;
};

/* Has the ways to the server take TCP too, and UDP to @udp_port unless that is 0. */
void bypass_use_tcp(struct device *device, uint16_t udp_port);

/* While a full tunnel is down, this lets DNS out if @host has no known address, or @needs_dns. */
struct bypass_advice bypass_begin(struct device *device, const char *host, bool needs_dns);
/* Opens the way to @addresses. Unlike all else in net/, any thread may call this. */
void bypass_add(struct device *device, const struct addrinfo *addresses);
/* Closes the ways that no connection uses. @server is NULL if the attempt has failed. */
void bypass_end(struct device *device, const struct sockaddr *server);

#endif /* KDTLS_NET_BYPASS_H */
