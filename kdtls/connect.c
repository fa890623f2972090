// SPDX-License-Identifier: GPL-2.0-only
/* A socket's addresses: bind and connect. */
#include <net/tcp_states.h>

#include "sock.h"
#include "tunnel.h"

void kdtls_set_port_number(struct kdtls_sock *dsk, u16 number)
{
	WRITE_ONCE(dsk->inet.inet_num, number);
	WRITE_ONCE(dsk->inet.inet_sport, htons(number));
}

/* Called by inet_bind() and inet6_bind(), once they have checked and set the address. */
int kdtls_get_port(struct sock *sk, unsigned short number)
{
	struct kdtls_sock *dsk = kdtls_sk(sk);
	struct kdtls_tunnel *tunnel;

	sock_owned_by_me(sk);

	tunnel = kdtls_port_bind(dsk, number);
	if (IS_ERR(tunnel))
		return PTR_ERR(tunnel);
	dsk->tunnel = tunnel;
	dsk->port = tunnel->port;
	kdtls_set_port_number(dsk, tunnel->udp->sk->sk_num);
	return 0;
}

void kdtls_put_port(struct sock *sk)
{
	struct kdtls_sock *dsk = kdtls_sk(sk);

	kdtls_port_put(dsk->port, dsk->tunnel);
	dsk->port = NULL;
	dsk->tunnel = NULL;
	kdtls_set_port_number(dsk, 0);
}

int kdtls_ensure_bound(struct kdtls_sock *dsk)
{
	return dsk->tunnel ? kdtls_port_follow_options(dsk) : kdtls_get_port(&dsk->inet.sk, 0);
}

void kdtls_set_local_address(struct kdtls_sock *dsk, const struct in6_addr *address)
{
	struct sock *sk = &dsk->inet.sk;

	sk->sk_rcv_saddr = ipv6_addr_v4mapped(address) ? kdtls_v4(address) : 0;
	dsk->inet.inet_saddr = sk->sk_rcv_saddr;
	if (sk->sk_family == AF_INET6) {
		sk->sk_v6_rcv_saddr = *address;
		dsk->inet6.saddr = *address;
	}
}

void kdtls_set_addresses(struct kdtls_sock *dsk, const struct kdtls_flow *flow)
{
	struct sock *sk = &dsk->inet.sk;

	spin_lock_bh(&sk->sk_receive_queue.lock);
	dsk->entry.flow = *flow;
	kdtls_set_local_address(dsk, &flow->local);
	sk->sk_daddr = kdtls_flow_is_v4(flow) ? kdtls_v4(&flow->peer) : 0;
	sk->sk_v6_daddr = flow->peer;
	sk->sk_dport = flow->peer_port;
	spin_unlock_bh(&sk->sk_receive_queue.lock);
}

void kdtls_leave_flow(struct kdtls_sock *dsk)
{
	spin_lock_bh(&dsk->port->lock);
	kdtls_flow_remove(KDTLS_CONNECTIONS, &dsk->entry);
	spin_unlock_bh(&dsk->port->lock);
}

/* Makes the socket a connected one, but does not add it to the flow table. */
void kdtls_set_flow(struct kdtls_sock *dsk, const struct kdtls_flow *flow)
{
	struct sock *sk = &dsk->inet.sk;

	kdtls_set_addresses(dsk, flow);
	kdtls_route_set_flow(dsk, flow);
	if (flow->scope)
		WRITE_ONCE(sk->sk_bound_dev_if, flow->scope);
	sk->sk_socket->state = SS_CONNECTED;
	WRITE_ONCE(sk->sk_state, TCP_ESTABLISHED);
	WRITE_ONCE(dsk->state, DTLS_STATE_HANDSHAKE);
}

