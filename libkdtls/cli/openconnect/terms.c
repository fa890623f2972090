// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/users.h"
#include "net/prefix.h"
#include "openconnect/cookie.h"
#include "openconnect/error.h"
#include "openconnect/terms.h"
#include "util/hex.h"
#include "vpn/offered.h"
#include "vpn/settings.h"

#define OWN_NAME "kdtls"
#define PSK_NEGOTIATE "PSK-NEGOTIATE"
/* UDP's header, a DTLS 1.2 record's with AES-GCM's nonce and tag, and the type */
#define RECORD_OVERHEAD (8 + 13 + 8 + 16 + 1)
/* ocserv offers DTLS only to a client that sends a secret for the legacy protocol. */
#define UNUSED_SECRET_DIGITS 96
#define MIN_IPV4_MTU 576
#define MAX_ROUTES 32768
#define MAX_EXCLUSIONS 16384
#define MAX_VALUE 256

unsigned int inner_mtu(int family, unsigned int base_mtu)
{
	unsigned int overhead = (family == AF_INET ? 20 : 40) + RECORD_OVERHEAD;

	return MIN(MAX(base_mtu, MIN_MTU + overhead) - overhead, MAX_MTU);
}

/* Returns 0 if the header is missing, or says something like "none". */
static unsigned int read_number(const struct http_message *message, const char *name,
				unsigned int max)
{
	long long number = parse_id(http_header(message, name) ?: "", max);

	return MAX(number, 0);
}

static bool has_item(const char *list, const char *item)
{
	while (*list) {
		size_t len = strcspn(list, ":, ");

		if (len == strlen(item) && !strncasecmp(list, item, len))
			return true;
		list += len + !!list[len];
	}
	return false;
}

void wishes_write(FILE *file, const struct wishes *wishes, const char *host, const char *port,
		  const char *cookie)
{
	fputs("CONNECT /CSCOSSLC/tunnel HTTP/1.1\r\n", file);
	fprintf(file, strchr(host, ':') ? "Host: [%s]:%s\r\n" : "Host: %s:%s\r\n", host, port);
	/* ocserv before 1.3 gives IPv6 routes only to agents whose names it knows. */
	fputs("User-Agent: OpenConnect VPN Agent (kdtls)\r\n", file);
	fprintf(file, "Cookie: " COOKIE_NAME "=%s\r\n", cookie);
	fputs("X-CSTP-Version: 1\r\n", file);
	fprintf(file, "X-CSTP-Base-MTU: %u\r\n", wishes->base_mtu);
	fputs("X-CSTP-Address-Type: IPv6,IPv4\r\nX-CSTP-Full-IPv6-Capability: true\r\n", file);
	fprintf(file, "X-DTLS-Master-Secret: %0*d\r\n", UNUSED_SECRET_DIGITS, 0);
	fputs("X-DTLS-CipherSuite: " PSK_NEGOTIATE "\r\n\r\n", file);
}

void wishes_read(struct wishes *wishes, const struct http_message *request)
{
	const char *types = http_header(request, "X-CSTP-Address-Type") ?: "IPv4";

	*wishes = (struct wishes){
		.base_mtu = read_number(request, "X-CSTP-Base-MTU", UINT32_MAX),
		.takes_ipv4 = has_item(types, "IPv4"),
		.takes_ipv6 = has_item(types, "IPv6"),
		.takes_dtls = has_item(http_header(request, "X-DTLS-CipherSuite") ?: "",
				       PSK_NEGOTIATE),
	};
}

static const char *format_host(const struct kdtls_prefix *prefix, char text[INET6_ADDRSTRLEN])
{
	return inet_ntop(prefix->family, prefix->address, text, INET6_ADDRSTRLEN);
}

static struct kdtls_prefix netmask_of(unsigned int len)
{
	return prefix_truncate(&(struct kdtls_prefix){ AF_INET, 32, 0, { 255, 255, 255, 255 } },
			       len);
}

static void write_route(FILE *file, const struct kdtls_prefix *route)
{
	struct kdtls_prefix network = prefix_truncate(route, route->len), mask;
	char host[INET6_ADDRSTRLEN], text[INET6_ADDRSTRLEN];

	format_host(&network, host);
	if (route->family == AF_INET6) {
		fprintf(file, "X-CSTP-Split-Include-IP6: %s/%u\r\n", host, route->len);
		return;
	}
	mask = netmask_of(route->len);
	fprintf(file, "X-CSTP-Split-Include: %s/%s\r\n", host, format_host(&mask, text));
}

