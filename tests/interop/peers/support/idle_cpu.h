/* SPDX-License-Identifier: MIT */
#ifndef PEERS_IDLE_CPU_H
#define PEERS_IDLE_CPU_H

/*
 * Waits, for a limited time, until a CPU is idle. Handshakes that wait for the CPU time out
 * and retransmit, which adds to the load, so a slow guest must run fewer at once.
 */
void wait_for_idle_cpu(void);

#endif /* PEERS_IDLE_CPU_H */
