// SPDX-License-Identifier: MIT
/* This end's certificates, and the choice among them. */
#include <openssl/x509v3.h>

#include "config.h"

#define MIN_SECURITY_BITS 112

static void release(struct kdtls_credential *credential)
{
	X509_free(credential->leaf);
	kdtls_certs_free(credential->chain);
	EVP_PKEY_free(credential->key);
}

void kdtls_credentials_free(struct kdtls_config *config)
{
	for (size_t i = 0; i < config->credential_count; i++)
		release(&config->credentials[i]);
	free(config->credentials);
}

static bool holds(const struct kdtls_credential *credential, const X509 *cert)
{
	for (int i = 0; i < sk_X509_num(credential->chain); i++) {
		if (!X509_cmp(sk_X509_value(credential->chain, i), cert))
			return true;
	}
	return !X509_cmp(credential->leaf, cert);
}

/* Chains are found in either order, so the key tells which certificate is the leaf. */
static int take_leaf(struct kdtls_credential *credential, const struct kdtls_objects *chain,
		     const struct kdtls_object *key, struct kdtls_error *err)
{
	const struct kdtls_object *object;

	for (object = chain->first; object; object = object->next) {
		if (!object->cert || X509_check_private_key(object->cert, key->key) != 1)
			continue;
		credential->leaf = X509_up_ref(object->cert) ? object->cert : NULL;
		credential->key = EVP_PKEY_up_ref(key->key) ? key->key : NULL;
		return credential->leaf && credential->key ? 0 : kdtls_fail_memory(err);
	}
	return kdtls_file_fail(key->file, err,
			       "has a key that does not match the certificate in %s; %s",
			       chain->file->path, "name the key that it was issued for");
}

/* Each other certificate is sent once, if it can be an issuer. */
static int take_chain(struct kdtls_credential *credential, const struct kdtls_objects *chain,
		      struct kdtls_error *err)
{
	const struct kdtls_object *object;

	credential->chain = sk_X509_new_null();
	if (!credential->chain)
		return kdtls_fail_memory(err);
	for (object = chain->first; object; object = object->next) {
		if (!object->cert || holds(credential, object->cert))
			continue;
		if (!X509_check_ca(object->cert) ||
		    X509_check_private_key(object->cert, credential->key) == 1)
			return kdtls_object_fail(object, "a second certificate that is no issuer",
						 "remove it, or give it a file of its own", err);
		if (!X509_add_cert(credential->chain, object->cert, X509_ADD_FLAG_UP_REF))
			return kdtls_fail_memory(err);
	}
	return 0;
}

/* Either file may repeat what the other has, but nothing else can be in them. */
static int check_all_used(const struct kdtls_credential *credential,
			  const struct kdtls_objects *objects, struct kdtls_error *err)
{
	const struct kdtls_object *object;

	for (object = objects->first; object; object = object->next) {
		if (object->crl || (object->cert && !holds(credential, object->cert)))
			return kdtls_object_fail_misplaced(object, err);
		if (object->kind == KDTLS_OBJECT_KEY &&
		    EVP_PKEY_eq(object->key, credential->key) != 1)
			return kdtls_object_fail(object, "a private key other than the key file's",
						 "keep only one", err);
		if (object->kind == KDTLS_OBJECT_CURVE &&
		    EVP_PKEY_parameters_eq(object->key, credential->key) != 1)
			return kdtls_object_fail(object, "EC parameters that are not the key's",
						 "remove them", err);
	}
	return 0;
}

static int assemble(struct kdtls_credential *credential, const struct kdtls_objects *chain,
		    const struct kdtls_objects *keys, struct kdtls_error *err)
{
	const struct kdtls_object *key;

	if (!kdtls_objects_need(chain, KDTLS_OBJECT_CERTIFICATE, err))
		return -1;
	key = kdtls_objects_need(keys, KDTLS_OBJECT_KEY, err);
	if (!key || take_leaf(credential, chain, key, err) || take_chain(credential, chain, err))
		return -1;
	if (EVP_PKEY_get_security_bits(credential->key) < MIN_SECURITY_BITS)
		return kdtls_file_fail(key->file, err, "has a weak key of %d bits; %s",
				       EVP_PKEY_get_bits(credential->key),
				       "use P-256, or RSA with 2,048 bits or more");
	return check_all_used(credential, chain, err) ?: check_all_used(credential, keys, err);
}

static int parse(struct kdtls_credential *credential, const struct kdtls_file *chain_file,
		 const struct kdtls_file *key_file, struct kdtls_error *err)
{
	struct kdtls_objects chain __cleanup(kdtls_objects_release) = {};
	struct kdtls_objects keys __cleanup(kdtls_objects_release) = {};

	if (kdtls_objects_parse(&chain, chain_file, err))
		return -1;
	if (key_file == chain_file)
		return assemble(credential, &chain, &chain, err);
	return kdtls_objects_parse(&keys, key_file, err) ?:
							   assemble(credential, &chain, &keys, err);
}

static int load(struct kdtls_credential *credential, const char *chain_path, const char *key_path,
		struct kdtls_error *err)
{
	struct kdtls_file chain __cleanup(kdtls_file_release) = {};
	struct kdtls_file key __cleanup(kdtls_file_release) = {};

	if (kdtls_file_read(&chain, chain_path, "certificate", err))
		return -1;
	/* A pipe can be read only once. */
	if (!key_path || !strcmp(key_path, chain_path))
		return parse(credential, &chain, &chain, err);
	return kdtls_file_read(&key, key_path, "key", err) ?: parse(credential, &chain, &key, err);
}

