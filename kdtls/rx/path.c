// SPDX-License-Identifier: GPL-2.0-only
/* Following a peer to a new address, as authenticated records show it. */
#include <crypto/algapi.h>

#include "base/drop.h"
#include "base/state.h"
#include "base/trace.h"
#include "rx/path.h"
#include "sock.h"
#include "tx/control.h"
#include "tx/path.h"
#include "udp/address.h"
#include "udp/flow_table.h"

#define MAX_RESPONSES 4

/*
 * A peer can claim any source address, so migrating to a flow must not end another connection
 * on it. Those that have IDs are only unhashed, which keeps the flow's list short.
 */
static int kdtls_path_hash_flow(struct kdtls_sock *dsk)
{
	struct kdtls_flow_entry *entry, *next;
	int err;

	rcu_read_lock();
	spin_lock_bh(&dsk->port->lock);
	for (entry = kdtls_flow_first(KDTLS_CONNECTIONS, &dsk->entry.flow); entry; entry = next) {
		next = kdtls_flow_next(entry);
		if (kdtls_is_found_by_cid(kdtls_entry_sk(entry)))
			kdtls_flow_remove(KDTLS_CONNECTIONS, entry);
	}
	err = kdtls_flow_add(KDTLS_CONNECTIONS, &dsk->entry);
	spin_unlock_bh(&dsk->port->lock);
	rcu_read_unlock();
	return err;
}

/* Rehashes a socket that lost its flow to another, if that one has gone. */
void kdtls_path_rehash(struct kdtls_sock *dsk)
{
	lockdep_assert_held(&dsk->rx.lock);

	rcu_read_lock();
	if (!kdtls_flow_first(KDTLS_CONNECTIONS, &dsk->entry.flow))
		kdtls_path_hash_flow(dsk);
	rcu_read_unlock();
}

/* To change the port or @local_port, the caller must also hold the socket lock and tx.lock. */
void kdtls_path_migrate(struct kdtls_sock *dsk, const struct kdtls_flow *flow, u16 local_port)
{
	struct kdtls_paths *paths = &dsk->paths;

	lockdep_assert_held(&dsk->rx.lock);
	lockdep_assert_held(&dsk->control.lock);

	if (trace_kdtls_move_enabled())
		trace_kdtls_move(&dsk->inet.sk, sock_i_ino(&dsk->inet.sk), &dsk->entry.flow, flow,
				 local_port);
	kdtls_sk_dbg(dsk, "migrating to port %u, peer [%pI6c]:%u", local_port, &flow->peer,
		     ntohs(flow->peer_port));
	kdtls_addr_unhash(dsk);
	if (flow->port != dsk->port) {
		dsk->port = flow->port;
		kdtls_addr_set_port(dsk, local_port);
	}
	kdtls_addr_set(dsk, flow);
	if (kdtls_path_hash_flow(dsk) && !kdtls_is_found_by_cid(dsk))
		kdtls_sk_fail(dsk, ENOMEM);

	kdtls_path_end_check(dsk);
	kfree(paths->declined);
	paths->declined = NULL;
	/* A pending ICMP error belongs to the old path. */
	if (!kdtls_sk_failure(dsk))
		sock_error(&dsk->inet.sk);
	kdtls_stats_add(dsk, DTLS_STAT_MOVES, 1);
	kdtls_control_post(dsk, KDTLS_EVENT_PATH);
}

static struct kdtls_flow kdtls_path_record_flow(const struct kdtls_sock *dsk,
						const struct kdtls_reader *reader)
{
	struct kdtls_flow flow = { .port = dsk->port };
	const struct kdtls_flow *known = &dsk->entry.flow;

	/* A record that was held for its key has no IP headers, and came by the known path. */
	if (!skb_transport_header_was_set(dsk->rx.skb))
		return *known;
	kdtls_flow_from_skb(dsk->rx.skb, reader->record.meta.ifindex, &flow);

	/* An end that migrates by itself must not be moved back by a packet to its old address. */
	if (!kdtls_test_flag(dsk, KDTLS_ACCEPTED) &&
	    kdtls_flow_is_v4(&flow) == kdtls_flow_is_v4(known))
		flow.local = known->local;
	return flow;
}

/*
 * Ends KDTLS_ANNOUNCING when a record arrives at our new address. Path checks do not count,
 * since the peer sends them before it has accepted the address.
 */
