/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_SOCKET_SOCKOPT_H
#define _KDTLS_SOCKET_SOCKOPT_H

#include <linux/net_tstamp.h>

#include "compat/compat.h"

int kdtls_setsockopt(struct socket *sock, int level, int name, sockptr_t value, unsigned int len);
int kdtls_getsockopt(struct socket *sock, int level, int name, char __user *value, int __user *len);
int kdtls_sockopt_check_listener(const struct sock *sk);

/* As kdtls_sockopt_check_listener(), for a receive. */
static inline int kdtls_sockopt_check_receiver(const struct sock *sk)
{
	if (__is_defined(KDTLS_HAVE_CUSTOM_SOCKOPT))
		return 0;
	return unlikely(READ_ONCE(sk->sk_tsflags) & SOF_TIMESTAMPING_RX_HARDWARE) ? -EOPNOTSUPP : 0;
}

#endif /* _KDTLS_SOCKET_SOCKOPT_H */
