/* SPDX-License-Identifier: MIT */
/* Sets up a client's device from its settings and from what it accepts of the server's offer. */
#ifndef KDTLS_VPN_CLIENT_SETUP_H
#define KDTLS_VPN_CLIENT_SETUP_H

#include <stdbool.h>
#include <stdint.h>

#include "net/prefix.h"
#include "net/setup.h"
#include "vpn/channel.h"
#include "vpn/settings.h"
#include "vpn/tunnel.h"

/**
 * struct client_setup - zero it at first
 * @is_additive: the device may hold what an earlier run was offered, and no server has spoken yet
 * @offered: the newest offer, which outlasts its connection so that nothing leaks meanwhile
 * @addresses: those that the device was last given
 * @retry_at: when to try again after a failure, or 0
 * @backoff: the time between the last two tries
 * @has_run_hooks: the --up commands have been started
 */
struct client_setup {
	bool is_additive;
	struct net_setup offered;
	struct prefix_list addresses;
	int64_t retry_at;
	int64_t backoff;
	bool has_run_hooks;
};

/* Opens the device, and applies the settings. Exits on failure. */
void client_setup_start(struct client_setup *setup, struct tunnel *tunnel);
/* Reads, applies and returns new settings. Or it ends the reload and returns NULL. */
struct tunnel_settings *client_setup_reload(struct client_setup *setup, struct tunnel *tunnel);
/* Takes ownership of what has been @offered through @channel, and applies it. */
void client_setup_accept(struct client_setup *setup, const struct channel *channel,
			 struct net_setup *offered);
/* Starts the --up commands, the first time. */
void client_setup_run_hooks(struct client_setup *setup, const struct tunnel *tunnel);
/* Tries again, if a failure calls for that. */
void client_setup_tick(struct client_setup *setup, struct tunnel *tunnel);

#endif /* KDTLS_VPN_CLIENT_SETUP_H */
