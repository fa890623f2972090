// SPDX-License-Identifier: MIT
/* Whom this end trusts, and the check of the peer's certificate. */
#include <arpa/inet.h>

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "hex.h"
#include "session.h"

static int fail_mixed_cas(struct kdtls_error *err)
{
	return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
			  "a configuration that shares another's CAs can have no others");
}

static bool add_anchor(struct kdtls_config *config, X509 *cert)
{
	u8 digest[KDTLS_DIGEST_LEN];

	if (!config->cas)
		config->cas = X509_STORE_new();
	/* What the user names is an anchor, whether or not it signed itself. */
	return config->cas && X509_STORE_set_flags(config->cas, X509_V_FLAG_PARTIAL_CHAIN) &&
	       X509_digest(cert, EVP_sha256(), digest, NULL) &&
	       !kdtls_policy_add(config->policy, "ca", digest, sizeof(digest), NULL) &&
	       X509_STORE_add_cert(config->cas, cert);
}

static int check_ca_file(const struct kdtls_objects *objects, struct kdtls_error *err)
{
	const struct kdtls_object *object;

	if (!kdtls_objects_find(objects, KDTLS_OBJECT_CRL) &&
	    !kdtls_objects_need(objects, KDTLS_OBJECT_CERTIFICATE, err))
		return -1;
	for (object = objects->first; object; object = object->next) {
		const char *flaw = object->crl ? kdtls_crl_flaw(object->crl) : NULL;

		if (object->key)
			return kdtls_object_fail_misplaced(object, err);
		if (flaw)
			return kdtls_object_fail(object, flaw,
						 "that cannot be checked, so use the CA's full CRL",
						 err);
	}
	return 0;
}

static int add_cas_of(struct kdtls_config *config, const struct kdtls_file *file,
		      struct kdtls_error *err)
{
	struct kdtls_objects objects __cleanup(kdtls_objects_release) = {};
	const struct kdtls_object *object;

	if (kdtls_objects_parse(&objects, file, err) || check_ca_file(&objects, err))
		return -1;
	if (config->shares_cas)
		return fail_mixed_cas(err);
	/* The CRLs go first, so that a failure leaves no CA without them. */
	for (object = objects.first; object; object = object->next) {
		if (object->crl && !kdtls_crls_add(&config->crls, object->crl))
			return kdtls_fail_memory(err);
	}
	for (object = objects.first; object; object = object->next) {
		if (object->cert && !add_anchor(config, object->cert))
			return kdtls_fail_memory(err);
	}
	return 0;
}

int kdtls_config_add_ca(struct kdtls_config *config, const char *path, struct kdtls_error *err)
{
	struct kdtls_queued *queued __restore_queue = kdtls_queue_take();
	struct kdtls_file file __cleanup(kdtls_file_release) = {};

	if (kdtls_config_check_open(config, err) || kdtls_file_read(&file, path, "CA", err))
		return -1;
	return add_cas_of(config, &file, err);
}

int kdtls_config_add_ca_data(struct kdtls_config *config, const char *name, const void *data,
			     size_t len, struct kdtls_error *err)
{
	struct kdtls_queued *queued __restore_queue = kdtls_queue_take();
	struct kdtls_file file __cleanup(kdtls_file_release) = {};

	if (kdtls_config_check_open(config, err) ||
	    kdtls_file_copy(&file, name, "CA", data, len, err))
		return -1;
	return add_cas_of(config, &file, err);
}

static int share_store(struct kdtls_config *config, const struct kdtls_config *source,
		       struct kdtls_error *err)
{
	X509_STORE *store = source->cas ?: source->system_roots;

	if (!store)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
				  "the other configuration trusts no CA, so it has none to share");
	if (source->cas &&
	    kdtls_policy_add(config->policy, "shared", source->policy, KDTLS_DIGEST_LEN, err))
		return -1;
	if (!kdtls_crls_add_all(&config->crls, source->crls) || !X509_STORE_up_ref(store))
		return kdtls_fail_memory(err);
	*(source->cas ? &config->cas : &config->system_roots) = store;
	config->shares_cas = true;
	return 0;
}

int kdtls_config_share_ca(struct kdtls_config *config, struct kdtls_config *source,
			  struct kdtls_error *err)
{
	struct kdtls_queued *queued __restore_queue = kdtls_queue_take();
	int failed;

