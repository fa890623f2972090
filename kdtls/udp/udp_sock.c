// SPDX-License-Identifier: GPL-2.0-only
/* The kernel's UDP socket behind a bound DTLS socket. */
#include <net/ip.h>
#include <net/udp.h>

#include "base/drop.h"
#include "base/flow.h"
#include "base/state.h"
#include "compat/internals.h"
#include "udp/demux.h"
#include "udp/icmp.h"
#include "udp/types.h"
#include "udp/udp_sock.h"

static bool kdtls_udp_sock_has_packets(struct sock *udp)
{
	return !skb_queue_empty_lockless(&udp->sk_receive_queue) ||
	       !skb_queue_empty_lockless(&udp_sk(udp)->reader_queue);
}

/* A reader with MSG_PEEK may still be using the packet's control block and scratch space. */
static struct sk_buff *kdtls_udp_sock_unshare(struct kdtls_udp_sock *usk, struct sk_buff *skb)
{
	unsigned int len = skb->len;

	skb = skb_share_check(skb, GFP_ATOMIC);
	if (!skb)
		kdtls_drop_count_net(usk->port->net, DTLS_STAT_RX_QUEUE_DROPS, len);
	return skb;
}

static __always_inline void kdtls_udp_sock_receive(struct kdtls_udp_sock *usk, struct sock *udp,
						   bool has_readers)
{
	struct sk_buff *skb;
	int err;

	/* The loop is bounded: every other CPU adds one packet at most, then waits for our lock. */
	while (kdtls_udp_sock_has_packets(udp)) {
		skb = skb_recv_udp(udp, MSG_DONTWAIT, &err);
		/* The receive has taken the error that kdtls_udp_sock_drain_errors() looks for. */
		if (unlikely(!skb) && !has_readers && err == -ECONNABORTED)
			queue_work(kdtls_workqueue, &usk->abort_work);
		if (has_readers && skb)
			skb = kdtls_udp_sock_unshare(usk, skb);
		if (!skb)
			continue;

		/* UDP used skb->dev as scratch space, and leaves the checksum to its reader. */
		skb->dev = NULL;
		if (unlikely(udp_lib_checksum_complete(skb))) {
			kdtls_drop_count_net(usk->port->net, DTLS_STAT_RX_CHECKSUM, skb->len);
			kfree_skb_reason(skb, SKB_DROP_REASON_UDP_CSUM);
			continue;
		}
		kdtls_demux_skb(udp, usk->port, skb);
	}
}

static void kdtls_udp_sock_drain_packets(struct kdtls_udp_sock *usk, struct sock *udp)
{
	kdtls_udp_sock_receive(usk, udp, false);
}

void kdtls_udp_sock_drain_predecessor(struct kdtls_udp_sock *usk)
{
	kdtls_udp_sock_receive(usk, usk->predecessor, true);
}

static void kdtls_udp_sock_abort_connection(struct kdtls_port *port, struct kdtls_sock *dsk)
{
	spin_lock_bh(&port->lock);
	if (READ_ONCE(dsk->entry.listed) && READ_ONCE(dsk->entry.flow.port) == port)
		kdtls_sk_fail(dsk, ECONNABORTED);
	spin_unlock_bh(&port->lock);
}

/*
 * "ss -K" has aborted the UDP socket, which ends the port's connections. Listeners go on, as a
 * bound UDP socket does, and so need the device that the abort has cleared.
 */
static void kdtls_udp_sock_abort_work(struct work_struct *work)
{
	struct kdtls_udp_sock *usk = container_of(work, struct kdtls_udp_sock, abort_work);
	struct kdtls_port *port = usk->port;
	struct sock *udp = usk->udp->sk;
	struct kdtls_sock *dsk;
	unsigned long id;

	/* The abort holds this lock until it is complete. */
	lock_sock(udp);
	udp->sk_v6_daddr = in6addr_any;
	if (!udp->sk_bound_dev_if)
		sock_bindtoindex(udp, usk->ifindex, false);
	/* Without a peer, it would take the packets of the application's own UDP sockets. */
	if (usk->is_shared)
		udp->sk_prot->unhash(udp);
	release_sock(udp);

	rcu_read_lock();
	xa_for_each(&port->net->sockets, id, dsk) {
		if (READ_ONCE(dsk->entry.flow.port) == port)
			kdtls_udp_sock_abort_connection(port, dsk);
		rcu_read_unlock();
		cond_resched();
		rcu_read_lock();
	}
	rcu_read_unlock();
}

