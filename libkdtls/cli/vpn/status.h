/* SPDX-License-Identifier: MIT */
/* The report that a running tunnel gives the "status" command. */
#ifndef KDTLS_VPN_STATUS_H
#define KDTLS_VPN_STATUS_H

#include <stdint.h>
#include <time.h>

#include "service/identity.h"
#include "service/status_socket.h"

/**
 * struct peer_status - what the report says of a peer, besides the device's counters
 * @identity: who it is
 * @transport: "DTLS" or "TLS"
 * @protocol: with its version
 * @suite: the cipher suite
 * @keepalive: the interval in microseconds, or 0
 * @opened_at: when its handshake finished, from kdtls_now_us()
 * @trusted_until: the wall clock time at which its chain or a CRL expires, or 0
 */
struct peer_status {
	const struct identity *identity;
	const char *transport;
	const char *protocol;
	const char *suite;
	int64_t keepalive;
	int64_t opened_at;
	time_t trusted_until;
};

/* Its argument is the struct tunnel. */
status_fn status_write;

#endif /* KDTLS_VPN_STATUS_H */
