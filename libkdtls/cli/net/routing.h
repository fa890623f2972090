/* SPDX-License-Identifier: MIT */
/* Decides which routes and rules a tunnel needs. routing.c describes them. */
#ifndef KDTLS_NET_ROUTING_H
#define KDTLS_NET_ROUTING_H

#include <stdbool.h>
#include <stdint.h>

#include <kdtls.h>

#include "net/fib.h"
#include "net/prefix.h"
#include "net/set.h"

/* More addresses than the library tries at once */
#define MAX_CANDIDATES 32

/* An address and a port. The address's family is 0 if there is none. */
struct endpoint {
	struct kdtls_prefix address;
	uint16_t port;
};

/* What the next run must know, and cannot see in the kernel. A note of 0 is not stored. */
enum note {
	NOTE_MTU, /* the MTU that was set */
	NOTE_DNS, /* 1 if resolvconf has an entry */
	NOTE_HOST, /* a hash of the name that led to the server's address */
	NOTES
};

/**
 * struct routing - what a tunnel wants of routing
 * @routes: the prefixes to send into the device; a sorted set without host bits
 * @exclusions: the prefixes that a full tunnel leaves to the main table; likewise
 * @is_full: nothing else may leave outside the tunnel
 * @is_apart: the device is in another namespace than the connection, which so needs no way out
 * @lets_dns_out: name servers must be reachable outside a full tunnel
 * @uses_tcp: the servers' ports are for TCP too
 * @udp_port: then, a further port of theirs for UDP, or 0
 * @server: the last server that was connected
 * @previous: the one before it, whose connection may still be open
 * @candidates: those that are being tried; unused ones are zero
 * @notes: indexed by enum note
 */
struct routing {
	struct set routes;
	struct set exclusions;
	bool is_full;
	bool is_apart;
	bool lets_dns_out;
	bool uses_tcp;
	uint16_t udp_port;
	struct endpoint server;
	struct endpoint previous;
	struct endpoint candidates[MAX_CANDIDATES];
	uint32_t notes[NOTES];
};

/* Routes have this metric and the addresses' networks one less, so other devices' routes win. */
#define ROUTE_METRIC 32000

/* Returns the number of the routing table of the device @name. */
uint32_t routing_table(const char *name);
/* Fills the empty @routing from what an earlier run has installed. Returns 0 or -ENOMEM. */
int routing_recover(struct routing *routing, const struct fib *fib);
/*
 * Adds what @routing needs to the sets @routes and @rules. @tunnels has the index of every dtls
 * device, and is used only for a full tunnel.
 */
void routing_plan(const struct routing *routing, const struct fib *fib, const struct set *tunnels,
		  struct set *routes, struct set *rules);
bool routing_has_other_full_tunnel(const struct fib *fib);

#endif /* KDTLS_NET_ROUTING_H */
