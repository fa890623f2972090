// SPDX-License-Identifier: GPL-2.0-only
/* setsockopt() and getsockopt(): choosing the layer that owns an option. */
#include <net/ip.h>
#include <net/sock_reuseport.h>

#include "agent/options.h"
#include "agent/settings.h"
#include "base/optval.h"
#include "conn/cleartext.h"
#include "conn/facts.h"
#include "conn/keys.h"
#include "conn/migrate.h"
#include "conn/options.h"
#include "listen/validate.h"
#include "sock.h"
#include "socket/adopt.h"
#include "socket/sockopt.h"
#include "udp/port.h"

/* Only the options that take effect on this socket; the others would be accepted and ignored. */
static bool kdtls_ip_option_is_supported(const struct sock *sk, int level, int name)
{
	static const u8 ip[] = {
		IP_TOS,	    IP_TTL,	IP_MTU,	    IP_MTU_DISCOVER, IP_RECVERR,
		IP_RECVTOS, IP_RECVTTL, IP_PKTINFO, IP_FREEBIND,     IP_BIND_ADDRESS_NO_PORT,
	};
	static const u8 ipv6[] = {
		IPV6_V6ONLY,	   IPV6_TCLASS,	  IPV6_UNICAST_HOPS, IPV6_MTU,
		IPV6_MTU_DISCOVER, IPV6_DONTFRAG, IPV6_RECVERR,	     IPV6_RECVTCLASS,
		IPV6_RECVHOPLIMIT, IPV6_FREEBIND, IPV6_RECVPKTINFO,
	};

	if (name != (u8)name)
		return false;
	if (level == SOL_IP)
		return memchr(ip, name, sizeof(ip));
	return level == SOL_IPV6 && sk->sk_family == AF_INET6 && memchr(ipv6, name, sizeof(ipv6));
}

/* Reads a device's name as sock_setbindtodevice() does. An empty one gives the index 0. */
static int kdtls_sockopt_find_device(struct net *net, int *ifindex, sockptr_t value,
				     unsigned int len)
{
	char name[IFNAMSIZ] = "";
	struct net_device *dev;

	if (copy_from_sockptr(name, value, min_t(size_t, len, sizeof(name) - 1)))
		return -EFAULT;
	rcu_read_lock();
	dev = dev_get_by_name_rcu(net, name);
	*ifindex = dev ? dev->ifindex : 0;
	rcu_read_unlock();
	return *name && !dev ? -ENODEV : 0;
}

static int kdtls_sockopt_set_device(struct sock *sk, int name, sockptr_t value, unsigned int len)
{
	int ifindex, err;

	err = name == SO_BINDTODEVICE ?
		      kdtls_sockopt_find_device(sock_net(sk), &ifindex, value, len) :
		      kdtls_optval_copy_int(&ifindex, value, len);
	if (err)
		return err;
	if (ifindex < 0)
		return -EINVAL;

	lock_sock(sk);
	err = kdtls_port_check_device(kdtls_sk(sk), ifindex);
	if (!err)
		err = sock_bindtoindex(sk, ifindex, false);
	release_sock(sk);
	return err;
}

/*
 * A port's sockets are in no group of UDP's, so no program could choose among them. And a record
 * does not keep its packet's hardware timestamp.
 */
static int kdtls_sockopt_set_socket(struct socket *sock, int name, sockptr_t value,
				    unsigned int len)
{
	int flags;

	if (name == SO_BINDTODEVICE || name == SO_BINDTOIFINDEX)
		return kdtls_sockopt_set_device(sock->sk, name, value, len);
	if (name == SO_ATTACH_REUSEPORT_CBPF || name == SO_ATTACH_REUSEPORT_EBPF)
		return -EOPNOTSUPP;
	if ((name == SO_TIMESTAMPING_OLD || name == SO_TIMESTAMPING_NEW) &&
	    !kdtls_optval_copy_int(&flags, value, len) && (flags & SOF_TIMESTAMPING_RX_HARDWARE))
		return -EOPNOTSUPP;
	return sock_setsockopt(sock, SOL_SOCKET, name, value, len);
}

