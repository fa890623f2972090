/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_UDP_ICMP_H
#define _KDTLS_UDP_ICMP_H

#include "udp/types.h"

void kdtls_icmp_error(struct kdtls_port *port, struct sk_buff *skb);

#endif /* _KDTLS_UDP_ICMP_H */
