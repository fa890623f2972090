/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_UDP_ADDRESS_H
#define _KDTLS_UDP_ADDRESS_H

#include "sock.h"

void kdtls_addr_set_port(struct kdtls_sock *dsk, u16 number);
int kdtls_sk_get_port(struct sock *sk, unsigned short number);
void kdtls_sk_put_port(struct sock *sk);
int kdtls_addr_autobind(struct kdtls_sock *dsk);
void kdtls_addr_set_local(struct kdtls_sock *dsk, const struct in6_addr *address);
void kdtls_addr_set(struct kdtls_sock *dsk, const struct kdtls_flow *flow);
void kdtls_addr_unhash(struct kdtls_sock *dsk);
void kdtls_addr_set_connected(struct kdtls_sock *dsk, const struct kdtls_flow *flow);
int kdtls_addr_read_peer(const struct sock *sk, const void *addr, int len, struct kdtls_flow *flow);
int kdtls_addr_get_bound(struct kdtls_sock *dsk, struct kdtls_flow *flow);
int kdtls_addr_check_destination(struct kdtls_sock *dsk, const struct msghdr *msg);
int kdtls_addr_getname(struct kdtls_sock *dsk, struct sockaddr *name, int peer);

#endif /* _KDTLS_UDP_ADDRESS_H */
