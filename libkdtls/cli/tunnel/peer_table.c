// SPDX-License-Identifier: MIT
/*
 * The device routes a prefix to the newest peer that is allowed it. So that many clients can share
 * a prefix, each one also gets host prefixes for those of its own addresses that lie within it.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <kdtls.h>

#include "tunnel/connection.h"
#include "tunnel/control_msg.h"
#include "tunnel/peer_table.h"
#include "tunnel/settings.h"
#include "util/clock.h"
#include "util/macros.h"

/* Sets the peer's identity and the rules that apply to it. Returns false if memory runs out. */
static bool identify(struct peer *peer, const struct kdtls_session *session)
{
	const char *psk = kdtls_session_fact(session, KDTLS_FACT_PSK_IDENTITY);
	const char *fingerprint = kdtls_session_fact(session, KDTLS_FACT_PEER_FINGERPRINT);
	const struct tunnel_settings *settings = peer->connection.settings;
	const struct rule **rules;

	peer->kind = psk ? BY_PSK : fingerprint ? BY_FINGERPRINT : ANYONE;
	peer->identity = strdup(psk ?: fingerprint ?: "");
	for (size_t i = 0; i < settings->rule_count; i++) {
		if (!rule_applies(&settings->rules[i], session))
			continue;
		rules = reallocarray(peer->rules, peer->rule_count + 1, sizeof(rules[0]));
		if (!rules)
			return false;
		peer->rules = rules;
		peer->rules[peer->rule_count++] = &settings->rules[i];
	}
	return peer->identity;
}

struct peer *peer_table_add(struct peer_table *table, int fd, const struct kdtls_session *session)
{
	struct peer *peer = calloc(1, sizeof(*peer));
	struct connection *connection;

	if (!peer) {
		warn("cannot take a client");
		close(fd);
		return NULL;
	}
	connection = &peer->connection;
	connection_open(connection, table->settings, table->device, fd, session);
	TAILQ_INSERT_TAIL(&table->peers, peer, link);
	if (++table->count > table->max_count) {
		connection_end(connection, REASON_FULL);
		warnx("%s: %s", connection->peer, connection->end_text);
	} else if (!identify(peer, session)) {
		connection_end(connection, REASON_ERROR);
		warnx("%s: refused for lack of memory", connection->peer);
	} else if (!peer->rule_count) {
		connection_end(connection, REASON_NO_PREFIX);
		warnx("%s: refused, as no --allow gives it a prefix: %s%s%s", connection->peer,
		      connection->summary, peer->kind == BY_FINGERPRINT ? ", sha256:" : "",
		      peer->kind == BY_FINGERPRINT ? peer->identity : "");
	} else {
		return peer;
	}
	peer_table_remove(table, peer, connection->reason);
	return NULL;
}

void peer_table_remove(struct peer_table *table, struct peer *peer, enum reason reason)
{
	TAILQ_REMOVE(&table->peers, peer, link);
	table->count--;
	connection_close(&peer->connection, reason);
	free(peer->identity);
	free(peer->rules);
	free(peer);
}

static bool same_identity(const struct peer *one, const struct peer *other)
{
	return one->kind == other->kind && !strcmp(one->identity, other->identity);
}

static bool same_process(const struct peer *one, const struct peer *other)
{
	return same_identity(one, other) && one->has_probed && other->has_probed &&
	       !memcmp(one->probe.instance, other->probe.instance, sizeof(one->probe.instance));
}

/*
 * Peers are one client if a rule names both. Machines that share a key without such a rule are
 * separate clients, and each replaces only its own connections.
 */
static bool same_client(const struct peer *one, const struct peer *other)
{
	for (size_t i = 0; i < one->rule_count; i++) {
		for (size_t j = 0; one->rules[i]->kind != ANYONE && j < other->rule_count; j++) {
			if (one->rules[i] == other->rules[j])
				return true;
		}
	}
	return same_process(one, other);
}

static bool is_taken(const struct peer_table *table, const struct peer *claimant,
		     const struct in6_addr *address)
{
	const struct peer *other;

	TAILQ_FOREACH(other, &table->peers, link) {
		for (int i = 0; i < other->probe.claim_count; i++) {
			if (other->granted_claims[i] &&
			    IN6_ARE_ADDR_EQUAL(&other->probe.claims[i], address) &&
			    connection_is_in_use(&other->connection) &&
			    !same_identity(claimant, other) && !same_client(claimant, other))
				return true;
		}
	}
	return false;
}

static struct kdtls_prefix host_prefix(const struct in6_addr *address)
{
	struct kdtls_prefix prefix = { .family = AF_INET6, .len = 128 };

	if (IN6_IS_ADDR_V4MAPPED(address))
		prefix = (struct kdtls_prefix){ .family = AF_INET, .len = 32 };
	memcpy(prefix.address, address->s6_addr + sizeof(*address) - prefix.len / 8,
	       prefix.len / 8);
	return prefix;
}

/* Fills @granted with host prefixes, and returns their number. An Ethernet device needs none. */
static size_t grant_claims(const struct peer_table *table, struct peer *peer,
			   struct kdtls_prefix *granted)
{
	bool had_conflict = peer->has_conflict;
	char text[INET6_ADDRSTRLEN];
	size_t count = 0;

	peer->has_conflict = false;
	memset(peer->granted_claims, 0, sizeof(peer->granted_claims));
	for (int i = 0; i < peer->probe.claim_count && !table->settings->ethernet; i++) {
		struct kdtls_prefix address = host_prefix(&peer->probe.claims[i]);

		if (!rules_is_shared_address(table->settings, &address))
			continue;
		peer->granted_claims[i] = !is_taken(table, peer, &peer->probe.claims[i]);
		peer->has_conflict |= !peer->granted_claims[i];
		if (peer->granted_claims[i])
			granted[count++] = address;
		else if (!had_conflict)
			warnx("%s: another client has the address %s", peer->connection.peer,
			      inet_ntop(address.family, address.address, text, sizeof(text)));
	}
	return count;
}

static bool replaces(const struct peer *peer, const struct peer *other)
{
	return other != peer && connection_is_in_use(&other->connection) &&
	       same_client(peer, other);
}

static void admit(struct peer_table *table, struct peer *peer, const struct kdtls_prefix *allowed,
		  size_t count)
{
	const struct connection *old = NULL;
	struct peer *other;
	size_t clients = 0;

	TAILQ_FOREACH(other, &table->peers, link) {
		if (replaces(peer, other))
			old = &other->connection;
		else
			clients += connection_is_in_use(&other->connection);
	}
	if (clients >= table->max_clients) {
		connection_end(&peer->connection, REASON_FULL);
		return;
	}
	if (!connection_attach(&peer->connection, old, allowed, count))
		return;
	/*
	 * A client that renews its own connection sends a goodbye once it has drained the old one.
	 */
	TAILQ_FOREACH(other, &table->peers, link) {
		int64_t drain = same_process(peer, other) ? MAX_DRAIN : MIN_DRAIN;

		if (replaces(peer, other))
			other->connection.close_at = kdtls_now_us() + drain;
	}
}

void peer_table_update(struct peer_table *table, struct peer *peer)
{
	struct kdtls_prefix allowed[DTLS_LINK_MAX_ALLOWED];
	size_t count = grant_claims(table, peer, allowed);

	for (size_t i = 0; i < peer->rule_count && count < ARRAY_SIZE(allowed); i++)
		allowed[count++] = peer->rules[i]->prefix;
	if (peer->connection.id)
		peer->needs_sync = !connection_allow(&peer->connection, allowed, count);
	else
		admit(table, peer, allowed, count);
}
