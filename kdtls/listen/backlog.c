// SPDX-License-Identifier: GPL-2.0-only
/* A listener's backlog: the ClientHellos that wait for accept. */
#include <net/tcp_states.h>

#include "base/drop.h"
#include "conn/keys.h"
#include "listen/backlog.h"
#include "listen/child.h"
#include "listen/validate.h"
#include "sock.h"
#include "udp/address.h"
#include "udp/flow_table.h"
#include "udp/reuseport.h"
#include "upcalls.h"

/* The most packets queued for one peer: a large hello and a few retransmissions. */
#define HELLO_PACKETS 16
/* Room for a two-datagram hello from each of a burst of peers, if SO_RCVBUF gives less. */
#define HELLO_BYTES SZ_8K
#define HELLO_BURST 256U

/**
 * struct kdtls_hello - a peer that waits for accept; covered by its listener's lock
 * @entry: in the table of hellos
 * @listener: the backlog that holds it; constant
 * @queue: in the listener's queue
 * @id: tells its retransmissions from a new hello
 * @proved: whether user space has verified the address by a cookie
 * @packets: what the peer has sent
 * @bytes: the memory of this and of @packets
 * @rcu: the table is read under RCU
 */
struct kdtls_hello {
	struct kdtls_flow_entry entry;
	struct kdtls_backlog *listener;
	struct list_head queue;
	struct kdtls_hello_id id;
	bool proved;
	struct sk_buff_head packets;
	unsigned int bytes;
	struct rcu_head rcu;
};

static bool kdtls_hello_id_matches(const struct kdtls_hello_id *a, const struct kdtls_hello_id *b)
{
	return !a->known || !b->known || !memcmp(a->random, b->random, sizeof(a->random));
}

static void kdtls_hello_free(struct kdtls_backlog *listener, struct kdtls_hello *hello)
{
	kdtls_flow_remove(KDTLS_HELLOS, &hello->entry);
	list_del(&hello->queue);
	WRITE_ONCE(listener->count, listener->count - 1);
	listener->bytes -= hello->bytes;
	kdtls_pool_uncharge(container_of(listener, struct kdtls_sock, listener)->pool,
			    hello->bytes);
	__skb_queue_purge(&hello->packets);
	kfree_rcu(hello, rcu);
}

static struct kdtls_hello *kdtls_hello_alloc(struct kdtls_sock *dsk, const struct kdtls_flow *flow)
{
	struct kdtls_backlog *listener = &dsk->listener;
	struct kdtls_hello *hello;

	if (listener->count >= READ_ONCE(dsk->inet.sk.sk_max_ack_backlog))
		return NULL;
	hello = kzalloc(sizeof(*hello), GFP_ATOMIC | __GFP_NOWARN);
	if (!hello)
		return NULL;

	hello->entry.flow = *flow;
	hello->listener = listener;
	if (kdtls_flow_add(KDTLS_HELLOS, &hello->entry)) {
		kfree(hello);
		return NULL;
	}
	__skb_queue_head_init(&hello->packets);
	list_add_tail(&hello->queue, &listener->hellos);
	WRITE_ONCE(listener->count, listener->count + 1);
	return hello;
}

/* The memory that a queue of hellos may hold. */
unsigned int kdtls_backlog_budget(const struct kdtls_sock *dsk)
{
	const struct sock *sk = &dsk->inet.sk;
	unsigned int burst = min(READ_ONCE(sk->sk_max_ack_backlog), HELLO_BURST) * HELLO_BYTES;

	return max_t(unsigned int, READ_ONCE(sk->sk_rcvbuf), burst);
}

static struct kdtls_hello *kdtls_backlog_find_hello(struct kdtls_backlog *listener,
						    const struct kdtls_flow *flow)
{
	struct kdtls_flow_entry *entry;
	struct kdtls_hello *hello;

	lockdep_assert_held(&listener->lock);

	for (entry = kdtls_flow_first(KDTLS_HELLOS, flow); entry; entry = kdtls_flow_next(entry)) {
		hello = container_of(entry, struct kdtls_hello, entry);
		if (hello->listener == listener)
			return hello;
	}
	return NULL;
}

