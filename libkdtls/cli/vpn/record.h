/* SPDX-License-Identifier: MIT */
/* What the DTLS records of the tunnel and of OpenConnect have in common. */
#ifndef KDTLS_VPN_RECORD_H
#define KDTLS_VPN_RECORD_H

#include <stdint.h>

/* A record's first byte, with OpenConnect's values */
enum record_type {
	TYPE_DATA = 0,
	TYPE_PROBE = 3,
	TYPE_REPLY = 4,
	TYPE_GOODBYE = 5,
	TYPE_KEEPALIVE = 7,
};

#define MTU_PROBE_MAGIC "kdtM"

/**
 * struct mtu_probe - the wire format; zero padding follows, which a reply may omit
 * @type: TYPE_PROBE or TYPE_REPLY
 * @magic: MTU_PROBE_MAGIC
 * @zero: reserved
 * @size: big-endian; the size of the padded probe
 * @round: big-endian; matches a reply to its probe
 */
struct mtu_probe {
	uint8_t type;
	char magic[4];
	uint8_t zero;
	uint16_t size;
	uint32_t round;
};

#endif /* KDTLS_VPN_RECORD_H */
