// SPDX-License-Identifier: GPL-2.0-only
/*
 * A cgroup's BPF programs for addresses, which run where UDP runs them. They may rewrite @addr,
 * and take the socket's lock, so the caller must hold none of the socket's locks. A malformed
 * address is shown to no program, and is left for the caller to refuse.
 */
#include "compat/cgroup.h"
#include "socket/cgroup.h"

#ifdef CONFIG_CGROUP_BPF

static bool kdtls_cgroup_is_v4(const struct sockaddr_in *addr, int len)
{
	return len >= (int)sizeof(*addr) && addr->sin_family == AF_INET;
}

static bool kdtls_cgroup_is_v6(const struct sock *sk, const struct sockaddr_in6 *addr, int len)
{
	return len >= SIN6_LEN_RFC2133 && addr->sin6_family == AF_INET6 &&
	       sk->sk_family == AF_INET6;
}

int kdtls_cgroup_connect(struct sock *sk, void *addr, int len)
{
	if (kdtls_cgroup_is_v4(addr, len))
		return kdtls_cgroup_run(sk, addr, len, CGROUP_INET4_CONNECT, NULL);
	if (kdtls_cgroup_is_v6(sk, addr, len))
		return kdtls_cgroup_run(sk, addr, len, CGROUP_INET6_CONNECT, NULL);
	return 0;
}

static int kdtls_cgroup_sendmsg_mapped(struct sock *sk, struct sockaddr_in6 *addr,
				       struct in6_addr *source)
{
	struct sockaddr_in v4 = { .sin_family = AF_INET,
				  .sin_port = addr->sin6_port,
				  .sin_addr.s_addr = addr->sin6_addr.s6_addr32[3] };
	int err = kdtls_cgroup_run(sk, &v4, sizeof(v4), CGROUP_UDP4_SENDMSG, source);

	addr->sin6_port = v4.sin_port;
	addr->sin6_addr.s6_addr32[3] = v4.sin_addr.s_addr;
	return err;
}

/* As in UDP, a program cannot turn it into an IPv4 address, which IPv4's programs have not seen. */
static int kdtls_cgroup_sendmsg_v6(struct sock *sk, struct sockaddr_in6 *addr, int len,
				   struct in6_addr *source)
{
	int err = kdtls_cgroup_run(sk, addr, len, CGROUP_UDP6_SENDMSG, source);

	return !err && ipv6_addr_v4mapped(&addr->sin6_addr) ? -EOPNOTSUPP : err;
}

int kdtls_cgroup_sendmsg(struct sock *sk, void *addr, int len)
{
	struct in6_addr source = {};
	struct sockaddr_in6 *v6 = addr;
	int err;

	if (kdtls_cgroup_is_v4(addr, len))
		err = kdtls_cgroup_run(sk, addr, len, CGROUP_UDP4_SENDMSG, &source);
	else if (!kdtls_cgroup_is_v6(sk, addr, len))
		return 0;
	else if (ipv6_addr_v4mapped(&v6->sin6_addr))
		err = kdtls_cgroup_sendmsg_mapped(sk, v6, &source);
	else
		err = kdtls_cgroup_sendmsg_v6(sk, v6, len, &source);
	/* From another address, the peer would take a record for a move, or drop it. */
	return !err && !ipv6_addr_any(&source) ? -EOPNOTSUPP : err;
}

void kdtls_cgroup_recvmsg(struct sock *sk, void *addr, int len)
{
	if (kdtls_cgroup_is_v4(addr, len))
		kdtls_cgroup_run(sk, addr, len, CGROUP_UDP4_RECVMSG, NULL);
	else if (kdtls_cgroup_is_v6(sk, addr, len))
		kdtls_cgroup_run(sk, addr, len, CGROUP_UDP6_RECVMSG, NULL);
}

void kdtls_cgroup_getname(struct sock *sk, void *addr, int len, bool peer)
{
	bool is_v4 = kdtls_cgroup_is_v4(addr, len), is_v6 = kdtls_cgroup_is_v6(sk, addr, len);

	if (is_v4 && peer)
		kdtls_cgroup_run(sk, addr, len, CGROUP_INET4_GETPEERNAME, NULL);
	else if (is_v4)
		kdtls_cgroup_run(sk, addr, len, CGROUP_INET4_GETSOCKNAME, NULL);
	else if (is_v6 && peer)
		kdtls_cgroup_run(sk, addr, len, CGROUP_INET6_GETPEERNAME, NULL);
	else if (is_v6)
		kdtls_cgroup_run(sk, addr, len, CGROUP_INET6_GETSOCKNAME, NULL);
}

#endif /* CONFIG_CGROUP_BPF */
