// SPDX-License-Identifier: MIT
#include <arpa/inet.h>

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "config/ca.h"
#include "config/keypair.h"
#include "handshake/explain.h"
#include "handshake/fail.h"
#include "handshake/psk.h"
#include "handshake/raw_key.h"
#include "handshake/revocation.h"
#include "handshake/ticket_keys.h"
#include "handshake/verify.h"
#include "handshake/verify_hook.h"

#define CLIENT_LACKS_PSK "the client has no pre-shared key that this server knows; give it one"

static int reject(struct kdtls_session *session, X509_STORE_CTX *store, const char *why)
{
	X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
	return kdtls_session_fail(session, KDTLS_ERROR_VERIFY, EKEYREJECTED, "%s", why);
}

/* Whether only a pre-shared key, and no certificate, can authenticate the peer. */
static bool requires_psk(const struct kdtls_session *session)
{
	const struct kdtls_config *config = session->config;

	if (config->skip_verify || kdtls_config_has_trust(config))
		return false;
	return config->first_psk || (kdtls_session_is_server(session) && config->psk_lookup);
}

const char *kdtls_verify_demand(const struct kdtls_session *session)
{
	if (requires_psk(session))
		return CLIENT_LACKS_PSK;
	return KDTLS_CLIENT_LACKS_CERTIFICATE;
}

bool kdtls_verify_peer_is_authenticated(const struct kdtls_session *session)
{
	const struct kdtls_config *config = session->config;
	bool has_key = session->certificate_count ||
		       kdtls_raw_key_of(SSL_get_session(session->ssl));

	return kdtls_psk_identity(session) ||
	       (has_key && !session->overruled && (!config->skip_verify || config->pin_count));
}

static bool checks_chains(const struct kdtls_config *config)
{
	return !config->skip_verify && (config->cas || !config->pin_count);
}

static X509_STORE *trusted_store(const struct kdtls_session *session)
{
	const struct kdtls_config *config = session->config;

	return config->cas ?: kdtls_session_is_server(session) ? NULL : config->system_roots;
}

/* Verifies the chain that @store was set up with, and stores the results in @ssl_session. */
static int check_chain(struct kdtls_session *session, X509_STORE_CTX *store,
		       SSL_SESSION *ssl_session, struct kdtls_error *err)
{
	int64_t expiry;

	/* For kdtls_openssl_lacked_memory(). */
	errno = 0;
	if (X509_verify_cert(store) != 1)
		return kdtls_explain_verify(session, store, err);
	expiry = kdtls_revocation_check(session, store, err);
	if (expiry < 0)
		return -1;
	kdtls_certs_free(session->chain);
	session->chain = X509_STORE_CTX_get1_chain(store);
	if (session->chain && kdtls_chain_info_store(ssl_session, session->chain, expiry))
		return 0;
	X509_STORE_CTX_set_error(store, X509_V_ERR_OUT_OF_MEM);
	return kdtls_error_nomem(err);
}

static int check_fingerprint(struct kdtls_session *session, X509_STORE_CTX *store,
			     const EVP_PKEY *raw_key)
{
	char hex[2 * KDTLS_DIGEST_LEN + 1], why[2 * sizeof(hex) + 64];
	u8 digest[KDTLS_DIGEST_LEN];

	if (!kdtls_key_fingerprint(X509_STORE_CTX_get0_cert(store), raw_key, digest)) {
		X509_STORE_CTX_set_error(store, X509_V_ERR_OUT_OF_MEM);
		return kdtls_session_fail_nomem(session);
	}
	if (kdtls_ca_has_pin(session->config, digest))
		return 0;
	OPENSSL_buf2hexstr_ex(hex, sizeof(hex), NULL, digest, sizeof(digest), '\0');
	snprintf(why, sizeof(why), "the peer's %s has another fingerprint, %s; check the one given",
		 raw_key ? "raw public key" : "certificate", hex);
	return reject(session, store, why);
}

