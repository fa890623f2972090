// SPDX-License-Identifier: GPL-2.0-only
/*
 * Membership of a BPF sockmap, and what is redirected to the socket. rx/verdict.c has the other
 * direction.
 *
 * All state is in the kernel's struct sk_psock, which holds the socket, and so the module, until
 * its worker has stopped. That worker is ours: the kernel's would send each fragment of an skb
 * as a record, and would stop for good at an ICMP error, which anyone can forge. It waits for
 * tx.lock as any sender does, which holds up only this socket's redirects.
 */
#include <linux/bpf.h>
#include <linux/fs.h>

#include "base/drop.h"
#include "base/state.h"
#include "compat/psock.h"
#include "rx/input.h"
#include "sock.h"
#include "socket/sockmap.h"
#include "tx/send.h"

#ifdef KDTLS_HAVE_SOCKMAP

/* How many messages may wait for room to send. Only a DTLS source limits itself. */
#define MAX_WAITING 1024

static struct proto mapped_v4 __ro_after_init;
static struct proto mapped_v6 __ro_after_init;

static int kdtls_sockmap_send(struct kdtls_sock *dsk, struct sk_buff *skb, unsigned int offset,
			      unsigned int len, int flags)
{
	struct kvec vec = { .iov_base = skb->data + offset, .iov_len = len };
	struct msghdr msg = { .msg_flags = flags | MSG_DONTWAIT };
	void *copy = NULL;
	int ret;

	/* The skb may be shared, so it cannot be made linear. */
	if (offset + len > skb_headlen(skb)) {
		copy = kmalloc(len, KDTLS_GFP_PEER);
		if (!copy || skb_copy_bits(skb, offset, copy, len)) {
			kfree(copy);
			return -ENOMEM;
		}
		vec.iov_base = copy;
	}
	iov_iter_kvec(&msg.msg_iter, WRITE, &vec, 1, len);
	ret = kdtls_send(dsk, &msg, KDTLS_SENDER_SOCKMAP);
	kfree(copy);
	return ret;
}

static int kdtls_sockmap_take(struct sk_psock *psock, struct sk_buff *skb, unsigned int offset,
			      unsigned int len)
{
	unsigned int waiting = skb_queue_len_lockless(&psock->ingress_skb);
	struct kdtls_sock *dsk = kdtls_sk(psock->sk);
	int ret;

	/* A receive gives only what the peer has authenticated. */
	if (skb_bpf_ingress(skb))
		ret = -EOPNOTSUPP;
	else
		ret = kdtls_sockmap_send(dsk, skb, offset, len, waiting > 1 ? MSG_BATCH : 0);

	if (ret == -EAGAIN && waiting > MAX_WAITING)
		ret = -ENOBUFS;
	if (ret < 0 && ret != -EAGAIN)
		kdtls_drop_count(dsk, DTLS_STAT_TX_ERRORS, len);
	/* A full buffer loses records as the path might, and a shutdown is no news. */
	if (ret < 0 && ret != -EAGAIN && ret != -ENOBUFS && ret != -EPIPE)
		kdtls_tx_report_later(dsk, ret);
	return ret;
}

static void kdtls_sockmap_worker(struct work_struct *work)
{
	struct sk_psock *psock = kdtls_psock_work_begin(work);
	struct mem_cgroup *memcg;

	if (!psock)
		return;
	memcg = kdtls_memcg_enter(psock->sk);
	kdtls_psock_drain(psock, kdtls_sockmap_take);
	if (kdtls_psock_discard_msgs(psock))
		kdtls_tx_report_later(kdtls_sk(psock->sk), -EOPNOTSUPP);
	set_active_memcg(memcg);
	kdtls_psock_work_end(psock);
}

/*
 * An sk_msg program can queue bytes for any socket in a map, and this is the only sign of that.
 * It stays when the socket leaves its maps, since the kernel may have saved it by then.
 */
static void kdtls_sockmap_data_ready(struct sock *sk)
{
	struct sk_psock *psock;

	rcu_read_lock();
	psock = sk_psock(sk);
	if (psock && !sk_psock_queue_empty(psock))
		schedule_delayed_work(&psock->work, 0);
	kdtls_sk_wake(kdtls_sk(sk), EPOLLIN | EPOLLRDNORM);
	sk_wake_async(sk, SOCK_WAKE_WAITD, POLL_IN);
	rcu_read_unlock();
}

