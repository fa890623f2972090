// SPDX-License-Identifier: MIT
#include <string.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/config.h"
#include "common/fail.h"
#include "keys/options.h"

#define MAX_KEY_NAME 255

/* Returns the socket option that the key is for. */
static int key_use(const struct arguments *args)
{
	size_t keypairs = option_count(args, OPT_CERT) ?: option_count(args, OPT_KEY);
	bool cas = option_count(args, OPT_CA), pins = option_count(args, OPT_FINGERPRINT);

	if (option_count(args, OPT_CRL) && !cas)
		usage_error("--crl needs the --ca that it belongs to");
	if (option_count(args, OPT_EXTERNAL_KEY) &&
	    (!option_count(args, OPT_CERT) || option_count(args, OPT_KEY)))
		usage_error("--external-key needs a --cert, and stands in for its --key");
	if (keypairs + has_psks(args) + cas + pins != 1)
		usage_error(
			"a key holds one --cert or --key, or --psk and --psk-file, or --ca, or --fingerprint; add a key for each");
	return cas || pins ? DTLS_TRUST : DTLS_IDENTITY;
}

void key_options_parse(struct key_options *key, const struct arguments *args)
{
	static const char *const actions[] = {
		[KEY_ADD] = "add", [KEY_LIST] = "list", [KEY_REVOKE] = "revoke"
	};
	const char *const *operands = args->operands;
	int count = args->operand_count;

	*key = (struct key_options){ .name = operands[1], .json = option_count(args, OPT_JSON) };
	while (count && key->action < KEY_REVOKE && strcmp(operands[0], actions[key->action]))
		key->action++;
	if (count != (key->action == KEY_LIST ? 1 : 2) || strcmp(operands[0], actions[key->action]))
		usage_error("key takes add NAME, list, or revoke NAME");
	if (key->name && (!*key->name || strlen(key->name) > MAX_KEY_NAME))
		usage_error("a key's name has 1 to %d bytes", MAX_KEY_NAME);
	for (const struct argument *option = args->options; option->id != OPT_COUNT; option++) {
		if (option->id == OPT_KEYRING)
			key->keyring = option->value;
		else if (option->id == OPT_USER)
			key->user = option->value;
		else if (key->action != (option->id == OPT_JSON ? KEY_LIST : KEY_ADD))
			usage_error("key %s has no option %s", operands[0], option->name);
	}
	if (key->keyring && key->user)
		usage_error("--user names a keyring too; leave out --keyring");
	if (key->action != KEY_ADD)
		return;
	key->use = key_use(args);
	key->config = make_config(false, args);
}
