/* SPDX-License-Identifier: GPL-2.0-only */
/* The network device and its peers: sockets, and the files of fallback peers. */
#ifndef _KDTLS_DEVICE_DEVICE_H
#define _KDTLS_DEVICE_DEVICE_H

#include <linux/kdtls_device.h>
#include <linux/netdevice.h>
#include <linux/netfilter.h>
#include <net/gro_cells.h>

#include "device/allowed.h"
#include "sock.h"
#include "upcalls.h"

/* Lets a GSO packet fit one batch: this many datagrams of the usual MTU make 64 KiB. */
#define KDTLS_GSO_SEGMENTS 44
/* How long a queued packet may wait for a full link. Senders have to learn of that from losses. */
#define KDTLS_MAX_CONGESTED_TIME (HZ / 4)
#define KDTLS_EXPIRY_INTERVAL (HZ / 20)

struct kdtls_fallback;

/*
 * Locks, outermost first:
 *
 *   the RTNL, or a socket's rx.lock
 *   kdtls_device_mutex  the set of peers, and their allowed addresses
 *   a socket's tx.lock  only with trylock
 *   device->fdb_lock    (BH) the learnt MAC addresses
 *   device->mtu_lock    (BH) the peers' MTUs
 *   peer->queue.lock    (BH) packets waiting to be encrypted; inside the socket's queue lock
 *
 * Nothing waits for a socket's mutex under kdtls_device_mutex, and a peer's workers take neither
 * that nor the RTNL. So a task that detaches a peer can wait for them to finish. It must not wait
 * for the socket's own workers, which take the mutex.
 *
 * Lifetime: a peer holds no reference to its socket, its device or a namespace. Instead, the socket
 * detaches it on close or when the connection ends, and the device does so in ndo_uninit. Packets
 * find a peer under RCU, through a table or through its socket, so the peer and its device are
 * freed a grace period after it is detached. A fallback peer's file takes the socket's part in all
 * this, and the file's write lock stands for rx.lock.
 */
extern struct mutex kdtls_device_mutex;
/* Runs the peers' workers. It is per CPU, since an unbound workqueue's CPUs share a lock. */
extern struct workqueue_struct *kdtls_peer_workqueue;

/**
 * struct kdtls_device - the private data of a dtls net_device
 * @dev: the net_device
 * @ethernet: packets have Ethernet headers; constant
 * @closed: the device is being deleted; under kdtls_device_mutex
 * @lock_file: the file that holds the advisory lock, or NULL. It and the device point to each other
 *     without a reference, until either is released; under kdtls_device_mutex
 * @peers: indexed by ID; written under kdtls_device_mutex
 * @peer_count: the number of @peers; under kdtls_device_mutex
 * @last_id: the ID of the newest peer; under kdtls_device_mutex
 * @allowed: maps address prefixes to peers; written under kdtls_device_mutex, read under RCU
 * @fdb_lock: protects writes to @fdb, @fdb_count and each peer's FDB list
 * @fdb: the forwarding database of learnt MAC addresses; read under RCU
 * @fdb_count: the number of entries in @fdb
 * @gro_cells: pass received packets to GRO
 * @mtu_lock: protects @mtus and writes to each peer's MTU
 * @mtus: the peers, from the largest MTU down
 * @user_mtu: the MTU that the user has set, which is an upper bound, or 0. Written under the RTNL
 *     and kdtls_device_mutex
 * @mtu_auto_update: the MTU change in progress comes from @mtu_work; under the RTNL
 * @mtu_work: updates the MTU. It takes the RTNL, so it cannot be cancelled and holds @dev instead
 * @path_poll: makes some peers recheck their routes each second, while there are peers
 * @path_poll_next: the ID at which @path_poll continues
 * @no_carrier_hook: registered, and has its device set, while that is up without carrier; under the
 *     RTNL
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
	spinlock_t fdb_lock; /* BH */
	struct rhashtable fdb;
	unsigned int fdb_count;
	struct gro_cells gro_cells;
	spinlock_t mtu_lock; /* BH */
	struct rb_root_cached mtus;
	unsigned int user_mtu;
	bool mtu_auto_update;
	struct work_struct mtu_work;
	struct delayed_work path_poll;
	unsigned long path_poll_next;
	struct nf_hook_ops no_carrier_hook;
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