/*
 * With a verdict program, sk_data_ready leads here, and a negative result wakes nobody. The
 * packets are still encrypted, so @actor gets none: the worker decrypts them at once.
 */
int kdtls_sockmap_read_skb(struct sock *sk, skb_read_actor_t actor)
{
	struct kdtls_sock *dsk = kdtls_sk(sk);
	bool is_readable;

	spin_lock_bh(&sk->sk_receive_queue.lock);
	if (kdtls_rx_has_encrypted(dsk) && !kdtls_test_flag(dsk, KDTLS_RELEASING))
		mod_delayed_work(kdtls_workqueue, &dsk->rx.work, 0);
	spin_unlock_bh(&sk->sk_receive_queue.lock);

	is_readable = READ_ONCE(dsk->rx.data.count) || kdtls_test_flag(dsk, KDTLS_PEER_CLOSED);
	return is_readable || sk_msg_is_readable(sk) ? 0 : -EAGAIN;
}

/* The kernel has given the map's programs to @psock already, and would leave them there. */
static bool kdtls_sockmap_refuse_progs(struct sk_psock *psock)
{
	struct sk_psock_progs *progs = &psock->progs;

	if (!READ_ONCE(progs->msg_parser) && !READ_ONCE(progs->stream_parser))
		return false;
	psock_set_prog(&progs->msg_parser, NULL);
	psock_set_prog(&progs->stream_parser, NULL);
	if (!READ_ONCE(psock->saved_data_ready))
		psock_progs_drop(progs);
	return true;
}

/*
 * A BPF program can add a socket without holding its file. The file is not freed meanwhile:
 * release sets KDTLS_RELEASING and then waits for the socket's spinlock, which such a caller has.
 */
static bool kdtls_sockmap_is_open(const struct sock *sk)
{
	struct file *file = sk->sk_socket->file;

	return file && file_count(file);
}

/* Called for each map that the socket joins or leaves, and with @restore after the last. */
int kdtls_sockmap_update_proto(struct sock *sk, struct sk_psock *psock, bool restore)
{
	struct proto *mapped = sk->sk_family == AF_INET ? &mapped_v4 : &mapped_v6;
	struct kdtls_sock *dsk = kdtls_sk(sk);

	if (restore) {
		WRITE_ONCE(sk->sk_write_space, psock->saved_write_space);
		WRITE_ONCE(sk->sk_prot, psock->sk_proto);
		return 0;
	}
	if (kdtls_sockmap_refuse_progs(psock))
		return -EOPNOTSUPP;
	/* No socket leaves this state, so a listener's child never inherits a mapped proto. */
	if (!kdtls_is_established(dsk) || kdtls_test_flag(dsk, KDTLS_RELEASING))
		return -ENOTCONN;
	if (READ_ONCE(sk->sk_prot) == mapped)
		return 0;

	lockdep_assert(lockdep_sock_is_held(sk));
	kdtls_psock_set_worker(psock, kdtls_sockmap_worker);
	WRITE_ONCE(sk->sk_data_ready, kdtls_sockmap_data_ready);
	/* Pairs with the last fput(): if that comes later, its close finds sock_map_close(). */
	smp_store_mb(sk->sk_prot, mapped);
	return kdtls_sockmap_is_open(sk) ? 0 : -ENOTCONN;
}

static void __init kdtls_sockmap_copy_proto(struct proto *mapped, const struct proto *base)
{
	*mapped = *base;
	mapped->close = sock_map_close;
	/* For a map that a BPF program has copied the socket to during its close. */
	mapped->unhash = sock_map_unhash;
}

/* Call this after registering them, which fills in more of their members. */
void __init kdtls_sockmap_init(const struct proto *v4, const struct proto *v6)
{
	kdtls_sockmap_copy_proto(&mapped_v4, v4);
	kdtls_sockmap_copy_proto(&mapped_v6, v6);
}

#endif /* KDTLS_HAVE_SOCKMAP */
