/* SPDX-License-Identifier: GPL-2.0-only */
/* A local address and port, and all the sockets that use it. */
#ifndef _KDTLS_PORT_H
#define _KDTLS_PORT_H

#include <linux/in6.h>
#include <linux/refcount.h>
#include <linux/spinlock.h>

struct kdtls_flow;
struct kdtls_net;
struct kdtls_sock;
struct kdtls_tunnel;

/* The sockets that take what belongs to no connection */
enum kdtls_service {
	KDTLS_HELLO_SERVICE,
	KDTLS_CLEARTEXT_SERVICE,
	KDTLS_SERVICES,
};

/**
 * struct kdtls_member - a socket's place in one of its port's services
 * @node: in the service's list
 * @salt: decides which peers are this socket's
 * @deaf: it has failed, and gets only the peers that no other can
 */
struct kdtls_member {
	struct hlist_node node;
	u32 salt;
	bool deaf;
};

/**
 * struct kdtls_port - packets only read it, under RCU, so its tunnels share no lock
 * @services: lists of struct kdtls_member; changed under @lock
 * @cid_len: of all its connection IDs, or 0 while there is none; changed under @lock
 * @cid_count: how many there are; @lock
 * @cleartext_count: of the sockets in that service
 * @net: the namespace's state
 * @lock: also covers changes to its connections in the flow table and the ID table
 * @users: one for each socket. The last is dropped under net->port_lock
 * @tunnels: one for each socket that has bound it, or else @spare; net->port_lock
 * @spare: the tunnel that keeps it open when no such socket is left; net->port_lock
 * @joinable: in net->joinable_ports if it has a @spare or SO_REUSEPORT; net->port_lock
 * @rcu: for the tunnels' last callbacks
 *
 * The users hold the namespace, and the last one closes the port before it returns.
 */
struct kdtls_port {
	struct hlist_head services[KDTLS_SERVICES];
	u8 cid_len;
	unsigned int cid_count;
	atomic_t cleartext_count;
	struct kdtls_net *net;
	spinlock_t lock; /* inside a listener's lock, outside a receive queue's */
	refcount_t users;
	struct list_head tunnels;
	struct kdtls_tunnel *spare;
	struct list_head joinable;
	struct rcu_head rcu;
};

/**
 * struct kdtls_binding - what one socket has bound, for another to use
 * @port: a counted reference
 * @address: IPv4 ones are mapped; may be a wildcard
 * @ifindex: the bound device, or 0
 * @number: the port's
 * @v6only: IPV6_V6ONLY
 */
struct kdtls_binding {
	struct kdtls_port *port;
	struct in6_addr address;
	int ifindex;
	u16 number;
	bool v6only;
};

struct kdtls_tunnel *kdtls_port_bind(struct kdtls_sock *dsk, unsigned short number);
int kdtls_port_follow_options(struct kdtls_sock *dsk);
int kdtls_port_borrow(struct kdtls_sock *dsk, int fd, bool connected_too,
		      struct kdtls_binding *binding);
void kdtls_port_put(struct kdtls_port *port, struct kdtls_tunnel *tunnel);

static inline struct kdtls_port *kdtls_port_get(struct kdtls_port *port)
{
	refcount_inc(&port->users);
	return port;
}

bool kdtls_port_admit_cleartext(struct kdtls_port *port);
void kdtls_service_join(struct kdtls_sock *dsk, enum kdtls_service service);
void kdtls_service_leave(struct kdtls_sock *dsk);
struct kdtls_sock *kdtls_service_pick(const struct kdtls_flow *flow, enum kdtls_service service);

#endif /* _KDTLS_PORT_H */
