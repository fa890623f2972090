/* SPDX-License-Identifier: MIT */
/* A server's connections, and the addresses that each may use. */
#ifndef KDTLS_TUNNEL_PEER_TABLE_H
#define KDTLS_TUNNEL_PEER_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

#include <kdtls.h>

#include "net/device.h"
#include "tunnel/connection.h"
#include "tunnel/control_msg.h"
#include "tunnel/settings.h"

/**
 * struct peer - one connection of a client
 * @link: entry in the peer table
 * @connection: its socket and timers
 * @kind: the kind of identity that it has proved
 * @identity: its PSK identity or fingerprint, or else empty
 * @rules: the --allow rules that apply to it
 * @rule_count: the length of @rules
 * @has_probed: @probe is valid
 * @probe: the newest probe that it has sent
 * @granted_claims: which of the addresses in @probe it was granted
 * @has_conflict: a claim was denied only because another client holds the address
 * @needs_sync: the device lacks the latest prefixes, since descriptors or memory ran out
 */
struct peer {
	TAILQ_ENTRY(peer) link;
	struct connection connection;
	enum identity_kind kind;
	char *identity;
	const struct rule **rules;
	size_t rule_count;
	bool has_probed;
	struct control_msg probe;
	bool granted_claims[MAX_CLAIMS];
	bool has_conflict;
	bool needs_sync;
};

TAILQ_HEAD(peer_list, peer);

/**
 * struct peer_table - all of a server's connections
 * @settings: the command line
 * @device: the tunnel's network device
 * @peers: oldest first
 * @count: the length of @peers
 * @max_count: the limit on @count
 * @max_clients: the limit on peers in use; the slots beyond it let a full server's clients renew
 */
struct peer_table {
	const struct tunnel_settings *settings;
	struct device *device;
	struct peer_list peers;
	size_t count;
	size_t max_count;
	size_t max_clients;
};

/* Takes ownership of @fd. Returns NULL if the client is refused, for lack of room or a prefix. */
struct peer *peer_table_add(struct peer_table *table, int fd, const struct kdtls_session *session);
/* Closes the peer's connection, and frees the peer. */
void peer_table_remove(struct peer_table *table, struct peer *peer, enum reason reason);

/* Attaches @peer in place of its earlier connections, or updates its prefixes from its claims. */
void peer_table_update(struct peer_table *table, struct peer *peer);

#endif /* KDTLS_TUNNEL_PEER_TABLE_H */
