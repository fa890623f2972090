/* SPDX-License-Identifier: GPL-2.0-only */
/* Wrappers for the socket interfaces that differ between kernels. */
#ifndef _KDTLS_COMPAT_COMPAT_H
#define _KDTLS_COMPAT_COMPAT_H

#include <net/inet_sock.h>
#include <net/ipv6.h>
#include <net/sock.h>
#include <net/inet_common.h>

#include "probed.h"

#if !defined(KDTLS_HAVE_SANE_HEADERS) || defined(KDTLS_HAVE_NONSENSE)
#error "The compile probes do not work with this kernel's headers; see *.probe.log"
#endif

/* Spares a large array on the stack from CONFIG_INIT_STACK_ALL_ZERO. */
#if __has_attribute(__uninitialized__)
#define __kdtls_uninitialized __attribute__((__uninitialized__))
#else
#define __kdtls_uninitialized
#endif

#ifndef KDTLS_HAVE_SOCKADDR_UNSIZED
#define sockaddr_unsized sockaddr
#endif

#ifndef KDTLS_HAVE_WQ_PERCPU
#define WQ_PERCPU 0
#endif

#ifndef KDTLS_HAVE_TIMER_DELETE
#define timer_delete_sync del_timer_sync
#endif

static inline int kdtls_recv_error(struct sock *sk, struct msghdr *msg, int len)
{
#ifdef KDTLS_HAVE_RECV_ERROR_ADDR_LEN
	return inet_recv_error(sk, msg, len, &msg->msg_namelen);
#else
	return inet_recv_error(sk, msg, len);
#endif
}

/* Defines fn_op(), the accept operation that calls fn(sock, new_sock, flags, kern). */
#ifdef KDTLS_HAVE_ACCEPT_ARG
#define KDTLS_DEFINE_ACCEPT_OP(fn)                                       \
	static int fn##_op(struct socket *sock, struct socket *new_sock, \
			   struct proto_accept_arg *arg)                 \
	{                                                                \
		return fn(sock, new_sock, arg->flags, arg->kern);        \
	}
#else
#define KDTLS_DEFINE_ACCEPT_OP(fn)                                                             \
	static int fn##_op(struct socket *sock, struct socket *new_sock, int flags, bool kern) \
	{                                                                                      \
		return fn(sock, new_sock, flags, kern);                                        \
	}
#endif

/* Initializers for the members that only some kernels have */
#ifdef KDTLS_HAVE_PINFO_OFFSET
#define KDTLS_PINFO_OFFSET .ipv6_pinfo_offset = offsetof(struct kdtls_sock, inet6),
#else
#define KDTLS_PINFO_OFFSET
#endif

#ifdef KDTLS_HAVE_SPLICE_EOF
#define KDTLS_SPLICE_EOF_OP .splice_eof = kdtls_splice_eof,
#else
#define KDTLS_SPLICE_EOF_OP
#endif

/* sendpage can put a user-writable page into an skb without flagging it as shared. */
#ifdef KDTLS_HAVE_SENDPAGE
#define KDTLS_MARKS_SHARED_PAGES false
#else
#define KDTLS_MARKS_SHARED_PAGES true
#endif

/* Spliced data always reaches sendmsg, marked with KDTLS_MSG_SPLICED. */
#ifdef KDTLS_HAVE_SENDPAGE
#define KDTLS_MSG_SPLICED MSG_SENDPAGE_NOPOLICY
#define KDTLS_SENDPAGE_OP .sendpage = kdtls_sendpage,

static inline ssize_t kdtls_sendpage(struct socket *sock, struct page *page, int offset,
				     size_t size, int flags)
{
	struct bio_vec vec = { .bv_page = page, .bv_offset = offset, .bv_len = size };
	struct msghdr msg = { .msg_flags = flags | KDTLS_MSG_SPLICED };

	if (flags & MSG_SENDPAGE_NOTLAST)
		msg.msg_flags |= MSG_MORE;
	iov_iter_bvec(&msg.msg_iter, WRITE, &vec, 1, size);
	return sock->ops->sendmsg(sock, &msg, size);
}

