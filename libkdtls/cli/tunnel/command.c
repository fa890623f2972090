// SPDX-License-Identifier: MIT
#include <kdtls.h>

#include "common/arguments.h"
#include "common/config.h"
#include "service/settings.h"
#include "tunnel/client.h"
#include "tunnel/command.h"
#include "tunnel/connection.h"
#include "tunnel/offer.h"
#include "tunnel/server.h"
#include "vpn/command.h"
#include "vpn/settings.h"

static void check_offer(const struct tunnel_settings *settings, const struct arguments *args)
{
	struct offer_bytes offer;

	offer_encode(&offer, settings->keepalive, &settings->offered);
	if (offer.len > OFFER_MAX_LEN - OFFER_PEER_ROOM)
		option_error(
			option_find(args, OPT_OFFER_ROUTE),
			"there are too many routes to offer; 4,000 for IPv4 or 1,400 for IPv6 always fit");
}

static void read_options(void *arg, const struct arguments *args)
{
	const struct argument *all = option_find(args, OPT_COUNT);
	struct tunnel_settings *settings = arg;
	bool is_server = settings->base.is_server;

	if (is_server && !authenticates_clients(args) && !option_count(args, OPT_INSECURE))
		option_error(
			all,
			"a tunnel server would let anyone in; give --ca, --fingerprint, --psk or --psk-file, or else --insecure");
	tunnel_settings_read_options(settings, args);
	if (is_server && !option_count(args, OPT_ALLOW) && !option_count(args, OPT_POOL))
		option_error(
			all,
			"a tunnel server needs --allow or --pool, with the addresses that clients may use");
	check_offer(settings, args);
	tunnel_settings_read_files(settings, args);
}

static const struct tunnel_kind kind = {
	.name = "tunnel",
	.settings = {
		.format = { .program = "kdtls",
			    .manual = "kdtls-tunnel.conf(5)",
			    .version = "1",
			    .has_sections = true },
		.size = sizeof(struct tunnel_settings),
		.read = read_options,
		.release = tunnel_settings_release,
		.find_fixed_change = tunnel_settings_find_fixed_change,
	},
	.run_server = run_tunnel_server,
	.run_client = run_tunnel_client,
	.describe = connection_describe,
};

int run_tunnel(const struct arguments *args)
{
	return run_vpn(&kind, args);
}
