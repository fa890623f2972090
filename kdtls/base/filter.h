/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_BASE_FILTER_H
#define _KDTLS_BASE_FILTER_H

#include "sock.h"

static inline bool kdtls_has_filter(const struct kdtls_sock *dsk)
{
	return rcu_access_pointer(dsk->inet.sk.sk_filter);
}

bool kdtls_filter_record(struct kdtls_sock *dsk, struct kdtls_record *record);
bool kdtls_filter_datagram(struct kdtls_sock *dsk, struct sk_buff *skb);

#endif /* _KDTLS_BASE_FILTER_H */