/* Inner flows are hashed to numbers of this size, and a peer's queue uses the low bits. */
#define KDTLS_FLOW_BITS 10
#define KDTLS_QUEUE_FLOWS 256

/**
 * struct kdtls_peer_queue - packets waiting to be encrypted; see queue.c
 * @lock: covers the rest
 * @count: the number of @packets; also read without the lock
 * @bytes: their total truesize
 * @now: the virtual time, in bytes: the latest start of a packet that has left
 * @packets: in the order of their virtual start times
 * @ends: for each flow, when its last packet ends
 */
struct kdtls_peer_queue {
	spinlock_t lock; /* BH */
	unsigned int count;
	unsigned int bytes;
	u32 now;
	struct rb_root_cached packets;
	u32 ends[KDTLS_QUEUE_FLOWS];
};

/**
 * struct kdtls_peer_backlog - bounds the encrypted packets that wait below the socket; tx.lock
 * @limit: of their truesize. This and @full_bytes are also read without the lock
 * @full_bytes: what there was when it reached the limit, or 0 if it has fallen to half since
 * @full_at: when that was, in jiffies
 */
struct kdtls_peer_backlog {
	unsigned int limit;
	unsigned int full_bytes;
	unsigned long full_at;
};

/**
 * struct kdtls_device_peer - the attachment of a socket or a fallback file to a device
 * @device: constant
 * @dsk: the socket; constant. Use it only from the workers or @wait, under kdtls_device_mutex, or
 *     while not @dead, under @queue's lock or on the direct path
 * @fallback: the file's data if @dsk is NULL, and otherwise NULL; constant. Use it only from that
 *     file, under kdtls_device_mutex, or while not @dead, under @queue's lock
 * @pool: the socket's or the file's, which @queue is charged to; constant
 * @id: unique in the device; constant
 * @type_len: 1 if each record starts with a type byte, otherwise 0; constant
 * @data_type: the type byte of records that carry packets; constant
 * @dead: the peer has been detached; set under @queue's lock and the socket's queue lock
 * @blocked: @work waits for the socket to wake it
 * @path_changed: @work must recheck the route even if it has no packet to send
 * @predecessor: the attached peer that it has replaced, or NULL; under kdtls_device_mutex
 * @successor: the attached peer that has replaced it, or NULL. Written under kdtls_device_mutex,
 *     and without that only compared with NULL
 * @mtu: the largest IP packet that the peer takes, or 0 until that is known. After attaching, it is
 *     written under tx.lock and mtu_lock. A fallback peer's is written under kdtls_device_mutex
 *     and mtu_lock, and is 0 while @leads is
 * @mtu_node: in the device's tree unless @mtu is 0; under mtu_lock
 * @max_payload: the largest record payload on the route that was last used; under tx.lock
 * @path_confirmed: the largest record payload that a path MTU probe has carried; written under
 *     kdtls_device_mutex
 * @path_limit: the largest that probes have not ruled out; written under kdtls_device_mutex
 * @allowed: its allowed addresses, or NULL once @dead; written under kdtls_device_mutex
 * @leads: for how many prefixes a fallback peer is sent the packets; under kdtls_device_mutex
 * @fdb: the FDB entries learnt from this peer; under fdb_lock
 * @fdb_count: the length of @fdb; under fdb_lock
 * @backlog: how much may be encrypted and not yet sent
 * @expired_at: when @work last looked for packets that had waited too long, in jiffies
 * @tx_cpu: where @work runs; constant
 * @rx_cpu: where @rx_work runs; constant
 * @work: encrypts and sends the packets of @queue. For a fallback peer it only drops old ones
 * @rx_work: decrypts the socket's packets
 * @wait: on the socket's wait queue, for buffer space, a new key, or the end of the connection
 * @rx_batch: received packets that go to GRO together; under rx.lock
 * @last_rx: when the last application record arrived, in jiffies; written under rx.lock
 * @last_source: caches the last IP source address that was allowed; under rx.lock
 * @last_source_version: the version of the device's table at that time; under rx.lock
 * @last_spoofed: the last address that it was not allowed to use, or all zeros; under @queue's lock
 * @stats: indexed by enum kdtls_peer_stat
 * @rcu: defers freeing
 * @queue: packets waiting to be encrypted. Only @work or a fallback peer's readers dequeue, until
 *     the peer is detached
 */
