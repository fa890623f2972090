/* SPDX-License-Identifier: GPL-2.0-only */
/* The "dtls" key type of the kernel keyring. Only an agent can read a key's payload. */
#ifndef _KDTLS_AGENT_KEYRING_H
#define _KDTLS_AGENT_KEYRING_H

#include <linux/key.h>

struct net;

/* What a payload contains: exactly one of the first three, and optionally CRLs. */
#define KDTLS_HOLDS_PSKS BIT(0)
#define KDTLS_HOLDS_PRIVATE_KEY BIT(1)
#define KDTLS_HOLDS_CAS BIT(2)
#define KDTLS_HOLDS_CRLS BIT(3)
#define KDTLS_HOLDS_PINS BIT(4)

struct key *kdtls_keyring_find(const char *name);
bool kdtls_keyring_belongs_to(const struct key *key, const struct net *net);
int kdtls_keyring_check(struct key *key);
unsigned long kdtls_keyring_version(const struct key *key);
unsigned long kdtls_keyring_contents(const struct key *key);
void *kdtls_keyring_read(struct key *key, unsigned int *len);

int kdtls_keyring_register(void);
void kdtls_keyring_unregister(void);

#endif /* _KDTLS_AGENT_KEYRING_H */