static int append(struct kdtls_config *config, const struct kdtls_credential *credential,
		  struct kdtls_error *err)
{
	struct kdtls_credential *all;
	u8 digest[KDTLS_DIGEST_LEN];

	all = reallocarray(config->credentials, config->credential_count + 1, sizeof(*all));
	if (all)
		config->credentials = all;
	if (!all || !X509_digest(credential->leaf, EVP_sha256(), digest, NULL))
		return kdtls_fail_memory(err);
	if (kdtls_policy_add(config->policy, "self", digest, sizeof(digest), err))
		return -1;
	all[config->credential_count++] = *credential;
	return 0;
}

int kdtls_config_add_certificate(struct kdtls_config *config, const char *chain_file,
				 const char *key_file, struct kdtls_error *err)
{
	struct kdtls_queued *queued __restore_queue = kdtls_queue_take();
	struct kdtls_credential credential = {};

	if (kdtls_config_check_open(config, err))
		return -1;
	if (load(&credential, chain_file, key_file, err) || append(config, &credential, err)) {
		release(&credential);
		return -1;
	}
	return 0;
}

int kdtls_config_add_certificate_data(struct kdtls_config *config, const char *name,
				      const void *data, size_t len, struct kdtls_error *err)
{
	struct kdtls_queued *queued __restore_queue = kdtls_queue_take();
	struct kdtls_file both __cleanup(kdtls_file_release) = {};
	struct kdtls_credential credential = {};

	if (kdtls_config_check_open(config, err) ||
	    kdtls_file_copy(&both, name, "certificate", data, len, err))
		return -1;
	if (parse(&credential, &both, &both, err) || append(config, &credential, err)) {
		release(&credential);
		return -1;
	}
	return 0;
}

/* Names that cannot be read count as DNS names, so that they do not let the common name in. */
static bool lacks_dns_names(X509 *cert)
{
	int found;
	GENERAL_NAMES *names = X509_get_ext_d2i(cert, NID_subject_alt_name, &found, NULL);
	bool lacks = names || found == -1;

	for (int i = 0; i < sk_GENERAL_NAME_num(names); i++)
		lacks &= sk_GENERAL_NAME_value(names, i)->type != GEN_DNS;
	GENERAL_NAMES_free(names);
	return lacks;
}

bool kdtls_certificate_has_name(X509 *cert, const char *name, unsigned int flags)
{
	/* To OpenSSL, a leading dot matches any subdomain. */
	if (!name || !*name || *name == '.')
		return false;
	/* OpenSSL 4.1 does not fall back on the common name by itself. */
	if (!(flags & X509_CHECK_FLAG_NEVER_CHECK_SUBJECT) && lacks_dns_names(cert))
		flags |= X509_CHECK_FLAG_ALWAYS_CHECK_SUBJECT;
	return X509_check_host(cert, name, 0, flags, NULL) == 1;
}

static bool has_name(const struct kdtls_credential *credential, const char *name)
{
	return kdtls_certificate_has_name(credential->leaf, name, 0);
}

static bool same_subject(const struct kdtls_credential *a, const struct kdtls_credential *b)
{
	return !X509_subject_name_cmp(a->leaf, b->leaf);
}

/*
 * Offers those for the name that the client asks for, or else those with the first
 * one's subject. OpenSSL holds one for each type of key, and picks the type that suits
 * the peer. The list is walked backwards, so that the first of each type stays.
 */
static int choose(SSL *ssl, void *arg)
{
	const struct kdtls_config *config = arg;
	const char *name = NULL;
	bool named = false;

	if (SSL_is_server(ssl))
		name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
	for (size_t i = 0; i < config->credential_count && !named; i++)
		named = has_name(&config->credentials[i], name);

	SSL_certs_clear(ssl);
	for (size_t i = config->credential_count; i--;) {
		const struct kdtls_credential *each = &config->credentials[i];
		bool fits = named ? has_name(each, name) : same_subject(each, config->credentials);

		if (fits && !SSL_use_cert_and_key(ssl, each->leaf, each->key, each->chain, 1))
			return 0;
	}
	return 1;
}

/* Without this, a DTLS 1.2 session forgets the name that it was made for. */
static int acknowledge_name(SSL *ssl, int *alert, void *arg)
{
	return SSL_TLSEXT_ERR_OK;
}

int kdtls_credentials_attach(struct kdtls_config *config, struct kdtls_error *err)
{
	char subject[KDTLS_MAX_NAME + 1];

	/* Every one goes through the SSL_CTX once, so that OpenSSL objects now, not to a peer. */
	for (size_t i = config->credential_count; i--;) {
		const struct kdtls_credential *each = &config->credentials[i];

		if (SSL_CTX_use_cert_and_key(config->ctx, each->leaf, each->key, each->chain, 1))
			continue;
		X509_NAME_oneline(X509_get_subject_name(each->leaf), subject, sizeof(subject));
		return kdtls_fail(err, KDTLS_ERROR_FILE, EINVAL,
				  "the certificate for %s cannot be used (%s); have it issued anew",
				  subject, kdtls_openssl_reason());
	}
	SSL_CTX_set_tlsext_servername_callback(config->ctx, acknowledge_name);
	if (config->credential_count > 1)
		SSL_CTX_set_cert_cb(config->ctx, choose, config);
	return 0;
}
