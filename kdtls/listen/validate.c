// SPDX-License-Identifier: GPL-2.0-only
/* DTLS_LISTEN_VALIDATE: the process sees each hello before there is any state for its peer. */
#include "base/drop.h"
#include "base/state.h"
#include "compat/internals.h"
#include "listen/backlog.h"
#include "listen/validate.h"
#include "sock.h"
#include "tx/control.h"
#include "tx/handshake.h"
#include "udp/flow_table.h"

#define ADMITTED_BYTES (KDTLS_CLASSIC_HEADER_LEN + DTLS_MAX_RECORD)
/* In a datagram's first fragment, after its type and length */
#define MESSAGE_SEQ_OFFSET (KDTLS_CLASSIC_HEADER_LEN + 4)
/* So many packets of second hellos are read for each one of first hellos. */
#define MAX_STREAK 4

bool kdtls_validation_has_hello(const struct kdtls_sock *dsk)
{
	const struct kdtls_validation *validation = kdtls_validation_of(dsk);

	return validation && (!skb_queue_empty_lockless(&validation->first.packets) ||
			      !skb_queue_empty_lockless(&validation->second.packets));
}

static struct sk_buff *kdtls_validation_dequeue(struct kdtls_sock *dsk,
						struct kdtls_hello_queue *queue)
{
	struct sk_buff *skb = __skb_dequeue(&queue->packets);

	queue->bytes -= skb->truesize;
	kdtls_pool_uncharge(dsk->pool, skb->truesize);
	return skb;
}

void kdtls_validation_purge(struct kdtls_sock *dsk)
{
	struct kdtls_validation *validation = dsk->listener.validation;

	lockdep_assert_held(&dsk->listener.lock);

	if (!validation)
		return;
	while (validation->first.bytes)
		kfree_skb(kdtls_validation_dequeue(dsk, &validation->first));
	while (validation->second.bytes)
		kfree_skb(kdtls_validation_dequeue(dsk, &validation->second));
}

int kdtls_validation_set(struct kdtls_sock *dsk, int enabled)
{
	struct kdtls_validation *validation = dsk->listener.validation;
	struct sock *sk = &dsk->inet.sk;

	sock_owned_by_me(sk);

	if (enabled != 0 && enabled != 1)
		return -EINVAL;
	if (dsk->state != DTLS_STATE_UNCONNECTED && dsk->state != DTLS_STATE_LISTENING)
		return -EISCONN;
	if (!validation) {
		validation = kzalloc(sizeof(*validation), GFP_KERNEL_ACCOUNT);
		if (!validation)
			return -ENOMEM;
		__skb_queue_head_init(&validation->first.packets);
		__skb_queue_head_init(&validation->second.packets);
		/* Pairs with kdtls_validation_of(). */
		smp_store_release(&dsk->listener.validation, validation);
	}
	if (dsk->state == DTLS_STATE_UNCONNECTED) {
		WRITE_ONCE(validation->enabled, enabled);
		return 0;
	}

	spin_lock_bh(&dsk->listener.lock);
	WRITE_ONCE(validation->enabled, enabled);
	if (!enabled)
		kdtls_validation_purge(dsk);
	spin_unlock_bh(&dsk->listener.lock);
	sk->sk_state_change(sk);
	return 0;
}

static bool kdtls_validation_is_first_hello(const struct sk_buff *skb)
{
	__be16 message_seq;

	return skb_copy_bits(skb, MESSAGE_SEQ_OFFSET, &message_seq, sizeof(message_seq)) ||
	       !message_seq;
}

/*
 * Consumes @skb. These queues have their own budget, so a flood cannot block admitted peers. When
 * it is used up, the longer queue loses its oldest packets. So a flood of first hellos drops none
 * that answers a cookie, and what is read is recent and is followed by its other fragments.
 */
