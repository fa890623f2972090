/* SPDX-License-Identifier: MIT */
/* --allow: which peer may use which addresses. Nothing here searches through all rules. */
#ifndef KDTLS_VPN_RULES_H
#define KDTLS_VPN_RULES_H

#include <stdbool.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/map.h"
#include "net/prefix.h"
#include "service/identity.h"

/* A peer of the tunnel may also claim so many shared addresses. */
#define MAX_CLAIMS 32
#define MAX_PEER_PREFIXES (DTLS_LINK_MAX_ALLOWED - MAX_CLAIMS)

/**
 * struct grant - all that the rules give to one identity
 * @key: its kind's label, and the identity in the form that the library gives
 * @prefixes: in the order given
 */
struct grant {
	char *key;
	struct prefix_list prefixes;
};

/**
 * struct rules - set the first four fields, and zero the rest
 * @is_server: rules may name identities
 * @ethernet: rules may hold MAC addresses
 * @knows_users: "user:" is a label, and not the start of another kind of identity
 * @verifiable: the kinds of identity that a client can prove with the given credentials
 * @shared: the prefixes of any peer
 * @grants: maps each key to its struct grant, which it owns
 * @owners: maps each prefix to the first grant that has it, or to a marker for @shared or a pool
 * @reserved: the prefixes that no peer but their owner may use, and the pools
 * @most_prefixes: of any one grant
 * @pool_count: each pool gives a peer one more prefix
 */
struct rules {
	bool is_server;
	bool ethernet;
	bool knows_users;
	bool verifiable[IDENTITY_KINDS];
	struct prefix_list shared;
	struct map grants;
	struct map owners;
	struct prefix_list reserved;
	size_t most_prefixes;
	size_t pool_count;
};

/* These report errors with option_error(). */
void rules_add(struct rules *rules, const struct argument *option);
void rules_add_pool(struct rules *rules, const struct argument *option,
		    const struct kdtls_prefix *pool);
void rules_free(struct rules *rules);

/* Returns false to stop. */
typedef bool grant_fn(void *arg, const struct grant *grant);

/* Calls @visit for each grant to @identity. Returns false if that does, or if memory runs out. */
bool rules_visit_grants(const struct rules *rules, const struct identity *identity, grant_fn *visit,
			void *arg);

/* Returns the key of the identity that has exactly @prefix, or NULL. */
const char *rules_owner_of(const struct rules *rules, const struct kdtls_prefix *prefix);
/* Whether the longest prefix that contains @address is one that any client may use. */
bool rules_is_shared_address(const struct rules *rules, const struct kdtls_prefix *address);
/* The same for a pool. */
bool rules_is_pool_address(const struct rules *rules, const struct kdtls_prefix *address);

#endif /* KDTLS_VPN_RULES_H */
