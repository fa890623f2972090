/* SPDX-License-Identifier: GPL-2.0-only */
/* The DTLS socket. */
#ifndef _KDTLS_SOCK_H
#define _KDTLS_SOCK_H

#include <linux/kdtls.h>
#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "cid.h"
#include "compat/compat.h"
#include "control.h"
#include "flow.h"
#include "listener.h"
#include "monitor.h"
#include "net.h"
#include "path.h"
#include "port.h"
#include "rx.h"
#include "tx.h"

/*
 * Locks, outermost first:
 *
 *   socket lock     what changes the socket's identity: bind, connect, listen,
 *                   accept, options, key installation, establishment
 *   rx.lock         opening records, and all that was opened
 *   tx.lock         sequence numbers, the send key and all that is being sent
 *   control.lock    what the two directions share: pending ACKs, the flight,
 *                   connection IDs, path checks
 *   agent.lock      a namespace's requests for handshakes; never with control.lock
 *   tunnel->lock    (BH) the order of one UDP socket's packets
 *   listener.lock   (BH) hellos
 *   port->lock      (BH) which addresses and IDs lead to which socket
 *   the queue lock  (BH) sk_receive_queue's: whether packets still get in
 *
 * The data path never takes the socket lock, and sending and receiving run in
 * parallel. rx.lock and tx.lock are held across copies from and to user space,
 * which can stall for ever. So neither the workers nor the receive path ever
 * wait for them: see kdtls_control_kick(). The socket lock is held across such
 * copies too, so whatever the agent can call waits for it killably. During the
 * agent's handshake the owner makes no copy under the other two.
 *
 * Lifetime: the file holds the only lasting reference, and the memory is freed
 * after a grace period. Packets, the watch and netlink find the socket under RCU.
 * They count and read plain fields, and do more only under the queue lock or
 * listener.lock, where they see whether it is being released. Other sockets and
 * ICMP errors reach it under port->lock, while it is in the flow table. Release
 * shuts all those ways, stops the workers and frees the keys. Packets still in a
 * device's queue then hold nothing but the memory.
 */

enum kdtls_flag {
	KDTLS_ACCEPTED, /* came from a listener, and has not chosen its own address */
	KDTLS_STOPPED, /* has been a listener */
	KDTLS_DELEGATED, /* its handshakes are the agent's; cleared once established */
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
	KDTLS_CIDS, /* connection IDs were negotiated */
	KDTLS_PEER_HAS_CIDS, /* ... and the peer's is not empty */
	KDTLS_PATH_CHECKS,
	KDTLS_ANNOUNCING, /* we have moved, and the peer has not shown that it knows */
	KDTLS_MOVED, /* DTLS_MOVED has a path to give */
	KDTLS_RELEASING, /* workers must not start; set under the queue lock */
};

/**
 * struct kdtls_suite - what was negotiated; fixed by the first key
 * @cipher: NULL until then
 * @version: DTLS_PROTOCOL_*
 * @number: the IANA number
 * @role: enum dtls_role
 * @digests: keyed hashes of the installed keys, to refuse one twice
 */
