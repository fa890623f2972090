// SPDX-License-Identifier: MIT
/*
 * The device sends the packets for a prefix to the newest peer that has it. So that
 * many clients can share one, each also gets those of its own addresses that lie in it.
 */
#include <arpa/inet.h>

#include "roster.h"

/* Returns false for lack of memory. */
static bool identify(struct member *member, const struct kdtls_session *session)
{
	const char *psk = kdtls_session_fact(session, KDTLS_FACT_PSK_IDENTITY);
	const char *fingerprint = kdtls_session_fact(session, KDTLS_FACT_PEER_FINGERPRINT);
	const struct tunnel_settings *settings = member->connection.settings;
	const struct rule **rules;

	member->kind = psk ? BY_PSK : fingerprint ? BY_FINGERPRINT : ANYONE;
	member->identity = strdup(psk ?: fingerprint ?: "");
	for (size_t i = 0; i < settings->rule_count; i++) {
		if (!rule_applies(&settings->rules[i], session))
			continue;
		rules = reallocarray(member->rules, member->rule_count + 1, sizeof(rules[0]));
		if (!rules)
			return false;
		member->rules = rules;
		member->rules[member->rule_count++] = &settings->rules[i];
	}
	return member->identity;
}

struct member *roster_add(struct roster *roster, int fd, const struct kdtls_session *session)
{
	struct member *member = calloc(1, sizeof(*member));
	struct connection *connection;

	if (!member) {
		warn("cannot take a client");
		close(fd);
		return NULL;
	}
	connection = &member->connection;
	connection_open(connection, roster->settings, roster->device, fd, session);
	TAILQ_INSERT_TAIL(&roster->members, member, link);
	if (++roster->count > roster->max_count) {
		connection_end(connection, REASON_FULL);
		warnx("%s: %s", connection->peer, connection->ended);
	} else if (!identify(member, session)) {
		connection_end(connection, REASON_FAULT);
		warnx("%s: refused for lack of memory", connection->peer);
	} else if (!member->rule_count) {
		connection_end(connection, REASON_NO_PREFIX);
		warnx("%s: refused, as no --allow gives it a prefix: %s%s%s", connection->peer,
		      connection->summary, member->kind == BY_FINGERPRINT ? ", sha256:" : "",
		      member->kind == BY_FINGERPRINT ? member->identity : "");
	} else {
		return member;
	}
	roster_remove(roster, member, connection->reason);
	return NULL;
}

void roster_remove(struct roster *roster, struct member *member, enum reason reason)
{
	TAILQ_REMOVE(&roster->members, member, link);
	roster->count--;
	connection_close(&member->connection, reason);
	free(member->identity);
	free(member->rules);
	free(member);
}

static bool have_one_identity(const struct member *one, const struct member *other)
{
	return one->kind == other->kind && !strcmp(one->identity, other->identity);
}

static bool are_one_process(const struct member *one, const struct member *other)
{
	return have_one_identity(one, other) && one->has_probed && other->has_probed &&
	       !memcmp(one->probe.instance, other->probe.instance, sizeof(one->probe.instance));
}

/* Machines may share a key that has no prefix of its own, and then replace only themselves. */
static bool are_one_client(const struct member *one, const struct member *other)
{
	for (size_t i = 0; i < one->rule_count; i++) {
		for (size_t j = 0; one->rules[i]->kind != ANYONE && j < other->rule_count; j++) {
			if (one->rules[i] == other->rules[j])
				return true;
		}
	}
	return are_one_process(one, other);
}

static bool is_taken(const struct roster *roster, const struct member *claimant,
		     const struct in6_addr *address)
{
	const struct member *other;

	TAILQ_FOREACH(other, &roster->members, link) {
		for (int i = 0; i < other->probe.claim_count; i++) {
			if (other->holds[i] &&
			    IN6_ARE_ADDR_EQUAL(&other->probe.claims[i], address) &&
			    connection_is_in_use(&other->connection) &&
			    !have_one_identity(claimant, other) && !are_one_client(claimant, other))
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

/* Fills @granted, and returns how many those are. An Ethernet device needs none of this. */
static size_t judge_claims(const struct roster *roster, struct member *member,
			   struct kdtls_prefix *granted)
{
	bool waited = member->waits;
	char text[INET6_ADDRSTRLEN];
	size_t count = 0;

	member->waits = false;
	memset(member->holds, 0, sizeof(member->holds));
	for (int i = 0; i < member->probe.claim_count && !roster->settings->ethernet; i++) {
		struct kdtls_prefix address = host_prefix(&member->probe.claims[i]);

		if (!rules_share(roster->settings, &address))
			continue;
		member->holds[i] = !is_taken(roster, member, &member->probe.claims[i]);
		member->waits |= !member->holds[i];
		if (member->holds[i])
			granted[count++] = address;
		else if (!waited)
			warnx("%s: another client has the address %s", member->connection.peer,
			      inet_ntop(address.family, address.address, text, sizeof(text)));
	}
	return count;
}

static bool replaces(const struct member *member, const struct member *other)
{
	return other != member && connection_is_in_use(&other->connection) &&
	       are_one_client(member, other);
}

static void admit(struct roster *roster, struct member *member, const struct kdtls_prefix *allowed,
		  size_t count)
{
	const struct connection *old = NULL;
	struct member *other;
	size_t clients = 0;

	TAILQ_FOREACH(other, &roster->members, link) {
		if (replaces(member, other))
			old = &other->connection;
		else
			clients += connection_is_in_use(&other->connection);
	}
	if (clients >= roster->max_clients) {
		connection_end(&member->connection, REASON_FULL);
		return;
	}
	if (!connection_attach(&member->connection, old, allowed, count))
		return;
	/* A client that renews its own connection says goodbye when it has drained the old. */
	TAILQ_FOREACH(other, &roster->members, link) {
		int64_t drain = are_one_process(member, other) ? LONGEST_DRAIN : SHORTEST_DRAIN;

		if (replaces(member, other))
			other->connection.close_at = now_us() + drain;
	}
}

void roster_grant(struct roster *roster, struct member *member)
{
	struct kdtls_prefix allowed[DTLS_LINK_MAX_ALLOWED];
	size_t count = judge_claims(roster, member, allowed);

	for (size_t i = 0; i < member->rule_count && count < ARRAY_SIZE(allowed); i++)
		allowed[count++] = member->rules[i]->prefix;
	if (member->connection.id)
		member->is_behind = !connection_allow(&member->connection, allowed, count);
	else
		admit(roster, member, allowed, count);
}
