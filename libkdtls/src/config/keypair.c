// SPDX-License-Identifier: MIT
#include <openssl/x509v3.h>

#include "config/keypair.h"
#include "util/version.h"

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

const struct kdtls_keypair *kdtls_keypairs_first(const struct kdtls_config *config, bool is_raw)
{
	for (size_t i = 0; i < config->keypair_count; i++) {
		if (!config->keypairs[i].leaf == is_raw)
			return &config->keypairs[i];
	}
	return NULL;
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
		if (object->cert && !keypair->leaf)
			return kdtls_object_fail(
				object, "a certificate",
				"name the file as the certificate file, or remove that to use a raw public key",
				err);
		if (object->crl || (object->cert && !contains(keypair, object->cert)))
			return kdtls_object_fail_misplaced(object, err);
		if (object->kind == KDTLS_OBJECT_KEY && EVP_PKEY_eq(object->key, keypair->key) != 1)
			return kdtls_object_fail(object, "a private key other than the key file's",
						 "keep only one", err);
		if (object->kind == KDTLS_OBJECT_PUBLIC_KEY &&
		    EVP_PKEY_eq(object->key, keypair->key) != 1)
			return kdtls_object_fail(object, "the public half of another key",
						 "remove it", err);
		if (object->kind == KDTLS_OBJECT_CURVE &&
		    EVP_PKEY_parameters_eq(object->key, keypair->key) != 1)
			return kdtls_object_fail(object, "EC parameters that are not the key's",
						 "remove them", err);
	}
	return 0;
}

static int check_strength(const struct kdtls_object *key, struct kdtls_error *err)
{
	if (EVP_PKEY_get_security_bits(key->key) >= MIN_SECURITY_BITS)
		return 0;
	return kdtls_file_fail(
		key->file, err,
		"has a weak key of %d bits; use P-256, or RSA with 2,048 bits or more",
		EVP_PKEY_get_bits(key->key));
}

/* @key is one of @keys, or stands for the public key of one. */
static int build_certified(struct kdtls_keypair *keypair, const struct kdtls_objects *chain,
			   const struct kdtls_objects *keys, const struct kdtls_object *key,
			   struct kdtls_error *err)
{
	if (select_leaf(keypair, chain, key, err) || build_chain(keypair, chain, err) ||
	    check_strength(key, err))
		return -1;
	return check_all_used(keypair, chain, err) ?: check_all_used(keypair, keys, err);
}

static int build_raw(struct kdtls_keypair *keypair, const struct kdtls_objects *keys,
		     const struct kdtls_object *key, struct kdtls_error *err)
{
	if (check_strength(key, err))
		return -1;
	if (!EVP_PKEY_can_sign(key->key))
		return kdtls_file_fail(key->file, err,
				       "has a key that cannot sign; use P-256, Ed25519 or RSA");
	if (!EVP_PKEY_up_ref(key->key))
		return kdtls_error_nomem(err);
	keypair->key = key->key;
	if (check_all_used(keypair, keys, err))
		return -1;
	if (KDTLS_HAVE_RAW_KEYS)
		return 0;
	return kdtls_error_set(
		err, KDTLS_ERROR_USAGE, EOPNOTSUPP,
		"raw public keys need OpenSSL 3.2, and this libkdtls was built with %s; give the key a certificate",
		OPENSSL_VERSION_STR);
}

bool kdtls_key_fingerprint(const X509 *cert, const EVP_PKEY *raw_key, u8 digest[KDTLS_DIGEST_LEN])
{
	u8 *der = NULL;
	int len = cert ? i2d_X509(cert, &der) : i2d_PUBKEY(raw_key, &der);
	bool done = len > 0 && EVP_Digest(der, len, digest, NULL, EVP_sha256(), NULL);

	OPENSSL_free(der);
	return done;
}

/* On success, takes over what @keypair holds. */
static int append(struct kdtls_config *config, struct kdtls_keypair *keypair,
		  struct kdtls_error *err)
{
	struct kdtls_keypair *all;
	u8 digest[KDTLS_DIGEST_LEN];

	all = reallocarray(config->keypairs, config->keypair_count + 1, sizeof(*all));
	if (all)
		config->keypairs = all;
	if (!all || !kdtls_key_fingerprint(keypair->leaf, keypair->key, digest))
		return kdtls_error_nomem(err);
	if (kdtls_digest_add(config->policy_digest, "self", digest, sizeof(digest), err))
		return -1;
	all[config->keypair_count++] = *keypair;
	*keypair = (struct kdtls_keypair){};
	return 0;
}

