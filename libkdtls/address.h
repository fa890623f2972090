/* SPDX-License-Identifier: MIT */
/* What kdtls_dial(), kdtls_listen() and kdtls_move() share: from names to prepared sockets. */
#ifndef LIBKDTLS_ADDRESS_H
#define LIBKDTLS_ADDRESS_H

#include <netdb.h>

#include "config.h"

/* Returns a list for freeaddrinfo(), or NULL. @flags are getaddrinfo()'s. */
struct addrinfo *kdtls_resolve(const char *host, const char *port, int flags,
			       struct kdtls_error *err);

/* A socket that the application's hook has seen. By default AF_INET6 takes IPv4 too. */
int kdtls_open_socket(const struct kdtls_config *config, int family, struct kdtls_error *err);

/* Closes @fd unless it is negative, and keeps errno. */
void kdtls_close(int fd);

/* Whether two addresses are the same, or in IPv6 share the /64 that a host may own. */
bool kdtls_same_host(const struct sockaddr *one, const struct sockaddr *other);

#endif /* LIBKDTLS_ADDRESS_H */
