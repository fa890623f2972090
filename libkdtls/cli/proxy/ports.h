/* SPDX-License-Identifier: MIT */
/*
 * A server's ports towards the service. The service knows a peer only by its port, and cannot see
 * a flow end. A closed flow's port therefore stays reserved for its owner, which is a name for the
 * peer. A port has at most one reservation, which bounds their memory. Times are in microseconds.
 */
#ifndef KDTLS_PROXY_PORTS_H
#define KDTLS_PROXY_PORTS_H

#include <stdint.h>

#include "common/deadline.h"
#include "proxy/udp.h"

/* How long a reservation lasts */
#define PORTS_RESERVE (30 * 60 * (int64_t)USEC_PER_SEC)
/* How long it lasts if no other port is free. RFC 4787 demands as much of a NAT. */
#define PORTS_MIN_RESERVE (2 * 60 * (int64_t)USEC_PER_SEC)
/* An owner with this many reservations reuses them, so that reconnecting cannot take all ports. */
#define PORTS_PER_OWNER 1024

struct port;

/*
 * Returns a socket that is connected to @service from a port that @owner may use, and sets @taken.
 * Or returns -1 with errno set, which is EAGAIN if there is no such port.
 */
int ports_connect(const union udp_address *service, const char *owner, int64_t now,
		  struct port **taken);
/* Starts the reservation, and takes @port back. The caller closes the socket. */
void ports_release(struct port *port, int64_t now);

#endif /* KDTLS_PROXY_PORTS_H */
