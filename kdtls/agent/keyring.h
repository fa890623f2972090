/* SPDX-License-Identifier: GPL-2.0-only */
/* The keyring's keys of type "dtls", whose payload only an agent can read. */
#ifndef _KDTLS_AGENT_KEYRING_H
#define _KDTLS_AGENT_KEYRING_H

#include <linux/key.h>

struct key *kdtls_keyring_find(const char *name);
int kdtls_keyring_check(struct key *key);
unsigned long kdtls_keyring_version(const struct key *key);
void *kdtls_keyring_read(struct key *key, unsigned int *len);

int kdtls_keyring_register(void);
void kdtls_keyring_unregister(void);

#endif /* _KDTLS_AGENT_KEYRING_H */
