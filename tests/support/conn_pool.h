/* SPDX-License-Identifier: MIT */
/*
 * Many established connections on one listener. They are each other's peers, in
 * pairs on loopback addresses, so that no client adds to the memory or the work.
 */
#ifndef SUPPORT_CONN_POOL_H
#define SUPPORT_CONN_POOL_H

#include <stdbool.h>

#include "keys.h"

/**
 * struct conn_pool - the connections; number n is the peer of number n ^ 1
 * @suite: the cipher suite of every connection
 * @with_ids: whether they use connection IDs
 * @listener: the listening socket, in its own network namespace
 * @count: how many connections it has accepted. Their descriptors follow the listener's
 * @raw_socket: sends the hellos
 */
struct conn_pool {
	const struct suite *suite;
	bool with_ids;
	int listener;
	unsigned int count;
	int raw_socket;
};

/* Moves the process to a new network namespace, as conn_pool_listen() does. */
void enter_private_loopback(void);
void conn_pool_listen(struct conn_pool *pool);
/* Adds connections until there are @count. Each new one carries a record in both directions. */
void conn_pool_grow(struct conn_pool *pool, unsigned int count);
void conn_pool_exchange(const struct conn_pool *pool, unsigned int number);

static inline int conn_pool_socket(const struct conn_pool *pool, unsigned int number)
{
	return pool->listener + 1 + number;
}

#endif
