/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_UDP_HOLD_H
#define _KDTLS_UDP_HOLD_H

#include "sock.h"

struct sk_buff *kdtls_hold_copy(struct kdtls_sock *dsk, struct sk_buff *skb);
void kdtls_hold_skb(struct kdtls_sock *dsk, const struct kdtls_route *route, struct sk_buff *skb);
void kdtls_hold_release(struct kdtls_sock *dsk, struct kdtls_path_check *check);

#endif /* _KDTLS_UDP_HOLD_H */
