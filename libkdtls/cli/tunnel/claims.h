/* SPDX-License-Identifier: MIT */
/*
 * The device routes a prefix to the newest peer that is allowed it. So that many clients can share
 * a prefix, each one also gets host prefixes for those of its own addresses that lie within it, and
 * that no other identity holds.
 */
#ifndef KDTLS_TUNNEL_CLAIMS_H
#define KDTLS_TUNNEL_CLAIMS_H

#include <stdbool.h>

#include "common/map.h"
#include "net/prefix.h"
#include "tunnel/connection.h"
#include "tunnel/control_msg.h"

/**
 * struct claims - the shared addresses that one connection holds; none when zeroed
 * @held: those addresses
 * @is_incomplete: it was denied one that it may get later
 */
struct claims {
	struct prefix_list held;
	bool is_incomplete;
};

/* In each of these, @table maps the server's claimed addresses to their holders. */

/* Makes @claims hold what it can of the addresses in @probe, and logs the first conflict. */
void claims_update(struct claims *claims, struct map *table, const struct connection *connection,
		   const struct control_msg *probe);
/* Lets @successor claim these addresses too, whichever certificate it has. */
void claims_hand_over(const struct claims *claims, struct map *table,
		      const struct connection *successor);
/* Gives up those addresses that are no longer shared under the current settings. */
void claims_prune(struct claims *claims, struct map *table, const struct connection *connection);
void claims_release(struct claims *claims, struct map *table);

#endif /* KDTLS_TUNNEL_CLAIMS_H */
