/* SPDX-License-Identifier: MIT */
/* How well a listener's DTLS_SERVER_NAME and DTLS_ALPN fit a hello. A NULL list fits any. */
#ifndef KDTLSD_ROUTE_H
#define KDTLSD_ROUTE_H

#include <stdbool.h>
#include <stdint.h>

#include <kdtls.h>

/* Whether each of @names is a host name, or "*." and one. */
bool route_names_are_valid(const char *names);

/* These give 0 for no match, and more for a closer one. @name may be NULL. */
unsigned int route_name_rank(const char *names, const char *name);
unsigned int route_alpn_rank(const char *protocols, const struct kdtls_offer *offer);

/*
 * Among equals, the listener with the highest lot gets the peer. So one that comes or goes
 * moves no peer between the others.
 */
uint64_t route_lot(uint64_t listener, const struct kdtls_offer *offer);

#endif /* KDTLSD_ROUTE_H */
