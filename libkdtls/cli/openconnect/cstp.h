/* SPDX-License-Identifier: MIT */
/* A tunnel's TLS connection: it carries frames between a stream and the device's fallback peer. */
#ifndef KDTLS_OPENCONNECT_CSTP_H
#define KDTLS_OPENCONNECT_CSTP_H

#include <stdbool.h>
#include <stdint.h>

#include "openconnect/stream.h"
#include "vpn/liveness.h"

/**
 * struct cstp - it has ended once its stream has
 * @stream: it owns that
 * @packets: the fallback peer's descriptor, which it owns too
 * @keepalive: the interval between probes, in microseconds
 * @liveness: when to send those, and when to give up
 * @key_limit: how many bytes one connection may carry in either direction
 * @sent: towards that
 * @received: likewise
 * @is_logout: the peer has ended its session for good
 */
struct cstp {
	struct stream *stream;
	int packets;
	int64_t keepalive;
	struct liveness liveness;
	uint64_t key_limit;
	uint64_t sent;
	uint64_t received;
	bool is_logout;
};

/* @rekey_after is that option's value, or 0. */
void cstp_open(struct cstp *cstp, struct stream *stream, int packets, int64_t keepalive,
	       uint64_t rekey_after);
/* Whether a client should connect anew. Soon after that the connection ends. */
bool cstp_is_worn(const struct cstp *cstp);
/* With @logs_out, it first tells the server to forget the cookie. */
void cstp_close(struct cstp *cstp, bool logs_out);

/* Call these on any event of the stream's socket, and of @packets. */
void cstp_serve_stream(struct cstp *cstp);
void cstp_serve_packets(struct cstp *cstp, short events);
/* The events to wait for on @packets */
short cstp_packet_events(const struct cstp *cstp);
/* Call it about every second. */
void cstp_tick(struct cstp *cstp);

#endif /* KDTLS_OPENCONNECT_CSTP_H */
