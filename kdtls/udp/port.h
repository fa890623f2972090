/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_UDP_PORT_H
#define _KDTLS_UDP_PORT_H

#include <net/ip.h>

#include "sock.h"

static inline struct kdtls_port *kdtls_port_get(struct kdtls_port *port)
{
	refcount_inc(&port->users);
	return port;
}

struct kdtls_udp_sock *kdtls_port_create(struct kdtls_sock *dsk, int number);
struct kdtls_udp_sock *kdtls_port_bind(struct kdtls_sock *dsk, unsigned short number);
int kdtls_port_sync_options(struct kdtls_sock *dsk);
int kdtls_port_check_device(struct kdtls_sock *dsk, int ifindex);
int kdtls_port_open_to_all(struct kdtls_sock *dsk);
void kdtls_port_listen(struct kdtls_sock *dsk);
int kdtls_port_borrow(struct kdtls_sock *dsk, int fd, bool connected_too,
		      struct kdtls_binding *binding);
void kdtls_port_put(struct kdtls_port *port, struct kdtls_udp_sock *usk);
bool kdtls_port_admit_cleartext(struct kdtls_port *port);

/* Whether @skb came through a VRF, which then tells its flow from those of other VRFs. */
static inline bool kdtls_port_separates_vrf(const struct kdtls_port *port,
					    const struct sk_buff *skb, bool v4)
{
	return unlikely(v4 ? ipv4_l3mdev_skb(IPCB(skb)->flags) :
			     ipv6_l3mdev_skb(IP6CB(skb)->flags)) &&
	       READ_ONCE(port->spans_vrfs);
}

#endif /* _KDTLS_UDP_PORT_H */