static int check_raw_key(struct kdtls_session *session, X509_STORE_CTX *store, EVP_PKEY *key)
{
	if (checks_chains(session->config))
		return reject(
			session, store,
			"the peer has a raw public key, which no CA can vouch for; trust it by its fingerprint alone");
	if (!kdtls_raw_key_is_strong(session->config, key))
		return reject(session, store, "the peer's raw public key is too weak; replace it");
	return 0;
}

static int judge(struct kdtls_session *session, X509_STORE_CTX *store, EVP_PKEY *raw_key,
		 SSL_SESSION *ssl_session)
{
	const struct kdtls_config *config = session->config;

	if (requires_psk(session))
		return reject(
			session, store,
			kdtls_session_is_server(session) ?
				CLIENT_LACKS_PSK :
				"the server did not take the pre-shared key; check the identity");
	if (config->pin_count && check_fingerprint(session, store, raw_key))
		return -1;
	if (raw_key)
		return check_raw_key(session, store, raw_key);
	if (!checks_chains(config))
		return 0;
	return check_chain(session, store, ssl_session, &session->error);
}

/* All that decides whether a peer with a certificate, or with @raw_key, is accepted. */
static int check_peer(struct kdtls_session *session, X509_STORE_CTX *store, EVP_PKEY *raw_key,
		      SSL_SESSION *ssl_session)
{
	int failed;

	/* The hook could otherwise overrule a failure that was no verdict. */
	if (session->error.kind)
		return -1;
	failed = judge(session, store, raw_key, ssl_session);
	if (!session->config->verify_hook || (failed && session->error.kind != KDTLS_ERROR_VERIFY))
		return failed;
	if (kdtls_verify_hook_ask(session, X509_STORE_CTX_get0_untrusted(store), raw_key))
		return -1;
	X509_STORE_CTX_set_error(store, X509_V_OK);
	return 0;
}

/* Sets up what OpenSSL passes to verify_cb(). Returns NULL if out of memory. */
static X509_STORE_CTX *make_store(const struct kdtls_session *session, X509 *leaf,
				  struct stack_st_X509 *issuers)
{
	const char *purpose = kdtls_session_is_server(session) ? "ssl_client" : "ssl_server";
	X509_STORE_CTX *store = X509_STORE_CTX_new();

	if (!store || !X509_STORE_CTX_init(store, trusted_store(session), leaf, issuers) ||
	    !X509_STORE_CTX_set_default(store, purpose) ||
	    !X509_VERIFY_PARAM_set1(X509_STORE_CTX_get0_param(store),
				    SSL_get0_param(session->ssl))) {
		X509_STORE_CTX_free(store);
		return NULL;
	}
	X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(store),
					 SSL_get_security_level(session->ssl));
	return store;
}

bool kdtls_verify_saved_session(struct kdtls_session *session, SSL_SESSION *saved,
				struct stack_st_X509 *issuers)
{
	X509 *leaf = SSL_SESSION_get0_peer(saved);
	X509_STORE_CTX *store;
	bool valid;

	if ((!leaf && !kdtls_raw_key_of(saved)) || session->config->verify_hook ||
	    !SSL_SESSION_set1_ticket_appdata(saved, NULL, 0))
		return false;
	/* The ticket's digest covers the fingerprints. */
	if (!checks_chains(session->config))
		return true;
	store = leaf ? make_store(session, leaf, issuers) : NULL;
	valid = store && !check_chain(session, store, saved, NULL);
	X509_STORE_CTX_free(store);
	return valid;
}

int kdtls_verify_peer(struct kdtls_session *session, struct stack_st_X509 *certs, EVP_PKEY *raw_key,
		      struct kdtls_chain_info *info)
{
	int mode = SSL_get_verify_mode(session->ssl), failed;
	X509 *leaf = sk_X509_value(certs, 0);
	SSL_SESSION *results;
	X509_STORE_CTX *store;

