// SPDX-License-Identifier: MIT
#include <openssl/x509v3.h>

#include "config/keypair.h"

#define MIN_SECURITY_BITS 112

static void release_keypair(struct kdtls_keypair *keypair)
{
	X509_free(keypair->leaf);
	kdtls_certs_free(keypair->chain);
	EVP_PKEY_free(keypair->key);
}

void kdtls_keypairs_free(struct kdtls_config *config)
{
	for (size_t i = 0; i < config->keypair_count; i++)
		release_keypair(&config->keypairs[i]);
	free(config->keypairs);
}

static bool contains(const struct kdtls_keypair *keypair, const X509 *cert)
{
	for (int i = 0; i < sk_X509_num(keypair->chain); i++) {
		if (!X509_cmp(sk_X509_value(keypair->chain, i), cert))
			return true;
	}
	return !X509_cmp(keypair->leaf, cert);
}

/* Files hold chains in either order, so the private key identifies the leaf. */
static int select_leaf(struct kdtls_keypair *keypair, const struct kdtls_objects *chain,
		       const struct kdtls_object *key, struct kdtls_error *err)
{
	const struct kdtls_object *object;

	for (object = chain->first; object; object = object->next) {
		if (!object->cert || X509_check_private_key(object->cert, key->key) != 1)
			continue;
		keypair->leaf = X509_up_ref(object->cert) ? object->cert : NULL;
		keypair->key = EVP_PKEY_up_ref(key->key) ? key->key : NULL;
		return keypair->leaf && keypair->key ? 0 : kdtls_error_nomem(err);
	}
	return kdtls_file_fail(
		key->file, err,
		"has a key that does not match the certificate in %s; name the key that it was issued for",
		chain->file->path);
}

/* Every other certificate must be a CA. Duplicates are sent only once. */
static int build_chain(struct kdtls_keypair *keypair, const struct kdtls_objects *chain,
		       struct kdtls_error *err)
{
	const struct kdtls_object *object;

	keypair->chain = sk_X509_new_null();
	if (!keypair->chain)
		return kdtls_error_nomem(err);
	for (object = chain->first; object; object = object->next) {
		if (!object->cert || contains(keypair, object->cert))
			continue;
		if (!X509_check_ca(object->cert) ||
		    X509_check_private_key(object->cert, keypair->key) == 1)
			return kdtls_object_fail(object, "a second certificate that is no issuer",
						 "remove it, or give it a file of its own", err);
		if (!X509_add_cert(keypair->chain, object->cert, X509_ADD_FLAG_UP_REF))
			return kdtls_error_nomem(err);
	}
	return 0;
}

/* Either file may repeat what the other has, but may hold nothing else. */
static int check_all_used(const struct kdtls_keypair *keypair, const struct kdtls_objects *objects,
			  struct kdtls_error *err)
{
	const struct kdtls_object *object;

	for (object = objects->first; object; object = object->next) {
		if (object->crl || (object->cert && !contains(keypair, object->cert)))
			return kdtls_object_fail_misplaced(object, err);
		if (object->kind == KDTLS_OBJECT_KEY && EVP_PKEY_eq(object->key, keypair->key) != 1)
			return kdtls_object_fail(object, "a private key other than the key file's",
						 "keep only one", err);
		if (object->kind == KDTLS_OBJECT_CURVE &&
		    EVP_PKEY_parameters_eq(object->key, keypair->key) != 1)
			return kdtls_object_fail(object, "EC parameters that are not the key's",
						 "remove them", err);
	}
	return 0;
}

static int build_keypair(struct kdtls_keypair *keypair, const struct kdtls_objects *chain,
			 const struct kdtls_objects *keys, struct kdtls_error *err)
{
	const struct kdtls_object *key;

	if (!kdtls_objects_require(chain, KDTLS_OBJECT_CERTIFICATE, err))
		return -1;
	key = kdtls_objects_require(keys, KDTLS_OBJECT_KEY, err);
	if (!key || select_leaf(keypair, chain, key, err) || build_chain(keypair, chain, err))
		return -1;
	if (EVP_PKEY_get_security_bits(keypair->key) < MIN_SECURITY_BITS)
		return kdtls_file_fail(
			key->file, err,
			"has a weak key of %d bits; use P-256, or RSA with 2,048 bits or more",
			EVP_PKEY_get_bits(keypair->key));
	return check_all_used(keypair, chain, err) ?: check_all_used(keypair, keys, err);
}

static int parse(struct kdtls_keypair *keypair, const struct kdtls_file *chain_file,
		 const struct kdtls_file *key_file, struct kdtls_error *err)
{
	struct kdtls_objects chain __cleanup(kdtls_objects_release) = {};
	struct kdtls_objects keys __cleanup(kdtls_objects_release) = {};

	if (kdtls_objects_parse(&chain, chain_file, err))
		return -1;
	if (key_file == chain_file)
		return build_keypair(keypair, &chain, &chain, err);
	if (kdtls_objects_parse(&keys, key_file, err))
		return -1;
	return build_keypair(keypair, &chain, &keys, err);
}

static int load(struct kdtls_keypair *keypair, const char *chain_path, const char *key_path,
		struct kdtls_error *err)
{
	struct kdtls_file chain __cleanup(kdtls_file_release) = {};
	struct kdtls_file key __cleanup(kdtls_file_release) = {};

	if (kdtls_file_read(&chain, chain_path, "certificate", err))
		return -1;
	/* A pipe can be read only once. */
	if (!key_path || !strcmp(key_path, chain_path))
		return parse(keypair, &chain, &chain, err);
	return kdtls_file_read(&key, key_path, "key", err) ?: parse(keypair, &chain, &key, err);
}

static int append(struct kdtls_config *config, const struct kdtls_keypair *keypair,
		  struct kdtls_error *err)
{
	struct kdtls_keypair *all;
	u8 digest[KDTLS_DIGEST_LEN];

	all = reallocarray(config->keypairs, config->keypair_count + 1, sizeof(*all));
	if (all)
		config->keypairs = all;
	if (!all || !X509_digest(keypair->leaf, EVP_sha256(), digest, NULL))
		return kdtls_error_nomem(err);
	if (kdtls_digest_add(config->policy_digest, "self", digest, sizeof(digest), err))
		return -1;
	all[config->keypair_count++] = *keypair;
	return 0;
}

int kdtls_config_add_certificate(struct kdtls_config *config, const char *chain_file,
				 const char *key_file, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_keypair keypair = {};

	if (kdtls_config_check_mutable(config, err))
		return -1;
	if (load(&keypair, chain_file, key_file, err) || append(config, &keypair, err)) {
		release_keypair(&keypair);
		return -1;
	}
	return 0;
}

int kdtls_config_add_certificate_data(struct kdtls_config *config, const char *name,
				      const void *data, size_t len, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_file both __cleanup(kdtls_file_release) = {};
	struct kdtls_keypair keypair = {};

	if (kdtls_config_check_mutable(config, err) ||
	    kdtls_file_copy(&both, name, "certificate", data, len, err))
		return -1;
	if (parse(&keypair, &both, &both, err) || append(config, &keypair, err)) {
		release_keypair(&keypair);
		return -1;
	}
	return 0;
}