void kdtls_validation_enqueue(struct kdtls_sock *dsk, struct sk_buff *skb)
{
	struct kdtls_hello_queue *first = &dsk->listener.validation->first, *queue;
	struct kdtls_hello_queue *second = &dsk->listener.validation->second;
	struct sock *sk = &dsk->inet.sk;

	lockdep_assert_held(&dsk->listener.lock);

	while (first->bytes + second->bytes > kdtls_backlog_budget(dsk)) {
		queue = first->bytes >= second->bytes ? first : second;
		kdtls_drop_skb(dsk, DTLS_STAT_HELLO_DROPS, kdtls_validation_dequeue(dsk, queue));
	}
	queue = kdtls_validation_is_first_hello(skb) ? first : second;
	if (!kdtls_pool_charge(dsk->pool, skb->truesize, !queue->bytes)) {
		kdtls_drop_skb(dsk, DTLS_STAT_HELLO_DROPS, skb);
		return;
	}
	queue->bytes += skb->truesize;
	__skb_queue_tail(&queue->packets, skb);
	sk->sk_data_ready(sk);
}

static struct kdtls_credit *kdtls_validation_credit_slot(struct kdtls_sock *dsk,
							 const struct kdtls_flow *flow, u64 *hash)
{
	struct kdtls_validation *validation = dsk->listener.validation;

	sock_owned_by_me(&dsk->inet.sk);

	*hash = kdtls_flow_hash(flow);
	return &validation->credits[*hash % KDTLS_CREDIT_SLOTS];
}

static void kdtls_validation_earn_credit(struct kdtls_sock *dsk, const struct kdtls_flow *flow,
					 unsigned int len)
{
	struct kdtls_credit *credit;
	u64 hash;

	credit = kdtls_validation_credit_slot(dsk, flow, &hash);
	if (credit->path != hash)
		*credit = (struct kdtls_credit){ .path = hash };
	credit->bytes += KDTLS_AMPLIFICATION * len;
}

/* Requiring credit also keeps a process from sending with a source address that is not local. */
static int kdtls_validation_spend_credit(struct kdtls_sock *dsk, const struct kdtls_flow *flow,
					 u64 bytes)
{
	struct kdtls_credit *credit;
	u64 hash;

	credit = kdtls_validation_credit_slot(dsk, flow, &hash);
	if (credit->path != hash)
		return -ESTALE;
	if (credit->bytes < bytes) {
		kdtls_drop_count(dsk, DTLS_STAT_TX_UNPROVED, bytes);
		return -EDQUOT;
	}
	credit->bytes -= bytes;
	return 0;
}

/**
 * struct hello_datagram - one datagram of a packet, which may be a GRO batch
 * @skb: a reference
 * @offset: of the datagram
 * @len: of the datagram
 * @flow: its addresses
 */
struct hello_datagram {
	struct sk_buff *skb;
	unsigned int offset;
	unsigned int len;
	struct kdtls_flow flow;
};

/*
 * Anyone can send a second hello too, so those must not starve the first ones. The choice holds
 * until a packet is dequeued, so a read returns what a peek has shown.
 */
static struct kdtls_hello_queue *kdtls_validation_next_queue(struct kdtls_validation *validation)
{
	if (!validation->first.bytes)
		validation->streak = 0;
	else if (!validation->second.bytes)
		validation->streak = MAX_STREAK;
	return validation->streak < MAX_STREAK ? &validation->second : &validation->first;
}

static void kdtls_validation_pop(struct kdtls_sock *dsk, struct hello_datagram *datagram, bool peek)
{
	struct kdtls_validation *validation = dsk->listener.validation;
	struct kdtls_hello_queue *queue = kdtls_validation_next_queue(validation);
	struct sk_buff *skb = skb_peek(&queue->packets);
	struct kdtls_skb_cb *cb;

	datagram->skb = skb;
	if (!skb)
		return;
	cb = kdtls_skb_cb(skb);
	datagram->offset = cb->resume;
	datagram->len = min(skb->len - cb->resume, cb->datagram_len);
	if (!peek)
		cb->resume += datagram->len;
	if (cb->resume < skb->len) {
		skb_get(skb);
		return;
	}
	kdtls_validation_dequeue(dsk, queue);
	validation->streak = queue == &validation->second ? validation->streak + 1 : 0;
}

static bool kdtls_validation_is_active(const struct kdtls_sock *dsk)
{
	return READ_ONCE(dsk->state) == DTLS_STATE_LISTENING && kdtls_validation_is_enabled(dsk);
}

