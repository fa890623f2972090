// SPDX-License-Identifier: GPL-2.0-only
/* listen() and accept(), with or without the agent. */
#include <net/tcp_states.h>

#include "agent/agent.h"
#include "base/state.h"
#include "listen/backlog.h"
#include "sock.h"
#include "socket/listen.h"
#include "socket/sockopt.h"
#include "udp/address.h"
#include "udp/port.h"
#include "udp/reuseport.h"

int kdtls_inet_listen(struct socket *sock, int backlog)
{
	struct sock *sk = sock->sk;
	struct kdtls_sock *dsk = kdtls_sk(sk);
	int err = -EINVAL;

	lock_sock(sk);
	if (dsk->state != DTLS_STATE_UNCONNECTED && dsk->state != DTLS_STATE_LISTENING)
		goto unlock;
	err = kdtls_sockopt_check_listener(sk) ?: kdtls_addr_autobind(dsk);
	if (err)
		goto unlock;

	kdtls_port_listen(dsk);
	WRITE_ONCE(sk->sk_max_ack_backlog, max(backlog, 1));
	if (dsk->state == DTLS_STATE_LISTENING)
		goto unlock;

	WRITE_ONCE(dsk->member.disabled, false);
	/* Set the state first, since the agent may take the request at once. */
	WRITE_ONCE(dsk->state, DTLS_STATE_LISTENING);
	err = kdtls_agent_server_begin(dsk);
	if (err) {
		WRITE_ONCE(dsk->state, DTLS_STATE_UNCONNECTED);
		goto unlock;
	}
	WRITE_ONCE(sk->sk_state, TCP_LISTEN);
	spin_lock_bh(&dsk->listener.lock);
	dsk->listener.open = true;
	spin_unlock_bh(&dsk->listener.lock);
	kdtls_reuseport_join(dsk, KDTLS_GROUP_LISTENERS);
unlock:
	release_sock(sk);
	return err;
}

static bool kdtls_accept_returns_hellos(const struct kdtls_sock *dsk)
{
	return READ_ONCE(dsk->state) == DTLS_STATE_LISTENING && !kdtls_is_delegated(dsk);
}

static bool kdtls_accept_is_ready(struct kdtls_sock *dsk)
{
	return READ_ONCE(dsk->listener.count) || !kdtls_accept_returns_hellos(dsk);
}

int kdtls_inet_accept(struct socket *sock, struct socket *new_sock, int flags, bool kern)
{
	struct sock *sk = sock->sk;
	long timeout = sock_rcvtimeo(sk, flags & O_NONBLOCK);
	struct kdtls_sock *dsk = kdtls_sk(sk);
	unsigned long since = jiffies;
	int err = kdtls_sockopt_check_listener(sk);

	if (err)
		return err;
	if (READ_ONCE(dsk->state) == DTLS_STATE_LISTENING && kdtls_is_delegated(dsk))
		return kdtls_agent_server_accept(dsk, new_sock, timeout);

	lock_sock(sk);
	while (!kdtls_accept_is_ready(dsk)) {
		release_sock(sk);
		err = kdtls_sk_wait(dsk, kdtls_accept_is_ready, timeout, since);
		if (err)
			return err;
		lock_sock(sk);
	}

	err = kdtls_accept_returns_hellos(dsk) ? kdtls_backlog_accept(dsk, new_sock, kern) :
						 -EINVAL;
	release_sock(sk);
	return err;
}
