// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/map.h"
#include "net/prefix.h"
#include "tunnel/claims.h"
#include "tunnel/connection.h"
#include "tunnel/control_msg.h"
#include "vpn/entitlement.h"
#include "tunnel/offer.h"
#include "tunnel/peer_table.h"
#include "vpn/pool.h"
#include "vpn/settings.h"
#include "util/clock.h"

void peer_table_init(struct peer_table *table, struct tunnel *tunnel)
{
	*table = (struct peer_table){ .tunnel = tunnel };
	TAILQ_INIT(&table->peers);
	TAILQ_INIT(&table->stale);
}

struct peer *peer_table_add(struct peer_table *table, int fd, const struct kdtls_session *session)
{
	struct peer *peer = calloc(1, sizeof(*peer));

	if (!peer) {
		warn("cannot take a client");
		close(fd);
		return NULL;
	}
	connection_open(&peer->connection, table->tunnel, fd, session);
	TAILQ_INSERT_TAIL(&table->peers, peer, link);
	if (++table->count > table->max_count)
		connection_end(&peer->connection, REASON_FULL);
	return peer;
}

/* Frees an entitlement that @peer has had, except for what it has @kept. */
static void give_up(struct peer_table *table, const struct peer *peer,
		    struct entitlement *entitlement, const struct entitlement *kept)
{
	entitlement_give_up(entitlement, kept, &table->holders, peer,
			    &table->tunnel->settings->pool);
}

static void set_counted(struct peer_table *table, struct peer *peer, bool is_counted)
{
	table->clients += is_counted - peer->is_counted;
	peer->is_counted = is_counted;
}

void peer_table_mark_stale(struct peer_table *table, struct peer *peer)
{
	if (!peer->is_stale)
		TAILQ_INSERT_TAIL(&table->stale, peer, stale_link);
	peer->is_stale = true;
}

static void mark_fresh(struct peer_table *table, struct peer *peer)
{
	if (peer->is_stale)
		TAILQ_REMOVE(&table->stale, peer, stale_link);
	peer->is_stale = false;
}

void peer_table_remove(struct peer_table *table, struct peer *peer, enum reason reason)
{
	TAILQ_REMOVE(&table->peers, peer, link);
	table->count--;
	set_counted(table, peer, false);
	mark_fresh(table, peer);
	connection_close(&peer->connection, reason);
	give_up(table, peer, &peer->entitlement, &(struct entitlement){});
	claims_release(&peer->claims, &table->claimed);
	prefix_list_free(&peer->allowed);
	free(peer);
}

static uint64_t instance_of(const struct peer *peer)
{
	uint64_t instance;

	memcpy(&instance, peer->probe.instance, sizeof(instance));
	return instance;
}

static void refuse(struct connection *connection, int failure)
{
	if (failure == -EACCES) {
		connection_end(connection, REASON_NO_PREFIX);
		connection->channel.end_text = "refused, as no --allow gives it a prefix";
	} else if (failure == -ENOSPC) {
		connection_end(connection, REASON_POOL_FULL);
	} else {
		connection_end(connection, REASON_ERROR);
		connection->channel.end_text =
			failure == -E2BIG ?
				"refused, as its names together have too many prefixes" :
				"refused for lack of files or memory";
	}
}

/* Returns what entitlement_find() does. After a failure the peer keeps what it had. */
static int entitle(struct peer_table *table, struct peer *peer)
{
	struct entitlement next;
	int failure = entitlement_find(&next, table->tunnel, &peer->connection.identity,
				       peer->token);

	if (!failure && peer->has_probed &&
	    !entitlement_add_process(&next, table->tunnel, &peer->connection.identity,
				     instance_of(peer)))
		failure = -ENOMEM;
	if (failure) {
		give_up(table, peer, &next, &peer->entitlement);
		return failure;
	}
	give_up(table, peer, &peer->entitlement, &next);
	peer->entitlement = next;
	return 0;
}

/* Returns another connection that is in use and has @key, or NULL. */
static struct peer *find_rival(const struct peer_table *table, const struct peer *peer,
			       const char *key)
{
	struct peer *other = map_get(&table->holders, map_text(key));

	return other && other != peer && channel_is_in_use(&other->connection.channel) ? other :
											 NULL;
}

/* A client that renews its own connection sends a goodbye once it has drained the old one. */
static void replace(struct peer_table *table, struct peer *old, const struct peer *next)
{
	bool is_renewal = old->has_probed && next->has_probed &&
			  instance_of(old) == instance_of(next);

	old->connection.channel.close_at = kdtls_now_us() + (is_renewal ? MAX_DRAIN : MIN_DRAIN);
	set_counted(table, old, false);
}

/*
 * Leaves the newest of each client's connections in use. Machines that share a key without a prefix
 * of its own are separate clients. Returns false if memory runs out.
 */
static bool hold_keys(struct peer_table *table, struct peer *peer)
{
	for (const char *key = NULL; (key = entitlement_next_key(&peer->entitlement, key));) {
		struct peer *rival = find_rival(table, peer, key);

		if (rival && rival->connection.channel.id > peer->connection.channel.id) {
			replace(table, peer, rival);
			return true;
		}
		if (rival)
			replace(table, rival, peer);
		if (!map_set(&table->holders, map_text(key), peer))
			return false;
	}
	return true;
}

