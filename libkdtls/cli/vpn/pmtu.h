/* SPDX-License-Identifier: MIT */
/*
 * Path MTU discovery after RFC 8899. This only chooses probe sizes, and does no I/O. All sizes are
 * of a record's payload.
 */
#ifndef KDTLS_VPN_PMTU_H
#define KDTLS_VPN_PMTU_H

#include <stdbool.h>

#include <linux/kdtls.h>

/* Assumed to cross any path. It fits an outer MTU of 1,280 with every cipher and our own CIDs. */
#define PMTU_BASE 1024
/* A limit that leaves the MTU to the route. */
#define PMTU_NO_LIMIT DTLS_MAX_RECORD

/**
 * struct pmtu - what is known of one direction of a path
 * @confirmed: the largest size that was acknowledged
 * @limit: the result of the last search. It falls only when a search ends
 * @lost: the smallest size above @confirmed that was lost, or 0
 * @losses: consecutive losses of @confirmed if @revalidating, or else of @confirmed + 1
 * @revalidating: @confirmed must be acknowledged again
 */
struct pmtu {
	unsigned int confirmed;
	unsigned int limit;
	unsigned int lost;
	unsigned int losses;
	bool revalidating;
};

/* Starts over for a new path. The limit stays until the search has found another. */
void pmtu_restart(struct pmtu *pmtu);
/* Starts a check of whether the path MTU has fallen or risen. */
void pmtu_recheck(struct pmtu *pmtu);

/* Returns the next size to probe, at most @route_max, or 0 if the search is over. */
unsigned int pmtu_next(struct pmtu *pmtu, unsigned int route_max);
void pmtu_acked(struct pmtu *pmtu, unsigned int size);
/* Call this only for a probe that was lost while a smaller one was acknowledged. */
void pmtu_lost(struct pmtu *pmtu, unsigned int size);

#endif /* KDTLS_VPN_PMTU_H */
