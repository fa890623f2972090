/* SPDX-License-Identifier: MIT */
/*
 * Many established connections on one listener. They are each other's peers, in
 * pairs on loopback addresses, so that no client adds to the memory or the work.
 */
#ifndef SCALE_CROWD_H
#define SCALE_CROWD_H

#include <stdbool.h>

#include "keys.h"

/**
 * struct crowd - the connections; number n talks to number n ^ 1
 * @suite: of each
 * @with_ids: whether they use connection IDs
 * @listener: in a network namespace of its own
 * @count: how many it has accepted. Their descriptors follow its own
 * @caller: sends the hellos
 */
struct crowd {
	const struct suite *suite;
	bool with_ids;
	int listener;
	unsigned int count;
	int caller;
};

/* Moves the process to a new network namespace, as crowd_listen() does. */
void enter_private_loopback(void);
void crowd_listen(struct crowd *crowd);
/* Each new connection carries a record both ways. */
void crowd_grow(struct crowd *crowd, unsigned int count);
void crowd_exchange(const struct crowd *crowd, unsigned int number);

static inline int crowd_socket(const struct crowd *crowd, unsigned int number)
{
	return crowd->listener + 1 + number;
}

#endif
