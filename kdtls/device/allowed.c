// SPDX-License-Identifier: GPL-2.0-only
/*
 * A lookup tries each prefix length that is in use, longest first, in one hash table.
 * So its cost does not depend on how many peers there are, or how many share a prefix.
 */
#include <linux/bsearch.h>
#include <linux/rhashtable.h>
#include <linux/sort.h>

#include "device.h"

/**
 * struct kdtls_claim - a prefix that some list has
 * @node: in the table
 * @prefix: the key
 * @holders: their entries, the newest peer's first and reservations last. Empty while a
 *	list is being added
 * @users: entries that point here
 * @reservations: how many of @holders are
 * @rcu: frees it
 */
struct kdtls_claim {
	struct rhash_head node;
	struct kdtls_prefix prefix;
	struct list_head holders;
	unsigned int users;
	unsigned int reservations;
	struct rcu_head rcu;
};

static const struct rhashtable_params claim_params = {
	.head_offset = offsetof(struct kdtls_claim, node),
	.key_offset = offsetof(struct kdtls_claim, prefix),
	.key_len = sizeof(struct kdtls_prefix),
	.automatic_shrinking = true,
};

void kdtls_prefix_set(struct kdtls_prefix *prefix, enum kdtls_address_kind kind,
		      const void *address, unsigned int len)
{
	unsigned int whole = len / BITS_PER_BYTE, rest = len % BITS_PER_BYTE;
	const u8 *bytes = address;

	*prefix = (struct kdtls_prefix){ .kind = kind, .len = len };
	memcpy(prefix->address, bytes, whole);
	if (rest)
		prefix->address[whole] = bytes[whole] & ~(0xff >> rest);
}

/* The caller sets the prefixes. Until it is in a table, kvfree() frees it. */
struct kdtls_allowed_list *kdtls_allowed_list_new(unsigned int count)
{
	struct kdtls_allowed_list *list;

	list = kvzalloc(struct_size(list, entries, count), GFP_KERNEL_ACCOUNT);
	if (list)
		list->count = count;
	return list;
}

/* Also compares entries, which begin with their prefix. */
static int compare_prefixes(const void *a, const void *b)
{
	BUILD_BUG_ON(offsetof(struct kdtls_allowed_entry, prefix));
	return memcmp(a, b, sizeof(struct kdtls_prefix));
}

bool kdtls_allowed_list_has(const struct kdtls_allowed_list *list,
			    const struct kdtls_prefix *prefix)
{
	return bsearch(prefix, list->entries, list->count, sizeof(*list->entries),
		       compare_prefixes);
}

bool kdtls_allowed_lists_equal(const struct kdtls_allowed_list *a,
			       const struct kdtls_allowed_list *b)
{
	unsigned int i;

	if (a->count != b->count)
		return false;
	for (i = 0; i < a->count; i++) {
		if (compare_prefixes(&a->entries[i], &b->entries[i]))
			return false;
	}
	return true;
}

static void tidy(struct kdtls_allowed_list *list)
{
	struct kdtls_allowed_entry *entries = list->entries;
	unsigned int i, kept = 0;

	sort(entries, list->count, sizeof(*entries), compare_prefixes, NULL);
	for (i = 0; i < list->count; i++) {
		if (entries[i].prefix.kind == KDTLS_ADDRESS_MAC)
			list->has_mac = true;
		else
			list->has_ip = true;
		if (!kept || compare_prefixes(&entries[i], &entries[kept - 1]))
			entries[kept++].prefix = entries[i].prefix;
	}
	list->count = kept;
}

static struct kdtls_claim *claim_get(struct kdtls_allowed *table, const struct kdtls_prefix *prefix)
{
	struct kdtls_claim *claim = rhashtable_lookup_fast(&table->claims, prefix, claim_params);

	if (!claim) {
		claim = kzalloc(sizeof(*claim), GFP_KERNEL_ACCOUNT);
		if (!claim)
			return NULL;
		claim->prefix = *prefix;
		INIT_LIST_HEAD(&claim->holders);
		if (rhashtable_insert_fast(&table->claims, &claim->node, claim_params)) {
			kfree(claim);
			return NULL;
		}
		if (!table->len_users[prefix->kind][prefix->len]++)
			set_bit(prefix->len, table->lens[prefix->kind]);
	}
	claim->users++;
	return claim;
}

static void claim_put(struct kdtls_allowed *table, struct kdtls_claim *claim)
{
	const struct kdtls_prefix *prefix = &claim->prefix;

	if (--claim->users)
		return;
	if (!--table->len_users[prefix->kind][prefix->len])
		clear_bit(prefix->len, table->lens[prefix->kind]);
	rhashtable_remove_fast(&table->claims, &claim->node, claim_params);
	kfree_rcu(claim, rcu);
}