	*info = (struct kdtls_chain_info){};
	if (!leaf && !raw_key && mode & SSL_VERIFY_FAIL_IF_NO_PEER_CERT)
		return kdtls_session_fail(session, KDTLS_ERROR_VERIFY, EKEYREJECTED, "%s",
					  kdtls_verify_demand(session));
	if ((!leaf && !raw_key) || mode == SSL_VERIFY_NONE)
		return 0;
	results = SSL_SESSION_new();
	store = make_store(session, leaf, certs);
	failed = results && store ? check_peer(session, store, raw_key, results) :
				    kdtls_session_fail_nomem(session);
	if (!failed)
		*info = kdtls_chain_info_get(results);
	X509_STORE_CTX_free(store);
	SSL_SESSION_free(results);
	return failed;
}

/* Returns 1 to accept the peer. */
static int verify_cb(X509_STORE_CTX *store, void *arg)
{
	SSL *ssl = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx());
	struct kdtls_session *session = kdtls_session_of(ssl);

	if (check_peer(session, store, kdtls_raw_key_presented(store), SSL_get_session(ssl)))
		return 0;
	/* A CRL that did not apply leaves errors, which OpenSSL would take for the handshake's. */
	ERR_clear_error();
	kdtls_resumption_set_expiry(session);
	return 1;
}

void kdtls_verify_setup(struct kdtls_config *config)
{
	kdtls_ca_sort_pins(config);
	SSL_CTX_set_cert_verify_callback(config->ctx, verify_cb, NULL);
}

/* Strips an IPv6 zone or a trailing dot, which certificates never have. */
static bool apply_name(struct kdtls_session *session, const char *name)
{
	X509_VERIFY_PARAM *param = SSL_get0_param(session->ssl);
	size_t len = strcspn(name, "%");
	struct in6_addr address;

	memcpy(session->peer_name, name, len);
	if (inet_pton(AF_INET6, session->peer_name, &address) != 1) {
		if (strpbrk(name, "%:"))
			return false;
		len = strlen(name) - (name[strlen(name) - 1] == '.');
		snprintf(session->peer_name, sizeof(session->peer_name), "%.*s", (int)len, name);
	}
	if (X509_VERIFY_PARAM_set1_ip_asc(param, session->peer_name))
		return true;
	if (kdtls_openssl_lacked_memory())
		return false;
	X509_VERIFY_PARAM_set_hostflags(param, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
						       X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
	return X509_VERIFY_PARAM_set1_host(param, session->peer_name, len) &&
	       (kdtls_session_is_server(session) ||
		SSL_set_tlsext_host_name(session->ssl, session->peer_name));
}

static int set_expected_name(struct kdtls_session *session, const char *name,
			     struct kdtls_error *err)
{
	errno = 0;
	if (apply_name(session, name))
		return 0;
	if (kdtls_openssl_lacked_memory())
		return kdtls_error_nomem(err);
	return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
			       "'%s' is not a host name in ASCII or an IP address", name);
}

static int verify_mode(const struct kdtls_session *session)
{
	const struct kdtls_config *config = session->config;

	if (!kdtls_session_is_server(session))
		return SSL_VERIFY_PEER;
	if (config->pin_count || (config->cas && !config->skip_verify) || config->verify_hook ||
	    requires_psk(session))
		return SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
	return config->skip_verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE;
}

int kdtls_verify_init_session(struct kdtls_session *session, const char *name,
			      struct kdtls_error *err)
{
	const struct kdtls_config *config = session->config;
	X509_STORE *store = trusted_store(session);

	if (kdtls_ca_check_peer_name(config, session->role, name, err))
		return -1;
	if (name && set_expected_name(session, name, err))
		return -1;

	SSL_set_verify(session->ssl, verify_mode(session), NULL);

	/* Resumption skips every check, so it must happen under the same policy and name. */
	memcpy(session->policy_digest, config->policy_digest, sizeof(session->policy_digest));
	if (kdtls_digest_add(session->policy_digest, "name", session->peer_name,
			     strlen(session->peer_name), err))
		return -1;
	if (!SSL_set_session_id_context(session->ssl, session->policy_digest,
					sizeof(session->policy_digest)) ||
	    (store && !SSL_set1_verify_cert_store(session->ssl, store)))
		return kdtls_error_nomem(err);
	return 0;
}
