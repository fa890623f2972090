/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_SOCKET_CGROUP_H
#define _KDTLS_SOCKET_CGROUP_H

#include <net/sock.h>

#ifdef CONFIG_CGROUP_BPF
int kdtls_cgroup_connect(struct sock *sk, void *addr, int len);
int kdtls_cgroup_sendmsg(struct sock *sk, void *addr, int len);
void kdtls_cgroup_recvmsg(struct sock *sk, void *addr, int len);
void kdtls_cgroup_getname(struct sock *sk, void *addr, int len, bool peer);
#else
static inline int kdtls_cgroup_connect(struct sock *sk, void *addr, int len)
{
	return 0;
}

static inline int kdtls_cgroup_sendmsg(struct sock *sk, void *addr, int len)
{
	return 0;
}

static inline void kdtls_cgroup_recvmsg(struct sock *sk, void *addr, int len)
{
}

static inline void kdtls_cgroup_getname(struct sock *sk, void *addr, int len, bool peer)
{
}
#endif

#endif /* _KDTLS_SOCKET_CGROUP_H */
