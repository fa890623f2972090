// SPDX-License-Identifier: GPL-2.0-only
/* What the addresses of authentic records tell of where the peer is. */
#include <crypto/algapi.h>

#include "sock.h"

#define MAX_RESPONSES 4

static struct kdtls_flow record_flow(const struct kdtls_sock *dsk,
				     const struct kdtls_reader *reader)
{
	struct kdtls_flow flow = { .port = dsk->port };
	const struct kdtls_flow *known = &dsk->entry.flow;

	/* A record that waited for its key has lost its headers, but came by the known path. */
	if (!skb_transport_header_was_set(dsk->rx.skb))
		return *known;
	kdtls_read_flow(dsk->rx.skb, reader->record.origin.ifindex, &flow);

	/* An end that chooses its own address is not pulled back by a packet to its last one. */
	if (!kdtls_test(dsk, KDTLS_ACCEPTED) && kdtls_flow_is_v4(&flow) == kdtls_flow_is_v4(known))
		flow.local = known->local;
	return flow;
}

/* While KDTLS_ANNOUNCING. A peer that still checks our new address sends only path checks to it. */
void kdtls_path_heard(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	const struct sk_buff *skb = dsk->rx.skb;
	struct kdtls_flow flow = {};

	if (reader->type == KDTLS_PATH_CHECK || !skb_transport_header_was_set(skb))
		return;
	kdtls_read_flow(skb, reader->record.origin.ifindex, &flow);
	if (udp_hdr(skb)->dest == dsk->inet.inet_sport &&
	    ipv6_addr_equal(&flow.local, &dsk->entry.flow.local)) {
		clear_bit(KDTLS_ANNOUNCING, &dsk->flags);
		kdtls_control_post(dsk, KDTLS_EVENT_PATH);
	}
}

/* The bytes that a record lets us send to its source, a response to it not counted. */
static int allowance(const struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	int bytes = KDTLS_AMPLIFICATION * (reader->header.len + reader->header.body_len);

	if (reader->type == KDTLS_PATH_CHECK)
		bytes -= KDTLS_PATH_MESSAGE_LEN + READ_ONCE(dsk->tx.overhead);
	return bytes;
}

static void report(struct kdtls_sock *dsk)
{
	set_bit(KDTLS_MOVED, &dsk->flags);
	if (READ_ONCE(dsk->options.notify_moves))
		kdtls_wake(dsk, EPOLLPRI);
}

static void follow(struct kdtls_sock *dsk, struct kdtls_flow flow)
{
	kdtls_move(dsk, &flow, dsk->inet.inet_num);
	report(dsk);
}

static void decline(struct kdtls_sock *dsk, const struct kdtls_flow *flow)
{
	struct kdtls_paths *paths = &dsk->paths;

	if (paths->declined && kdtls_same_flow(paths->declined, flow))
		return;
	if (!paths->declined)
		paths->declined = kmalloc(sizeof(*flow), KDTLS_GFP_PEER);
	if (!paths->declined)
		return;
	*paths->declined = *flow;
	report(dsk);
}

