/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_SOCKET_IO_H
#define _KDTLS_SOCKET_IO_H

#include "sock.h"

int kdtls_sendmsg(struct socket *sock, struct msghdr *msg, size_t len);
int kdtls_recvmsg(struct socket *sock, struct msghdr *msg, size_t len, int flags);
int kdtls_ioctl_inq(struct kdtls_sock *dsk);

/* sk_protocol is not enough: the agent's handles and raw sockets can have the same number. */
static inline bool kdtls_is_socket(const struct socket *sock)
{
	return READ_ONCE(sock->ops)->sendmsg == kdtls_sendmsg;
}

#endif /* _KDTLS_SOCKET_IO_H */
