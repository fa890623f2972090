/* SPDX-License-Identifier: GPL-2.0-only */
/* The DTLS socket. */
#ifndef _KDTLS_SOCK_H
#define _KDTLS_SOCK_H

#include <linux/kdtls.h>
#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "compat/compat.h"
#include "control.h"
#include "flow.h"
#include "listener.h"
#include "net.h"
#include "rx.h"
#include "tx.h"

/*
 * Locks, outermost first:
 *
 *   socket lock     what changes the socket's identity: bind, connect, listen,
 *                   accept, options, key installation, establishment
 *   rx.lock         opening records, and all that was opened
 *   tx.lock         sequence numbers, the send key and all that is being sent
 *   control.lock    what the two directions share: pending ACKs, the flight
 *   tunnel->lock    (BH) whether and where packets reach the socket
 *
 * The data path never takes the socket lock, and sending and receiving run in
 * parallel. rx.lock and tx.lock are held across copies from and to user space,
 * which can stall for ever. So neither the workers nor the receive path ever
 * wait for them: see kdtls_control_kick().
 *
 * Lifetime: the file holds the only lasting reference. Packets and other
 * sockets reach this one only under tunnel->lock, while it is in the flow table
 * or is its tunnel's listener. Netlink reaches it under RCU and reads only
 * plain fields. Release takes it out of all three, stops the workers and frees
 * the keys. Packets still in a device's queue then hold nothing but the memory.
 */

enum kdtls_flag {
	KDTLS_ACCEPTED, /* came from a listener, and did not bind its tunnel */
	KDTLS_STOPPED, /* has been a listener */
	KDTLS_UNVALIDATED, /* sending spends credit */
	KDTLS_TX_KEYED,
	KDTLS_RX_KEYED,
	KDTLS_RX_HANDSHAKE_KEYED,
	KDTLS_CONFIRMED, /* the peer has shown that its handshake is over */
	KDTLS_WANT_UPDATE,
	KDTLS_WANT_PEER_UPDATE,
	KDTLS_PEER_ASKED, /* update_requested was sent and is not yet answered */
	KDTLS_UPDATING, /* our KeyUpdate is in the flight */
	KDTLS_IN_FLIGHT, /* the flight is not empty */
	KDTLS_DORMANT, /* ... but its timer has given up until there is traffic */
	KDTLS_LAST_KEY, /* the send key can have no successor */
	KDTLS_EXPIRING, /* a key that cannot be replaced is wearing out */
	KDTLS_SHUT_RD,
	KDTLS_SHUT_WR,
	KDTLS_PEER_CLOSED,
	KDTLS_ALERT_RECEIVED,
	KDTLS_ALERT_SENT,
	KDTLS_RELEASING, /* workers must not start */
};

/**
 * struct kdtls_suite - what was negotiated; fixed by the first key
 * @cipher: NULL until then
 * @version: DTLS_PROTOCOL_*
 * @number: the IANA number
 * @role: enum dtls_role
 * @driver: the crypto driver's name
 * @digests: keyed hashes of the installed keys, to refuse one twice
 */
struct kdtls_suite {
	const struct kdtls_cipher *cipher;
	u16 version;
	u16 number;
	u8 role;
	char driver[sizeof_field(struct dtls_info, driver)];
	u64 digests[3];
};

/**
 * struct kdtls_options - written under the socket lock, read with READ_ONCE()
 * @limits: DTLS_KEY_LIMITS; those in force once there is a cipher
 * @retransmit_ms: DTLS_RETRANSMIT_MS
 * @segment: DTLS_SEGMENT
 * @padding: DTLS_PADDING
 * @gro: DTLS_GRO
 */
struct kdtls_options {
	struct dtls_key_limits limits;
	u16 retransmit_ms;
	u16 segment;
	u16 padding;
	u16 gro;
};

/**
 * struct kdtls_sock - a socket of either family, in any state
 * @inet: must be first
 * @net: its namespace's state
 * @id: its index in @net, or 0
 * @state: enum dtls_state, but never FAILED. Socket lock; a connected socket's
 *	changes under rx.lock and tx.lock too
 * @error: what ended the connection; set once, under no lock
 * @flags: enum kdtls_flag; atomic
 * @alert_received: valid once its flag is set; rx.lock
 * @alert_sent: valid once its flag is set; tx.lock
 * @tunnel: NULL until bound; socket lock
 * @entry: the addresses; changed under the socket lock, rx.lock and tx.lock,
 *	and only while out of the flow table. A listener's are of the hello that it answers
 * @hello: the hello that an accepted socket was made for; tunnel->lock
 * @credit: bytes that may be sent while KDTLS_UNVALIDATED
 * @suite: socket lock; constant for whoever can reach a key
 * @options: see the struct
 * @listener: see the struct
 * @tx: see the struct
 * @rx: see the struct
 * @control: see the struct
 * @stats: each has writers under one lock only
 * @inet6: must be last
 */
