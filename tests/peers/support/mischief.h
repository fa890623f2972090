/* SPDX-License-Identifier: MIT */
/*
 * Bad networks. A datagram is known by its place among those of its sender that
 * differ in kind, so that timing has little say in which one is lost.
 */
#ifndef PEERS_MISCHIEF_H
#define PEERS_MISCHIEF_H

#include "trial.h"

#define MISCHIEF_KINDS 64

/**
 * struct mischief - set the first five, and zero the rest
 * @victim_from: the sender of the one datagram to lose
 * @victim: its place among the handshake datagrams, counted from 1, or 0 for none
 * @loss_percent: of all datagrams, each way. A tenth of the rest are delayed, and
 *	a tenth duplicated
 * @seed: for @loss_percent
 * @spare_client_finished: it is delayed where it would be lost
 * @lost: how many datagrams were
 * @senders: the kinds of handshake datagram that each has sent, and how many copies
 */
struct mischief {
	enum side victim_from;
	int victim;
	int loss_percent;
	u64 seed;
	bool spare_client_finished;
	int lost;
	struct sender {
		int count;
		u64 kinds[MISCHIEF_KINDS];
		/* By place; application data counts at 0. */
		int copies[1 + MISCHIEF_KINDS];
	} senders[2];
};

void mischief_begin(struct trial *trial, struct mischief *mischief);

#endif /* PEERS_MISCHIEF_H */
