// SPDX-License-Identifier: GPL-2.0-only
/* Hash tables from a flow to its connections, and to its pending hellos. */
#include <linux/hash.h>
#include <linux/rhashtable.h>
#include <linux/siphash.h>

#include "base/flow.h"
#include "udp/flow_table.h"
#include "udp/types.h"

static struct rhltable tables[KDTLS_FLOW_TABLES];
static siphash_key_t hash_key __ro_after_init;

static __always_inline u32 kdtls_flow_table_hash(const void *key, u32 len, u32 seed)
{
	const struct kdtls_flow *flow = key;

	if (!kdtls_flow_is_v4(flow))
		return jhash2(key, sizeof(*flow) / sizeof(u32), seed);
	return jhash_3words((__force u32)kdtls_addr_v4(&flow->peer),
			    (__force u32)kdtls_addr_v4(&flow->local), hash32_ptr(flow->port),
			    seed + (__force u32)flow->peer_port);
}

static __always_inline int kdtls_flow_table_compare(struct rhashtable_compare_arg *arg,
						    const void *object)
{
	const struct kdtls_flow_entry *entry = object;

	return !kdtls_flow_equal(&entry->flow, arg->key);
}

static const struct rhashtable_params params = {
	.head_offset = offsetof(struct kdtls_flow_entry, node),
	.key_offset = offsetof(struct kdtls_flow_entry, flow),
	.key_len = sizeof(struct kdtls_flow),
	.hashfn = kdtls_flow_table_hash,
	.obj_cmpfn = kdtls_flow_table_compare,
	.automatic_shrinking = true,
};

/* Keyed, so a peer can neither predict it nor learn from it. */
u64 kdtls_flow_hash(const struct kdtls_flow *flow)
{
	return siphash(flow, sizeof(*flow), &hash_key);
}

int kdtls_flow_add(enum kdtls_flow_table table, struct kdtls_flow_entry *entry)
{
	/* Any error here means that the table could not grow. */
	if (rhltable_insert(&tables[table], &entry->node, params))
		return -ENOMEM;
	WRITE_ONCE(entry->listed, true);
	return 0;
}

void kdtls_flow_remove(enum kdtls_flow_table table, struct kdtls_flow_entry *entry)
{
	if (!entry->listed)
		return;
	WARN_ON_ONCE(rhltable_remove(&tables[table], &entry->node, params));
	WRITE_ONCE(entry->listed, false);
}

struct kdtls_flow_entry *kdtls_flow_first(enum kdtls_flow_table table,
					  const struct kdtls_flow *flow)
{
	return kdtls_flow_node_entry(rhltable_lookup(&tables[table], flow, params));
}

int __init kdtls_flow_tables_init(void)
{
	int err = rhltable_init(&tables[KDTLS_CONNECTIONS], &params);

	if (err)
		return err;
	err = rhltable_init(&tables[KDTLS_HELLOS], &params);
	if (err)
		rhltable_destroy(&tables[KDTLS_CONNECTIONS]);
	get_random_bytes(&hash_key, sizeof(hash_key));
	return err;
}

void kdtls_flow_tables_destroy(void)
{
	rhltable_destroy(&tables[KDTLS_HELLOS]);
	rhltable_destroy(&tables[KDTLS_CONNECTIONS]);
}
