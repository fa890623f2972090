// SPDX-License-Identifier: GPL-2.0-only
/* A socket's local and peer addresses: setting, parsing and reporting them. */
#include <linux/bpf.h>
#include <net/tcp_states.h>

#include "compat/internals.h"
#include "sock.h"
#include "udp/address.h"
#include "udp/flow_table.h"
#include "udp/output.h"
#include "udp/port.h"

void kdtls_addr_set_port(struct kdtls_sock *dsk, u16 number)
{
	WRITE_ONCE(dsk->inet.inet_num, number);
	WRITE_ONCE(dsk->inet.inet_sport, htons(number));
}

/* Called by inet_bind() and inet6_bind(), once they have checked and set the address. */
int kdtls_sk_get_port(struct sock *sk, unsigned short number)
{
	struct kdtls_sock *dsk = kdtls_sk(sk);
	struct kdtls_udp_sock *usk;

	sock_owned_by_me(sk);

	/* bpf_bind() in a cgroup's connect program calls this under RCU, and binding sleeps. */
	if (has_current_bpf_ctx())
		return -EOPNOTSUPP;
	if (kdtls_test_flag(dsk, KDTLS_ADOPTING))
		return -ECONNABORTED;
	usk = kdtls_port_bind(dsk, number);
	if (IS_ERR(usk)) {
		net_dbg_ratelimited("cannot bind UDP port %u: %pe\n", number, usk);
		return PTR_ERR(usk);
	}
	dsk->usk = usk;
	dsk->port = usk->port;
	kdtls_addr_set_port(dsk, usk->udp->sk->sk_num);
	return 0;
}

void kdtls_sk_put_port(struct sock *sk)
{
	struct kdtls_sock *dsk = kdtls_sk(sk);

	kdtls_port_put(dsk->port, dsk->usk);
	dsk->port = NULL;
	dsk->usk = NULL;
	kdtls_addr_set_port(dsk, 0);
}

int kdtls_addr_autobind(struct kdtls_sock *dsk)
{
	return dsk->usk ? kdtls_port_sync_options(dsk) : kdtls_sk_get_port(&dsk->inet.sk, 0);
}

void kdtls_addr_set_local(struct kdtls_sock *dsk, const struct in6_addr *address)
{
	struct sock *sk = &dsk->inet.sk;

	sk->sk_rcv_saddr = ipv6_addr_v4mapped(address) ? kdtls_addr_v4(address) : 0;
	dsk->inet.inet_saddr = sk->sk_rcv_saddr;
	if (sk->sk_family == AF_INET6) {
		sk->sk_v6_rcv_saddr = *address;
		dsk->inet6.saddr = *address;
	}
}

void kdtls_addr_set(struct kdtls_sock *dsk, const struct kdtls_flow *flow)
{
	struct sock *sk = &dsk->inet.sk;

	spin_lock_bh(&sk->sk_receive_queue.lock);
	dsk->entry.flow = *flow;
	kdtls_addr_set_local(dsk, &flow->local);
	sk->sk_daddr = kdtls_flow_is_v4(flow) ? kdtls_addr_v4(&flow->peer) : 0;
	sk->sk_v6_daddr = flow->peer;
	sk->sk_dport = flow->peer_port;
	spin_unlock_bh(&sk->sk_receive_queue.lock);
}

void kdtls_addr_unhash(struct kdtls_sock *dsk)
{
	spin_lock_bh(&dsk->port->lock);
	kdtls_flow_remove(KDTLS_CONNECTIONS, &dsk->entry);
	spin_unlock_bh(&dsk->port->lock);
}

/* Makes the socket a connected one, but does not add it to the flow table. */
void kdtls_addr_set_connected(struct kdtls_sock *dsk, const struct kdtls_flow *flow)
{
	struct sock *sk = &dsk->inet.sk;

	kdtls_addr_set(dsk, flow);
	kdtls_route_set_flow(dsk, flow);
	if (flow->scope)
		WRITE_ONCE(sk->sk_bound_dev_if, flow->scope);
	sk->sk_socket->state = SS_CONNECTED;
	WRITE_ONCE(sk->sk_state, TCP_ESTABLISHED);
	WRITE_ONCE(dsk->state, DTLS_STATE_HANDSHAKE);
}

static int kdtls_addr_parse_peer(const struct sock *sk, const struct sockaddr_unsized *addr,
				 int len, struct kdtls_flow *flow)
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

static int kdtls_addr_check_peer(const struct sock *sk, struct kdtls_flow *flow)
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
int kdtls_addr_read_peer(const struct sock *sk, const void *addr, int len, struct kdtls_flow *flow)
{
	return kdtls_addr_parse_peer(sk, addr, len, flow) ?: kdtls_addr_check_peer(sk, flow);
}

/* Fills in the local address of @flow, which may be a wildcard. */
int kdtls_addr_get_bound(struct kdtls_sock *dsk, struct kdtls_flow *flow)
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

/* A send may give a destination address only if it is the peer's. */
int kdtls_addr_check_destination(struct kdtls_sock *dsk, const struct msghdr *msg)
{
	const struct kdtls_flow *flow = &dsk->tx.flow;
	struct kdtls_flow named = {};
	int err;

	lockdep_assert_held(&dsk->tx.lock);

	err = kdtls_addr_parse_peer(&dsk->inet.sk, msg->msg_name, msg->msg_namelen, &named);
	if (err)
		return err;
	if (!ipv6_addr_equal(&named.peer, &flow->peer) || named.peer_port != flow->peer_port ||
	    (named.scope && named.scope != flow->scope))
		return -EISCONN;
	return 0;
}

/* For a socket that is connected or listens. */
int kdtls_addr_getname(struct kdtls_sock *dsk, struct sockaddr *name, int peer)
{
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_flow flow = {};
	int len = kdtls_lock_sock_killable(sk);

	if (len)
		return len;
	/* The receive path changes the peer's address without the socket lock. */
	spin_lock_bh(&sk->sk_receive_queue.lock);
	if (kdtls_is_connected(dsk))
		flow = dsk->entry.flow;
	else
		kdtls_addr_get_bound(dsk, &flow);
	spin_unlock_bh(&sk->sk_receive_queue.lock);

	if (peer)
		len = kdtls_is_connected(dsk) ? kdtls_flow_peer_sockaddr(sk, &flow, name) :
						-ENOTCONN;
	else
		len = kdtls_sockaddr_fill(sk, &flow.local, dsk->inet.inet_sport,
					  flow.scope ?: READ_ONCE(sk->sk_bound_dev_if), name);
	release_sock(sk);
	return len;
}