struct kdtls_suite {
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
 * @gro: DTLS_GRO
 * @follow: DTLS_FOLLOW
 * @notify_moves: DTLS_NOTIFY_MOVES
 */
struct kdtls_options {
	struct dtls_key_limits limits;
	u16 retransmit_ms;
	u16 segment;
	u16 padding;
	u16 gro;
	u16 follow;
	u16 notify_moves;
};

/**
 * struct kdtls_sock - a socket of either family, in any state
 * @inet: must be first
 * @net: its namespace's state
 * @pool: which bounds its waiting packets and opened records, or NULL; constant
 * @id: its index in @net, or 0
 * @state: enum dtls_state, but never FAILED. Socket lock; a connected socket's
 *	changes under rx.lock and tx.lock too
 * @error: what ended the connection; set once, under no lock
 * @flags: enum kdtls_flag; atomic
 * @alert_received: valid once its flag is set; rx.lock
 * @alert_sent: valid once its flag is set; tx.lock
 * @agent_error: an ICMP error that the agent has not seen. Not sk_err_soft, which SO_ERROR takes
 * @port: NULL until bound; changed under the socket lock, and once connected, all the mutexes
 * @tunnel: NULL unless the socket has bound @port itself; socket lock
 * @member: a listener's or cleartext socket's place in @port
 * @entry: the addresses. They change while out of the flow table, under rx.lock and the
 *	queue lock, and also control.lock once established. Sending has its own copy
 * @hello: the hello that an accepted socket was made for; port->lock
 * @credit: bytes that may be sent while KDTLS_UNVALIDATED
 * @suite: socket lock; constant for whoever can reach a key
 * @options: see the struct
 * @request: NULL until there is something to tell the agent; set under the socket lock
 * @monitor: NULL unless another module has asked for one; the queue lock
 * @listener: see the struct
 * @tx: see the struct
 * @rx: see the struct
 * @control: see the struct
 * @cids: see the struct
 * @paths: see the struct
 * @peer: its attachment to a network device, or NULL; see device/device.h
 * @stats: but for the drops, each has writers under one lock only
 * @inet6: must be last
 */
struct kdtls_sock {
	struct inet_sock inet;
	struct kdtls_net *net;
	struct kdtls_pool *pool;
	u32 id;
	u8 state;
	int error;
	unsigned long flags;
	u8 alert_received;
	u8 alert_sent;
	int agent_error;
	struct kdtls_port *port;
	struct kdtls_tunnel *tunnel;
	struct kdtls_member member;
	struct kdtls_flow_entry entry;
	struct kdtls_hello_id hello;
	atomic64_t credit;
	struct kdtls_suite suite;
	struct kdtls_options options;
	struct kdtls_request *request;
	struct kdtls_monitor *monitor;
	struct kdtls_listener listener;
	struct kdtls_tx tx;
	struct kdtls_rx rx;
	struct kdtls_control control;
	struct kdtls_cids cids;
	struct kdtls_paths paths;
	struct kdtls_peer __rcu *peer;
	atomic64_t stats[__DTLS_STAT_COUNT];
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

static inline bool kdtls_is_connected(const struct kdtls_sock *dsk)
{
	u8 state = READ_ONCE(dsk->state);

	return state == DTLS_STATE_ESTABLISHED || state == DTLS_STATE_HANDSHAKE;
}

static inline bool kdtls_is_cleartext(const struct kdtls_sock *dsk)
{
	/* Pairs with kdtls_share_port(). */
	return smp_load_acquire(&dsk->state) == DTLS_STATE_CLEARTEXT;
}

static inline bool kdtls_is_delegated(const struct kdtls_sock *dsk)
{
	/* Pairs with kdtls_request_submit(). */
	return test_bit_acquire(KDTLS_DELEGATED, &dsk->flags);
}

static inline bool kdtls_is_handshake_option(int name)
{
	return name >= DTLS_HANDSHAKE && name <= DTLS_TX_CID;
}

/* Whether its peer's records reach it from any address. */
static inline bool kdtls_is_found_by_cid(const struct kdtls_sock *dsk)
{
	return kdtls_is_established(dsk) && READ_ONCE(dsk->cids.len);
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

/* The same, but the error that ended the connection comes first. */
static inline int kdtls_need_live(const struct kdtls_sock *dsk, enum dtls_state state)
{
	return kdtls_failure(dsk) ?: kdtls_need_state(dsk, state);
}

/* Not by its protocol's number, which a handle and a raw socket can have too. */
static inline bool kdtls_is_socket(const struct socket *sock)
{
	return READ_ONCE(sock->ops)->sendmsg == kdtls_sendmsg;
}

static inline void kdtls_count(struct kdtls_sock *dsk, enum dtls_stat stat, s64 amount)
{
	atomic64_set(&dsk->stats[stat], atomic64_read(&dsk->stats[stat]) + amount);
	kdtls_net_count(dsk->net, stat, amount);
}

/* drop.c */
void kdtls_drop(struct kdtls_sock *dsk, enum dtls_stat reason, unsigned int bytes);
void kdtls_drop_packet(struct kdtls_sock *dsk, enum dtls_stat reason, struct sk_buff *skb);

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
int kdtls_get_port(struct sock *sk, unsigned short number);
void kdtls_put_port(struct sock *sk);
int kdtls_ensure_bound(struct kdtls_sock *dsk);
void kdtls_set_port_number(struct kdtls_sock *dsk, u16 number);
void kdtls_set_local_address(struct kdtls_sock *dsk, const struct in6_addr *address);
void kdtls_set_addresses(struct kdtls_sock *dsk, const struct kdtls_flow *flow);
void kdtls_set_flow(struct kdtls_sock *dsk, const struct kdtls_flow *flow);
void kdtls_leave_flow(struct kdtls_sock *dsk);
int kdtls_read_peer(const struct sock *sk, const void *addr, int len, struct kdtls_flow *flow);
int kdtls_use_bound_address(struct kdtls_sock *dsk, struct kdtls_flow *flow);
int kdtls_connect(struct socket *sock, struct sockaddr_unsized *addr, int addr_len, int flags);
int kdtls_check_destination(struct kdtls_sock *dsk, const struct msghdr *msg);
int kdtls_name_peer(const struct sock *sk, const struct kdtls_flow *flow, void *name);
int kdtls_read_name(struct kdtls_sock *dsk, struct sockaddr *name, int peer);
int kdtls_getname(struct socket *sock, struct sockaddr *name, int peer);

/* install.c */
int kdtls_install_tx_key(struct kdtls_sock *dsk, const struct dtls_key *desc);
int kdtls_install_rx_key(struct kdtls_sock *dsk, const struct dtls_key *desc);
int kdtls_validate_peer(struct kdtls_sock *dsk);
int kdtls_check_keyed(struct kdtls_sock *dsk);
int kdtls_establish(struct kdtls_sock *dsk);
void kdtls_set_limits(struct kdtls_sock *dsk, struct dtls_key_limits limits);

/* sockopt.c */
int kdtls_copy_int(int *number, sockptr_t value, unsigned int len);
int kdtls_set_option(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len);
int kdtls_read_option(struct kdtls_sock *dsk, int name, sockptr_t value, int *len);
int kdtls_get_option(struct kdtls_sock *dsk, int name, char __user *value, int __user *len_out);
int kdtls_setsockopt(struct socket *sock, int level, int name, sockptr_t value, unsigned int len);
int kdtls_getsockopt(struct socket *sock, int level, int name, char __user *value, int __user *len);
void kdtls_get_info(struct kdtls_sock *dsk, struct dtls_info *info);
void kdtls_get_stats(struct kdtls_sock *dsk, u64 *stats);

#endif /* _KDTLS_SOCK_H */
