/* SPDX-License-Identifier: MIT */
/* Arithmetic on prefixes, and lists of them. */
#ifndef KDTLS_NET_PREFIX_H
#define KDTLS_NET_PREFIX_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

#include <kdtls.h>

#define PREFIX_TEXT_SIZE (INET6_ADDRSTRLEN + sizeof("/128"))

/* A zeroed list is empty. Only prefix_list_add() may allocate @items. */
struct prefix_list {
	struct kdtls_prefix *items;
	size_t count;
};

/* Takes constant time on average. Returns false if memory runs out. */
bool prefix_list_add(struct prefix_list *list, const struct kdtls_prefix *prefix);
bool prefix_list_add_all(struct prefix_list *list, const struct prefix_list *more);
bool prefix_list_has_family(const struct prefix_list *list, int family);
/* Leaves @list empty. */
void prefix_list_free(struct prefix_list *list);

/* Reads an IP address with an optional /LENGTH, and keeps host bits. Returns a problem or NULL. */
const char *prefix_parse_address(struct kdtls_prefix *address, const char *text);
/* The same for a prefix that is to match peers' addresses, and so may have no host bits. */
const char *prefix_parse_network(struct kdtls_prefix *network, const char *text);
/* Leaves out the length of a single address. Returns @text. */
const char *prefix_format(const struct kdtls_prefix *prefix, char text[PREFIX_TEXT_SIZE]);

/* Returns the number of bits in an address of @family. */
unsigned int prefix_max_len(int family);
/* Returns @prefix with the length @len, and with its host bits cleared. */
struct kdtls_prefix prefix_truncate(const struct kdtls_prefix *prefix, unsigned int len);
/* Whether @other lies wholly within @prefix. The host bits of both are ignored. */
bool prefix_contains(const struct kdtls_prefix *prefix, const struct kdtls_prefix *other);
/* These return the prefix of that one address. An IPv4-mapped address becomes IPv4. */
struct kdtls_prefix prefix_from_mapped(const struct in6_addr *address);
struct kdtls_prefix prefix_from_sockaddr(const struct sockaddr *address);
/* False for loopback, multicast, broadcast, link-local, IPv4-mapped and unspecified addresses. */
bool prefix_is_unicast_host(const struct kdtls_prefix *address);
/* Whether @prefix lies within a range of RFC 1918, RFC 6598 or RFC 4193. */
bool prefix_is_private(const struct kdtls_prefix *prefix);

#endif /* KDTLS_NET_PREFIX_H */
