/* SPDX-License-Identifier: GPL-2.0-only */
/* A listener's queues. */
#ifndef _KDTLS_LISTEN_TYPES_H
#define _KDTLS_LISTEN_TYPES_H

#include <linux/skbuff.h>

#include "core/message.h"

/* An unproved address is sent at most this many times what it sent (RFC 9147 5.1). */
#define KDTLS_AMPLIFICATION 3
#define KDTLS_CREDIT_SLOTS 256

/**
 * struct kdtls_credit - the anti-amplification credit of a path that a hello was read from
 * @path: a keyed hash of the path
 * @bytes: three times what was read, less what was sent
 */
struct kdtls_credit {
	u64 path;
	u64 bytes;
};

/**
 * struct kdtls_hello_queue - hello fragments from unknown peers; the listener's lock
 * @packets: oldest first; poll reads its length without the lock
 * @bytes: their memory
 */
struct kdtls_hello_queue {
	struct sk_buff_head packets;
	unsigned int bytes;
};

/**
 * struct kdtls_validation - allocated when the option is first set, and freed with the socket
 * @enabled: the option's value; written under the socket lock and the listener's
 * @streak: how many of @second were read while the oldest of @first waited; the listener's lock
 * @first: first hellos, which cost their reader a cookie
 * @second: later ones, which should carry a cookie
 * @credits: indexed by hash; the socket lock. Only a read replaces a slot, so however fast hellos
 *	arrive, a credit lasts until the reader has replied
 */
struct kdtls_validation {
	bool enabled;
	u8 streak;
	struct kdtls_hello_queue first;
	struct kdtls_hello_queue second;
	struct kdtls_credit credits[KDTLS_CREDIT_SLOTS];
};

/**
 * struct kdtls_hello_id - tells a repeated ClientHello from a new one
 * @known: whether the fragment that holds @random has been seen
 * @random: the hello's random, which a retry keeps
 */
struct kdtls_hello_id {
	bool known;
	u8 random[KDTLS_RANDOM_LEN];
};

/**
 * struct kdtls_backlog - a listener's pending hellos; covered by @lock
 * @lock: packets find the listener under RCU, and then take this
 * @open: whether it accepts hellos; changed under the socket lock too
 * @hellos: one for each peer that waits for accept, oldest first
 * @count: how many; also read without the lock
 * @bytes: the memory that they hold
 * @validation: NULL until DTLS_LISTEN_VALIDATE is set, under the socket lock
 */
struct kdtls_backlog {
	spinlock_t lock; /* outside port->lock */
	bool open;
	struct list_head hellos;
	unsigned int count;
	unsigned int bytes;
	struct kdtls_validation *validation;
};

#endif /* _KDTLS_LISTEN_TYPES_H */
