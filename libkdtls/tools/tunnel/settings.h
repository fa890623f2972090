/* SPDX-License-Identifier: MIT */
/* What the command line says about a tunnel. */
#ifndef KDTLS_TUNNEL_SETTINGS_H
#define KDTLS_TUNNEL_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

#include <kdtls.h>

enum identity_kind {
	ANYONE,
	BY_PSK,
	BY_NAME,
	BY_FINGERPRINT,
	IDENTITY_KINDS
};

/* One --allow. A fingerprint or a PSK identity is in the form that kdtls_session_fact() gives. */
struct rule {
	enum identity_kind kind;
	char *identity;
	struct kdtls_prefix prefix;
};

/**
 * struct tunnel_settings - the options of either end
 * @device: its name
 * @ethernet: its mode
 * @is_server: the role
 * @provable: the kinds of identity that the options of trust let a client prove
 * @keepalive: in microseconds
 * @rekey_after: bytes, or 0 for the cipher's own limit
 * @rules: in the order given
 * @rule_count: how many those are
 */
struct tunnel_settings {
	const char *device;
	bool ethernet;
	bool is_server;
	bool provable[IDENTITY_KINDS];
	int64_t keepalive;
	uint64_t rekey_after;
	struct rule *rules;
	size_t rule_count;
};

/* rules.c: these come after the other settings are made, and exit on wrong usage. */
void rules_add(struct tunnel_settings *settings, const char *text);
void rules_finish(struct tunnel_settings *settings);

/* Whether its prefix is kept from all clients that were not given it */
bool rule_is_exclusive(const struct rule *rule);
bool rule_applies(const struct rule *rule, const struct kdtls_session *session);
/* Whether the rule that fits @address most closely is one for anyone. */
bool rules_share(const struct tunnel_settings *settings, const struct kdtls_prefix *address);

#endif /* KDTLS_TUNNEL_SETTINGS_H */
