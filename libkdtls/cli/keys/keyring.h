/* SPDX-License-Identifier: MIT */
/* Keys of type "dtls" in a kernel keyring. Unless stated otherwise, a failure exits. */
#ifndef KDTLS_KEYS_KEYRING_H
#define KDTLS_KEYS_KEYRING_H

#include <stdbool.h>
#include <stddef.h>

#include <keyutils.h>

#define DEFAULT_KEYRING "user"

/**
 * struct keyring - a keyring that this thread possesses
 * @serial: its serial number
 * @label: its description in messages
 * @permissions: for the keys that are added to it
 */
struct keyring {
	key_serial_t serial;
	char label[80];
	key_perm_t permissions;
};

/* @in_other_netns: the key was added in another network namespace, and is usable only there. */
struct key {
	key_serial_t serial;
	uid_t owner;
	char *name;
	bool in_other_netns;
};

/* @name and @user are the values of --keyring and --user, or NULL. */
void keyring_open(struct keyring *keyring, const char *name, const char *user);
/*
 * Returns the valid keys that the caller may view, sorted by name and ending with one whose name is
 * NULL. Nested keyrings are not searched.
 */
struct key *keyring_list(const struct keyring *keyring);
void keys_free(struct key *keys);
/*
 * Returns false if this network namespace has no key of that name; @key->in_other_netns then tells
 * whether another one has. @key->name is left NULL.
 */
bool keyring_find(const struct keyring *keyring, const char *name, struct key *key);
/* Returns 0, or -1 with errno set. */
long keyring_renew(const struct keyring *keyring, key_serial_t serial, const char *name,
		   const void *payload, size_t len);
/* Displaces any key of that name. Returns the serial, or -1 with errno set. */
key_serial_t keyring_add(const struct keyring *keyring, const char *name, const void *payload,
			 size_t len);

#endif /* KDTLS_KEYS_KEYRING_H */
