/* SPDX-License-Identifier: GPL-2.0-only */
/* The options that a socket's owner sets for the agent. */
#ifndef _KDTLS_AGENT_SETTINGS_H
#define _KDTLS_AGENT_SETTINGS_H

#include <linux/kdtls.h>
#include <linux/sockptr.h>

#include "sock.h"

struct key;

#define KDTLS_MAX_NAME 255
#define KDTLS_MAX_LIST 1024

/* The value of an option. A NUL follows the @len bytes. */
struct kdtls_agent_value {
	unsigned int len;
	char bytes[];
};

/**
 * struct kdtls_agent_settings - written under the socket lock; constant while KDTLS_DELEGATED
 * @peer_name: DTLS_PEER_NAME, or NULL
 * @alpn: DTLS_ALPN, or NULL
 * @server_names: DTLS_SERVER_NAME, or NULL
 * @client_addresses: DTLS_CLIENT_ADDRESSES, or NULL
 * @keys: references to keyring keys, in the order in which they were set
 * @key_count: the number of @keys
 * @trust_keys: a bit for each of @keys that was set by DTLS_TRUST; the others are identities
 * @timeout_ms: DTLS_HANDSHAKE_TIMEOUT_MS, or 0 for the default
 */
struct kdtls_agent_settings {
	struct kdtls_agent_value *peer_name;
	struct kdtls_agent_value *alpn;
	struct kdtls_agent_value *server_names;
	struct kdtls_agent_value *client_addresses;
	struct key **keys;
	unsigned int key_count;
	u32 trust_keys;
	u32 timeout_ms;
};

/**
 * struct kdtls_keyring_snapshot - compared to find out whether a socket's keys have changed
 * @versions: the sum of the keys' versions, which only increase
 * @valid: a bit for each key that can be used
 */
struct kdtls_keyring_snapshot {
	unsigned long versions;
	u32 valid;
};

static inline bool kdtls_is_agent_setting(int name)
{
	return (name >= DTLS_PEER_NAME && name <= DTLS_HANDSHAKE_TIMEOUT_MS) ||
	       name == DTLS_CLIENT_ADDRESSES;
}

/* A setting or a fact */
static inline bool kdtls_is_agent_option(int name)
{
	return name >= DTLS_PEER_NAME && name <= DTLS_CLIENT_ADDRESSES;
}

/* Under the socket lock */
int kdtls_agent_settings_set(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len);
int kdtls_agent_settings_add_key(struct kdtls_sock *dsk, int name, struct key *key);
int kdtls_agent_settings_get(struct kdtls_sock *dsk, int name, sockptr_t value, int *len);

bool kdtls_agent_settings_are_empty(const struct kdtls_agent_settings *settings);
bool kdtls_agent_settings_have_identity(const struct kdtls_agent_settings *settings);
unsigned int kdtls_agent_settings_timeout_ms(const struct kdtls_agent_settings *settings);
int kdtls_agent_settings_snapshot_keys(const struct kdtls_agent_settings *settings,
				       bool is_listener, struct kdtls_keyring_snapshot *snapshot);
void kdtls_agent_settings_free(struct kdtls_agent_settings *settings);

#endif /* _KDTLS_AGENT_SETTINGS_H */
