/* SPDX-License-Identifier: MIT */
/* Brings the addresses, routes and rules in this thread's namespace to what is wanted. */
#ifndef KDTLS_NET_INSTALL_H
#define KDTLS_NET_INSTALL_H

#include <stdbool.h>

#include "net/prefix.h"
#include "net/routing.h"
#include "net/set.h"

#define INSTALL_PROBLEM_SIZE 192

/**
 * struct install - one call to install()
 * @name: the device's name
 * @ifindex: its index, or 0 to remove all that is left of it and ignore the next two
 * @addresses: a sorted set of those that it should have
 * @routing: the routing that it should have
 * @is_verbose: warn about what is installed but will have no effect
 * @uses_rules: result: the tunnel has policy rules
 * @problem: result: what has failed, or empty
 */
struct install {
	const char *name;
	int ifindex;
	const struct set *addresses;
	const struct routing *routing;
	bool is_verbose;
	bool uses_rules;
	char problem[INSTALL_PROBLEM_SIZE];
};

/* Adds before it removes, and does not touch what is right. Returns false on failure. */
bool install(struct install *job);
/* Whether the device cannot have the address @old beside those in @wanted. */
bool install_is_in_the_way(const struct kdtls_prefix *old, const struct set *wanted);
/* Reads back what an earlier run has installed. Returns 1 if any, 0, or a negative errno value. */
int install_recover(const char *name, int ifindex, struct set *addresses, struct routing *routing);

#endif /* KDTLS_NET_INSTALL_H */
