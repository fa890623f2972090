/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_SOCKET_SOCKOPT_H
#define _KDTLS_SOCKET_SOCKOPT_H

#include <linux/net.h>

int kdtls_setsockopt(struct socket *sock, int level, int name, sockptr_t value, unsigned int len);
int kdtls_getsockopt(struct socket *sock, int level, int name, char __user *value, int __user *len);

#endif /* _KDTLS_SOCKET_SOCKOPT_H */
