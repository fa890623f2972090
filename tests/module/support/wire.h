/* SPDX-License-Identifier: MIT */
/*
 * Records and keys by RFC 9147, 9146, 8446, 6347, 5288, 6655 and 7905, in the running
 * test's suite. This shares no code with the module, so that each checks the other.
 */
#ifndef SOCKET_WIRE_H
#define SOCKET_WIRE_H

#include "harness.h"

enum {
	CHANGE_CIPHER_SPEC = 20,
	ALERT,
	HANDSHAKE,
	DATA,
	WITH_CID = 25,
	ACK,
	PATH_CHECK
};

enum {
	HELLO_REQUEST,
	CLIENT_HELLO,
	SERVER_HELLO,
	TICKET = 4,
	REQUEST_CIDS = 9,
	NEW_CIDS,
	FINISHED = 20,
	KEY_UPDATE = 24
};

enum {
	WARNING = 1,
	FATAL
};

enum {
	CLOSE_NOTIFY = 0,
	UNEXPECTED_MESSAGE = 10,
	BAD_RECORD_MAC = 20,
	HANDSHAKE_FAILURE = 40,
	BAD_CERTIFICATE = 42,
	ILLEGAL_PARAMETER = 47,
	DECODE_ERROR = 50,
	USER_CANCELED = 90,
	NO_RENEGOTIATION = 100,
};

#define CLASSIC_HEADER_LEN 13
#define FRAGMENT_HEADER_LEN 12

/* A growing string of bytes: a datagram, or a record's content. */
struct buffer {
	size_t len;
	u8 bytes[65536];
};

/* A connection ID. Bytes past the length are zero. */
struct cid {
	u8 len, bytes[255];
};

/*
 * The keys of one direction, one more than the highest number used under them,
 * and the ID that their records carry.
 */
struct epoch {
	u64 number, next_seq;
	u8 secret[64], key[32], iv[12], mask_key[32];
	struct cid cid;
};

/**
 * struct record - a plaintext record
 * @type: the content type
 * @content: the content
 * @len: the length of @content
 * @epoch: the epoch
 * @seq: the sequence number
 * @padding: the number of zeros after the inner type, in DTLS 1.3 or with a connection ID
 * @short_seq: send 8 sequence bits in DTLS 1.3
 * @no_length: send no length in DTLS 1.3
 * @explicit_nonce: if not 0, sent in DTLS 1.2 instead of the record's number
 * @wire_len: the length of a received record, with its header
 */
struct record {
	u8 type;
	const void *content;
	size_t len;
	u64 epoch, seq;
	size_t padding;
	bool short_seq, no_length;
	u64 explicit_nonce;
	size_t wire_len;
};

static inline struct record record_of(u8 type, u64 epoch, const void *content, size_t len)
{
	return (struct record){ .type = type, .content = content, .len = len, .epoch = epoch };
}

static inline struct record text_record(const char *text)
{
	return record_of(DATA, 0, text, strlen(text));
}

static inline struct record pattern_record(size_t offset, size_t len)
{
	return record_of(DATA, 0, pattern + offset, len);
}

/* A fragment of a handshake message. @body points to the fragment's own bytes. */
struct fragment {
	u8 type;
	u16 message_seq;
	size_t message_len, offset, len;
	const u8 *body;
};

struct fragment fragment_of(struct fragment message, size_t offset, size_t len);

u64 read_number(const u8 *bytes, size_t len);
void append_number(struct buffer *buffer, u64 number, size_t len);
void append_bytes(struct buffer *buffer, const void *bytes, size_t len);
void append_fragment(struct buffer *buffer, struct fragment fragment);
/* @record must hold exactly one fragment. */
struct fragment parse_fragment(struct record record);

size_t secret_len(void);
/* How much longer than its content a record is as the kernel sends it. */
size_t record_overhead(void);
/* How much more a connection ID of this length adds. */
size_t cid_overhead(size_t len);
struct epoch first_epoch(const struct dtls_key *key);
struct epoch next_epoch(const struct epoch *epoch);

/* Unencrypted records with the 13-byte header, as in epoch 0 and in the handshake channel. */
void append_plain(struct buffer *datagram, struct record record);
struct record parse_plain(const u8 *bytes, size_t left);

/* Takes the epoch and ID from @epoch and the sequence number from @record. */
void append_encrypted(struct buffer *datagram, const struct epoch *epoch, struct record record);
/* Decrypts in place. The record must be authentic, and in the form that the kernel promises. */
struct record decrypt_record(const struct epoch *epoch, u8 *bytes, size_t left);

#endif /* SOCKET_WIRE_H */
