// SPDX-License-Identifier: GPL-2.0-only
/*
 * The parts of net/core/skmsg.c that a datagram socket needs, and that are not exported. As in
 * internals.c: for each new kernel, compare every function here with the one that it names.
 */
#include <linux/filter.h>

#include "compat/psock.h"

#ifdef KDTLS_HAVE_SOCKMAP

/* The program that sk_psock_verdict_recv() would run, or NULL. Call under RCU. */
struct bpf_prog *kdtls_psock_verdict_prog(const struct sock *sk)
{
	struct sk_psock *psock = sk_psock(sk);

	if (!psock || !READ_ONCE(psock->saved_data_ready))
		return NULL;
	return READ_ONCE(psock->progs.stream_verdict) ?: READ_ONCE(psock->progs.skb_verdict);
}

/* Mirrors sk_psock_verdict_recv(), for an @skb that has no owner. Call under RCU. */
enum __sk_action kdtls_psock_run_verdict(struct sock *sk, struct sk_buff *skb)
{
	struct bpf_prog *prog = kdtls_psock_verdict_prog(sk);
	struct sock *target;
	u32 verdict;

	if (!prog)
		return __SK_PASS;
	skb->sk = sk;
	verdict = bpf_prog_run_pin_on_cpu(prog, skb);
	skb->sk = NULL;
	if (verdict != SK_PASS)
		return __SK_DROP;
	target = skb_bpf_redirect_fetch(skb);
	return !target || (target == sk && skb_bpf_ingress(skb)) ? __SK_PASS : __SK_REDIRECT;
}

/*
 * Mirrors sk_psock_skb_redirect(), and returns whether the target has taken @skb. Call it in the
 * RCU section in which the program ran.
 */
bool kdtls_psock_redirect(struct sk_buff *skb)
{
	struct sock *target = skb_bpf_redirect_fetch(skb);
	struct sk_psock *psock = sk_psock(target);
	bool is_open;

	if (!psock || sock_flag(target, SOCK_DEAD))
		return false;
	spin_lock_bh(&psock->ingress_lock);
	is_open = sk_psock_test_state(psock, SK_PSOCK_TX_ENABLED);
	if (is_open) {
		skb_queue_tail(&psock->ingress_skb, skb);
		schedule_delayed_work(&psock->work, 0);
	}
	spin_unlock_bh(&psock->ingress_lock);
	return is_open;
}

/* A redirect's target lies where an skb's route would be. */
void kdtls_psock_free_skb(struct sk_buff *skb)
{
	skb_bpf_redirect_clear(skb);
	consume_skb(skb);
}

/*
 * Replaces sk_psock_backlog(). The work item is not initialised again, since a redirect that found
 * the socket in an earlier map may have queued it already.
 */
void kdtls_psock_set_worker(struct sk_psock *psock, work_func_t worker)
{
	WRITE_ONCE(psock->work.work.func, worker);
}

/*
 * Mirrors the start of sk_psock_backlog(), and returns NULL if the socket has left its maps.
 * The reference makes sock_map_close() wait for the worker, so the socket stays open.
 */
struct sk_psock *kdtls_psock_work_begin(struct work_struct *work)
{
	struct sk_psock *psock = container_of(work, struct sk_psock, work.work);

	if (!sk_psock_test_state(psock, SK_PSOCK_TX_ENABLED) ||
	    !refcount_inc_not_zero(&psock->refcnt))
		return NULL;
	mutex_lock(&psock->work_mutex);
	return psock;
}

void kdtls_psock_work_end(struct sk_psock *psock)
{
	mutex_unlock(&psock->work_mutex);
	sk_psock_put(psock->sk, psock);
}

/* Mirrors the loop of sk_psock_backlog(), except that no error is final. */
void kdtls_psock_drain(struct sk_psock *psock, kdtls_psock_actor_t *actor)
{
	struct sk_buff *skb;

	lockdep_assert_held(&psock->work_mutex);

	while (sk_psock_test_state(psock, SK_PSOCK_TX_ENABLED) &&
	       (skb = skb_peek(&psock->ingress_skb))) {
		const struct strp_msg *parsed = skb_bpf_strparser(skb) ? strp_msg(skb) : NULL;

		if (actor(psock, skb, parsed ? parsed->offset : 0,
			  parsed ? parsed->full_len : skb->len) == -EAGAIN) {
			schedule_delayed_work(&psock->work, 1);
			break;
		}
		skb_unlink(skb, &psock->ingress_skb);
		kdtls_psock_free_skb(skb);
		cond_resched();
	}
}

/*
 * Discards what bpf_tcp_ingress() has queued, and returns whether there was any. Reading it
 * undoes the charges, which differ between kernels.
 */
bool kdtls_psock_discard_msgs(struct sk_psock *psock)
{
	struct msghdr msg = {};

	lockdep_assert_held(&psock->work_mutex);

	if (sk_psock_queue_empty(psock))
		return false;
	iov_iter_discard(&msg.msg_iter, READ, INT_MAX);
	lock_sock(psock->sk);
	sk_msg_recvmsg(psock->sk, psock, &msg, INT_MAX, 0);
	release_sock(psock->sk);
	return true;
}

#endif /* KDTLS_HAVE_SOCKMAP */
