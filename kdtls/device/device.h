/* SPDX-License-Identifier: GPL-2.0-only */
/* The network device, and the sockets that are its peers. */
#ifndef _KDTLS_DEVICE_DEVICE_H
#define _KDTLS_DEVICE_DEVICE_H

#include <linux/kdtls_device.h>
#include <linux/netdevice.h>
#include <net/gro_cells.h>

#include "allowed.h"
#include "hooks.h"

/*
 * So that a GSO packet makes one batch: two records of the usual size fill a page, and a
 * batch has MAX_SKB_FRAGS pages, the first perhaps half used.
 */
#define KDTLS_GSO_SEGMENTS 32

/*
 * Locks, outermost first:
 *
 *   the RTNL, or a socket's rx.lock
 *   kdtls_device_lock   which peers there are, and their lists
 *   a socket's tx.lock  only ever tried
 *   device->learn_lock  (BH) the learnt MAC addresses
 *   peer->queue.lock    (BH) packets that wait to be sealed
 *
 * Nobody waits for a socket's mutex under kdtls_device_lock, and a peer's worker takes
 * neither it nor the RTNL. So whoever detaches a peer can wait for that worker to end.
 * Nobody may wait there for a work to start: other works on its queue want the lock.
 *
 * Lifetime: a peer holds no reference to its socket, its device or a namespace. Each of
 * them detaches it before going: the socket when it is closed or has ended, the device
 * in ndo_uninit. Packets find a peer under RCU, from a table or from its socket, and
 * it and its device are freed a grace period after that.
 */
extern struct mutex kdtls_device_lock;

/**
 * struct kdtls_device - a net_device's private part
 * @dev: that
 * @ethernet: whether packets have Ethernet headers; constant
 * @closed: whether it is being deleted; kdtls_device_lock
 * @lock_file: holds the advisory lock, or NULL. It and the device point at each other without
 *	a reference, until either goes; kdtls_device_lock
 * @peers: by ID; written under kdtls_device_lock
 * @peer_count: how many that is; kdtls_device_lock
 * @last_id: the newest peer's; kdtls_device_lock
 * @allowed: see the struct
 * @learn_lock: covers writes to @stations, @station_count and each peer's stations
 * @stations: learnt MAC addresses
 * @station_count: how many that is
 * @cells: feed GRO
 * @mtu_ceiling: what the user has set, or 0; RTNL
 * @mtu_following: whether the change in progress is not the user's; RTNL
 * @mtu_work: sets the MTU. It needs the RTNL, so it is not cancelled but holds @dev
 * @survey: has a few peers look at their paths each second, while there are any
 * @survey_next: the ID at which it goes on
 */
struct kdtls_device {
	struct net_device *dev;
	bool ethernet;
	bool closed;
	struct file *lock_file;
	struct xarray peers;
	unsigned int peer_count;
	unsigned long last_id;
	struct kdtls_allowed allowed;
	spinlock_t learn_lock; /* BH */
	struct rhashtable stations;
	unsigned int station_count;
	struct gro_cells cells;
	unsigned int mtu_ceiling;
	bool mtu_following;
	struct work_struct mtu_work;
	struct delayed_work survey;
	unsigned long survey_next;
};

/* In the order of their netlink attributes */
enum kdtls_peer_stat {
	KDTLS_PEER_RX_PACKETS,
	KDTLS_PEER_RX_BYTES,
	KDTLS_PEER_RX_EMPTY,
	KDTLS_PEER_RX_MALFORMED,
	KDTLS_PEER_RX_SPOOFED,
	KDTLS_PEER_RX_DROPPED,
	KDTLS_PEER_TX_PACKETS,
	KDTLS_PEER_TX_BYTES,
	KDTLS_PEER_TX_TOO_BIG,
	KDTLS_PEER_TX_LOOPED,
	KDTLS_PEER_TX_DROPPED,
	KDTLS_PEER_STATS,
};

/**
 * struct kdtls_peer - a socket's attachment to a device
 * @device: constant
 * @dsk: constant. Only for @work and @wait, under kdtls_device_lock, or under @queue's
 *	lock while not @dead
 * @id: constant
 * @type_len: 1 if each record begins with a type, or else 0; constant
 * @data_type: the type of those that hold packets; constant
 * @dead: whether it has been detached; set under @queue's lock
 * @replaced: whether a newer connection has taken its place; set under learn_lock
 * @path_changed: whether @work is to look at the route even without a packet
 * @mtu: the largest IP packet that it takes, or 0 until that is known. Once it is
 *	attached, only @work writes this
 * @max_payload: by the route that @work last took; only for @work
 * @path_confirmed: the most in a record that probes have carried; written under
 *	kdtls_device_lock
 * @path_limit: the most that they have not ruled out; likewise
 * @allowed: NULL once it is @dead; written under kdtls_device_lock
 * @stations: the MAC addresses that were learnt from it; learn_lock
 * @station_count: how many that is; learn_lock
 * @queue: packets that wait to be sealed. Only @work takes any out
 * @queue_bytes: their memory; @queue's lock
 * @work: seals them
 * @wait: on the socket, to hear of room, of a new key and of its end
 * @received: packets that go to GRO together; rx.lock
 * @last_heard: when the last application record came, in jiffies; written under rx.lock
 * @last_source: the last IP source that it was allowed; rx.lock
 * @last_source_version: of the table at that time; rx.lock
 * @stats: indexed by enum kdtls_peer_stat
 * @rcu: frees it
 */