struct kdtls_device_peer {
	struct kdtls_device *device;
	struct kdtls_sock *dsk;
	struct kdtls_fallback *fallback;
	struct kdtls_pool *pool;
	unsigned long id;
	u8 type_len;
	u8 data_type;
	bool dead;
	bool blocked;
	bool path_changed;
	struct kdtls_device_peer *predecessor;
	struct kdtls_device_peer *successor;
	unsigned int mtu;
	struct rb_node mtu_node;
	unsigned int max_payload;
	unsigned int path_confirmed;
	unsigned int path_limit;
	struct kdtls_allowed_list __rcu *allowed;
	unsigned int leads;
	struct list_head fdb;
	unsigned int fdb_count;
	struct kdtls_peer_backlog backlog;
	unsigned long expired_at;
	int tx_cpu;
	int rx_cpu;
	struct delayed_work work;
	struct work_struct rx_work;
	struct wait_queue_entry wait;
	struct sk_buff_head rx_batch;
	unsigned long last_rx;
	struct kdtls_allowed_prefix last_source;
	unsigned long last_source_version;
	struct kdtls_allowed_prefix last_spoofed;
	atomic64_t stats[KDTLS_PEER_STATS];
	struct rcu_head rcu;
	struct kdtls_peer_queue queue;
};

/**
 * struct kdtls_peer_config - the parameters for attaching a socket
 * @list: the allowed addresses; the peer takes ownership on success
 * @data_type: the type byte of records that carry packets, or NULL if records have none
 * @replaces: the ID of the same peer's previous connection, or 0
 * @max_payload: the socket's largest record payload, or negative if unknown
 */
struct kdtls_peer_config {
	struct kdtls_allowed_list *list;
	const u8 *data_type;
	u64 replaces;
	int max_payload;
};

/**
 * struct kdtls_packet_info - the result of kdtls_packet_parse()
 * @protocol: the EtherType, after any VLAN tags
 * @offset: of that protocol's header
 * @ecn: the IP header's ECN field, or INET_ECN_NOT_ECT
 */
struct kdtls_packet_info {
	__be16 protocol;
	u8 offset;
	u8 ecn;
};

/**
 * struct kdtls_xmit_cb - skb->cb of a packet in a peer's queue
 * @inner: its parsed headers
 * @flow: the number of its flow, of KDTLS_FLOW_BITS bits
 * @start: its virtual start time
 * @enqueued_at: in jiffies
 * @charge: the bytes charged for it, since its truesize may change
 */
struct kdtls_xmit_cb {
	struct kdtls_packet_info inner;
	u16 flow;
	u32 start;
	unsigned long enqueued_at;
	unsigned int charge;
};

/* Rate-limited, since remote peers and local senders can cause these messages. */
#define kdtls_peer_dbg(peer, fmt, ...)                                                      \
	do {                                                                                \
		const struct kdtls_device_peer *__peer = (peer);                            \
		net_dbg_ratelimited("%s: peer %lu: " fmt, netdev_name(__peer->device->dev), \
				    __peer->id, ##__VA_ARGS__);                             \
	} while (0)

static inline struct kdtls_xmit_cb *kdtls_xmit_cb(const struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct kdtls_xmit_cb) > sizeof(skb->cb));
	return (struct kdtls_xmit_cb *)skb->cb;
}

