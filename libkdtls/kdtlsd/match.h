/* SPDX-License-Identifier: MIT */
/* Matches a ClientHello against a listener's lists. A NULL list matches anything. */
#ifndef KDTLSD_MATCH_H
#define KDTLSD_MATCH_H

#include <stdbool.h>

#include <kdtls.h>

/* Whether each item of the comma-separated @names is a host name, optionally after "*.". */
bool match_names_are_valid(const char *names);
/* Whether each item of @prefixes is an IP prefix. */
bool match_addresses_are_valid(const char *prefixes);

/* These return 0 for no match, and a higher rank for a better match. @name may be NULL. */
unsigned int match_address(const char *prefixes, const struct sockaddr *peer);
unsigned int match_server_name(const char *names, const char *name);
unsigned int match_alpn(const char *protocols, const struct kdtls_offer *offer);

#endif /* KDTLSD_MATCH_H */
