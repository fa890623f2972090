/* SPDX-License-Identifier: MIT */
/* A UDP relay between a client and a server, each of which sees it as its peer. */
#ifndef PEERS_RELAY_H
#define PEERS_RELAY_H

#include "datagram.h"

enum verdict {
	VERDICT_PASS,
	VERDICT_DROP,
	VERDICT_DELAY, /* until the sender's next datagram, or a timeout */
	VERDICT_DUPLICATE, /* passes, and a copy is delayed */
};

#define RELAY_MAPPINGS 8

/* A NAT mapping: the outer socket for @inner_port. An @expired one drops what it receives. */
struct mapping {
	int fd;
	int inner_port;
	bool expired;
	int received;
};

struct relay {
	int fd;
	/* The previous socket, kept open so that late datagrams cause no ICMP error. */
	int retired;
	int ports[2];
	/* Indexed by sender. A length of 0 means that nothing is delayed. */
	struct datagram delayed[2];
	int64_t delayed_until[2];
	/* Empty until relay_become_nat(). The first mapping uses @fd. */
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
void relay_forward(struct relay *relay, const struct datagram *datagram, enum verdict verdict);
/* Sends what has been delayed for long enough. */
void relay_tick(struct relay *relay);

/* From now on, each new port of @inner appears to the other end as a new port of the relay's. */
void relay_become_nat(struct relay *relay, enum side inner);
/* The NAT forgets its mappings, so that the inner end's next datagram gets a new one. */
void relay_expire(struct relay *relay);
/*
 * Sends a datagram of the inner end from a new port that forwards no replies, and returns its
 * mapping.
 */
const struct mapping *relay_spoof_source(struct relay *relay, const struct datagram *datagram);

static inline const struct mapping *relay_newest(const struct relay *relay)
{
	return &relay->mappings[relay->mapping_count - 1];
}

#endif /* PEERS_RELAY_H */
