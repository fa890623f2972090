// SPDX-License-Identifier: GPL-2.0-only
/*
 * Longest-prefix match with one hash table: a lookup tries each prefix length in use, longest
 * first. Its cost does not depend on the number of peers, or on how many share a prefix.
 */
#include <linux/bsearch.h>
#include <linux/rhashtable.h>
#include <linux/sort.h>

#include "device/allowed.h"
#include "device/device.h"

/**
 * struct kdtls_allowed_node - a prefix that is in at least one list
 * @hash: in the table
 * @prefix: the key
 * @entries: the lists' entries for it: sockets', fallback peers' and then reservations, and the
 *     newest peer's first among each. May be empty while a list is staged or being added
 * @refs: the number of entries that point here
 * @reservations: how many of @entries are reservations
 * @rcu: defers freeing
 */
struct kdtls_allowed_node {
	struct rhash_head hash;
	struct kdtls_allowed_prefix prefix;
	struct list_head entries;
	unsigned int refs;
	unsigned int reservations;
	struct rcu_head rcu;
};

static const struct rhashtable_params kdtls_allowed_params = {
	.head_offset = offsetof(struct kdtls_allowed_node, hash),
	.key_offset = offsetof(struct kdtls_allowed_node, prefix),
	.key_len = sizeof(struct kdtls_allowed_prefix),
	.automatic_shrinking = true,
};

void kdtls_allowed_prefix_set(struct kdtls_allowed_prefix *prefix, enum kdtls_address_kind kind,
			      const void *address, unsigned int len)
{
	unsigned int full_bytes = len / BITS_PER_BYTE, rest_bits = len % BITS_PER_BYTE;
	const u8 *bytes = address;

	*prefix = (struct kdtls_allowed_prefix){ .kind = kind, .len = len };
	memcpy(prefix->address, bytes, full_bytes);
	if (rest_bits)
		prefix->address[full_bytes] = bytes[full_bytes] & ~(0xff >> rest_bits);
}

/* The caller fills in the prefixes. Until the list is in a table, free it with kvfree(). */
struct kdtls_allowed_list *kdtls_allowed_list_new(unsigned int count)
{
	struct kdtls_allowed_list *list;

	list = kvzalloc(struct_size(list, entries, count), GFP_KERNEL_ACCOUNT);
	if (list)
		list->count = count;
	return list;
}

/* Also compares entries, which begin with their prefix. */
static int kdtls_allowed_prefix_cmp(const void *a, const void *b)
{
	BUILD_BUG_ON(offsetof(struct kdtls_allowed_entry, prefix));
	return memcmp(a, b, sizeof(struct kdtls_allowed_prefix));
}

struct kdtls_allowed_entry *kdtls_allowed_list_find(const struct kdtls_allowed_list *list,
						    const struct kdtls_allowed_prefix *prefix)
{
	return bsearch(prefix, list->entries, list->count, sizeof(*list->entries),
		       kdtls_allowed_prefix_cmp);
}

bool kdtls_allowed_lists_equal(const struct kdtls_allowed_list *a,
			       const struct kdtls_allowed_list *b)
{
	unsigned int i;

	if (a->count != b->count)
		return false;
	for (i = 0; i < a->count; i++) {
		if (kdtls_allowed_prefix_cmp(&a->entries[i], &b->entries[i]))
			return false;
	}
	return true;
}

static void kdtls_allowed_list_sort(struct kdtls_allowed_list *list)
{
	struct kdtls_allowed_entry *entries = list->entries;
	unsigned int i, kept = 0;

	sort(entries, list->count, sizeof(*entries), kdtls_allowed_prefix_cmp, NULL);
	for (i = 0; i < list->count; i++) {
		if (entries[i].prefix.kind == KDTLS_ADDRESS_MAC)
			list->has_mac = true;
		else
			list->has_ip = true;
		if (!kept || kdtls_allowed_prefix_cmp(&entries[i], &entries[kept - 1]))
			entries[kept++].prefix = entries[i].prefix;
	}
	list->count = kept;
}

static struct kdtls_allowed_node *kdtls_allowed_node_get(struct kdtls_allowed *table,
							 const struct kdtls_allowed_prefix *prefix)
{
	struct kdtls_allowed_node *node = rhashtable_lookup_fast(&table->nodes, prefix,
								 kdtls_allowed_params);

	if (!node) {
		node = kzalloc(sizeof(*node), GFP_KERNEL_ACCOUNT);
		if (!node)
			return NULL;
		node->prefix = *prefix;
		INIT_LIST_HEAD(&node->entries);
		if (rhashtable_insert_fast(&table->nodes, &node->hash, kdtls_allowed_params)) {
			kfree(node);
			return NULL;
		}
		if (!table->len_refs[prefix->kind][prefix->len]++)
			set_bit(prefix->len, table->prefix_lens[prefix->kind]);
	}
	node->refs++;
	return node;
}