/* User space can set this flag too, but cannot pass a bvec iterator. */
static inline bool kdtls_msg_is_spliced(const struct msghdr *msg)
{
	return (msg->msg_flags & KDTLS_MSG_SPLICED) && iov_iter_is_bvec(&msg->msg_iter);
}
#else
#define KDTLS_SENDPAGE_OP

static inline bool kdtls_msg_is_spliced(const struct msghdr *msg)
{
	return msg->msg_flags & MSG_SPLICE_PAGES;
}
#endif

/* Without this flag the socket layer takes SOL_SOCKET options, and the protocol has no say. */
static inline void kdtls_sock_claim_options(struct socket *sock)
{
#ifdef KDTLS_HAVE_CUSTOM_SOCKOPT
	set_bit(SOCK_CUSTOM_SOCKOPT, &sock->flags);
#endif
}

#ifdef KDTLS_HAVE_SOCKCM_PRIORITY
#define KDTLS_RCVPRIORITY_FLAG BIT(SOCK_RCVPRIORITY)
#else
#define KDTLS_RCVPRIORITY_FLAG 0
#endif

static inline u32 kdtls_sockcm_priority(const struct sockcm_cookie *cookie, u32 otherwise)
{
#ifdef KDTLS_HAVE_SOCKCM_PRIORITY
	return cookie->priority;
#else
	return otherwise;
#endif
}

static inline void kdtls_skb_request_timestamps(struct sk_buff *skb,
						const struct sockcm_cookie *cookie)
{
#ifdef KDTLS_HAVE_SOCKCM_TIMESTAMP
	skb_setup_tx_timestamp(skb, cookie);
#else
	skb_setup_tx_timestamp(skb, cookie->tsflags);
#endif
}

static inline void kdtls_skb_set_txtime(struct sk_buff *skb, ktime_t time)
{
#ifdef KDTLS_HAVE_DELIVERY_CLOCKID
	skb_set_delivery_type_by_clockid(skb, time, skb->sk->sk_clockid);
#else
	skb->tstamp = time;
#endif
}

#ifdef KDTLS_HAVE_INET_FLAGS
#define kdtls_inet_cmsg_flags(sk) inet_cmsg_flags(inet_sk(sk))
#define kdtls_inet_recverr(sk) inet_test_bit(RECVERR, sk)

static inline void kdtls_inet_copy_flags(struct sock *to, const struct sock *from)
{
	inet_sk(to)->inet_flags = READ_ONCE(inet_sk(from)->inet_flags);
}
#else
#define kdtls_inet_cmsg_flags(sk) (inet_sk(sk)->cmsg_flags)
#define kdtls_inet_recverr(sk) (inet_sk(sk)->recverr)

static inline void kdtls_inet_copy_flags(struct sock *to, const struct sock *from)
{
	inet_sk(to)->cmsg_flags = inet_sk(from)->cmsg_flags;
	inet_sk(to)->recverr = inet_sk(from)->recverr;
	inet_sk(to)->freebind = inet_sk(from)->freebind;
	inet_sk(to)->bind_address_no_port = inet_sk(from)->bind_address_no_port;
}
#endif

#ifdef KDTLS_HAVE_INET6_FLAGS
#define kdtls_inet6_recverr(sk) inet6_test_bit(RECVERR6, sk)
#define kdtls_inet6_dontfrag(sk) inet6_test_bit(DONTFRAG, sk)
#else
#define kdtls_inet6_recverr(sk) (inet6_sk(sk)->recverr)
#define kdtls_inet6_dontfrag(sk) (inet6_sk(sk)->dontfrag)
#endif

#endif /* _KDTLS_COMPAT_COMPAT_H */
