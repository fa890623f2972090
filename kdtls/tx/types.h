/* SPDX-License-Identifier: GPL-2.0-only */
/* The sending side of a socket, and the control records that it sends by itself. */
#ifndef _KDTLS_TX_TYPES_H
#define _KDTLS_TX_TYPES_H

#include <linux/mutex.h>
#include <linux/timer.h>
#include <linux/workqueue.h>

#include "base/direct.h"
#include "base/flow.h"
#include "udp/types.h"

struct kdtls_ack_list;
struct kdtls_key;
struct kdtls_peer_cid;

#define KDTLS_MIN_RECORD_LIMIT 64

/**
 * struct kdtls_tx_run - records of one length and type, back to back and numbered in order
 * @records: where the first one goes
 * @contents: their plaintexts, end to end, or NULL if each is in its place in its record
 * @seq: the first one's sequence number
 * @len: of each plaintext, without the last byte of a DTLSInnerPlaintext
 * @count: how many there are
 * @type: that last byte, or if there is none, the type in the header
 */
struct kdtls_tx_run {
	u8 *records;
	const u8 *contents;
	u64 seq;
	unsigned int len;
	u16 count;
	u8 type;
};

/**
 * struct kdtls_batch - records that will leave as one GSO packet
 * @route: held during a send, and between sends while there is an @skb
 * @skb: NULL if there are none. Its last records may be plaintext: see tx.deferred
 * @segment: the size of each datagram; only the last may be shorter
 * @touched: when the last one was added, in the low bits of jiffies
 * @count: how many records there are
 * @content: the application's bytes in them
 * @pack: whether a datagram may have several
 */
struct kdtls_batch {
	struct kdtls_route route;
	struct sk_buff *skb;
	unsigned int segment;
	u32 touched;
	u16 count;
	u16 content;
	bool pack;
};

enum kdtls_deadline {
	KDTLS_DEADLINE_FLUSH, /* for an unfinished batch or a cork */
	KDTLS_DEADLINE_FLIGHT, /* for a retransmission */
	KDTLS_DEADLINE_PATH, /* for a path check or an announcement */
	KDTLS_DEADLINES,
};

/**
 * struct kdtls_tx - the sending side; covered by @lock
 * @lock: until release, take it with kdtls_tx_lock() or kdtls_tx_trylock(), and drop it
 *	with kdtls_tx_unlock() only
 * @direct: lets a device send without @lock
 * @key: NULL before it is installed, and after the connection has ended
 * @epoch: of @key; also read without the lock
 * @blocks: encrypted by @key; also read without the lock
 * @flow: where records go; updated from the socket's entry when the lock is taken
 * @cid: the peer's connection ID, or NULL
 * @cid_len: of that, or 0; also read without the lock
 * @content_offset: where a record's content begins
 * @overhead: what a record without padding adds to its content; also read without the lock
 * @record_limit: the most content that the peer takes in a record
 * @ip_id: of the next IPv4 packet
 * @dst_dscp: the DSCP that the socket's cached route was looked up for
 * @dst_mark: the mark that it was looked up for
 * @dst_cookie: validates that route; also read without the lock
 * @deferred_error: encrypting a run of @deferred has failed, so @batch must not be sent
 * @batch: the GSO packet that is being filled
 * @deferred: the records of @batch that have their numbers, and are not yet encrypted
 * @corks: unfinished records, oldest first
 * @deadlines: in jiffies, or 0
 * @timer: queues @work at the earliest of those
 * @work: handles the deadlines that have passed, and leftover control events
 */
struct kdtls_tx {
	struct mutex lock; /* inside rx.lock, outside control.lock */
	struct kdtls_direct direct;
	struct kdtls_key *key;
	u64 epoch;
	u64 blocks;
	struct kdtls_flow flow;
	struct kdtls_peer_cid *cid;
	u8 cid_len;
	u16 content_offset;
	u16 overhead;
	u16 record_limit;
	u16 ip_id;
	u8 dst_dscp;
	u32 dst_mark;
	u32 dst_cookie;
	int deferred_error;
	struct kdtls_batch batch;
	struct kdtls_tx_run deferred;
	struct list_head corks;
	unsigned long deadlines[KDTLS_DEADLINES];
	struct timer_list timer;
	struct work_struct work;
};

/* Work for whoever next holds tx.lock */
enum kdtls_event {
	KDTLS_EVENT_FLIGHT, /* a message was acknowledged, or one may be due */
	KDTLS_EVENT_ACK,
	KDTLS_EVENT_TIMER, /* a deadline may have passed */
	KDTLS_EVENT_TIMEOUT,
	KDTLS_EVENT_TRAFFIC, /* resume a flight whose retransmission was paused */
	KDTLS_EVENT_PATH, /* the addresses, the peer's ID or a path check have changed */
	KDTLS_EVENT_FLUSH,
	KDTLS_EVENT_LAST_FLIGHT,
	KDTLS_EVENT_RENEGOTIATION,
	KDTLS_EVENT_CLOSE, /* the close_notify of a DTLS 1.2 peer needs its answer */
	KDTLS_EVENT_FAILED, /* only forces a run; every run checks for failure */
	KDTLS_EVENT_CONTENDED, /* kdtls_tx_trylock() has failed */
};

/**
 * struct kdtls_control - control records that are due or unacknowledged
 * @events: enum kdtls_event; atomic
 * @lock: covers the next three, and parts of the IDs and paths.
 *	Never held across a copy from or to user space
 * @acks: the peer's handshake records that we acknowledge, or NULL
 * @flight: fragments of our messages that the peer has not acknowledged. They are
 *	all of the current epoch, which ends only when there are none
 * @acks_unsent: whether one of @acks has not been in an ACK yet
 * @tries: transmissions of @flight since it was new or paused; tx.lock
 * @tickets: how many have been queued; tx.lock
 * @fatal_alert: to send when the connection fails, or 0; written before that
 * @message_seq: of our next message; tx.lock
 * @last_flight: our last DTLS 1.2 flight, for retransmission; tx.lock
 * @last_flight_expires: in jiffies; tx.lock
 * @clear_seq: the next unused sequence number of epoch 0; tx.lock
 */
struct kdtls_control {
	unsigned long events;
	struct mutex lock; /* innermost of the socket's mutexes */
	struct kdtls_ack_list *acks;
	struct list_head flight;
	bool acks_unsent;
	u8 tries;
	u8 tickets;
	u8 fatal_alert;
	u32 message_seq;
	struct list_head last_flight;
	unsigned long last_flight_expires;
	u64 clear_seq;
};

#endif /* _KDTLS_TX_TYPES_H */
