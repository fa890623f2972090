/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The content of control records: handshake messages, ACKs, alerts and path checks. */
#ifndef _KDTLS_CORE_MESSAGE_H
#define _KDTLS_CORE_MESSAGE_H

#include "record.h"

enum kdtls_message_type {
	KDTLS_HELLO_REQUEST = 0,
	KDTLS_CLIENT_HELLO = 1,
	KDTLS_NEW_SESSION_TICKET = 4,
	KDTLS_REQUEST_CONNECTION_ID = 9,
	KDTLS_NEW_CONNECTION_ID = 10,
	KDTLS_FINISHED = 20,
	KDTLS_KEY_UPDATE = 24,
};

enum kdtls_alert_level {
	KDTLS_ALERT_WARNING = 1,
	KDTLS_ALERT_FATAL = 2,
};

enum kdtls_alert {
	KDTLS_ALERT_CLOSE_NOTIFY = 0,
	KDTLS_ALERT_UNEXPECTED_MESSAGE = 10,
	KDTLS_ALERT_BAD_RECORD_MAC = 20,
	KDTLS_ALERT_ILLEGAL_PARAMETER = 47,
	KDTLS_ALERT_DECODE_ERROR = 50,
	KDTLS_ALERT_USER_CANCELED = 90,
	KDTLS_ALERT_NO_RENEGOTIATION = 100,
};

#define KDTLS_ALERT_LEN 2
#define KDTLS_FRAGMENT_HEADER_LEN 12
#define KDTLS_RANDOM_LEN 32

/**
 * struct kdtls_fragment - a fragment of a handshake message
 * @type: enum kdtls_message_type
 * @message_seq: the message's number
 * @message_len: of the whole message's body
 * @offset: of this fragment in that body
 * @len: of this fragment
 * @body: this fragment's bytes
 */
struct kdtls_fragment {
	u8 type;
	u16 message_seq;
	u32 message_len;
	u32 offset;
	u32 len;
	const u8 *body;
};

/* Both return the bytes that the fragment takes with its header; parsing may give -EBADMSG. */
int kdtls_fragment_parse(struct kdtls_fragment *fragment, const u8 *content, size_t len);
unsigned int kdtls_fragment_write(u8 *content, const struct kdtls_fragment *fragment);

/**
 * struct kdtls_assembly - the progress of reassembling a message, in order
 * @type: enum kdtls_message_type
 * @len: of the whole body
 * @have: how much of it has arrived, without a gap
 */
struct kdtls_assembly {
	u8 type;
	u32 len;
	u32 have;
};

/*
 * Copies @fragment into @body, which has room for the whole or is NULL. Returns how much is
 * still missing, -EAGAIN if it would leave a gap, or -EBADMSG if it is of another message.
 */
int kdtls_assembly_add(struct kdtls_assembly *message, const struct kdtls_fragment *fragment,
		       u8 *body);

struct kdtls_record_number {
	u64 epoch;
	u64 seq;
};

static inline bool kdtls_record_number_before(struct kdtls_record_number a,
					      struct kdtls_record_number b)
{
	return a.epoch != b.epoch ? a.epoch < b.epoch : a.seq < b.seq;
}

#define KDTLS_ACK_LEN(count) (2 + 16 * (count))
/* As many as fit the smallest max_fragment_length. */
#define KDTLS_ACK_CAPACITY 31

/* The highest record numbers added, ascending. All zeros is the empty list. */
struct kdtls_ack_list {
	unsigned int count;
	struct kdtls_record_number numbers[KDTLS_ACK_CAPACITY];
};

void kdtls_ack_add(struct kdtls_ack_list *list, struct kdtls_record_number number);
/* Writes an ACK of the highest @count numbers of @list, and returns its length. */
unsigned int kdtls_ack_write(u8 *content, const struct kdtls_ack_list *list, unsigned int count);
/* Returns how many numbers an ACK holds, or -EBADMSG. */
int kdtls_ack_parse(const u8 *content, size_t len);
struct kdtls_record_number kdtls_ack_number(const u8 *content, unsigned int index);

enum kdtls_cid_usage {
	KDTLS_CID_IMMEDIATE,
	KDTLS_CID_SPARE,
};

/* A NewConnectionId's body: the list's length, each ID behind its own, and the usage. */
#define KDTLS_NEW_CIDS_LEN(count, cid_len) (2 + (count) * (1 + (cid_len)) + 1)

/**
 * struct kdtls_new_cids - a parsed NewConnectionId
 * @first: the length byte of the first ID, which the others follow
 * @count: how many there are
 * @usage: enum kdtls_cid_usage, if the peer keeps to it
 */
struct kdtls_new_cids {
	const u8 *first;
	unsigned int count;
	u8 usage;
};

int kdtls_new_cids_parse(struct kdtls_new_cids *cids, const u8 *body, size_t len);
/* Completes a body that has its IDs in place, and is @len bytes in all. */
void kdtls_new_cids_frame(u8 *body, unsigned int len, enum kdtls_cid_usage usage);

/* RFC 9853: one of these, and then the cookie */
enum kdtls_path_message {
	KDTLS_PATH_CHALLENGE,
	KDTLS_PATH_RESPONSE,
	KDTLS_PATH_DROP,
};

#define KDTLS_PATH_COOKIE_LEN 8

/* kdtls_hello_sniff() reads no more than this. */
#define KDTLS_HELLO_SNIFF_LEN \
	(KDTLS_CLASSIC_HEADER_LEN + KDTLS_FRAGMENT_HEADER_LEN + 2 + KDTLS_RANDOM_LEN)

/*
 * Returns whether a datagram of @len bytes starts with a ClientHello fragment. If so, *@random
 * points to the hello's random, or is NULL if that is in another fragment.
 */
bool kdtls_hello_sniff(const u8 *datagram, size_t len, const u8 **random);

#endif /* _KDTLS_CORE_MESSAGE_H */
