/* SPDX-License-Identifier: MIT */
/* What routing says about a connected socket. */
#ifndef KDTLS_NET_SOURCE_H
#define KDTLS_NET_SOURCE_H

#include <netinet/in.h>
#include <stdbool.h>

/* These write IPv4 addresses as mapped ones, send nothing, and set errno if they return false. */
bool source_in_use(int fd, struct in6_addr *source);
bool source_by_route(int fd, struct in6_addr *source);

/* Returns the path MTU that a TCP connection knows of, or 0. */
unsigned int tcp_path_mtu(int fd);

#endif /* KDTLS_NET_SOURCE_H */
