/* SPDX-License-Identifier: MIT */
/*
 * Fault injection: loss, delay and duplication in the relay. A datagram is identified by its
 * position among its sender's distinct datagrams, not counting retransmissions, so that timing
 * has little effect on which one is lost.
 */
#ifndef PEERS_FAULT_INJECTION_H
#define PEERS_FAULT_INJECTION_H

#include "fixture.h"

#define FAULT_KINDS 64

/**
 * struct faults - what to inject; set the first five fields, and zero the rest
 * @drop_from: the sender of the one datagram to drop
 * @drop_position: its position among the handshake datagrams, counted from 1, or 0 for none
 * @loss_percent: the share of all datagrams to drop in each direction. A tenth of the rest
 *	are delayed, and a tenth duplicated
 * @seed: the random seed for @loss_percent
 * @spare_client_finished: delay the client's Finished instead of dropping it
 * @lost: how many datagrams were dropped
 * @senders: the distinct handshake datagrams that each side has sent, and how often
 */
struct faults {
	enum side drop_from;
	int drop_position;
	int loss_percent;
	u64 seed;
	bool spare_client_finished;
	int lost;
	struct sender {
		int count;
		u64 kinds[FAULT_KINDS];
		/* Indexed by position; application data is counted at 0. */
		int copies[1 + FAULT_KINDS];
	} senders[2];
};

void inject_faults(struct fixture *fixture, struct faults *faults);

#endif /* PEERS_FAULT_INJECTION_H */
