// SPDX-License-Identifier: MIT
#include "config/keypair.h"
#include "config/names.h"
#include "handshake/raw_key.h"
#include "handshake/sni.h"

static bool has_name(const struct kdtls_keypair *keypair, const char *name)
{
	return keypair->leaf && kdtls_names_cover(keypair->leaf, name);
}

static bool same_subject(const struct kdtls_keypair *a, const struct kdtls_keypair *b)
{
	return a->leaf && !X509_subject_name_cmp(a->leaf, b->leaf);
}

/*
 * Selects the certificates for the name that the client asks for, or else those with the first
 * one's subject. OpenSSL holds one for each key type, and picks the type that suits the peer.
 * The list is walked backwards, so that the first of each type wins.
 */
static bool select_certificates(SSL *ssl, const struct kdtls_config *config)
{
	const struct kdtls_keypair *first = kdtls_keypairs_first(config, false);
	const char *name = NULL;
	bool named = false;

	if (SSL_is_server(ssl))
		name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
	for (size_t i = 0; i < config->keypair_count && !named; i++)
		named = has_name(&config->keypairs[i], name);

	for (size_t i = config->keypair_count; i--;) {
		const struct kdtls_keypair *each = &config->keypairs[i];
		bool fits = named ? has_name(each, name) : same_subject(each, first);

		if (fits && !SSL_use_cert_and_key(ssl, each->leaf, each->key, each->chain, 1))
			return false;
	}
	return true;
}

static bool select_raw_keys(SSL *ssl, const struct kdtls_config *config)
{
	for (size_t i = config->keypair_count; i--;) {
		const struct kdtls_keypair *each = &config->keypairs[i];

		if (!each->leaf && !SSL_use_PrivateKey(ssl, each->key))
			return false;
	}
	return true;
}

static int select_keys(SSL *ssl, void *arg)
{
	SSL_certs_clear(ssl);
	return kdtls_raw_key_is_agreed(ssl) ? select_raw_keys(ssl, arg) :
					      select_certificates(ssl, arg);
}

static int check_raw_key(const struct kdtls_config *config, EVP_PKEY *key, struct kdtls_error *err)
{
	SSL *ssl = SSL_new(config->ctx);
	bool is_usable;

	if (!ssl)
		return kdtls_error_nomem(err);
	SSL_certs_clear(ssl);
	is_usable = SSL_use_PrivateKey(ssl, key) && kdtls_raw_key_is_strong(config, key);
	SSL_free(ssl);
	if (is_usable)
		return 0;
	return kdtls_error_set(
		err, KDTLS_ERROR_FILE, EINVAL,
		"the raw %s key of %d bits is of no use in DTLS, or too weak for the system's crypto policy; make another",
		EVP_PKEY_get0_type_name(key), EVP_PKEY_get_bits(key));
}

int kdtls_sni_setup(struct kdtls_config *config, struct kdtls_error *err)
{
	char subject[KDTLS_MAX_NAME + 1];

	/* Every one goes through the SSL_CTX once, so that OpenSSL objects now, not to a peer. */
	for (size_t i = config->keypair_count; i--;) {
		const struct kdtls_keypair *each = &config->keypairs[i];

		if (!each->leaf && check_raw_key(config, each->key, err))
			return -1;
		if (!each->leaf ||
		    SSL_CTX_use_cert_and_key(config->ctx, each->leaf, each->key, each->chain, 1))
			continue;
		X509_NAME_oneline(X509_get_subject_name(each->leaf), subject, sizeof(subject));
		return kdtls_error_set(
			err, KDTLS_ERROR_FILE, EINVAL,
			"the certificate for %s cannot be used (%s); have it issued anew", subject,
			kdtls_openssl_reason());
	}
	if (config->keypair_count > 1 || kdtls_keypairs_first(config, true))
		SSL_CTX_set_cert_cb(config->ctx, select_keys, config);
	return 0;
}