static bool has_default_route(const struct prefix_list *routes, int family)
{
	for (size_t i = 0; i < routes->count; i++) {
		if (routes->items[i].family == family && !routes->items[i].len)
			return true;
	}
	return false;
}

static bool takes_all_traffic(const struct net_setup *net)
{
	for (size_t i = 0; i < net->addresses.count; i++) {
		if (!has_default_route(&net->routes, net->addresses.items[i].family))
			return false;
	}
	return true;
}

/* A client takes a lack of routes for a default route, so this names at least the pool. */
static void write_routes(FILE *file, const struct kdtls_prefix *address,
			 const struct prefix_list *routes)
{
	write_route(file, address);
	for (size_t i = 0; i < routes->count; i++) {
		if (routes->items[i].family == address->family)
			write_route(file, &routes->items[i]);
	}
}

static void write_address(FILE *file, const struct kdtls_prefix *address)
{
	char text[INET6_ADDRSTRLEN];
	struct kdtls_prefix mask;

	format_host(address, text);
	if (address->family == AF_INET6) {
		fprintf(file, "X-CSTP-Address-IP6: %s/%u\r\n", text, address->len);
		return;
	}
	fprintf(file, "X-CSTP-Address: %s\r\n", text);
	mask = netmask_of(address->len);
	fprintf(file, "X-CSTP-Netmask: %s\r\n", format_host(&mask, text));
}

static void write_dns(FILE *file, const struct net_setup *net)
{
	char text[INET6_ADDRSTRLEN];

	for (size_t i = 0; i < net->dns_servers.count; i++) {
		const struct kdtls_prefix *server = &net->dns_servers.items[i];

		if (prefix_list_has_family(&net->addresses, server->family))
			fprintf(file, "X-CSTP-DNS: %s\r\n", format_host(server, text));
	}
	for (size_t i = 0; i < net->search_count; i++)
		fprintf(file, "%s%s", i ? " " : "X-CSTP-Default-Domain: ", net->search_domains[i]);
	if (net->search_count)
		fputs("\r\n", file);
}

void terms_write(FILE *file, const struct terms *terms)
{
	const struct net_setup *net = &terms->net;
	bool is_full = takes_all_traffic(net);

	fputs("HTTP/1.1 200 CONNECTED\r\nX-CSTP-Version: 1\r\n", file);
	fputs("X-CSTP-Server-Name: " OWN_NAME "\r\n", file);
	for (size_t i = 0; i < net->addresses.count; i++) {
		write_address(file, &net->addresses.items[i]);
		if (!is_full)
			write_routes(file, &net->addresses.items[i], &net->routes);
	}
	write_dns(file, net);
	fprintf(file, "X-CSTP-MTU: %u\r\n", net->mtu);
	/* TCP gets longer, since it stalls after a loss. */
	fprintf(file, "X-CSTP-DPD: %u\r\n", 2 * terms->keepalive);
	/* The other method is renegotiation, which the kernel refuses. */
	fprintf(file, "X-CSTP-Rekey-Time: %u\r\nX-CSTP-Rekey-Method: new-tunnel\r\n",
		terms->rekey_time);
	fprintf(file, "X-CSTP-Session-Timeout-Remaining: %u\r\n", terms->session_time);
	if (terms->dtls_port) {
		fprintf(file, "X-DTLS-Port: %u\r\nX-DTLS-DPD: %u\r\n", terms->dtls_port,
			terms->keepalive);
		fputs("X-DTLS-CipherSuite: " PSK_NEGOTIATE "\r\nX-DTLS-App-ID: ", file);
		for (size_t i = 0; i < terms->app_id_len; i++)
			fprintf(file, "%02x", terms->app_id[i]);
		fputs("\r\n", file);
	}
	fputs("\r\n", file);
}

/* Reads the length of an IPv4 prefix from its mask. */
static bool read_netmask(struct kdtls_prefix *prefix, const char *text)
{
	uint32_t mask;

	if (prefix->family != AF_INET || inet_pton(AF_INET, text, &mask) != 1)
		return false;
	mask = ntohl(mask);
	prefix->len = __builtin_popcount(mask);
	return !(~mask & (~mask + 1));
}

/* The length may be a number or a mask. */
static bool read_prefix(struct kdtls_prefix *prefix, const char *text)
{
	const char *slash = strchr(text, '/');
	char host[MAX_VALUE];

	if (!slash || !strchr(slash, '.'))
		return !prefix_parse_address(prefix, text);
	snprintf(host, sizeof(host), "%.*s", (int)(slash - text), text);
	return !prefix_parse_address(prefix, host) && read_netmask(prefix, slash + 1);
}

