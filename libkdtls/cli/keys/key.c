// SPDX-License-Identifier: MIT
/* kdtls key: manages the credentials and CAs that sockets name, and that only kdtlsd reads. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/escape.h"
#include "common/fail.h"
#include "common/json.h"
#include "common/users.h"
#include "keys/keyring.h"
#include "keys/keys.h"
#include "keys/options.h"

/* The module registers the key type. Creating a socket loads it, or says why that fails. */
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
		errx(EXIT_FAILURE,
		     "the key '%s' is of another kind, and pre-shared keys, a certificate, CAs and fingerprints cannot replace each other; choose another name, or revoke it and restart the programs that use it",
		     name);
	if (errno == ENODATA)
		errx(EXIT_FAILURE,
		     "the key '%s' has CRLs, and a renewal cannot drop them; give the current CRLs with --crl",
		     name);
	if (errno == EDQUOT)
		errx(EXIT_FAILURE,
		     "a key of %zu bytes is over the user's quota; revoke others, raise kernel.keys.maxbytes or maxkeys, or have root use --user",
		     len);
	err(EXIT_FAILURE, "cannot put the key in %s", keyring->label);
}

/*
 * Renews only a key that the caller owns. If an unprivileged worker has made a key of that name,
 * root displaces it instead, since the worker could pass the renewed key on.
 */
static void add_or_renew_key(const struct key_options *options, const struct keyring *keyring)
{
	static char payload[DTLS_MAX_KEY_PAYLOAD];
	const char *name = options->name;
	struct kdtls_error error;
	struct key key;
	bool exists, renews;
	long result;
	int len;

	len = kdtls_config_key_payload(options->config, options->use, payload, sizeof(payload),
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
	if (renews)
		warnx("renewed '%s' in %s", name, keyring->label);
	else
		warnx("added '%s' in %s", name, keyring->label);
}

static void revoke_key(const char *name, const struct keyring *keyring)
{
	struct key key;

	if (!keyring_find(keyring, name, &key)) {
		if (key.in_other_netns)
			errx(EXIT_FAILURE,
			     "the key '%s' was added in another network namespace; revoke it there",
			     name);
		errx(EXIT_FAILURE, "%s has no key '%s'; see kdtls key list", keyring->label, name);
	}
	if (keyctl_revoke(key.serial))
		err(EXIT_FAILURE, "cannot revoke '%s', which belongs to user %u", name, key.owner);
	warnx("revoked '%s' in %s", name, keyring->label);
}

static void print_json(const struct key *keys)
{
	json_array(NULL);
	for (const struct key *key = keys; key->name; key++) {
		if (key->in_other_netns)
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

		if (key->in_other_netns)
			continue;
		printf("%-10d ", key->serial);
		if (user)
			printf("%-16s ", escaped(user, "\\ "));
		else
			printf("%-16u ", key->owner);
		puts(escaped(key->name, "\\"));
	}
}

static void list_keys(const struct keyring *keyring, bool json)
{
	struct key *keys = keyring_list(keyring);
	unsigned int omitted = 0;

	for (const struct key *key = keys; key->name; key++)
		omitted += key->in_other_netns;
	if (omitted)
		warnx("keys of other network namespaces serve only there, and are left out: %u",
		      omitted);
	if (json)
		print_json(keys);
	else
		print_text(keys);
	keys_free(keys);
}

int run_key(const struct arguments *args)
{
	struct key_options options;
	struct keyring keyring;

	key_options_parse(&options, args);
	keyring_open(&keyring, options.keyring, options.user);
	if (options.action == KEY_ADD)
		add_or_renew_key(&options, &keyring);
	else if (options.action == KEY_REVOKE)
		revoke_key(options.name, &keyring);
	else
		list_keys(&keyring, options.json);
	return EXIT_SUCCESS;
}
