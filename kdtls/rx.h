/* SPDX-License-Identifier: GPL-2.0-only */
/* The receiving side of a socket. */
#ifndef _KDTLS_RX_H
#define _KDTLS_RX_H

#include <linux/mutex.h>
#include <linux/poll.h>
#include <linux/skbuff.h>
#include <linux/workqueue.h>

#include "core/message.h"
#include "key.h"
#include "loss.h"
#include "memory.h"
#include "piece.h"
#include "watch.h"

struct kdtls_own_cid;
struct kdtls_sock;

/**
 * struct kdtls_origin - what control messages tell of the packet that a record came in
 * @stamp: when it arrived, if the kernel is taking such times
 * @mark: its mark
 * @ifindex: its device
 * @tos: its TOS or traffic class
 * @ttl: its TTL or hop limit
 */
struct kdtls_origin {
	ktime_t stamp;
	u32 mark;
	int ifindex;
	u8 tos;
	u8 ttl;
};

/**
 * struct kdtls_skb_cb - the control block of a packet that waits to be opened
 * @origin: see the struct
 * @arrival: in jiffies
 * @datagram_len: of each datagram in it; the last may be shorter
 * @resume: the offset of its first record that has not been dealt with
 * @is_copy: a listener's clone, whose original has earned the credit
 */
struct kdtls_skb_cb {
	struct kdtls_origin origin;
	unsigned long arrival;
	unsigned int datagram_len;
	unsigned int resume;
	bool is_copy;
};

static inline struct kdtls_skb_cb *kdtls_skb_cb(const struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct kdtls_skb_cb) > sizeof(skb->cb));
	return (struct kdtls_skb_cb *)skb->cb;
}

/**
 * struct kdtls_record - bytes for user space, in a scratch buffer or in a queue
 * @list: in its queue, in which case @data follows the struct
 * @origin: see the struct
 * @data: the bytes
 * @len: how many
 * @share: what it is counted in, if kdtls_record_new() made it
 */
struct kdtls_record {
	struct list_head list;
	struct kdtls_origin origin;
	const u8 *data;
	unsigned int len;
	enum kdtls_share share;
};

/**
 * struct kdtls_queue - records that wait for user space
 * @records: oldest first
 * @count: how many; also read without rx.lock
 * @bytes: their size, with their structs
 */
struct kdtls_queue {
	struct list_head records;
	unsigned int count;
	unsigned int bytes;
};

/**
 * struct kdtls_reassembly - the message that is due
 * @record: where its body goes, or NULL if it is not kept
 * @progress: its type is 0 until a fragment has come
 */
struct kdtls_reassembly {
	struct kdtls_record *record;
	struct kdtls_assembly progress;
};

/**
 * struct kdtls_rx - all covered by @lock
 * @lock: orders all opening. Use kdtls_rx_lock() and kdtls_rx_unlock()
 * @skb: the packet being opened, between sk_receive_queue and @data. A record shows
 *	in each of the three before it leaves the one before, so that they can be
 *	looked at in that order without the lock
 * @arrival: of @skb; the queue lock
 * @offset: of the next record in @skb
 * @piece: the part of @skb that was last read
 * @keys: indexed by the two epoch bits: the newest, its successor once a record
 *	has claimed it, and up to two predecessors
 * @epoch: the newest, or 0 before there is a key; also read without the lock
 * @message_seq: of the peer's next message
 * @update_skipped: whether @epoch began before its KeyUpdate had been seen
 * @short_seq: whether the peer has used 8-bit sequence numbers
 * @unsent_acks: records acknowledged since the lock was taken
 * @last_record: when one last authenticated, in jiffies; also read without the lock
 * @next_expiry: when a key or the last flight next expires, or 0
 * @search_paid: when past searches for a lost number are paid off, in nanoseconds
 * @closed_at: the number of the peer's close_notify, if KDTLS_PEER_CLOSED
 * @loss: what is missing or was late
 * @data: application records that have been opened; bounded by SO_RCVBUF
 * @handshake: records for the handshake library
 * @tickets: for DTLS_TICKET
 * @reassembly: see the struct
 * @early: records that arrived before their key
 * @early_bytes: their memory, which counts in the share of packets
 * @watch: the CPU's that has the socket, or NULL; the queue lock
 * @watched: in that watch's list; its lock
 * @work: opens what the application leaves waiting. While there is any, it is
 *	pending or running, or the socket is watched
 */
struct kdtls_rx {
	struct mutex lock; /* outside tx.lock */
	struct sk_buff *skb;
	unsigned long arrival;
	unsigned int offset;
	struct kdtls_piece piece;
	struct kdtls_key *keys[KDTLS_UNIFIED_EPOCH_MASK + 1];
	u64 epoch;
	u32 message_seq;
	bool update_skipped;
	bool short_seq;
	u8 unsent_acks;
	unsigned long last_record;
	unsigned long next_expiry;
	u64 search_paid;
	struct kdtls_record_number closed_at;
	struct kdtls_loss loss;
	struct kdtls_queue data;
	struct kdtls_queue handshake;
	struct kdtls_queue tickets;
	struct kdtls_reassembly reassembly;
	struct sk_buff_head early;
	unsigned int early_bytes;
	struct kdtls_watch *watch;
	struct list_head watched;
	struct delayed_work work;
};

