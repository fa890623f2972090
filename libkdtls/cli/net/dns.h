/* SPDX-License-Identifier: MIT */
/* The device's entry in the system's DNS settings, through resolvconf(8). */
#ifndef KDTLS_NET_DNS_H
#define KDTLS_NET_DNS_H

#include <stdbool.h>

#include "net/setup.h"

/* Returns the DNS of @setup as resolv.conf lines, to be freed, or NULL if memory runs out. */
char *dns_format(const struct net_setup *setup);
/*
 * Replaces the entry with @lines, or removes it if they are empty. An @exclusive entry gets all
 * queries. Logs and returns false on failure.
 */
bool dns_apply(const char *device, const char *lines, bool exclusive);

#endif /* KDTLS_NET_DNS_H */