static inline const struct kdtls_allowed_list *kdtls_peer_list(const struct kdtls_device_peer *peer)
{
	return rcu_dereference_protected(peer->allowed, lockdep_is_held(&kdtls_device_mutex));
}

static inline unsigned int kdtls_link_header_len(const struct kdtls_device *device)
{
	return device->ethernet ? ETH_HLEN : 0;
}

static inline bool kdtls_peer_has_packets(const struct kdtls_device_peer *peer)
{
	return READ_ONCE(peer->queue.count);
}

static inline void kdtls_peer_start_tx(struct kdtls_device_peer *peer)
{
	mod_delayed_work_on(peer->tx_cpu, kdtls_peer_workqueue, &peer->work, 0);
}

static inline void kdtls_peer_count_tx(struct kdtls_device_peer *peer, unsigned int packets,
				       unsigned int bytes)
{
	atomic64_add(packets, &peer->stats[KDTLS_PEER_TX_PACKETS]);
	atomic64_add(bytes, &peer->stats[KDTLS_PEER_TX_BYTES]);
	local_bh_disable();
	dev_sw_netstats_tx_add(peer->device->dev, packets, bytes);
	local_bh_enable();
}

/* link.c */
int kdtls_device_register(void);
void kdtls_device_unregister(void);
struct kdtls_device *kdtls_device_of(const struct net_device *dev);
struct file *kdtls_link_lock(struct kdtls_device *device);

/* netlink.c */
int kdtls_device_netlink_register(void);
void kdtls_device_netlink_unregister(void);

/* peer.c */
struct kdtls_device_peer *kdtls_peer_attach(struct kdtls_device *device, struct kdtls_sock *dsk,
					    const struct kdtls_peer_config *config,
					    struct netlink_ext_ack *extack);
struct kdtls_device_peer *kdtls_peer_attach_fallback(struct kdtls_device *device,
						     struct kdtls_fallback *fallback,
						     struct kdtls_pool *pool,
						     struct kdtls_allowed_list *list,
						     struct netlink_ext_ack *extack);
void kdtls_peer_detach(struct kdtls_device_peer *peer);
void kdtls_peer_drop(struct kdtls_device_peer *peer, enum kdtls_peer_stat reason,
		     struct sk_buff *skb);

/* fallback.c */
struct file *kdtls_fallback_create(const struct sock *creator);
struct kdtls_device_peer *kdtls_fallback_attach(struct kdtls_device *device, struct file *file,
						struct kdtls_allowed_list *list,
						struct netlink_ext_ack *extack);
void kdtls_fallback_hang_up(struct kdtls_fallback *fallback);
bool kdtls_fallback_xmit(struct kdtls_device_peer *peer, struct sk_buff *skb);
void kdtls_fallback_wake(struct kdtls_device_peer *peer);
void kdtls_fallback_expire_work(struct work_struct *work);
void kdtls_fallback_assert_writer(const struct kdtls_device_peer *peer);

/* inner.c */
bool kdtls_packet_parse(struct sk_buff *skb, bool ethernet, struct kdtls_packet_info *inner);

/* source.c */
const struct kdtls_allowed_entry *kdtls_destination_match(struct kdtls_device *device,
							  const struct sk_buff *skb);
bool kdtls_destination_is_allowed(struct kdtls_device_peer *peer, const struct sk_buff *skb);
bool kdtls_source_is_allowed(struct kdtls_device_peer *peer, const struct sk_buff *skb,
			     const struct kdtls_packet_info *inner,
			     struct kdtls_allowed_prefix *refused);