void kdtls_path_confirm_migration(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	const struct sk_buff *skb = dsk->rx.skb;
	struct kdtls_flow flow = {};

	if (reader->type == KDTLS_PATH_CHECK || !skb_transport_header_was_set(skb))
		return;
	kdtls_flow_from_skb(skb, reader->record.meta.ifindex, &flow);
	if (udp_hdr(skb)->dest == dsk->inet.inet_sport &&
	    ipv6_addr_equal(&flow.local, &dsk->entry.flow.local)) {
		clear_bit(KDTLS_ANNOUNCING, &dsk->flags);
		kdtls_control_post(dsk, KDTLS_EVENT_PATH);
	}
}

/* The anti-amplification credit that a record earns its source, less any response to it. */
static int kdtls_path_record_credit(const struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	int bytes = KDTLS_AMPLIFICATION * (reader->header.len + reader->header.body_len);

	if (reader->type == KDTLS_PATH_CHECK)
		bytes -= KDTLS_PATH_MESSAGE_LEN + READ_ONCE(dsk->tx.overhead);
	return bytes;
}

static void kdtls_path_notify_user(struct kdtls_sock *dsk)
{
	set_bit(KDTLS_MOVED, &dsk->flags);
	if (READ_ONCE(dsk->options.notify_moves))
		kdtls_sk_wake(dsk, EPOLLPRI);
}

static void kdtls_path_peer_rebind(struct kdtls_sock *dsk, struct kdtls_flow flow)
{
	kdtls_path_migrate(dsk, &flow, dsk->inet.inet_num);
	kdtls_path_notify_user(dsk);
}

static void kdtls_path_decline_rebind(struct kdtls_sock *dsk, const struct kdtls_flow *flow)
{
	struct kdtls_paths *paths = &dsk->paths;

	if (paths->declined && kdtls_flow_equal(paths->declined, flow))
		return;
	if (!paths->declined)
		paths->declined = kmalloc(sizeof(*flow), KDTLS_GFP_PEER);
	if (!paths->declined)
		return;
	*paths->declined = *flow;
	kdtls_path_notify_user(dsk);
}

/* A second new address keeps the deadline, so that copied records cannot prolong the hold. */
static void kdtls_path_start_check(struct kdtls_sock *dsk, const struct kdtls_flow *flow)
{
	struct kdtls_path_check *check = dsk->paths.check;
	unsigned long timeout;

	if (check && kdtls_flow_equal(&check->flow, flow))
		return;
	if (!check) {
		/* If this fails, the peer's next record starts the check. */
		check = kmalloc(sizeof(*check), KDTLS_GFP_PEER);
		if (!check)
			return;
		/* The last checks may have failed only because the path is slow. */
		timeout = msecs_to_jiffies(READ_ONCE(dsk->options.retransmit_ms)
					   << dsk->paths.failures);
		check->deadline = jiffies + timeout;
		check->interval = timeout / KDTLS_CHALLENGES;
	}
	check->flow = *flow;
	check->credit = 0;
	check->sent = 0;
	check->next_challenge = jiffies;
	WRITE_ONCE(dsk->paths.check, check);
}

static void kdtls_path_handle_newest(struct kdtls_sock *dsk, const struct kdtls_flow *flow)
{
	enum dtls_follow policy = READ_ONCE(dsk->options.follow);

	if (kdtls_flow_equal(flow, &dsk->entry.flow)) {
		WRITE_ONCE(dsk->paths.failures, 0);
		kdtls_path_end_check(dsk);
		kfree(dsk->paths.declined);
		dsk->paths.declined = NULL;
	} else if (policy != DTLS_FOLLOW_NEVER && kdtls_test_flag(dsk, KDTLS_PATH_CHECKS)) {
		kdtls_path_start_check(dsk, flow);
	} else if (policy == DTLS_FOLLOW_ALWAYS) {
		kdtls_path_peer_rebind(dsk, *flow);
	} else {
		kdtls_path_decline_rebind(dsk, flow);
	}
}

static bool kdtls_path_is_known(const struct kdtls_sock *dsk, const struct kdtls_flow *flow)
{
	const struct kdtls_paths *paths = &dsk->paths;

	return kdtls_flow_equal(flow, &dsk->entry.flow) && !READ_ONCE(paths->check) &&
	       !paths->declined && !READ_ONCE(paths->failures);
}

