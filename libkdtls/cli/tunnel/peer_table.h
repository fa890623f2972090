/* SPDX-License-Identifier: MIT */
/* A server's connections, and the addresses that each may use. No join searches through them. */
#ifndef KDTLS_TUNNEL_PEER_TABLE_H
#define KDTLS_TUNNEL_PEER_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#include <kdtls.h>

#include "common/map.h"
#include "net/prefix.h"
#include "tunnel/claims.h"
#include "tunnel/connection.h"
#include "tunnel/control_msg.h"
#include "vpn/entitlement.h"
#include "vpn/tunnel.h"

/**
 * struct peer - one connection of a client
 * @connection: its socket and timers; first, so that the peer can be found from it
 * @link: entry in the peer table
 * @stale_link: entry in the table's stale peers, if @is_stale
 * @is_stale: it has not been checked against the current settings
 * @is_counted: it is one of the table's clients
 * @has_probed: @probe is valid
 * @probe: the newest probe that it has sent
 * @token: tells it from other anonymous clients
 * @entitlement: what the settings give it; empty until its first record
 * @claims: the shared addresses that it holds
 * @allowed: the prefixes that the device has for it
 * @needs_sync: those are out of date, since descriptors or memory ran out
 * @needs_offer: it has yet to be sent the current offer
 */
struct peer {
	struct connection connection;

	TAILQ_ENTRY(peer) link;
	TAILQ_ENTRY(peer) stale_link;
	bool is_stale;
	bool is_counted;
	bool has_probed;
	struct control_msg probe;
	uint64_t token;
	struct entitlement entitlement;
	struct claims claims;
	struct prefix_list allowed;
	bool needs_sync;
	bool needs_offer;
};

TAILQ_HEAD(peer_list, peer);

/**
 * struct peer_table - all of a server's connections
 * @tunnel: the one that it belongs to
 * @peers: oldest first
 * @stale: those that wait for peer_table_refresh()
 * @holders: maps each key of an entitlement to the newest peer that has it
 * @claimed: the table of claims.h
 * @count: the length of @peers
 * @clients: how many of those are attached and have not been replaced
 * @max_count: the limit on @count
 * @max_clients: the limit on @clients; the slots beyond it let a full server's clients renew
 */
struct peer_table {
	struct tunnel *tunnel;
	struct peer_list peers;
	struct peer_list stale;
	struct map holders;
	struct map claimed;
	size_t count;
	size_t clients;
	size_t max_count;
	size_t max_clients;
};

void peer_table_init(struct peer_table *table, struct tunnel *tunnel);
/* Takes ownership of @fd. Returns NULL without memory. The peer may have ended already. */
struct peer *peer_table_add(struct peer_table *table, int fd, const struct kdtls_session *session);
/* Closes the peer's connection, and frees the peer. */
void peer_table_remove(struct peer_table *table, struct peer *peer, enum reason reason);

/* Attaches @peer in place of its earlier connections, or updates its prefixes from its claims. */
void peer_table_update(struct peer_table *table, struct peer *peer);
/* Sends @peer the current offer. If memory runs out, it sets @peer->needs_offer. */
void peer_send_offer(struct peer *peer);

void peer_table_mark_stale(struct peer_table *table, struct peer *peer);
/* Applies the current settings to a stale peer. That ends it if they refuse it, or on failure. */
void peer_table_refresh(struct peer_table *table, struct peer *peer);

#endif /* KDTLS_TUNNEL_PEER_TABLE_H */
