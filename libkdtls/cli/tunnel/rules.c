// SPDX-License-Identifier: MIT
/* --allow: which peer may use which addresses. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <kdtls.h>

#include "common/fail.h"
#include "net/prefix.h"
#include "tunnel/control_msg.h"
#include "tunnel/settings.h"
#include "util/hex.h"
#include "util/identity.h"

#define SHA256_LEN 32
/* Leaves a peer room for the addresses that it claims. */
#define MAX_RULES_PER_PEER (DTLS_LINK_MAX_ALLOWED - MAX_CLAIMS)

static const struct {
	const char *label;
	const char *needs;
} kinds[IDENTITY_KINDS] = {
	[ANYONE] = { "any client", NULL },
	[BY_PSK] = { "psk:", "--psk or --psk-file" },
	[BY_NAME] = { "name:", "--ca, without --insecure" },
	[BY_FINGERPRINT] = { "sha256:", "--ca, --fingerprint or --insecure" },
};

/* Returns the fingerprint as the library formats it, or NULL if @text is not one. */
static char *read_fingerprint(const char *text)
{
	unsigned char digest[SHA256_LEN];
	size_t len = sizeof(digest);
	char form[3 * SHA256_LEN + 1];

	if (kdtls_hex_decode(text, ":", digest, &len) || len != sizeof(digest))
		return NULL;
	for (size_t i = 0; i < len; i++)
		sprintf(form + 3 * i, "%02X:", digest[i]);
	return strndup(form, 3 * len - 1);
}

/* An identity must never match two kinds, or a certificate could impersonate a PSK's holder. */
static enum identity_kind infer_kind(const struct tunnel_settings *settings, const char *identity)
{
	char *fingerprint = read_fingerprint(identity);
	enum identity_kind certified = fingerprint ? BY_FINGERPRINT : BY_NAME;

	free(fingerprint);
	if (!settings->verifiable[BY_PSK])
		return certified;
	if (settings->verifiable[certified])
		usage_error("--allow: '%s' could be a key's or a certificate's; put %s or %s first",
			    identity, kinds[BY_PSK].label, kinds[certified].label);
	return BY_PSK;
}

static char *read_psk_identity(const char *text)
{
	char identity[KDTLS_IDENTITY_SIZE];
	const char *problem = kdtls_identity_parse(text, identity);

	if (problem)
		usage_error("--allow: %s", problem);
	return strdup(identity);
}

static void read_identity(const struct tunnel_settings *settings, const char *text,
			  struct rule *rule)
{
	for (int kind = BY_PSK; kind < IDENTITY_KINDS && !rule->kind; kind++) {
		if (strncmp(text, kinds[kind].label, strlen(kinds[kind].label)))
			continue;
		rule->kind = kind;
		text += strlen(kinds[kind].label);
	}
	if (!*text)
		usage_error("--allow takes PREFIX or IDENTITY=PREFIX, and the identity is empty");
	rule->kind = rule->kind ?: infer_kind(settings, text);
	if (!settings->verifiable[rule->kind])
		usage_error("--allow: no client can prove %s%s; that needs %s",
			    kinds[rule->kind].label, text, kinds[rule->kind].needs);
	if (rule->kind != BY_FINGERPRINT) {
		rule->identity = check_alloc(rule->kind == BY_PSK ? read_psk_identity(text) :
								    strdup(text));
		return;
	}
	rule->identity = read_fingerprint(text);
	if (!rule->identity)
		usage_error("--allow: '%s' is not the 64 hex digits of a SHA-256", text);
}

static bool same_identity(const struct rule *one, const struct rule *other)
{
	if (one->kind != other->kind || one->kind == ANYONE)
		return one->kind == other->kind;
	return !(one->kind == BY_NAME ? strcasecmp : strcmp)(one->identity, other->identity);
}

static bool may_match_same_peer(const struct rule *one, const struct rule *other)
{
	return !one->kind || !other->kind || same_identity(one, other);
}

bool rule_is_exclusive(const struct rule *rule)
{
	/* The MAC prefix of length 0 stands for all addresses that no other rule assigns. */
	return rule->kind != ANYONE && (rule->prefix.family != AF_PACKET || rule->prefix.len);
}

/* Frames are forwarded by MAC address, so with --ethernet several identities can share a subnet. */
static bool may_share(const struct tunnel_settings *settings, const struct rule *one,
		      const struct rule *other)
{
	const struct kdtls_prefix *prefix = &one->prefix;

	if (!rule_is_exclusive(one) && !rule_is_exclusive(other))
		return true;
	return settings->ethernet && one->kind != ANYONE && other->kind != ANYONE &&
	       prefix->family != AF_PACKET && prefix->len < (prefix->family == AF_INET ? 32 : 128);
}