static void kdtls_udp_sock_drain_errors(struct kdtls_udp_sock *usk, struct sock *udp)
{
	struct sk_buff *skb;

	/* Not sock_dequeue_err_skb(), which would call us again. */
	while ((skb = skb_dequeue(&udp->sk_error_queue)))
		kdtls_icmp_error(usk->port, skb);
	if (xchg(&udp->sk_err, 0) == ECONNABORTED && rcu_dereference_sk_user_data(udp))
		queue_work(kdtls_workqueue, &usk->abort_work);
}

static __always_inline void kdtls_udp_sock_drain(struct sock *udp,
						 void (*drain)(struct kdtls_udp_sock *,
							       struct sock *))
{
	struct kdtls_udp_sock *usk;

	rcu_read_lock();
	usk = rcu_dereference_sk_user_data(udp);
	if (likely(usk)) {
		spin_lock_bh(&usk->lock);
		drain(usk, udp);
		spin_unlock_bh(&usk->lock);
	}
	rcu_read_unlock();
}

/* Not encap_rcv, which never sees a GRO batch and skips cgroup ingress filters. */
static void kdtls_udp_sock_data_ready(struct sock *udp)
{
	kdtls_udp_sock_drain(udp, kdtls_udp_sock_drain_packets);
}

static void kdtls_udp_sock_error_report(struct sock *udp)
{
	kdtls_udp_sock_drain(udp, kdtls_udp_sock_drain_errors);
}

static int kdtls_udp_sock_configure(struct kdtls_udp_sock *usk, const struct sock *sk)
{
	struct socket *sock = usk->udp;
	struct sock *udp = sock->sk;
	int on = 1;

	SOCK_INODE(sock)->i_uid = sk->sk_uid;
	udp->sk_uid = sk->sk_uid;
	usk->ifindex = READ_ONCE(sk->sk_bound_dev_if);
	udp->sk_bound_dev_if = usk->ifindex;
	udp->sk_ipv6only = sk->sk_ipv6only;
	udp->sk_incoming_cpu = READ_ONCE(sk->sk_incoming_cpu);
	/* It is drained at once; the DTLS sockets' buffers are the limit. */
	udp->sk_rcvbuf = KDTLS_UDP_RCVBUF;
#ifdef CONFIG_NET_RX_BUSY_POLL
	/* Reading must not poll the device from within its own softirq. */
	udp->sk_ll_usec = 0;
#endif
	ip_sock_set_pktinfo(udp);
	ip_sock_set_recverr(udp);
	if (udp->sk_family == AF_INET6)
		ip6_sock_set_recverr(udp);

	rcu_assign_sk_user_data(udp, usk);
	udp->sk_data_ready = kdtls_udp_sock_data_ready;
	udp->sk_error_report = kdtls_udp_sock_error_report;
	return sock->ops->setsockopt(sock, SOL_UDP, UDP_GRO, KERNEL_SOCKPTR(&on), sizeof(on));
}

/* A port that was asked for must pass the cgroup's rules for UDP, but an autobound one need not. */
static int kdtls_udp_sock_bind(struct socket *udp, const struct sock *sk, unsigned short number)
{
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6, .sin6_port = htons(number) };
	struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_port = htons(number) };

	if (!number)
		return kdtls_udp_autobind_like(udp->sk, sk);
	/* The DTLS socket's bind has already checked the address. */
	ip_sock_set_freebind(udp->sk);
	if (sk->sk_family == AF_INET) {
		v4.sin_addr.s_addr = sk->sk_rcv_saddr;
		return kernel_bind(udp, (struct sockaddr_unsized *)&v4, sizeof(v4));
	}
	v6.sin6_addr = sk->sk_v6_rcv_saddr;
	return kernel_bind(udp, (struct sockaddr_unsized *)&v6, sizeof(v6));
}

/* The caller holds net->port_lock. */
int kdtls_udp_sock_set_device(struct kdtls_udp_sock *usk, int ifindex)
{
	struct sock *udp = usk->udp->sk;
	int err = 0;

	lock_sock(udp);
	if (usk->ifindex != ifindex)
		err = sock_bindtoindex(udp, ifindex, false);
	if (!err)
		usk->ifindex = ifindex;
	release_sock(udp);
	return err;
}

