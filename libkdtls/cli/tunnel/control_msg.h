/* SPDX-License-Identifier: MIT */
/* The records that a tunnel sends besides packets. docs/tunnel-protocol.md has the format. */
#ifndef KDTLS_TUNNEL_CONTROL_MSG_H
#define KDTLS_TUNNEL_CONTROL_MSG_H

#include <netinet/in.h>
#include <stdint.h>

#include "vpn/record.h"
#include "vpn/rules.h"

/* Distinguishes our control messages from other programs', whose content we ignore. */
#define CONTROL_MAGIC "kdt\1"
#define OFFER_MAGIC "kdtO"

#define FLAG_ETHERNET 0x1
#define FLAG_RENEW 0x2 /* the server wants a new connection */
#define FLAG_OFFER 0x4 /* in the server's reply: an offer is coming, or has come */

enum reason {
	REASON_LEAVING,
	REASON_NO_PREFIX,
	REASON_MODE,
	REASON_REPLACED,
	REASON_ERROR,
	REASON_FULL,
	REASON_EXPIRED,
	REASON_TOO_OLD,
	REASON_UNTRUSTED,
	REASON_POOL_FULL,
};

/**
 * struct control_msg - the wire format, which ends after the last claim
 * @type: enum record_type
 * @magic: CONTROL_MAGIC, whose last byte is the version
 * @flags: FLAG_*
 * @reason: in a goodbye, an enum reason
 * @claim_count: how many @claims there are
 * @serial: big-endian; counts the changes of @claims
 * @instance: random, and the same in all connections of one client process
 * @claims: the addresses of the client's device; IPv4 ones are mapped
 */
struct control_msg {
	uint8_t type;
	char magic[4];
	uint8_t flags;
	uint8_t reason;
	uint8_t claim_count;
	uint32_t serial;
	uint8_t instance[8];
	struct in6_addr claims[MAX_CLAIMS];
};

/* With its header, this is within PMTU_BASE. */
#define OFFER_PART_SIZE 1000

/**
 * struct offer_part - the wire format of a part of an offer, whose reply may omit @bytes
 * @type: TYPE_PROBE or TYPE_REPLY
 * @magic: OFFER_MAGIC
 * @zero: reserved
 * @total: big-endian; the length of the whole offer
 * @serial: big-endian; counts the connection's offers, from 1
 * @offset: big-endian; of @bytes in the offer
 * @bytes: fewer only in the last part
 */
struct offer_part {
	uint8_t type;
	char magic[4];
	uint8_t zero;
	uint16_t total;
	uint32_t serial;
	uint32_t offset;
	uint8_t bytes[OFFER_PART_SIZE];
};

#endif /* KDTLS_TUNNEL_CONTROL_MSG_H */
