/* SPDX-License-Identifier: MIT */
/*
 * Notices that a connection leads nowhere. A peer that has crashed or left drops its records in
 * silence, and a flow that keeps sending would never be idle.
 */
#ifndef KDTLS_PROXY_LIVENESS_H
#define KDTLS_PROXY_LIVENESS_H

#include <stdbool.h>
#include <stdint.h>

/**
 * struct silence - zeroed for a new connection
 * @since: at a client, when a datagram was sent that may have had no answer; at a server, when the
 *	peer is known to have sent a record; or 0
 * @probed_at: when the peer was asked for an ACK, or 0
 */
struct silence {
	int64_t since;
	int64_t probed_at;
};

/* Call this before each send on @fd. Returns false if a new connection should take its place. */
bool server_seems_alive(struct silence *silence, int fd, int64_t now);
/* The same for a server, which bears a silence of @idle microseconds, or any if that is 0. */
bool client_seems_alive(struct silence *silence, int fd, int64_t now, int64_t idle);

#endif /* KDTLS_PROXY_LIVENESS_H */