/* Returns the newest connection on @flow that this hello fragment can belong to. Under RCU. */
static struct kdtls_sock *kdtls_backlog_find_conn(const struct kdtls_flow *flow,
						  const struct kdtls_hello_id *id)
{
	struct kdtls_sock *dsk, *owner = NULL;
	struct kdtls_flow_entry *entry;

	/*
	 * Check without the lock first, so that a flood does not contend for it between
	 * listeners.
	 */
	if (!kdtls_flow_first(KDTLS_CONNECTIONS, flow))
		return NULL;

	spin_lock(&flow->port->lock);
	for (entry = kdtls_flow_first(KDTLS_CONNECTIONS, flow); entry && !owner;
	     entry = kdtls_flow_next(entry)) {
		dsk = kdtls_entry_sk(entry);
		if (kdtls_hello_id_matches(&dsk->hello, id) &&
		    (dsk->hello.known || !kdtls_is_established(dsk)))
			owner = dsk;
	}
	if (owner && id->known)
		owner->hello = *id;
	spin_unlock(&flow->port->lock);
	return owner;
}

/*
 * Consumes @skb, a ClientHello fragment. It goes to one socket only: any other handshake on the
 * flow would answer it with a flight of its own.
 */
int kdtls_backlog_admit(struct kdtls_sock *dsk, const struct kdtls_flow *flow,
			const struct kdtls_hello_id *id, struct sk_buff *skb, bool proved)
{
	struct kdtls_hello *hello = kdtls_backlog_find_hello(&dsk->listener, flow);
	unsigned int bytes = skb->truesize + sizeof(*hello);
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_sock *owner;

	/* A fragment without the random most likely belongs to the hello that is queued here. */
	owner = id->known || !hello ? kdtls_backlog_find_conn(flow, id) : NULL;
	if (owner) {
		kdtls_rx_enqueue(owner, skb);
		return 0;
	}

	if (hello && !kdtls_hello_id_matches(&hello->id, id)) {
		if (hello->proved && !proved)
			goto drop;
		kdtls_hello_free(&dsk->listener, hello);
		hello = NULL;
	}
	if (dsk->listener.bytes > kdtls_backlog_budget(dsk) ||
	    !kdtls_pool_charge(dsk->pool, bytes, !dsk->listener.bytes))
		goto drop;
	if (!hello)
		hello = kdtls_hello_alloc(dsk, flow);
	if (!hello || skb_queue_len(&hello->packets) >= HELLO_PACKETS) {
		kdtls_pool_uncharge(dsk->pool, bytes);
		goto drop;
	}

	if (id->known)
		hello->id = *id;
	hello->proved |= proved;
	hello->bytes += bytes;
	dsk->listener.bytes += bytes;
	__skb_queue_tail(&hello->packets, skb);
	sk->sk_data_ready(sk);
	return 0;

drop:
	net_dbg_ratelimited("port %u: backlog full, dropping a ClientHello from [%pI6c]:%u\n",
			    dsk->inet.inet_num, &flow->peer, ntohs(flow->peer_port));
	kdtls_drop_skb(dsk, DTLS_STAT_HELLO_DROPS, skb);
	return -ENOBUFS;
}

/* Whether the fragment may belong to an admitted hello, whose handshake may still need it. */
static bool kdtls_backlog_is_admitted(struct kdtls_backlog *listener, const struct kdtls_flow *flow,
				      const struct kdtls_hello_id *id)
{
	const struct kdtls_hello *hello = kdtls_backlog_find_hello(listener, flow);
	const struct kdtls_sock *owner = kdtls_backlog_find_conn(flow, id);

	if (hello && kdtls_hello_id_matches(&hello->id, id))
		return true;
	return owner && (id->known || !kdtls_is_established(owner));
}

