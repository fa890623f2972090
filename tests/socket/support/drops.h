/* SPDX-License-Identifier: MIT */
/* The reasons for a drop, as a socket and its network namespace count them. */
#ifndef SOCKET_DROPS_H
#define SOCKET_DROPS_H

#include "harness.h"

#define NO_SOCKET (-1)

/* Of the namespace that the test is in. */
u64 namespace_counter(enum dtls_stat which);

/* Drops before this, in the namespace that the test is in, do not count. */
void start_counting_drops(void);
/*
 * Since then, the namespace has seen @count drops for this reason and none for
 * another. Unless @fd is NO_SOCKET, they are also all that socket has seen.
 */
void expect_drops(int fd, enum dtls_stat reason, u64 count);

#endif /* SOCKET_DROPS_H */
