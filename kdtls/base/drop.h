/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_BASE_DROP_H
#define _KDTLS_BASE_DROP_H

#include "sock.h"

void kdtls_drop_count_net(struct kdtls_net *knet, enum dtls_stat reason, unsigned int bytes);
void kdtls_drop_count(struct kdtls_sock *dsk, enum dtls_stat reason, unsigned int bytes);
void kdtls_drop_skb(struct kdtls_sock *dsk, enum dtls_stat reason, struct sk_buff *skb);

#endif /* _KDTLS_BASE_DROP_H */
