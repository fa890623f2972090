// SPDX-License-Identifier: GPL-2.0-only
#include <linux/security.h>
#include <net/tcp_states.h>

#include "filter.h"
#include "memory.h"
#include "sock.h"

/* One peer's share of the queue: a large hello and a few repeats of it. */
#define HELLO_PACKETS 16
/* Room for a two-datagram hello from each of a burst of peers, if SO_RCVBUF gives less. */
#define HELLO_BYTES SZ_8K
#define HELLO_BURST 256U

#define INHERITED_SOCK_FLAGS                                                                     \
	(BIT(SOCK_LINGER) | BIT(SOCK_LOCALROUTE) | BIT(SOCK_RCVTSTAMP) | BIT(SOCK_RCVTSTAMPNS) | \
	 BIT(SOCK_TSTAMP_NEW) | BIT(SOCK_RXQ_OVFL) | BIT(SOCK_RCVMARK) |                         \
	 BIT(SOCK_SELECT_ERR_QUEUE) | BIT(SOCK_KEEPOPEN))

/**
 * struct kdtls_hello - a peer that waits for accept; covered by its listener's lock
 * @entry: in the table of hellos
 * @listener: constant
 * @queue: in the listener's queue
 * @id: which hello it is
 * @proved: whether the process has vouched for the address
 * @packets: what the peer has sent
 * @bytes: the memory of this and of @packets
 * @rcu: see struct kdtls_flow_entry
 */
struct kdtls_hello {
	struct kdtls_flow_entry entry;
	struct kdtls_listener *listener;
	struct list_head queue;
	struct kdtls_hello_id id;
	bool proved;
	struct sk_buff_head packets;
	unsigned int bytes;
	struct rcu_head rcu;
};

static bool same_hello(const struct kdtls_hello_id *a, const struct kdtls_hello_id *b)
{
	return !a->known || !b->known || !memcmp(a->random, b->random, sizeof(a->random));
}

static void hello_free(struct kdtls_listener *listener, struct kdtls_hello *hello)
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