/* If two identities had one prefix, the newer client would get the other's packets. */
static void reject_duplicate_prefix(const struct tunnel_settings *settings, const struct rule *rule,
				    const char *prefix)
{
	for (size_t i = 0; i < settings->rule_count; i++) {
		const struct rule *other = &settings->rules[i];

		if (memcmp(&rule->prefix, &other->prefix, sizeof(rule->prefix)) ||
		    same_identity(rule, other) || may_share(settings, rule, other))
			continue;
		usage_error(
			"--allow: %s is given both to %s%s and to %s%s; give each a prefix of its own",
			prefix, kinds[other->kind].label, other->identity ?: "",
			kinds[rule->kind].label, rule->identity ?: "");
	}
}

void rules_add(struct tunnel_settings *settings, const char *text)
{
	/* Split at the last "=", since an identity may contain one. */
	const char *equals = strrchr(text, '='), *prefix = equals ? equals + 1 : text;
	struct kdtls_error error;
	struct rule rule = {};

	if (kdtls_prefix_parse(&rule.prefix, prefix, &error))
		usage_error("--allow: %s", error.text);
	if (rule.prefix.family == AF_PACKET && !settings->ethernet)
		usage_error("--allow: a MAC address needs --ethernet");
	if (equals && !settings->is_server)
		usage_error("a client has one peer, so its --allow takes only a PREFIX");
	if (equals) {
		char *identity = check_alloc(strndup(text, equals - text));

		read_identity(settings, identity, &rule);
		free(identity);
	}
	reject_duplicate_prefix(settings, &rule, prefix);
	settings->rules =
		check_alloc(reallocarray(settings->rules, settings->rule_count + 1, sizeof(rule)));
	settings->rules[settings->rule_count++] = rule;
}

static size_t count_rules_for_peer(const struct tunnel_settings *settings, const struct rule *rule)
{
	size_t count = 0;

	for (size_t i = 0; i < settings->rule_count; i++) {
		const struct rule *other = &settings->rules[i];

		count += (rule->kind || !other->kind) && may_match_same_peer(rule, other);
	}
	return count;
}

void rules_finish(struct tunnel_settings *settings)
{
	if (!settings->rule_count && settings->is_server)
		usage_error(
			"a tunnel server needs --allow, with the addresses that clients may use");
	if (!settings->rule_count) {
		rules_add(settings, "0.0.0.0/0");
		rules_add(settings, "::/0");
	}
	for (size_t i = 0; i < settings->rule_count; i++) {
		if (count_rules_for_peer(settings, &settings->rules[i]) > MAX_RULES_PER_PEER)
			usage_error("--allow: a peer can have %d prefixes at most",
				    MAX_RULES_PER_PEER);
	}
}

void rules_reserve(const struct tunnel_settings *settings, int ifindex)
{
	struct kdtls_prefix *owned = check_alloc(calloc(settings->rule_count, sizeof(*owned)));
	struct kdtls_error error;
	size_t count = 0;

	for (size_t i = 0; i < settings->rule_count; i++) {
		if (rule_is_exclusive(&settings->rules[i]))
			owned[count++] = settings->rules[i].prefix;
	}
	/* Do this even with no prefixes, to clear those of an earlier run. */
	if (kdtls_device_reserve(ifindex, owned, count, &error))
		fail(&error);
	free(owned);
}

bool rule_applies(const struct rule *rule, const struct kdtls_session *session)
{
	const char *proved;

	if (rule->kind == ANYONE)
		return true;
	if (rule->kind == BY_NAME)
		return kdtls_session_peer_named(session, rule->identity);
	proved = kdtls_session_fact(session, rule->kind == BY_PSK ? KDTLS_FACT_PSK_IDENTITY :
								    KDTLS_FACT_PEER_FINGERPRINT);
	return proved && !strcmp(proved, rule->identity);
}

bool rules_is_shared_address(const struct tunnel_settings *settings,
			     const struct kdtls_prefix *address)
{
	int shared = -1, owned = -1;

	for (size_t i = 0; i < settings->rule_count; i++) {
		const struct rule *rule = &settings->rules[i];
		int *longest = rule->kind == ANYONE ? &shared : &owned;

		if (prefix_contains(&rule->prefix, address))
			*longest = MAX(*longest, rule->prefix.len);
	}
	return shared > owned;
}