static void kdtls_allowed_node_put(struct kdtls_allowed *table, struct kdtls_allowed_node *node)
{
	const struct kdtls_allowed_prefix *prefix = &node->prefix;

	if (--node->refs)
		return;
	if (!--table->len_refs[prefix->kind][prefix->len])
		clear_bit(prefix->len, table->prefix_lens[prefix->kind]);
	rhashtable_remove_fast(&table->nodes, &node->hash, kdtls_allowed_params);
	kfree_rcu(node, rcu);
}

static bool kdtls_allowed_goes_before(const struct kdtls_device_peer *a,
				      const struct kdtls_device_peer *b)
{
	return !a->fallback == !b->fallback ? a->id > b->id : !a->fallback;
}

/* Returns what a new entry of @peer goes behind. A new socket's takes no search. */
static struct list_head *kdtls_allowed_find_place(const struct kdtls_allowed_entry *entry,
						  const struct kdtls_device_peer *peer)
{
	const struct kdtls_allowed_list *old = kdtls_peer_list(peer);
	struct list_head *after = &entry->node->entries;
	struct kdtls_allowed_entry *other;

	other = old ? kdtls_allowed_list_find(old, &entry->prefix) : NULL;
	if (other)
		return &other->link;
	list_for_each_entry(other, &entry->node->entries, link) {
		if (!other->peer || kdtls_allowed_goes_before(peer, other->peer))
			break;
		after = &other->link;
	}
	return after;
}

/* Returns the peer that is sent the packets for @node, if that is a fallback peer. */
static struct kdtls_device_peer *kdtls_allowed_fallback_of(struct kdtls_allowed_node *node)
{
	const struct kdtls_allowed_entry *first;

	first = list_first_entry_or_null(&node->entries, struct kdtls_allowed_entry, link);
	return first && first->peer && first->peer->fallback ? first->peer : NULL;
}

/* Call after a change to @node's entries, with what kdtls_allowed_fallback_of() gave before. */
static void kdtls_allowed_count_leads(struct kdtls_allowed_node *node,
				      struct kdtls_device_peer *before)
{
	struct kdtls_device_peer *now = kdtls_allowed_fallback_of(node);

	if (now && !now->leads++)
		kdtls_mtu_update_fallback(now);
	if (before && !--before->leads)
		kdtls_mtu_update_fallback(before);
}

static void kdtls_allowed_link_entry(struct kdtls_allowed_entry *entry,
				     struct kdtls_device_peer *peer)
{
	struct kdtls_allowed_node *node = entry->node;

	entry->peer = peer;
	if (peer) {
		struct kdtls_device_peer *before = kdtls_allowed_fallback_of(node);

		list_add_rcu(&entry->link, kdtls_allowed_find_place(entry, peer));
		kdtls_allowed_count_leads(node, before);
	} else {
		WRITE_ONCE(node->reservations, node->reservations + 1);
		list_add_tail_rcu(&entry->link, &node->entries);
	}
}

static void kdtls_allowed_put_nodes(struct kdtls_allowed *table, struct kdtls_allowed_list *list,
				    unsigned int count)
{
	while (count--)
		kdtls_allowed_node_put(table, list->entries[count].node);
}

/* Allocates all nodes before linking any entry, so no packet uses a list that then fails. */
static int kdtls_allowed_get_nodes(struct kdtls_allowed *table, struct kdtls_allowed_list *list)
{
	unsigned int i;

	kdtls_allowed_list_sort(list);
	for (i = 0; i < list->count; i++) {
		list->entries[i].node = kdtls_allowed_node_get(table, &list->entries[i].prefix);
		if (!list->entries[i].node) {
			kdtls_allowed_put_nodes(table, list, i);
			return -ENOMEM;
		}
	}
	return 0;
}

static void kdtls_allowed_add_list(struct kdtls_allowed_list *list, struct kdtls_device_peer *peer)
{
	unsigned int i;

	for (i = 0; i < list->count; i++)
		kdtls_allowed_link_entry(&list->entries[i], peer);
}

static void kdtls_allowed_remove_list(struct kdtls_allowed *table, struct kdtls_allowed_list *list)
{
	unsigned int i;

	for (i = 0; i < list->count; i++) {
		struct kdtls_allowed_entry *entry = &list->entries[i];
		struct kdtls_device_peer *before = kdtls_allowed_fallback_of(entry->node);

		if (!entry->peer)
			WRITE_ONCE(entry->node->reservations, entry->node->reservations - 1);
		list_del_rcu(&entry->link);
		kdtls_allowed_count_leads(entry->node, before);
		kdtls_allowed_node_put(table, entry->node);
	}
	kvfree_rcu(list, rcu);
}

static void kdtls_allowed_changed(struct kdtls_allowed *table)
{
	/* Pairs with kdtls_source_ip_allowed(). */
	smp_store_release(&table->version, table->version + 1);
}