static int parse_peer(const struct sock *sk, const struct sockaddr_unsized *addr, int len,
		      struct kdtls_flow *flow)
{
	const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)addr;
	const struct sockaddr_in *v4 = (const struct sockaddr_in *)addr;

	if (len < (int)sizeof(*v4))
		return -EINVAL;

	if (addr->sa_family == AF_INET && !sk->sk_ipv6only) {
		ipv6_addr_set_v4mapped(v4->sin_addr.s_addr, &flow->peer);
		flow->peer_port = v4->sin_port;
		return 0;
	}
	if (addr->sa_family != AF_INET6 || sk->sk_family != AF_INET6)
		return -EAFNOSUPPORT;
	if (len < SIN6_LEN_RFC2133)
		return -EINVAL;

	flow->peer = v6->sin6_addr;
	flow->peer_port = v6->sin6_port;
	if (len >= (int)sizeof(*v6))
		flow->scope = ipv6_iface_scope_id(&flow->peer, v6->sin6_scope_id);
	return 0;
}

static int check_peer(const struct sock *sk, struct kdtls_flow *flow)
{
	int bound = READ_ONCE(sk->sk_bound_dev_if);

	if (!flow->peer_port)
		return -EINVAL;
	if (ipv6_addr_any(&flow->peer))
		flow->peer = in6addr_loopback;
	if (ipv6_addr_is_multicast(&flow->peer) || (kdtls_flow_is_v4(flow) && sk->sk_ipv6only))
		return -ENETUNREACH;

	if (__ipv6_addr_needs_scope_id(__ipv6_addr_type(&flow->peer))) {
		flow->scope = flow->scope ?: bound;
		if (flow->scope <= 0 || (bound && bound != flow->scope))
			return -EINVAL;
	}
	return 0;
}

/* Fills in the peer of @flow from an address that the application gave. */
int kdtls_read_peer(const struct sock *sk, const void *addr, int len, struct kdtls_flow *flow)
{
	return parse_peer(sk, addr, len, flow) ?: check_peer(sk, flow);
}

/* Fills in the local address of @flow, which may be a wildcard. */
int kdtls_use_bound_address(struct kdtls_sock *dsk, struct kdtls_flow *flow)
{
	struct sock *sk = &dsk->inet.sk;

	if (sk->sk_family == AF_INET)
		ipv6_addr_set_v4mapped(dsk->inet.inet_saddr, &flow->local);
	else if (ipv6_addr_any(&dsk->inet6.saddr) && kdtls_flow_is_v4(flow))
		ipv6_addr_set_v4mapped(htonl(INADDR_ANY), &flow->local);
	else
		flow->local = dsk->inet6.saddr;

	return kdtls_flow_mixes_families(flow) ? -EAFNOSUPPORT : 0;
}

static void disconnect(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;

	if (dsk->state == DTLS_STATE_UNCONNECTED)
		return;

	kdtls_leave_flow(dsk);
	kdtls_tunnel_widen(dsk->tunnel);
	/* No packet of the old peer's is still on its way in. */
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
		kdtls_set_local_address(dsk, &in6addr_any);
	sk_dst_reset(sk);
	sk->sk_state_change(sk);
}

static int connect_to(struct kdtls_sock *dsk, struct kdtls_flow *flow)
{
	int err = kdtls_ensure_bound(dsk) ?: kdtls_use_bound_address(dsk, flow);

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
		kdtls_set_flow(dsk, flow);
	spin_unlock_bh(&dsk->port->lock);
	rcu_read_unlock();

	/* Nothing else can come to use the port but through this socket. */
	if (!err && refcount_read(&dsk->port->users) == 1 && !dsk->tunnel->udp->sk->sk_reuseport)
		kdtls_tunnel_narrow(dsk->tunnel, flow);
	return err;
}

