/* SPDX-License-Identifier: GPL-2.0-only */
/* The DTLS socket. */
#ifndef _KDTLS_SOCK_H
#define _KDTLS_SOCK_H

#include <linux/kdtls.h>
#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "base/netns.h"
#include "compat/compat.h"
#include "conn/types.h"
#include "listen/types.h"
#include "rx/types.h"
#include "tx/types.h"
#include "udp/types.h"

struct kdtls_error_notifier;
struct kdtls_device_peer;
struct kdtls_pool;
struct kdtls_agent_request;
struct kdtls_facts;

/*
 * Locks, outermost first:
 *
 *   work_mutex      of a sockmap's struct sk_psock: the messages that are redirected here
 *   socket lock     what changes the socket's identity: bind, connect, listen,
 *                   accept, options, key installation, establishment
 *   a UDP socket's  lock, while DTLS_ADOPT takes it over
 *   rx.lock         the receive keys, decryption, and the decrypted records
 *   tx.lock         sequence numbers, the send key and all that is being sent
 *   control.lock    what the two directions share: pending ACKs, the flight,
 *                   connection IDs, path checks
 *   agent.lock      a namespace's requests for handshakes; never with control.lock
 *   usk->lock       (BH) the order of one UDP socket's packets
 *   direct.lock     (BH) stands in for rx.lock or tx.lock: see base/direct.h
 *   listener.lock   (BH) hellos
 *   port->lock      (BH) which addresses and IDs lead to which socket
 *   the queue lock  (BH) sk_receive_queue.lock: whether packets may be queued
 *
 * The data path never takes the socket lock, and sending and receiving run in
 * parallel. rx.lock and tx.lock are held across copies from and to user space,
 * which can stall for ever. So neither the workers nor the receive path ever
 * wait for them: see kdtls_control_kick(). The socket lock is held across such
 * copies too, so whatever the agent can call waits for it killably. During the
 * agent's handshake the owner makes no copy under the other two.
 *
 * Lifetime: the file holds the only lasting reference, and the memory is freed
 * after a grace period. Packets, the idle timer and netlink find it under RCU.
 * They count and read plain fields, and do more only under the queue lock, a
 * direct.lock or listener.lock, which release takes too. Other sockets and
 * ICMP errors reach it under port->lock, while it is in the flow table. Release
 * closes all those paths, stops the workers and frees the keys. Packets still in a
 * device's queue then hold nothing but the memory, and so do a sockmap's state
 * and redirected records: see socket/sockmap.c and rx/verdict.c.
 */

enum kdtls_flag {
	KDTLS_ACCEPTED, /* came from a listener or DTLS_ADOPT, and has not migrated locally */
	KDTLS_WAS_LISTENING, /* has been a listener */
	KDTLS_DELEGATED, /* the agent runs its handshakes; cleared once established */
	KDTLS_BY_AGENT, /* the agent has established it */
	KDTLS_ADOPTING, /* DTLS_ADOPT has begun and not finished; for good if it has failed */
	KDTLS_UNVALIDATED, /* the anti-amplification limit applies */
	KDTLS_TX_KEYED,
	KDTLS_RX_KEYED,
	KDTLS_RX_HANDSHAKE_KEYED,
	KDTLS_CONFIRMED, /* a record has shown that the peer's handshake is complete */
	KDTLS_WANT_UPDATE,
	KDTLS_WANT_PEER_UPDATE,
	KDTLS_UPDATE_REQUESTED, /* update_requested was sent and is not yet answered */
	KDTLS_UPDATING, /* our KeyUpdate is in the flight */
	KDTLS_IN_FLIGHT, /* the flight is not empty */
	KDTLS_FLIGHT_IDLE, /* ... but retransmission is paused until there is traffic */
	KDTLS_LAST_KEY, /* the send key cannot be updated */
	KDTLS_EXPIRING, /* a key that cannot be updated is near its limit */
	KDTLS_SHUT_RD,
	KDTLS_SHUT_WR,
	KDTLS_PEER_CLOSED,
	KDTLS_ALERT_RECEIVED,
	KDTLS_ALERT_SENT,
	KDTLS_CIDS, /* connection IDs were negotiated */
	KDTLS_PEER_HAS_CIDS, /* ... and the peer's is not empty */
	KDTLS_PATH_CHECKS,
	KDTLS_ANNOUNCING, /* we have migrated, and the peer has not confirmed it */
	KDTLS_MOVED, /* DTLS_MOVED has a path to give */
	KDTLS_RELEASING, /* workers must not start; set under the queue lock */
};