struct kdtls_sock {
	struct inet_sock inet;
	struct kdtls_net *net;
	u32 id;
	u8 state;
	int error;
	unsigned long flags;
	u8 alert_received;
	u8 alert_sent;
	struct kdtls_tunnel *tunnel;
	struct kdtls_flow_entry entry;
	struct kdtls_hello_id hello;
	atomic64_t credit;
	struct kdtls_suite suite;
	struct kdtls_options options;
	struct kdtls_listener listener;
	struct kdtls_tx tx;
	struct kdtls_rx rx;
	struct kdtls_control control;
	u64 stats[__DTLS_STAT_COUNT];
	struct ipv6_pinfo inet6;
};

extern struct workqueue_struct *kdtls_workqueue;

static inline struct kdtls_sock *kdtls_sk(struct sock *sk)
{
	return container_of(sk, struct kdtls_sock, inet.sk);
}

static inline struct kdtls_sock *kdtls_entry_sk(struct kdtls_flow_entry *entry)
{
	return container_of(entry, struct kdtls_sock, entry);
}

static inline bool kdtls_test(const struct kdtls_sock *dsk, enum kdtls_flag flag)
{
	return test_bit(flag, &dsk->flags);
}

static inline bool kdtls_test_any(const struct kdtls_sock *dsk, unsigned long mask)
{
	return READ_ONCE(dsk->flags) & mask;
}

static inline bool kdtls_is_established(const struct kdtls_sock *dsk)
{
	return READ_ONCE(dsk->state) == DTLS_STATE_ESTABLISHED;
}

static inline bool kdtls_is_1_3(const struct kdtls_sock *dsk)
{
	return dsk->suite.version == DTLS_PROTOCOL_1_3;
}

/* Returns 0, or the negative errno that ended the connection. */
static inline int kdtls_failure(const struct kdtls_sock *dsk)
{
	return -READ_ONCE(dsk->error);
}

/* Whether a call that needs @state, HANDSHAKE or ESTABLISHED, may go on. */
static inline int kdtls_need_state(const struct kdtls_sock *dsk, enum dtls_state state)
{
	u8 actual = READ_ONCE(dsk->state);

	if (likely(actual == state))
		return 0;
	return actual == DTLS_STATE_ESTABLISHED ? -EISCONN : -ENOTCONN;
}

static inline void kdtls_count(struct kdtls_sock *dsk, enum dtls_stat stat, unsigned int amount)
{
	WRITE_ONCE(dsk->stats[stat], dsk->stats[stat] + amount);
	kdtls_net_count(dsk->net, stat, amount);
}

/* socket.c */
int kdtls_protocols_register(void);
void kdtls_protocols_unregister(void);
int kdtls_sock_init(struct sock *sk);
void kdtls_fail(struct kdtls_sock *dsk, int error);
int kdtls_take_error(struct kdtls_sock *dsk);
void kdtls_wake(struct kdtls_sock *dsk, __poll_t events);
int kdtls_wait(struct kdtls_sock *dsk, bool (*ready)(struct kdtls_sock *dsk), long timeout,
	       unsigned long since);

/* connect.c */
int kdtls_get_port(struct sock *sk, unsigned short port);
void kdtls_put_port(struct sock *sk);
int kdtls_ensure_bound(struct kdtls_sock *dsk);
void kdtls_set_flow(struct kdtls_sock *dsk, const struct kdtls_flow *flow);
int kdtls_connect(struct socket *sock, struct sockaddr_unsized *addr, int addr_len, int flags);
int kdtls_check_destination(struct kdtls_sock *dsk, const struct msghdr *msg);
void kdtls_name_peer(const struct sock *sk, const struct kdtls_flow *flow, struct msghdr *msg);

/* install.c */
int kdtls_install_tx_key(struct kdtls_sock *dsk, const struct dtls_key *desc);
int kdtls_install_rx_key(struct kdtls_sock *dsk, const struct dtls_key *desc);
int kdtls_validate_peer(struct kdtls_sock *dsk);
int kdtls_establish(struct kdtls_sock *dsk);
void kdtls_set_limits(struct kdtls_sock *dsk, struct dtls_key_limits limits);

/* sockopt.c */
int kdtls_setsockopt(struct socket *sock, int level, int name, sockptr_t value, unsigned int len);
int kdtls_getsockopt(struct socket *sock, int level, int name, char __user *value, int __user *len);
void kdtls_get_info(struct kdtls_sock *dsk, struct dtls_info *info);
void kdtls_get_stats(struct kdtls_sock *dsk, u64 *stats);

#endif /* _KDTLS_SOCK_H */
