/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_LISTEN_CHILD_H
#define _KDTLS_LISTEN_CHILD_H

#include "sock.h"

void kdtls_child_inherit_sockopts(struct sock *child, const struct sock *sk);
int kdtls_child_create(struct kdtls_sock *dsk, struct socket *sock, bool kern);

#endif /* _KDTLS_LISTEN_CHILD_H */
