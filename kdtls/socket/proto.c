// SPDX-License-Identifier: GPL-2.0-only
/* The protocol's registration, and poll, ioctl, shutdown and release. */
#include <asm/ioctls.h>
#include <linux/module.h>
#include <net/inet_common.h>
#include <net/protocol.h>

#include "agent/agent.h"
#include "base/error_notifier.h"
#include "base/state.h"
#include "conn/cid.h"
#include "conn/init.h"
#include "listen/backlog.h"
#include "listen/validate.h"
#include "rx/idle_timer.h"
#include "rx/input.h"
#include "rx/recv.h"
#include "rx/verdict.h"
#include "sock.h"
#include "socket/connect.h"
#include "socket/io.h"
#include "socket/listen.h"
#include "socket/proto.h"
#include "socket/sockmap.h"
#include "socket/sockopt.h"
#include "tx/control.h"
#include "tx/send.h"
#include "udp/address.h"
#include "udp/reuseport.h"
#include "upcalls.h"

static __poll_t kdtls_poll_connection(struct kdtls_sock *dsk, bool exact)
{
	__poll_t events = kdtls_rx_poll(dsk, exact);
	struct sock *sk = &dsk->inet.sk;
	bool cannot_send;

	if (kdtls_sk_failure(dsk))
		events |= EPOLLERR | EPOLLHUP;
	if (READ_ONCE(sk->sk_err) || !skb_queue_empty_lockless(&sk->sk_error_queue))
		events |= EPOLLERR | (sock_flag(sk, SOCK_SELECT_ERR_QUEUE) ? EPOLLPRI : 0);
	if ((events & EPOLLRDHUP) && kdtls_test_flag(dsk, KDTLS_SHUT_WR))
		events |= EPOLLHUP;
	if (kdtls_test_flag(dsk, KDTLS_EXPIRING) ||
	    (kdtls_test_flag(dsk, KDTLS_MOVED) && READ_ONCE(dsk->options.notify_moves)))
		events |= EPOLLPRI;

	cannot_send = kdtls_sk_failure(dsk) || kdtls_test_flag(dsk, KDTLS_SHUT_WR);
	if (cannot_send || kdtls_tx_is_writable(dsk))
		events |= EPOLLOUT | EPOLLWRNORM | EPOLLWRBAND;
	else
		sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sk);
	return events;
}

static __poll_t kdtls_poll_delegated(struct kdtls_sock *dsk)
{
	if (!kdtls_is_connected(dsk))
		return kdtls_agent_server_poll(dsk);
	return kdtls_sk_failure(dsk) ? kdtls_poll_connection(dsk, false) : 0;
}

static __poll_t kdtls_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	struct kdtls_sock *dsk = kdtls_sk(sock->sk);
	bool blocking = file && !(file->f_flags & O_NONBLOCK);

	if (kdtls_is_cleartext(dsk))
		return datagram_poll(file, sock, wait);
	sock_poll_wait(file, sock, wait);
	if (unlikely(kdtls_is_delegated(dsk)))
		return kdtls_poll_delegated(dsk);
	if (READ_ONCE(dsk->state) == DTLS_STATE_LISTENING)
		return (READ_ONCE(dsk->listener.count) ? EPOLLIN | EPOLLRDNORM : 0) |
		       (kdtls_validation_has_hello(dsk) ? EPOLLPRI : 0);
	if (READ_ONCE(dsk->state) == DTLS_STATE_UNCONNECTED &&
	    kdtls_test_flag(dsk, KDTLS_WAS_LISTENING))
		return EPOLLOUT | EPOLLWRNORM | EPOLLHUP;
	return kdtls_poll_connection(dsk, blocking && poll_requested_events(wait) &
							      (EPOLLIN | EPOLLRDNORM));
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
	return put_user(cmd == SIOCINQ ? kdtls_ioctl_inq(kdtls_sk(sk)) : sk_wmem_alloc_get(sk),
			result);
}

#ifdef CONFIG_COMPAT
/* The routing ioctls of 32-bit programs. IPv4's function is not exported. */
static int kdtls_compat_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg)
{
	return sock->sk->sk_family == AF_INET ? inet_dgram_ops.compat_ioctl(sock, cmd, arg) :
						inet6_compat_ioctl(sock, cmd, arg);
}

#define KDTLS_COMPAT_IOCTL_OP .compat_ioctl = kdtls_compat_ioctl,
#else
#define KDTLS_COMPAT_IOCTL_OP
#endif

static void kdtls_shutdown_write(struct kdtls_sock *dsk)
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
			kdtls_agent_request_cancel(dsk, &unaccepted);
			kdtls_backlog_stop(dsk);
		}
	} else if (kdtls_is_delegated(dsk)) {
		kdtls_agent_request_cancel(dsk, &unaccepted);
		kdtls_sk_fail(dsk, ECONNRESET);
	} else {
		if (how != SHUT_WR)
			set_bit(KDTLS_SHUT_RD, &dsk->flags);
		if (how != SHUT_RD)
			kdtls_shutdown_write(dsk);
		sk->sk_state_change(sk);
	}
	release_sock(sk);
	kdtls_agent_server_close_all(&unaccepted);
	return err;
}

static bool kdtls_linger_is_done(struct kdtls_sock *dsk)
{
	bool resending = kdtls_test_flag(dsk, KDTLS_IN_FLIGHT) &&
			 !kdtls_test_flag(dsk, KDTLS_SHUT_WR);

	if (kdtls_sk_failure(dsk))
		return true;
	return !READ_ONCE(dsk->paths.check) &&
	       (kdtls_test_flag(dsk, KDTLS_PEER_CLOSED) ||
		(kdtls_test_flag(dsk, KDTLS_CONFIRMED) && !resending));
}

