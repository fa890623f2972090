/* SPDX-License-Identifier: MIT */
/* A server's clients, and which addresses each has. */
#ifndef KDTLS_TUNNEL_ROSTER_H
#define KDTLS_TUNNEL_ROSTER_H

#include <sys/queue.h>

#include "connection.h"

/**
 * struct member - one connection of a client
 * @link: in the roster
 * @connection: see there
 * @kind: how it has proved who it is
 * @identity: its PSK identity or fingerprint, or else empty
 * @rules: those that apply to it
 * @rule_count: how many those are
 * @has_probed: @probe is valid
 * @probe: the newest that it has sent
 * @holds: which of that one's claims were granted
 * @waits: another was denied only because somebody else holds it
 * @is_behind: the device lacks the latest grant, because of a shortage
 */
struct member {
	TAILQ_ENTRY(member) link;
	struct connection connection;
	enum identity_kind kind;
	char *identity;
	const struct rule **rules;
	size_t rule_count;
	bool has_probed;
	struct notice probe;
	bool holds[MAX_CLAIMS];
	bool waits;
	bool is_behind;
};

TAILQ_HEAD(member_list, member);

/**
 * struct roster - all of a server's connections
 * @settings: as given
 * @device: its own
 * @members: oldest first
 * @count: how many those are
 * @max_count: how many they may be
 * @max_clients: how many may be in use. The others let the clients of a full server renew theirs
 */
struct roster {
	const struct tunnel_settings *settings;
	struct device *device;
	struct member_list members;
	size_t count;
	size_t max_count;
	size_t max_clients;
};

/* Takes @fd. Returns NULL if the client was refused, for want of room or of a prefix. */
struct member *roster_add(struct roster *roster, int fd, const struct kdtls_session *session);
/* Closes its connection, and frees it. */
void roster_remove(struct roster *roster, struct member *member, enum reason reason);

/* Attaches it in place of its earlier connections, or gives it what it now claims. */
void roster_grant(struct roster *roster, struct member *member);

#endif /* KDTLS_TUNNEL_ROSTER_H */
