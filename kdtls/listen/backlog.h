/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_LISTEN_BACKLOG_H
#define _KDTLS_LISTEN_BACKLOG_H

#include "sock.h"

unsigned int kdtls_backlog_budget(const struct kdtls_sock *dsk);
int kdtls_backlog_admit(struct kdtls_sock *dsk, const struct kdtls_flow *flow,
			const struct kdtls_hello_id *id, struct sk_buff *skb, bool proved);
void kdtls_backlog_stop(struct kdtls_sock *dsk);
int kdtls_backlog_accept(struct kdtls_sock *dsk, struct socket *new_sock, bool kern);

#endif /* _KDTLS_LISTEN_BACKLOG_H */
