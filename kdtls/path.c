// SPDX-License-Identifier: GPL-2.0-only
/*
 * The sending side of a move. While a path is checked, packets are held: the old
 * address is probably dead, the new one may be a victim's, and a sender that had to
 * wait would hold up a server's other peers.
 */
#include "sock.h"

/* A check that fails doubles the next one's time, this often at most. */
#define MAX_DOUBLINGS 3
#define ANNOUNCEMENTS 5

static struct kdtls_marks *held_marks(struct sk_buff *skb)
{
	return (struct kdtls_marks *)skb->cb;
}

/* Consumes @skb. Its pages are the CPU's, so a cgroup with a limit has to pay for a copy. */
static struct sk_buff *kdtls_path_copy(struct kdtls_sock *dsk, struct sk_buff *skb)
{
	struct sk_buff *copy = skb_copy(skb, KDTLS_GFP_PEER);

	if (!copy) {
		kdtls_drop_packet(dsk, DTLS_STAT_TX_ERRORS, skb);
		return NULL;
	}
	skb_set_owner_w(copy, &dsk->inet.sk);
	consume_skb(skb);
	return copy;
}

/* Consumes @skb. Any peer can provoke a check, so what it holds back counts in a share. */
void kdtls_path_hold(struct kdtls_sock *dsk, const struct kdtls_route *route, struct sk_buff *skb)
{
	if (dsk->pool)
		skb = kdtls_path_copy(dsk, skb);
	if (!skb)
		return;
	if (!kdtls_pool_charge(dsk->pool, skb->truesize, list_empty(&dsk->paths.held))) {
		kdtls_drop_packet(dsk, DTLS_STAT_TX_ERRORS, skb);
		return;
	}
	*held_marks(skb) = route->marks;
	list_add_tail(&skb->list, &dsk->paths.held);
}

/* With @check, what its credit covers goes to its address. */
static void release_held(struct kdtls_sock *dsk, struct kdtls_path_check *check)
{
	struct kdtls_paths *paths = &dsk->paths;
	struct sk_buff *skb, *next;
	struct kdtls_flow *flow;
	struct kdtls_marks marks;

	paths->decided = false;
	paths->holding = false;
	list_for_each_entry_safe(skb, next, &paths->held, list) {
		skb_list_del_init(skb);
		kdtls_pool_uncharge(dsk->pool, skb->truesize);
		marks = *held_marks(skb);
		memset(skb->cb, 0, sizeof(skb->cb));
		flow = &dsk->tx.flow;
		if (check && check->credit >= skb->len) {
			check->credit -= skb->len;
			flow = &check->flow;
		}
		kdtls_route_send_to(dsk, flow, &marks, skb);
	}
}

/* @flow is not tx.flow, so this is never held. */
static void send_message(struct kdtls_sock *dsk, struct kdtls_flow *flow,
			 enum kdtls_path_message type, const u8 *cookie, unsigned int padding)
{
	u8 content[KDTLS_PATH_MESSAGE_LEN] = { type };

	memcpy(content + 1, cookie, KDTLS_PATH_COOKIE_LEN);
	kdtls_record_send(dsk, flow, KDTLS_PATH_CHECK, content, sizeof(content), padding);
}

static void drain_responses(struct kdtls_sock *dsk, bool send)
{
	struct kdtls_path_response *response, *next;
	struct kdtls_paths *paths = &dsk->paths;

	list_for_each_entry_safe(response, next, &paths->responses, list) {
		if (send)
			send_message(dsk, &response->flow, KDTLS_PATH_RESPONSE, response->cookie,
				     0);
		kfree(response);
	}
	INIT_LIST_HEAD(&paths->responses);
	paths->response_count = 0;
}

/* Returns when to look again. */
static unsigned long continue_check(struct kdtls_sock *dsk, struct kdtls_path_check *check)
{
	unsigned int size = KDTLS_PATH_MESSAGE_LEN + dsk->tx.overhead;
	u8 *cookie;

	if (check->sent < KDTLS_CHALLENGES && check->credit >= size &&
	    time_after_eq(jiffies, check->next_challenge)) {
		check->credit -= size;
		check->next_challenge = jiffies + check->interval;
		cookie = check->cookies[check->sent++];
		get_random_bytes(cookie, KDTLS_PATH_COOKIE_LEN);
		send_message(dsk, &check->flow, KDTLS_PATH_CHALLENGE, cookie, 0);
	}

	/* Short of credit, it is the peer's next record that brings us back. */
	if (check->sent < KDTLS_CHALLENGES && check->credit >= size &&
	    time_before(check->next_challenge, check->deadline))
		return check->next_challenge;
	return check->deadline;
}

