// SPDX-License-Identifier: GPL-2.0-only
/* A socket's addresses: bind and connect. */
#include <net/tcp_states.h>

#include "sock.h"
#include "tunnel.h"

/* Called by inet_bind() and inet6_bind(), once they have checked and set the address. */
int kdtls_get_port(struct sock *sk, unsigned short port)
{
	struct kdtls_sock *dsk = kdtls_sk(sk);
	struct kdtls_tunnel *tunnel;

	sock_owned_by_me(sk);

	tunnel = kdtls_tunnel_bind(dsk, port);
	if (IS_ERR(tunnel))
		return PTR_ERR(tunnel);
	dsk->tunnel = tunnel;
	dsk->inet.inet_num = tunnel->udp->sk->sk_num;
	dsk->inet.inet_sport = htons(dsk->inet.inet_num);
	return 0;
}

void kdtls_put_port(struct sock *sk)
{
	struct kdtls_sock *dsk = kdtls_sk(sk);

	kdtls_tunnel_put(dsk->tunnel, !kdtls_test(dsk, KDTLS_ACCEPTED));
	dsk->tunnel = NULL;
	dsk->inet.inet_num = 0;
	dsk->inet.inet_sport = 0;
}

int kdtls_ensure_bound(struct kdtls_sock *dsk)
{
	return dsk->tunnel ? kdtls_tunnel_follow_device(dsk) : kdtls_get_port(&dsk->inet.sk, 0);
}

static void set_local_address(struct kdtls_sock *dsk, const struct in6_addr *address)
{
	struct sock *sk = &dsk->inet.sk;

	sk->sk_rcv_saddr = ipv6_addr_v4mapped(address) ? kdtls_v4(address) : 0;
	dsk->inet.inet_saddr = sk->sk_rcv_saddr;
	if (sk->sk_family == AF_INET6) {
		sk->sk_v6_rcv_saddr = *address;
		dsk->inet6.saddr = *address;
	}
}

/* Makes the socket a connected one, but does not add it to the flow table. */
void kdtls_set_flow(struct kdtls_sock *dsk, const struct kdtls_flow *flow)
{
	struct sock *sk = &dsk->inet.sk;

	dsk->entry.flow = *flow;
	set_local_address(dsk, &flow->local);
	sk->sk_daddr = kdtls_flow_is_v4(flow) ? kdtls_v4(&flow->peer) : 0;
	sk->sk_v6_daddr = flow->peer;
	sk->sk_dport = flow->peer_port;
	if (flow->scope)
		WRITE_ONCE(sk->sk_bound_dev_if, flow->scope);
	sk_set_txhash(sk);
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

/* Starts from the address that the socket is bound to, if any. */
static int choose_local_address(struct kdtls_sock *dsk, struct kdtls_flow *flow)
{
	struct sock *sk = &dsk->inet.sk;

	if (sk->sk_family == AF_INET)
		ipv6_addr_set_v4mapped(dsk->inet.inet_saddr, &flow->local);
	else if (ipv6_addr_any(&dsk->inet6.saddr) && kdtls_flow_is_v4(flow))
		ipv6_addr_set_v4mapped(htonl(INADDR_ANY), &flow->local);
	else
		flow->local = dsk->inet6.saddr;

	if (ipv6_addr_v4mapped(&flow->local) != kdtls_flow_is_v4(flow))
		return -EAFNOSUPPORT;
	return kdtls_route_complete(dsk, flow);
}

static void disconnect(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;

	if (dsk->state == DTLS_STATE_UNCONNECTED)
		return;

	spin_lock_bh(&dsk->tunnel->lock);
	kdtls_flow_remove(KDTLS_CONNECTIONS, &dsk->entry);
	spin_unlock_bh(&dsk->tunnel->lock);
	kdtls_rx_purge(dsk);

	WRITE_ONCE(dsk->state, DTLS_STATE_UNCONNECTED);
	WRITE_ONCE(sk->sk_state, TCP_CLOSE);
	WRITE_ONCE(sk->sk_err, 0);
	sk->sk_socket->state = SS_UNCONNECTED;
	sk->sk_daddr = 0;
	sk->sk_v6_daddr = in6addr_any;
	sk->sk_dport = 0;
	if (!(sk->sk_userlocks & SOCK_BINDADDR_LOCK))
		set_local_address(dsk, &in6addr_any);
	sk_dst_reset(sk);
	sk->sk_state_change(sk);
}

static int connect_to(struct kdtls_sock *dsk, struct kdtls_flow *flow)
{
	int err = kdtls_ensure_bound(dsk) ?: choose_local_address(dsk, flow);

	if (err)
		return err;

	flow->tunnel = dsk->tunnel;
	spin_lock_bh(&dsk->tunnel->lock);
	/* An adopted tunnel may still have an accepted socket for this peer. */
	if (kdtls_flow_first(KDTLS_CONNECTIONS, flow)) {
		err = -EADDRNOTAVAIL;
	} else {
		dsk->entry.flow = *flow;
		err = kdtls_flow_add(KDTLS_CONNECTIONS, &dsk->entry);
	}
	if (!err)
		kdtls_set_flow(dsk, flow);
	spin_unlock_bh(&dsk->tunnel->lock);
	return err;
}

int kdtls_connect(struct socket *sock, struct sockaddr_unsized *addr, int addr_len, int flags)
{
	struct sock *sk = sock->sk;
	struct kdtls_sock *dsk = kdtls_sk(sk);
	struct kdtls_flow flow = {};
	int err = 0;

	if (addr_len < (int)sizeof(addr->sa_family))
		return -EINVAL;

	lock_sock(sk);
	if (dsk->suite.cipher || dsk->state == DTLS_STATE_LISTENING ||
	    kdtls_test(dsk, KDTLS_ACCEPTED))
		err = -EISCONN;
	else if (addr->sa_family != AF_UNSPEC)
		err = parse_peer(sk, addr, addr_len, &flow) ?: check_peer(sk, &flow);
	if (err)
		goto release;

	kdtls_rx_lock(dsk);
	kdtls_tx_lock(dsk);
	disconnect(dsk);
	if (addr->sa_family != AF_UNSPEC)
		err = connect_to(dsk, &flow);
	kdtls_tx_unlock(dsk);
	kdtls_rx_unlock(dsk);
release:
	release_sock(sk);
	return err;
}

/* A send may name the peer, and nobody else. */
int kdtls_check_destination(struct kdtls_sock *dsk, const struct msghdr *msg)
{
	const struct kdtls_flow *flow = &dsk->entry.flow;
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

void kdtls_name_peer(const struct sock *sk, const struct kdtls_flow *flow, struct msghdr *msg)
{
	if (sk->sk_family == AF_INET) {
		*(struct sockaddr_in *)msg->msg_name = (struct sockaddr_in){
			.sin_family = AF_INET,
			.sin_port = flow->peer_port,
			.sin_addr.s_addr = kdtls_v4(&flow->peer),
		};
		msg->msg_namelen = sizeof(struct sockaddr_in);
	} else {
		*(struct sockaddr_in6 *)msg->msg_name = (struct sockaddr_in6){
			.sin6_family = AF_INET6,
			.sin6_port = flow->peer_port,
			.sin6_addr = flow->peer,
			.sin6_scope_id = flow->scope,
		};
		msg->msg_namelen = sizeof(struct sockaddr_in6);
	}
}