/**
 * struct kdtls_negotiated - what was negotiated; fixed by the first key
 * @cipher: NULL until then
 * @version: DTLS_PROTOCOL_*
 * @number: the IANA number
 * @role: enum dtls_role
 * @digests: keyed hashes of the installed keys, to refuse one twice
 */
struct kdtls_negotiated {
	const struct kdtls_cipher *cipher;
	u16 version;
	u16 number;
	u8 role;
	u64 digests[3];
};

/**
 * struct kdtls_options - written under the socket lock, read with READ_ONCE()
 * @limits: DTLS_KEY_LIMITS; those in force once there is a cipher
 * @retransmit_ms: DTLS_RETRANSMIT_MS
 * @segment: DTLS_SEGMENT
 * @padding: DTLS_PADDING
 * @pack: DTLS_PACK
 * @flow_hash: DTLS_FLOW_HASH
 * @gro: DTLS_GRO
 * @follow: DTLS_FOLLOW
 * @notify_moves: DTLS_NOTIFY_MOVES
 */
struct kdtls_options {
	struct dtls_key_limits limits;
	u16 retransmit_ms;
	u16 segment;
	u16 padding;
	u16 pack;
	u16 flow_hash;
	u16 gro;
	u16 follow;
	u16 notify_moves;
};

/**
 * struct kdtls_sock - a socket of either family, in any state
 * @inet: must be first
 * @net: its namespace's state
 * @pool: bounds its queued packets and decrypted records, or NULL; constant
 * @id: its index in @net, or 0
 * @state: enum dtls_state, but never FAILED. Changed under the socket lock, and for a connected
 *	socket under rx.lock and tx.lock too
 * @error: the errno that ended the connection; set once, with cmpxchg()
 * @flags: enum kdtls_flag; atomic
 * @alert_received: valid once its flag is set; rx.lock
 * @alert_sent: valid once its flag is set; tx.lock
 * @hello: the hello that an accepted socket was made for; port->lock
 * @agent_error: an ICMP error for the agent. sk_err_soft would be taken by SO_ERROR
 * @port: NULL until bound; changed under the socket lock, and once connected, all the mutexes
 * @usk: its UDP socket; NULL unless it has bound @port itself; socket lock
 * @member: a listener's or cleartext socket's entry in a group of @port; port->lock
 * @entry: its addresses, and its node in the flow table. The addresses change while it is out of
 *	the table, under rx.lock, the queue lock and, once established, control.lock. The sending
 *	side has its own copy, tx.flow
 * @credit: bytes that may be sent while KDTLS_UNVALIDATED
 * @suite: version, cipher and role; socket lock, and constant once there is a key
 * @options: SOL_DTLS options that the data path reads; written under the socket lock
 * @request: its state for the agent, or NULL; set under the socket lock
 * @facts: what the handshake has proved, or NULL; socket lock, and constant once established
 * @notifier: a kernel user's error notification, or NULL; the queue lock
 * @listener: the hellos that wait for accept; listener.lock
 * @tx: the send key and the unsent data; tx.lock
 * @rx: the receive keys and the record queues; rx.lock
 * @control: ACKs and retransmissions; control.lock and tx.lock, field by field
 * @cids: connection IDs; rx.lock and control.lock, field by field
 * @paths: path checks and migration; control.lock and tx.lock, field by field
 * @peer: its attachment to a network device, or NULL; see device/device.h
 * @stats: drop counters are added to atomically; each other one is written under one lock
 * @inet6: must be last. An AF_INET socket ends before it, so read it with kdtls_inet6()
 *
 * Mind the holes: on Linux 6.12 an AF_INET socket has no byte to spare if 12 are to fit a slab.
 */
struct kdtls_sock {
	struct inet_sock inet;
	struct kdtls_net *net;
	struct kdtls_pool *pool;
	unsigned long flags;
	u32 id;
	int error;
	int agent_error;
	u8 state;
	u8 alert_received;
	u8 alert_sent;
	struct kdtls_hello_id hello;
	struct kdtls_port *port;
	struct kdtls_udp_sock *usk;
	struct kdtls_reuseport_member member;
	struct kdtls_flow_entry entry;
	atomic64_t credit;
	struct kdtls_negotiated suite;
	struct kdtls_options options;
	struct kdtls_agent_request *request;
	struct kdtls_facts *facts;
	struct kdtls_error_notifier *notifier;
	struct kdtls_backlog listener;
	struct kdtls_tx tx;
	struct kdtls_rx rx;
	struct kdtls_control control;
	struct kdtls_cid_state cids;
	struct kdtls_paths paths;
	struct kdtls_device_peer __rcu *peer;
	atomic64_t stats[__DTLS_STAT_COUNT];
	struct ipv6_pinfo inet6;
};

