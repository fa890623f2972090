/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_SOCKET_CONNECT_H
#define _KDTLS_SOCKET_CONNECT_H

#include <linux/net.h>

int kdtls_connect(struct socket *sock, struct sockaddr_unsized *addr, int addr_len, int flags);
int kdtls_getname(struct socket *sock, struct sockaddr *name, int peer);

#endif /* _KDTLS_SOCKET_CONNECT_H */
