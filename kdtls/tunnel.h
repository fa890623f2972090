/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's UDP socket behind a bound DTLS socket. */
#ifndef _KDTLS_TUNNEL_H
#define _KDTLS_TUNNEL_H

#include <linux/skbuff.h>
#include <linux/spinlock.h>

struct kdtls_flow;
struct kdtls_port;

/**
 * struct kdtls_tunnel - receives for all the sockets of its port; sending bypasses it
 * @lock: held, with BHs off, from taking a packet off @udp to queueing it on a
 *	DTLS socket, so that two CPUs cannot reorder a flow. It covers no data
 * @port: constant, and outlives it
 * @udp: never has SO_REUSEADDR. Connected only while all that it gets is for one flow
 * @list: in port->tunnels
 * @rcu: the UDP socket's callbacks find the tunnel under RCU
 */
struct kdtls_tunnel {
	spinlock_t lock; /* the outermost of the spinlocks */
	struct kdtls_port *port;
	struct socket *udp;
	struct list_head list;
	struct rcu_head rcu;
};

/* tunnel.c */
struct kdtls_tunnel *kdtls_tunnel_create(struct kdtls_port *port, const struct sock *sk,
					 unsigned short number);
void kdtls_tunnel_set_reuse(struct kdtls_tunnel *tunnel, bool reuse);
void kdtls_tunnel_narrow(struct kdtls_tunnel *tunnel, const struct kdtls_flow *flow);
void kdtls_tunnel_widen(struct kdtls_tunnel *tunnel);
void kdtls_tunnel_destroy(struct kdtls_tunnel *tunnel);

/* demux.c and icmp.c: both consume @skb, under RCU and the tunnel's lock */
void kdtls_demux(struct sock *udp, struct kdtls_port *port, struct sk_buff *skb);
void kdtls_icmp(struct kdtls_port *port, struct sk_buff *skb);

#endif /* _KDTLS_TUNNEL_H */
