/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_CONN_CLEARTEXT_H
#define _KDTLS_CONN_CLEARTEXT_H

#include "sock.h"

int kdtls_cleartext_share_port(struct kdtls_sock *dsk, struct kdtls_binding *binding);
int kdtls_cleartext_recvmsg(struct kdtls_sock *dsk, struct msghdr *msg, int flags);
int kdtls_cleartext_next_len(struct kdtls_sock *dsk);
int kdtls_cleartext_sendmsg(struct kdtls_sock *dsk, struct msghdr *msg);

#endif /* _KDTLS_CONN_CLEARTEXT_H */
