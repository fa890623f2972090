// SPDX-License-Identifier: GPL-2.0-only
/*
 * Code that relies on kernel internals, which a new kernel can change without causing a
 * compile error. For each new kernel, compare every function here with the one that it names.
 */
#include <linux/cgroup.h>
#include <linux/filter.h>
#include <linux/memcontrol.h>
#include <net/ipv6.h>
#include <net/sock.h>

#include "compat/crypto.h"
#include "compat/internals.h"

static bool kdtls_sk_try_own(struct sock *sk)
{
	bool is_free;

	spin_lock_bh(&sk->sk_lock.slock);
	is_free = !sock_owned_by_user_nocheck(sk);
	if (is_free)
		sk->sk_lock.owned = 1;
	spin_unlock_bh(&sk->sk_lock.slock);
	return is_free;
}

/* A killable lock_sock(), which the kernel does not offer. Mirrors lock_sock_nested(). */
int kdtls_lock_sock_killable(struct sock *sk)
{
	int err;

	mutex_acquire(&sk->sk_lock.dep_map, 0, 0, _THIS_IP_);
	err = wait_event_killable(sk->sk_lock.wq, kdtls_sk_try_own(sk));
	if (err)
		mutex_release(&sk->sk_lock.dep_map, _THIS_IP_);
	return err;
}

/*
 * sk_alloc() has put @child into the agent's cgroups, but the listener's BPF programs and
 * memory limit must apply. Mirrors cgroup_sk_clone() and mem_cgroup_sk_alloc().
 */
void kdtls_sk_inherit_cgroups(struct sock *child, const struct sock *sk)
{
#ifdef CONFIG_SOCK_CGROUP_DATA
	struct cgroup *agents = sock_cgroup_ptr(&child->sk_cgrp_data);

	child->sk_cgrp_data = sk->sk_cgrp_data;
	cgroup_get(sock_cgroup_ptr(&child->sk_cgrp_data));
	cgroup_bpf_get(sock_cgroup_ptr(&child->sk_cgrp_data));
	cgroup_bpf_put(agents);
	cgroup_put(agents);
#endif
#ifdef CONFIG_MEMCG
	mem_cgroup_put(child->sk_memcg);
	child->sk_memcg = sk->sk_memcg;
	if (child->sk_memcg)
		css_get(&child->sk_memcg->css);
#endif
}

/*
 * Mirrors sk_filter_charge(), which is not exported. The optmem limit needs no check: the
 * filter fitted the listener's, and is the child's first charge.
 */
void kdtls_filter_inherit(struct sock *child, const struct sock *sk)
{
	struct sk_filter *filter;

	if (sock_flag(sk, SOCK_FILTER_LOCKED))
		sock_set_flag(child, SOCK_FILTER_LOCKED);
	filter = rcu_dereference_protected(sk->sk_filter, lockdep_sock_is_held(sk));
	if (!filter)
		return;
	/* sk_filter_uncharge() undoes both when the socket is freed or the filter replaced. */
	refcount_inc(&filter->refcnt);
	atomic_add(bpf_prog_size(filter->prog->len), &child->sk_omem_alloc);
	rcu_assign_pointer(child->sk_filter, filter);
}

/*
 * Binds @udp to a free port at the address of @sk, which has passed every check. kernel_bind()
 * would run the cgroup's bind hooks even for a socket that only connects. Mirrors the ends of
 * __inet_bind() and __inet6_bind(), but always locks the port, so that a disconnect keeps it.
 */
int kdtls_udp_autobind_like(struct sock *udp, const struct sock *sk)
{
	bool is_wildcard = !sk->sk_rcv_saddr;
	int err;

	lock_sock(udp);
	udp->sk_rcv_saddr = sk->sk_rcv_saddr;
	inet_sk(udp)->inet_saddr = inet_sk(sk)->inet_saddr;
	if (sk->sk_family == AF_INET6) {
		udp->sk_v6_rcv_saddr = sk->sk_v6_rcv_saddr;
		inet6_sk(udp)->saddr = inet6_sk(sk)->saddr;
		is_wildcard = ipv6_addr_any(&sk->sk_v6_rcv_saddr);
	}
	udp->sk_userlocks |= SOCK_BINDPORT_LOCK | (is_wildcard ? 0 : SOCK_BINDADDR_LOCK);
	err = udp->sk_prot->get_port(udp, 0) ? -EADDRINUSE : 0;
	inet_sk(udp)->inet_sport = htons(udp->sk_num);
	release_sock(udp);
	return err;
}

/*
 * Puts @entry before all others, and before any that add_wait_queue() adds later. If its function
 * returns a negative number, __wake_up_common() wakes none of those. Mirrors
 * add_wait_queue_priority(), which would put it behind the entries of its own kind.
 */
void kdtls_wait_queue_add_first(wait_queue_head_t *queue, struct wait_queue_entry *entry)
{
	entry->flags = WQ_FLAG_PRIORITY;
	spin_lock_irq(&queue->lock);
	list_add(&entry->entry, &queue->head);
	spin_unlock_irq(&queue->lock);
}

/*
 * The record number mask needs one AES block, and the single-block cipher API is internal.
 * Wiping a request also assumes that a driver keeps its one-time keys in aead_request_ctx().
 */
KDTLS_IMPORT_NS("CRYPTO_INTERNAL");