/* Whether kdtls_path_note_record() would do nothing for the records of the reader's packet. */
bool kdtls_path_is_steady(const struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	struct kdtls_flow flow = kdtls_path_record_flow(dsk, reader);

	return READ_ONCE(dsk->entry.listed) && kdtls_path_is_known(dsk, &flow);
}

/* For each record with an ID that is authentic and not a replay. */
void kdtls_path_note_record(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	struct kdtls_flow flow = kdtls_path_record_flow(dsk, reader);
	struct kdtls_paths *paths = &dsk->paths;

	lockdep_assert_held(&dsk->rx.lock);

	if (unlikely(!READ_ONCE(dsk->entry.listed)) && kdtls_flow_equal(&flow, &dsk->entry.flow))
		kdtls_path_rehash(dsk);
	if (likely(kdtls_path_is_known(dsk, &flow)))
		return;

	mutex_lock(&dsk->control.lock);
	if (reader->is_newest)
		kdtls_path_handle_newest(dsk, &flow);
	if (paths->check && kdtls_flow_equal(&paths->check->flow, &flow)) {
		paths->check->credit += max(kdtls_path_record_credit(dsk, reader), 0);
		kdtls_control_post(dsk, KDTLS_EVENT_PATH);
	}
	mutex_unlock(&dsk->control.lock);
}

static void kdtls_path_receive_challenge(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	struct kdtls_flow flow = kdtls_path_record_flow(dsk, reader);
	struct kdtls_path_response *response = NULL;
	struct kdtls_paths *paths = &dsk->paths;

	/* If the peer's ID is long, the response could exceed the anti-amplification limit. */
	if (kdtls_path_record_credit(dsk, reader) < 0 &&
	    !kdtls_flow_equal(&flow, &dsk->entry.flow)) {
		kdtls_drop_count(dsk, DTLS_STAT_TX_UNPROVED, KDTLS_PATH_MESSAGE_LEN);
		return;
	}

	mutex_lock(&dsk->control.lock);
	if (paths->response_count < MAX_RESPONSES)
		response = kmalloc(sizeof(*response), KDTLS_GFP_PEER);
	if (response) {
		response->flow = flow;
		memcpy(response->cookie, reader->record.data + 1, sizeof(response->cookie));
		list_add_tail(&response->list, &paths->responses);
		paths->response_count++;
		kdtls_control_post(dsk, KDTLS_EVENT_PATH);
	} else {
		kdtls_drop_count(dsk, DTLS_STAT_RX_DATA_DROPS, reader->record.len);
	}
	mutex_unlock(&dsk->control.lock);
}

/*
 * A matching cookie proves that the challenge arrived, whatever the response's source. But a
 * response from the known address means that the peer has not moved, and that an attacker
 * forwarded the challenge. Unmatched responses are normal: they answer a repeated challenge, or
 * our announcement of a migration.
 */
static void kdtls_path_receive_response(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	struct kdtls_flow source = kdtls_path_record_flow(dsk, reader);
	const u8 *cookie = reader->record.data + 1;
	struct kdtls_path_check *check;
	unsigned int i;

	mutex_lock(&dsk->control.lock);
	check = dsk->paths.check;
	for (i = 0; check && i < check->sent; i++) {
		if (crypto_memneq(cookie, check->cookies[i], KDTLS_PATH_COOKIE_LEN))
			continue;
		if (kdtls_flow_equal(&source, &dsk->entry.flow))
			kdtls_path_end_check(dsk);
		else
			kdtls_path_peer_rebind(dsk, check->flow);
		break;
	}
	mutex_unlock(&dsk->control.lock);
}

/* For a record of type KDTLS_PATH_CHECK, in place of kdtls_path_note_record(). */
void kdtls_path_receive(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	const struct kdtls_record *record = &reader->record;

	if (record->len && record->data[0] > KDTLS_PATH_DROP)
		return;

	if (record->len != KDTLS_PATH_MESSAGE_LEN) {
		kdtls_drop_count(dsk, DTLS_STAT_RX_INVALID, record->len);
	} else if (record->data[0] == KDTLS_PATH_RESPONSE) {
		kdtls_path_receive_response(dsk, reader);
	} else if (record->data[0] == KDTLS_PATH_CHALLENGE) {
		kdtls_path_receive_challenge(dsk, reader);
		if (reader->cid)
			kdtls_path_note_record(dsk, reader);
		/* Respond now, or a burst of challenges would overflow the list of responses. */
		kdtls_control_kick(dsk);
	}
}
