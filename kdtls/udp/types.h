/* SPDX-License-Identifier: GPL-2.0-only */
/* Ports, their UDP sockets and routes. */
#ifndef _KDTLS_UDP_TYPES_H
#define _KDTLS_UDP_TYPES_H

#include <linux/refcount.h>
#include <linux/rhashtable-types.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>
#include <net/ipv6.h>

#include "base/flow.h"
#include "base/ipcm.h"

struct kdtls_net;

/**
 * struct kdtls_flow_entry - a member of a table; several may have one flow
 * @node: in the table
 * @flow: constant while @listed
 * @listed: whether it is in the table
 *
 * Entries are found under RCU, and freed after a grace period. A connection's is added
 * and removed under its port's lock, and a hello's under its listener's.
 */
struct kdtls_flow_entry {
	struct rhlist_head node;
	struct kdtls_flow flow;
	bool listed;
};

/* The groups of sockets that receive what belongs to no connection */
enum kdtls_reuseport_group {
	KDTLS_GROUP_LISTENERS,
	KDTLS_GROUP_CLEARTEXT,
	KDTLS_GROUP_COUNT,
};

/**
 * struct kdtls_reuseport_member - a socket's entry in a reuseport group
 * @node: in the group's list; port->lock
 * @salt: its random input to the rendezvous hash
 * @disabled: the agent has refused it, so it is chosen only if no other can be
 */
struct kdtls_reuseport_member {
	struct hlist_node node;
	u32 salt;
	bool disabled;
};

/**
 * struct kdtls_port - a bound address and port. Packets only read it, under RCU, and take no lock
 * @groups: lists of struct kdtls_reuseport_member; changed under @lock
 * @cid_len: of all its connection IDs, or 0 while there is none; changed under @lock
 * @spans_vrfs: it has had a listener, and no device; net->port_lock, and read without it
 * @cid_count: how many there are; @lock
 * @cleartext_count: the size of the cleartext group
 * @net: the namespace's state
 * @lock: also covers changes to its connections in the flow table and the ID table
 * @users: one for each socket. The last is dropped under net->port_lock
 * @udp_socks: one for each socket that has bound it, or else @spare; net->port_lock
 * @spare: the UDP socket that keeps it bound after its owner closed; net->port_lock
 * @joinable: in net->joinable_ports if it has a @spare or SO_REUSEPORT; net->port_lock
 * @rcu: for the last callbacks of the UDP sockets
 *
 * The users hold the namespace, and the last one closes the port before it returns.
 */
struct kdtls_port {
	struct hlist_head groups[KDTLS_GROUP_COUNT];
	u8 cid_len;
	bool spans_vrfs;
	unsigned int cid_count;
	atomic_t cleartext_count;
	struct kdtls_net *net;
	spinlock_t lock; /* inside a listener's lock, outside a receive queue's */
	refcount_t users;
	struct list_head udp_socks;
	struct kdtls_udp_sock *spare;
	struct list_head joinable;
	struct rcu_head rcu;
};

/**
 * struct kdtls_binding - a socket's binding, as DTLS_SHARE_PORT and DTLS_MOVE_LOCAL copy it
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

/**
 * struct kdtls_udp_sock - a UDP socket that receives for its whole port; sending bypasses it
 * @lock: held, with BHs off, from taking a packet off @udp to queueing it on a
 *	DTLS socket, so that two CPUs cannot reorder a flow. It covers no data
 * @port: constant, and outlives it
 * @udp: has SO_REUSEADDR only from an adopted socket. Connected only while all that it gets is
 *	for one flow
 * @predecessor: during DTLS_ADOPT, a counted reference to the adopted socket; the owner's lock
 * @ifindex: the device that @udp is meant to be bound to, or 0; @udp's socket lock
 * @is_shared: it was adopted, and the application's UDP sockets may have its port; set once
 * @abort_work: follows an abort of @udp; queued under @lock, while @udp points here
 * @list: in port->udp_socks
 * @rcu: the UDP socket's callbacks find this struct under RCU
 */
struct kdtls_udp_sock {
	spinlock_t lock; /* the outermost of the spinlocks */
	struct kdtls_port *port;
	struct socket *udp;
	struct sock *predecessor;
	int ifindex;
	bool is_shared;
	struct work_struct abort_work;
	struct list_head list;
	struct rcu_head rcu;
};

/**
 * struct kdtls_route - how to reach the peer
 * @flow: its addresses
 * @dst: a counted reference
 * @ipcm: what it was looked up for
 * @room: the UDP payload that needs no fragmentation
 * @may_fragment: whether the socket's options allow more than that
 */
struct kdtls_route {
	const struct kdtls_flow *flow;
	struct dst_entry *dst;
	struct kdtls_ipcm ipcm;
	unsigned int room;
	bool may_fragment;
};

#endif /* _KDTLS_UDP_TYPES_H */
