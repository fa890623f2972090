/* SPDX-License-Identifier: MIT */
/* Sets up a client's device from its settings and from what it accepts of the server's offer. */
#ifndef KDTLS_TUNNEL_CLIENT_SETUP_H
#define KDTLS_TUNNEL_CLIENT_SETUP_H

#include <stdbool.h>
#include <stdint.h>

#include "net/prefix.h"
#include "tunnel/connection.h"
#include "tunnel/offer.h"
#include "tunnel/settings.h"
#include "tunnel/tunnel.h"

/**
 * struct client_setup - zero it at first
 * @is_additive: the device may hold what an earlier run was offered, and no server has spoken yet
 * @offer: the newest offer, which outlasts its connection so that nothing leaks meanwhile
 * @addresses: those that the device was last given
 * @retry_at: when to try again after a failure, or 0
 * @backoff: the time between the last two tries
 */
struct client_setup {
	bool is_additive;
	struct offer offer;
	struct prefix_list addresses;
	int64_t retry_at;
	int64_t backoff;
};

/* Applies @settings and the last offer. Logs and returns false on failure. */
bool client_setup_apply(struct client_setup *setup, struct device *device,
			const struct tunnel_settings *settings);
/* The same for the settings of a reload. */
bool client_setup_reload(struct client_setup *setup, struct device *device,
			 const struct tunnel_settings *settings);
/* Takes ownership of the @offer that has come through @connection, and applies it. */
void client_setup_accept(struct client_setup *setup, const struct connection *connection,
			 struct offer *offer);
/* Tries again, if a failure calls for that. */
void client_setup_tick(struct client_setup *setup, struct tunnel *tunnel);

#endif /* KDTLS_TUNNEL_CLIENT_SETUP_H */
