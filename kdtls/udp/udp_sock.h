/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_UDP_UDP_SOCK_H
#define _KDTLS_UDP_UDP_SOCK_H

#include "base/flow.h"
#include "udp/types.h"

int kdtls_udp_sock_set_device(struct kdtls_udp_sock *usk, int ifindex);
void kdtls_udp_sock_set_reuse(struct kdtls_udp_sock *usk, bool reuse);
void kdtls_udp_disconnect(struct kdtls_udp_sock *usk);
void kdtls_udp_connect(struct kdtls_udp_sock *usk, const struct kdtls_flow *flow);
void kdtls_udp_sock_destroy(struct kdtls_udp_sock *usk);
#define KDTLS_UDP_RCVBUF SZ_16M
#define KDTLS_UNBOUND (-1)

struct kdtls_udp_sock *kdtls_udp_sock_create(struct kdtls_port *port, const struct sock *sk,
					     int number);
void kdtls_udp_sock_drain_predecessor(struct kdtls_udp_sock *usk);

#endif /* _KDTLS_UDP_UDP_SOCK_H */
