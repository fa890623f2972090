// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <errno.h>
#include <net/ethernet.h>
#include <stdlib.h>
#include <string.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "net/prefix.h"
#include "net/setup.h"
#include "tunnel/offer.h"

/* An item's type and length */
#define HEADER_LEN 2

static void put_item(struct offer_bytes *offer, enum offer_item item, const void *value,
		     uint8_t len)
{
	size_t start = offer->len;

	offer->len += HEADER_LEN + len;
	if (offer->len > OFFER_MAX_LEN)
		return;
	offer->bytes[start] = item;
	offer->bytes[start + 1] = len;
	memcpy(offer->bytes + start + HEADER_LEN, value, len);
}

void offer_put_keepalive(struct offer_bytes *offer, int64_t keepalive)
{
	uint32_t ms = htonl(keepalive / USEC_PER_MSEC);

	put_item(offer, OFFER_KEEPALIVE, &ms, sizeof(ms));
}

void offer_put_prefix(struct offer_bytes *offer, enum offer_item item,
		      const struct kdtls_prefix *prefix)
{
	size_t len = prefix->family == AF_PACKET ? ETH_ALEN : prefix_max_len(prefix->family) / 8;
	uint8_t value[1 + sizeof(prefix->address)] = { prefix->len };

	memcpy(value + 1, prefix->address, len);
	put_item(offer, item, value, 1 + len);
}

void offer_put_domain(struct offer_bytes *offer, const char *domain)
{
	put_item(offer, OFFER_DNS_DOMAIN, domain, strlen(domain));
}

void offer_encode(struct offer_bytes *offer, int64_t keepalive, const struct net_setup *net)
{
	offer->len = 0;
	for (size_t i = 0; i < net->routes.count; i++)
		offer_put_prefix(offer, OFFER_ROUTE, &net->routes.items[i]);
	for (size_t i = 0; i < net->dns_servers.count; i++)
		offer_put_prefix(offer, OFFER_DNS_SERVER, &net->dns_servers.items[i]);
	for (size_t i = 0; i < net->search_count; i++)
		offer_put_domain(offer, net->search_domains[i]);
	if (keepalive != KEEPALIVE_UNSET)
		offer_put_keepalive(offer, keepalive);
}

/* The length of the address tells its family. */
static bool get_prefix(struct kdtls_prefix *prefix, const uint8_t *value, size_t len)
{
	*prefix = (struct kdtls_prefix){};
	if (len == 1 + sizeof(struct in_addr))
		prefix->family = AF_INET;
	else if (len == 1 + sizeof(struct in6_addr))
		prefix->family = AF_INET6;
	else if (len == 1 + ETH_ALEN)
		prefix->family = AF_PACKET;
	else
		return false;
	prefix->len = value[0];
	memcpy(prefix->address, value + 1, len - 1);
	return prefix->len <= 8 * (len - 1);
}

static int decode_prefix(struct offer *offer, enum offer_item item, const uint8_t *value,
			 size_t len)
{
	struct kdtls_prefix prefix;

	if (!get_prefix(&prefix, value, len))
		return -EPROTO;
	if (item == OFFER_DROPPED_SOURCE) {
		offer->dropped_source = prefix;
		return 0;
	}
	if (item == OFFER_ADDRESS)
		return offered_add_address(&offer->net, &prefix);
	if (item == OFFER_DNS_SERVER)
		return offered_add_dns_server(&offer->net, &prefix);
	return offered_add_route(&offer->net, &prefix);
}

static int decode_domain(struct net_setup *net, const uint8_t *value, size_t len)
{
	char domain[UINT8_MAX + 1] = "";

	memcpy(domain, value, len);
	return strlen(domain) == len ? offered_add_domain(net, domain) : -EPROTO;
}

static int decode_item(struct offer *offer, uint8_t item, const uint8_t *value, size_t len)
{
	uint32_t ms;

	switch (item) {
	case OFFER_KEEPALIVE:
		if (len != sizeof(ms))
			return -EPROTO;
		memcpy(&ms, value, sizeof(ms));
		offer->keepalive = (int64_t)ntohl(ms) * USEC_PER_MSEC;
		return 0;
	case OFFER_ADDRESS:
	case OFFER_ROUTE:
	case OFFER_DNS_SERVER:
	case OFFER_DROPPED_SOURCE:
		return decode_prefix(offer, item, value, len);
	case OFFER_DNS_DOMAIN:
		return decode_domain(&offer->net, value, len);
	default:
		return 0;
	}
}

int offer_decode(struct offer *offer, const uint8_t *bytes, size_t len)
{
	int failure = 0;

	*offer = (struct offer){ .keepalive = KEEPALIVE_UNSET };
	for (size_t at = 0; at < len && !failure;) {
		if (len - at < HEADER_LEN || len - at - HEADER_LEN < bytes[at + 1]) {
			failure = -EPROTO;
			break;
		}
		failure = decode_item(offer, bytes[at], bytes + at + HEADER_LEN, bytes[at + 1]);
		at += HEADER_LEN + bytes[at + 1];
	}
	if (failure)
		net_setup_free(&offer->net);
	return failure == -E2BIG ? -EPROTO : failure;
}
