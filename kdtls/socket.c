// SPDX-License-Identifier: GPL-2.0-only
/* A socket's life: creation, waiting, failure, shutdown and release. */
#include <asm/ioctls.h>
#include <linux/module.h>
#include <net/inet_common.h>
#include <net/protocol.h>

#include "device/hooks.h"
#include "memory.h"
#include "sock.h"

#define DEFAULT_RETRANSMIT_MS 1000

/* Or lockdep would take a kernel user's socket for a tunnel's, which is locked inside it. */
static void set_lock_class(struct sock *sk)
{
	static struct lock_class_key owner_class, spin_class;

	sock_lock_init_class_and_name(sk, "slock-DTLS", &spin_class, "sk_lock-DTLS", &owner_class);
}

/* Even after a failure, the socket is fit for release. */
int kdtls_sock_init(struct sock *sk)
{
	struct kdtls_sock *dsk = kdtls_sk(sk);
	struct kdtls_pool *pool;
	int err;

	set_lock_class(sk);
	sock_set_flag(sk, SOCK_RCU_FREE);
	dsk->net = kdtls_net(sock_net(sk));
	if (!kdtls_test(dsk, KDTLS_ACCEPTED))
		dsk->options.retransmit_ms = DEFAULT_RETRANSMIT_MS;
	spin_lock_init(&dsk->listener.lock);
	INIT_LIST_HEAD(&dsk->listener.hellos);
	kdtls_cids_init(dsk);
	kdtls_control_init(dsk);
	kdtls_rx_init(dsk);

	pool = kdtls_pool_get(sk);
	if (IS_ERR(pool))
		return PTR_ERR(pool);
	dsk->pool = pool;
	err = xa_alloc(&dsk->net->sockets, &dsk->id, dsk, xa_limit_31b, GFP_KERNEL);
	if (err)
		return -ENOMEM;
	atomic_inc(&dsk->net->socket_count);
	return 0;
}

void kdtls_wake(struct kdtls_sock *dsk, __poll_t events)
{
	struct sock *sk = &dsk->inet.sk;
	struct socket_wq *wq;

	rcu_read_lock();
	wq = rcu_dereference(sk->sk_wq);
	if (skwq_has_sleeper(wq))
		wake_up_interruptible_poll(&wq->wait, events);
	if (events & EPOLLOUT)
		sk_wake_async(sk, SOCK_WAKE_SPACE, POLL_OUT);
	if (events & EPOLLPRI)
		sk_wake_async(sk, SOCK_WAKE_WAITD, POLL_PRI);
	rcu_read_unlock();
}

/*
 * Sleeps until @ready, which is called without locks. @timeout runs from @since, so
 * that a caller who is woken in vain again and again still keeps it.
 */
int kdtls_wait(struct kdtls_sock *dsk, bool (*ready)(struct kdtls_sock *dsk), long timeout,
	       unsigned long since)
{
	long left = timeout;

	if (timeout != MAX_SCHEDULE_TIMEOUT)
		left -= (long)(jiffies - since);
	if (left <= 0)
		return -EAGAIN;

	cond_resched();
	if (!signal_pending(current)) {
		left = wait_event_interruptible_timeout(*sk_sleep(&dsk->inet.sk), ready(dsk), left);
		if (left >= 0)
			return left ? 0 : -EAGAIN;
	}
	return sock_intr_errno(timeout);
}

/* Ends the connection for good. It never sleeps: a worker wipes the keys. */
void kdtls_fail(struct kdtls_sock *dsk, int error)
{
	struct sock *sk = &dsk->inet.sk;

	if (cmpxchg(&dsk->error, 0, error))
		return;
	WRITE_ONCE(sk->sk_err, error);
	kdtls_control_post(dsk, KDTLS_EVENT_FAILED);
	mod_delayed_work(kdtls_workqueue, &dsk->rx.work, 0);
	sk_error_report(sk);
	sk->sk_state_change(sk);
	kdtls_monitor_review(dsk);
}

