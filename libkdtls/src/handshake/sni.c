// SPDX-License-Identifier: MIT
#include "config/keypair.h"
#include "config/names.h"
#include "handshake/sni.h"

static bool has_name(const struct kdtls_keypair *keypair, const char *name)
{
	return kdtls_names_cover(keypair->leaf, name);
}

static bool same_subject(const struct kdtls_keypair *a, const struct kdtls_keypair *b)
{
	return !X509_subject_name_cmp(a->leaf, b->leaf);
}

/*
 * Selects the certificates for the name that the client asks for, or else those with the first
 * one's subject. OpenSSL holds one for each key type, and picks the type that suits the peer.
 * The list is walked backwards, so that the first of each type wins.
 */
static int select_certificate(SSL *ssl, void *arg)
{
	const struct kdtls_config *config = arg;
	const char *name = NULL;
	bool named = false;

	if (SSL_is_server(ssl))
		name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
	for (size_t i = 0; i < config->keypair_count && !named; i++)
		named = has_name(&config->keypairs[i], name);

	SSL_certs_clear(ssl);
	for (size_t i = config->keypair_count; i--;) {
		const struct kdtls_keypair *each = &config->keypairs[i];
		bool fits = named ? has_name(each, name) : same_subject(each, config->keypairs);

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

int kdtls_sni_setup(struct kdtls_config *config, struct kdtls_error *err)
{
	char subject[KDTLS_MAX_NAME + 1];

	/* Every one goes through the SSL_CTX once, so that OpenSSL objects now, not to a peer. */
	for (size_t i = config->keypair_count; i--;) {
		const struct kdtls_keypair *each = &config->keypairs[i];

		if (SSL_CTX_use_cert_and_key(config->ctx, each->leaf, each->key, each->chain, 1))
			continue;
		X509_NAME_oneline(X509_get_subject_name(each->leaf), subject, sizeof(subject));
		return kdtls_error_set(
			err, KDTLS_ERROR_FILE, EINVAL,
			"the certificate for %s cannot be used (%s); have it issued anew", subject,
			kdtls_openssl_reason());
	}
	SSL_CTX_set_tlsext_servername_callback(config->ctx, acknowledge_name);
	if (config->keypair_count > 1)
		SSL_CTX_set_cert_cb(config->ctx, select_certificate, config);
	return 0;
}
