// SPDX-License-Identifier: GPL-2.0-only
#include <linux/file.h>
#include <linux/jhash.h>

#include "sock.h"
#include "tunnel.h"

/* A hello is compared with each listener, and a cleartext datagram with each of its takers. */
#define MAX_SHARERS 1024

static struct sock *first_udp(struct kdtls_port *port)
{
	lockdep_assert_held(&port->net->port_lock);

	return list_first_entry(&port->tunnels, struct kdtls_tunnel, list)->udp->sk;
}

static bool same_binding(const struct sock *udp, const struct sock *sk, unsigned short number)
{
	if (udp->sk_num != number || udp->sk_family != sk->sk_family ||
	    udp->sk_bound_dev_if != READ_ONCE(sk->sk_bound_dev_if) ||
	    !uid_eq(udp->sk_uid, sk->sk_uid))
		return false;
	if (sk->sk_family == AF_INET)
		return udp->sk_rcv_saddr == sk->sk_rcv_saddr;
	return udp->sk_ipv6only == sk->sk_ipv6only &&
	       ipv6_addr_equal(&udp->sk_v6_rcv_saddr, &sk->sk_v6_rcv_saddr);
}

static struct kdtls_port *find_joinable(struct kdtls_sock *dsk, unsigned short number)
{
	struct kdtls_port *port;

	list_for_each_entry(port, &dsk->net->joinable_ports, joinable) {
		if (same_binding(first_udp(port), &dsk->inet.sk, number))
			return port;
	}
	return NULL;
}

static void review_joinable(struct kdtls_port *port)
{
	list_del_init(&port->joinable);
	if (port->spare || first_udp(port)->sk_reuseport)
		list_add(&port->joinable, &port->net->joinable_ports);
}

static bool is_full(const struct kdtls_port *port)
{
	const struct list_head *node;
	unsigned int count = 0;

	list_for_each(node, &port->tunnels)
		count++;
	return count >= MAX_SHARERS;
}

static struct kdtls_tunnel *add_tunnel(struct kdtls_port *port, const struct sock *sk,
				       unsigned short number)
{
	struct kdtls_tunnel *tunnel;

	if (is_full(port))
		return ERR_PTR(-EADDRINUSE);
	tunnel = kdtls_tunnel_create(port, sk, number);
	if (!IS_ERR(tunnel))
		list_add_tail(&tunnel->list, &port->tunnels);
	return tunnel;
}

static struct kdtls_tunnel *join(struct kdtls_port *port, const struct sock *sk,
				 unsigned short number)
{
	struct kdtls_tunnel *tunnel = port->spare ?: add_tunnel(port, sk, number);

	if (!IS_ERR(tunnel)) {
		port->spare = NULL;
		kdtls_port_get(port);
	}
	return tunnel;
}

static struct kdtls_tunnel *create(struct kdtls_sock *dsk, unsigned short number)
{
	struct kdtls_port *port = kzalloc(sizeof(*port), GFP_KERNEL_ACCOUNT);
	struct kdtls_tunnel *tunnel;

	if (!port)
		return ERR_PTR(-ENOMEM);
	port->net = dsk->net;
	spin_lock_init(&port->lock);
	refcount_set(&port->users, 1);
	INIT_LIST_HEAD(&port->tunnels);
	INIT_LIST_HEAD(&port->joinable);

	tunnel = add_tunnel(port, &dsk->inet.sk, number);
	if (IS_ERR(tunnel))
		kfree_rcu(port, rcu);
	return tunnel;
}

/* Gives the socket a tunnel, and a reference to its port. A @number of 0 is any that is free. */
struct kdtls_tunnel *kdtls_port_bind(struct kdtls_sock *dsk, unsigned short number)
{
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_tunnel *tunnel;
	struct kdtls_port *port;

	mutex_lock(&dsk->net->port_lock);
	port = number ? find_joinable(dsk, number) : NULL;
	tunnel = port ? join(port, sk, number) : create(dsk, number);
	if (!IS_ERR(tunnel)) {
		kdtls_tunnel_set_reuse(tunnel, sk->sk_reuseport);
		review_joinable(tunnel->port);
	}
	mutex_unlock(&dsk->net->port_lock);
	return tunnel;
}

/* Catches up with options that came after bind, as far as the port's other users allow. */
int kdtls_port_follow_options(struct kdtls_sock *dsk)
{
	int ifindex = READ_ONCE(dsk->inet.sk.sk_bound_dev_if);
	struct sock *udp = dsk->tunnel->udp->sk;
	struct kdtls_port *port = dsk->port;
	int err = 0;

	mutex_lock(&dsk->net->port_lock);
	if (refcount_read(&port->users) == 1 && udp->sk_bound_dev_if != ifindex)
		err = sock_bindtoindex(udp, ifindex, true);
	if (list_is_singular(&port->tunnels)) {
		kdtls_tunnel_set_reuse(dsk->tunnel, dsk->inet.sk.sk_reuseport);
		review_joinable(port);
	}
	mutex_unlock(&dsk->net->port_lock);
	return err;
}

