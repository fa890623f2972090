// SPDX-License-Identifier: MIT
/* Whom this end trusts, and the check of the peer's certificate. */
#include <arpa/inet.h>

#include <openssl/x509v3.h>

#include "hex.h"
#include "session.h"

static int fail_mixed_cas(struct kdtls_error *err)
{
	return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
			  "a configuration that shares another's CAs can have no others");
}

static int add_cas(struct kdtls_config *config, struct stack_st_X509 *certs,
		   struct kdtls_error *err)
{
	u8 digest[KDTLS_DIGEST_LEN];

	if (config->shares_cas)
		return fail_mixed_cas(err);
	if (!config->cas)
		config->cas = X509_STORE_new();
	/* What the user names is an anchor, whether or not it signed itself. */
	if (!config->cas || !X509_STORE_set_flags(config->cas, X509_V_FLAG_PARTIAL_CHAIN))
		return kdtls_fail_memory(err);
	for (int i = 0; i < sk_X509_num(certs); i++) {
		X509 *cert = sk_X509_value(certs, i);

		if (!X509_digest(cert, EVP_sha256(), digest, NULL) ||
		    kdtls_policy_add(config->policy, "ca", digest, sizeof(digest), err) ||
		    !X509_STORE_add_cert(config->cas, cert))
			return kdtls_fail_memory(err);
	}
	return 0;
}

static int add_cas_of(struct kdtls_config *config, const struct kdtls_file *file,
		      struct kdtls_error *err)
{
	struct stack_st_X509 *certs = kdtls_parse_certs(file, err);
	int failed = certs ? add_cas(config, certs, err) : -1;

	kdtls_certs_free(certs);
	return failed;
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
	if (!X509_STORE_up_ref(store))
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
	if (config->cas || config->shares_cas)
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
	X509_STORE *roots;

	if (config->system_roots || !client_uses_system_roots(config))
		return 0;
	roots = X509_STORE_new();
	if (!roots || !X509_STORE_set_default_paths(roots)) {
		X509_STORE_free(roots);
		return kdtls_fail_memory(err);
	}
	config->system_roots = roots;
	return 0;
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

/* Returns 1 to accept the peer. */
static int verify(X509_STORE_CTX *store, void *arg)
{
	SSL *ssl = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx());
	struct kdtls_session *session = kdtls_session_of(ssl);
	const struct kdtls_config *config = session->config;
	bool checks_chain = !config->skip_verify && (config->cas || !config->pin_count);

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
	if (checks_chain && X509_verify_cert(store) != 1) {
		kdtls_explain_verify(session, store);
		return 0;
	}
	if (checks_chain &&
	    !kdtls_proof_keep(SSL_get_session(ssl), X509_STORE_CTX_get0_chain(store), INT64_MAX)) {
		kdtls_session_fail_memory(session);
		return 0;
	}
	kdtls_lifetime_start(session, checks_chain ? X509_STORE_CTX_get0_chain(store) : NULL);
	return 1;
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