/* The connection's end, every time; or else an ICMP error, once. */
int kdtls_take_error(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;
	int err = 0;

	/* The agent leaves it for the owner's SO_ERROR. */
	if (unlikely(READ_ONCE(sk->sk_err)) && !kdtls_is_delegated(dsk))
		err = sock_error(sk);
	return kdtls_failure(dsk) ?: err;
}

static __poll_t connection_poll(struct kdtls_sock *dsk, bool exact)
{
	__poll_t events = kdtls_rx_poll(dsk, exact);
	struct sock *sk = &dsk->inet.sk;
	bool cannot_send;

	if (kdtls_failure(dsk))
		events |= EPOLLERR | EPOLLHUP;
	if (READ_ONCE(sk->sk_err) || !skb_queue_empty_lockless(&sk->sk_error_queue))
		events |= EPOLLERR | (sock_flag(sk, SOCK_SELECT_ERR_QUEUE) ? EPOLLPRI : 0);
	if ((events & EPOLLRDHUP) && kdtls_test(dsk, KDTLS_SHUT_WR))
		events |= EPOLLHUP;
	if (kdtls_test(dsk, KDTLS_EXPIRING) ||
	    (kdtls_test(dsk, KDTLS_MOVED) && READ_ONCE(dsk->options.notify_moves)))
		events |= EPOLLPRI;

	cannot_send = kdtls_failure(dsk) || kdtls_test(dsk, KDTLS_SHUT_WR);
	if (cannot_send || kdtls_tx_is_writable(dsk))
		events |= EPOLLOUT | EPOLLWRNORM | EPOLLWRBAND;
	else
		sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sk);
	return events;
}

static __poll_t delegated_poll(struct kdtls_sock *dsk)
{
	if (!kdtls_is_connected(dsk))
		return kdtls_server_poll(dsk);
	return kdtls_failure(dsk) ? connection_poll(dsk, false) : 0;
}

static __poll_t kdtls_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	struct kdtls_sock *dsk = kdtls_sk(sock->sk);
	bool blocking = file && !(file->f_flags & O_NONBLOCK);

	if (kdtls_is_cleartext(dsk))
		return datagram_poll(file, sock, wait);
	sock_poll_wait(file, sock, wait);
	if (unlikely(kdtls_is_delegated(dsk)))
		return delegated_poll(dsk);
	if (READ_ONCE(dsk->state) == DTLS_STATE_LISTENING)
		return (READ_ONCE(dsk->listener.count) ? EPOLLIN | EPOLLRDNORM : 0) |
		       (kdtls_validation_has_hello(dsk) ? EPOLLPRI : 0);
	if (READ_ONCE(dsk->state) == DTLS_STATE_UNCONNECTED && kdtls_test(dsk, KDTLS_STOPPED))
		return EPOLLOUT | EPOLLWRNORM | EPOLLHUP;
	return connection_poll(dsk,
			       blocking && poll_requested_events(wait) & (EPOLLIN | EPOLLRDNORM));
}

static int kdtls_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg)
{
	int __user *result = (int __user *)arg;
	struct sock *sk = sock->sk;

	if (cmd != SIOCINQ && cmd != SIOCOUTQ)
		return sk->sk_family == AF_INET ? inet_ioctl(sock, cmd, arg) :
						  inet6_ioctl(sock, cmd, arg);
	if (READ_ONCE(kdtls_sk(sk)->state) == DTLS_STATE_LISTENING)
		return -EINVAL;
	if (kdtls_is_delegated(kdtls_sk(sk)))
		return put_user(0, result);
	return put_user(cmd == SIOCINQ ? kdtls_rx_next_len(kdtls_sk(sk)) : sk_wmem_alloc_get(sk),
			result);
}

static void close_sending(struct kdtls_sock *dsk)
{
	kdtls_tx_lock(dsk);
	kdtls_control_close(dsk);
	kdtls_tx_unlock(dsk);
}

