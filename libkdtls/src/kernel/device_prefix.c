// SPDX-License-Identifier: MIT
/* kdtls_prefix_parse(): IP prefixes and MAC addresses from text. */
#include <arpa/inet.h>
#include <net/ethernet.h>
#include <stdlib.h>

#include "util/error.h"
#include "util/hex.h"

#define MAC_TEXT_LEN (3 * ETH_ALEN - 1)

static bool parse_mac(const char *text, unsigned char *address)
{
	size_t len = ETH_ALEN;

	if (strlen(text) != MAC_TEXT_LEN)
		return false;
	for (int i = 2; i < MAC_TEXT_LEN; i += 3) {
		if (text[i] != ':')
			return false;
	}
	return !kdtls_hex_decode(text, ":", address, &len) && len == ETH_ALEN;
}

static struct kdtls_prefix parse_address(const char *text)
{
	struct kdtls_prefix v4 = { .family = AF_INET, .len = 32 };
	struct kdtls_prefix v6 = { .family = AF_INET6, .len = 128 };
	struct kdtls_prefix mac = { .family = AF_PACKET, .len = 8 * ETH_ALEN };

	if (inet_pton(AF_INET, text, v4.address) == 1)
		return v4;
	if (inet_pton(AF_INET6, text, v6.address) == 1)
		return v6;
	return parse_mac(text, mac.address) ? mac : (struct kdtls_prefix){};
}

static bool apply_prefix_len(struct kdtls_prefix *prefix, const char *digits)
{
	unsigned long len = strtoul(digits, NULL, 10);

	if (!*digits || digits[strspn(digits, "0123456789")] || len > prefix->len ||
	    (prefix->family == AF_PACKET && len && len != prefix->len))
		return false;
	while (prefix->len > len) {
		prefix->len--;
		prefix->address[prefix->len / 8] &= ~(0x80 >> prefix->len % 8);
	}
	return true;
}

/* Guessing would allow the peer either a whole network by mistake, or too little. */
static int fail_host_bits(const char *text, const char *host, const struct kdtls_prefix *network,
			  struct kdtls_error *err)
{
	char address[INET6_ADDRSTRLEN] = "00:00:00:00:00:00";

	if (network->family != AF_PACKET)
		inet_ntop(network->family, network->address, address, sizeof(address));
	return kdtls_error_set(
		err, KDTLS_ERROR_USAGE, EINVAL,
		"'%.64s' has host bits set; give %s for that one address, or %s/%u for the whole network",
		text, host, address, network->len);
}

int kdtls_prefix_parse(struct kdtls_prefix *prefix, const char *text, struct kdtls_error *err)
{
	char address[INET6_ADDRSTRLEN] = "";
	struct kdtls_prefix host, parsed;
	size_t len;

	if (!prefix || !text)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "a prefix and a text are needed");
	len = strcspn(text, "/");
	if (len < sizeof(address))
		memcpy(address, text, len);
	host = parse_address(address);
	parsed = host;
	if (!parsed.family)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"'%.64s' is not a prefix; give one like 10.0.0.0/24, fd00::1 or 02:00:00:00:00:01",
			text);
	if (text[len] && !apply_prefix_len(&parsed, text + len + 1))
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       parsed.family == AF_PACKET ?
					       "the length in '%.64s' must be 0 or %u" :
					       "the length in '%.64s' must be 0 to %u",
				       text, parsed.len);
	if (memcmp(parsed.address, host.address, sizeof(host.address)))
		return fail_host_bits(text, address, &parsed, err);
	*prefix = parsed;
	return 0;
}
