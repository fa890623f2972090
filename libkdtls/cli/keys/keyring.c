// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/fail.h"
#include "common/users.h"
#include "keys/keyring.h"

#define OWNER_PERMISSIONS (KEY_USR_ALL & ~KEY_USR_READ)

static uid_t parse_user(const char *text)
{
	uid_t uid;

	if (!user_parse(text, &uid))
		errx(EXIT_FAILURE, "there is no user '%s'; give a name or a number", text);
	return uid;
}

static key_serial_t parse_keyring(const char *text)
{
	long long serial = parse_id(text, INT32_MAX);

	if (!strcmp(text, "user") || !strcmp(text, "@u"))
		return KEY_SPEC_USER_KEYRING;
	if (!strcmp(text, "session") || !strcmp(text, "@s"))
		return KEY_SPEC_SESSION_KEYRING;
	if (serial <= 0)
		usage_error("--keyring takes user, session or a keyring's number, not '%s'", text);
	return serial;
}

/*
 * Some key permissions apply only to possessors, and a service does not possess its user's keyring
 * by serial number. So this links the keyring into the thread keyring, if that is allowed.
 */
static key_serial_t possess(key_serial_t id)
{
	key_serial_t serial = keyctl_get_keyring_ID(id, false);

	if (serial >= 0)
		keyctl_link(id, KEY_SPEC_THREAD_KEYRING);
	return serial;
}

/* The real user ID alone selects the user keyring. */
static key_serial_t possess_as(uid_t user)
{
	uid_t own = getuid();
	key_serial_t serial;
	int errnum;

	if (setresuid(user, -1, -1))
		err(EXIT_FAILURE, "--user needs root, and a user of this namespace");
	serial = possess(KEY_SPEC_USER_KEYRING);
	errnum = errno;
	if (setresuid(own, -1, -1))
		err(EXIT_FAILURE, "cannot take back the user ID");
	errno = errnum;
	return serial;
}

void keyring_open(struct keyring *keyring, const char *name, const char *user)
{
	key_serial_t id = parse_keyring(name ?: DEFAULT_KEYRING);
	uid_t uid = user ? parse_user(user) : getuid();
	bool is_own = id == KEY_SPEC_USER_KEYRING && uid == getuid();

	if (keyctl_get_keyring_ID(KEY_SPEC_THREAD_KEYRING, true) < 0)
		err(EXIT_FAILURE, "cannot use the kernel's keyrings, which a container may forbid");
	if (id == KEY_SPEC_USER_KEYRING)
		snprintf(keyring->label, sizeof(keyring->label), "the keyring of user %u", uid);
	else
		snprintf(keyring->label, sizeof(keyring->label), "keyring %s", name);
	keyring->serial = uid == getuid() ? possess(id) : possess_as(uid);
	if (keyring->serial < 0)
		err(EXIT_FAILURE, "cannot open %s", keyring->label);
	/*
	 * A process that changes its UID keeps its session keyring, and so still possesses the old
	 * user's keys. Therefore a user's own keys grant nothing to possessors.
	 */
	keyring->permissions = OWNER_PERMISSIONS | (is_own ? 0 : KEY_POS_VIEW | KEY_POS_SEARCH);
}

/* A description is TYPE;UID;GID;PERMISSIONS;NAME. Fails for a key that is revoked or hidden. */
static bool describe_key(key_serial_t serial, const char *type, struct key *key)
{
	int name_at = 0;
	char *text;

	if (keyctl_describe_alloc(serial, &text) < 0)
		return false;
	if (strncmp(text, type, strlen(type)) ||
	    sscanf(text + strlen(type), ";%u;%*d;%*x;%n", &key->owner, &name_at) != 1 || !name_at) {
		free(text);
		return false;
	}
	name_at += strlen(type);
	key->serial = serial;
	key->name = memmove(text, text + name_at, strlen(text + name_at) + 1);
	return true;
}

/* A keyring lists the keys of every network namespace, but a search finds only this one's. */
static bool in_other_netns(const struct keyring *keyring, const struct key *key)
{
	long found = keyctl_search(keyring->serial, DTLS_KEY_TYPE, key->name, 0);

	return found != key->serial && (found >= 0 || errno != EACCES);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct key *)a)->name, ((const struct key *)b)->name);
}

struct key *keyring_list(const struct keyring *keyring)
{
	struct key self, *keys;
	size_t count = 0, total;
	void *serials;
	int len;

	/* keyctl_read() would return any other key's payload, which is no list of serials. */
	if (!describe_key(keyring->serial, "keyring", &self))
		errx(EXIT_FAILURE, "%d is no keyring that you may see; try keyctl show",
		     keyring->serial);
	free(self.name);
	len = keyctl_read_alloc(keyring->serial, &serials);
	if (len < 0)
		err(EXIT_FAILURE, "cannot list %s", keyring->label);
	total = len / sizeof(key_serial_t);
	keys = check_alloc(calloc(total + 1, sizeof(*keys)));
	for (size_t i = 0; i < total; i++)
		count += describe_key(((key_serial_t *)serials)[i], DTLS_KEY_TYPE, &keys[count]);
	free(serials);
	for (size_t i = 0; i < count; i++)
		keys[i].in_other_netns = in_other_netns(keyring, &keys[i]);
	qsort(keys, count, sizeof(*keys), compare_names);
	return keys;
}

void keys_free(struct key *keys)
{
	for (struct key *key = keys; key->name; key++)
		free(key->name);
	free(keys);
}

bool keyring_find(const struct keyring *keyring, const char *name, struct key *key)
{
	struct key *keys = keyring_list(keyring);
	bool found = false;

	*key = (struct key){};
	for (const struct key *each = keys; each->name && !found; each++) {
		if (strcmp(each->name, name))
			continue;
		*key = (struct key){ each->serial, each->owner,
				     .in_other_netns = each->in_other_netns };
		found = !each->in_other_netns;
	}
	keys_free(keys);
	return found;
}

/*
 * Resets the permissions, since another program may have made the key with wider ones.
 * keyctl_update() is limited to one page, so this updates with add_key(), in the thread keyring,
 * where nobody can substitute another key.
 */
long keyring_renew(const struct keyring *keyring, key_serial_t serial, const char *name,
		   const void *payload, size_t len)
{
	key_serial_t updated;

	if (keyctl_setperm(serial, keyring->permissions) ||
	    keyctl_link(serial, KEY_SPEC_THREAD_KEYRING))
		return -1;
	updated = add_key(DTLS_KEY_TYPE, name, payload, len, KEY_SPEC_THREAD_KEYRING);
	if (updated >= 0 && updated != serial)
		errno = EKEYREVOKED;
	return updated == serial ? 0 : -1;
}

/* A new key grants its possessors all rights, so it is created in the private thread keyring. */
key_serial_t keyring_add(const struct keyring *keyring, const char *name, const void *payload,
			 size_t len)
{
	key_serial_t serial = add_key(DTLS_KEY_TYPE, name, payload, len, KEY_SPEC_THREAD_KEYRING);

	if (serial < 0 || keyctl_setperm(serial, keyring->permissions) ||
	    keyctl_link(serial, keyring->serial))
		return -1;
	return serial;
}
