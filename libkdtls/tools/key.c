// SPDX-License-Identifier: MIT
/* kdtls key: the identities and trust that sockets name, and that only the agent reads. */
#include "json.h"
#include "keyring.h"
#include "owners.h"

/* The key type is the module's, and making a socket loads that or tells why not. */
static void load_module(void)
{
	struct kdtls_error error;
	int fd = kdtls_socket(AF_INET, &error);

	if (fd < 0)
		fail(&error);
	close(fd);
}

static _Noreturn void fail_to_add(const struct keyring *keyring, const char *name, size_t len)
{
	if (errno == EKEYREJECTED)
		errx(EXIT_FAILURE, "the key '%s' is of another kind, and %s; %s", name,
		     "pre-shared keys, a certificate and CAs cannot replace each other",
		     "choose another name, or revoke it and restart the programs that use it");
	if (errno == ENODATA)
		errx(EXIT_FAILURE, "the key '%s' has CRLs, and a renewal cannot drop them; %s",
		     name, "give the current CRLs with --ca");
	if (errno == EDQUOT)
		errx(EXIT_FAILURE, "a key of %zu bytes is over the user's quota; %s", len,
		     "revoke others, raise kernel.keys.maxbytes or maxkeys, or have root use --user");
	err(EXIT_FAILURE, "cannot put the key in %s", keyring->title);
}

/*
 * Only a key of the caller's own is renewed. One that a worker has made under that name
 * is displaced, since its owner could pass it on.
 */
static void add(const struct options *options, const struct keyring *keyring)
{
	static char payload[DTLS_MAX_KEY_PAYLOAD];
	const char *name = options->key.name;
	struct kdtls_error error;
	struct key key;
	bool exists, renews;
	long result;
	int len;

	len = kdtls_config_key_payload(options->config, options->key.use, payload, sizeof(payload),
				       &error);
	if (len < 0)
		fail(&error);
	kdtls_config_free(options->config);
	load_module();
	exists = keyring_find(keyring, name, &key);
	renews = exists && key.owner == geteuid();
	if (exists && !renews && geteuid())
		errx(EXIT_FAILURE, "the key '%s' belongs to user %u; choose another name", name,
		     key.owner);
	result = renews ? keyring_renew(keyring, key.serial, name, payload, len) :
			  keyring_add(keyring, name, payload, len);
	explicit_bzero(payload, len);
	if (result < 0)
		fail_to_add(keyring, name, len);
	warnx("%s '%s' in %s", renews ? "renewed" : "added", name, keyring->title);
}

static void revoke_key(const char *name, const struct keyring *keyring)
{
	struct key key;

	if (!keyring_find(keyring, name, &key)) {
		if (key.is_foreign)
			errx(EXIT_FAILURE,
			     "the key '%s' was added in another network namespace; revoke it there",
			     name);
		errx(EXIT_FAILURE, "%s has no key '%s'; see kdtls key list", keyring->title, name);
	}
	if (keyctl_revoke(key.serial))
		err(EXIT_FAILURE, "cannot revoke '%s', which belongs to user %u", name, key.owner);
	warnx("revoked '%s' in %s", name, keyring->title);
}

static void print_json(const struct key *keys)
{
	json_array(NULL);
	for (const struct key *key = keys; key->name; key++) {
		if (key->is_foreign)
			continue;
		json_object(NULL);
		json_string("name", key->name);
		json_integer("serial", key->serial);
		json_integer("uid", key->owner);
		json_string("user", user_name(key->owner));
		json_end();
	}
	json_end();
}

static void print_text(const struct key *keys)
{
	printf("%-10s %-16s %s\n", "SERIAL", "OWNER", "NAME");
	for (const struct key *key = keys; key->name; key++) {
		const char *user = user_name(key->owner);

		if (key->is_foreign)
			continue;
		printf("%-10d ", key->serial);
		if (user)
			printf("%-16s ", escaped(user, "\\ "));
		else
			printf("%-16u ", key->owner);
		puts(escaped(key->name, "\\"));
	}
}

static void list(const struct keyring *keyring, bool json)
{
	struct key *keys = keyring_list(keyring);
	unsigned int foreign = 0;

	for (const struct key *key = keys; key->name; key++)
		foreign += key->is_foreign;
	if (foreign)
		warnx("keys of other network namespaces serve only there, and are left out: %u",
		      foreign);
	if (json)
		print_json(keys);
	else
		print_text(keys);
	keys_free(keys);
}

int run_key(const struct options *options)
{
	struct keyring keyring;

	keyring_open(&keyring, options->key.keyring, options->key.user);
	if (options->key.action == KEY_ADD)
		add(options, &keyring);
	else if (options->key.action == KEY_REVOKE)
		revoke_key(options->key.name, &keyring);
	else
		list(&keyring, options->json);
	return EXIT_SUCCESS;
}
