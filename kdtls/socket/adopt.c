// SPDX-License-Identifier: GPL-2.0-only
/* The DTLS_ADOPT option: checking its value, and finding and locking the UDP socket. */
#include <linux/file.h>

#include "base/optval.h"
#include "compat/internals.h"
#include "conn/adopt.h"
#include "listen/child.h"
#include "socket/adopt.h"
#include "udp/takeover.h"

/* Whether only the fields from @first to @last are set, beside the step. */
#define USES_ONLY(desc, first, last)                                    \
	kdtls_adopt_uses_only(desc, offsetof(struct dtls_adopt, first), \
			      offsetofend(struct dtls_adopt, last))

static bool kdtls_adopt_uses_only(const struct dtls_adopt *desc, size_t start, size_t end)
{
	const u8 *bytes = (const u8 *)desc;

	return !desc->reserved &&
	       !memchr_inv(bytes + sizeof(desc->step), 0, start - sizeof(desc->step)) &&
	       !memchr_inv(bytes + end, 0, sizeof(*desc) - end);
}

/* The options that decide where and how packets go, since the flow must stay as it is. */
static void kdtls_adopt_inherit(struct sock *sk, const struct sock *old)
{
	kdtls_child_inherit_sockopts(sk, old);
	atomic_set(&sk->sk_tskey, atomic_read(&old->sk_tskey));
	inet_sk(sk)->tos = READ_ONCE(inet_sk(old)->tos);
	inet_sk(sk)->uc_ttl = READ_ONCE(inet_sk(old)->uc_ttl);
	inet_sk(sk)->pmtudisc = READ_ONCE(inet_sk(old)->pmtudisc);
	if (sk->sk_family == AF_INET6) {
		inet6_sk(sk)->tclass = inet6_sk(old)->tclass;
		inet6_sk(sk)->hop_limit = inet6_sk(old)->hop_limit;
		inet6_sk(sk)->pmtudisc = inet6_sk(old)->pmtudisc;
	}
}

static int kdtls_adopt_udp(struct kdtls_sock *dsk, struct sock *old, const struct dtls_adopt *desc)
{
	int err;

	if (dsk->state != DTLS_STATE_UNCONNECTED)
		return -EISCONN;
	if (kdtls_test_flag(dsk, KDTLS_ADOPTING))
		return -ECONNABORTED;
	/* Its own address or the agent's settings would be ignored. */
	if (dsk->port || dsk->request)
		return -EINVAL;
	if (old->sk_type != SOCK_DGRAM || old->sk_protocol != IPPROTO_UDP ||
	    (old->sk_family != AF_INET && old->sk_family != AF_INET6))
		return -EPROTOTYPE;

	/* Held to the end, so that another adoption or a connect() comes before or after. */
	err = kdtls_lock_sock_killable(old);
	if (err)
		return err;
	err = kdtls_takeover_check(dsk, old);
	if (!err) {
		/* Some options need privilege. With this flag, it can never get another port. */
		set_bit(KDTLS_ADOPTING, &dsk->flags);
		kdtls_adopt_inherit(&dsk->inet.sk, old);
		err = kdtls_adopt_begin(dsk, old, desc);
	}
	release_sock(old);
	return err;
}

static int kdtls_adopt_fd(struct kdtls_sock *dsk, const struct dtls_adopt *desc)
{
	int err;
	struct socket *sock = sockfd_lookup(desc->udp_fd, &err);

	if (!sock)
		return err;
	err = sock->sk ? kdtls_adopt_udp(dsk, sock->sk, desc) : -EPROTOTYPE;
	sockfd_put(sock);
	return err;
}

static int kdtls_adopt_step(struct kdtls_sock *dsk, const struct dtls_adopt *desc)
{
	switch (desc->step) {
	case DTLS_ADOPT_BEGIN:
		return USES_ONLY(desc, udp_fd, rx_key) ? kdtls_adopt_fd(dsk, desc) : -EINVAL;
	case DTLS_ADOPT_DATA:
		return USES_ONLY(desc, data, data_len) ? kdtls_adopt_data(dsk, desc) : -EINVAL;
	case DTLS_ADOPT_FINISH:
		return USES_ONLY(desc, alert, rx_missing) ? kdtls_adopt_finish(dsk, desc) : -EINVAL;
	default:
		return -EINVAL;
	}
}

int kdtls_sockopt_adopt(struct kdtls_sock *dsk, sockptr_t value, unsigned int len)
{
	struct dtls_adopt desc;
	int err = kdtls_optval_copy_struct(&desc, sizeof(desc), value, len);

	if (!err) {
		lock_sock(&dsk->inet.sk);
		err = kdtls_adopt_step(dsk, &desc);
		release_sock(&dsk->inet.sk);
	}
	memzero_explicit(&desc, sizeof(desc));
	return err;
}
