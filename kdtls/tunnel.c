// SPDX-License-Identifier: GPL-2.0-only
#include <net/ip.h>
#include <net/udp.h>

#include "sock.h"
#include "tunnel.h"

static bool has_packets(struct sock *udp)
{
	return !skb_queue_empty_lockless(&udp->sk_receive_queue) ||
	       !skb_queue_empty_lockless(&udp_sk(udp)->reader_queue);
}

static void drain_packets(struct kdtls_tunnel *tunnel, struct sock *udp)
{
	struct sk_buff *skb;
	int err;

	/* Each other CPU adds one packet at most before it waits for the lock. */
	while (has_packets(udp)) {
		skb = skb_recv_udp(udp, MSG_DONTWAIT, &err);
		if (!skb)
			continue;

		/* UDP kept scratch data here, and leaves the checksum to its reader. */
		skb->dev = NULL;
		if (unlikely(udp_lib_checksum_complete(skb))) {
			kdtls_net_drop(tunnel->port->net, DTLS_STAT_RX_CHECKSUM, skb->len);
			kfree_skb_reason(skb, SKB_DROP_REASON_UDP_CSUM);
			continue;
		}
		kdtls_demux(udp, tunnel->port, skb);
	}
}

static void drain_errors(struct kdtls_tunnel *tunnel, struct sock *udp)
{
	struct sk_buff *skb;

	/* Not sock_dequeue_err_skb(), which would call us again. */
	while ((skb = skb_dequeue(&udp->sk_error_queue)))
		kdtls_icmp(tunnel->port, skb);
	WRITE_ONCE(udp->sk_err, 0);
}

static __always_inline void with_tunnel(struct sock *udp,
					void (*drain)(struct kdtls_tunnel *, struct sock *))
{
	struct kdtls_tunnel *tunnel;

	rcu_read_lock();
	tunnel = rcu_dereference_sk_user_data(udp);
	if (likely(tunnel)) {
		spin_lock_bh(&tunnel->lock);
		drain(tunnel, udp);
		spin_unlock_bh(&tunnel->lock);
	}
	rcu_read_unlock();
}

/* Not encap_rcv, which never sees a GRO batch and skips cgroup ingress filters. */
static void tunnel_data_ready(struct sock *udp)
{
	with_tunnel(udp, drain_packets);
}

static void tunnel_error_report(struct sock *udp)
{
	with_tunnel(udp, drain_errors);
}

static int configure(struct kdtls_tunnel *tunnel, const struct sock *sk)
{
	struct socket *sock = tunnel->udp;
	struct sock *udp = sock->sk;
	int on = 1;

	SOCK_INODE(sock)->i_uid = sk->sk_uid;
	udp->sk_uid = sk->sk_uid;
	udp->sk_bound_dev_if = READ_ONCE(sk->sk_bound_dev_if);
	udp->sk_ipv6only = sk->sk_ipv6only;
	/* It is drained at once; the DTLS sockets' buffers are the limit. */
	udp->sk_rcvbuf = SZ_16M;
#ifdef CONFIG_NET_RX_BUSY_POLL
	/* Reading must not poll the device from within its own softirq. */
	udp->sk_ll_usec = 0;
#endif
	/* The DTLS socket's bind has already judged the address. */
	ip_sock_set_freebind(udp);
	ip_sock_set_recverr(udp);
	if (udp->sk_family == AF_INET6)
		ip6_sock_set_recverr(udp);

	rcu_assign_sk_user_data(udp, tunnel);
	udp->sk_data_ready = tunnel_data_ready;
	udp->sk_error_report = tunnel_error_report;
	return sock->ops->setsockopt(sock, SOL_UDP, UDP_GRO, KERNEL_SOCKPTR(&on), sizeof(on));
}

static int bind_udp(struct socket *udp, const struct sock *sk, unsigned short number)
{
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6, .sin6_port = htons(number) };
	struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_port = htons(number) };

	if (sk->sk_family == AF_INET) {
		v4.sin_addr.s_addr = sk->sk_rcv_saddr;
		return kernel_bind(udp, (struct sockaddr_unsized *)&v4, sizeof(v4));
	}
	v6.sin6_addr = sk->sk_v6_rcv_saddr;
	return kernel_bind(udp, (struct sockaddr_unsized *)&v6, sizeof(v6));
}