static int kdtls_validation_get_datagram(struct kdtls_sock *dsk, struct hello_datagram *datagram,
					 bool peek)
{
	struct sock *sk = &dsk->inet.sk;
	int err = kdtls_lock_sock_killable(sk);

	if (err)
		return err;
	err = -ENOTCONN;
	if (!kdtls_validation_is_active(dsk))
		goto release;

	spin_lock_bh(&dsk->listener.lock);
	kdtls_validation_pop(dsk, datagram, peek);
	spin_unlock_bh(&dsk->listener.lock);
	err = datagram->skb ? 0 : -EAGAIN;
	if (err)
		goto release;

	datagram->flow = (struct kdtls_flow){ .port = dsk->port };
	kdtls_flow_from_skb(datagram->skb, kdtls_skb_cb(datagram->skb)->meta.ifindex,
			    &datagram->flow);
	if (!peek)
		kdtls_validation_earn_credit(dsk, &datagram->flow,
					     kdtls_skb_cb(datagram->skb)->is_copy ? 0 :
										    datagram->len);
release:
	release_sock(sk);
	return err;
}

static bool kdtls_validation_recv_ready(struct kdtls_sock *dsk)
{
	return kdtls_validation_has_hello(dsk) || !kdtls_validation_is_active(dsk);
}

int kdtls_validation_recvmsg(struct kdtls_sock *dsk, struct msghdr *msg, int flags)
{
	long timeout = sock_rcvtimeo(&dsk->inet.sk, flags & MSG_DONTWAIT);
	struct hello_datagram datagram;
	unsigned long since = jiffies;
	struct dtls_path path;
	unsigned int copied;
	int err;

	while ((err = kdtls_validation_get_datagram(dsk, &datagram, flags & MSG_PEEK)) == -EAGAIN) {
		err = kdtls_sk_wait(dsk, kdtls_validation_recv_ready, timeout, since);
		if (err)
			break;
	}
	if (err)
		return err;

	copied = min_t(size_t, datagram.len, msg_data_left(msg));
	err = skb_copy_datagram_msg(datagram.skb, datagram.offset, msg, copied);
	consume_skb(datagram.skb);
	if (err)
		return err;
	if (copied < datagram.len)
		msg->msg_flags |= MSG_TRUNC;
	if (msg->msg_name)
		msg->msg_namelen = kdtls_flow_peer_sockaddr(&dsk->inet.sk, &datagram.flow,
							    msg->msg_name);
	path = kdtls_flow_to_path(&datagram.flow);
	put_cmsg(msg, SOL_DTLS, DTLS_PATH, sizeof(path), &path);
	return flags & MSG_TRUNC ? datagram.len : copied;
}

/* Accepts a longer struct, from a later ABI revision, if its extra bytes are zero. */
static bool kdtls_validation_path_cmsg_ok(const struct cmsghdr *cmsg)
{
	size_t known = CMSG_LEN(sizeof(struct dtls_path));

	return cmsg->cmsg_len >= known &&
	       !memchr_inv((const u8 *)cmsg + known, 0, cmsg->cmsg_len - known);
}

static int kdtls_validation_parse_cmsgs(struct msghdr *msg, u32 *kind, struct kdtls_flow *flow)
{
	const struct dtls_path *path = NULL;
	const u32 *named_kind = NULL;
	struct cmsghdr *cmsg;

	for_each_cmsghdr(cmsg, msg) {
		if (!CMSG_OK(msg, cmsg) || cmsg->cmsg_level != SOL_DTLS)
			return -EINVAL;
		if (cmsg->cmsg_type == DTLS_HANDSHAKE && cmsg->cmsg_len == CMSG_LEN(sizeof(*kind)))
			named_kind = CMSG_DATA(cmsg);
		else if (cmsg->cmsg_type == DTLS_PATH && kdtls_validation_path_cmsg_ok(cmsg))
			path = CMSG_DATA(cmsg);
		else
			return -EINVAL;
	}
	if (!named_kind)
		return -ENOTCONN;
	if (!path)
		return -EDESTADDRREQ;
	if (path->reserved || msg->msg_namelen)
		return -EINVAL;

	*kind = *named_kind;
	memcpy(&flow->local, path->local, sizeof(flow->local));
	memcpy(&flow->peer, path->peer, sizeof(flow->peer));
	flow->scope = path->scope;
	flow->peer_port = path->peer_port;
	return 0;
}