static void kdtls_sk_close(struct sock *sk, long linger)
{
	struct kdtls_sock *dsk = kdtls_sk(sk);

	kdtls_notifier_unregister(dsk);
	kdtls_agent_request_destroy(dsk);
	kdtls_device_detach_sock(dsk);
	/* Linger before close_notify, after which the peer would ignore a retransmitted ticket. */
	if (linger && kdtls_is_established(dsk)) {
		kdtls_tx_lock(dsk);
		kdtls_tx_flush(dsk);
		kdtls_tx_unlock(dsk);
		kdtls_sk_wait(dsk, kdtls_linger_is_done, linger, jiffies);
	}
	kdtls_shutdown_write(dsk);
	sk_common_release(sk);
}

static void kdtls_sk_stop_workers(struct kdtls_sock *dsk)
{
	int pass;

	spin_lock_bh(&dsk->inet.sk.sk_receive_queue.lock);
	set_bit(KDTLS_RELEASING, &dsk->flags);
	kdtls_idle_timer_remove(dsk);
	kdtls_verdict_release(dsk);
	spin_unlock_bh(&dsk->inet.sk.sk_receive_queue.lock);

	/* A direct receive may queue a worker too. None begins now, since no packet is queued. */
	kdtls_direct_set_lent(&dsk->rx.direct, false);

	/* A worker that started before the flag was set may queue another, so cancel twice. */
	for (pass = 0; pass < 2; pass++) {
		cancel_delayed_work_sync(&dsk->rx.work);
		timer_delete_sync(&dsk->tx.timer);
		cancel_work_sync(&dsk->tx.work);
	}
}

static void kdtls_sk_destroy(struct sock *sk)
{
	struct kdtls_sock *dsk = kdtls_sk(sk);

	if (dsk->id) {
		xa_erase(&dsk->net->sockets, dsk->id);
		atomic_dec(&dsk->net->socket_count);
		sock_prot_inuse_add(sock_net(sk), sk->sk_prot_creator, -1);
	}

	lock_sock(sk);
	if (dsk->state == DTLS_STATE_LISTENING)
		kdtls_backlog_stop(dsk);
	else if (kdtls_is_cleartext(dsk))
		kdtls_reuseport_leave(dsk);
	/* Stop them first, since a worker that follows the peer would rehash the socket. */
	kdtls_sk_stop_workers(dsk);
	if (dsk->port)
		kdtls_addr_unhash(dsk);
	/* While it was in the table, another socket could supersede it and queue this worker. */
	cancel_delayed_work_sync(&dsk->rx.work);
	kfree(dsk->listener.validation);
	kvfree(dsk->facts);

	/* Plain mutex_unlock(), so that pending events are not handled. */
	kdtls_rx_lock(dsk);
	mutex_lock(&dsk->tx.lock);
	kdtls_rx_purge(dsk);
	kdtls_control_purge(dsk);
	kdtls_cids_purge(dsk);
	kfree(dsk->paths.declined);
	mutex_unlock(&dsk->tx.lock);
	mutex_unlock(&dsk->rx.lock);

	if (dsk->port)
		kdtls_sk_put_port(sk);
	skb_queue_purge(&sk->sk_error_queue);
	sk_dst_reset(sk);
	release_sock(sk);
	kdtls_pool_put(dsk->pool);
}

/* The socket is in none of the IP layer's hash tables, but sk_common_release() calls this. */
static void kdtls_sk_unhash(struct sock *sk)
{
}

KDTLS_DEFINE_ACCEPT_OP(kdtls_inet_accept);

/* clang-format off */
#define KDTLS_PROTO(proto_name, size) {			\
	.name = proto_name,				\
	.owner = THIS_MODULE,				\
	.obj_size = size,				\
	.init = kdtls_sk_init,			\
	.close = kdtls_sk_close,				\
	.destroy = kdtls_sk_destroy,			\
	.unhash = kdtls_sk_unhash,				\
	.get_port = kdtls_sk_get_port,			\
	.put_port = kdtls_sk_put_port,			\
	KDTLS_SOCKMAP_PROTO_OP				\
	KDTLS_PINFO_OFFSET				\
}

static struct proto proto_v4 = KDTLS_PROTO("DTLS", offsetof(struct kdtls_sock, inet6));
static struct proto proto_v6 = KDTLS_PROTO("DTLSv6", sizeof(struct kdtls_sock));

#define KDTLS_SHARED_OPS			\
	.owner = THIS_MODULE,			\
	.connect = kdtls_connect,		\
	.getname = kdtls_getname,		\
	.listen = kdtls_inet_listen,			\
	.accept = kdtls_inet_accept_op,		\
	.shutdown = kdtls_shutdown,		\
	.poll = kdtls_poll,			\
	.ioctl = kdtls_ioctl,			\
	KDTLS_COMPAT_IOCTL_OP			\
	.gettstamp = sock_gettstamp,		\
	.setsockopt = kdtls_setsockopt,		\
	.getsockopt = kdtls_getsockopt,		\
	.sendmsg = kdtls_sendmsg,		\
	.recvmsg = kdtls_recvmsg,		\
	.socketpair = sock_no_socketpair,	\
	.mmap = sock_no_mmap,			\
	KDTLS_SOCKMAP_OP			\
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
	kdtls_sockmap_init(&proto_v4, &proto_v6);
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