/* A NULL @flow only disconnects. */
static int reconnect(struct kdtls_sock *dsk, struct kdtls_flow *flow)
{
	int by_agent = flow ? kdtls_client_wants_agent(dsk) : 0, err;

	if (by_agent < 0)
		return by_agent;

	kdtls_rx_lock(dsk);
	kdtls_tx_lock(dsk);
	disconnect(dsk);
	err = flow ? connect_to(dsk, flow) : 0;
	if (!err && by_agent) {
		err = kdtls_client_begin(dsk);
		if (err != -EINPROGRESS)
			disconnect(dsk);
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

	lock_sock(sk);
	if (kdtls_is_cleartext(dsk))
		err = -EOPNOTSUPP;
	else if (sock->state == SS_CONNECTING)
		err = addr->sa_family == AF_UNSPEC ? -EISCONN : -EALREADY;
	else if (dsk->suite.cipher || dsk->state == DTLS_STATE_LISTENING ||
		 kdtls_test(dsk, KDTLS_ACCEPTED))
		err = -EISCONN;
	else if (addr->sa_family == AF_UNSPEC)
		err = reconnect(dsk, NULL);
	else
		err = kdtls_read_peer(sk, addr, addr_len, &flow) ?: reconnect(dsk, &flow);
	release_sock(sk);

	if (err == -EINPROGRESS || err == -EALREADY)
		return kdtls_client_finish_connect(sock, flags, err);
	return err;
}

/* A send may name the peer, and nobody else. */
int kdtls_check_destination(struct kdtls_sock *dsk, const struct msghdr *msg)
{
	const struct kdtls_flow *flow = &dsk->tx.flow;
	struct kdtls_flow named = {};
	int err;

	lockdep_assert_held(&dsk->tx.lock);

	err = parse_peer(&dsk->inet.sk, msg->msg_name, msg->msg_namelen, &named);
	if (err)
		return err;
	if (!ipv6_addr_equal(&named.peer, &flow->peer) || named.peer_port != flow->peer_port ||
	    (named.scope && named.scope != flow->scope))
		return -EISCONN;
	return 0;
}

static int write_name(const struct sock *sk, const struct in6_addr *address, __be16 port, int scope,
		      void *name)
{
	if (sk->sk_family == AF_INET) {
		*(struct sockaddr_in *)name = (struct sockaddr_in){
			.sin_family = AF_INET,
			.sin_port = port,
			.sin_addr.s_addr = kdtls_v4(address),
		};
		return sizeof(struct sockaddr_in);
	}
	*(struct sockaddr_in6 *)name = (struct sockaddr_in6){
		.sin6_family = AF_INET6,
		.sin6_port = port,
		.sin6_addr = *address,
		.sin6_scope_id = ipv6_iface_scope_id(address, scope),
	};
	return sizeof(struct sockaddr_in6);
}

/* Returns the length of @name. */
int kdtls_name_peer(const struct sock *sk, const struct kdtls_flow *flow, void *name)
{
	return write_name(sk, &flow->peer, flow->peer_port, flow->scope, name);
}

/* For a socket that is connected or listens. */
int kdtls_read_name(struct kdtls_sock *dsk, struct sockaddr *name, int peer)
{
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_flow flow = {};
	int len = kdtls_lock_sock_killable(sk);

	if (len)
		return len;
	/* A peer's move does not take the socket lock. */
	spin_lock_bh(&sk->sk_receive_queue.lock);
	if (kdtls_is_connected(dsk))
		flow = dsk->entry.flow;
	else
		kdtls_use_bound_address(dsk, &flow);
	spin_unlock_bh(&sk->sk_receive_queue.lock);

	if (peer)
		len = kdtls_is_connected(dsk) ? kdtls_name_peer(sk, &flow, name) : -ENOTCONN;
	else
		len = write_name(sk, &flow.local, dsk->inet.inet_sport,
				 flow.scope ?: READ_ONCE(sk->sk_bound_dev_if), name);
	release_sock(sk);
	return len;
}

int kdtls_getname(struct socket *sock, struct sockaddr *name, int peer)
{
	struct kdtls_sock *dsk = kdtls_sk(sock->sk);

	if (peer && kdtls_is_delegated(dsk))
		return -ENOTCONN;
	if (kdtls_is_established(dsk))
		return kdtls_read_name(dsk, name, peer);
	return sock->sk->sk_family == AF_INET ? inet_getname(sock, name, peer) :
						inet6_getname(sock, name, peer);
}
