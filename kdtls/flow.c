// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hash.h>
#include <linux/ip.h>
#include <linux/rhashtable.h>
#include <linux/siphash.h>
#include <linux/udp.h>

#include "flow.h"

static struct rhltable tables[KDTLS_FLOW_TABLES];
static siphash_key_t hash_key __ro_after_init;

static __always_inline u32 hash_flow(const void *key, u32 len, u32 seed)
{
	const struct kdtls_flow *flow = key;

	if (!kdtls_flow_is_v4(flow))
		return jhash2(key, sizeof(*flow) / sizeof(u32), seed);
	return jhash_3words((__force u32)kdtls_v4(&flow->peer), (__force u32)kdtls_v4(&flow->local),
			    hash32_ptr(flow->port), seed + (__force u32)flow->peer_port);
}

static __always_inline int compare_flow(struct rhashtable_compare_arg *arg, const void *object)
{
	const struct kdtls_flow_entry *entry = object;

	return !kdtls_same_flow(&entry->flow, arg->key);
}

static const struct rhashtable_params params = {
	.head_offset = offsetof(struct kdtls_flow_entry, node),
	.key_offset = offsetof(struct kdtls_flow_entry, flow),
	.key_len = sizeof(struct kdtls_flow),
	.hashfn = hash_flow,
	.obj_cmpfn = compare_flow,
	.automatic_shrinking = true,
};

/* Fills in the addresses of a packet that came in on @ifindex. */
void kdtls_read_flow(const struct sk_buff *skb, int ifindex, struct kdtls_flow *flow)
{
	if (ip_hdr(skb)->version == 4) {
		ipv6_addr_set_v4mapped(ip_hdr(skb)->daddr, &flow->local);
		ipv6_addr_set_v4mapped(ip_hdr(skb)->saddr, &flow->peer);
	} else {
		flow->local = ipv6_hdr(skb)->daddr;
		flow->peer = ipv6_hdr(skb)->saddr;
		flow->scope = ipv6_iface_scope_id(&flow->peer, ifindex);
	}
	flow->peer_port = udp_hdr(skb)->source;
}

struct dtls_path kdtls_flow_path(const struct kdtls_flow *flow)
{
	struct dtls_path path = { .scope = flow->scope, .peer_port = flow->peer_port };

	memcpy(path.local, &flow->local, sizeof(path.local));
	memcpy(path.peer, &flow->peer, sizeof(path.peer));
	return path;
}

/* Keyed, so a peer can neither predict it nor learn from it. */
u64 kdtls_flow_hash(const struct kdtls_flow *flow)
{
	return siphash(flow, sizeof(*flow), &hash_key);
}

static struct kdtls_flow_entry *node_entry(struct rhlist_head *node)
{
	return node ? container_of(node, struct kdtls_flow_entry, node) : NULL;
}

int kdtls_flow_add(enum kdtls_flow_table table, struct kdtls_flow_entry *entry)
{
	/* Whatever the table says, it failed to grow. */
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
	return node_entry(rhltable_lookup(&tables[table], flow, params));
}

struct kdtls_flow_entry *kdtls_flow_next(const struct kdtls_flow_entry *entry)
{
	return node_entry(rcu_dereference(entry->node.next));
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
