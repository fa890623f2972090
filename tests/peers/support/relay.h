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

#define RELAY_MAPPINGS 8

/* A socket that stands for @inner_port. What comes to an @expired one is lost. */
struct mapping {
	int fd;
	int inner_port;
	bool expired;
	int received;
};

struct relay {
	int fd;
	/* The socket before, which spares ends that still send to it an ICMP error. */
	int retired;
	int ports[2];
	/* By sender. A length of 0 is none. */
	struct datagram delayed[2];
	int64_t delayed_until[2];
	/* None until it is a NAT. The first has @fd. */
	struct mapping mappings[RELAY_MAPPINGS];
	int mapping_count;
	enum side inner;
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

/* From now on, each new port of @inner appears to the other end as a new port of the relay's. */
void relay_become_nat(struct relay *relay, enum side inner);
/* The NAT forgets its mappings, so that the inner end's next datagram gets a new one. */
void relay_expire(struct relay *relay);
/* Sends a datagram of the inner end's from a port that leads nowhere, and returns that. */
const struct mapping *relay_divert(struct relay *relay, const struct datagram *datagram);

static inline const struct mapping *relay_newest(const struct relay *relay)
{
	return &relay->mappings[relay->mapping_count - 1];
}

#endif /* PEERS_RELAY_H */