	if (kdtls_config_check_open(config, err))
		return -1;
	if (config->cas || config->crls || config->shares_cas)
		return fail_mixed_cas(err);
	if (!source || source == config)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
				  "sharing CAs needs a second configuration");
	if (!kdtls_config_use(source, DTLS_ROLE_CLIENT, err))
		return -1;
	failed = share_store(config, source, err);
	kdtls_config_free(source);
	return failed;
}

int kdtls_config_add_fingerprint(struct kdtls_config *config, const char *sha256,
				 struct kdtls_error *err)
{
	struct kdtls_queued *queued __restore_queue = kdtls_queue_take();
	u8 pin[KDTLS_DIGEST_LEN];
	size_t len = sizeof(pin);
	const char *fault;
	void *pins;

	if (kdtls_config_check_open(config, err))
		return -1;
	fault = kdtls_hex_decode(sha256 ?: "", ": \t\r\n", pin, &len);
	if (fault || len != sizeof(pin))
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
				  "the fingerprint %s; give the 64 hex digits of a SHA-256",
				  fault ?: "is too short");
	pins = reallocarray(config->pins, config->pin_count + 1, sizeof(pin));
	if (!pins)
		return kdtls_fail_memory(err);
	config->pins = pins;
	if (kdtls_policy_add(config->policy, "pin", pin, sizeof(pin), err))
		return -1;
	memcpy(config->pins[config->pin_count++], pin, sizeof(pin));
	return 0;
}

static bool client_uses_system_roots(const struct kdtls_config *config)
{
	return !kdtls_config_has_trust(config) && !config->first_psk && !config->skip_verify;
}

int kdtls_trust_load_roots(struct kdtls_config *config, struct kdtls_error *err)
{
	if (config->system_roots || !client_uses_system_roots(config))
		return 0;
	return kdtls_roots_load(config, err);
}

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

static int refuse(struct kdtls_session *session, X509_STORE_CTX *store, const char *why)
{
	X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
	kdtls_session_fail(session, KDTLS_ERROR_VERIFY, EKEYREJECTED, "%s", why);
	return 0;
}

bool kdtls_trust_demands_psk(const struct kdtls_session *session)
{
	const struct kdtls_config *config = session->config;

	if (config->skip_verify || kdtls_config_has_trust(config))
		return false;
	return config->first_psk || (kdtls_is_server(session) && config->psk_lookup);
}

bool kdtls_trust_peer_is_authenticated(const struct kdtls_session *session)
{
	const struct kdtls_config *config = session->config;

	return kdtls_psk_identity(session) ||
	       (session->certificate_count && (!config->skip_verify || config->pin_count));
}

static bool checks_chains(const struct kdtls_config *config)
{
	return !config->skip_verify && (config->cas || !config->pin_count);
}

/* Verifies the chain that @store was set up with, and keeps the proof in @agreed. */
static int check_chain(struct kdtls_session *session, X509_STORE_CTX *store, SSL_SESSION *agreed,
		       struct kdtls_error *err)
{
	int64_t expiry;

	if (X509_verify_cert(store) != 1)
		return kdtls_explain_verify(session, store, err);
	expiry = kdtls_revocation_check(session, store, err);
	if (expiry < 0)
		return -1;
	kdtls_certs_free(session->chain);
	session->chain = X509_STORE_CTX_get1_chain(store);
	if (session->chain && kdtls_proof_keep(agreed, session->chain, expiry))
		return 0;
	X509_STORE_CTX_set_error(store, X509_V_ERR_OUT_OF_MEM);
	return kdtls_fail_memory(err);
}

bool kdtls_trust_still_holds(struct kdtls_session *session, SSL_SESSION *saved,
			     struct stack_st_X509 *issuers)
{
	const struct kdtls_config *config = session->config;
	X509 *leaf = SSL_SESSION_get0_peer(saved);
	X509_STORE_CTX *store;
	bool holds;

	if (!leaf || !SSL_SESSION_set1_ticket_appdata(saved, NULL, 0))
		return false;
	/* The ticket's digest covers the fingerprints. */
	if (!checks_chains(config))
		return true;
	/* Set up as OpenSSL does for a handshake. */
	store = X509_STORE_CTX_new();
	holds = store &&
		X509_STORE_CTX_init(store, config->cas ?: config->system_roots, leaf, issuers) &&
		X509_STORE_CTX_set_default(store, "ssl_server") &&
		X509_VERIFY_PARAM_set1(X509_STORE_CTX_get0_param(store),
				       SSL_get0_param(session->ssl));
	if (holds) {
		X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(store),
						 SSL_get_security_level(session->ssl));
		holds = !check_chain(session, store, saved, NULL);
	}
	X509_STORE_CTX_free(store);
	return holds;
}

