/* SPDX-License-Identifier: GPL-2.0-only */
/* Maps IP and MAC prefixes to a device's peers, like WireGuard's allowed IPs. */
#ifndef _KDTLS_DEVICE_ALLOWED_H
#define _KDTLS_DEVICE_ALLOWED_H

#include <linux/bitmap.h>
#include <linux/rhashtable-types.h>

struct kdtls_allowed_node;
struct kdtls_device_peer;

#define KDTLS_ADDRESS_BYTES 16
#define KDTLS_PREFIX_LENS (KDTLS_ADDRESS_BYTES * BITS_PER_BYTE + 1)

enum kdtls_address_kind {
	KDTLS_ADDRESS_IPV4,
	KDTLS_ADDRESS_IPV6,
	KDTLS_ADDRESS_MAC,
	KDTLS_ADDRESS_KINDS,
};

/**
 * struct kdtls_allowed_prefix - an address prefix; a hash key, so it has no padding
 * @kind: enum kdtls_address_kind
 * @len: in bits
 * @address: zero beyond @len
 */
struct kdtls_allowed_prefix {
	u16 kind;
	u16 len;
	u8 address[KDTLS_ADDRESS_BYTES];
} __aligned(4);

/**
 * struct kdtls_allowed_entry - one prefix of one list
 * @prefix: must be first
 * @peer: the list's owner, or NULL for a reservation
 * @node: the prefix's node in the table
 * @link: in @node's list of entries
 */
struct kdtls_allowed_entry {
	struct kdtls_allowed_prefix prefix;
	struct kdtls_device_peer *peer;
	struct kdtls_allowed_node *node;
	struct list_head link;
};

/**
 * struct kdtls_allowed_list - a peer's prefixes, or reserved ones; immutable once in a table
 * @rcu: defers freeing
 * @next: in the table's reservations
 * @has_ip: some entry is an IP prefix
 * @has_mac: some entry is a MAC address
 * @count: the number of @entries
 * @entries: sorted and without duplicates, once in a table
 */
struct kdtls_allowed_list {
	struct rcu_head rcu;
	struct kdtls_allowed_list *next;
	bool has_ip;
	bool has_mac;
	unsigned int count;
	struct kdtls_allowed_entry entries[];
};

/**
 * struct kdtls_allowed - a device's table; written under kdtls_device_mutex, read under RCU
 * @nodes: hashed by prefix
 * @version: incremented after every change
 * @reserved: lists without a peer. They keep a peer with a shorter prefix from getting the
 *     addresses of one that is not connected
 * @reserves_ip: some reserved entry is an IP prefix
 * @staged: lists that will replace @reserved when the last one has arrived; lookups ignore them
 * @staged_count: the number of entries in @staged
 * @staged_tag: identifies the netlink request that @staged belongs to
 * @prefix_lens: a bitmap of the prefix lengths in use, which a lookup must try
 * @len_refs: the number of nodes with each length
 */
struct kdtls_allowed {
	struct rhashtable nodes;
	unsigned long version;
	struct kdtls_allowed_list *reserved;
	bool reserves_ip;
	struct kdtls_allowed_list *staged;
	unsigned int staged_count;
	u64 staged_tag;
	unsigned long prefix_lens[KDTLS_ADDRESS_KINDS][BITS_TO_LONGS(KDTLS_PREFIX_LENS)];
	u32 len_refs[KDTLS_ADDRESS_KINDS][KDTLS_PREFIX_LENS];
};

static inline unsigned int kdtls_address_bytes(enum kdtls_address_kind kind)
{
	static const u8 bytes[] = {
		[KDTLS_ADDRESS_IPV4] = 4,
		[KDTLS_ADDRESS_IPV6] = 16,
		[KDTLS_ADDRESS_MAC] = 6,
	};

	return bytes[kind];
}

void kdtls_allowed_prefix_set(struct kdtls_allowed_prefix *prefix, enum kdtls_address_kind kind,
			      const void *address, unsigned int len);
struct kdtls_allowed_list *kdtls_allowed_list_new(unsigned int count);
struct kdtls_allowed_entry *kdtls_allowed_list_find(const struct kdtls_allowed_list *list,
						    const struct kdtls_allowed_prefix *prefix);
bool kdtls_allowed_lists_equal(const struct kdtls_allowed_list *a,
			       const struct kdtls_allowed_list *b);

int kdtls_allowed_init(struct kdtls_allowed *table);
void kdtls_allowed_destroy(struct kdtls_allowed *table);
int kdtls_allowed_replace(struct kdtls_device_peer *peer, struct kdtls_allowed_list *list);
int kdtls_allowed_stage(struct kdtls_allowed *table, struct kdtls_allowed_list *list);
void kdtls_allowed_discard_staged(struct kdtls_allowed *table);
void kdtls_allowed_commit_staged(struct kdtls_allowed *table);
bool kdtls_allowed_is_reserved(struct kdtls_allowed *table, enum kdtls_address_kind kind,
			       const void *address);
const struct kdtls_allowed_entry *kdtls_allowed_match(struct kdtls_allowed *table,
						      enum kdtls_address_kind kind,
						      const void *address);

#endif /* _KDTLS_DEVICE_ALLOWED_H */
