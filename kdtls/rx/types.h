/* SPDX-License-Identifier: GPL-2.0-only */
/* The receiving side of a socket. */
#ifndef _KDTLS_RX_TYPES_H
#define _KDTLS_RX_TYPES_H

#include <linux/mutex.h>
#include <linux/skbuff.h>
#include <linux/workqueue.h>

#include "base/direct.h"
#include "base/memory.h"
#include "base/packet.h"
#include "core/message.h"
#include "core/record.h"

struct kdtls_key;
struct kdtls_own_cid;
struct kdtls_idle_timer;

/**
 * struct kdtls_skb_cursor - the current part of an skb: its linear data, or one fragment
 * @part: the skb, or the member of its frag_list, that has this part
 * @data: the bytes, or NULL if a sender might change them
 * @start: their offset in the packet
 * @end: the offset of the next part
 * @next_frag: the index of the next fragment of @part
 */
struct kdtls_skb_cursor {
	const struct sk_buff *part;
	const u8 *data;
	unsigned int start;
	unsigned int end;
	unsigned int next_frag;
};

/**
 * struct kdtls_loss - the state behind DTLS_STAT_RX_LOST and DTLS_STAT_RX_LATE; rx.lock
 * @newest_data: the highest number of an application record
 * @missing: unseen numbers below the highest one of their epoch, summed over all epochs
 * @first_seq: DTLS 1.2: the numbers below this are the handshake's, and not in @missing
 * @is_finished_first: DTLS 1.2: whether the peer sent its Finished before we sent ours
 * @control: DTLS 1.3: how many of @missing are known to be handshake records
 * @message_seq: DTLS 1.3: one more than the highest of any fragment so far
 */
struct kdtls_loss {
	struct kdtls_record_number newest_data;
	u64 missing;
	u64 first_seq;
	bool is_finished_first;
	u16 control;
	u32 message_seq;
};

/**
 * struct kdtls_record - a decrypted record, or a run of them; in the scratch buffer or in a queue
 * @list: in its queue, in which case @data points into the @capacity bytes after the struct
 * @meta: of the packet that it came in
 * @data: the first record's bytes, which the others follow
 * @len: of each record
 * @capacity: set by kdtls_record_new()
 * @count: how many records there are
 * @share: enum kdtls_share: what it is charged to, if kdtls_record_new() made it
 */
struct kdtls_record {
	struct list_head list;
	struct kdtls_rx_meta meta;
	const u8 *data;
	unsigned int len;
	u16 capacity;
	u8 count;
	u8 share;
};

/**
 * struct kdtls_record_queue - records that wait for user space
 * @records: oldest first
 * @count: the length of that list; also read without rx.lock
 * @bytes: their capacity, with their structs
 */
struct kdtls_record_queue {
	struct list_head records;
	unsigned int count;
	unsigned int bytes;
};

/**
 * struct kdtls_rx_reassembly - the post-handshake message that is expected next
 * @record: where its body goes, or NULL if it is not kept
 * @progress: its type is 0 until a fragment has come
 */
struct kdtls_rx_reassembly {
	struct kdtls_record *record;
	struct kdtls_assembly progress;
};

/**
 * struct kdtls_broken_run - a run of rx.skb that had a forged or an unusual record
 * @seq: the sequence number of its first record
 * @failed: a bit for each record that failed with that number, and has been counted
 * @end: its end in the packet, or 0. Up to there, records are taken one at a time
 */
struct kdtls_broken_run {
	u64 seq;
	u32 failed;
	unsigned int end;
};

