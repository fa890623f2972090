/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_UDP_DEMUX_H
#define _KDTLS_UDP_DEMUX_H

#include "udp/types.h"

void kdtls_demux_skb(struct sock *udp, struct kdtls_port *port, struct sk_buff *skb);

#endif /* _KDTLS_UDP_DEMUX_H */
