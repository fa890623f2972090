// SPDX-License-Identifier: GPL-2.0-only
/*
 * The forwarding database (FDB) of an Ethernet device: which peer each MAC address is behind.
 * Frames for unknown addresses are flooded.
 */
#include <linux/rhashtable.h>

#include "device/device.h"

#define MAX_DEVICE_ENTRIES 65536
#define MAX_PEER_ENTRIES 4096
/* The same as a bridge's default. */
#define AGEING_TIME (300 * HZ)
/* For this long after an address's last frame, a peer with a different list cannot take it over. */
#define HOLD_TIME (30 * HZ)

/**
 * struct kdtls_fdb_entry - a learnt MAC address; read under RCU
 * @node: in the device's table
 * @mac: the key
 * @peer: the peer that it is behind; written under fdb_lock
 * @last_seen: the time of its last frame, in jiffies
 * @peer_link: in @peer's list; under fdb_lock
 * @rcu: defers freeing
 */
struct kdtls_fdb_entry {
	struct rhash_head node;
	u8 mac[ETH_ALEN];
	struct kdtls_device_peer *peer;
	unsigned long last_seen;
	struct list_head peer_link;
	struct rcu_head rcu;
};

static const struct rhashtable_params kdtls_fdb_params = {
	.head_offset = offsetof(struct kdtls_fdb_entry, node),
	.key_offset = offsetof(struct kdtls_fdb_entry, mac),
	.key_len = ETH_ALEN,
	.automatic_shrinking = true,
};

static bool kdtls_fdb_seen_within(const struct kdtls_fdb_entry *entry, unsigned long time)
{
	return jiffies - READ_ONCE(entry->last_seen) < time;
}

static void kdtls_fdb_delete(struct kdtls_fdb_entry *entry)
{
	struct kdtls_device *device = entry->peer->device;

	lockdep_assert_held(&device->fdb_lock);

	rhashtable_remove_fast(&device->fdb, &entry->node, kdtls_fdb_params);
	list_del(&entry->peer_link);
	entry->peer->fdb_count--;
	device->fdb_count--;
	kfree_rcu(entry, rcu);
}

/*
 * Checks one of the peer's entries per call, in rotation, so that idle ones expire without a timer.
 */
static void kdtls_fdb_age_one(struct kdtls_device_peer *peer)
{
	struct kdtls_fdb_entry *entry = list_first_entry_or_null(&peer->fdb, struct kdtls_fdb_entry,
								 peer_link);

	if (entry && kdtls_fdb_seen_within(entry, AGEING_TIME))
		list_rotate_left(&peer->fdb);
	else if (entry)
		kdtls_fdb_delete(entry);
}

static void kdtls_fdb_add(struct kdtls_device_peer *peer, const u8 *mac)
{
	struct kdtls_device *device = peer->device;
	struct kdtls_fdb_entry *entry;

	kdtls_fdb_age_one(peer);
	if (peer->fdb_count == MAX_PEER_ENTRIES || device->fdb_count == MAX_DEVICE_ENTRIES) {
		kdtls_peer_dbg(peer, "MAC %pM not learnt: the FDB is full\n", mac);
		return;
	}
	entry = kmalloc(sizeof(*entry), GFP_ATOMIC | __GFP_ACCOUNT | __GFP_NOWARN);
	if (!entry)
		return;
	memcpy(entry->mac, mac, ETH_ALEN);
	entry->peer = peer;
	entry->last_seen = jiffies;
	if (rhashtable_insert_fast(&device->fdb, &entry->node, kdtls_fdb_params)) {
		kfree(entry);
		return;
	}
	list_add_tail(&entry->peer_link, &peer->fdb);
	peer->fdb_count++;
	device->fdb_count++;
}

static bool kdtls_fdb_may_move(const struct kdtls_device_peer *peer,
			       const struct kdtls_fdb_entry *entry)
{
	const struct kdtls_allowed_list *theirs = rcu_dereference(entry->peer->allowed);
	const struct kdtls_allowed_list *ours = rcu_dereference(peer->allowed);

	return !kdtls_fdb_seen_within(entry, HOLD_TIME) || !theirs ||
	       (ours && kdtls_allowed_lists_equal(ours, theirs));
}

