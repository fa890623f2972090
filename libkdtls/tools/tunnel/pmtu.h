/* SPDX-License-Identifier: MIT */
/*
 * The search for a path's MTU, after RFC 8899. It only chooses sizes, and does no I/O.
 * A size is that of a record's content.
 */
#ifndef KDTLS_TUNNEL_PMTU_H
#define KDTLS_TUNNEL_PMTU_H

#include <stdbool.h>

#include <linux/kdtls.h>

/* Taken to cross any path. It fits an outer MTU of 1,280 with every cipher and our own IDs. */
#define PMTU_BASE 1024
/* The route alone sets the limit. */
#define PMTU_NO_LIMIT DTLS_MAX_RECORD

/**
 * struct pmtu - what is known of one direction of a path
 * @confirmed: the largest size that has arrived
 * @limit: the result of the last search. It falls only when a search ends
 * @lost: the smallest size above @confirmed that has not arrived, or 0
 * @losses: in a row, of the size that decides: @confirmed if @in_doubt, or else the next
 * @in_doubt: @confirmed has to arrive again
 */
struct pmtu {
	unsigned int confirmed;
	unsigned int limit;
	unsigned int lost;
	unsigned int losses;
	bool in_doubt;
};

/* For a new path. The limit stays until the search has found another. */
void pmtu_restart(struct pmtu *pmtu);
/* Finds out whether the path has shrunk or grown. */
void pmtu_recheck(struct pmtu *pmtu);

/* Returns the size to probe, up to the route's @ceiling, or 0 if the search is over. */
unsigned int pmtu_next(struct pmtu *pmtu, unsigned int ceiling);
void pmtu_arrived(struct pmtu *pmtu, unsigned int size);
/* Only for a probe that was lost while a smaller one arrived */
void pmtu_lost(struct pmtu *pmtu, unsigned int size);

#endif /* KDTLS_TUNNEL_PMTU_H */
