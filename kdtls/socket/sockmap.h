/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_SOCKET_SOCKMAP_H
#define _KDTLS_SOCKET_SOCKMAP_H

#include "sock.h"

/* The macros are initializers for struct proto and struct proto_ops. */
#ifdef KDTLS_HAVE_SOCKMAP
#define KDTLS_SOCKMAP_PROTO_OP .psock_update_sk_prot = kdtls_sockmap_update_proto,
#define KDTLS_SOCKMAP_OP .read_skb = kdtls_sockmap_read_skb,

int kdtls_sockmap_update_proto(struct sock *sk, struct sk_psock *psock, bool restore);
int kdtls_sockmap_read_skb(struct sock *sk, skb_read_actor_t actor);
void kdtls_sockmap_init(const struct proto *v4, const struct proto *v6);
#else
#define KDTLS_SOCKMAP_PROTO_OP
#define KDTLS_SOCKMAP_OP

static inline void kdtls_sockmap_init(const struct proto *v4, const struct proto *v6)
{
}
#endif

#endif /* _KDTLS_SOCKET_SOCKMAP_H */
