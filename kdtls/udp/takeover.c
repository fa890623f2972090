// SPDX-License-Identifier: GPL-2.0-only
/*
 * Taking over the addresses and packets of an application's connected UDP socket. The socket
 * itself cannot serve, since whoever holds it could read from it or connect it elsewhere. So a
 * kernel socket takes its place, and it is shut down and unhashed.
 *
 * Until kdtls_takeover_commit() succeeds the old socket is unchanged. From then until
 * kdtls_takeover_resume(), packets wait in the two UDP sockets' queues.
 */
#include <net/ip.h>
#include <net/sock_reuseport.h>
#include <net/tcp_states.h>

#include "compat/internals.h"
#include "udp/address.h"
#include "udp/flow_table.h"
#include "udp/output.h"
#include "udp/port.h"
#include "udp/takeover.h"
#include "udp/udp_sock.h"

static bool kdtls_takeover_has_ipsec_policy(const struct sock *old)
{
#ifdef CONFIG_XFRM
	return rcu_access_pointer(old->sk_policy[0]) || rcu_access_pointer(old->sk_policy[1]);
#else
	return false;
#endif
}

int kdtls_takeover_check(const struct kdtls_sock *dsk, const struct sock *old)
{
	const struct sock *sk = &dsk->inet.sk;
	int device = READ_ONCE(sk->sk_bound_dev_if);
	u32 mark = READ_ONCE(sk->sk_mark);

	sock_owned_by_me(old);

	if (old->sk_family != sk->sk_family)
		return -EAFNOSUPPORT;
	if (!net_eq(sock_net(old), sock_net(sk)))
		return -EINVAL;
	/* Either may confine @dsk, and would be replaced. */
	if ((device && device != READ_ONCE(old->sk_bound_dev_if)) ||
	    (mark && mark != READ_ONCE(old->sk_mark)))
		return -EINVAL;
	/* Nothing clears this on UDP, so two sockets can never continue one session. */
	if (old->sk_shutdown)
		return -EPIPE;
	if (old->sk_state != TCP_ESTABLISHED || !old->sk_dport || !sk_hashed(old))
		return -ENOTCONN;
	/* A tunnel, a BPF map or an IPsec policy would be bypassed. */
	if (old->sk_user_data || udp_sk(old)->encap_type || kdtls_takeover_has_ipsec_policy(old))
		return -EOPNOTSUPP;
	return READ_ONCE(old->sk_tsflags) & SOF_TIMESTAMPING_RX_HARDWARE ? -EOPNOTSUPP : 0;
}

static int kdtls_takeover_read_flow(struct kdtls_sock *dsk, const struct sock *old,
				    struct kdtls_flow *flow)
{
	struct sockaddr_in6 name;
	struct in6_addr peer;
	int len;

	if (old->sk_family == AF_INET) {
		ipv6_addr_set_v4mapped(old->sk_rcv_saddr, &flow->local);
		ipv6_addr_set_v4mapped(old->sk_daddr, &peer);
	} else {
		flow->local = old->sk_v6_rcv_saddr;
		peer = old->sk_v6_daddr;
	}
	if (ipv6_addr_is_multicast(&flow->local))
		return -EINVAL;

	/* The checks are those of connect(). */
	len = kdtls_sockaddr_fill(old, &peer, old->sk_dport, old->sk_bound_dev_if, &name);
	return kdtls_addr_read_peer(&dsk->inet.sk, &name, len, flow) ?:
		       kdtls_route_complete(dsk, flow);
}

/* Connects @dsk as @old is. Like an accepted socket, it has as yet no UDP socket of its own. */
int kdtls_takeover_prepare(struct kdtls_sock *dsk, struct sock *old)
{
	struct kdtls_udp_sock *usk;
	struct kdtls_flow flow = {};
	int err;

	lockdep_assert_held(&dsk->rx.lock);
	lockdep_assert_held(&dsk->tx.lock);

	err = kdtls_takeover_read_flow(dsk, old, &flow);
	if (err)
		return err;
	usk = kdtls_port_create(dsk, KDTLS_UNBOUND);
	if (IS_ERR(usk))
		return PTR_ERR(usk);

	flow.port = usk->port;
	dsk->entry.flow = flow;
	spin_lock_bh(&flow.port->lock);
	err = kdtls_flow_add(KDTLS_CONNECTIONS, &dsk->entry);
	spin_unlock_bh(&flow.port->lock);
	if (err) {
		kdtls_port_put(flow.port, usk);
		return err;
	}

	flow.port->spare = usk;
	dsk->port = flow.port;
	set_bit(KDTLS_ACCEPTED, &dsk->flags);
	kdtls_addr_set_port(dsk, old->sk_num);
	kdtls_addr_set_connected(dsk, &flow);
	return 0;
}