static int kdtls_shutdown(struct socket *sock, int how)
{
	struct sock *sk = sock->sk;
	struct kdtls_sock *dsk = kdtls_sk(sk);
	LIST_HEAD(unaccepted);
	int err = 0;

	if (how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR)
		return -EINVAL;

	lock_sock(sk);
	if (dsk->state == DTLS_STATE_UNCONNECTED || kdtls_is_cleartext(dsk)) {
		err = -ENOTCONN;
	} else if (dsk->state == DTLS_STATE_LISTENING) {
		if (how != SHUT_WR) {
			kdtls_request_withdraw(dsk, &unaccepted);
			kdtls_listener_stop(dsk);
		}
	} else if (kdtls_is_delegated(dsk)) {
		kdtls_request_withdraw(dsk, &unaccepted);
		kdtls_fail(dsk, ECONNRESET);
	} else {
		if (how != SHUT_WR)
			set_bit(KDTLS_SHUT_RD, &dsk->flags);
		if (how != SHUT_RD)
			close_sending(dsk);
		sk->sk_state_change(sk);
	}
	release_sock(sk);
	kdtls_server_close_all(&unaccepted);
	return err;
}

static bool tail_is_done(struct kdtls_sock *dsk)
{
	bool resending = kdtls_test(dsk, KDTLS_IN_FLIGHT) && !kdtls_test(dsk, KDTLS_SHUT_WR);

	if (kdtls_failure(dsk))
		return true;
	return !READ_ONCE(dsk->paths.check) && (kdtls_test(dsk, KDTLS_PEER_CLOSED) ||
						(kdtls_test(dsk, KDTLS_CONFIRMED) && !resending));
}

static void kdtls_close(struct sock *sk, long linger)
{
	struct kdtls_sock *dsk = kdtls_sk(sk);

	kdtls_monitor_stop(dsk);
	kdtls_request_destroy(dsk);
	kdtls_device_detach(dsk);
	/* Before close_notify, after which the peer would ignore a repeated ticket. */
	if (linger && kdtls_is_established(dsk)) {
		kdtls_tx_lock(dsk);
		kdtls_tx_flush(dsk);
		kdtls_tx_unlock(dsk);
		kdtls_wait(dsk, tail_is_done, linger, jiffies);
	}
	close_sending(dsk);
	sk_common_release(sk);
}

static void stop_workers(struct kdtls_sock *dsk)
{
	int pass;

	spin_lock_bh(&dsk->inet.sk.sk_receive_queue.lock);
	set_bit(KDTLS_RELEASING, &dsk->flags);
	kdtls_unwatch(dsk);
	spin_unlock_bh(&dsk->inet.sk.sk_receive_queue.lock);

	/* One that started before the flag was set may queue another; no later one can. */
	for (pass = 0; pass < 2; pass++) {
		cancel_delayed_work_sync(&dsk->rx.work);
		cancel_delayed_work_sync(&dsk->tx.work);
		cancel_delayed_work_sync(&dsk->control.timer);
		cancel_delayed_work_sync(&dsk->paths.timer);
	}
}

static void kdtls_destroy(struct sock *sk)
{
	struct kdtls_sock *dsk = kdtls_sk(sk);

	if (dsk->id) {
		xa_erase(&dsk->net->sockets, dsk->id);
		atomic_dec(&dsk->net->socket_count);
	}

	lock_sock(sk);
	if (dsk->state == DTLS_STATE_LISTENING)
		kdtls_listener_stop(dsk);
	else if (kdtls_is_cleartext(dsk))
		kdtls_service_leave(dsk);
	/* Before it leaves the flow table, since a worker that follows the peer puts it back. */
	stop_workers(dsk);
	if (dsk->port)
		kdtls_leave_flow(dsk);
	/* Until then, another socket could end this one, and so queue its worker. */
	cancel_delayed_work_sync(&dsk->rx.work);
	kfree(dsk->listener.validation);

	/* The plain unlocks leave posted events alone. */
	mutex_lock(&dsk->rx.lock);
	mutex_lock(&dsk->tx.lock);
	kdtls_rx_purge(dsk);
	kdtls_control_purge(dsk);
	kdtls_cids_purge(dsk);
	kfree(dsk->paths.declined);
	mutex_unlock(&dsk->tx.lock);
	mutex_unlock(&dsk->rx.lock);

	if (dsk->port)
		kdtls_put_port(sk);
	skb_queue_purge(&sk->sk_error_queue);
	sk_dst_reset(sk);
	release_sock(sk);
	kdtls_pool_put(dsk->pool);
}