/* Each of these returns what the functions of offered.h do, or this. */
#define LEFT_OUT 1
typedef int value_fn(struct net_setup *net, const char *value);

static int read_address(struct net_setup *net, const char *value)
{
	struct kdtls_prefix address;

	return read_prefix(&address, value) ? offered_add_address(net, &address) : -EPROTO;
}

/* For IPv6 it is a whole prefix. */
static int read_address_length(struct net_setup *net, const char *value)
{
	int family = strchr(value, ':') ? AF_INET6 : AF_INET;
	struct kdtls_prefix mask = { .family = family };

	if (!(family == AF_INET ? read_netmask(&mask, value) : read_prefix(&mask, value)))
		return -EPROTO;
	for (size_t i = 0; i < net->addresses.count; i++) {
		if (net->addresses.items[i].family == family)
			net->addresses.items[i].len = mask.len;
	}
	return 0;
}

static int read_route(struct net_setup *net, const char *value)
{
	struct kdtls_prefix route;

	if (net->routes.count == MAX_ROUTES)
		return -E2BIG;
	return read_prefix(&route, value) ? offered_add_route(net, &route) : -EPROTO;
}

/* Adds what is left of @route without @hole, which lies within it: at each bit, the other half. */
static bool add_remainder(struct prefix_list *routes, const struct kdtls_prefix *route,
			  const struct kdtls_prefix *hole)
{
	for (unsigned int bit = route->len; bit < hole->len; bit++) {
		struct kdtls_prefix half = prefix_truncate(hole, bit + 1);

		half.address[bit / 8] ^= 0x80 >> bit % 8;
		if (!prefix_list_add(routes, &half))
			return false;
	}
	return true;
}

static int read_exclusion(struct net_setup *net, const char *value)
{
	struct kdtls_prefix hole;

	if (net->exclusions.count == MAX_EXCLUSIONS)
		return -E2BIG;
	if (!read_prefix(&hole, value))
		return -EPROTO;
	hole = prefix_truncate(&hole, hole.len);
	return prefix_list_add(&net->exclusions, &hole) ? 0 : -ENOMEM;
}

/* A default route stays whole, since it makes a full tunnel, which has a way to leave holes. */
static bool cut_hole(struct prefix_list *routes, const struct kdtls_prefix *hole)
{
	struct prefix_list rest = {};
	bool is_done = true;

	for (size_t i = 0; i < routes->count && is_done; i++) {
		const struct kdtls_prefix *route = &routes->items[i];
		/* As in a routing table, a route that is longer than the hole still wins. */
		bool is_cut = prefix_contains(route, hole) && (route->len || !hole->len);

		is_done = is_cut ? add_remainder(&rest, route, hole) :
				   prefix_list_add(&rest, route);
	}
	prefix_list_free(routes);
	*routes = rest;
	return is_done;
}

/* Wide holes come first, or what a narrow one leaves of a route would win over them. */
static bool cut_holes(struct net_setup *net, struct kdtls_error *error)
{
	for (unsigned int len = 0; len <= prefix_max_len(AF_INET6); len++) {
		for (size_t i = 0; i < net->exclusions.count; i++) {
			const struct kdtls_prefix *hole = &net->exclusions.items[i];

			if (hole->len == len && !cut_hole(&net->routes, hole))
				return set_out_of_memory(error);
			if (net->routes.count > MAX_ROUTES)
				return set_error(error, KDTLS_ERROR_PROTOCOL, EPROTO,
						 "the server's exclusions leave too many routes");
		}
	}
	return true;
}

static int read_dns_server(struct net_setup *net, const char *value)
{
	struct kdtls_prefix server;
	int failure;

	if (!read_prefix(&server, value))
		return -EPROTO;
	/* A link-local one, say, is no reason to do without the tunnel. */
	failure = offered_add_dns_server(net, &server);
	return failure == -EPROTO || failure == -E2BIG ? LEFT_OUT : failure;
}

static int read_domains(struct net_setup *net, const char *value)
{
	int failure = 0;

	while (*value && !failure) {
		size_t len = strcspn(value, " ,;");
		char domain[MAX_VALUE];

		snprintf(domain, sizeof(domain), "%.*s",
			 (int)len - (len > 1 && value[len - 1] == '.'), value);
		if (len)
			failure = offered_add_domain(net, domain);
		value += len + !!value[len];
	}
	return failure == -E2BIG ? LEFT_OUT : failure;
}

struct header_reader {
	const char *name;
	value_fn *read;
};

