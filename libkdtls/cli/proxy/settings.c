// SPDX-License-Identifier: MIT
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/arguments.h"
#include "common/config.h"
#include "common/deadline.h"
#include "common/values.h"
#include "net/prefix.h"
#include "proxy/settings.h"
#include "proxy/udp.h"
#include "service/settings.h"

#define MOST_FLOWS 1000000

/* Splits HOST:PORT or [HOST]:PORT. Returns the port, or NULL if @text is neither. */
static const char *split_address(const char *text, char host[NI_MAXHOST])
{
	bool has_brackets = *text == '[';
	const char *start = text + has_brackets, *port;
	size_t len = strcspn(start, has_brackets ? "]" : ":");

	if (!len || len >= NI_MAXHOST || !start[len])
		return NULL;
	port = start + len + has_brackets;
	if (*port++ != ':' || !*port || strchr(port, ':'))
		return NULL;
	snprintf(host, NI_MAXHOST, "%.*s", (int)len, start);
	return port;
}

/* UDP cannot try one address after another, and "localhost" most often means 127.0.0.1. */
static const struct addrinfo *choose_address(const struct addrinfo *addresses)
{
	for (const struct addrinfo *each = addresses; each; each = each->ai_next) {
		if (each->ai_family == AF_INET)
			return each;
	}
	return addresses;
}

static void parse_address(union udp_address *address, const struct argument *option)
{
	struct addrinfo hints = { .ai_socktype = SOCK_DGRAM }, *addresses;
	char host[NI_MAXHOST], text[2 * NI_MAXHOST];
	const char *port = split_address(option->value, host);
	const struct addrinfo *chosen;
	int failure;

	if (!port) {
		option_error(
			option,
			"%s takes an address and a port, such as 127.0.0.1:53 or [::1]:53, not '%s'",
			option->name, option->value);
		return;
	}
	if (!check_port(option, port, option->id == OPT_FROM))
		return;
	failure = getaddrinfo(host, port, &hints, &addresses);
	if (failure) {
		snprintf(text, sizeof(text), "%s: cannot resolve '%s': %s", option->name, host,
			 gai_strerror(failure));
		option_fail_text(option, text);
		return;
	}
	chosen = choose_address(addresses);
	*address = (union udp_address){};
	memcpy(address, chosen->ai_addr, chosen->ai_addrlen);
	freeaddrinfo(addresses);
	if (udp_is_multicast(address))
		option_error(option, "%s takes no multicast or broadcast address", option->name);
}

static void add_source(struct proxy_settings *settings, const struct argument *option)
{
	struct kdtls_prefix prefix;
	const char *problem = prefix_parse_network(&prefix, option->value);

	if (problem)
		option_error(option, "%s: '%s': %s", option->name, option->value, problem);
	else if (!prefix_list_add(&settings->sources, &prefix))
		option_out_of_memory(option);
}

static void apply_option(struct proxy_settings *settings, const struct argument *option)
{
	enum option_id id = option->id;
	bool is_server = settings->base.is_server;

	if ((id == OPT_TO || id == OPT_PROXY_PROTOCOL) && !is_server)
		option_error(option, "%s is only for a server", option->name);
	else if ((id == OPT_FROM || id == OPT_SOURCE) && is_server)
		option_error(option, "%s is only for a client", option->name);
	else if (id == OPT_JSON)
		option_error(option, "%s is only for proxy status", option->name);
	else if (id == OPT_TO || id == OPT_FROM)
		parse_address(&settings->udp, option);
	else if (id == OPT_SOURCE)
		add_source(settings, option);
	else if (id == OPT_IDLE)
		settings->idle = parse_seconds(option, 0, MAX_SECONDS);
	else if (id == OPT_MAX_FLOWS)
		settings->max_flows = parse_number(option, 1, MOST_FLOWS, "flows");
}

/* --insecure lets a client in without a chain, and without a PSK if there is another way. */
static bool admits_anyone(const struct arguments *args)
{
	if (option_count(args, OPT_FINGERPRINT) || option_count(args, OPT_VERIFY_COMMAND))
		return false;
	return !authenticates_clients(args) ||
	       (option_count(args, OPT_INSECURE) && has_keypair(args));
}

static void read_trust(struct proxy_settings *settings, const struct arguments *args)
{
	bool insecure = option_count(args, OPT_INSECURE);

	settings->is_public = settings->base.is_server && admits_anyone(args);
	settings->verifies_names = option_count(args, OPT_CA) && !insecure;
	settings->verifies_keys = settings->verifies_names || option_count(args, OPT_FINGERPRINT) ||
				  option_count(args, OPT_VERIFY_COMMAND);
}

static void read_options(void *arg, const struct arguments *args)
{
	struct proxy_settings *settings = arg;
	bool is_server = settings->base.is_server;
	const struct argument *address = option_find(args, is_server ? OPT_TO : OPT_FROM);

	settings->idle = (int64_t)USEC_PER_SEC *
			 (is_server ? PROXY_SERVER_IDLE_SECONDS : PROXY_CLIENT_IDLE_SECONDS);
	settings->sends_header = option_count(args, OPT_PROXY_PROTOCOL);
	read_trust(settings, args);
	for (const struct argument *option = args->options; option->id != OPT_COUNT; option++)
		apply_option(settings, option);
	if (!address->value)
		option_error(address, "a proxy %s",
			     is_server ? "server needs --to HOST:PORT, the UDP service behind it" :
					 "client needs --from ADDRESS:PORT, for its UDP clients");
	else if (option_count(args, address->id) > 1 && !option_count(args, OPT_CONFIG))
		option_error(address, "%s is given twice; run one proxy for each address",
			     address->name);
	settings_make_config(&settings->base);
}

static void release(void *arg)
{
	struct proxy_settings *settings = arg;

	prefix_list_free(&settings->sources);
}

static const char *find_fixed_change(const void *old_arg, const void *next_arg)
{
	const struct proxy_settings *old = old_arg, *next = next_arg;

	if (!old->base.is_server && memcmp(&old->udp, &next->udp, sizeof(old->udp)))
		return "from";
	/* Deleting the last key or CA is meant to keep its holders out, not to let everyone in. */
	if (next->is_public && !old->is_public)
		return "a server that checks its clients into one that admits anyone";
	return NULL;
}

const struct settings_kind proxy_settings_kind = {
	.format = { .program = "kdtls", .manual = "kdtls-proxy.conf(5)", .version = "1" },
	.size = sizeof(struct proxy_settings),
	.read = read_options,
	.release = release,
	.find_fixed_change = find_fixed_change,
};

bool settings_keep_flows(const struct proxy_settings *old, const struct proxy_settings *next)
{
	if (!old->base.is_server)
		return !strcmp(old->base.host, next->base.host) &&
		       !strcmp(old->base.port, next->base.port);
	if (memcmp(&old->udp, &next->udp, sizeof(old->udp)) ||
	    old->sends_header != next->sends_header)
		return false;
	return !next->sends_header || (old->verifies_keys == next->verifies_keys &&
				       old->verifies_names == next->verifies_names);
}

bool settings_admit_all(const struct proxy_settings *settings)
{
	const struct arguments *args = &settings->base.options.args;

	return settings->is_public && !option_count(args, OPT_DTLS) &&
	       !option_count(args, OPT_CIPHERS) && !option_count(args, OPT_GROUPS) &&
	       !option_count(args, OPT_ALPN);
}
