// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <kdtls.h>

#include "common/map.h"
#include "net/prefix.h"
#include "tunnel/claims.h"
#include "tunnel/connection.h"
#include "vpn/rules.h"

/* Several connections with one credential can hold an address at once. */
struct holder {
	char *credential;
	unsigned int connections;
};

static const char *credential_of(const struct connection *connection)
{
	const struct identity *identity = &connection->identity;

	return identity->psk ? identity->name : identity->fingerprint ?: "";
}

static void drop(struct map *table, const struct kdtls_prefix *address)
{
	struct holder *holder = map_get(table, MAP_KEY(*address));

	if (--holder->connections)
		return;
	map_remove(table, MAP_KEY(*address));
	free(holder->credential);
	free(holder);
}

static struct holder *add_holder(struct map *table, const struct kdtls_prefix *address,
				 const char *credential)
{
	struct holder *holder = calloc(1, sizeof(*holder));

	if (!holder)
		return NULL;
	holder->credential = strdup(credential);
	if (holder->credential && map_set(table, MAP_KEY(*address), holder))
		return holder;
	free(holder->credential);
	free(holder);
	return NULL;
}

/* Returns 0, -EADDRINUSE or -ENOMEM. */
static int take(struct claims *claims, struct map *table, const struct kdtls_prefix *address,
		const char *credential)
{
	struct holder *holder = map_get(table, MAP_KEY(*address)) ?:
					add_holder(table, address, credential);

	if (!holder)
		return -ENOMEM;
	if (strcmp(holder->credential, credential))
		return -EADDRINUSE;
	holder->connections++;
	if (prefix_list_add(&claims->held, address))
		return 0;
	drop(table, address);
	return -ENOMEM;
}

void claims_release(struct claims *claims, struct map *table)
{
	for (size_t i = 0; i < claims->held.count; i++)
		drop(table, &claims->held.items[i]);
	prefix_list_free(&claims->held);
}

/* Frames are forwarded by MAC address, so an Ethernet device needs no claims. */
static bool may_claim(const struct connection *connection, const struct kdtls_prefix *address)
{
	const struct tunnel_settings *settings = connection->channel.tunnel->settings;

	return !settings->ethernet && rules_is_shared_address(&settings->rules, address);
}

void claims_update(struct claims *claims, struct map *table, const struct connection *connection,
		   const struct control_msg *probe)
{
	struct claims next = {};
	char text[PREFIX_TEXT_SIZE];

	for (int i = 0; i < probe->claim_count; i++) {
		struct kdtls_prefix address = prefix_from_mapped(&probe->claims[i]);
		int failure = may_claim(connection, &address) ?
				      take(&next, table, &address, credential_of(connection)) :
				      0;

		next.is_incomplete |= failure != 0;
		if (failure == -EADDRINUSE && !claims->is_incomplete)
			channel_log(&connection->channel, "another client has the address %s",
				    prefix_format(&address, text));
	}
	claims_release(claims, table);
	*claims = next;
}

/* If memory runs out, the successor gets the address once this connection has closed. */
void claims_hand_over(const struct claims *claims, struct map *table,
		      const struct connection *successor)
{
	for (size_t i = 0; i < claims->held.count; i++) {
		struct holder *holder = map_get(table, MAP_KEY(claims->held.items[i]));
		char *credential = strdup(credential_of(successor));

		if (!credential)
			return;
		free(holder->credential);
		holder->credential = credential;
	}
}

void claims_prune(struct claims *claims, struct map *table, const struct connection *connection)
{
	size_t kept = 0;

	for (size_t i = 0; i < claims->held.count; i++) {
		if (may_claim(connection, &claims->held.items[i]))
			claims->held.items[kept++] = claims->held.items[i];
		else
			drop(table, &claims->held.items[i]);
	}
	claims->held.count = kept;
	claims->is_incomplete = false;
}
