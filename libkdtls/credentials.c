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

/* Chains are found in either order, so the key tells which certificate is the leaf. */
static X509 *take_leaf(struct stack_st_X509 *certs, EVP_PKEY *key)
{
	for (int i = 0; i < sk_X509_num(certs); i++) {
		if (X509_check_private_key(sk_X509_value(certs, i), key) == 1)
			return sk_X509_delete(certs, i);
	}
	return NULL;
}

static int parse(struct kdtls_credential *credential, const struct kdtls_file *chain,
		 const struct kdtls_file *key, struct kdtls_error *err)
{
	credential->chain = kdtls_parse_certs(chain, err);
	if (!credential->chain)
		return -1;
	credential->key = kdtls_parse_key(key, err);
	if (!credential->key)
		return -1;
	credential->leaf = take_leaf(credential->chain, credential->key);
	if (!credential->leaf)
		return kdtls_file_fail(key, err,
				       "has a key that does not match the certificate in %s; %s",
				       chain->path, "name the key that it was issued for");
	if (EVP_PKEY_get_security_bits(credential->key) < MIN_SECURITY_BITS)
		return kdtls_file_fail(key, err, "has a weak key of %d bits; %s",
				       EVP_PKEY_get_bits(credential->key),
				       "use P-256, or RSA with 2,048 bits or more");
	return 0;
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