/* The peer is set before the socket is hashed, so it never gets another peer's packet. */
static void kdtls_takeover_copy_addresses(struct sock *udp, const struct sock *old)
{
	udp->sk_rcv_saddr = old->sk_rcv_saddr;
	udp->sk_daddr = old->sk_daddr;
	udp->sk_dport = old->sk_dport;
	inet_sk(udp)->inet_saddr = inet_sk(old)->inet_saddr;
	inet_sk(udp)->inet_sport = htons(old->sk_num);
	if (udp->sk_family == AF_INET6) {
		udp->sk_v6_rcv_saddr = old->sk_v6_rcv_saddr;
		udp->sk_v6_daddr = old->sk_v6_daddr;
		inet6_sk(udp)->saddr = inet6_sk(old)->saddr;
	}
	udp->sk_userlocks |= SOCK_BINDADDR_LOCK | SOCK_BINDPORT_LOCK;
	udp->sk_state = TCP_ESTABLISHED;
}

/* Binds @udp beside @old, and leaves it to share the port with whomever @old did. */
static int kdtls_takeover_bind(struct sock *udp, struct sock *old)
{
	bool reuseport = old->sk_reuseport;
	int err;

	SOCK_INODE(udp->sk_socket)->i_uid = old->sk_uid;
	udp->sk_uid = old->sk_uid;
	udp->sk_reuse = old->sk_reuse;
	/* An exclusive port is shared for a moment. SO_REUSEADDR would open it to other users. */
	udp->sk_reuseport = reuseport || !old->sk_reuse;
	old->sk_reuseport = udp->sk_reuseport;
	err = udp->sk_prot->get_port(udp, old->sk_num);
	old->sk_reuseport = reuseport;
	udp->sk_reuseport = reuseport;
	/* Otherwise a lookup would stop at an unconnected member of the group. */
	if (!err)
		reuseport_has_conns_set(udp);
	return err;
}

int kdtls_takeover_commit(struct kdtls_sock *dsk, struct sock *old)
{
	struct kdtls_udp_sock *usk = dsk->port->spare;
	struct sock *udp = usk->udp->sk;
	int err;

	sock_owned_by_me(&dsk->inet.sk);
	sock_owned_by_me(old);

	lock_sock(udp);
	rcu_assign_sk_user_data(udp, NULL);
	udp->sk_rcvbuf = READ_ONCE(old->sk_rcvbuf);
	kdtls_filter_inherit(udp, old);
	kdtls_takeover_copy_addresses(udp, old);
	usk->is_shared = old->sk_reuse || old->sk_reuseport;
	err = kdtls_takeover_bind(udp, old);
	release_sock(udp);
	if (err)
		return err;

	WRITE_ONCE(old->sk_shutdown, SHUTDOWN_MASK);
	old->sk_state_change(old);
	/* A lookup that has passed the new socket's place must still find the old one. */
	synchronize_rcu_expedited();
	old->sk_prot->unhash(old);
	/* With a port number, neither bind() nor a send can hash it again. */
	WRITE_ONCE(inet_sk(old)->inet_num, udp->sk_num);
	/* Wait for the packets that found it. A normal grace period would stall a whole server. */
	synchronize_rcu_expedited();
	/* From Linux 6.13, this also enters it in the table of four-tuples. */
	kdtls_udp_connect(usk, &dsk->entry.flow);

	sock_hold(old);
	usk->predecessor = old;
	return 0;
}

/* Nothing is added to its queue any more, so this ends. */
static void kdtls_takeover_drain(struct kdtls_udp_sock *usk)
{
#ifdef CONFIG_NET_RX_BUSY_POLL
	WRITE_ONCE(usk->predecessor->sk_ll_usec, 0);
#endif
	local_bh_disable();
	rcu_read_lock();
	kdtls_udp_sock_drain_predecessor(usk);
	rcu_read_unlock();
	local_bh_enable();
}

/* Delivers the packets that have waited, oldest first. */
void kdtls_takeover_resume(struct kdtls_sock *dsk)
{
	struct kdtls_udp_sock *usk = dsk->port->spare;
	struct sock *udp = usk->udp->sk;

	sock_owned_by_me(&dsk->inet.sk);

	kdtls_takeover_drain(usk);
	sock_put(usk->predecessor);
	usk->predecessor = NULL;

	/* With this lock, a packet is either queued by now, or its callback will find @usk. */
	spin_lock_bh(&udp->sk_receive_queue.lock);
	rcu_assign_sk_user_data(udp, usk);
	spin_unlock_bh(&udp->sk_receive_queue.lock);
	WRITE_ONCE(udp->sk_rcvbuf, KDTLS_UDP_RCVBUF);
	udp->sk_data_ready(udp);
	udp->sk_error_report(udp);

	/* Only now may another socket share the port. */
	dsk->port->spare = NULL;
	dsk->usk = usk;
}
