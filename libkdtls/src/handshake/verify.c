// SPDX-License-Identifier: MIT
#include <arpa/inet.h>

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "config/ca.h"
#include "handshake/chain_info.h"
#include "handshake/explain.h"
#include "handshake/fail.h"
#include "handshake/psk.h"
#include "handshake/revocation.h"
#include "handshake/ticket_keys.h"
#include "handshake/verify.h"

static bool is_pinned(const struct kdtls_config *config, const X509 *cert)
{
	u8 digest[KDTLS_DIGEST_LEN];

	if (!X509_digest(cert, EVP_sha256(), digest, NULL))
		return false;
	for (size_t i = 0; i < config->pin_count; i++) {
		if (!memcmp(config->pins[i], digest, sizeof(digest)))
			return true;
	}
	return false;
}

static int reject(struct kdtls_session *session, X509_STORE_CTX *store, const char *why)
{
	X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
	kdtls_session_fail(session, KDTLS_ERROR_VERIFY, EKEYREJECTED, "%s", why);
	return 0;
}

bool kdtls_verify_requires_psk(const struct kdtls_session *session)
{
	const struct kdtls_config *config = session->config;

	if (config->skip_verify || kdtls_config_has_trust(config))
		return false;
	return config->first_psk || (kdtls_session_is_server(session) && config->psk_lookup);
}

bool kdtls_verify_peer_is_authenticated(const struct kdtls_session *session)
{
	const struct kdtls_config *config = session->config;

	return kdtls_psk_identity(session) ||
	       (session->certificate_count && (!config->skip_verify || config->pin_count));
}

static bool checks_chains(const struct kdtls_config *config)
{
	return !config->skip_verify && (config->cas || !config->pin_count);
}

/* Verifies the chain that @store was set up with, and stores the results in @ssl_session. */
static int check_chain(struct kdtls_session *session, X509_STORE_CTX *store,
		       SSL_SESSION *ssl_session, struct kdtls_error *err)
{
	int64_t expiry;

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

bool kdtls_verify_saved_session(struct kdtls_session *session, SSL_SESSION *saved,
				struct stack_st_X509 *issuers)
{
	const struct kdtls_config *config = session->config;
	X509 *leaf = SSL_SESSION_get0_peer(saved);
	X509_STORE_CTX *store;
	bool valid;

	if (!leaf || !SSL_SESSION_set1_ticket_appdata(saved, NULL, 0))
		return false;
	/* The ticket's digest covers the fingerprints. */
	if (!checks_chains(config))
		return true;
	/* Set up as OpenSSL does for a handshake. */
	store = X509_STORE_CTX_new();
	valid = store &&
		X509_STORE_CTX_init(store, config->cas ?: config->system_roots, leaf, issuers) &&
		X509_STORE_CTX_set_default(store, "ssl_server") &&
		X509_VERIFY_PARAM_set1(X509_STORE_CTX_get0_param(store),
				       SSL_get0_param(session->ssl));
	if (valid) {
		X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(store),
						 SSL_get_security_level(session->ssl));
		valid = !check_chain(session, store, saved, NULL);
	}
	X509_STORE_CTX_free(store);
	return valid;
}

/* Returns 1 to accept the peer. */
static int verify_cb(X509_STORE_CTX *store, void *arg)
{
	SSL *ssl = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx());
	struct kdtls_session *session = kdtls_session_of(ssl);
	const struct kdtls_config *config = session->config;

	if (kdtls_verify_requires_psk(session))
		return reject(
			session, store,
			kdtls_session_is_server(session) ?
				KDTLS_CLIENT_LACKS_PSK :
				"the server did not take the pre-shared key; check the identity");
	if (config->pin_count && !is_pinned(config, X509_STORE_CTX_get0_cert(store)))
		return reject(
			session, store,
			"the peer's certificate has another fingerprint; check the one given");
	if (checks_chains(config) &&
	    check_chain(session, store, SSL_get_session(ssl), &session->error))
		return 0;
	/* A CRL that did not apply leaves errors, which OpenSSL would take for the handshake's. */
	ERR_clear_error();
	kdtls_resumption_set_expiry(session);
	return 1;
}

void kdtls_verify_setup(struct kdtls_config *config)
{
	SSL_CTX_set_cert_verify_callback(config->ctx, verify_cb, NULL);
}

/* Strips an IPv6 zone or a trailing dot, which certificates never have. */
static bool set_expected_name(struct kdtls_session *session, const char *name)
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
	X509_VERIFY_PARAM_set_hostflags(param, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
						       X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
	return X509_VERIFY_PARAM_set1_host(param, session->peer_name, len) &&
	       (kdtls_session_is_server(session) ||
		SSL_set_tlsext_host_name(session->ssl, session->peer_name));
}

int kdtls_verify_init_session(struct kdtls_session *session, const char *name,
			      struct kdtls_error *err)
{
	const struct kdtls_config *config = session->config;
	X509_STORE *store = config->cas;
	int mode = SSL_VERIFY_PEER;

	if (kdtls_ca_check_peer_name(config, session->role, name, err))
		return -1;
	if (name && !set_expected_name(session, name))
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "'%s' is not a host name in ASCII or an IP address", name);

	if (!kdtls_session_is_server(session))
		store = store ?: config->system_roots;
	else if (config->pin_count || (config->cas && !config->skip_verify) ||
		 kdtls_verify_requires_psk(session))
		mode |= SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
	else if (!config->skip_verify)
		mode = SSL_VERIFY_NONE;
	SSL_set_verify(session->ssl, mode, NULL);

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
