// SPDX-License-Identifier: GPL-2.0-only
#include <linux/rhashtable.h>

#include "flow.h"
#include "tunnel.h"

static struct rhltable tables[KDTLS_FLOW_TABLES];

static const struct rhashtable_params params = {
	.head_offset = offsetof(struct kdtls_flow_entry, node),
	.key_offset = offsetof(struct kdtls_flow_entry, flow),
	.key_len = sizeof(struct kdtls_flow),
	.automatic_shrinking = true,
};

static struct kdtls_flow_entry *node_entry(struct rhlist_head *node)
{
	return node ? container_of(node, struct kdtls_flow_entry, node) : NULL;
}

int kdtls_flow_add(enum kdtls_flow_table table, struct kdtls_flow_entry *entry)
{
	lockdep_assert_held(&entry->flow.tunnel->lock);

	/* Whatever the table says, it failed to grow. */
	if (rhltable_insert(&tables[table], &entry->node, params))
		return -ENOMEM;
	entry->listed = true;
	return 0;
}

void kdtls_flow_remove(enum kdtls_flow_table table, struct kdtls_flow_entry *entry)
{
	if (!entry->listed)
		return;

	lockdep_assert_held(&entry->flow.tunnel->lock);
	WARN_ON_ONCE(rhltable_remove(&tables[table], &entry->node, params));
	entry->listed = false;
}

struct kdtls_flow_entry *kdtls_flow_first(enum kdtls_flow_table table,
					  const struct kdtls_flow *flow)
{
	struct rhlist_head *node;

	lockdep_assert_held(&flow->tunnel->lock);

	rcu_read_lock();
	node = rhltable_lookup(&tables[table], flow, params);
	rcu_read_unlock();
	return node_entry(node);
}

struct kdtls_flow_entry *kdtls_flow_next(const struct kdtls_flow_entry *entry)
{
	return node_entry(rcu_dereference_protected(entry->node.next,
						    lockdep_is_held(&entry->flow.tunnel->lock)));
}

int __init kdtls_flow_tables_init(void)
{
	int err = rhltable_init(&tables[KDTLS_CONNECTIONS], &params);

	if (err)
		return err;
	err = rhltable_init(&tables[KDTLS_HELLOS], &params);
	if (err)
		rhltable_destroy(&tables[KDTLS_CONNECTIONS]);
	return err;
}

void kdtls_flow_tables_destroy(void)
{
	rhltable_destroy(&tables[KDTLS_HELLOS]);
	rhltable_destroy(&tables[KDTLS_CONNECTIONS]);
}