static void hold(struct kdtls_allowed_entry *entry, struct kdtls_peer *peer)
{
	struct list_head *after = &entry->claim->holders;
	struct kdtls_allowed_entry *other;

	list_for_each_entry(other, &entry->claim->holders, node) {
		if (!other->peer || (peer && other->peer->id <= peer->id))
			break;
		after = &other->node;
	}
	if (!peer)
		WRITE_ONCE(entry->claim->reservations, entry->claim->reservations + 1);
	entry->peer = peer;
	list_add_rcu(&entry->node, after);
}

/* All that can fail comes first, so that no packet follows a list that is then refused. */
static int add_list(struct kdtls_allowed *table, struct kdtls_peer *peer,
		    struct kdtls_allowed_list *list)
{
	unsigned int i;

	tidy(list);
	for (i = 0; i < list->count; i++) {
		list->entries[i].claim = claim_get(table, &list->entries[i].prefix);
		if (!list->entries[i].claim) {
			while (i--)
				claim_put(table, list->entries[i].claim);
			return -ENOMEM;
		}
	}
	for (i = 0; i < list->count; i++)
		hold(&list->entries[i], peer);
	return 0;
}

static void remove_list(struct kdtls_allowed *table, struct kdtls_allowed_list *list)
{
	unsigned int i;

	for (i = 0; i < list->count; i++) {
		struct kdtls_allowed_entry *entry = &list->entries[i];

		if (!entry->peer)
			WRITE_ONCE(entry->claim->reservations, entry->claim->reservations - 1);
		list_del_rcu(&entry->node);
		claim_put(table, entry->claim);
	}
	kvfree_rcu(list, rcu);
}

static void kdtls_allowed_changed(struct kdtls_allowed *table)
{
	/* Pairs with may_use_ip(). */
	smp_store_release(&table->version, table->version + 1);
}

/* Takes over @list if it succeeds. With NULL it leaves the peer none, and cannot fail. */
int kdtls_allowed_replace(struct kdtls_peer *peer, struct kdtls_allowed_list *list)
{
	struct kdtls_allowed *table = &peer->device->allowed;

	lockdep_assert_held(&kdtls_device_lock);

	if (list && add_list(table, peer, list))
		return -ENOMEM;
	list = rcu_replace_pointer(peer->allowed, list, lockdep_is_held(&kdtls_device_lock));
	if (list)
		remove_list(table, list);
	kdtls_allowed_changed(table);
	return 0;
}

/* Takes over @list if it succeeds. With NULL it adds nothing, and cannot fail. */
int kdtls_allowed_reserve(struct kdtls_allowed *table, struct kdtls_allowed_list *list, bool append)
{
	struct kdtls_allowed_list *old;

	lockdep_assert_held(&kdtls_device_lock);

	if (list && append && table->reserved_count + list->count > DTLS_LINK_MAX_RESERVED)
		return -ENOSPC;
	if (list && add_list(table, NULL, list))
		return -ENOMEM;
	WRITE_ONCE(table->reserves_ip, (append && table->reserves_ip) || (list && list->has_ip));
	while (!append && table->reserved) {
		old = table->reserved;
		table->reserved = old->next;
		table->reserved_count -= old->count;
		remove_list(table, old);
		cond_resched();
	}
	if (list) {
		list->next = table->reserved;
		table->reserved = list;
		table->reserved_count += list->count;
	}
	kdtls_allowed_changed(table);
	return 0;
}

/* Whether the prefix of @entry is reserved, whoever holds it now. Under RCU. */
bool kdtls_allowed_is_reserved(const struct kdtls_allowed_entry *entry)
{
	return READ_ONCE(entry->claim->reservations);
}

/*
 * Returns the newest holder's entry for the longest prefix that has @address. That has no
 * peer if the prefix is reserved for one that is away. Under RCU.
 */
const struct kdtls_allowed_entry *kdtls_allowed_match(struct kdtls_allowed *table,
						      enum kdtls_address_kind kind,
						      const void *address)
{
	unsigned int limit = kdtls_address_bytes(kind) * BITS_PER_BYTE + 1, len;
	const struct kdtls_allowed_entry *entry;
	struct kdtls_prefix prefix;
	struct kdtls_claim *claim;

	for (; (len = find_last_bit(table->lens[kind], limit)) < limit; limit = len) {
		kdtls_prefix_set(&prefix, kind, address, len);
		claim = rhashtable_lookup(&table->claims, &prefix, claim_params);
		if (!claim)
			continue;
		entry = list_first_or_null_rcu(&claim->holders, struct kdtls_allowed_entry, node);
		if (entry)
			return entry;
	}
	return NULL;
}

int kdtls_allowed_init(struct kdtls_allowed *table)
{
	return rhashtable_init(&table->claims, &claim_params);
}

void kdtls_allowed_destroy(struct kdtls_allowed *table)
{
	rhashtable_destroy(&table->claims);
}