/* Takes ownership of @list on success. A NULL @list removes the peer's, and cannot fail. */
int kdtls_allowed_replace(struct kdtls_device_peer *peer, struct kdtls_allowed_list *list)
{
	struct kdtls_allowed *table = &peer->device->allowed;

	lockdep_assert_held(&kdtls_device_mutex);

	if (list) {
		if (kdtls_allowed_get_nodes(table, list))
			return -ENOMEM;
		kdtls_allowed_add_list(list, peer);
	}
	list = rcu_replace_pointer(peer->allowed, list, lockdep_is_held(&kdtls_device_mutex));
	if (list)
		kdtls_allowed_remove_list(table, list);
	kdtls_allowed_changed(table);
	return 0;
}

/* Adds @list to the staged reservations. Takes ownership of it on success. */
int kdtls_allowed_stage(struct kdtls_allowed *table, struct kdtls_allowed_list *list)
{
	lockdep_assert_held(&kdtls_device_mutex);

	if (table->staged_count + list->count > DTLS_LINK_MAX_RESERVED)
		return -ENOSPC;
	if (kdtls_allowed_get_nodes(table, list))
		return -ENOMEM;
	list->next = table->staged;
	table->staged = list;
	table->staged_count += list->count;
	return 0;
}

void kdtls_allowed_discard_staged(struct kdtls_allowed *table)
{
	struct kdtls_allowed_list *list;

	lockdep_assert_held(&kdtls_device_mutex);

	while ((list = table->staged)) {
		table->staged = list->next;
		kdtls_allowed_put_nodes(table, list, list->count);
		kvfree(list);
		cond_resched();
	}
	table->staged_count = 0;
}

/* Adds the new reservations before removing the old, so a prefix that is in both never lapses. */
void kdtls_allowed_commit_staged(struct kdtls_allowed *table)
{
	struct kdtls_allowed_list *list;
	bool has_ip = false;

	lockdep_assert_held(&kdtls_device_mutex);

	for (list = table->staged; list; list = list->next) {
		kdtls_allowed_add_list(list, NULL);
		has_ip |= list->has_ip;
		cond_resched();
	}
	WRITE_ONCE(table->reserves_ip, has_ip);
	while ((list = table->reserved)) {
		table->reserved = list->next;
		kdtls_allowed_remove_list(table, list);
		cond_resched();
	}
	table->reserved = table->staged;
	table->staged = NULL;
	table->staged_count = 0;
	kdtls_allowed_changed(table);
}

/* Returns the longest prefix of @address that is shorter than @limit bits. Call under RCU. */
static __always_inline struct kdtls_allowed_node *kdtls_allowed_find_node(
	struct kdtls_allowed *table, enum kdtls_address_kind kind, const void *address,
	unsigned int limit)
{
	struct kdtls_allowed_prefix prefix;
	struct kdtls_allowed_node *node;
	unsigned int len;

	for (; (len = find_last_bit(table->prefix_lens[kind], limit)) < limit; limit = len) {
		kdtls_allowed_prefix_set(&prefix, kind, address, len);
		node = rhashtable_lookup(&table->nodes, &prefix, kdtls_allowed_params);
		if (node)
			return node;
	}
	return NULL;
}

/* Whether any prefix of @address is reserved, even if a peer has it now. Call under RCU. */
bool kdtls_allowed_is_reserved(struct kdtls_allowed *table, enum kdtls_address_kind kind,
			       const void *address)
{
	unsigned int limit = kdtls_address_bytes(kind) * BITS_PER_BYTE + 1;
	struct kdtls_allowed_node *node;

	for (; (node = kdtls_allowed_find_node(table, kind, address, limit));
	     limit = node->prefix.len) {
		/* A MAC entry of length 0 is a wildcard, and reserves no address. */
		if (READ_ONCE(node->reservations) &&
		    (node->prefix.len || kind != KDTLS_ADDRESS_MAC))
			return true;
	}
	return false;
}

/*
 * Returns the first entry for the longest prefix that contains @address, or NULL. The entry
 * has no peer if the prefix is reserved for one that is not connected. Call under RCU.
 */
const struct kdtls_allowed_entry *kdtls_allowed_match(struct kdtls_allowed *table,
						      enum kdtls_address_kind kind,
						      const void *address)
{
	unsigned int limit = kdtls_address_bytes(kind) * BITS_PER_BYTE + 1;
	const struct kdtls_allowed_entry *entry;
	struct kdtls_allowed_node *node;

	for (; (node = kdtls_allowed_find_node(table, kind, address, limit));
	     limit = node->prefix.len) {
		entry = list_first_or_null_rcu(&node->entries, struct kdtls_allowed_entry, link);
		if (entry)
			return entry;
	}
	return NULL;
}

int kdtls_allowed_init(struct kdtls_allowed *table)
{
	return rhashtable_init(&table->nodes, &kdtls_allowed_params);
}

void kdtls_allowed_destroy(struct kdtls_allowed *table)
{
	rhashtable_destroy(&table->nodes);
}