static void kdtls_backlog_classify(struct kdtls_sock *dsk, const struct kdtls_flow *flow,
				   const struct kdtls_hello_id *id, struct sk_buff *skb)
{
	struct sk_buff *clone;

	if (!kdtls_validation_is_enabled(dsk)) {
		kdtls_backlog_admit(dsk, flow, id, skb, false);
		return;
	}
	if (!kdtls_backlog_is_admitted(&dsk->listener, flow, id)) {
		kdtls_validation_enqueue(dsk, skb);
		return;
	}

	/* Without the random it could also belong to a new hello, so user space gets a copy. */
	clone = id->known ? NULL : skb_clone(skb, GFP_ATOMIC);
	if (clone) {
		kdtls_skb_cb(clone)->is_copy = true;
		kdtls_validation_enqueue(dsk, clone);
	}
	kdtls_backlog_admit(dsk, flow, id, skb, false);
}

/* Consumes @skb, a ClientHello fragment from the network. */
void kdtls_backlog_enqueue(struct kdtls_sock *dsk, const struct kdtls_flow *flow,
			   const struct kdtls_hello_id *id, struct sk_buff *skb)
{
	spin_lock(&dsk->listener.lock);
	if (dsk->listener.open)
		kdtls_backlog_classify(dsk, flow, id, skb);
	else
		kdtls_drop_skb(dsk, DTLS_STAT_HELLO_DROPS, skb);
	spin_unlock(&dsk->listener.lock);
}

void kdtls_backlog_stop(struct kdtls_sock *dsk)
{
	struct kdtls_hello *hello, *next;
	struct sock *sk = &dsk->inet.sk;

	sock_owned_by_me(sk);

	kdtls_reuseport_leave(dsk);
	spin_lock_bh(&dsk->listener.lock);
	dsk->listener.open = false;
	list_for_each_entry_safe(hello, next, &dsk->listener.hellos, queue)
		kdtls_hello_free(&dsk->listener, hello);
	kdtls_validation_purge(dsk);
	spin_unlock_bh(&dsk->listener.lock);

	set_bit(KDTLS_WAS_LISTENING, &dsk->flags);
	WRITE_ONCE(sk->sk_state, TCP_CLOSE);
	WRITE_ONCE(dsk->state, DTLS_STATE_UNCONNECTED);
	if (test_and_clear_bit(KDTLS_DELEGATED, &dsk->flags))
		kdtls_validation_set(dsk, 0);
	sk->sk_state_change(sk);
}

/* Atomic under the backlog's lock, so that each packet finds either the hello or the child. */
static int kdtls_backlog_move_to_child(struct kdtls_backlog *listener, struct kdtls_sock *child)
{
	struct kdtls_hello *hello;
	struct sk_buff *skb;
	int err;

	hello = list_first_entry_or_null(&listener->hellos, struct kdtls_hello, queue);
	if (!hello)
		return -ECONNABORTED;

	child->hello = hello->id;
	if (hello->proved)
		clear_bit(KDTLS_UNVALIDATED, &child->flags);
	kdtls_addr_set_connected(child, &hello->entry.flow);
	spin_lock(&child->port->lock);
	err = kdtls_flow_add(KDTLS_CONNECTIONS, &child->entry);
	kdtls_conn_supersede(child);
	spin_unlock(&child->port->lock);
	if (err)
		return err;

	while ((skb = __skb_dequeue(&hello->packets)))
		kdtls_rx_enqueue(child, skb);
	kdtls_hello_free(listener, hello);
	return 0;
}

/* Makes @new_sock the socket of the oldest hello. */
int kdtls_backlog_accept(struct kdtls_sock *dsk, struct socket *new_sock, bool kern)
{
	int err = kdtls_child_create(dsk, new_sock, kern);

	sock_owned_by_me(&dsk->inet.sk);

	if (err)
		return err;
	spin_lock_bh(&dsk->listener.lock);
	err = kdtls_backlog_move_to_child(&dsk->listener, kdtls_sk(new_sock->sk));
	spin_unlock_bh(&dsk->listener.lock);
	return err;
}