static inline struct kdtls_sock *kdtls_sk(struct sock *sk)
{
	return container_of(sk, struct kdtls_sock, inet.sk);
}

extern const struct ipv6_pinfo kdtls_no_inet6;

/* All zeros for an AF_INET socket */
static inline const struct ipv6_pinfo *kdtls_inet6(const struct kdtls_sock *dsk)
{
	return dsk->inet.pinet6 ?: &kdtls_no_inet6;
}

static inline struct kdtls_sock *kdtls_entry_sk(struct kdtls_flow_entry *entry)
{
	return container_of(entry, struct kdtls_sock, entry);
}

static inline bool kdtls_test_flag(const struct kdtls_sock *dsk, enum kdtls_flag flag)
{
	return test_bit(flag, &dsk->flags);
}

static inline bool kdtls_test_any_flag(const struct kdtls_sock *dsk, unsigned long mask)
{
	return READ_ONCE(dsk->flags) & mask;
}

static inline bool kdtls_is_established(const struct kdtls_sock *dsk)
{
	return READ_ONCE(dsk->state) == DTLS_STATE_ESTABLISHED;
}

static inline bool kdtls_is_connected(const struct kdtls_sock *dsk)
{
	u8 state = READ_ONCE(dsk->state);

	return state == DTLS_STATE_ESTABLISHED || state == DTLS_STATE_HANDSHAKE;
}

static inline bool kdtls_is_cleartext(const struct kdtls_sock *dsk)
{
	/* Pairs with kdtls_cleartext_share_port(). */
	return smp_load_acquire(&dsk->state) == DTLS_STATE_CLEARTEXT;
}

static inline bool kdtls_is_delegated(const struct kdtls_sock *dsk)
{
	/* Pairs with kdtls_agent_request_submit(). */
	return test_bit_acquire(KDTLS_DELEGATED, &dsk->flags);
}

static inline struct kdtls_validation *kdtls_validation_of(const struct kdtls_sock *dsk)
{
	/* Pairs with kdtls_validation_set(). */
	return smp_load_acquire(&dsk->listener.validation);
}

static inline bool kdtls_validation_is_enabled(const struct kdtls_sock *dsk)
{
	const struct kdtls_validation *validation = kdtls_validation_of(dsk);

	return validation && READ_ONCE(validation->enabled);
}

static inline bool kdtls_is_handshake_option(int name)
{
	return name >= DTLS_HANDSHAKE && name <= DTLS_TX_CID;
}

/* Whether records reach it by connection ID, from any address. */
static inline bool kdtls_is_found_by_cid(const struct kdtls_sock *dsk)
{
	return kdtls_is_established(dsk) && READ_ONCE(dsk->cids.len);
}

static inline bool kdtls_is_attached(const struct kdtls_sock *dsk)
{
	return rcu_access_pointer(dsk->peer);
}

static inline bool kdtls_is_1_3(const struct kdtls_sock *dsk)
{
	return dsk->suite.version == DTLS_PROTOCOL_1_3;
}

/* Returns 0, or the negative errno that ended the connection. */
static inline int kdtls_sk_failure(const struct kdtls_sock *dsk)
{
	return -READ_ONCE(dsk->error);
}

/*
 * Returns 0 if the socket is in @state, HANDSHAKE or ESTABLISHED, and otherwise the call's
 * errno.
 */
static inline int kdtls_check_state(const struct kdtls_sock *dsk, enum dtls_state state)
{
	u8 actual = READ_ONCE(dsk->state);

	if (likely(actual == state))
		return 0;
	return actual == DTLS_STATE_ESTABLISHED ? -EISCONN : -ENOTCONN;
}

/* The same, but a fatal error of the connection takes precedence. */
static inline int kdtls_check_alive(const struct kdtls_sock *dsk, enum dtls_state state)
{
	return kdtls_sk_failure(dsk) ?: kdtls_check_state(dsk, state);
}

static inline void kdtls_stats_add(struct kdtls_sock *dsk, enum dtls_stat stat, s64 amount)
{
	atomic64_set(&dsk->stats[stat], atomic64_read(&dsk->stats[stat]) + amount);
	kdtls_net_stats_add(dsk->net, stat, amount);
}

#endif /* _KDTLS_SOCK_H */
