/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_UDP_ICMP_H
#define _KDTLS_UDP_ICMP_H

#include "sock.h"

void kdtls_icmp_error(struct kdtls_port *port, struct sk_buff *skb);
int kdtls_icmp_too_big_here(struct kdtls_sock *dsk, const struct kdtls_route *route);

#endif /* _KDTLS_UDP_ICMP_H */