void kdtls_tunnel_set_reuse(struct kdtls_tunnel *tunnel, bool reuse)
{
	struct sock *udp = tunnel->udp->sk;

	lock_sock(udp);
	udp->sk_reuseport = reuse;
	release_sock(udp);
}

/* Has the tunnel take every peer's packets again. Takes NULL. */
void kdtls_tunnel_widen(struct kdtls_tunnel *tunnel)
{
	struct sock *udp = tunnel ? tunnel->udp->sk : NULL;

	if (!udp || udp->sk_state != TCP_ESTABLISHED)
		return;
	lock_sock(udp);
	/* Or else it would give up a port that UDP chose. */
	udp->sk_userlocks |= SOCK_BINDPORT_LOCK;
	release_sock(udp);
	udp->sk_prot->disconnect(udp, 0);
	/* UDP leaves this, and goes on comparing it. */
	udp->sk_v6_daddr = in6addr_any;
}

/*
 * Has the tunnel take only the packets of @flow, if it can. IP then finds the socket first,
 * and uses its last input route. Not by kernel_connect(), whose hooks may change the address.
 */
void kdtls_tunnel_narrow(struct kdtls_tunnel *tunnel, const struct kdtls_flow *flow)
{
	struct sock *udp = tunnel->udp->sk;
	struct sockaddr_in6 peer;
	int len = kdtls_name_peer(udp, flow, &peer);
	bool same_source;

	/* Disconnecting forgets the device, and does not give back a mapped wildcard. */
	if (udp->sk_bound_dev_if || flow->scope ||
	    (kdtls_flow_is_v4(flow) && !udp->sk_rcv_saddr &&
	     (udp->sk_userlocks & SOCK_BINDADDR_LOCK)) ||
	    udp->sk_prot->connect(udp, (struct sockaddr_unsized *)&peer, len))
		return;
	sk_dst_reset(udp);

	/* It was routed without the DTLS socket's options. */
	same_source = kdtls_flow_is_v4(flow) ? udp->sk_rcv_saddr == kdtls_v4(&flow->local) :
					       ipv6_addr_equal(&udp->sk_v6_rcv_saddr, &flow->local);
	if (!same_source)
		kdtls_tunnel_widen(tunnel);
}

void kdtls_tunnel_destroy(struct kdtls_tunnel *tunnel)
{
	struct sock *udp = tunnel->udp->sk;

	rcu_assign_sk_user_data(udp, NULL);
	/* Others may hold the socket for longer than the module lives: leave a stock callback. */
	WRITE_ONCE(udp->sk_data_ready, udp->sk_state_change);
	WRITE_ONCE(udp->sk_error_report, udp->sk_state_change);
	sock_release(tunnel->udp);
	kfree_rcu(tunnel, rcu);
}

/* Binds to the address of @sk. */
struct kdtls_tunnel *kdtls_tunnel_create(struct kdtls_port *port, const struct sock *sk,
					 unsigned short number)
{
	struct kdtls_tunnel *tunnel;
	int err;

	tunnel = kzalloc(sizeof(*tunnel), GFP_KERNEL_ACCOUNT);
	if (!tunnel)
		return ERR_PTR(-ENOMEM);
	spin_lock_init(&tunnel->lock);
	tunnel->port = port;

	err = sock_create_kern(sock_net(sk), sk->sk_family, SOCK_DGRAM, IPPROTO_UDP, &tunnel->udp);
	if (err) {
		kfree(tunnel);
		return ERR_PTR(err);
	}
	/* Or else UDP could choose a port that is in use. */
	kdtls_tunnel_set_reuse(tunnel, number && sk->sk_reuseport);
	err = configure(tunnel, sk) ?: bind_udp(tunnel->udp, sk, number);
	if (err) {
		kdtls_tunnel_destroy(tunnel);
		return ERR_PTR(err);
	}
	return tunnel;
}
