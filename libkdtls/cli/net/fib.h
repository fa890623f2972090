/* SPDX-License-Identifier: MIT */
/* Reads and changes the kernel's routes and policy rules. Errors are negative errno values. */
#ifndef KDTLS_NET_FIB_H
#define KDTLS_NET_FIB_H

#include <stdint.h>

#include <kdtls.h>

#include "net/rtnl.h"
#include "net/set.h"

/* The number of a tunnel's own table is this plus 24 bits. */
#define TABLE_BASE 0x6b000000
#define TABLE_MASK 0xffffff

/**
 * struct route - an item of a set
 * @type: RTN_UNICAST, RTN_THROW or the like
 * @table: the routing table
 * @destination: without host bits
 * @metric: the lowest wins among routes to one destination
 * @ifindex: the device of a unicast route, or 0
 * @gateway: its family is 0 if there is none
 * @source: the preferred source address, likewise
 */
struct route {
	uint32_t type;
	uint32_t table;
	struct kdtls_prefix destination;
	uint32_t metric;
	int ifindex;
	struct kdtls_prefix gateway;
	struct kdtls_prefix source;
};

/**
 * struct fib_rule - an item of a set; a selector that is zero matches everything
 * @priority: its place in the kernel's list
 * @table: what FR_ACT_TO_TBL looks up. With any action, it shows which tunnel owns the rule
 * @target: the priority at which FR_ACT_GOTO continues
 * @action: FR_ACT_TO_TBL or the like
 * @ip_protocol: selects an IP protocol
 * @is_local: selects packets of this machine's own, as opposed to forwarded ones
 * @destination: selects addresses, and gives the rule its family
 * @source_ports: selects the ports from the first to the second
 * @destination_ports: likewise
 */
struct fib_rule {
	uint32_t priority;
	uint32_t table;
	uint32_t target;
	uint16_t action;
	uint8_t ip_protocol;
	uint8_t is_local;
	struct kdtls_prefix destination;
	uint16_t source_ports[2];
	uint16_t destination_ports[2];
};

/**
 * struct fib - the routing of a namespace, as one tunnel sees it; the sets are sorted
 * @table: the tunnel's own table
 * @ifindex: its device, or 0
 * @routes: those that it has installed, in any table
 * @rules: those that it has installed
 * @main_routes: all other routes in the main table
 * @other_rules: the rules of other tunnels
 */
struct fib {
	uint32_t table;
	int ifindex;
	struct set routes;
	struct set rules;
	struct set main_routes;
	struct set other_rules;
};

/* Call fib_free() afterwards, even if this fails. */
int fib_read(struct fib *fib, struct nl_sock *rtnl, uint32_t table, int ifindex);
void fib_free(struct fib *fib);

/* These succeed if there is nothing to do. */
int fib_add_route(struct nl_sock *rtnl, const struct route *route);
int fib_delete_route(struct nl_sock *rtnl, const struct route *route);
int fib_add_rule(struct nl_sock *rtnl, const struct fib_rule *rule);
int fib_delete_rule(struct nl_sock *rtnl, const struct fib_rule *rule);

#endif /* KDTLS_NET_FIB_H */
