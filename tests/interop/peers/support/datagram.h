/* SPDX-License-Identifier: MIT */
/* A relayed datagram, and what the wire tap could read in it. */
#ifndef PEERS_DATAGRAM_H
#define PEERS_DATAGRAM_H

#include <stdio.h>

#include "core/message.h"

#define DATAGRAM_SIZE 4096
#define DATAGRAM_RECORDS 24

enum side {
	CLIENT,
	SERVER
};

static inline const char *side_name(enum side side)
{
	return side == CLIENT ? "client" : "server";
}

/**
 * struct record - one record of a datagram
 * @type: enum kdtls_content_type, or 0 if that is encrypted under an unknown key
 * @epoch: only its low bits, if @type is 0
 * @seq: the sequence number, unless @type is 0
 * @fragment: the first in a handshake record, without its body
 * @alert: an alert's description
 * @acked: the numbers in an ACK, the first few
 * @ack_count: how many the ACK has
 * @path_check: the message type in a record of KDTLS_PATH_CHECK
 * @cid: the first eight bytes of its connection ID
 */
struct record {
	u8 type;
	u64 epoch;
	u64 seq;
	struct kdtls_fragment fragment;
	u8 alert;
	struct kdtls_record_number acked[4];
	int ack_count;
	u8 path_check;
	u64 cid;
};

struct datagram {
	enum side from;
	/* The index of the NAT mapping through which it arrived. */
	int path;
	size_t len;
	u8 bytes[DATAGRAM_SIZE];
	int count;
	struct record records[DATAGRAM_RECORDS];
};

/* Both return the first such record, or NULL. */
const struct record *datagram_record(const struct datagram *datagram, u8 type);
const struct record *datagram_message(const struct datagram *datagram, u8 message_type);

void datagram_print(const struct datagram *datagram, FILE *out);

#endif /* PEERS_DATAGRAM_H */