/* The peer learns of a move of ours only from a record, and the application may send none. */
static void send_announcement(struct kdtls_sock *dsk)
{
	struct kdtls_paths *paths = &dsk->paths;
	struct kdtls_flow flow = dsk->tx.flow;
	u8 cookie[KDTLS_PATH_COOKIE_LEN];

	if (kdtls_test(dsk, KDTLS_PATH_CHECKS)) {
		get_random_bytes(cookie, sizeof(cookie));
		/* As long as the peer's path messages, or it could not afford its own challenge. */
		send_message(dsk, &flow, KDTLS_PATH_CHALLENGE, cookie,
			     dsk->tx.cid_len ? max(dsk->cids.len - dsk->tx.cid_len, 0) : 0);
	} else if (!kdtls_test(dsk, KDTLS_SHUT_WR)) {
		kdtls_record_send(dsk, &flow, KDTLS_APPLICATION_DATA, "", 0, 0);
	}

	paths->next_announcement = jiffies + msecs_to_jiffies(READ_ONCE(dsk->options.retransmit_ms)
							      << paths->announcements);
	if (++paths->announcements == ANNOUNCEMENTS)
		clear_bit(KDTLS_ANNOUNCING, &dsk->flags);
}

/* Under rx.lock too. */
void kdtls_path_announce(struct kdtls_sock *dsk)
{
	lockdep_assert_held(&dsk->tx.lock);

	dsk->paths.announcements = 0;
	dsk->paths.next_announcement = jiffies;
	set_bit(KDTLS_ANNOUNCING, &dsk->flags);
	kdtls_path_review(dsk);
}

static void take_up_path(struct kdtls_sock *dsk)
{
	bool moved = !kdtls_same_flow(&dsk->tx.flow, &dsk->entry.flow);
	struct kdtls_paths *paths = &dsk->paths;
	bool was_holding = paths->holding;

	/* An unfinished batch has the old route and the old ID's size. */
	paths->holding = true;
	kdtls_batch_end(dsk);
	if (moved)
		kdtls_route_set_flow(dsk, &dsk->entry.flow);
	/* A check is the first use of its path. */
	kdtls_cids_switch(dsk, !was_holding && (moved || paths->check));

	/* Even if another check has begun, so that a run of them cannot hold a packet for ever. */
	if (!paths->check || paths->decided)
		release_held(dsk, NULL);
	paths->holding = paths->check;
	if (!paths->check && sock_flag(&dsk->inet.sk, SOCK_LINGER))
		dsk->inet.sk.sk_state_change(&dsk->inet.sk);
}

static void wake_at(struct kdtls_sock *dsk, unsigned long when)
{
	mod_delayed_work(kdtls_workqueue, &dsk->paths.timer, max((long)(when - jiffies), 1L));
}

/* Brings the sending side up to date with what the receiving side has decided. */
void kdtls_path_review(struct kdtls_sock *dsk)
{
	struct kdtls_paths *paths = &dsk->paths;

	lockdep_assert_held(&dsk->tx.lock);

	if (!dsk->tx.key || !kdtls_is_established(dsk))
		return;

	mutex_lock(&dsk->control.lock);
	if (paths->check && time_after_eq(jiffies, paths->check->deadline)) {
		kdtls_count(dsk, DTLS_STAT_FAILED_PATH_CHECKS, 1);
		WRITE_ONCE(paths->failures, min(paths->failures + 1, MAX_DOUBLINGS));
		kdtls_path_end_check(dsk);
	}
	take_up_path(dsk);
	drain_responses(dsk, true);

	if (kdtls_test(dsk, KDTLS_ANNOUNCING) && time_after_eq(jiffies, paths->next_announcement))
		send_announcement(dsk);
	if (paths->check)
		wake_at(dsk, continue_check(dsk, paths->check));
	else if (kdtls_test(dsk, KDTLS_ANNOUNCING))
		wake_at(dsk, paths->next_announcement);
	else
		cancel_delayed_work(&paths->timer);
	mutex_unlock(&dsk->control.lock);
}

/* What is held may be an answer and the closing alert, so it gets its chance. */
void kdtls_paths_purge(struct kdtls_sock *dsk)
{
	struct kdtls_paths *paths = &dsk->paths;

	lockdep_assert_held(&dsk->tx.lock);
	lockdep_assert_held(&dsk->control.lock);

	if (!list_empty(&paths->held) && !kdtls_same_flow(&dsk->tx.flow, &dsk->entry.flow))
		kdtls_route_set_flow(dsk, &dsk->entry.flow);
	release_held(dsk, paths->check);
	drain_responses(dsk, false);
	kfree(paths->check);
	WRITE_ONCE(paths->check, NULL);
	cancel_delayed_work(&paths->timer);
}