static struct kdtls_hello *hello_new(struct kdtls_sock *dsk, const struct kdtls_flow *flow)
{
	struct kdtls_listener *listener = &dsk->listener;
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
unsigned int kdtls_listener_budget(const struct kdtls_sock *dsk)
{
	const struct sock *sk = &dsk->inet.sk;
	unsigned int burst = min(READ_ONCE(sk->sk_max_ack_backlog), HELLO_BURST) * HELLO_BYTES;

	return max_t(unsigned int, READ_ONCE(sk->sk_rcvbuf), burst);
}

static struct kdtls_hello *find_waiting(struct kdtls_listener *listener,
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

/* Returns, under RCU, the newest connection on @flow that this piece of a hello can belong to. */
static struct kdtls_sock *find_owner(const struct kdtls_flow *flow, const struct kdtls_hello_id *id)
{
	struct kdtls_sock *dsk, *owner = NULL;
	struct kdtls_flow_entry *entry;

	/* A flood from strangers stays off the lock that all the port's listeners share. */
	if (!kdtls_flow_first(KDTLS_CONNECTIONS, flow))
		return NULL;

	spin_lock(&flow->port->lock);
	for (entry = kdtls_flow_first(KDTLS_CONNECTIONS, flow); entry && !owner;
	     entry = kdtls_flow_next(entry)) {
		dsk = kdtls_entry_sk(entry);
		if (same_hello(&dsk->hello, id) && (dsk->hello.known || !kdtls_is_established(dsk)))
			owner = dsk;
	}
	if (owner && id->known)
		owner->hello = *id;
	spin_unlock(&flow->port->lock);
	return owner;
}

/*
 * Consumes @skb, a piece of a ClientHello. It goes to one socket only: any other
 * handshake on the flow would answer it with a flight of its own.
 */
int kdtls_listener_admit(struct kdtls_sock *dsk, const struct kdtls_flow *flow,
			 const struct kdtls_hello_id *id, struct sk_buff *skb, bool proved)
{
	struct kdtls_hello *hello = find_waiting(&dsk->listener, flow);
	unsigned int bytes = skb->truesize + sizeof(*hello);
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_sock *owner;

	/* A piece without the random most likely follows the piece that waits here. */
	owner = id->known || !hello ? find_owner(flow, id) : NULL;
	if (owner) {
		kdtls_rx_enqueue(owner, skb);
		return 0;
	}

	if (hello && !same_hello(&hello->id, id)) {
		if (hello->proved && !proved)
			goto drop;
		hello_free(&dsk->listener, hello);
		hello = NULL;
	}
	if (dsk->listener.bytes > kdtls_listener_budget(dsk) ||
	    !kdtls_pool_charge(dsk->pool, bytes, !dsk->listener.bytes))
		goto drop;
	if (!hello)
		hello = hello_new(dsk, flow);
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
	kdtls_drop_packet(dsk, DTLS_STAT_HELLO_DROPS, skb);
	return -ENOBUFS;
}

/* Whether the piece may be of a hello that was admitted, and whose handshake may want it. */
static bool is_admitted(struct kdtls_listener *listener, const struct kdtls_flow *flow,
			const struct kdtls_hello_id *id)
{
	const struct kdtls_hello *hello = find_waiting(listener, flow);
	const struct kdtls_sock *owner = find_owner(flow, id);

	if (hello && same_hello(&hello->id, id))
		return true;
	return owner && (id->known || !kdtls_is_established(owner));
}

static void sort_hello(struct kdtls_sock *dsk, const struct kdtls_flow *flow,
		       const struct kdtls_hello_id *id, struct sk_buff *skb)
{
	struct sk_buff *clone;

	if (!kdtls_validates(dsk)) {
		kdtls_listener_admit(dsk, flow, id, skb, false);
		return;
	}
	if (!is_admitted(&dsk->listener, flow, id)) {
		kdtls_validation_enqueue(dsk, skb);
		return;
	}

	/* Without the random, it may as well be of a new hello from the same address. */
	clone = id->known ? NULL : skb_clone(skb, GFP_ATOMIC);
	if (clone) {
		kdtls_skb_cb(clone)->is_copy = true;
		kdtls_validation_enqueue(dsk, clone);
	}
	kdtls_listener_admit(dsk, flow, id, skb, false);
}

/* Consumes @skb, a piece of a ClientHello from the network. */
void kdtls_listener_offer(struct kdtls_sock *dsk, const struct kdtls_flow *flow,
			  const struct kdtls_hello_id *id, struct sk_buff *skb)
{
	spin_lock(&dsk->listener.lock);
	if (dsk->listener.open)
		sort_hello(dsk, flow, id, skb);
	else
		kdtls_drop_packet(dsk, DTLS_STAT_HELLO_DROPS, skb);
	spin_unlock(&dsk->listener.lock);
}

/* How much a connection's peer has proved: nothing, its address, or its keys. */
static int standing(const struct kdtls_sock *dsk)
{
	if (kdtls_failure(dsk))
		return 0;
	return kdtls_is_established(dsk) ? 2 : !kdtls_test(dsk, KDTLS_UNVALIDATED);
}

/*
 * Ends the other connections on the socket's flow whose peers have proved no more
 * than its own has, since anybody can send a hello (RFC 9147 5.11). Called whenever
 * a standing rises, this leaves a flow three connections at most. One that an ID
 * leads to only gives up the addresses: its peer may return from elsewhere.
 */
void kdtls_supersede(struct kdtls_sock *dsk)
{
	struct kdtls_flow_entry *entry, *next;

	lockdep_assert_held(&dsk->port->lock);

	if (!dsk->entry.listed || kdtls_failure(dsk))
		return;

	rcu_read_lock();
	for (entry = kdtls_flow_first(KDTLS_CONNECTIONS, &dsk->entry.flow); entry; entry = next) {
		struct kdtls_sock *other = kdtls_entry_sk(entry);

		next = kdtls_flow_next(entry);
		if (other == dsk || standing(other) > standing(dsk))
			continue;
		if (!kdtls_is_found_by_cid(other))
			kdtls_fail(other, ECONNRESET);
		kdtls_flow_remove(KDTLS_CONNECTIONS, entry);
	}
	rcu_read_unlock();
}

int kdtls_listen(struct socket *sock, int backlog)
{
	struct sock *sk = sock->sk;
	struct kdtls_sock *dsk = kdtls_sk(sk);
	int err = -EINVAL;

	lock_sock(sk);
	if (dsk->state != DTLS_STATE_UNCONNECTED && dsk->state != DTLS_STATE_LISTENING)
		goto unlock;
	err = kdtls_ensure_bound(dsk);
	if (err)
		goto unlock;

	WRITE_ONCE(sk->sk_max_ack_backlog, max(backlog, 1));
	if (dsk->state == DTLS_STATE_LISTENING)
		goto unlock;

	WRITE_ONCE(dsk->member.deaf, false);
	/* First, since the agent may look at once. */
	WRITE_ONCE(dsk->state, DTLS_STATE_LISTENING);
	err = kdtls_server_begin(dsk);
	if (err) {
		WRITE_ONCE(dsk->state, DTLS_STATE_UNCONNECTED);
		goto unlock;
	}
	WRITE_ONCE(sk->sk_state, TCP_LISTEN);
	spin_lock_bh(&dsk->listener.lock);
	dsk->listener.open = true;
	spin_unlock_bh(&dsk->listener.lock);
	kdtls_service_join(dsk, KDTLS_HELLO_SERVICE);
unlock:
	release_sock(sk);
	return err;
}

void kdtls_listener_stop(struct kdtls_sock *dsk)
{
	struct kdtls_hello *hello, *next;
	struct sock *sk = &dsk->inet.sk;

	sock_owned_by_me(sk);

	kdtls_service_leave(dsk);
	spin_lock_bh(&dsk->listener.lock);
	dsk->listener.open = false;
	list_for_each_entry_safe(hello, next, &dsk->listener.hellos, queue)
		hello_free(&dsk->listener, hello);
	kdtls_validation_purge(dsk);
	spin_unlock_bh(&dsk->listener.lock);

	set_bit(KDTLS_STOPPED, &dsk->flags);
	WRITE_ONCE(sk->sk_state, TCP_CLOSE);
	WRITE_ONCE(dsk->state, DTLS_STATE_UNCONNECTED);
	if (test_and_clear_bit(KDTLS_DELEGATED, &dsk->flags))
		kdtls_validation_set(dsk, 0);
	sk->sk_state_change(sk);
}

static void inherit_socket_options(struct sock *child, const struct sock *sk)
{
	child->sk_flags |= sk->sk_flags & INHERITED_SOCK_FLAGS;
	child->sk_userlocks = sk->sk_userlocks & SOCK_BUF_LOCK_MASK;
	child->sk_reuse = sk->sk_reuse;
	child->sk_reuseport = sk->sk_reuseport;
	child->sk_sndbuf = READ_ONCE(sk->sk_sndbuf);
	child->sk_rcvbuf = READ_ONCE(sk->sk_rcvbuf);
	child->sk_sndtimeo = READ_ONCE(sk->sk_sndtimeo);
	child->sk_rcvtimeo = READ_ONCE(sk->sk_rcvtimeo);
	child->sk_lingertime = READ_ONCE(sk->sk_lingertime);
	child->sk_mark = READ_ONCE(sk->sk_mark);
	child->sk_priority = READ_ONCE(sk->sk_priority);
	child->sk_bound_dev_if = READ_ONCE(sk->sk_bound_dev_if);
	child->sk_max_pacing_rate = READ_ONCE(sk->sk_max_pacing_rate);
	child->sk_pacing_rate = READ_ONCE(sk->sk_pacing_rate);
	child->sk_ipv6only = sk->sk_ipv6only;
}

static void inherit(struct kdtls_sock *child, struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;

	inherit_socket_options(&child->inet.sk, sk);
	kdtls_inet_copy_flags(&child->inet.sk, sk);
	child->inet.tos = READ_ONCE(dsk->inet.tos);
	child->inet.uc_ttl = READ_ONCE(dsk->inet.uc_ttl);
	child->inet.pmtudisc = READ_ONCE(dsk->inet.pmtudisc);
	kdtls_set_port_number(child, dsk->inet.inet_num);
	if (sk->sk_family == AF_INET6) {
		/* It holds no pointer: the options that would add one are refused. */
		child->inet6 = dsk->inet6;
		child->inet.pinet6 = &child->inet6;
	}
	child->options = dsk->options;
	kdtls_filter_inherit(&child->inet.sk, sk);
	security_sk_clone(sk, &child->inet.sk);
	if (kdtls_is_delegated(dsk)) {
		__set_bit(KDTLS_DELEGATED, &child->flags);
		kdtls_server_inherit_cgroups(&child->inet.sk, sk);
	}
}

/* Made in the accepting task, whose cgroup pays for it. After a failure, @sock still frees it. */
static int create_child(struct kdtls_sock *dsk, struct socket *sock, bool kern)
{
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_sock *child;
	struct sock *child_sk;

	child_sk = sk_alloc(sock_net(sk), sk->sk_family, GFP_KERNEL, sk->sk_prot, kern);
	if (!child_sk)
		return -ENOMEM;
	sock_init_data(sock, child_sk);
	child_sk->sk_protocol = sk->sk_protocol;
	child_sk->sk_destruct = sk->sk_destruct;

	child = kdtls_sk(child_sk);
	child->flags = BIT(KDTLS_ACCEPTED) | BIT(KDTLS_UNVALIDATED);
	child->port = kdtls_port_get(dsk->port);
	inherit(child, dsk);
	security_sock_graft(child_sk, sock);
	return kdtls_sock_init(child_sk);
}

/* One step under the lock, so that each packet finds either the hello or the child. */
static int hand_over(struct kdtls_listener *listener, struct kdtls_sock *child)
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
	kdtls_set_flow(child, &hello->entry.flow);
	spin_lock(&child->port->lock);
	err = kdtls_flow_add(KDTLS_CONNECTIONS, &child->entry);
	kdtls_supersede(child);
	spin_unlock(&child->port->lock);
	if (err)
		return err;

	while ((skb = __skb_dequeue(&hello->packets)))
		kdtls_rx_enqueue(child, skb);
	hello_free(listener, hello);
	return 0;
}

/* Makes @new_sock the socket of the oldest hello. */
int kdtls_accept_hello(struct kdtls_sock *dsk, struct socket *new_sock, bool kern)
{
	int err = create_child(dsk, new_sock, kern);

	sock_owned_by_me(&dsk->inet.sk);

	if (err)
		return err;
	spin_lock_bh(&dsk->listener.lock);
	err = hand_over(&dsk->listener, kdtls_sk(new_sock->sk));
	spin_unlock_bh(&dsk->listener.lock);
	return err;
}

static bool gives_hellos(const struct kdtls_sock *dsk)
{
	return READ_ONCE(dsk->state) == DTLS_STATE_LISTENING && !kdtls_is_delegated(dsk);
}

static bool accept_is_ready(struct kdtls_sock *dsk)
{
	return READ_ONCE(dsk->listener.count) || !gives_hellos(dsk);
}

int kdtls_accept(struct socket *sock, struct socket *new_sock, int flags, bool kern)
{
	struct sock *sk = sock->sk;
	long timeout = sock_rcvtimeo(sk, flags & O_NONBLOCK);
	struct kdtls_sock *dsk = kdtls_sk(sk);
	unsigned long since = jiffies;
	int err;

	if (READ_ONCE(dsk->state) == DTLS_STATE_LISTENING && kdtls_is_delegated(dsk))
		return kdtls_server_accept(dsk, new_sock, timeout);

	lock_sock(sk);
	while (!accept_is_ready(dsk)) {
		release_sock(sk);
		err = kdtls_wait(dsk, accept_is_ready, timeout, since);
		if (err)
			return err;
		lock_sock(sk);
	}

	err = gives_hellos(dsk) ? kdtls_accept_hello(dsk, new_sock, kern) : -EINVAL;
	release_sock(sk);
	return err;
}