/* Linux 6.1 lets no protocol refuse those options, so the calls that would ignore them fail. */
int kdtls_sockopt_check_listener(const struct sock *sk)
{
	const struct sock_reuseport *group;
	bool has_program;

	rcu_read_lock();
	group = rcu_dereference(sk->sk_reuseport_cb);
	has_program = group && rcu_access_pointer(group->prog);
	rcu_read_unlock();
	return has_program ? -EOPNOTSUPP : 0;
}

/* These name another socket, whose lock must not nest in this one's. */
static int kdtls_sockopt_set_port(struct kdtls_sock *dsk, int name, sockptr_t value,
				  unsigned int len)
{
	bool share = name == DTLS_SHARE_PORT;
	struct kdtls_binding binding;
	int fd, err;

	err = kdtls_optval_copy_struct(&fd, sizeof(fd), value, len);
	if (!err)
		err = kdtls_port_borrow(dsk, fd, share, &binding);
	if (err)
		return err;

	lock_sock(&dsk->inet.sk);
	err = share ? kdtls_cleartext_share_port(dsk, &binding) :
		      kdtls_migrate_local(dsk, &binding);
	release_sock(&dsk->inet.sk);
	kdtls_port_put(binding.port, NULL);
	return err;
}

/*
 * The owner may set facts only once it has installed both keys. The socket can then no longer go
 * to the agent, so the agent's facts are never mixed with the owner's.
 */
static int kdtls_sockopt_set_fact(struct kdtls_sock *dsk, int name, sockptr_t value,
				  unsigned int len)
{
	int err = kdtls_is_delegated(dsk) ? -EPERM : kdtls_conn_check_keyed(dsk);

	if (!err)
		return kdtls_fact_set(dsk, name, value, len);
	return kdtls_is_agent_setting(name) ? kdtls_agent_settings_set(dsk, name, value, len) : err;
}

static int kdtls_sockopt_set_locked(struct kdtls_sock *dsk, int name, sockptr_t value,
				    unsigned int len)
{
	int enabled;

	if (kdtls_is_fact_option(name))
		return kdtls_sockopt_set_fact(dsk, name, value, len);
	if (kdtls_is_agent_setting(name))
		return kdtls_agent_settings_set(dsk, name, value, len);
	if (kdtls_is_delegated(dsk) &&
	    (kdtls_is_handshake_option(name) || name == DTLS_LISTEN_VALIDATE))
		return -EPERM;
	if (name == DTLS_LISTEN_VALIDATE)
		return kdtls_optval_copy_int(&enabled, value, len) ?:
			       kdtls_validation_set(dsk, enabled);
	return kdtls_option_set(dsk, name, value, len);
}

int kdtls_setsockopt(struct socket *sock, int level, int name, sockptr_t value, unsigned int len)
{
	struct sock *sk = sock->sk;
	int err;

	if (level == SOL_SOCKET)
		return kdtls_sockopt_set_socket(sock, name, value, len);
	if (level == SOL_DTLS && (name == DTLS_SHARE_PORT || name == DTLS_MOVE_LOCAL))
		return kdtls_sockopt_set_port(kdtls_sk(sk), name, value, len);
	if (level == SOL_DTLS && name == DTLS_ADOPT)
		return kdtls_sockopt_adopt(kdtls_sk(sk), value, len);
	if (level == SOL_DTLS) {
		lock_sock(sk);
		err = kdtls_sockopt_set_locked(kdtls_sk(sk), name, value, len);
		release_sock(sk);
		return err;
	}

	if (!kdtls_ip_option_is_supported(sk, level, name) ||
	    (level == SOL_IPV6 && name == IPV6_MTU))
		return -ENOPROTOOPT;
	if (level == SOL_IP)
		return ip_setsockopt(sk, level, name, value, len);
	return ipv6_setsockopt(sk, level, name, value, len);
}

int kdtls_getsockopt(struct socket *sock, int level, int name, char __user *value, int __user *len)
{
	struct sock *sk = sock->sk;

	if (level == SOL_DTLS)
		return kdtls_sockopt_get_user(kdtls_sk(sk), name, value, len);
	if (!kdtls_ip_option_is_supported(sk, level, name))
		return -ENOPROTOOPT;

	if (name == (level == SOL_IP ? IP_MTU : IPV6_MTU))
		kdtls_option_get_max_payload(kdtls_sk(sk));
	if (level == SOL_IP)
		return ip_getsockopt(sk, level, name, value, len);
	return ipv6_getsockopt(sk, level, name, value, len);
}