static int lend(struct kdtls_sock *lender, bool connected_too, struct kdtls_binding *binding)
{
	const struct sock *udp;

	sock_owned_by_me(&lender->inet.sk);

	/* An accepted socket may be a confined process's, and gives no right to the port. */
	if (!lender->tunnel || (kdtls_is_connected(lender) && !connected_too))
		return -EINVAL;

	kdtls_tunnel_widen(lender->tunnel);
	udp = lender->tunnel->udp->sk;
	if (udp->sk_family == AF_INET)
		ipv6_addr_set_v4mapped(udp->sk_rcv_saddr, &binding->address);
	else
		binding->address = udp->sk_v6_rcv_saddr;
	binding->ifindex = udp->sk_bound_dev_if;
	binding->number = udp->sk_num;
	binding->v6only = udp->sk_ipv6only;
	binding->port = kdtls_port_get(lender->port);
	return 0;
}

/*
 * Takes the binding of the socket @fd, whose bind() has passed every check there is.
 * This takes that socket's lock, so the caller must not hold its own.
 */
int kdtls_port_borrow(struct kdtls_sock *dsk, int fd, bool connected_too,
		      struct kdtls_binding *binding)
{
	struct sock *sk = &dsk->inet.sk;
	struct socket *sock;
	int err;

	sock = sockfd_lookup(fd, &err);
	if (!sock)
		return err;

	err = -EINVAL;
	if (READ_ONCE(sock->ops) == sk->sk_socket->ops &&
	    net_eq(sock_net(sock->sk), sock_net(sk))) {
		lock_sock(sock->sk);
		err = lend(kdtls_sk(sock->sk), connected_too, binding);
		release_sock(sock->sk);
	}
	sockfd_put(sock);
	return err;
}

static void remove_tunnel(struct kdtls_tunnel *tunnel)
{
	list_del(&tunnel->list);
	kdtls_tunnel_destroy(tunnel);
}

/* @tunnel is the user's own, or NULL. */
void kdtls_port_put(struct kdtls_port *port, struct kdtls_tunnel *tunnel)
{
	struct kdtls_net *knet = port->net;

	if (!tunnel && refcount_dec_not_one(&port->users))
		return;

	/* Destroyed under the lock: who finds nothing to join then finds the port free. */
	mutex_lock(&knet->port_lock);
	if (refcount_dec_and_test(&port->users)) {
		list_del(&port->joinable);
		remove_tunnel(tunnel ?: port->spare);
		kfree_rcu(port, rcu);
	} else if (tunnel) {
		if (list_is_singular(&port->tunnels)) {
			port->spare = tunnel;
			kdtls_tunnel_set_reuse(tunnel, false);
		} else {
			remove_tunnel(tunnel);
		}
		review_joinable(port);
	}
	mutex_unlock(&knet->port_lock);
}

/* Reserves the place of a cleartext socket, until it leaves. Listeners have a tunnel each. */
bool kdtls_port_admit_cleartext(struct kdtls_port *port)
{
	return atomic_add_unless(&port->cleartext_count, 1, MAX_SHARERS);
}

void kdtls_service_join(struct kdtls_sock *dsk, enum kdtls_service service)
{
	WRITE_ONCE(dsk->member.salt, get_random_u32());
	spin_lock_bh(&dsk->port->lock);
	hlist_add_head_rcu(&dsk->member.node, &dsk->port->services[service]);
	spin_unlock_bh(&dsk->port->lock);
}

void kdtls_service_leave(struct kdtls_sock *dsk)
{
	spin_lock_bh(&dsk->port->lock);
	hlist_del_init_rcu(&dsk->member.node);
	spin_unlock_bh(&dsk->port->lock);
	if (kdtls_is_cleartext(dsk))
		atomic_dec(&dsk->port->cleartext_count);
}

/*
 * Returns the member whose peer this is, under RCU, or NULL. By rendezvous hashing,
 * a member that comes or goes disturbs none of the others' cookie exchanges.
 */
struct kdtls_sock *kdtls_service_pick(const struct kdtls_flow *flow, enum kdtls_service service)
{
	struct kdtls_sock *dsk, *best = NULL;
	u32 hash = 0, score, best_score = 0;

	hlist_for_each_entry_rcu(dsk, &flow->port->services[service], member.node) {
		if (!best && !rcu_access_pointer(hlist_next_rcu(&dsk->member.node)))
			return dsk;
		if (!best)
			hash = kdtls_flow_hash(flow);
		score = READ_ONCE(dsk->member.deaf) ?
				0 :
				jhash_1word(hash, READ_ONCE(dsk->member.salt));
		if (score >= best_score) {
			best_score = score;
			best = dsk;
		}
	}
	return best;
}