static int kdtls_validation_reply(struct kdtls_sock *dsk, struct kdtls_flow *flow,
				  struct iov_iter *from)
{
	int err = kdtls_validation_spend_credit(dsk, flow, iov_iter_count(from));

	if (err)
		return err;

	kdtls_tx_lock(dsk);
	err = kdtls_handshake_send(dsk, flow, DTLS_HANDSHAKE_DATAGRAM, from);
	kdtls_tx_unlock(dsk);
	return err;
}

/* The agent may admit a hello that it read from another listener, so it needs no credit. */
static int kdtls_validation_check_agent_flow(const struct sock *sk, const struct kdtls_flow *flow)
{
	if (kdtls_flow_mixes_families(flow) ||
	    (kdtls_flow_is_v4(flow) ? sk->sk_ipv6only : sk->sk_family == AF_INET))
		return -EAFNOSUPPORT;
	return flow->peer_port && flow->scope >= 0 ? 0 : -EINVAL;
}

static int kdtls_validation_admit(struct kdtls_sock *dsk, const struct kdtls_flow *flow,
				  struct iov_iter *from, bool proved, bool by_agent)
{
	struct kdtls_hello_id id = { .known = true };
	size_t len = iov_iter_count(from);
	struct sk_buff *skb;
	const u8 *random;
	int err;

	if (len > ADMITTED_BYTES)
		return -EMSGSIZE;
	skb = alloc_skb(len, GFP_KERNEL_ACCOUNT);
	if (!skb)
		return -ENOMEM;

	if (!copy_from_iter_full(skb_put(skb, len), len, from))
		err = -EFAULT;
	else if (!kdtls_hello_sniff(skb->data, len, &random) || !random)
		err = -EINVAL;
	else if (by_agent)
		err = kdtls_validation_check_agent_flow(&dsk->inet.sk, flow);
	else /* The accepted socket earns this credit again when it receives the hello. */
		err = kdtls_validation_spend_credit(dsk, flow,
						    proved ? 0 : KDTLS_AMPLIFICATION * len);
	if (err) {
		kfree_skb(skb);
		return err;
	}

	memcpy(id.random, random, sizeof(id.random));
	*kdtls_skb_cb(skb) = (struct kdtls_skb_cb){ .arrival = jiffies, .datagram_len = len };
	rcu_read_lock();
	spin_lock_bh(&dsk->listener.lock);
	err = kdtls_backlog_admit(dsk, flow, &id, skb, proved);
	spin_unlock_bh(&dsk->listener.lock);
	rcu_read_unlock();
	return err;
}

int kdtls_validation_sendmsg(struct kdtls_sock *dsk, struct msghdr *msg, bool by_agent)
{
	int len = msg_data_left(msg), err;
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_flow flow = {};
	u32 kind;

	if (msg->msg_flags & MSG_OOB)
		return -EOPNOTSUPP;

	err = kdtls_lock_sock_killable(sk);
	if (err)
		return err;
	err = -ENOTCONN;
	if (kdtls_validation_is_active(dsk) && kdtls_is_delegated(dsk) == by_agent)
		err = kdtls_validation_parse_cmsgs(msg, &kind, &flow);
	if (err)
		goto release;

	flow.port = dsk->port;
	if (kind == DTLS_HANDSHAKE_DATAGRAM)
		err = kdtls_validation_reply(dsk, &flow, &msg->msg_iter);
	else if (kind == DTLS_HANDSHAKE_ADMIT || kind == DTLS_HANDSHAKE_ADMIT_UNPROVED)
		err = kdtls_validation_admit(dsk, &flow, &msg->msg_iter,
					     kind == DTLS_HANDSHAKE_ADMIT, by_agent);
	else
		err = -EINVAL;
release:
	release_sock(sk);
	return err ?: len;
}