/* A change of address keeps the deadline, so that copies of records cannot prolong the hold. */
static void begin_check(struct kdtls_sock *dsk, const struct kdtls_flow *flow)
{
	struct kdtls_path_check *check = dsk->paths.check;
	unsigned long timeout;

	if (check && kdtls_same_flow(&check->flow, flow))
		return;
	if (!check) {
		/* Without memory, the peer's next record is another chance. */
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

static void heed_newest(struct kdtls_sock *dsk, const struct kdtls_flow *flow)
{
	enum dtls_follow policy = READ_ONCE(dsk->options.follow);

	if (kdtls_same_flow(flow, &dsk->entry.flow)) {
		WRITE_ONCE(dsk->paths.failures, 0);
		kdtls_path_end_check(dsk);
		kfree(dsk->paths.declined);
		dsk->paths.declined = NULL;
	} else if (policy != DTLS_FOLLOW_NEVER && kdtls_test(dsk, KDTLS_PATH_CHECKS)) {
		begin_check(dsk, flow);
	} else if (policy == DTLS_FOLLOW_ALWAYS) {
		follow(dsk, *flow);
	} else {
		decline(dsk, flow);
	}
}

/* For each record with an ID that is authentic and not a replay. */
void kdtls_path_notice(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	struct kdtls_flow flow = record_flow(dsk, reader);
	struct kdtls_paths *paths = &dsk->paths;

	lockdep_assert_held(&dsk->rx.lock);

	if (unlikely(!READ_ONCE(dsk->entry.listed)) && kdtls_same_flow(&flow, &dsk->entry.flow))
		kdtls_path_relist(dsk);
	if (likely(kdtls_same_flow(&flow, &dsk->entry.flow) && !READ_ONCE(paths->check) &&
		   !paths->declined && !READ_ONCE(paths->failures)))
		return;

	mutex_lock(&dsk->control.lock);
	if (reader->is_newest)
		heed_newest(dsk, &flow);
	if (paths->check && kdtls_same_flow(&paths->check->flow, &flow)) {
		paths->check->credit += max(allowance(dsk, reader), 0);
		kdtls_control_post(dsk, KDTLS_EVENT_PATH);
	}
	mutex_unlock(&dsk->control.lock);
}

static void receive_challenge(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	struct kdtls_flow flow = record_flow(dsk, reader);
	struct kdtls_path_response *response = NULL;
	struct kdtls_paths *paths = &dsk->paths;

	/* A long ID of the peer's can make the response many times the challenge. */
	if (allowance(dsk, reader) < 0 && !kdtls_same_flow(&flow, &dsk->entry.flow)) {
		kdtls_drop(dsk, DTLS_STAT_TX_UNPROVED, KDTLS_PATH_MESSAGE_LEN);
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
		kdtls_drop(dsk, DTLS_STAT_RX_DATA_DROPS, reader->record.len);
	}
	mutex_unlock(&dsk->control.lock);
}

/*
 * The cookie shows that the challenge has arrived, whatever the response's source. But if that
 * is the known address, the peer has not left it, and somebody has passed the challenge on.
 * A response that matches nothing is normal, as the second to a check or the one to a move.
 */
static void receive_response(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	struct kdtls_flow source = record_flow(dsk, reader);
	const u8 *cookie = reader->record.data + 1;
	struct kdtls_path_check *check;
	unsigned int i;

	mutex_lock(&dsk->control.lock);
	check = dsk->paths.check;
	for (i = 0; check && i < check->sent; i++) {
		if (crypto_memneq(cookie, check->cookies[i], KDTLS_PATH_COOKIE_LEN))
			continue;
		if (kdtls_same_flow(&source, &dsk->entry.flow))
			kdtls_path_end_check(dsk);
		else
			follow(dsk, check->flow);
		break;
	}
	mutex_unlock(&dsk->control.lock);
}

/* For a record of type KDTLS_PATH_CHECK, in place of kdtls_path_notice(). */
void kdtls_path_receive(struct kdtls_sock *dsk, const struct kdtls_reader *reader)
{
	const struct kdtls_record *record = &reader->record;

	if (record->len && record->data[0] > KDTLS_PATH_DROP)
		return;

	if (record->len != KDTLS_PATH_MESSAGE_LEN) {
		kdtls_drop(dsk, DTLS_STAT_RX_INVALID, record->len);
	} else if (record->data[0] == KDTLS_PATH_RESPONSE) {
		receive_response(dsk, reader);
	} else if (record->data[0] == KDTLS_PATH_CHALLENGE) {
		receive_challenge(dsk, reader);
		if (reader->cid)
			kdtls_path_notice(dsk, reader);
		/* Now, or a turn with many challenges would leave some unanswered. */
		kdtls_control_kick(dsk);
	}
}
