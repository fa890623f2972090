/* SPDX-License-Identifier: GPL-2.0-only */
/* The sending side of a socket. */
#ifndef _KDTLS_TX_H
#define _KDTLS_TX_H

#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "cork.h"
#include "flow.h"
#include "key.h"
#include "route.h"

struct kdtls_peer_cid;

/* The most that the kernel itself puts in a record: one byte more is fatal to OpenSSL 4.1.0. */
#define KDTLS_SAFE_RECORD (DTLS_MAX_RECORD - 1)

/* How long an unfinished batch waits for its next record */
#define KDTLS_BATCH_DELAY msecs_to_jiffies(10)

/**
 * struct kdtls_batch - sealed records that will leave as one GSO packet
 * @route: held during a send, and between sends while there is an @skb
 * @skb: NULL if there are none
 * @size: of each record on the wire; only the last may be shorter
 * @count: how many there are
 * @content: the application's bytes in them
 * @closed: whether no more may follow
 * @touched: when the last one was added, in jiffies
 */
struct kdtls_batch {
	struct kdtls_route route;
	struct sk_buff *skb;
	unsigned int size;
	unsigned int count;
	unsigned int content;
	bool closed;
	unsigned long touched;
};

/**
 * struct kdtls_slot - where one record is sealed, before it joins the batch
 * @page: referenced by the slot, unless @linear
 * @offset: in @page
 * @len: of the content
 * @padding: behind that
 * @size: of the record
 * @linear: whether it is in the head of the batch's packet
 */
struct kdtls_slot {
	struct page *page;
	unsigned int offset;
	unsigned int len;
	unsigned int padding;
	unsigned int size;
	bool linear;
};

/**
 * struct kdtls_tx - all covered by @lock
 * @lock: until release, take it with kdtls_tx_lock() or kdtls_tx_trylock(), and drop it
 *	with kdtls_tx_unlock() only
 * @key: NULL before it is installed, and after the connection has ended
 * @epoch: of @key; also read without the lock
 * @blocks: sealed by @key; also read without the lock
 * @flow: where records go; catches up with the socket's entry when the lock is taken
 * @cid: the peer's connection ID, or NULL
 * @cid_len: of that, or 0; also read without the lock
 * @content_offset: where a record's content begins
 * @overhead: what a record without padding adds to its content; also read without the lock
 * @record_limit: the most content that the peer takes in a record
 * @ip_id: of the next IPv4 packet
 * @dst_dscp: what the socket's cached route was looked up for
 * @dst_mark: likewise
 * @dst_cookie: validates that route; also read without the lock
 * @batch: see the struct
 * @corks: unfinished records, oldest first
 * @work: flushes those two when no send does, and runs leftover control events
 */
struct kdtls_tx {
	struct mutex lock; /* inside rx.lock, outside control.lock */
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
	struct kdtls_batch batch;
	struct list_head corks;
	struct delayed_work work;
};

/* seal.c */
bool kdtls_has_inner_type(const struct kdtls_sock *dsk);
unsigned int kdtls_max_payload(const struct kdtls_sock *dsk, const struct kdtls_route *route);
int kdtls_seal(struct kdtls_sock *dsk, u8 *record, u8 type, unsigned int len, unsigned int padding);
void kdtls_set_tx_key(struct kdtls_sock *dsk, struct kdtls_key *key);
void kdtls_set_record_cid(struct kdtls_sock *dsk, struct kdtls_peer_cid *cid);
struct sk_buff *kdtls_datagram_new(unsigned int size);
int kdtls_datagram_seal(struct kdtls_sock *dsk, struct sk_buff *skb, u8 type, const u8 *content,
			unsigned int len);
int kdtls_datagram_send(struct kdtls_sock *dsk, struct kdtls_flow *flow, struct sk_buff *skb);
void kdtls_record_send(struct kdtls_sock *dsk, struct kdtls_flow *flow, u8 type, const u8 *content,
		       unsigned int len, unsigned int padding);
int kdtls_query_max_payload(struct kdtls_sock *dsk);

/* batch.c */
int kdtls_batch_begin(struct kdtls_sock *dsk, const struct kdtls_marks *marks);
int kdtls_batch_add(struct kdtls_sock *dsk, const u8 *head, unsigned int head_len,
		    struct iov_iter *rest, unsigned int len, bool last);
u8 *kdtls_batch_reserve(struct kdtls_sock *dsk, struct kdtls_slot *slot, unsigned int len,
			bool last);
int kdtls_batch_commit(struct kdtls_sock *dsk, const struct kdtls_slot *slot);
int kdtls_batch_end(struct kdtls_sock *dsk);
void kdtls_batch_pause(struct kdtls_sock *dsk);
void kdtls_batch_discard(struct kdtls_sock *dsk);

/* send.c */
int kdtls_send(struct kdtls_sock *dsk, struct msghdr *msg, bool by_agent);
int kdtls_sendmsg(struct socket *sock, struct msghdr *msg, size_t len);
void kdtls_splice_eof(struct socket *sock);
bool kdtls_tx_may_seal(struct kdtls_sock *dsk);
bool kdtls_tx_is_writable(struct kdtls_sock *dsk);
int kdtls_tx_check(struct kdtls_sock *dsk);
void kdtls_tx_report_later(struct kdtls_sock *dsk, int err);
void kdtls_tx_flush(struct kdtls_sock *dsk);
void kdtls_tx_flush_stale(struct kdtls_sock *dsk);
void kdtls_tx_purge(struct kdtls_sock *dsk);

/* handshake.c */
int kdtls_handshake_send(struct kdtls_sock *dsk, struct kdtls_flow *flow, u32 kind,
			 struct iov_iter *from);
void kdtls_last_flight_resend(struct kdtls_sock *dsk);
void kdtls_last_flight_purge(struct kdtls_sock *dsk);

#endif /* _KDTLS_TX_H */
