// SPDX-License-Identifier: GPL-2.0-only
/* Creating an accepted socket, with the options of its listener. */
#include <linux/security.h>

#include "compat/internals.h"
#include "conn/init.h"
#include "listen/child.h"
#include "sock.h"
#include "udp/address.h"
#include "udp/port.h"

/* The other flags are options, or are the same for every socket. */
#define STATE_SOCK_FLAGS (BIT(SOCK_DEAD) | BIT(SOCK_DONE) | BIT(SOCK_FASYNC) | BIT(SOCK_MEMALLOC))

void kdtls_child_inherit_sockopts(struct sock *child, const struct sock *sk)
{
	/* Freeing the socket undoes this, once. */
	if ((sk->sk_flags & SK_FLAGS_TIMESTAMP) && !(child->sk_flags & SK_FLAGS_TIMESTAMP))
		net_enable_timestamp();
	child->sk_flags |= sk->sk_flags & ~STATE_SOCK_FLAGS;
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
	child->sk_pacing_status = READ_ONCE(sk->sk_pacing_status);
	child->sk_ipv6only = sk->sk_ipv6only;
	child->sk_no_check_tx = sk->sk_no_check_tx;
	child->sk_rcvlowat = READ_ONCE(sk->sk_rcvlowat);
	child->sk_txrehash = READ_ONCE(sk->sk_txrehash);
	child->sk_tsflags = READ_ONCE(sk->sk_tsflags);
	child->sk_bind_phc = READ_ONCE(sk->sk_bind_phc);
	child->sk_clockid = sk->sk_clockid;
	child->sk_txtime_deadline_mode = sk->sk_txtime_deadline_mode;
	child->sk_txtime_report_errors = sk->sk_txtime_report_errors;
#ifdef CONFIG_NET_RX_BUSY_POLL
	child->sk_ll_usec = READ_ONCE(sk->sk_ll_usec);
	child->sk_prefer_busy_poll = READ_ONCE(sk->sk_prefer_busy_poll);
	child->sk_busy_poll_budget = READ_ONCE(sk->sk_busy_poll_budget);
#endif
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