/* Returns the allowed or reserved entry for exactly this address, or NULL. Call under RCU. */
const struct kdtls_allowed_entry *kdtls_fdb_find_static(struct kdtls_device *device, const u8 *mac)
{
	const struct kdtls_allowed_entry *match;

	match = kdtls_allowed_match(&device->allowed, KDTLS_ADDRESS_MAC, mac);
	return match && match->prefix.len ? match : NULL;
}

/* Returns false if the address is in use behind another peer that may keep it. Call under RCU. */
bool kdtls_fdb_learn(struct kdtls_device_peer *peer, const u8 *mac)
{
	struct kdtls_device *device = peer->device;
	struct kdtls_fdb_entry *entry = rhashtable_lookup(&device->fdb, mac, kdtls_fdb_params);
	bool allowed = true;

	if (likely(entry && READ_ONCE(entry->peer) == peer)) {
		WRITE_ONCE(entry->last_seen, jiffies);
		return true;
	}
	if (kdtls_fdb_find_static(device, mac))
		return true;

	spin_lock_bh(&device->fdb_lock);
	entry = rhashtable_lookup(&device->fdb, mac, kdtls_fdb_params);
	if (entry)
		allowed = kdtls_fdb_may_move(peer, entry);
	/* If the peer is detached after this check, its kdtls_fdb_flush() is still to come. */
	if (allowed && !READ_ONCE(peer->dead) && !READ_ONCE(peer->successor)) {
		if (entry)
			kdtls_fdb_delete(entry);
		kdtls_fdb_add(peer, mac);
	}
	spin_unlock_bh(&device->fdb_lock);
	if (!allowed)
		kdtls_peer_dbg(peer, "MAC %pM not learnt: it is in use behind another peer\n", mac);
	return allowed;
}

/* Returns the peer that @mac is behind, or NULL. Call under RCU. */
struct kdtls_device_peer *kdtls_fdb_lookup(struct kdtls_device *device, const u8 *mac)
{
	const struct kdtls_allowed_entry *allowed_entry = kdtls_fdb_find_static(device, mac);
	const struct kdtls_fdb_entry *entry;

	if (allowed_entry)
		return allowed_entry->peer;
	entry = rhashtable_lookup(&device->fdb, mac, kdtls_fdb_params);
	return entry && kdtls_fdb_seen_within(entry, AGEING_TIME) ? READ_ONCE(entry->peer) : NULL;
}

/* Moves @old's entries to @peer. Late frames from @old do not move them back. */
void kdtls_fdb_transfer(struct kdtls_device_peer *old, struct kdtls_device_peer *peer)
{
	struct kdtls_fdb_entry *entry;

	lockdep_assert_held(&kdtls_device_mutex);

	spin_lock_bh(&peer->device->fdb_lock);
	WRITE_ONCE(old->successor, peer);
	peer->predecessor = old;
	list_for_each_entry(entry, &old->fdb, peer_link)
		WRITE_ONCE(entry->peer, peer);
	list_splice_init(&old->fdb, &peer->fdb);
	peer->fdb_count += old->fdb_count;
	old->fdb_count = 0;
	spin_unlock_bh(&peer->device->fdb_lock);
}

void kdtls_fdb_flush(struct kdtls_device_peer *peer)
{
	struct kdtls_fdb_entry *entry, *next;

	spin_lock_bh(&peer->device->fdb_lock);
	list_for_each_entry_safe(entry, next, &peer->fdb, peer_link)
		kdtls_fdb_delete(entry);
	spin_unlock_bh(&peer->device->fdb_lock);
}

int kdtls_fdb_init(struct kdtls_device *device)
{
	spin_lock_init(&device->fdb_lock);
	return rhashtable_init(&device->fdb, &kdtls_fdb_params);
}

void kdtls_fdb_destroy(struct kdtls_device *device)
{
	rhashtable_destroy(&device->fdb);
}
