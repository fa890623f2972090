// SPDX-License-Identifier: MIT
#include "config/ticket_file.h"
#include "util/hex.h"

#define VERSION_WORD "version"

static int parse_version(const struct kdtls_file *file, const char *line, struct kdtls_error *err)
{
	if (strncasecmp(line, VERSION_WORD, strlen(VERSION_WORD)))
		return kdtls_file_fail(file, err,
				       "does not start with 'version 1'; see kdtls-ticket-keys(5)");
	line += strlen(VERSION_WORD);
	line += strspn(line, KDTLS_BLANKS "=");
	if (*line != '1' || line[1 + strspn(line + 1, KDTLS_BLANKS)])
		return kdtls_file_fail(
			file, err, "names a version other than 1; correct it, or upgrade libkdtls");
	return 0;
}

static int parse_key(struct kdtls_given_keys *given, const struct kdtls_file *file,
		     const char *line, size_t number, struct kdtls_error *err)
{
	size_t len = sizeof(*given->keys);
	const char *problem;

	if (given->count == ARRAY_SIZE(given->keys))
		return kdtls_file_fail(file, err, "has more than %u keys; remove the oldest",
				       given->count);
	problem = kdtls_hex_decode(line, KDTLS_BLANKS ":", given->keys[given->count++], &len);
	if (problem || len != sizeof(*given->keys))
		return kdtls_file_fail(
			file, err,
			"has a key that %s on line %zu; make one with openssl rand -hex 32",
			problem ?: "is too short", number);
	return 0;
}

static int parse(struct kdtls_given_keys *given, struct kdtls_file *file, struct kdtls_error *err)
{
	struct kdtls_line line = {};
	bool has_version = false;

	if (strlen(file->text.data) != file->text.len)
		return kdtls_file_fail(file, err, "is not text; see kdtls-ticket-keys(5)");
	while (kdtls_line_next(&line, file->text.data, file->text.len)) {
		char *text = file->text.data + line.start;

		text[strcspn(text, "#\r\n")] = '\0';
		text += strspn(text, KDTLS_BLANKS);
		if (!*text)
			continue;
		if (has_version ? parse_key(given, file, text, line.number, err) :
				  parse_version(file, text, err))
			return -1;
		has_version = true;
	}
	if (!given->count)
		return kdtls_file_fail(file, err, "holds no key; see kdtls-ticket-keys(5)");
	return 0;
}

static void wipe(struct kdtls_given_keys *given)
{
	explicit_bzero(given, sizeof(*given));
}

int kdtls_config_set_ticket_keys(struct kdtls_config *config, const char *path,
				 struct kdtls_error *err)
{
	struct kdtls_file file __cleanup(kdtls_file_release) = {};
	struct kdtls_given_keys given __cleanup(wipe) = {};

	if (kdtls_config_check_mutable(config, err) ||
	    kdtls_file_read(&file, path, "ticket key", err) || parse(&given, &file, err))
		return -1;
	config->given_keys = given;
	return 0;
}

int kdtls_config_share_ticket_keys(struct kdtls_config *config, const struct kdtls_config *source,
				   const char *tenant, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_given_keys given __cleanup(wipe) = {};

	if (kdtls_config_check_mutable(config, err))
		return -1;
	if (!source || !source->given_keys.count || !tenant)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"sharing ticket keys needs a configuration that has some, and a tenant's name");
	for (; given.count < source->given_keys.count; given.count++) {
		u8 *key = given.keys[given.count];

		memcpy(key, source->given_keys.keys[given.count], sizeof(*given.keys));
		if (kdtls_digest_add(key, "tenant", tenant, strlen(tenant), err))
			return -1;
	}
	config->given_keys = given;
	return 0;
}

/* A certificate's own digest leaves out the purposes for which it is trusted. */
static bool add_trust_settings(u8 *scope, X509_STORE *cas)
{
	struct stack_st_X509 *certs = X509_STORE_get1_all_certs(cas);
	bool added = certs;

	for (int i = 0; added && i < sk_X509_num(certs); i++) {
		u8 *der = NULL;
		int len;

		if (!X509_trusted(sk_X509_value(certs, i)))
			continue;
		len = i2d_X509_AUX(sk_X509_value(certs, i), &der);
		added = len > 0 && !kdtls_digest_add(scope, "trust", der, len, NULL);
		OPENSSL_free(der);
	}
	kdtls_certs_free(certs);
	return added;
}

/*
 * The policy digest cannot cover these: a client's stored tickets hold it too, and a client checks
 * its server again where a server cannot.
 */
int kdtls_ticket_file_set_scope(struct kdtls_config *config, struct kdtls_error *err)
{
	u8 *scope = config->given_keys.scope, digest[KDTLS_DIGEST_LEN];
	const u8 has_lookup = !!config->psk_lookup;
	const char *groups = config->group_names ?: "";

	if (!config->tickets)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"ticket keys have no effect if there are no tickets; remove one of the two settings");
	memset(scope, 0, KDTLS_DIGEST_LEN);
	for (int i = 0; i < sk_X509_CRL_num(config->crls); i++) {
		if (!X509_CRL_digest(sk_X509_CRL_value(config->crls, i), EVP_sha256(), digest,
				     NULL) ||
		    kdtls_digest_add(scope, "crl", digest, sizeof(digest), NULL))
			return kdtls_error_nomem(err);
	}
	if (config->cas && !add_trust_settings(scope, config->cas))
		return kdtls_error_nomem(err);
	return kdtls_digest_add(scope, "lookup", &has_lookup, sizeof(has_lookup), err) ?:
		       kdtls_digest_add(scope, "groups", groups, strlen(groups), err);
}
