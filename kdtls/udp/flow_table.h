/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_UDP_FLOW_TABLE_H
#define _KDTLS_UDP_FLOW_TABLE_H

#include "base/flow.h"
#include "udp/types.h"

enum kdtls_flow_table {
	KDTLS_CONNECTIONS,
	KDTLS_HELLOS,
	KDTLS_FLOW_TABLES,
};

u64 kdtls_flow_hash(const struct kdtls_flow *flow);
int kdtls_flow_add(enum kdtls_flow_table table, struct kdtls_flow_entry *entry);
void kdtls_flow_remove(enum kdtls_flow_table table, struct kdtls_flow_entry *entry);
struct kdtls_flow_entry *kdtls_flow_first(enum kdtls_flow_table table,
					  const struct kdtls_flow *flow);
int kdtls_flow_tables_init(void);
void kdtls_flow_tables_destroy(void);

static inline struct kdtls_flow_entry *kdtls_flow_node_entry(struct rhlist_head *node)
{
	return node ? container_of(node, struct kdtls_flow_entry, node) : NULL;
}

static inline struct kdtls_flow_entry *kdtls_flow_next(const struct kdtls_flow_entry *entry)
{
	return kdtls_flow_node_entry(rcu_dereference(entry->node.next));
}

#endif /* _KDTLS_UDP_FLOW_TABLE_H */
