// SPDX-License-Identifier: GPL-2.0-only
/* A local address and port, and all the sockets that use it. */
#include <linux/file.h>

#include "sock.h"
#include "udp/port.h"
#include "udp/udp_sock.h"

/* Bounds the work for a packet: it is hashed against every listener or cleartext socket. */
#define MAX_SHARERS 1024

static struct sock *kdtls_port_first_sk(struct kdtls_port *port)
{
	lockdep_assert_held(&port->net->port_lock);

	return list_first_entry(&port->udp_socks, struct kdtls_udp_sock, list)->udp->sk;
}

static bool kdtls_port_same_binding(const struct sock *udp, const struct sock *sk,
				    unsigned short number)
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

static struct kdtls_port *kdtls_port_find_joinable(struct kdtls_sock *dsk, unsigned short number)
{
	struct kdtls_port *port;

	list_for_each_entry(port, &dsk->net->joinable_ports, joinable) {
		if (kdtls_port_same_binding(kdtls_port_first_sk(port), &dsk->inet.sk, number))
			return port;
	}
	return NULL;
}

static void kdtls_port_update_joinable(struct kdtls_port *port)
{
	list_del_init(&port->joinable);
	if (port->spare || kdtls_port_first_sk(port)->sk_reuseport)
		list_add(&port->joinable, &port->net->joinable_ports);
}

static bool kdtls_port_is_full(const struct kdtls_port *port)
{
	const struct list_head *node;
	unsigned int count = 0;

	list_for_each(node, &port->udp_socks)
		count++;
	return count >= MAX_SHARERS;
}

static struct kdtls_udp_sock *kdtls_port_add_udp_sock(struct kdtls_port *port,
						      const struct sock *sk, int number)
{
	struct kdtls_udp_sock *usk;

	if (kdtls_port_is_full(port))
		return ERR_PTR(-EADDRINUSE);
	usk = kdtls_udp_sock_create(port, sk, number);
	if (!IS_ERR(usk))
		list_add_tail(&usk->list, &port->udp_socks);
	return usk;
}

static struct kdtls_udp_sock *kdtls_port_join(struct kdtls_port *port, const struct sock *sk,
					      unsigned short number)
{
	struct kdtls_udp_sock *usk = port->spare ?: kdtls_port_add_udp_sock(port, sk, number);

	if (!IS_ERR(usk)) {
		port->spare = NULL;
		kdtls_port_get(port);
	}
	return usk;
}

/* Makes a port that no other socket can find. */
struct kdtls_udp_sock *kdtls_port_create(struct kdtls_sock *dsk, int number)
{
	struct kdtls_port *port = kzalloc(sizeof(*port), GFP_KERNEL_ACCOUNT);
	struct kdtls_udp_sock *usk;

	if (!port)
		return ERR_PTR(-ENOMEM);
	port->net = dsk->net;
	spin_lock_init(&port->lock);
	refcount_set(&port->users, 1);
	INIT_LIST_HEAD(&port->udp_socks);
	INIT_LIST_HEAD(&port->joinable);

	usk = kdtls_port_add_udp_sock(port, &dsk->inet.sk, number);
	if (IS_ERR(usk))
		kfree_rcu(port, rcu);
	return usk;
}

/*
 * Returns the socket's UDP socket, with a reference to its port. A @number of 0 picks a free
 * one.
 */
struct kdtls_udp_sock *kdtls_port_bind(struct kdtls_sock *dsk, unsigned short number)
{
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_udp_sock *usk;
	struct kdtls_port *port;

	mutex_lock(&dsk->net->port_lock);
	port = number ? kdtls_port_find_joinable(dsk, number) : NULL;
	usk = port ? kdtls_port_join(port, sk, number) : kdtls_port_create(dsk, number);
	if (!IS_ERR(usk)) {
		kdtls_udp_sock_set_reuse(usk, sk->sk_reuseport);
		kdtls_port_update_joinable(usk->port);
	}
	mutex_unlock(&dsk->net->port_lock);
	return usk;
}

/* Applies SO_BINDTODEVICE and SO_REUSEPORT if set after bind, as far as other users allow. */
int kdtls_port_sync_options(struct kdtls_sock *dsk)
{
	int ifindex = READ_ONCE(dsk->inet.sk.sk_bound_dev_if);
	struct kdtls_port *port = dsk->port;
	int err = 0;

	mutex_lock(&dsk->net->port_lock);
	if (refcount_read(&port->users) == 1) {
		err = kdtls_udp_sock_set_device(dsk->usk, ifindex);
		if (dsk->state != DTLS_STATE_LISTENING)
			WRITE_ONCE(port->spans_vrfs, false);
	}
	if (list_is_singular(&port->udp_socks)) {
		kdtls_udp_sock_set_reuse(dsk->usk, dsk->inet.sk.sk_reuseport);
		kdtls_port_update_joinable(port);
	}
	mutex_unlock(&dsk->net->port_lock);
	return err;
}