/* Gives the device the peer's prefixes, by attaching it in place of @old if it is new. */
static bool set_allowed(struct peer_table *table, struct peer *peer, const struct connection *old)
{
	struct connection *connection = &peer->connection;
	struct prefix_list allowed = {};
	bool is_set = prefix_list_add_all(&allowed, &peer->claims.held) &&
		      prefix_list_add_all(&allowed, &peer->entitlement.prefixes) &&
		      prefix_list_add_all(&allowed, &table->tunnel->settings->rules.shared);

	if (is_set && !connection->channel.id)
		is_set = connection_attach(connection, old, &allowed);
	else if (is_set && (allowed.count != peer->allowed.count ||
			    memcmp(allowed.items, peer->allowed.items,
				   allowed.count * sizeof(*allowed.items))))
		is_set = connection_allow(connection, &allowed);
	prefix_list_free(is_set ? &peer->allowed : &allowed);
	if (is_set)
		peer->allowed = allowed;
	return is_set;
}

void peer_send_offer(struct peer *peer)
{
	struct connection *connection = &peer->connection;
	const struct tunnel_settings *settings = connection->channel.tunnel->settings;
	struct offer_bytes offer;

	peer->needs_offer = false;
	if (!channel_is_in_use(&connection->channel))
		return;
	offer_encode(&offer, settings->keepalive, &settings->offered);
	for (int i = 0; i < POOL_FAMILIES; i++) {
		if (peer->entitlement.addresses[i].family)
			offer_put_prefix(&offer, OFFER_ADDRESS, &peer->entitlement.addresses[i]);
	}
	if (connection->channel.dropped_source.family)
		offer_put_prefix(&offer, OFFER_DROPPED_SOURCE, &connection->channel.dropped_source);
	peer->needs_offer = !connection_offer(connection, &offer);
}

static void log_addresses(const struct peer *peer, const struct kdtls_prefix before[POOL_FAMILIES])
{
	char text[PREFIX_TEXT_SIZE];

	for (int i = 0; i < POOL_FAMILIES; i++) {
		const struct kdtls_prefix *address = &peer->entitlement.addresses[i];

		if (address->family && (!before || memcmp(address, &before[i], sizeof(*address))))
			channel_log(&peer->connection.channel, "its address is %s",
				    prefix_format(address, text));
	}
}

/* Returns the client's connection that the new @peer will replace, or NULL. */
static struct peer *find_predecessor(const struct peer_table *table, const struct peer *peer)
{
	struct peer *newest = NULL;

	for (const char *key = NULL; (key = entitlement_next_key(&peer->entitlement, key));) {
		struct peer *rival = find_rival(table, peer, key);

		if (rival &&
		    (!newest || rival->connection.channel.id > newest->connection.channel.id))
			newest = rival;
	}
	return newest;
}

static void admit(struct peer_table *table, struct peer *peer)
{
	struct connection *connection = &peer->connection;
	struct peer *old;
	int failure;

	peer->token = peer->has_probed ? instance_of(peer) : (uint64_t)kdtls_now_us();
	failure = entitle(table, peer);
	if (failure) {
		refuse(connection, failure);
		return;
	}
	old = find_predecessor(table, peer);
	if (!old && table->clients >= table->max_clients) {
		connection_end(connection, REASON_FULL);
		return;
	}
	if (old)
		claims_hand_over(&old->claims, &table->claimed, connection);
	claims_update(&peer->claims, &table->claimed, connection, &peer->probe);
	if (!set_allowed(table, peer, old ? &old->connection : NULL) || !hold_keys(table, peer)) {
		if (old)
			claims_hand_over(&old->claims, &table->claimed, &old->connection);
		if (!connection->channel.end_text)
			refuse(connection, -ENOMEM);
		return;
	}
	set_counted(table, peer, true);
	connection_log_up(connection);
	log_addresses(peer, old ? old->entitlement.addresses : NULL);
	peer_send_offer(peer);
}

/* Returns false if descriptors or memory run out. */
static bool synchronize(struct peer_table *table, struct peer *peer)
{
	struct connection *connection = &peer->connection;

	if (peer->has_probed && !entitlement_add_process(&peer->entitlement, table->tunnel,
							 &connection->identity, instance_of(peer)))
		return false;
	if (!connection->channel.close_at && !hold_keys(table, peer))
		return false;
	if (connection->channel.close_at)
		claims_prune(&peer->claims, &table->claimed, connection);
	else
		claims_update(&peer->claims, &table->claimed, connection, &peer->probe);
	return set_allowed(table, peer, NULL) || connection->channel.end_text;
}

void peer_table_refresh(struct peer_table *table, struct peer *peer)
{
	struct connection *connection = &peer->connection;
	struct entitlement before = peer->entitlement;
	int failure;

	mark_fresh(table, peer);
	connection_recheck(connection);
	if (!connection->channel.id || connection->channel.end_text)
		return;
	failure = entitle(table, peer) ?: synchronize(table, peer) ? 0 : -ENOMEM;
	if (failure) {
		refuse(connection, failure);
		return;
	}
	log_addresses(peer, before.addresses);
	/* The new settings may allow that source. If not, it is reported again. */
	connection->channel.dropped_source.family = 0;
	peer_send_offer(peer);
}

void peer_table_update(struct peer_table *table, struct peer *peer)
{
	struct connection *connection = &peer->connection;

	if (peer->is_stale)
		peer_table_refresh(table, peer);
	if (connection->channel.end_text)
		return;
	if (connection->channel.id)
		peer->needs_sync = !synchronize(table, peer);
	else
		admit(table, peer);
}
