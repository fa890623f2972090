/* SPDX-License-Identifier: MIT */
#ifndef PEERS_PACE_H
#define PEERS_PACE_H

/*
 * Waits, within reason, until a CPU is free. Handshakes that queue for the CPU time
 * out and retransmit, which makes the queue longer, so a slow guest must run fewer.
 */
void wait_for_idle_cpu(void);

#endif /* PEERS_PACE_H */