/*
 * Whether the socket would receive from @ifindex if it were bound to that device. Once it is too
 * late for kdtls_port_sync_options(), a device can only narrow what the port receives.
 */
int kdtls_port_check_device(struct kdtls_sock *dsk, int ifindex)
{
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_port *port = dsk->port;
	int heard, scope;

	sock_owned_by_me(sk);

	if (!port || ifindex == sk->sk_bound_dev_if ||
	    (dsk->state == DTLS_STATE_UNCONNECTED && refcount_read(&port->users) == 1))
		return 0;
	scope = kdtls_is_connected(dsk) ? READ_ONCE(dsk->entry.flow.scope) : 0;
	if (scope)
		return ifindex == scope ? 0 : -EOPNOTSUPP;

	mutex_lock(&dsk->net->port_lock);
	heard = READ_ONCE(kdtls_port_first_sk(port)->sk_bound_dev_if);
	mutex_unlock(&dsk->net->port_lock);
	if (ifindex == heard || l3mdev_master_ifindex_by_index(sock_net(sk), ifindex) == heard)
		return 0;
	return -EOPNOTSUPP;
}

/* Lets the socket's port receive from every peer. */
int kdtls_port_open_to_all(struct kdtls_sock *dsk)
{
	sock_owned_by_me(&dsk->inet.sk);

	/* An adopted socket would take the packets of the application's own UDP sockets. */
	if (dsk->usk && dsk->usk->is_shared)
		return -EOPNOTSUPP;
	kdtls_udp_disconnect(dsk->usk);
	return 0;
}

/* With udp_l3mdev_accept, a listener that has no device hears peers in every VRF. */
void kdtls_port_listen(struct kdtls_sock *dsk)
{
	mutex_lock(&dsk->net->port_lock);
	WRITE_ONCE(dsk->port->spans_vrfs, !dsk->usk->ifindex);
	mutex_unlock(&dsk->net->port_lock);
}

static int kdtls_port_get_binding(struct kdtls_sock *owner, bool connected_too,
				  struct kdtls_binding *binding)
{
	const struct sock *udp;
	int err;

	sock_owned_by_me(&owner->inet.sk);

	/*
	 * An accepted socket may belong to a confined process, and must not grant use of the
	 * port.
	 */
	if (!owner->usk || (kdtls_is_connected(owner) && !connected_too))
		return -EINVAL;

	err = kdtls_port_open_to_all(owner);
	if (err)
		return err;
	udp = owner->usk->udp->sk;
	if (udp->sk_family == AF_INET)
		ipv6_addr_set_v4mapped(udp->sk_rcv_saddr, &binding->address);
	else
		binding->address = udp->sk_v6_rcv_saddr;
	binding->ifindex = udp->sk_bound_dev_if;
	binding->number = udp->sk_num;
	binding->v6only = udp->sk_ipv6only;
	binding->port = kdtls_port_get(owner->port);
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
		err = kdtls_port_get_binding(kdtls_sk(sock->sk), connected_too, binding);
		release_sock(sock->sk);
	}
	sockfd_put(sock);
	return err;
}

static void kdtls_port_remove_udp_sock(struct kdtls_udp_sock *usk)
{
	list_del(&usk->list);
	kdtls_udp_sock_destroy(usk);
}

/* @usk is the caller's own UDP socket, or NULL. */
void kdtls_port_put(struct kdtls_port *port, struct kdtls_udp_sock *usk)
{
	struct kdtls_net *knet = port->net;

	if (!usk && refcount_dec_not_one(&port->users))
		return;

	/*
	 * Close it under the lock, so that a bind that finds no port to join finds the number
	 * free.
	 */
	mutex_lock(&knet->port_lock);
	if (refcount_dec_and_test(&port->users)) {
		list_del(&port->joinable);
		kdtls_port_remove_udp_sock(usk ?: port->spare);
		kfree_rcu(port, rcu);
	} else if (usk) {
		if (list_is_singular(&port->udp_socks)) {
			port->spare = usk;
			kdtls_udp_sock_set_reuse(usk, false);
		} else {
			kdtls_port_remove_udp_sock(usk);
		}
		kdtls_port_update_joinable(port);
	}
	mutex_unlock(&knet->port_lock);
}

/* Counts a cleartext socket against the limit. Listeners are counted by their UDP sockets. */
bool kdtls_port_admit_cleartext(struct kdtls_port *port)
{
	return atomic_add_unless(&port->cleartext_count, 1, MAX_SHARERS);
}
