// SPDX-License-Identifier: GPL-2.0-only
/*
 * The sending side of migration. During a path check, packets are held: the old address is
 * probably dead, the new one may be a victim's, and a blocked sender would stall a server's
 * other peers.
 */
#include "base/state.h"
#include "sock.h"
#include "tx/batch.h"
#include "tx/cid.h"
#include "tx/datagram.h"
#include "tx/path.h"
#include "tx/timer.h"
#include "udp/hold.h"
#include "udp/output.h"

/* Each failed check doubles the timeout of the next, up to this many times. */
#define MAX_DOUBLINGS 3
#define ANNOUNCEMENTS 5

void kdtls_path_end_check(struct kdtls_sock *dsk)
{
	lockdep_assert_held(&dsk->control.lock);

	if (!dsk->paths.check)
		return;
	kfree(dsk->paths.check);
	WRITE_ONCE(dsk->paths.check, NULL);
	dsk->paths.decided = true;
	kdtls_control_post(dsk, KDTLS_EVENT_PATH);
}

/* @flow is not tx.flow, so this is never held. */
static void kdtls_path_send_message(struct kdtls_sock *dsk, struct kdtls_flow *flow,
				    enum kdtls_path_message type, const u8 *cookie,
				    unsigned int padding)
{
	u8 content[KDTLS_PATH_MESSAGE_LEN] = { type };

	memcpy(content + 1, cookie, KDTLS_PATH_COOKIE_LEN);
	kdtls_datagram_send_record(dsk, flow, KDTLS_PATH_CHECK, content, sizeof(content), padding);
}

static void kdtls_path_drain_responses(struct kdtls_sock *dsk, bool send)
{
	struct kdtls_path_response *response, *next;
	struct kdtls_paths *paths = &dsk->paths;

	list_for_each_entry_safe(response, next, &paths->responses, list) {
		if (send)
			kdtls_path_send_message(dsk, &response->flow, KDTLS_PATH_RESPONSE,
						response->cookie, 0);
		kfree(response);
	}
	INIT_LIST_HEAD(&paths->responses);
	paths->response_count = 0;
}

/* Sends a challenge if one is due, and returns when the timer is needed next. */
static unsigned long kdtls_path_continue_check(struct kdtls_sock *dsk,
					       struct kdtls_path_check *check)
{
	unsigned int size = KDTLS_PATH_MESSAGE_LEN + dsk->tx.overhead;
	u8 *cookie;

	if (check->sent < KDTLS_CHALLENGES && check->credit >= size &&
	    time_after_eq(jiffies, check->next_challenge)) {
		check->credit -= size;
		check->next_challenge = jiffies + check->interval;
		cookie = check->cookies[check->sent++];
		get_random_bytes(cookie, KDTLS_PATH_COOKIE_LEN);
		kdtls_path_send_message(dsk, &check->flow, KDTLS_PATH_CHALLENGE, cookie, 0);
	}

	/* Without credit, wait for the deadline or the peer's next record. */
	if (check->sent < KDTLS_CHALLENGES && check->credit >= size &&
	    time_before(check->next_challenge, check->deadline))
		return check->next_challenge;
	return check->deadline;
}

/* The peer learns of our migration only from a record, and the application may send none. */
static void kdtls_path_send_announcement(struct kdtls_sock *dsk)
{
	struct kdtls_paths *paths = &dsk->paths;
	struct kdtls_flow flow = dsk->tx.flow;
	u8 cookie[KDTLS_PATH_COOKIE_LEN];

	if (kdtls_test_flag(dsk, KDTLS_PATH_CHECKS)) {
		get_random_bytes(cookie, sizeof(cookie));
		/*
		 * Pad it to the size of the peer's challenge, so that it earns the credit for
		 * that.
		 */
		kdtls_path_send_message(dsk, &flow, KDTLS_PATH_CHALLENGE, cookie,
					dsk->tx.cid_len ? max(dsk->cids.len - dsk->tx.cid_len, 0) :
							  0);
	} else if (!kdtls_test_flag(dsk, KDTLS_SHUT_WR)) {
		kdtls_datagram_send_record(dsk, &flow, KDTLS_APPLICATION_DATA, "", 0, 0);
	}

	paths->next_announcement = jiffies + msecs_to_jiffies(READ_ONCE(dsk->options.retransmit_ms)
							      << paths->announcements);
	if (++paths->announcements == ANNOUNCEMENTS)
		clear_bit(KDTLS_ANNOUNCING, &dsk->flags);
}

