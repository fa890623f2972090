/* SPDX-License-Identifier: MIT */
/*
 * A UDP socket has locks of its own. So that a server's CPUs share none, each gets its own socket
 * on the listener's port. Records reach their connections through any of them.
 */
#ifndef KDTLS_VPN_CPU_SOCKETS_H
#define KDTLS_VPN_CPU_SOCKETS_H

#include <stddef.h>

struct cpu_sockets {
	int *fds;
	size_t count;
};

/* How many there will be: none on one CPU, and no more than the limit on open files can spare. */
size_t cpu_sockets_wanted(void);
/* @listener must not have SO_REUSEPORT yet, or a second server could bind. Exits on failure. */
void cpu_sockets_open(struct cpu_sockets *sockets, int listener);
void cpu_sockets_close(struct cpu_sockets *sockets);

#endif /* KDTLS_VPN_CPU_SOCKETS_H */
