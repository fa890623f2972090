/* SPDX-License-Identifier: MIT */
/* A UDP socket between a client and a server, each of which takes it for the other. */
#ifndef PEERS_RELAY_H
#define PEERS_RELAY_H

#include "datagram.h"

enum fate {
	FATE_PASS,
	FATE_DROP,
	FATE_DELAY, /* until its sender's next has passed, or a while */
	FATE_DUPLICATE, /* passes, and a copy is delayed */
};

struct relay {
	int fd;
	/* The socket before, which spares ends that still send to it an ICMP error. */
	int retired;
	int ports[2];
	/* By sender. A length of 0 is none. */
	struct datagram delayed[2];
	int64_t delayed_until[2];
};

#define RELAY_CLOSED ((struct relay){ .fd = -1, .retired = -1 })

/* Takes a new port, so that nothing of an earlier connection comes through. */
void relay_open(struct relay *relay);
void relay_close(struct relay *relay);
/* Returns false if no datagram of either end waits. */
bool relay_receive(struct relay *relay, struct datagram *datagram);
void relay_forward(struct relay *relay, const struct datagram *datagram, enum fate fate);
/* Sends what has been delayed for long enough. */
void relay_tick(struct relay *relay);

#endif /* PEERS_RELAY_H */
