/* SPDX-License-Identifier: GPL-2.0-only */
/* Which addresses belong to which of a device's peers. */
#ifndef _KDTLS_DEVICE_ALLOWED_H
#define _KDTLS_DEVICE_ALLOWED_H

#include <linux/bitmap.h>
#include <linux/rhashtable-types.h>

#define KDTLS_ADDRESS_BYTES 16
#define KDTLS_PREFIX_LENS (KDTLS_ADDRESS_BYTES * BITS_PER_BYTE + 1)

struct kdtls_peer;

enum kdtls_address_kind {
	KDTLS_ADDRESS_IPV4,
	KDTLS_ADDRESS_IPV6,
	KDTLS_ADDRESS_MAC,
	KDTLS_ADDRESS_KINDS,
};

/**
 * struct kdtls_prefix - a key with no hidden padding
 * @kind: enum kdtls_address_kind
 * @len: in bits
 * @address: zero past @len
 */
struct kdtls_prefix {
	u16 kind;
	u16 len;
	u8 address[KDTLS_ADDRESS_BYTES];
} __aligned(4);

/**
 * struct kdtls_allowed_entry - one peer's hold on a prefix
 * @prefix: see the struct
 * @peer: the holder, or NULL for a reservation
 * @claim: the prefix's node in the table
 * @node: among the holders of @claim
 */
struct kdtls_allowed_entry {
	struct kdtls_prefix prefix;
	struct kdtls_peer *peer;
	struct kdtls_claim *claim;
	struct list_head node;
};

/**
 * struct kdtls_allowed_list - a peer's; constant once it is in a table, and replaced as a whole
 * @rcu: frees it
 * @next: in a table's reservations
 * @has_ip: whether any entry is an IP prefix
 * @has_mac: whether any is a MAC address
 * @count: of @entries
 * @entries: sorted, and all different, once it is in a table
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
 * struct kdtls_allowed - a device's table; written under kdtls_device_lock, read under RCU
 * @claims: by prefix
 * @version: grows after every change
 * @reserved: lists that no peer has. They keep their prefixes from shorter ones' holders
 * @reserved_count: of the entries in those
 * @reserves_ip: whether any of them is an IP prefix
 * @lens: the prefix lengths that a lookup has to try
 * @len_users: how many claims have each
 */
struct kdtls_allowed {
	struct rhashtable claims;
	unsigned long version;
	struct kdtls_allowed_list *reserved;
	unsigned int reserved_count;
	bool reserves_ip;
	unsigned long lens[KDTLS_ADDRESS_KINDS][BITS_TO_LONGS(KDTLS_PREFIX_LENS)];
	u32 len_users[KDTLS_ADDRESS_KINDS][KDTLS_PREFIX_LENS];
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

void kdtls_prefix_set(struct kdtls_prefix *prefix, enum kdtls_address_kind kind,
		      const void *address, unsigned int len);
struct kdtls_allowed_list *kdtls_allowed_list_new(unsigned int count);
bool kdtls_allowed_list_has(const struct kdtls_allowed_list *list,
			    const struct kdtls_prefix *prefix);
bool kdtls_allowed_lists_equal(const struct kdtls_allowed_list *a,
			       const struct kdtls_allowed_list *b);

int kdtls_allowed_init(struct kdtls_allowed *table);
void kdtls_allowed_destroy(struct kdtls_allowed *table);
int kdtls_allowed_replace(struct kdtls_peer *peer, struct kdtls_allowed_list *list);
int kdtls_allowed_reserve(struct kdtls_allowed *table, struct kdtls_allowed_list *list,
			  bool append);
bool kdtls_allowed_is_reserved(const struct kdtls_allowed_entry *entry);
const struct kdtls_allowed_entry *kdtls_allowed_match(struct kdtls_allowed *table,
						      enum kdtls_address_kind kind,
						      const void *address);

#endif /* _KDTLS_DEVICE_ALLOWED_H */
