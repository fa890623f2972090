/* SPDX-License-Identifier: MIT */
/* The keys of type dtls in one of the kernel's keyrings. A failure ends the program. */
#ifndef KDTLS_KEYRING_H
#define KDTLS_KEYRING_H

#include <keyutils.h>

#include "command.h"

/**
 * struct keyring - one that this thread possesses
 * @serial: its number
 * @title: for messages
 * @permissions: for the keys that are added to it
 */
struct keyring {
	key_serial_t serial;
	char title[80];
	key_perm_t permissions;
};

/* @is_foreign: it was added in another network namespace, and serves only there. */
struct key {
	key_serial_t serial;
	uid_t owner;
	char *name;
	bool is_foreign;
};

/* Takes the values of --keyring and --user, or NULL. */
void keyring_open(struct keyring *keyring, const char *name, const char *user);
/*
 * Returns the valid keys that the caller may see, by name, and then one whose name is NULL.
 * Those of nested keyrings are left out.
 */
struct key *keyring_list(const struct keyring *keyring);
void keys_free(struct key *keys);
/*
 * Returns false if this network namespace has none of that name. @key->is_foreign then tells
 * whether another has. @key->name is left NULL.
 */
bool keyring_find(const struct keyring *keyring, const char *name, struct key *key);
/* Returns 0, or -1 with errno set. */
long keyring_renew(const struct keyring *keyring, key_serial_t serial, const char *name,
		   const void *payload, size_t len);
/* Displaces any key of that name. Returns the serial, or -1 with errno set. */
key_serial_t keyring_add(const struct keyring *keyring, const char *name, const void *payload,
			 size_t len);

#endif /* KDTLS_KEYRING_H */
