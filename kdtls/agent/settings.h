/* SPDX-License-Identifier: GPL-2.0-only */
/* What a socket's owner tells the agent, and what the agent tells of the peer. */
#ifndef _KDTLS_AGENT_SETTINGS_H
#define _KDTLS_AGENT_SETTINGS_H

#include <linux/kdtls.h>
#include <linux/sockptr.h>

struct key;
struct kdtls_sock;

#define KDTLS_MAX_NAME 255
#define KDTLS_MAX_LIST 1024

enum kdtls_fact {
	KDTLS_FACT_ALPN,
	KDTLS_FACT_SERVER_NAME,
	KDTLS_FACT_SUBJECT,
	KDTLS_FACT_FINGERPRINT,
	KDTLS_FACT_CERTIFICATE,
	KDTLS_FACT_PSK_IDENTITY,
	KDTLS_FACTS,
};

/* A NUL follows the @len bytes. */
struct kdtls_text {
	unsigned int len;
	char bytes[];
};

/**
 * struct kdtls_settings - written under the socket lock, and constant while KDTLS_DELEGATED
 * @peer_name: DTLS_PEER_NAME, or NULL
 * @alpn: DTLS_ALPN, or NULL
 * @server_names: DTLS_SERVER_NAME, or NULL
 * @keys: references, in the order named
 * @key_count: how many
 * @trust_keys: a bit for each of @keys that DTLS_TRUST named; the others are identities
 * @timeout_ms: DTLS_HANDSHAKE_TIMEOUT_MS, or 0 for the default
 */
struct kdtls_settings {
	struct kdtls_text *peer_name;
	struct kdtls_text *alpn;
	struct kdtls_text *server_names;
	struct key **keys;
	unsigned int key_count;
	u32 trust_keys;
	u32 timeout_ms;
};

/**
 * struct kdtls_key_stamp - tells whether the named keys have changed
 * @versions: the sum of theirs
 * @valid: a bit for each that can be used
 */
struct kdtls_key_stamp {
	unsigned long versions;
	u32 valid;
};

static inline bool kdtls_is_agent_option(int name)
{
	return name >= DTLS_PEER_NAME && name <= DTLS_PEER_PSK_IDENTITY;
}

/* Under the socket lock */
int kdtls_settings_set(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len);
int kdtls_settings_add_key(struct kdtls_sock *dsk, int name, struct key *key);
int kdtls_settings_get(struct kdtls_sock *dsk, int name, sockptr_t value, int *len);
int kdtls_facts_set(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len);

bool kdtls_settings_are_empty(const struct kdtls_settings *settings);
bool kdtls_settings_have_identity(const struct kdtls_settings *settings);
unsigned int kdtls_settings_timeout_ms(const struct kdtls_settings *settings);
int kdtls_settings_stamp(const struct kdtls_settings *settings, bool listens,
			 struct kdtls_key_stamp *stamp);
void kdtls_settings_free(struct kdtls_settings *settings);

#endif /* _KDTLS_AGENT_SETTINGS_H */
