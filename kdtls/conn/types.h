/* SPDX-License-Identifier: GPL-2.0-only */
/* Connection IDs (RFC 9146, RFC 9147 4 and 9), and addresses that change (RFC 9853). */
#ifndef _KDTLS_CONN_TYPES_H
#define _KDTLS_CONN_TYPES_H

#include <linux/kdtls.h>
#include <linux/rhashtable-types.h>

#include "base/flow.h"
#include "core/message.h"

struct kdtls_port;
struct kdtls_sock;

#define KDTLS_MAX_OWN_CIDS 8
#define KDTLS_MAX_SPARE_CIDS 4

struct kdtls_cid_key {
	struct kdtls_port *port;
	u8 id[DTLS_MAX_RX_CID];
};

enum kdtls_cid_status {
	KDTLS_CID_ANNOUNCED,
	KDTLS_CID_PENDING,
	KDTLS_CID_URGENT,
};

/**
 * struct kdtls_own_cid - a connection ID of ours; freed under its socket's rx.lock
 * @node: in the table, where packets find it under RCU
 * @key: constant; the ID is padded with zeros
 * @dsk: that socket; constant
 * @list: in cids.own
 * @status: whether it has been sent in a NewConnectionId; control.lock
 * @rcu: for the table's readers
 */
struct kdtls_own_cid {
	struct rhash_head node;
	struct kdtls_cid_key key;
	struct kdtls_sock *dsk;
	struct list_head list;
	enum kdtls_cid_status status;
	struct rcu_head rcu;
};

struct kdtls_peer_cid {
	struct list_head list;
	u8 len;
	u8 id[];
};

/**
 * struct kdtls_cid_state - a connection's IDs, except tx.cid
 * @used: the ID of ours in the peer's newest record, or NULL if we have none; rx.lock
 * @own: our IDs, in the order of their announcement; control.lock
 * @spares: the peer's unused IDs, oldest first; control.lock
 * @next: the peer's ID that will replace tx.cid, or NULL; control.lock
 * @len: the length of our IDs; rx.lock, and constant once there is a key
 * @random_len: how many of their last bytes the kernel chooses; as @len
 * @own_count: the length of @own; control.lock
 * @spare_count: the length of @spares; control.lock, and also read without it
 * @wanted: how many IDs the next RequestConnectionId asks for, or 0; control.lock
 * @asked: whether a request of ours is unanswered; control.lock
 * @owed: whether a request of the peer's is unanswered; control.lock
 */
struct kdtls_cid_state {
	struct kdtls_own_cid *used;
	struct list_head own;
	struct list_head spares;
	struct kdtls_peer_cid *next;
	u8 len;
	u8 random_len;
	u8 own_count;
	u8 spare_count;
	u8 wanted;
	bool asked;
	bool owed;
};

#define KDTLS_CHALLENGES 3
#define KDTLS_PATH_MESSAGE_LEN (1 + KDTLS_PATH_COOKIE_LEN)

/**
 * struct kdtls_path_check - a return routability check of the peer's new address
 * @flow: that address
 * @credit: the bytes that the anti-amplification limit still allows there
 * @deadline: when the check fails, in jiffies
 * @interval: between challenges, in jiffies
 * @next_challenge: when the next one is due, in jiffies
 * @sent: how many challenges have gone to @flow
 * @cookies: the cookie of each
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

/* A path_response that is waiting to be sent */
struct kdtls_path_response {
	struct list_head list;
	struct kdtls_flow flow;
	u8 cookie[KDTLS_PATH_COOKIE_LEN];
};

/**
 * struct kdtls_paths - path state that the receiving side sets and the sending side acts on
 * @check: the path check in progress, or NULL; control.lock. It is set under rx.lock too, so
 *	holding only that is enough to test it
 * @declined: the last new path that DTLS_FOLLOW refused, or NULL; rx.lock and control.lock
 * @responses: unsent path responses, oldest first; control.lock
 * @response_count: the length of @responses; control.lock
 * @failures: failed checks since the last record from the known address; control.lock, and also
 *	read without it
 * @decided: whether a check has ended since @held was last released; control.lock
 * @announcements: records sent to tell the peer of our last migration; tx.lock
 * @next_announcement: when the next one is due, in jiffies; tx.lock
 * @holding: whether outgoing packets go to @held; tx.lock
 * @migrated_ifindex: the device that our last migration bound, or 0; socket lock
 * @held: encrypted packets that wait for the result of @check; tx.lock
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
	int migrated_ifindex;
	struct list_head held;
};

#endif /* _KDTLS_CONN_TYPES_H */