void kdtls_udp_sock_set_reuse(struct kdtls_udp_sock *usk, bool reuse)
{
	struct sock *udp = usk->udp->sk;

	lock_sock(udp);
	udp->sk_reuseport = reuse;
	release_sock(udp);
}

/* Makes the UDP socket receive from every peer again. @usk may be NULL. */
void kdtls_udp_disconnect(struct kdtls_udp_sock *usk)
{
	struct sock *udp = usk ? usk->udp->sk : NULL;

	if (!udp || udp->sk_state != TCP_ESTABLISHED)
		return;
	udp->sk_prot->disconnect(udp, 0);
	/* udp_disconnect() does not clear this, and lookups still compare it. */
	udp->sk_v6_daddr = in6addr_any;
}

/*
 * Connects the UDP socket to @flow where that is safe, so that early demux finds it and reuses
 * its input route. kernel_connect() is not used, because BPF hooks may change the address.
 */
void kdtls_udp_connect(struct kdtls_udp_sock *usk, const struct kdtls_flow *flow)
{
	struct sock *udp = usk->udp->sk;
	struct sockaddr_in6 peer;
	int len = kdtls_flow_peer_sockaddr(udp, flow, &peer);
	bool same_source;

	/* Disconnecting later would lose the bound device, or a v4-mapped wildcard address. */
	if (udp->sk_bound_dev_if || flow->scope ||
	    (kdtls_flow_is_v4(flow) && !udp->sk_rcv_saddr &&
	     (udp->sk_userlocks & SOCK_BINDADDR_LOCK)) ||
	    udp->sk_prot->connect(udp, (struct sockaddr_unsized *)&peer, len))
		return;
	sk_dst_reset(udp);

	/* The connect was routed without the DTLS socket's options, and may have another source. */
	same_source = kdtls_flow_is_v4(flow) ? udp->sk_rcv_saddr == kdtls_addr_v4(&flow->local) :
					       ipv6_addr_equal(&udp->sk_v6_rcv_saddr, &flow->local);
	if (!same_source)
		kdtls_udp_disconnect(usk);
}

void kdtls_udp_sock_destroy(struct kdtls_udp_sock *usk)
{
	struct sock *udp = usk->udp->sk;

	spin_lock_bh(&usk->lock);
	rcu_assign_sk_user_data(udp, NULL);
	spin_unlock_bh(&usk->lock);
	cancel_work_sync(&usk->abort_work);
	/* Other references may outlive the module, so leave callbacks that are the kernel's. */
	WRITE_ONCE(udp->sk_data_ready, udp->sk_state_change);
	WRITE_ONCE(udp->sk_error_report, udp->sk_state_change);
	sock_release(usk->udp);
	if (usk->predecessor)
		sock_put(usk->predecessor);
	kfree_rcu(usk, rcu);
}

/* Binds to the address of @sk, unless @number is KDTLS_UNBOUND. */
struct kdtls_udp_sock *kdtls_udp_sock_create(struct kdtls_port *port, const struct sock *sk,
					     int number)
{
	struct kdtls_udp_sock *usk;
	int err;

	usk = kzalloc(sizeof(*usk), GFP_KERNEL_ACCOUNT);
	if (!usk)
		return ERR_PTR(-ENOMEM);
	spin_lock_init(&usk->lock);
	INIT_WORK(&usk->abort_work, kdtls_udp_sock_abort_work);
	usk->port = port;

	err = sock_create_kern(sock_net(sk), sk->sk_family, SOCK_DGRAM, IPPROTO_UDP, &usk->udp);
	if (err) {
		kfree(usk);
		return ERR_PTR(err);
	}
	/* With SO_REUSEPORT, autobind could choose a port that is in use. */
	kdtls_udp_sock_set_reuse(usk, number && sk->sk_reuseport);
	err = kdtls_udp_sock_configure(usk, sk);
	if (!err && number != KDTLS_UNBOUND)
		err = kdtls_udp_sock_bind(usk->udp, sk, number);
	if (err) {
		kdtls_udp_sock_destroy(usk);
		return ERR_PTR(err);
	}
	return usk;
}
