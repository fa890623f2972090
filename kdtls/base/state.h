/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_BASE_STATE_H
#define _KDTLS_BASE_STATE_H

#include "sock.h"

/* Names a connection in dynamic debug. Rate-limited, since a peer can cause most of them. */
#define kdtls_sk_dbg(dsk, fmt, ...)                                                             \
	do {                                                                                    \
		const struct kdtls_sock *dsk_ = (dsk);                                          \
		net_dbg_ratelimited("port %u, peer [%pI6c]:%u: " fmt "\n", dsk_->inet.inet_num, \
				    &dsk_->entry.flow.peer, ntohs(dsk_->entry.flow.peer_port),  \
				    ##__VA_ARGS__);                                             \
	} while (0)

extern struct workqueue_struct *kdtls_workqueue;
void kdtls_control_post(struct kdtls_sock *dsk, enum kdtls_event event);
void kdtls_sk_wake(struct kdtls_sock *dsk, __poll_t events);
void kdtls_sk_fail(struct kdtls_sock *dsk, int error);
int kdtls_sk_wait_for(struct kdtls_sock *dsk, __poll_t events,
		      bool (*ready)(struct kdtls_sock *dsk), long timeout, unsigned long since);

static inline int kdtls_sk_wait(struct kdtls_sock *dsk, bool (*ready)(struct kdtls_sock *dsk),
				long timeout, unsigned long since)
{
	return kdtls_sk_wait_for(dsk, 0, ready, timeout, since);
}

/* Returns the fatal error, on every call; otherwise a pending ICMP error, which it clears. */
static inline int kdtls_sk_take_error(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;
	int err = 0;

	/* During the agent's handshake, sk_err is left for the owner's SO_ERROR. */
	if (unlikely(READ_ONCE(sk->sk_err)) && !kdtls_is_delegated(dsk))
		err = sock_error(sk);
	return kdtls_sk_failure(dsk) ?: err;
}

#endif /* _KDTLS_BASE_STATE_H */
