/* SPDX-License-Identifier: MIT */
/* What the two ends say besides packets. docs/tunnel.md has the format. */
#ifndef KDTLS_TUNNEL_NOTICE_H
#define KDTLS_TUNNEL_NOTICE_H

#include <netinet/in.h>
#include <stdint.h>

/* A record's first byte, with OpenConnect's values */
enum record_type {
	TYPE_DATA = 0,
	TYPE_PROBE = 3,
	TYPE_ANSWER = 4,
	TYPE_GOODBYE = 5,
	TYPE_KEEPALIVE = 7,
};

/* Tells our notices from those of other programs, whose content means nothing to us. */
#define NOTICE_MAGIC "kdt\1"
#define MTU_PROBE_MAGIC "kdtM"
#define MAX_CLAIMS 32

#define FLAG_ETHERNET 0x1
#define FLAG_RENEW 0x2 /* the server wants a new connection */

enum reason {
	REASON_LEAVING,
	REASON_NO_PREFIX,
	REASON_MODE,
	REASON_REPLACED,
	REASON_FAULT,
	REASON_FULL,
	REASON_EXPIRED,
	REASON_TOO_OLD,
};

/**
 * struct notice - as on the wire, where it ends after the last claim
 * @type: enum record_type
 * @magic: with the version in its last byte
 * @flags: FLAG_*
 * @reason: of a goodbye
 * @claim_count: how many @claims there are
 * @serial: big-endian; counts the changes of @claims
 * @instance: random, and the same in all connections of one client process
 * @claims: the addresses of the client's device; IPv4 ones are mapped
 */
struct notice {
	uint8_t type;
	char magic[4];
	uint8_t flags;
	uint8_t reason;
	uint8_t claim_count;
	uint32_t serial;
	uint8_t instance[8];
	struct in6_addr claims[MAX_CLAIMS];
};

/**
 * struct mtu_probe - as on the wire, where zeros follow. An answer may leave those out
 * @type: TYPE_PROBE or TYPE_ANSWER
 * @magic: MTU_PROBE_MAGIC
 * @zero: reserved
 * @size: big-endian; of the whole probe
 * @round: big-endian; tells the sender which probe is answered
 */
struct mtu_probe {
	uint8_t type;
	char magic[4];
	uint8_t zero;
	uint16_t size;
	uint32_t round;
};

#endif /* KDTLS_TUNNEL_NOTICE_H */
