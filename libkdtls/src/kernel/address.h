/* SPDX-License-Identifier: MIT */
/* Name resolution and other helpers for kdtls_dial(), kdtls_listen() and kdtls_move(). */
#ifndef LIBKDTLS_KERNEL_ADDRESS_H
#define LIBKDTLS_KERNEL_ADDRESS_H

#include <netdb.h>

#include "util/error.h"

/* Returns a list for freeaddrinfo(), or NULL. @flags are getaddrinfo()'s. */
struct addrinfo *kdtls_resolve(const char *host, const char *port, int flags,
			       struct kdtls_error *err);

/* Closes @fd unless it is negative, and keeps errno. */
void kdtls_close_keep_errno(int fd);

/* Whether two addresses are equal or, in IPv6, share a /64, which one host may own. */
bool kdtls_same_host(const struct sockaddr *one, const struct sockaddr *other);

#endif /* LIBKDTLS_KERNEL_ADDRESS_H */
