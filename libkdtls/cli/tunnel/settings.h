/* SPDX-License-Identifier: MIT */
/* What the command line says about a tunnel. */
#ifndef KDTLS_TUNNEL_SETTINGS_H
#define KDTLS_TUNNEL_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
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
 * @host: the server's name, or for a server the local address
 * @port: the server's port
 * @config: for handshakes
 * @device: the name of the network device
 * @ethernet: carry Ethernet frames, not IP packets
 * @is_server: this end is the server
 * @verifiable: the kinds of identity that a client can prove with the given credentials
 * @keepalive: the keepalive interval, in microseconds
 * @rekey_after: bytes after which to rekey, or 0 for the cipher's own limit
 * @rules: the --allow options, in the order given
 * @rule_count: the length of @rules
 */
struct tunnel_settings {
	const char *host;
	const char *port;
	struct kdtls_config *config;
	const char *device;
	bool ethernet;
	bool is_server;
	bool verifiable[IDENTITY_KINDS];
	int64_t keepalive;
	uint64_t rekey_after;
	struct rule *rules;
	size_t rule_count;
};

/* Each returns the exit status. */
int run_tunnel_client(const struct tunnel_settings *settings);
int run_tunnel_server(const struct tunnel_settings *settings);

/* rules.c: call these after setting the other fields. They exit on a usage error. */
void rules_add(struct tunnel_settings *settings, const char *text);
void rules_finish(struct tunnel_settings *settings);

/* Whether the rule's prefix is reserved for the identities that were given it. */
bool rule_is_exclusive(const struct rule *rule);
/* Keeps an identity's prefixes from other peers while that identity is not connected. */
void rules_reserve(const struct tunnel_settings *settings, int ifindex);
bool rule_applies(const struct rule *rule, const struct kdtls_session *session);
/* Whether the longest prefix that contains @address is one that any client may use. */
bool rules_is_shared_address(const struct tunnel_settings *settings,
			     const struct kdtls_prefix *address);

#endif /* KDTLS_TUNNEL_SETTINGS_H */
