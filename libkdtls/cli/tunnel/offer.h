/* SPDX-License-Identifier: MIT */
/* The settings that one end offers the other, as docs/tunnel-protocol.md encodes them. */
#ifndef KDTLS_TUNNEL_OFFER_H
#define KDTLS_TUNNEL_OFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <kdtls.h>

#include "net/setup.h"
#include "vpn/offered.h"
#include "vpn/settings.h"

#define OFFER_MAX_LEN 32768
/* What a server adds for each client: its two addresses, and a dropped source */
#define OFFER_PEER_ROOM 64

enum offer_item {
	OFFER_KEEPALIVE = 1,
	OFFER_ADDRESS,
	OFFER_ROUTE,
	OFFER_DNS_SERVER,
	OFFER_DNS_DOMAIN,
	OFFER_DROPPED_SOURCE,
};

/* An encoded offer. Once @len is over OFFER_MAX_LEN, the rest is missing from @bytes. */
struct offer_bytes {
	size_t len;
	uint8_t bytes[OFFER_MAX_LEN];
};

/**
 * struct offer - a decoded offer
 * @keepalive: the sender's interval in microseconds, 0 for none, or KEEPALIVE_UNSET
 * @net: addresses, routes and DNS for the client's device
 * @dropped_source: the last address that the server did not allow; its family is 0 if none
 */
struct offer {
	int64_t keepalive;
	struct net_setup net;
	struct kdtls_prefix dropped_source;
};

void offer_put_keepalive(struct offer_bytes *offer, int64_t keepalive);
void offer_put_prefix(struct offer_bytes *offer, enum offer_item item,
		      const struct kdtls_prefix *prefix);
void offer_put_domain(struct offer_bytes *offer, const char *domain);
/* Starts @offer with what an end offers every peer. @keepalive may be KEEPALIVE_UNSET. */
void offer_encode(struct offer_bytes *offer, int64_t keepalive, const struct net_setup *net);

/* Returns 0, -EPROTO or -ENOMEM. After a success, free @offer->net. Unknown items are skipped. */
int offer_decode(struct offer *offer, const uint8_t *bytes, size_t len);

#endif /* KDTLS_TUNNEL_OFFER_H */
