/* SPDX-License-Identifier: GPL-2.0-only */
/* DTLS_SHARE_PORT: a socket for the datagrams of a port that are not DTLS. */
#ifndef _KDTLS_CLEARTEXT_H
#define _KDTLS_CLEARTEXT_H

#include <linux/skbuff.h>

struct kdtls_binding;
struct kdtls_sock;

int kdtls_share_port(struct kdtls_sock *dsk, struct kdtls_binding *binding);
void kdtls_cleartext_enqueue(struct kdtls_sock *dsk, struct sk_buff *skb);
int kdtls_cleartext_recvmsg(struct kdtls_sock *dsk, struct msghdr *msg, int flags);
int kdtls_cleartext_sendmsg(struct kdtls_sock *dsk, struct msghdr *msg);
int kdtls_cleartext_next_len(struct kdtls_sock *dsk);

#endif /* _KDTLS_CLEARTEXT_H */
