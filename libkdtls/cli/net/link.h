/* SPDX-License-Identifier: MIT */
/* Reads and changes the kernel's links and their addresses. Errors are negative errno values. */
#ifndef KDTLS_NET_LINK_H
#define KDTLS_NET_LINK_H

#include <stdbool.h>

#include <kdtls.h>

#include "net/rtnl.h"
#include "net/set.h"

struct link_state {
	bool has_carrier;
	bool is_ethernet;
	unsigned int mtu;
	unsigned int max_mtu;
};

int link_read(struct nl_sock *rtnl, int ifindex, struct link_state *state);
/* Adds the index of every dtls device to @indexes, and sorts it. */
int link_list_tunnels(struct nl_sock *rtnl, struct set *indexes);
/* Sets the bound of the device's MTU, or lifts it if @mtu is 0. */
int link_limit_mtu(struct nl_sock *rtnl, int ifindex, unsigned int mtu);

/* Sorts the device's addresses into those that a tunnel has installed, and the @others. */
int link_read_addresses(struct nl_sock *rtnl, int ifindex, struct set *own, struct set *others);
/* The route to the address's network gets @metric. */
int link_add_address(struct nl_sock *rtnl, int ifindex, const struct kdtls_prefix *address,
		     unsigned int metric);
/* Leaves the other addresses of its network in place. */
int link_delete_address(struct nl_sock *rtnl, int ifindex, const struct kdtls_prefix *address);

#endif /* KDTLS_NET_LINK_H */
