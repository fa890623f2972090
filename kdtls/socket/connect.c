// SPDX-License-Identifier: GPL-2.0-only
/* connect() and getsockname(), with or without the agent. */
#include <net/tcp_states.h>

#include "agent/agent.h"
#include "conn/cid.h"
#include "rx/input.h"
#include "sock.h"
#include "socket/cgroup.h"
#include "socket/connect.h"
#include "tx/control.h"
#include "udp/address.h"
#include "udp/flow_table.h"
#include "udp/output.h"
#include "udp/udp_sock.h"

static void kdtls_disconnect(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;

	if (dsk->state == DTLS_STATE_UNCONNECTED)
		return;

	kdtls_addr_unhash(dsk);
	kdtls_udp_disconnect(dsk->usk);
	/* Wait for the old peer's packets that are still being delivered. */
	synchronize_net();
	kdtls_rx_purge(dsk);
	kdtls_cids_purge(dsk);

	WRITE_ONCE(dsk->state, DTLS_STATE_UNCONNECTED);
	WRITE_ONCE(sk->sk_state, TCP_CLOSE);
	WRITE_ONCE(sk->sk_err, 0);
	sk->sk_socket->state = SS_UNCONNECTED;
	sk->sk_daddr = 0;
	sk->sk_v6_daddr = in6addr_any;
	sk->sk_dport = 0;
	if (!(sk->sk_userlocks & SOCK_BINDADDR_LOCK))
		kdtls_addr_set_local(dsk, &in6addr_any);
	sk_dst_reset(sk);
	sk->sk_state_change(sk);
}

static int kdtls_connect_flow(struct kdtls_sock *dsk, struct kdtls_flow *flow)
{
	int err = kdtls_addr_autobind(dsk) ?: kdtls_addr_get_bound(dsk, flow);

	if (!err)
		err = kdtls_route_complete(dsk, flow);
	if (err)
		return err;

	flow->port = dsk->port;
	rcu_read_lock();
	spin_lock_bh(&dsk->port->lock);
	/* A port that is shared, or was taken over, may have a socket for this peer. */
	if (kdtls_flow_first(KDTLS_CONNECTIONS, flow)) {
		err = -EADDRNOTAVAIL;
	} else {
		dsk->entry.flow = *flow;
		err = kdtls_flow_add(KDTLS_CONNECTIONS, &dsk->entry);
	}
	if (!err)
		kdtls_addr_set_connected(dsk, flow);
	spin_unlock_bh(&dsk->port->lock);
	rcu_read_unlock();

	/*
	 * With one user and no SO_REUSEPORT, any new user of the port must go through this
	 * socket.
	 */
	if (!err && refcount_read(&dsk->port->users) == 1 && !dsk->usk->udp->sk->sk_reuseport)
		kdtls_udp_connect(dsk->usk, flow);
	return err;
}

/* A NULL @flow only disconnects. */
static int kdtls_reconnect(struct kdtls_sock *dsk, struct kdtls_flow *flow)
{
	int by_agent = flow ? kdtls_agent_client_wanted(dsk) : 0, err;

	if (by_agent < 0)
		return by_agent;

	kdtls_rx_lock(dsk);
	kdtls_tx_lock(dsk);
	kdtls_disconnect(dsk);
	err = flow ? kdtls_connect_flow(dsk, flow) : 0;
	if (!err && by_agent) {
		err = kdtls_agent_client_begin(dsk);
		if (err != -EINPROGRESS)
			kdtls_disconnect(dsk);
	}
	kdtls_tx_unlock(dsk);
	kdtls_rx_unlock(dsk);
	return err;
}

int kdtls_connect(struct socket *sock, struct sockaddr_unsized *addr, int addr_len, int flags)
{
	struct sock *sk = sock->sk;
	struct kdtls_sock *dsk = kdtls_sk(sk);
	struct kdtls_flow flow = {};
	int err;

	if (addr_len < (int)sizeof(addr->sa_family))
		return -EINVAL;
	err = kdtls_cgroup_connect(sk, addr, addr_len);
	if (err)
		return err;

	lock_sock(sk);
	if (kdtls_is_cleartext(dsk))
		err = -EOPNOTSUPP;
	else if (sock->state == SS_CONNECTING)
		err = addr->sa_family == AF_UNSPEC ? -EISCONN : -EALREADY;
	else if (dsk->suite.cipher || dsk->state == DTLS_STATE_LISTENING ||
		 kdtls_test_flag(dsk, KDTLS_ACCEPTED))
		err = -EISCONN;
	else if (addr->sa_family == AF_UNSPEC)
		err = kdtls_reconnect(dsk, NULL);
	else
		err = kdtls_addr_read_peer(sk, addr, addr_len, &flow) ?:
									kdtls_reconnect(dsk, &flow);
	release_sock(sk);

	if (err == -EINPROGRESS || err == -EALREADY)
		return kdtls_agent_client_finish_connect(sock, flags, err);
	return err;
}

int kdtls_getname(struct socket *sock, struct sockaddr *name, int peer)
{
	struct kdtls_sock *dsk = kdtls_sk(sock->sk);
	int len;

	if (peer && kdtls_is_delegated(dsk))
		return -ENOTCONN;
	if (!kdtls_is_established(dsk))
		return sock->sk->sk_family == AF_INET ? inet_getname(sock, name, peer) :
							inet6_getname(sock, name, peer);
	len = kdtls_addr_getname(dsk, name, peer);
	kdtls_cgroup_getname(sock->sk, name, len, peer);
	return len;
}
