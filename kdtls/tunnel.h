/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's UDP socket behind a bound DTLS socket and those it has accepted. */
#ifndef _KDTLS_TUNNEL_H
#define _KDTLS_TUNNEL_H

#include <linux/skbuff.h>
#include <linux/spinlock.h>

struct kdtls_flow;
struct kdtls_net;
struct kdtls_sock;

/**
 * struct kdtls_tunnel - owns a UDP port, and receives; sending bypasses it
 * @lock: held, with BHs off, from taking a packet off @udp to queueing it on a
 *	DTLS socket, so that two CPUs cannot reorder a flow. Covers @listener,
 *	its hellos and this tunnel's entries in the flow tables
 * @listener: the socket that takes hellos, or NULL
 * @udp: never connected, and never has SO_REUSEADDR
 * @net: the namespace's state
 * @users: the socket that bound it, and the accepted ones; net->tunnel_lock
 * @orphan: in net->orphans once the one that bound it is gone; net->tunnel_lock
 * @rcu: the UDP socket's callbacks find the tunnel under RCU
 *
 * The users hold the namespace, and the last one closes @udp before it returns.
 */
struct kdtls_tunnel {
	spinlock_t lock; /* inside all of a DTLS socket's mutexes */
	struct kdtls_sock *listener;
	struct socket *udp;
	struct kdtls_net *net;
	unsigned int users;
	struct list_head orphan;
	struct rcu_head rcu;
};

/* tunnel.c */
struct kdtls_tunnel *kdtls_tunnel_bind(struct kdtls_sock *dsk, unsigned short port);
int kdtls_tunnel_follow_device(struct kdtls_sock *dsk);
struct kdtls_tunnel *kdtls_tunnel_get(struct kdtls_tunnel *tunnel);
void kdtls_tunnel_put(struct kdtls_tunnel *tunnel, bool bound_it);

/* demux.c */
void kdtls_read_flow(const struct sk_buff *skb, int ifindex, struct kdtls_flow *flow);

/* demux.c and icmp.c: both consume @skb, under the tunnel's lock */
void kdtls_demux(struct kdtls_tunnel *tunnel, struct sk_buff *skb);
void kdtls_icmp(struct kdtls_tunnel *tunnel, struct sk_buff *skb);

#endif /* _KDTLS_TUNNEL_H */
