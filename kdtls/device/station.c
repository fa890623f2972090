// SPDX-License-Identifier: GPL-2.0-only
/* Behind which peer of an Ethernet device each MAC address is. What is not known is flooded. */
#include <linux/rhashtable.h>

#include "device.h"

#define DEVICE_STATIONS 65536
#define PEER_STATIONS 4096
/* As a bridge's default */
#define LIFETIME (300 * HZ)
/* How long after its last frame a peer with other rights cannot take an address away */
#define GUARD_TIME (30 * HZ)

/**
 * struct station - a learnt address; read under RCU
 * @node: in the device's table
 * @mac: the key
 * @peer: where it is; written under learn_lock
 * @seen: when it last sent, in jiffies
 * @sibling: in that peer's list; learn_lock
 * @rcu: frees it
 */
struct station {
	struct rhash_head node;
	u8 mac[ETH_ALEN];
	struct kdtls_peer *peer;
	unsigned long seen;
	struct list_head sibling;
	struct rcu_head rcu;
};

static const struct rhashtable_params station_params = {
	.head_offset = offsetof(struct station, node),
	.key_offset = offsetof(struct station, mac),
	.key_len = ETH_ALEN,
	.automatic_shrinking = true,
};

static bool seen_within(const struct station *station, unsigned long time)
{
	return jiffies - READ_ONCE(station->seen) < time;
}

static void forget(struct station *station)
{
	struct kdtls_device *device = station->peer->device;

	lockdep_assert_held(&device->learn_lock);

	rhashtable_remove_fast(&device->stations, &station->node, station_params);
	list_del(&station->sibling);
	station->peer->station_count--;
	device->station_count--;
	kfree_rcu(station, rcu);
}

/* Each call looks at another of the peer's stations, so that the silent ones go in time. */
static void age_one(struct kdtls_peer *peer)
{
	struct station *station = list_first_entry_or_null(&peer->stations, struct station,
							   sibling);

	if (station && seen_within(station, LIFETIME))
		list_rotate_left(&peer->stations);
	else if (station)
		forget(station);
}

static void add(struct kdtls_peer *peer, const u8 *mac)
{
	struct kdtls_device *device = peer->device;
	struct station *station;

	age_one(peer);
	if (peer->station_count == PEER_STATIONS || device->station_count == DEVICE_STATIONS)
		return;
	station = kmalloc(sizeof(*station), GFP_ATOMIC | __GFP_ACCOUNT | __GFP_NOWARN);
	if (!station)
		return;
	memcpy(station->mac, mac, ETH_ALEN);
	station->peer = peer;
	station->seen = jiffies;
	if (rhashtable_insert_fast(&device->stations, &station->node, station_params)) {
		kfree(station);
		return;
	}
	list_add_tail(&station->sibling, &peer->stations);
	peer->station_count++;
	device->station_count++;
}

static bool may_take(const struct kdtls_peer *peer, const struct station *station)
{
	const struct kdtls_allowed_list *theirs = rcu_dereference(station->peer->allowed);
	const struct kdtls_allowed_list *ours = rcu_dereference(peer->allowed);

	return !seen_within(station, GUARD_TIME) || !theirs ||
	       (ours && kdtls_allowed_lists_equal(ours, theirs));
}

/* Returns the entry for this very address, if a list or a reservation has one. Under RCU. */
const struct kdtls_allowed_entry *kdtls_station_entry(struct kdtls_device *device, const u8 *mac)
{
	const struct kdtls_allowed_entry *match;

	match = kdtls_allowed_match(&device->allowed, KDTLS_ADDRESS_MAC, mac);
	return match && match->prefix.len ? match : NULL;
}

/* Under RCU. Returns false if the address is in use behind a peer that may keep it. */
bool kdtls_station_learn(struct kdtls_peer *peer, const u8 *mac)
{
	struct kdtls_device *device = peer->device;
	struct station *station = rhashtable_lookup(&device->stations, mac, station_params);
	bool allowed = true;

	if (likely(station && READ_ONCE(station->peer) == peer)) {
		WRITE_ONCE(station->seen, jiffies);
		return true;
	}
	if (kdtls_station_entry(device, mac))
		return true;

	spin_lock_bh(&device->learn_lock);
	station = rhashtable_lookup(&device->stations, mac, station_params);
	if (station)
		allowed = may_take(peer, station);
	/* If the peer dies after this look, kdtls_stations_forget() is yet to come. */
	if (allowed && !READ_ONCE(peer->dead) && !peer->replaced) {
		if (station)
			forget(station);
		add(peer, mac);
	}
	spin_unlock_bh(&device->learn_lock);
	return allowed;
}

/* Under RCU. */
struct kdtls_peer *kdtls_station_peer(struct kdtls_device *device, const u8 *mac)
{
	const struct kdtls_allowed_entry *entry = kdtls_station_entry(device, mac);
	const struct station *station;

	if (entry)
		return entry->peer;
	station = rhashtable_lookup(&device->stations, mac, station_params);
	return station && seen_within(station, LIFETIME) ? READ_ONCE(station->peer) : NULL;
}

/* Frames that still arrive from @old do not draw the addresses back to it. */
void kdtls_stations_hand_over(struct kdtls_peer *old, struct kdtls_peer *peer)
{
	struct station *station;

	lockdep_assert_held(&kdtls_device_lock);

	spin_lock_bh(&peer->device->learn_lock);
	WRITE_ONCE(old->replaced, true);
	list_for_each_entry(station, &old->stations, sibling)
		WRITE_ONCE(station->peer, peer);
	list_splice_init(&old->stations, &peer->stations);
	peer->station_count += old->station_count;
	old->station_count = 0;
	spin_unlock_bh(&peer->device->learn_lock);
}

void kdtls_stations_forget(struct kdtls_peer *peer)
{
	struct station *station, *next;

	spin_lock_bh(&peer->device->learn_lock);
	list_for_each_entry_safe(station, next, &peer->stations, sibling)
		forget(station);
	spin_unlock_bh(&peer->device->learn_lock);
}

int kdtls_stations_init(struct kdtls_device *device)
{
	spin_lock_init(&device->learn_lock);
	return rhashtable_init(&device->stations, &station_params);
}

void kdtls_stations_destroy(struct kdtls_device *device)
{
	rhashtable_destroy(&device->stations);
}
