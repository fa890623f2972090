/* SPDX-License-Identifier: GPL-2.0-only */
/* The addresses of a connection, and tables that are keyed by them. */
#ifndef _KDTLS_FLOW_H
#define _KDTLS_FLOW_H

#include <linux/kdtls.h>
#include <linux/rhashtable-types.h>
#include <net/ipv6.h>

struct kdtls_port;

/**
 * struct kdtls_flow - a key with no hidden padding; IPv4 addresses are mapped
 * @port: stands for the namespace, the local port and the bound device
 * @local: the local address
 * @peer: the peer's address
 * @scope: the interface of a link-local @peer, or 0
 * @peer_port: the peer's port
 * @zero: padding
 */
struct kdtls_flow {
	struct kdtls_port *port;
	struct in6_addr local;
	struct in6_addr peer;
	int scope;
	__be16 peer_port;
	u16 zero;
};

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

enum kdtls_flow_table {
	KDTLS_CONNECTIONS,
	KDTLS_HELLOS,
	KDTLS_FLOW_TABLES,
};

static inline bool kdtls_flow_is_v4(const struct kdtls_flow *flow)
{
	return ipv6_addr_v4mapped(&flow->peer);
}

static inline bool kdtls_flow_mixes_families(const struct kdtls_flow *flow)
{
	return ipv6_addr_v4mapped(&flow->local) != kdtls_flow_is_v4(flow);
}

static inline __be32 kdtls_v4(const struct in6_addr *mapped)
{
	return mapped->s6_addr32[3];
}

static inline bool kdtls_same_peer(const struct kdtls_flow *a, const struct kdtls_flow *b)
{
	return a->peer_port == b->peer_port && a->scope == b->scope &&
	       ipv6_addr_equal(&a->peer, &b->peer);
}

static inline bool kdtls_same_flow(const struct kdtls_flow *a, const struct kdtls_flow *b)
{
	return a->port == b->port && ipv6_addr_equal(&a->local, &b->local) && kdtls_same_peer(a, b);
}

void kdtls_read_flow(const struct sk_buff *skb, int ifindex, struct kdtls_flow *flow);
struct dtls_path kdtls_flow_path(const struct kdtls_flow *flow);
u64 kdtls_flow_hash(const struct kdtls_flow *flow);

int kdtls_flow_add(enum kdtls_flow_table table, struct kdtls_flow_entry *entry);
void kdtls_flow_remove(enum kdtls_flow_table table, struct kdtls_flow_entry *entry);
struct kdtls_flow_entry *kdtls_flow_first(enum kdtls_flow_table table,
					  const struct kdtls_flow *flow);
struct kdtls_flow_entry *kdtls_flow_next(const struct kdtls_flow_entry *entry);

int kdtls_flow_tables_init(void);
void kdtls_flow_tables_destroy(void);

#endif /* _KDTLS_FLOW_H */