/* Returns 1 to accept the peer. */
static int verify(X509_STORE_CTX *store, void *arg)
{
	SSL *ssl = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx());
	struct kdtls_session *session = kdtls_session_of(ssl);
	const struct kdtls_config *config = session->config;

	if (kdtls_trust_demands_psk(session))
		return refuse(
			session, store,
			kdtls_is_server(session) ?
				KDTLS_CLIENT_LACKS_PSK :
				"the server did not take the pre-shared key; check the identity");
	if (config->pin_count && !is_pinned(config, X509_STORE_CTX_get0_cert(store)))
		return refuse(
			session, store,
			"the peer's certificate has another fingerprint; check the one given");
	if (checks_chains(config) &&
	    check_chain(session, store, SSL_get_session(ssl), &session->error))
		return 0;
	/* A CRL that did not apply leaves errors, which OpenSSL would take for the handshake's. */
	ERR_clear_error();
	kdtls_lifetime_start(session);
	return 1;
}

int kdtls_trust_check_crls(const struct kdtls_config *config, struct kdtls_error *err)
{
	if (!config->crls || config->system_roots)
		return 0;
	if (!config->cas)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
				  "a CRL has no effect without a CA; add the CA's certificate too");
	if (config->skip_verify)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
				  "a CRL has no effect if peers are not verified; %s",
				  "turn the insecure option off, or remove the CRL");
	return 0;
}

void kdtls_trust_attach(struct kdtls_config *config)
{
	SSL_CTX_set_cert_verify_callback(config->ctx, verify, NULL);
}

int kdtls_trust_check_name(const struct kdtls_config *config, enum dtls_role role, const char *name,
			   struct kdtls_error *err)
{
	bool checks_chain = config->cas ||
			    (role == DTLS_ROLE_CLIENT && client_uses_system_roots(config));

	/* To OpenSSL, an empty name matches anything and a leading dot any subdomain. */
	if (name && (!*name || *name == '.' || strlen(name) > KDTLS_MAX_NAME))
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
				  "'%.64s' is not a host name or an IP address", name);
	if (config->skip_verify)
		return 0;
	if (role == DTLS_ROLE_CLIENT && checks_chain && !name)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
				  "a client must name its server, or trust it by fingerprint");
	if (role == DTLS_ROLE_SERVER && !checks_chain && name)
		return kdtls_fail(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"a server can check its clients' name only against a CA; add one");
	return 0;
}

/* Certificates have neither an IPv6 zone nor the root's dot. */
static bool expect_name(struct kdtls_session *session, const char *name)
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
	       (kdtls_is_server(session) ||
		SSL_set_tlsext_host_name(session->ssl, session->peer_name));
}

int kdtls_trust_apply(struct kdtls_session *session, const char *name, struct kdtls_error *err)
{
	const struct kdtls_config *config = session->config;
	X509_STORE *store = config->cas;
	int mode = SSL_VERIFY_PEER;

	if (kdtls_trust_check_name(config, session->role, name, err))
		return -1;
	if (name && !expect_name(session, name))
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
				  "'%s' is not a host name in ASCII or an IP address", name);

	if (!kdtls_is_server(session))
		store = store ?: config->system_roots;
	else if (config->pin_count || (config->cas && !config->skip_verify) ||
		 kdtls_trust_demands_psk(session))
		mode |= SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
	else if (!config->skip_verify)
		mode = SSL_VERIFY_NONE;
	SSL_set_verify(session->ssl, mode, NULL);

	/* Resumption skips every check, so it must be under the same rules and name. */
	memcpy(session->policy, config->policy, sizeof(session->policy));
	if (kdtls_policy_add(session->policy, "name", session->peer_name,
			     strlen(session->peer_name), err))
		return -1;
	if (!SSL_set_session_id_context(session->ssl, session->policy, sizeof(session->policy)) ||
	    (store && !SSL_set1_verify_cert_store(session->ssl, store)))
		return kdtls_fail_memory(err);
	return 0;
}
