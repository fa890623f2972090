// SPDX-License-Identifier: MIT
/*
 * The device sends the packets for a prefix to the newest peer that has it. So that
 * many clients can share one, each also gets those of its own addresses that lie in it.
 */
#include <arpa/inet.h>

#include "roster.h"

static void identify(struct member *member, const struct kdtls_session *session)
{
	const char *psk = kdtls_session_fact(session, KDTLS_FACT_PSK_IDENTITY);
	const char *fingerprint = kdtls_session_fact(session, KDTLS_FACT_PEER_FINGERPRINT);

	member->kind = psk ? BY_PSK : fingerprint ? BY_FINGERPRINT : ANYONE;
	member->identity = allocated(strdup(psk ?: fingerprint ?: ""));
}

struct member *roster_add(struct roster *roster, int fd, const struct kdtls_session *session)
{
	const struct tunnel_settings *settings = roster->settings;
	struct member *member = allocated(calloc(1, sizeof(*member)));

	connection_open(&member->connection, settings, fd, session);
	identify(member, session);
	TAILQ_INSERT_TAIL(&roster->members, member, link);
	if (++roster->count > roster->most) {
		connection_end(&member->connection, REASON_FULL);
		warnx("%s: %s", member->connection.peer, member->connection.ended);
		roster_remove(roster, member, REASON_FULL);
		return NULL;
	}
	for (size_t i = 0; i < settings->rule_count; i++) {
		if (!rule_applies(&settings->rules[i], session))
			continue;
		member->rules = allocated(reallocarray(member->rules, member->rule_count + 1,
						       sizeof(member->rules[0])));
		member->rules[member->rule_count++] = &settings->rules[i];
	}
	if (member->rule_count)
		return member;
	warnx("%s: refused, as no --allow gives it a prefix: %s%s%s", member->connection.peer,
	      member->connection.summary, member->kind == BY_FINGERPRINT ? ", sha256:" : "",
	      member->kind == BY_FINGERPRINT ? member->identity : "");
	roster_remove(roster, member, REASON_NO_PREFIX);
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

/* Machines may share a key that has no prefix of its own, and then replace only themselves. */
static bool are_one_client(const struct member *one, const struct member *other)
{
	for (size_t i = 0; i < one->rule_count; i++) {
		for (size_t j = 0; one->rules[i]->kind != ANYONE && j < other->rule_count; j++) {
			if (one->rules[i] == other->rules[j])
				return true;
		}
	}
	return have_one_identity(one, other) && one->has_probed && other->has_probed &&
	       !memcmp(one->probe.instance, other->probe.instance, sizeof(one->probe.instance));
}

static bool is_in_use(const struct member *member)
{
	return member->connection.id && !member->connection.close_at && !member->connection.ended;
}

static bool is_taken(const struct roster *roster, const struct member *claimant,
		     const struct in6_addr *address)
{
	const struct member *other;

	TAILQ_FOREACH(other, &roster->members, link) {
		for (int i = 0; i < other->probe.claim_count; i++) {
			if (other->holds[i] &&
			    IN6_ARE_ADDR_EQUAL(&other->probe.claims[i], address) &&
			    is_in_use(other) && !have_one_identity(claimant, other) &&
			    !are_one_client(claimant, other))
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

void roster_grant(struct roster *roster, struct member *member)
{
	struct kdtls_prefix allowed[DTLS_LINK_MAX_ALLOWED];
	size_t count = judge_claims(roster, member, allowed);
	bool is_new = !member->connection.id;
	struct member *other;

	for (size_t i = 0; i < member->rule_count && count < ARRAY_SIZE(allowed); i++)
		allowed[count++] = member->rules[i]->prefix;
	if (!connection_allow(&member->connection, roster->device, allowed, count) || !is_new)
		return;
	TAILQ_FOREACH(other, &roster->members, link) {
		if (other != member && is_in_use(other) && are_one_client(member, other))
			other->connection.close_at = now_us() + LINGER;
	}
}