/* The socket is in none of the IP layer's tables, but sk_common_release() insists. */
static void kdtls_unhash(struct sock *sk)
{
}

/* clang-format off */
#define KDTLS_PROTO(proto_name) {			\
	.name = proto_name,				\
	.owner = THIS_MODULE,				\
	.obj_size = sizeof(struct kdtls_sock),		\
	.init = kdtls_sock_init,			\
	.close = kdtls_close,				\
	.destroy = kdtls_destroy,			\
	.unhash = kdtls_unhash,				\
	.get_port = kdtls_get_port,			\
	.put_port = kdtls_put_port,			\
	KDTLS_PINFO_OFFSET				\
}

static struct proto proto_v4 = KDTLS_PROTO("DTLS");
static struct proto proto_v6 = KDTLS_PROTO("DTLSv6");

#define KDTLS_SHARED_OPS			\
	.owner = THIS_MODULE,			\
	.connect = kdtls_connect,		\
	.getname = kdtls_getname,		\
	.listen = kdtls_listen,			\
	.accept = kdtls_accept_op,		\
	.shutdown = kdtls_shutdown,		\
	.poll = kdtls_poll,			\
	.ioctl = kdtls_ioctl,			\
	.setsockopt = kdtls_setsockopt,		\
	.getsockopt = kdtls_getsockopt,		\
	.sendmsg = kdtls_sendmsg,		\
	.recvmsg = kdtls_recvmsg,		\
	.socketpair = sock_no_socketpair,	\
	.mmap = sock_no_mmap,			\
	KDTLS_SENDPAGE_OP			\
	KDTLS_SPLICE_EOF_OP

static const struct proto_ops ops_v4 = {
	.family = PF_INET,
	.release = inet_release,
	.bind = inet_bind,
	KDTLS_SHARED_OPS
};

static const struct proto_ops ops_v6 = {
	.family = PF_INET6,
	.release = inet6_release,
	.bind = inet6_bind,
	KDTLS_SHARED_OPS
};

/* clang-format on */

static struct inet_protosw protosw_v4 = {
	.type = SOCK_DGRAM,
	.protocol = IPPROTO_DTLS,
	.prot = &proto_v4,
	.ops = &ops_v4,
};

static struct inet_protosw protosw_v6 = {
	.type = SOCK_DGRAM,
	.protocol = IPPROTO_DTLS,
	.prot = &proto_v6,
	.ops = &ops_v6,
};

int __init kdtls_protocols_register(void)
{
	int err;

	BUILD_BUG_ON(offsetofend(struct kdtls_sock, inet6) != sizeof(struct kdtls_sock));

	err = proto_register(&proto_v4, 1);
	if (err)
		return err;
	err = proto_register(&proto_v6, 1);
	if (err)
		goto unregister_v4;
	err = inet6_register_protosw(&protosw_v6);
	if (err)
		goto unregister_v6;
	inet_register_protosw(&protosw_v4);
	return 0;

unregister_v6:
	proto_unregister(&proto_v6);
unregister_v4:
	proto_unregister(&proto_v4);
	return err;
}

void kdtls_protocols_unregister(void)
{
	inet_unregister_protosw(&protosw_v4);
	inet6_unregister_protosw(&protosw_v6);
	proto_unregister(&proto_v6);
	proto_unregister(&proto_v4);
}
