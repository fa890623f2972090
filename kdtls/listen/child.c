// SPDX-License-Identifier: GPL-2.0-only
/* Creating an accepted socket, with the options of its listener. */
#include <linux/security.h>

#include "compat/internals.h"
#include "conn/init.h"
#include "listen/child.h"
#include "sock.h"
#include "udp/address.h"
#include "udp/port.h"

#define INHERITED_SOCK_FLAGS                                                                     \
	(BIT(SOCK_LINGER) | BIT(SOCK_LOCALROUTE) | BIT(SOCK_RCVTSTAMP) | BIT(SOCK_RCVTSTAMPNS) | \
	 BIT(SOCK_TSTAMP_NEW) | BIT(SOCK_RXQ_OVFL) | BIT(SOCK_RCVMARK) |                         \
	 BIT(SOCK_SELECT_ERR_QUEUE) | BIT(SOCK_KEEPOPEN))

void kdtls_child_inherit_sockopts(struct sock *child, const struct sock *sk)
{
	child->sk_flags |= sk->sk_flags & INHERITED_SOCK_FLAGS;
	child->sk_userlocks = sk->sk_userlocks & SOCK_BUF_LOCK_MASK;
	child->sk_reuse = sk->sk_reuse;
	child->sk_reuseport = sk->sk_reuseport;
	child->sk_sndbuf = READ_ONCE(sk->sk_sndbuf);
	child->sk_rcvbuf = READ_ONCE(sk->sk_rcvbuf);
	child->sk_sndtimeo = READ_ONCE(sk->sk_sndtimeo);
	child->sk_rcvtimeo = READ_ONCE(sk->sk_rcvtimeo);
	child->sk_lingertime = READ_ONCE(sk->sk_lingertime);
	child->sk_mark = READ_ONCE(sk->sk_mark);
	child->sk_priority = READ_ONCE(sk->sk_priority);
	child->sk_bound_dev_if = READ_ONCE(sk->sk_bound_dev_if);
	child->sk_max_pacing_rate = READ_ONCE(sk->sk_max_pacing_rate);
	child->sk_pacing_rate = READ_ONCE(sk->sk_pacing_rate);
	child->sk_ipv6only = sk->sk_ipv6only;
}

static void kdtls_child_inherit(struct kdtls_sock *child, struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;

	kdtls_child_inherit_sockopts(&child->inet.sk, sk);
	kdtls_inet_copy_flags(&child->inet.sk, sk);
	child->inet.tos = READ_ONCE(dsk->inet.tos);
	child->inet.uc_ttl = READ_ONCE(dsk->inet.uc_ttl);
	child->inet.pmtudisc = READ_ONCE(dsk->inet.pmtudisc);
	kdtls_addr_set_port(child, dsk->inet.inet_num);
	if (sk->sk_family == AF_INET6) {
		/* A plain copy is safe: the options that would attach a pointer are refused. */
		child->inet6 = dsk->inet6;
		child->inet.pinet6 = &child->inet6;
	}
	child->options = dsk->options;
	kdtls_filter_inherit(&child->inet.sk, sk);
	security_sk_clone(sk, &child->inet.sk);
	if (kdtls_is_delegated(dsk)) {
		__set_bit(KDTLS_DELEGATED, &child->flags);
		kdtls_sk_inherit_cgroups(&child->inet.sk, sk);
	}
}

/*
 * Runs in the accepting task, whose cgroup is charged. After a failure, releasing @sock cleans
 * up.
 */
int kdtls_child_create(struct kdtls_sock *dsk, struct socket *sock, bool kern)
{
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_sock *child;
	struct sock *child_sk;

	child_sk = sk_alloc(sock_net(sk), sk->sk_family, GFP_KERNEL, sk->sk_prot, kern);
	if (!child_sk)
		return -ENOMEM;
	sock_init_data(sock, child_sk);
	child_sk->sk_protocol = sk->sk_protocol;
	child_sk->sk_destruct = sk->sk_destruct;

	child = kdtls_sk(child_sk);
	child->flags = BIT(KDTLS_ACCEPTED) | BIT(KDTLS_UNVALIDATED);
	child->port = kdtls_port_get(dsk->port);
	kdtls_child_inherit(child, dsk);
	security_sock_graft(child_sk, sock);
	return kdtls_sk_init(child_sk);
}
