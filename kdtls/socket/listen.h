/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_SOCKET_LISTEN_H
#define _KDTLS_SOCKET_LISTEN_H

#include <linux/net.h>

int kdtls_inet_listen(struct socket *sock, int backlog);
int kdtls_inet_accept(struct socket *sock, struct socket *new_sock, int flags, bool kern);

#endif /* _KDTLS_SOCKET_LISTEN_H */
