// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include <openssl/asn1.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include "openconnect/error.h"
#include "openconnect/tls.h"

#define EXPORTER_LABEL "EXPORTER-openconnect-psk"
/* For TLS 1.2: forward secrecy and AEAD, as RFC 9325 asks. */
#define SUITES "ECDHE+AESGCM:ECDHE+CHACHA20"
/*
 * For DTLS. The key is new for each TLS connection, which has had its own key exchange, and the
 * module is fastest with AES-GCM.
 */
#define DTLS_SUITES \
	"TLS_PSK_WITH_AES_128_GCM_SHA256:TLS_PSK_WITH_AES_256_GCM_SHA384:TLS_PSK_WITH_CHACHA20_POLY1305_SHA256"
#define MAX_CERTIFICATES 16
#define ASN1_FAILED 0x80

static bool use_identity(SSL_CTX *context, const char *identity, size_t len)
{
	BIO *text = BIO_new_mem_buf(identity, len);
	X509 *certificate = text ? PEM_read_bio_X509(text, NULL, NULL, NULL) : NULL;
	bool is_used = certificate && SSL_CTX_use_certificate(context, certificate);
	EVP_PKEY *key;

	X509_free(certificate);
	while (is_used && (certificate = PEM_read_bio_X509(text, NULL, NULL, NULL))) {
		is_used = SSL_CTX_add1_chain_cert(context, certificate);
		X509_free(certificate);
	}
	key = is_used && BIO_reset(text) > 0 ? PEM_read_bio_PrivateKey(text, NULL, NULL, NULL) :
					       NULL;
	is_used = key && SSL_CTX_use_PrivateKey(context, key);
	EVP_PKEY_free(key);
	BIO_free(text);
	return is_used;
}

static int accept_any_chain(X509_STORE_CTX *store, void *arg)
{
	return 1;
}

static bool restrict_context(SSL_CTX *context)
{
	/* Each handshake is a full one, so each login and each rekey proves everything anew. */
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION |
					     SSL_OP_NO_TICKET | SSL_OP_CLEANSE_PLAINTEXT |
					     SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(context, 0);
	SSL_CTX_set_max_cert_list(context, MAX_CHAIN_LEN);
	SSL_CTX_set_cert_verify_callback(context, accept_any_chain, NULL);
	SSL_CTX_set_read_ahead(context, 1);
	SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
	/* The system's policy may ask for a later version. */
	return (SSL_CTX_get_min_proto_version(context) >= TLS1_2_VERSION ||
		SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION)) &&
	       SSL_CTX_set_cipher_list(context, SUITES);
}

SSL_CTX *tls_context_new(bool is_server, const char *identity, size_t len,
			 struct kdtls_error *error)
{
	SSL_CTX *context = SSL_CTX_new(is_server ? TLS_server_method() : TLS_client_method());

	if (!context || !restrict_context(context) ||
	    (len && !use_identity(context, identity, len))) {
		set_error(error, KDTLS_ERROR_FILE, EPROTO,
			  "the system's OpenSSL cannot set up TLS with these settings: %s",
			  ERR_reason_error_string(ERR_peek_last_error()) ?: "out of memory");
		SSL_CTX_free(context);
		context = NULL;
	}
	ERR_clear_error();
	return context;
}

void tls_explain(int code, struct kdtls_error *error)
{
	unsigned long cause = ERR_peek_error();
	bool is_alert = ERR_GET_LIB(cause) == ERR_LIB_SSL &&
			ERR_GET_REASON(cause) >= SSL_AD_REASON_OFFSET &&
			ERR_GET_REASON(cause) <= SSL_AD_REASON_OFFSET + UINT8_MAX;

	if (code == SSL_ERROR_SSL)
		set_error(error, is_alert ? KDTLS_ERROR_ALERT : KDTLS_ERROR_PROTOCOL, EPROTO,
			  is_alert ? "the peer has ended TLS: %s" : "TLS has failed: %s",
			  ERR_reason_error_string(cause) ?: "no reason is known");
	else if (code == SSL_ERROR_SYSCALL && errno)
		set_error(error, KDTLS_ERROR_NETWORK, errno, "the TCP connection has failed: %m");
	else
		set_error(error, KDTLS_ERROR_NETWORK, EPIPE, "the peer has closed the connection");
	ERR_clear_error();
}

bool tls_export_psk(SSL *ssl, uint8_t psk[PSK_LEN])
{
	return SSL_export_keying_material(ssl, psk, PSK_LEN, EXPORTER_LABEL, strlen(EXPORTER_LABEL),
					  NULL, 0, 0) == 1;
}

bool tls_pin(X509 *certificate, char pin[PIN_LEN + 1])
{
	uint8_t digest[SHA256_DIGEST_LENGTH], *der = NULL;
	int len = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &der);
	bool is_hashed = len > 0 && SHA256(der, len, digest);

	OPENSSL_free(der);
	return is_hashed && EVP_EncodeBlock((uint8_t *)pin, digest, sizeof(digest)) == PIN_LEN;
}

static bool append_certificate(struct chain *chain, X509 *certificate)
{
	int len = i2d_X509(certificate, NULL);
	uint8_t *end = chain->der + chain->len;

	if (len <= 0 || (size_t)len > sizeof(chain->der) - chain->len ||
	    i2d_X509(certificate, &end) != len)
		return false;
	chain->len += len;
	return true;
}

bool chain_encode(struct chain *chain, X509 *leaf, const struct stack_st_X509 *rest)
{
	bool fits;

	chain->len = 0;
	fits = !leaf || append_certificate(chain, leaf);
	for (int i = 0; fits && i < sk_X509_num(rest); i++)
		fits = append_certificate(chain, sk_X509_value(rest, i));
	return fits;
}

struct kdtls_credential *chain_check(const struct chain *chain, struct kdtls_config *config,
				     enum dtls_role role, __s64 *expiry, struct kdtls_error *error)
{
	const uint8_t *at = chain->der, *end = at + chain->len;
	struct kdtls_der certificates[MAX_CERTIFICATES];
	size_t count = 0;

	while (at < end) {
		const uint8_t *start = at;
		int tag, class;
		long len;

		if (count == MAX_CERTIFICATES ||
		    ASN1_get_object(&at, &len, &tag, &class, end - at) & ASN1_FAILED) {
			ERR_clear_error();
			set_error(error, KDTLS_ERROR_VERIFY, EKEYREJECTED,
				  "the peer's chain is malformed, or has over %d certificates",
				  MAX_CERTIFICATES);
			return NULL;
		}
		at += len;
		certificates[count++] = (struct kdtls_der){ start, at - start };
	}
	return kdtls_chain_check(config, role, certificates, count, expiry, error);
}

struct kdtls_config *dtls_config_new(struct kdtls_error *error)
{
	struct kdtls_config *config = kdtls_config_new(error);

	/* A hello of DTLS 1.3 has no session ID to name the key by. */
	if (config && !kdtls_config_set_number(config, KDTLS_PROTOCOL, DTLS_PROTOCOL_1_2, error) &&
	    !kdtls_config_set_text(config, KDTLS_CIPHERS, DTLS_SUITES, error) &&
	    !kdtls_config_set_number(config, KDTLS_TICKETS, 0, error))
		return config;
	kdtls_config_free(config);
	return NULL;
}