/* fdb.c */
int kdtls_fdb_init(struct kdtls_device *device);
void kdtls_fdb_destroy(struct kdtls_device *device);
const struct kdtls_allowed_entry *kdtls_fdb_find_static(struct kdtls_device *device, const u8 *mac);
bool kdtls_fdb_learn(struct kdtls_device_peer *peer, const u8 *mac);
struct kdtls_device_peer *kdtls_fdb_lookup(struct kdtls_device *device, const u8 *mac);
void kdtls_fdb_transfer(struct kdtls_device_peer *old, struct kdtls_device_peer *peer);
void kdtls_fdb_flush(struct kdtls_device_peer *peer);

/* xmit.c */
netdev_tx_t kdtls_device_xmit(struct sk_buff *skb, struct net_device *dev);

/* queue.c */
bool kdtls_peer_enqueue(struct kdtls_device_peer *peer, struct sk_buff *skb);
struct sk_buff *kdtls_peer_dequeue(struct kdtls_device_peer *peer);
void kdtls_peer_expire(struct kdtls_device_peer *peer, unsigned long max_age);
void kdtls_peer_wake(struct kdtls_device_peer *peer);

/* backlog.c */
void kdtls_peer_backlog_init(struct kdtls_device_peer *peer);
bool kdtls_peer_backlog_is_low(const struct kdtls_device_peer *peer);
bool kdtls_peer_backlog_has_room(struct kdtls_device_peer *peer);

/* icmp.c */
bool kdtls_icmp_too_big(struct sk_buff *skb, struct dst_entry *outer, unsigned int mtu);
void kdtls_icmp_no_peer(struct kdtls_device *device, struct sk_buff *skb);
void kdtls_icmp_follow_carrier(struct kdtls_device *device);

/* loop.c */
void kdtls_loop_init(void);
void kdtls_loop_mark(struct sock *sk, u32 flow);
bool kdtls_loop_is_marked(const struct sk_buff *skb);
bool kdtls_loop_is_route(const struct kdtls_route *route);

/* rx.c */
void kdtls_device_rx_work(struct work_struct *work);
void kdtls_device_rx_fallback(struct kdtls_device_peer *peer, struct sk_buff *skb,
			      unsigned int len);

/* tx.c */
bool kdtls_device_tx_direct(struct kdtls_device_peer *peer, struct sk_buff *skb);
void kdtls_device_tx_work(struct work_struct *work);

/* tso.c */
netdev_features_t kdtls_tso_features_check(struct sk_buff *skb, struct net_device *dev,
					   netdev_features_t features);
unsigned int kdtls_tso_max_segment_len(const struct sk_buff *skb);
int kdtls_tso_segment(struct kdtls_device_peer *peer, const struct sk_buff *skb, bool last,
		      unsigned int *bytes);

/* mtu.c */
int kdtls_mtu_workqueue_create(void);
void kdtls_mtu_workqueue_destroy(void);
void kdtls_mtu_init(struct kdtls_device *device);
int kdtls_mtu_change(struct net_device *dev, int mtu);
void kdtls_mtu_schedule_update(struct kdtls_device *device);
unsigned int kdtls_mtu_of_peer(const struct kdtls_device_peer *peer, int max_payload,
			       unsigned int link_len);
void kdtls_mtu_set_peer(struct kdtls_device_peer *peer, unsigned int mtu);
void kdtls_mtu_start_polling(struct kdtls_device_peer *peer);
void kdtls_mtu_set_path(struct kdtls_device_peer *peer, unsigned int confirmed, unsigned int limit);
void kdtls_mtu_update_from_route(struct kdtls_device_peer *peer, struct kdtls_route *route);
bool kdtls_mtu_drop_too_big(struct kdtls_device_peer *peer, const struct kdtls_route *route,
			    struct sk_buff *skb);
unsigned int kdtls_mtu_of_fallback(const struct kdtls_device_peer *peer);
void kdtls_mtu_update_fallback(struct kdtls_device_peer *peer);
bool kdtls_mtu_drop_too_big_fallback(struct kdtls_device_peer *peer, struct sk_buff *skb);

#endif /* _KDTLS_DEVICE_DEVICE_H */
