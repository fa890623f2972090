/* SPDX-License-Identifier: GPL-2.0-only */
/* Connections whose addresses change: RFC 9146 6 and RFC 9853. */
#ifndef _KDTLS_PATH_H
#define _KDTLS_PATH_H

#include <linux/workqueue.h>

#include "core/message.h"
#include "flow.h"

struct kdtls_binding;
struct kdtls_reader;
struct kdtls_route;
struct kdtls_sock;

#define KDTLS_CHALLENGES 3
#define KDTLS_PATH_MESSAGE_LEN (1 + KDTLS_PATH_COOKIE_LEN)

/**
 * struct kdtls_path_check - whether the peer can be reached at a new address
 * @flow: that address
 * @credit: the bytes that may still be sent there
 * @deadline: in jiffies
 * @interval: between challenges, in jiffies
 * @next_challenge: when that is due, in jiffies
 * @sent: how many challenges have gone to @flow
 * @cookies: theirs
 */
struct kdtls_path_check {
	struct kdtls_flow flow;
	u64 credit;
	unsigned long deadline;
	unsigned long interval;
	unsigned long next_challenge;
	unsigned int sent;
	u8 cookies[KDTLS_CHALLENGES][KDTLS_PATH_COOKIE_LEN];
};

/* The answer that is owed to one of the peer's challenges */
struct kdtls_path_response {
	struct list_head list;
	struct kdtls_flow flow;
	u8 cookie[KDTLS_PATH_COOKIE_LEN];
};

/**
 * struct kdtls_paths - what the receiving side has seen, for the sending side to act on
 * @check: NULL unless one is under way; control.lock. Set under rx.lock too, whose
 *	holder may test it without
 * @declined: the path that DTLS_FOLLOW last kept us from, or NULL; rx.lock and control.lock
 * @responses: oldest first; control.lock
 * @response_count: control.lock
 * @failures: of checks since the peer last showed up at its known address; control.lock.
 *	Also tested without
 * @decided: whether a check has ended since @held was last released; control.lock
 * @announcements: of our last move; tx.lock
 * @next_announcement: when that is due, in jiffies; tx.lock
 * @holding: whether what is sent goes to @held; tx.lock
 * @lent_device: the device that our last move bound the socket to, or 0; socket lock
 * @held: sealed packets that wait to learn their address; tx.lock
 * @timer: for @check and the announcements; armed under tx.lock
 */
struct kdtls_paths {
	struct kdtls_path_check *check;
	struct kdtls_flow *declined;
	struct list_head responses;
	u8 response_count;
	u8 failures;
	bool decided;
	u8 announcements;
	unsigned long next_announcement;
	bool holding;
	int lent_device;
	struct list_head held;
	struct delayed_work timer;
};

/* follow.c: under rx.lock */
void kdtls_path_notice(struct kdtls_sock *dsk, const struct kdtls_reader *reader);
void kdtls_path_heard(struct kdtls_sock *dsk, const struct kdtls_reader *reader);
void kdtls_path_receive(struct kdtls_sock *dsk, const struct kdtls_reader *reader);

/* path.c: under tx.lock */
void kdtls_path_review(struct kdtls_sock *dsk);
void kdtls_path_hold(struct kdtls_sock *dsk, const struct kdtls_route *route, struct sk_buff *skb);
void kdtls_path_announce(struct kdtls_sock *dsk);
void kdtls_paths_purge(struct kdtls_sock *dsk);

/* move.c */
void kdtls_path_end_check(struct kdtls_sock *dsk);
void kdtls_path_relist(struct kdtls_sock *dsk);
void kdtls_move(struct kdtls_sock *dsk, const struct kdtls_flow *flow, u16 local_port);
int kdtls_move_local(struct kdtls_sock *dsk, struct kdtls_binding *binding);
int kdtls_move_peer(struct kdtls_sock *dsk, const void *addr, int len);
int kdtls_take_moved(struct kdtls_sock *dsk, struct dtls_path *path);

#endif /* _KDTLS_PATH_H */