/* The caller holds rx.lock too. */
void kdtls_path_announce(struct kdtls_sock *dsk)
{
	lockdep_assert_held(&dsk->tx.lock);

	dsk->paths.announcements = 0;
	dsk->paths.next_announcement = jiffies;
	set_bit(KDTLS_ANNOUNCING, &dsk->flags);
	kdtls_path_update(dsk);
}

static void kdtls_path_apply(struct kdtls_sock *dsk)
{
	bool moved = !kdtls_flow_equal(&dsk->tx.flow, &dsk->entry.flow);
	struct kdtls_paths *paths = &dsk->paths;
	bool was_holding = paths->holding;

	/* An unfinished batch has the old route and the old ID's size. */
	paths->holding = true;
	kdtls_batch_end(dsk);
	if (moved)
		kdtls_route_set_flow(dsk, &dsk->entry.flow);
	/* A challenge is the first packet on its path, so it already needs the new ID. */
	kdtls_cids_switch(dsk, !was_holding && (moved || paths->check));

	/*
	 * Release them even if another check has begun, so that a series cannot hold them for
	 * ever.
	 */
	if (!paths->check || paths->decided)
		kdtls_hold_release(dsk, NULL);
	paths->holding = paths->check;
	if (!paths->check && sock_flag(&dsk->inet.sk, SOCK_LINGER))
		dsk->inet.sk.sk_state_change(&dsk->inet.sk);
}

static void kdtls_path_arm_timer(struct kdtls_sock *dsk, unsigned long when)
{
	kdtls_tx_timer_set(dsk, KDTLS_DEADLINE_PATH, max((long)(when - jiffies), 1L));
}

/* Brings the sending side up to date with what the receiving side has decided. */
void kdtls_path_update(struct kdtls_sock *dsk)
{
	struct kdtls_paths *paths = &dsk->paths;

	lockdep_assert_held(&dsk->tx.lock);

	if (!dsk->tx.key || !kdtls_is_established(dsk))
		return;

	mutex_lock(&dsk->control.lock);
	if (paths->check && time_after_eq(jiffies, paths->check->deadline)) {
		kdtls_sk_dbg(dsk, "path check of [%pI6c]:%u timed out", &paths->check->flow.peer,
			     ntohs(paths->check->flow.peer_port));
		kdtls_stats_add(dsk, DTLS_STAT_FAILED_PATH_CHECKS, 1);
		WRITE_ONCE(paths->failures, min(paths->failures + 1, MAX_DOUBLINGS));
		kdtls_path_end_check(dsk);
	}
	kdtls_path_apply(dsk);
	kdtls_path_drain_responses(dsk, true);

	if (kdtls_test_flag(dsk, KDTLS_ANNOUNCING) &&
	    time_after_eq(jiffies, paths->next_announcement))
		kdtls_path_send_announcement(dsk);
	if (paths->check)
		kdtls_path_arm_timer(dsk, kdtls_path_continue_check(dsk, paths->check));
	else if (kdtls_test_flag(dsk, KDTLS_ANNOUNCING))
		kdtls_path_arm_timer(dsk, paths->next_announcement);
	else
		kdtls_tx_timer_clear(dsk, KDTLS_DEADLINE_PATH);
	mutex_unlock(&dsk->control.lock);
}

/* The held packets may be a last reply and the closing alert, so they are sent, not dropped. */
void kdtls_paths_purge(struct kdtls_sock *dsk)
{
	struct kdtls_paths *paths = &dsk->paths;

	lockdep_assert_held(&dsk->tx.lock);
	lockdep_assert_held(&dsk->control.lock);

	if (!list_empty(&paths->held) && !kdtls_flow_equal(&dsk->tx.flow, &dsk->entry.flow))
		kdtls_route_set_flow(dsk, &dsk->entry.flow);
	kdtls_hold_release(dsk, paths->check);
	kdtls_path_drain_responses(dsk, false);
	kfree(paths->check);
	WRITE_ONCE(paths->check, NULL);
}
