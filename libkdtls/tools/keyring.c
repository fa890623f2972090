// SPDX-License-Identifier: MIT
#include <pwd.h>

#include "keyring.h"

#define OWNER_MAY (KEY_USR_ALL & ~KEY_USR_READ)

/* Returns -1 unless all of @text is a decimal number up to @max. */
static long long parse_id(const char *text, long long max)
{
	long long id = strtoll(text, NULL, 10);

	return *text && !text[strspn(text, "0123456789")] && id <= max ? id : -1;
}

static uid_t parse_user(const char *text)
{
	const struct passwd *entry = getpwnam(text);
	long long uid = entry ? (long long)entry->pw_uid : parse_id(text, (uid_t)-1 - 1);

	if (uid < 0)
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
 * A key's permissions may be for those who possess it, and a service does not possess
 * its user's keyring by number. So the keyring is linked to the thread's, if it may be.
 */
static key_serial_t possess(key_serial_t id)
{
	key_serial_t serial = keyctl_get_keyring_ID(id, false);

	if (serial >= 0)
		keyctl_link(id, KEY_SPEC_THREAD_KEYRING);
	return serial;
}

/* The real user ID alone says whose keyring is the user keyring. */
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
	key_serial_t id = name ? parse_keyring(name) : KEY_SPEC_USER_KEYRING;
	uid_t uid = user ? parse_user(user) : getuid();
	bool is_own = id == KEY_SPEC_USER_KEYRING && uid == getuid();

	if (keyctl_get_keyring_ID(KEY_SPEC_THREAD_KEYRING, true) < 0)
		err(EXIT_FAILURE, "cannot use the kernel's keyrings, which a container may forbid");
	if (id == KEY_SPEC_USER_KEYRING)
		snprintf(keyring->title, sizeof(keyring->title), "the keyring of user %u", uid);
	else
		snprintf(keyring->title, sizeof(keyring->title), "keyring %s", name);
	keyring->serial = uid == getuid() ? possess(id) : possess_as(uid);
	if (keyring->serial < 0)
		err(EXIT_FAILURE, "cannot open %s", keyring->title);
	/*
	 * A process that changes its user keeps its session keyring, and with that it
	 * possesses the old user's keys. So a user's own keys serve their owner alone.
	 */
	keyring->permissions = OWNER_MAY | (is_own ? 0 : KEY_POS_VIEW | KEY_POS_SEARCH);
}

/* A description is TYPE;UID;GID;PERMISSIONS;NAME. Fails for a key that is revoked or hidden. */
static bool describe(key_serial_t serial, const char *type, struct key *key)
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
static bool is_foreign(const struct keyring *keyring, const struct key *key)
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
	struct key itself, *keys;
	size_t count = 0, total;
	void *serials;
	int len;

	/* Any other key would be read as if it were a list. */
	if (!describe(keyring->serial, "keyring", &itself))
		errx(EXIT_FAILURE, "%d is no keyring that you may see; try keyctl show",
		     keyring->serial);
	free(itself.name);
	len = keyctl_read_alloc(keyring->serial, &serials);
	if (len < 0)
		err(EXIT_FAILURE, "cannot list %s", keyring->title);
	total = len / sizeof(key_serial_t);
	keys = calloc(total + 1, sizeof(*keys));
	if (!keys)
		err(EXIT_FAILURE, NULL);
	for (size_t i = 0; i < total; i++)
		count += describe(((key_serial_t *)serials)[i], DTLS_KEY_TYPE, &keys[count]);
	free(serials);
	for (size_t i = 0; i < count; i++)
		keys[i].is_foreign = is_foreign(keyring, &keys[i]);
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
		*key = (struct key){ each->serial, each->owner, .is_foreign = each->is_foreign };
		found = !each->is_foreign;
	}
	keys_free(keys);
	return found;
}

/*
 * Another program may have made the key, with wider permissions. keyctl_update() takes
 * only a page, so add_key() updates it, where nobody can put another key in its place.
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

/* A new key gives its possessors every right, so it starts where nobody else has it. */
key_serial_t keyring_add(const struct keyring *keyring, const char *name, const void *payload,
			 size_t len)
{
	key_serial_t serial = add_key(DTLS_KEY_TYPE, name, payload, len, KEY_SPEC_THREAD_KEYRING);

	if (serial < 0 || keyctl_setperm(serial, keyring->permissions) ||
	    keyctl_link(serial, keyring->serial))
		return -1;
	return serial;
}
