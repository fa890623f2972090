/* SPDX-License-Identifier: MIT */
/*
 * Notices that a client's connection leads nowhere. A server that has crashed and come back drops
 * its records in silence, and a flow that keeps sending would never be idle.
 */
#ifndef KDTLS_PROXY_LIVENESS_H
#define KDTLS_PROXY_LIVENESS_H

#include <stdbool.h>
#include <stdint.h>

/**
 * struct silence - zeroed for a new connection
 * @since: when a datagram was sent that may have had no answer, or 0
 * @probed_at: when the server was asked for an ACK, or 0
 */
struct silence {
	int64_t since;
	int64_t probed_at;
};

/* Call this before each send on @fd. Returns false if a new connection should take its place. */
bool server_seems_alive(struct silence *silence, int fd, int64_t now);

#endif /* KDTLS_PROXY_LIVENESS_H */
