/* SPDX-License-Identifier: MIT */
/*
 * Calls on a handle, the agent's descriptor for a user's socket: see kdtls-agent(7).
 *
 * The socket's owner can make any call on the handle block indefinitely. So these are called only
 * by threads that work for that one user, and with no lock held. close() never blocks.
 */
#ifndef KDTLSD_HANDLE_H
#define KDTLSD_HANDLE_H

#include <string.h>

#include <kdtls.h>

#include "util/sockaddr.h"

/* Fails the socket with the errno from request_verdict(). */
void handle_refuse(int fd, const struct kdtls_error *err);
/* Copies @session's ALPN, server name and peer identity to the socket, and establishes it. */
int handle_establish(int fd, const struct kdtls_session *session, struct kdtls_error *err);

/* Addresses for log messages. A cancelled handle has none. */
#define UNKNOWN_ADDRESS "an unknown address"

static inline void handle_peer_address(int fd, char text[KDTLS_SOCKADDR_TEXT_SIZE])
{
	if (!kdtls_sockaddr_format_peer(fd, text))
		strcpy(text, UNKNOWN_ADDRESS);
}

static inline void handle_local_address(int fd, char text[KDTLS_SOCKADDR_TEXT_SIZE])
{
	if (!kdtls_sockaddr_format_local(fd, text))
		strcpy(text, UNKNOWN_ADDRESS);
}

#endif /* KDTLSD_HANDLE_H */
