/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_LISTEN_VALIDATE_H
#define _KDTLS_LISTEN_VALIDATE_H

#include "sock.h"

bool kdtls_validation_has_hello(const struct kdtls_sock *dsk);
void kdtls_validation_purge(struct kdtls_sock *dsk);
int kdtls_validation_set(struct kdtls_sock *dsk, int enabled);
void kdtls_validation_enqueue(struct kdtls_sock *dsk, struct sk_buff *skb);
int kdtls_validation_recvmsg(struct kdtls_sock *dsk, struct msghdr *msg, int flags);
int kdtls_validation_sendmsg(struct kdtls_sock *dsk, struct msghdr *msg, bool by_agent);

#endif /* _KDTLS_LISTEN_VALIDATE_H */