/**
 * struct kdtls_rx - the receiving side; covered by @lock
 * @lock: serialises decryption. Use kdtls_rx_lock() and kdtls_rx_unlock()
 * @direct: lets a device receive without @lock
 * @skb: the packet being decrypted. A record passes from sk_receive_queue through @skb to @data,
 *	and appears in each before it leaves the previous one, so a lockless reader that checks
 *	them in this order cannot miss it
 * @arrival: of @skb; the queue lock
 * @offset: of the next record in @skb
 * @misnumbered: how many records of @skb were gathered for a run, but had the wrong number
 * @cursor: the part of @skb that was last read
 * @broken_run: what is known of the records after @offset
 * @keys: indexed by the two epoch bits: the newest, its successor once a record
 *	has claimed it, and up to two predecessors
 * @epoch: the newest, or 0 before there is a key; also read without the lock
 * @message_seq: of the peer's next message
 * @update_skipped: whether @epoch began before its KeyUpdate had been seen
 * @short_seq: whether the peer has used 8-bit sequence numbers
 * @peer_pads: whether its last record had padding
 * @unsent_acks: records acknowledged since the lock was taken
 * @last_record: when one last authenticated, in jiffies; also read without the lock
 * @next_expiry: when a key or the last flight next expires, or 0
 * @resync_debt_until: rate-limits resynchronisation: the time, in nanoseconds, at which the past
 *	attempts are paid off
 * @closed_at: the number of the peer's close_notify, if KDTLS_PEER_CLOSED
 * @loss: counts of missing and late records
 * @data: decrypted application records; bounded by SO_RCVBUF
 * @handshake: records for the handshake library
 * @tickets: for DTLS_TICKET
 * @reassembly: the fragments received of the peer's next message
 * @early: records that arrived before their key
 * @early_bytes: their memory, which counts in the share of packets
 * @idle_timer: the per-CPU timer that lists the socket, or NULL; the queue lock
 * @idle_node: in that timer's list; the timer's lock
 * @work: decrypts what the application leaves unread. While packets are queued, it is pending or
 *	running, or @idle_timer is set, or a device's worker stands in for it
 */
struct kdtls_rx {
	struct mutex lock; /* outside tx.lock */
	struct kdtls_direct direct;
	struct sk_buff *skb;
	unsigned long arrival;
	unsigned int offset;
	unsigned int misnumbered;
	struct kdtls_skb_cursor cursor;
	struct kdtls_broken_run broken_run;
	struct kdtls_key *keys[KDTLS_UNIFIED_EPOCH_MASK + 1];
	u64 epoch;
	u32 message_seq;
	bool update_skipped;
	bool short_seq;
	bool peer_pads;
	u8 unsent_acks;
	unsigned long last_record;
	unsigned long next_expiry;
	u64 resync_debt_until;
	struct kdtls_record_number closed_at;
	struct kdtls_loss loss;
	struct kdtls_record_queue data;
	struct kdtls_record_queue handshake;
	struct kdtls_record_queue tickets;
	struct kdtls_rx_reassembly reassembly;
	struct sk_buff_head early;
	unsigned int early_bytes;
	struct kdtls_idle_timer *idle_timer;
	struct list_head idle_node;
	struct delayed_work work;
};

/**
 * struct kdtls_gro - what a receive with DTLS_GRO can still take
 * @len: of the first record, or 0 before that
 * @records: how many more
 * @bytes: how many more
 * @tos: of the first record's packet, which the others' must have too
 * @ttl: likewise
 */
struct kdtls_gro {
	unsigned int len;
	unsigned int records;
	unsigned int bytes;
	u8 tos;
	u8 ttl;
};

/**
 * struct kdtls_reader - the state of one bounded hold of rx.lock, and its current record
 * @scratch: the private buffer, once one is needed
 * @budget: how many more records it may process
 * @gro: NULL unless its caller takes several records at once
 * @header: of the record in @scratch
 * @offset: where that record is in rx.skb
 * @in_packet: the record in its skb, if only its start is in @scratch; otherwise NULL
 * @cid: the record's connection ID, or NULL
 * @is_newest: whether it has the highest number so far; set only if it has an ID
 * @number: its number, once decrypted
 * @type: its content type, once decrypted
 * @record: its content, once decrypted. With @gro it may be a run
 */
struct kdtls_reader {
	u8 *scratch;
	int budget;
	const struct kdtls_gro *gro;
	struct kdtls_header header;
	unsigned int offset;
	const u8 *in_packet;
	struct kdtls_own_cid *cid;
	bool is_newest;
	struct kdtls_record_number number;
	u8 type;
	struct kdtls_record record;
};

#endif /* _KDTLS_RX_TYPES_H */
