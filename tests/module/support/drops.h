/* SPDX-License-Identifier: MIT */
/* The reasons for a drop, as a socket and its network namespace count them. */
#ifndef SOCKET_DROPS_H
#define SOCKET_DROPS_H

#include "harness.h"

#define NO_SOCKET (-1)

/* Reads a counter of the current network namespace. */
u64 namespace_counter(enum dtls_stat which);

/* Sets the baseline for expect_drops(), in the current network namespace. */
void start_counting_drops(void);
/*
 * Checks that, since the baseline, the namespace has counted @count drops for @reason and none
 * for any other. Unless @fd is NO_SOCKET, that socket's counters must show the same.
 */
void expect_drops(int fd, enum dtls_stat reason, u64 count);

#endif /* SOCKET_DROPS_H */