struct kdtls_peer {
	struct kdtls_device *device;
	struct kdtls_sock *dsk;
	unsigned long id;
	u8 type_len;
	u8 data_type;
	bool dead;
	bool replaced;
	bool path_changed;
	unsigned int mtu;
	unsigned int max_payload;
	unsigned int path_confirmed;
	unsigned int path_limit;
	struct kdtls_allowed_list __rcu *allowed;
	struct list_head stations;
	unsigned int station_count;
	struct sk_buff_head queue;
	unsigned int queue_bytes;
	struct delayed_work work;
	struct wait_queue_entry wait;
	struct sk_buff_head received;
	unsigned long last_heard;
	struct kdtls_prefix last_source;
	unsigned long last_source_version;
	atomic64_t stats[KDTLS_PEER_STATS];
	struct rcu_head rcu;
};

/**
 * struct kdtls_attachment - what makes a socket a peer
 * @list: the peer takes it over
 * @data_type: NULL if records have no type
 * @replaces: the ID of the peer's earlier connection, or 0
 * @max_payload: the socket's, or negative if that is not known
 */
struct kdtls_attachment {
	struct kdtls_allowed_list *list;
	const u8 *data_type;
	u64 replaces;
	int max_payload;
};

/**
 * struct kdtls_inner - what kdtls_inner_read() found in a packet
 * @protocol: behind any VLAN tags
 * @offset: of that protocol's header
 * @ecn: the IP header's ECN field, or INET_ECN_NOT_ECT
 */
struct kdtls_inner {
	__be16 protocol;
	u8 offset;
	u8 ecn;
};

/**
 * struct kdtls_queued - the control block of a packet in a peer's queue
 * @inner: see the struct
 * @since: in jiffies
 * @charge: what it was counted as
 */
struct kdtls_queued {
	struct kdtls_inner inner;
	unsigned long since;
	unsigned int charge;
};

static inline struct kdtls_queued *kdtls_queued(const struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct kdtls_queued) > sizeof(skb->cb));
	return (struct kdtls_queued *)skb->cb;
}

static inline unsigned int kdtls_link_header_len(const struct kdtls_device *device)
{
	return device->ethernet ? ETH_HLEN : 0;
}

/* link.c */
struct kdtls_device *kdtls_device_of(const struct net_device *dev);
struct file *kdtls_link_lock(struct kdtls_device *device);

/* netlink.c */
int kdtls_device_netlink_register(void);
void kdtls_device_netlink_unregister(void);

/* peer.c */
struct kdtls_peer *kdtls_peer_attach(struct kdtls_device *device, struct kdtls_sock *dsk,
				     const struct kdtls_attachment *how,
				     struct netlink_ext_ack *extack);
void kdtls_peer_detach(struct kdtls_peer *peer);
void kdtls_peer_drop(struct kdtls_peer *peer, enum kdtls_peer_stat reason, struct sk_buff *skb);

/* inner.c */
bool kdtls_inner_read(struct sk_buff *skb, bool ethernet, struct kdtls_inner *inner);

/* source.c */
const struct kdtls_allowed_entry *kdtls_destination_match(struct kdtls_device *device,
							  const struct sk_buff *skb);
bool kdtls_destination_is_allowed(struct kdtls_peer *peer, const struct sk_buff *skb);
bool kdtls_source_is_allowed(struct kdtls_peer *peer, const struct sk_buff *skb,
			     const struct kdtls_inner *inner);

/* station.c */
int kdtls_stations_init(struct kdtls_device *device);
void kdtls_stations_destroy(struct kdtls_device *device);
const struct kdtls_allowed_entry *kdtls_station_entry(struct kdtls_device *device, const u8 *mac);
bool kdtls_station_learn(struct kdtls_peer *peer, const u8 *mac);
struct kdtls_peer *kdtls_station_peer(struct kdtls_device *device, const u8 *mac);
void kdtls_stations_hand_over(struct kdtls_peer *old, struct kdtls_peer *peer);
void kdtls_stations_forget(struct kdtls_peer *peer);

/* xmit.c */
netdev_tx_t kdtls_device_xmit(struct sk_buff *skb, struct net_device *dev);
struct sk_buff *kdtls_peer_dequeue(struct kdtls_peer *peer);
void kdtls_peer_wake(struct kdtls_peer *peer);

/* loop.c */
void kdtls_loop_init(void);
void kdtls_loop_mark(struct sock *sk);
bool kdtls_loop_is_marked(const struct sk_buff *skb);
bool kdtls_loop_is_route(const struct kdtls_route *route);

/* send.c */
void kdtls_peer_worker(struct work_struct *work);

/* cut.c */
netdev_features_t kdtls_cut_features(struct sk_buff *skb, struct net_device *dev,
				     netdev_features_t features);
unsigned int kdtls_cut_longest(const struct sk_buff *skb);
int kdtls_cut(struct kdtls_peer *peer, const struct sk_buff *skb, bool last, unsigned int *bytes);

/* mtu.c */
int kdtls_mtu_queue_create(void);
void kdtls_mtu_queue_destroy(void);
void kdtls_mtu_init(struct kdtls_device *device);
int kdtls_mtu_change(struct net_device *dev, int mtu);
void kdtls_mtu_review(struct kdtls_device *device);
unsigned int kdtls_mtu_of(const struct kdtls_peer *peer, int max_payload, unsigned int link_len);
void kdtls_mtu_watch(struct kdtls_peer *peer);
void kdtls_mtu_set_path(struct kdtls_peer *peer, unsigned int confirmed, unsigned int limit);
void kdtls_mtu_note_route(struct kdtls_peer *peer, struct kdtls_route *route);
bool kdtls_mtu_refuse(struct kdtls_peer *peer, const struct kdtls_route *route,
		      struct sk_buff *skb);

#endif /* _KDTLS_DEVICE_DEVICE_H */
