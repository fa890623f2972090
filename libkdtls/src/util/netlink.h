/* SPDX-License-Identifier: MIT */
/* Opening netlink sockets with libnl. */
#ifndef LIBKDTLS_UTIL_NETLINK_H
#define LIBKDTLS_UTIL_NETLINK_H

#include <netlink/netlink.h>

/* The most that the kernel puts in one part of a dump, and more than any request needs. */
#define KDTLS_NL_MESSAGE_SIZE 32768

/*
 * Opens a socket of @protocol (NETLINK_GENERIC or NETLINK_ROUTE) in the calling thread's
 * network namespace, with extended ACKs that do not echo the request. Returns 0, or a
 * negative libnl error with errno set and *@sock NULL. Close it with nl_socket_free().
 */
int kdtls_nl_open(struct nl_sock **sock, int protocol);

#endif /* LIBKDTLS_UTIL_NETLINK_H */
