// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <kdtls.h>

#include "net/array.h"
#include "net/prefix.h"
#include "util/macros.h"

bool prefix_list_add(struct prefix_list *list, const struct kdtls_prefix *prefix)
{
	struct kdtls_prefix *items = array_grow(list->items, list->count, sizeof(*items));

	if (!items)
		return false;
	list->items = items;
	list->items[list->count++] = *prefix;
	return true;
}

bool prefix_list_add_all(struct prefix_list *list, const struct prefix_list *more)
{
	for (size_t i = 0; i < more->count; i++) {
		if (!prefix_list_add(list, &more->items[i]))
			return false;
	}
	return true;
}

bool prefix_list_has_family(const struct prefix_list *list, int family)
{
	for (size_t i = 0; i < list->count; i++) {
		if (list->items[i].family == family)
			return true;
	}
	return false;
}

void prefix_list_free(struct prefix_list *list)
{
	free(list->items);
	*list = (struct prefix_list){};
}

const char *prefix_parse_address(struct kdtls_prefix *address, const char *text)
{
	struct kdtls_prefix parsed = { .family = strchr(text, ':') ? AF_INET6 : AF_INET };
	const char *slash = strchrnul(text, '/');
	char host[INET6_ADDRSTRLEN] = "";

	if (slash < text + sizeof(host))
		memcpy(host, text, slash - text);
	if (inet_pton(parsed.family, host, parsed.address) != 1)
		return "not an IP address";
	parsed.len = prefix_max_len(parsed.family);
	if (*slash) {
		size_t digits = strspn(slash + 1, "0123456789");
		unsigned long len = strtoul(slash + 1, NULL, 10);

		if (!digits || slash[1 + digits] || len > parsed.len)
			return parsed.family == AF_INET ? "the length must be 0 to 32" :
							  "the length must be 0 to 128";
		parsed.len = len;
	}
	*address = parsed;
	return NULL;
}

const char *prefix_parse_network(struct kdtls_prefix *network, const char *text)
{
	struct kdtls_prefix address;
	const char *problem = prefix_parse_address(&address, text);
	struct in6_addr ipv6;

	if (problem)
		return problem;
	*network = prefix_truncate(&address, address.len);
	if (memcmp(network, &address, sizeof(address)))
		return "it has bits set beyond its length";
	memcpy(&ipv6, address.address, sizeof(ipv6));
	return IN6_IS_ADDR_V4MAPPED(&ipv6) ? "write an IPv4 prefix as IPv4" : NULL;
}

const char *prefix_format(const struct kdtls_prefix *prefix, char text[PREFIX_TEXT_SIZE])
{
	const unsigned char *bytes = prefix->address;

	if (!inet_ntop(prefix->family, bytes, text, INET6_ADDRSTRLEN))
		sprintf(text, "%02x:%02x:%02x:%02x:%02x:%02x", bytes[0], bytes[1], bytes[2],
			bytes[3], bytes[4], bytes[5]);
	if (prefix->len != prefix_max_len(prefix->family))
		sprintf(text + strlen(text), "/%u", prefix->len);
	return text;
}

unsigned int prefix_max_len(int family)
{
	if (family == AF_PACKET)
		return 48;
	return family == AF_INET ? 32 : 128;
}

struct kdtls_prefix prefix_truncate(const struct kdtls_prefix *prefix, unsigned int len)
{
	struct kdtls_prefix network = { .family = prefix->family, .len = len };

	memcpy(network.address, prefix->address, len / 8);
	if (len % 8)
		network.address[len / 8] = prefix->address[len / 8] & 0xff00 >> len % 8;
	return network;
}

bool prefix_contains(const struct kdtls_prefix *prefix, const struct kdtls_prefix *other)
{
	int bytes = prefix->len / 8, bits = prefix->len % 8;

	return prefix->family == other->family && prefix->len <= other->len &&
	       !memcmp(prefix->address, other->address, bytes) &&
	       (!bits || !((prefix->address[bytes] ^ other->address[bytes]) >> (8 - bits)));
}

struct kdtls_prefix prefix_from_mapped(const struct in6_addr *address)
{
	struct kdtls_prefix host = { .family = IN6_IS_ADDR_V4MAPPED(address) ? AF_INET : AF_INET6 };

	host.len = prefix_max_len(host.family);
	memcpy(host.address, address->s6_addr + sizeof(*address) - host.len / 8, host.len / 8);
	return host;
}

struct kdtls_prefix prefix_from_sockaddr(const struct sockaddr *address)
{
	struct kdtls_prefix host = { .family = AF_INET, .len = 32 };

	if (address->sa_family == AF_INET6)
		return prefix_from_mapped(&((const struct sockaddr_in6 *)address)->sin6_addr);
	memcpy(host.address, &((const struct sockaddr_in *)address)->sin_addr, host.len / 8);
	return host;
}

static bool is_within_any(const struct kdtls_prefix *prefix, const struct kdtls_prefix *ranges,
			  size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (prefix_contains(&ranges[i], prefix))
			return true;
	}
	return false;
}

bool prefix_is_unicast_host(const struct kdtls_prefix *address)
{
	static const struct kdtls_prefix special[] = {
		{ AF_INET, 8, 0, { 0 } },
		{ AF_INET, 8, 0, { 127 } },
		{ AF_INET, 16, 0, { 169, 254 } },
		{ AF_INET, 3, 0, { 224 } },
		{ AF_INET6, 127, 0, { 0 } },
		{ AF_INET6, 96, 0, { [10] = 0xff, 0xff } },
		{ AF_INET6, 10, 0, { 0xfe, 0x80 } },
		{ AF_INET6, 8, 0, { 0xff } },
	};
	struct kdtls_prefix host = prefix_truncate(address, prefix_max_len(address->family));

	return (host.family == AF_INET || host.family == AF_INET6) &&
	       !is_within_any(&host, special, ARRAY_SIZE(special));
}

bool prefix_is_private(const struct kdtls_prefix *prefix)
{
	static const struct kdtls_prefix private[] = {
		{ AF_INET, 8, 0, { 10 } },	 { AF_INET, 10, 0, { 100, 64 } },
		{ AF_INET, 12, 0, { 172, 16 } }, { AF_INET, 16, 0, { 192, 168 } },
		{ AF_INET6, 7, 0, { 0xfc } },
	};

	return is_within_any(prefix, private, ARRAY_SIZE(private));
}
