/* SPDX-License-Identifier: MIT */
/* Socket addresses as text. */
#ifndef LIBKDTLS_UTIL_SOCKADDR_H
#define LIBKDTLS_UTIL_SOCKADDR_H

#include <sys/socket.h>

/* Room for an IPv6 address with its zone, the brackets and the port. */
#define KDTLS_SOCKADDR_TEXT_SIZE 80

/*
 * Writes "192.0.2.1:443" or "[2001:db8::1]:443" and returns @text. An IPv4-mapped address
 * is written as IPv4. If @address is not an IP address, writes "?:?" and returns NULL.
 */
const char *kdtls_sockaddr_format(const struct sockaddr *address, socklen_t len,
				  char text[KDTLS_SOCKADDR_TEXT_SIZE]);

/* The same for a socket's peer address, and for its local address. */
const char *kdtls_sockaddr_format_peer(int fd, char text[KDTLS_SOCKADDR_TEXT_SIZE]);
const char *kdtls_sockaddr_format_local(int fd, char text[KDTLS_SOCKADDR_TEXT_SIZE]);

#endif /* LIBKDTLS_UTIL_SOCKADDR_H */