/**
 * struct kdtls_reader - one bounded turn at opening records, under rx.lock
 * @scratch: the private buffer, once one is needed
 * @budget: how many more records it may look at
 * @header: of the record in @scratch
 * @offset: where that record is in rx.skb
 * @in_packet: NULL if all of it is in @scratch. Otherwise only its start is, and this is the whole
 * @cid: the ID of ours that it has, or NULL
 * @is_newest: whether no record that was opened has a higher number; set if it has an ID
 * @number: its number, once it is open
 * @type: its content type, once it is open
 * @record: its content, once it is open
 */
struct kdtls_reader {
	u8 *scratch;
	int budget;
	struct kdtls_header header;
	unsigned int offset;
	const u8 *in_packet;
	struct kdtls_own_cid *cid;
	bool is_newest;
	struct kdtls_record_number number;
	u8 type;
	struct kdtls_record record;
};

/* Whether the two bits of epoch 2 still mean that epoch, and not the newest one's successor. */
static inline bool kdtls_rx_in_handshake_reach(const struct kdtls_rx *rx)
{
	return rx->epoch + 1 < KDTLS_EPOCH_HANDSHAKE + ARRAY_SIZE(rx->keys);
}

/* queue.c */
struct kdtls_record *kdtls_record_new(struct kdtls_sock *dsk, enum kdtls_share share,
				      unsigned int len, enum kdtls_need need);
void kdtls_record_free(struct kdtls_sock *dsk, struct kdtls_record *record);
void kdtls_queue_init(struct kdtls_queue *queue);
void kdtls_queue_add(struct kdtls_queue *queue, struct kdtls_record *record);
bool kdtls_queue_copy(struct kdtls_sock *dsk, struct kdtls_queue *queue,
		      const struct kdtls_record *record, enum kdtls_share share,
		      enum kdtls_need first, unsigned int limit);
void kdtls_queue_drop(struct kdtls_sock *dsk, struct kdtls_queue *queue,
		      struct kdtls_record *record);
void kdtls_queue_purge(struct kdtls_sock *dsk, struct kdtls_queue *queue);

static inline struct kdtls_record *kdtls_queue_first(struct kdtls_queue *queue)
{
	return list_first_entry_or_null(&queue->records, struct kdtls_record, list);
}

static inline void kdtls_queue_drop_first(struct kdtls_sock *dsk, struct kdtls_queue *queue)
{
	kdtls_queue_drop(dsk, queue, list_first_entry(&queue->records, struct kdtls_record, list));
}

/* rx.c */
void kdtls_rx_init(struct kdtls_sock *dsk);
bool kdtls_rx_add_packet(struct kdtls_sock *dsk, struct sk_buff *skb, enum dtls_stat stat);
void kdtls_rx_enqueue(struct kdtls_sock *dsk, struct sk_buff *skb);
void kdtls_rx_lock(struct kdtls_sock *dsk);
void kdtls_rx_unlock(struct kdtls_sock *dsk);
bool kdtls_rx_has_unopened(struct kdtls_sock *dsk);
void kdtls_reader_begin(struct kdtls_reader *reader);
void kdtls_reader_end(struct kdtls_reader *reader);
int kdtls_rx_open_data(struct kdtls_sock *dsk, struct kdtls_reader *reader);
void kdtls_rx_keep(struct kdtls_sock *dsk, const struct kdtls_record *record,
		   enum kdtls_need first);
int kdtls_rx_fill(struct kdtls_sock *dsk, struct kdtls_reader *reader, struct kdtls_queue *queue);
void kdtls_rx_skip_datagram(struct kdtls_rx *rx, const struct kdtls_reader *reader);
void kdtls_rx_drop(struct kdtls_sock *dsk, const struct kdtls_reader *reader,
		   enum dtls_stat reason);
void kdtls_rx_hold(struct kdtls_sock *dsk, const struct kdtls_reader *reader);
void kdtls_rx_release_held(struct kdtls_sock *dsk);
void kdtls_rx_offer_to_device(struct kdtls_sock *dsk);
void kdtls_rx_purge(struct kdtls_sock *dsk);

/* open.c */
bool kdtls_has_our_cid(struct kdtls_sock *dsk, struct kdtls_reader *reader);
bool kdtls_open(struct kdtls_sock *dsk, struct kdtls_reader *reader);
int kdtls_rx_next_epoch(struct kdtls_sock *dsk);
void kdtls_rx_expire_key_later(struct kdtls_rx *rx, struct kdtls_key *key, unsigned long lifetime);
void kdtls_rx_note_expiry(struct kdtls_rx *rx, unsigned long expires);
void kdtls_rx_expire_keys(struct kdtls_rx *rx);
void kdtls_rx_free_keys(struct kdtls_rx *rx);

/* dispatch.c */
bool kdtls_dispatch(struct kdtls_sock *dsk, struct kdtls_reader *reader);

/* reassembly.c */
bool kdtls_reassemble(struct kdtls_sock *dsk, const struct kdtls_fragment *fragment);
void kdtls_reassembly_abandon(struct kdtls_sock *dsk);

/* ticket.c */
void kdtls_ticket_keep(struct kdtls_sock *dsk, struct kdtls_record *ticket);
int kdtls_ticket_take(struct kdtls_sock *dsk, char __user *value, int __user *len_out, int len);

/* recv.c */
int kdtls_receive(struct kdtls_sock *dsk, struct msghdr *msg, int flags, bool by_agent);
int kdtls_recvmsg(struct socket *sock, struct msghdr *msg, size_t len, int flags);
__poll_t kdtls_rx_poll(struct kdtls_sock *dsk, bool exact);
int kdtls_rx_next_len(struct kdtls_sock *dsk);

#endif /* _KDTLS_RX_H */