/* The two files may be the same. Without @chain_file, the key is a raw one. */
static int add(struct kdtls_config *config, struct kdtls_file *chain_file,
	       struct kdtls_file *key_file, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_objects chain __cleanup(kdtls_objects_release) = {};
	struct kdtls_objects keys __cleanup(kdtls_objects_release) = {};
	struct kdtls_keypair keypair __cleanup(release_keypair) = {};
	bool is_separate = chain_file && chain_file != key_file;
	const struct kdtls_objects *certs = is_separate ? &chain : &keys;
	const struct kdtls_object *key;

	key_file->password = config->password;
	if (is_separate)
		chain_file->password = config->password;
	if ((is_separate && kdtls_objects_parse(&chain, chain_file, err)) ||
	    kdtls_objects_parse(&keys, key_file, err))
		return -1;
	if (chain_file && !kdtls_objects_require(certs, KDTLS_OBJECT_CERTIFICATE, err))
		return -1;
	key = kdtls_objects_require(&keys, KDTLS_OBJECT_KEY, err);
	if (!key || (chain_file ? build_certified(&keypair, certs, &keys, key, err) :
				  build_raw(&keypair, &keys, key, err)))
		return -1;
	return append(config, &keypair, err);
}

static bool issued_another(const struct kdtls_objects *chain, X509 *cert)
{
	for (const struct kdtls_object *object = chain->first; object; object = object->next) {
		if (object->cert && X509_cmp(object->cert, cert) &&
		    X509_check_issued(cert, object->cert) == X509_V_OK)
			return true;
	}
	return false;
}

/* Without a private key, the leaf is a certificate that is no CA, or else issued no other. */
static const struct kdtls_object *find_public(const struct kdtls_objects *objects,
					      struct kdtls_error *err)
{
	const struct kdtls_object *object, *found = NULL;

	for (object = objects->first; object; object = object->next) {
		if (object->cert && !X509_check_ca(object->cert))
			return object;
		if (object->cert && !found && !issued_another(objects, object->cert))
			found = object;
	}
	found = found ?: kdtls_objects_find(objects, KDTLS_OBJECT_CERTIFICATE);
	found = found ?: kdtls_objects_find(objects, KDTLS_OBJECT_PUBLIC_KEY);
	if (!found)
		kdtls_file_fail(
			objects->file, err,
			"holds no certificate or public key in PEM or DER; name one that does");
	return found;
}

static int build_public(struct kdtls_keypair *keypair, const struct kdtls_objects *objects,
			struct kdtls_error *err)
{
	const struct kdtls_object *found = kdtls_objects_find(objects, KDTLS_OBJECT_KEY);
	struct kdtls_object key;

	if (found)
		return kdtls_object_fail(found, "a private key",
					 "the signing hook stands in for that, so remove it", err);
	found = find_public(objects, err);
	if (!found)
		return -1;
	if (!found->cert)
		return build_raw(keypair, objects, found, err);
	key = (struct kdtls_object){ .file = found->file, .key = X509_get0_pubkey(found->cert) };
	if (!key.key)
		return kdtls_object_fail(found, "a certificate whose key cannot be read",
					 "have it issued anew", err);
	return build_certified(keypair, objects, objects, &key, err);
}

int kdtls_keypair_add_public(struct kdtls_config *config, struct kdtls_file *file,
			     kdtls_wrap_key_fn *wrap, void *arg, struct kdtls_error *err)
{
	struct kdtls_objects objects __cleanup(kdtls_objects_release) = {};
	struct kdtls_keypair keypair __cleanup(release_keypair) = {};
	EVP_PKEY *key;

	file->password = config->password;
	if (kdtls_objects_parse(&objects, file, err) || build_public(&keypair, &objects, err))
		return -1;
	key = wrap(arg, keypair.key, file, err);
	EVP_PKEY_free(keypair.key);
	keypair.key = key;
	return key ? append(config, &keypair, err) : -1;
}

int kdtls_config_add_certificate(struct kdtls_config *config, const char *chain_file,
				 const char *key_file, struct kdtls_error *err)
{
	struct kdtls_file chain __cleanup(kdtls_file_release) = {};
	struct kdtls_file key __cleanup(kdtls_file_release) = {};

	if (kdtls_config_check_mutable(config, err) ||
	    kdtls_file_read(&chain, chain_file, "certificate", err))
		return -1;
	/* A pipe can be read only once. */
	if (!key_file || !strcmp(key_file, chain_file))
		return add(config, &chain, &chain, err);
	return kdtls_file_read(&key, key_file, "key", err) ?: add(config, &chain, &key, err);
}

int kdtls_config_add_certificate_data(struct kdtls_config *config, const char *name,
				      const void *data, size_t len, struct kdtls_error *err)
{
	struct kdtls_file both __cleanup(kdtls_file_release) = {};

	if (kdtls_config_check_mutable(config, err) ||
	    kdtls_file_copy(&both, name, "certificate", data, len, err))
		return -1;
	return add(config, &both, &both, err);
}

int kdtls_config_add_raw_key(struct kdtls_config *config, const char *key_file,
			     struct kdtls_error *err)
{
	struct kdtls_file key __cleanup(kdtls_file_release) = {};

	if (kdtls_config_check_mutable(config, err) || kdtls_file_read(&key, key_file, "key", err))
		return -1;
	return add(config, NULL, &key, err);
}

int kdtls_config_add_raw_key_data(struct kdtls_config *config, const char *name, const void *data,
				  size_t len, struct kdtls_error *err)
{
	struct kdtls_file key __cleanup(kdtls_file_release) = {};

	if (kdtls_config_check_mutable(config, err) ||
	    kdtls_file_copy(&key, name, "key", data, len, err))
		return -1;
	return add(config, NULL, &key, err);
}