static bool read_headers(struct terms *terms, const struct http_message *response,
			 const struct header_reader *reader, struct kdtls_error *error)
{
	char shown[MAX_VALUE];

	for (; reader->name; reader++) {
		for (const char *value = http_header(response, reader->name); value;
		     value = http_next_header(response, reader->name, value)) {
			int failure = reader->read(&terms->net, value);

			if (failure == -ENOMEM)
				return set_out_of_memory(error);
			terms->lacks_some_dns |= failure == LEFT_OUT;
			if (failure >= 0)
				continue;
			kdtls_escape(shown, sizeof(shown), value, strlen(value), NULL);
			return set_error(error, KDTLS_ERROR_PROTOCOL, EPROTO,
					 "the server's %s '%s' is %s", reader->name, shown,
					 failure == -E2BIG ? "one too many" : "not valid");
		}
	}
	return true;
}

/*
 * A family without a route gets all of its traffic. If the other has routes, that is no full
 * tunnel, which would cut the rest of the other off. So it takes the two halves instead.
 */
static int add_implied_routes(struct net_setup *net)
{
	int len = !!net->routes.count, failure = 0;

	for (size_t i = 0; i < net->addresses.count; i++) {
		int family = net->addresses.items[i].family;

		if (prefix_list_has_family(&net->routes, family))
			continue;
		for (int half = 0; half <= len && !failure; half++)
			failure = offered_add_route(net, &(struct kdtls_prefix){
								 family, len, 0, { half << 7 } });
	}
	return failure;
}

static bool read_net(struct terms *terms, const struct http_message *response,
		     struct kdtls_error *error)
{
	static const struct header_reader grants[] = {
		{ "X-CSTP-Address", read_address },
		{ "X-CSTP-Netmask", read_address_length },
		{ "X-CSTP-Address-IP6", read_address },
		{ "X-CSTP-Split-Include", read_route },
		{ "X-CSTP-Split-Include-IP6", read_route },
		{ "X-CSTP-DNS", read_dns_server },
		{ "X-CSTP-DNS-IP6", read_dns_server },
		{ "X-CSTP-Default-Domain", read_domains },
		{ "X-CSTP-Split-DNS", read_domains },
		{},
	};
	static const struct header_reader exclusions[] = {
		{ "X-CSTP-Split-Exclude", read_exclusion },
		{ "X-CSTP-Split-Exclude-IP6", read_exclusion },
		{},
	};

	if (!read_headers(terms, response, grants, error))
		return false;
	if (!terms->net.addresses.count)
		return set_error(error, KDTLS_ERROR_PROTOCOL, EPROTO,
				 "the server gives no address");
	if (add_implied_routes(&terms->net))
		return set_out_of_memory(error);
	return read_headers(terms, response, exclusions, error) && cut_holes(&terms->net, error);
}

/* A server that offers only the legacy protocol is left to TCP. */
static void read_dtls(struct terms *terms, const struct http_message *response)
{
	terms->app_id_len = sizeof(terms->app_id);
	if (!strcmp(http_header(response, "X-DTLS-CipherSuite") ?: "", PSK_NEGOTIATE) &&
	    !kdtls_hex_decode(http_header(response, "X-DTLS-App-ID") ?: "", "", terms->app_id,
			      &terms->app_id_len) &&
	    terms->app_id_len)
		terms->dtls_port = read_number(response, "X-DTLS-Port", UINT16_MAX);
}

bool terms_read(struct terms *terms, const struct http_message *response, struct kdtls_error *error)
{
	unsigned int mtu = read_number(response, "X-CSTP-MTU", UINT16_MAX);

	*terms = (struct terms){
		.net.mtu = MIN(mtu, MAX_MTU),
		.keepalive = read_number(response, "X-DTLS-DPD", UINT32_MAX) ?:
				     read_number(response, "X-CSTP-DPD", UINT32_MAX),
		.drains_dtls = !strcmp(http_header(response, "X-CSTP-Server-Name") ?: "", OWN_NAME),
		.rekey_time = read_number(response, "X-CSTP-Rekey-Time", UINT32_MAX),
	};
	if (mtu < MIN_IPV4_MTU)
		return set_error(error, KDTLS_ERROR_PROTOCOL, EPROTO,
				 "the server gives no usable X-CSTP-MTU");
	if (http_header(response, "X-CSTP-Content-Encoding") ||
	    http_header(response, "X-DTLS-Content-Encoding"))
		return set_error(error, KDTLS_ERROR_PROTOCOL, EPROTO,
				 "the server insists on compression, which was not asked for");
	read_dtls(terms, response);
	if (read_net(terms, response, error))
		return true;
	net_setup_free(&terms->net);
	return false;
}
