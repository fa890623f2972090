/* SPDX-License-Identifier: GPL-2.0-only */
/* Listening: the queue of hellos, and accept. */
#ifndef _KDTLS_LISTENER_H
#define _KDTLS_LISTENER_H

#include "compat/compat.h"
#include "core/message.h"
#include "flow.h"
#include "validate.h"

struct kdtls_sock;

/* An unproved address is sent at most this many times what it sent (RFC 9147 5.1). */
#define KDTLS_AMPLIFICATION 3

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
 * struct kdtls_listener - covered by @lock
 * @lock: packets find the listener under RCU, and then take this
 * @open: whether it takes hellos; changed under the socket lock too
 * @hellos: one for each peer that waits for accept, oldest first
 * @count: how many; also read without the lock
 * @bytes: the memory that they hold
 * @validation: NULL until DTLS_LISTEN_VALIDATE is set, under the socket lock
 */
struct kdtls_listener {
	spinlock_t lock; /* outside port->lock */
	bool open;
	struct list_head hellos;
	unsigned int count;
	unsigned int bytes;
	struct kdtls_validation *validation;
};

int kdtls_listen(struct socket *sock, int backlog);
void kdtls_listener_stop(struct kdtls_sock *dsk);
void kdtls_listener_offer(struct kdtls_sock *dsk, const struct kdtls_flow *flow,
			  const struct kdtls_hello_id *id, struct sk_buff *skb);
int kdtls_listener_admit(struct kdtls_sock *dsk, const struct kdtls_flow *flow,
			 const struct kdtls_hello_id *id, struct sk_buff *skb, bool proved);
unsigned int kdtls_listener_budget(const struct kdtls_sock *dsk);
int kdtls_accept_hello(struct kdtls_sock *dsk, struct socket *new_sock, bool kern);
void kdtls_supersede(struct kdtls_sock *dsk);

#endif /* _KDTLS_LISTENER_H */
