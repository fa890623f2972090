// SPDX-License-Identifier: MIT
#include "config/keypair.h"
#include "handshake/raw_key.h"
#include "util/version.h"

static bool has_only_raw(const struct kdtls_config *config)
{
	return config->keypair_count && !kdtls_keypairs_first(config, false);
}

/* Only where one could pass, since the peer may prefer a raw key to its certificate. */
static bool accepts_raw(const struct kdtls_session *session)
{
	const struct kdtls_config *config = session->config;

	if (!KDTLS_HAVE_RAW_KEYS || (config->cas && !config->skip_verify))
		return false;
	return config->pin_count || config->skip_verify ||
	       (config->verify_hook && kdtls_session_is_server(session));
}

#if KDTLS_HAVE_RAW_KEYS
static bool set_types(SSL *ssl, bool of_server, bool x509, bool raw)
{
	static const u8 types[] = { KDTLS_CERT_TYPE_X509, KDTLS_CERT_TYPE_RAW };

	return !raw || (of_server ? SSL_set1_server_cert_type :
				    SSL_set1_client_cert_type)(ssl, types + !x509, 1 + x509);
}

int kdtls_raw_key_init_session(struct kdtls_session *session, struct kdtls_error *err)
{
	const struct kdtls_config *config = session->config;
	bool is_server = kdtls_session_is_server(session);

	if (set_types(session->ssl, is_server, !has_only_raw(config),
		      kdtls_keypairs_first(config, true)) &&
	    set_types(session->ssl, !is_server, true, accepts_raw(session)))
		return 0;
	return kdtls_error_nomem(err);
}

bool kdtls_raw_key_is_agreed(const SSL *ssl)
{
	return (SSL_is_server(ssl) ?
			SSL_get_negotiated_server_cert_type(ssl) :
			SSL_get_negotiated_client_cert_type(ssl)) == KDTLS_CERT_TYPE_RAW;
}

EVP_PKEY *kdtls_raw_key_presented(const X509_STORE_CTX *store)
{
	return X509_STORE_CTX_get0_rpk(store);
}

EVP_PKEY *kdtls_raw_key_of(SSL_SESSION *ssl_session)
{
	return SSL_SESSION_get0_peer_rpk(ssl_session);
}
#else
int kdtls_raw_key_init_session(struct kdtls_session *session, struct kdtls_error *err)
{
	return 0;
}

bool kdtls_raw_key_is_agreed(const SSL *ssl)
{
	return false;
}

EVP_PKEY *kdtls_raw_key_presented(const X509_STORE_CTX *store)
{
	return NULL;
}

EVP_PKEY *kdtls_raw_key_of(SSL_SESSION *ssl_session)
{
	return NULL;
}
#endif

bool kdtls_raw_key_is_strong(const struct kdtls_config *config, EVP_PKEY *key)
{
	return config->default_security(NULL, config->ctx, SSL_SECOP_EE_KEY,
					EVP_PKEY_get_security_bits(key), 0, NULL, NULL);
}

void kdtls_raw_key_read_hello(struct kdtls_session *session, const struct kdtls_fragment *hello)
{
	session->client_types = (struct kdtls_cert_types){
		.has_only_raw = !kdtls_client_hello_has_cert_type(hello, KDTLS_EXT_CLIENT_CERT_TYPE,
								  KDTLS_CERT_TYPE_X509),
		.refuses_x509 = !kdtls_client_hello_has_cert_type(hello, KDTLS_EXT_SERVER_CERT_TYPE,
								  KDTLS_CERT_TYPE_X509),
		.refuses_raw = !kdtls_client_hello_has_cert_type(hello, KDTLS_EXT_SERVER_CERT_TYPE,
								 KDTLS_CERT_TYPE_RAW),
	};
}

#define CLIENT_NEEDS_RAW \
	"the client accepts only a raw public key; give this server a key without a certificate too"
#define CLIENT_REFUSES_RAW \
	"this server has only a raw public key, which the client does not accept; give the client its fingerprint and no CA, or give this server a certificate"
#define CLIENT_HAS_ONLY_RAW \
	"the client has only a raw public key; trust it by its fingerprint and no CA, or give it a certificate"
#define SERVER_REFUSES_RAW \
	"this end has only a raw public key, and the server demands a certificate; give the server its fingerprint and no CA"

static const char *explain_at_server(const struct kdtls_session *session)
{
	const struct kdtls_cert_types *client = &session->client_types;
	const struct kdtls_config *config = session->config;

	if (session->last_psk || !config->keypair_count)
		return NULL;
	if (client->refuses_x509 && !kdtls_keypairs_first(config, true))
		return CLIENT_NEEDS_RAW;
	if (client->refuses_raw && has_only_raw(config))
		return CLIENT_REFUSES_RAW;
	if (client->has_only_raw && !accepts_raw(session) &&
	    SSL_get_verify_mode(session->ssl) & SSL_VERIFY_FAIL_IF_NO_PEER_CERT)
		return CLIENT_HAS_ONLY_RAW;
	return NULL;
}

static const char *explain_at_client(const struct kdtls_session *session)
{
	int alert = session->error.alert;

	if (session->error.kind != KDTLS_ERROR_ALERT || !has_only_raw(session->config) ||
	    kdtls_raw_key_is_agreed(session->ssl) || !session->finished_written ||
	    (alert != SSL_AD_CERTIFICATE_REQUIRED && alert != SSL_AD_HANDSHAKE_FAILURE))
		return NULL;
	return SERVER_REFUSES_RAW;
}

void kdtls_raw_key_explain(struct kdtls_session *session)
{
	int kind = session->error.kind;
	const char *text;

	if (kind != KDTLS_ERROR_ALERT && kind != KDTLS_ERROR_PROTOCOL && kind != KDTLS_ERROR_VERIFY)
		return;
	text = kdtls_session_is_server(session) ? explain_at_server(session) :
						  explain_at_client(session);
	if (!text && kind == KDTLS_ERROR_ALERT && session->error.alert == SSL_AD_BAD_CERTIFICATE &&
	    kdtls_raw_key_is_agreed(session->ssl))
		text = "the peer refused this end's raw public key; give it this key's fingerprint";
	if (text)
		snprintf(session->error.text, sizeof(session->error.text), "%s", text);
}
