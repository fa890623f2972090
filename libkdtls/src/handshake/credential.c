// SPDX-License-Identifier: MIT
/*
 * What a peer has proved. To check it again, a session without a socket is made from the new
 * configuration, and is given the peer's certificates or key as its handshake would be.
 * A chain that another TLS library has received is checked in the same way.
 */
#include <search.h>

#include "config/groups.h"
#include "config/names.h"
#include "handshake/conninfo.h"
#include "handshake/fail.h"
#include "handshake/psk.h"
#include "handshake/raw_key.h"
#include "handshake/verify.h"

/**
 * struct kdtls_credential - what a peer has proved, and on which terms
 * @role: this end's
 * @suite: the cipher suite, which implies the version; or NULL if the peer had no handshake here
 * @group: from SSL_get_negotiated_group(), or 0 if there was no key exchange
 * @alpn: the application protocol, or NULL
 * @peer_name: the name to expect if the configuration has none, or NULL
 * @server_name: that the client asked for, for the application's PSK callback; or NULL
 * @hello_id: the session ID of its hello, for the same
 * @hello_id_len: of @hello_id, or 0
 * @psk_identity: or NULL if no pre-shared key was used
 * @psk: recognizes that key
 * @certificates: the DER of all that the peer sent, from the leaf on
 * @raw_key: a counted reference to the key that it sent instead, or NULL
 * @subject: KDTLS_FACT_PEER_SUBJECT, or NULL
 * @fingerprint: KDTLS_FACT_PEER_FINGERPRINT, or NULL
 * @not_after: the end of the leaf's validity, or 0
 * @names: in lower case, in the certificate's order and without repeats
 * @name_count: the length of @names
 *
 * It never changes once it is made, so it has no lock. It refers to no configuration.
 */
struct kdtls_credential {
	enum dtls_role role;
	const struct kdtls_cipher_suite *suite;
	int group;
	char *alpn;
	char *peer_name;
	char *server_name;
	u8 hello_id[KDTLS_MAX_SESSION_ID];
	u8 hello_id_len;
	char *psk_identity;
	struct kdtls_psk_digest psk;
	struct kdtls_blob certificates;
	EVP_PKEY *raw_key;
	char *subject;
	char *fingerprint;
	int64_t not_after;
	char **names;
	unsigned int name_count;
};

/* @seen is a tsearch() tree of the names so far, since a peer can send thousands. */
struct name_collector {
	struct kdtls_credential *credential;
	void *seen;
};

static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

static int add_name(void *arg, const char *name, size_t len)
{
	struct name_collector *collector = arg;
	struct kdtls_credential *credential = collector->credential;
	char **names, **node, *lower;

	names = reallocarray(credential->names, credential->name_count + 1, sizeof(*names));
	if (!names)
		return -1;
	credential->names = names;
	lower = calloc(1, len + 1);
	if (!lower)
		return -1;
	for (size_t i = 0; i < len; i++)
		lower[i] = kdtls_ascii_lower(name[i]);
	node = tsearch(lower, &collector->seen, compare_names);
	if (node && *node == lower)
		names[credential->name_count++] = lower;
	else
		free(lower);
	return node ? 0 : -1;
}

static void keep_name(void *name)
{
}

static bool read_leaf(struct kdtls_credential *credential, X509 *leaf, struct kdtls_chain_info info)
{
	struct name_collector collector = { .credential = credential };
	int failed;

	if (!leaf)
		return true;
	credential->not_after = kdtls_asn1_time_to_unix(X509_get0_notAfter(leaf));
	failed = kdtls_names_walk(leaf, !info.common_name_excluded, add_name, &collector);
	tdestroy(collector.seen, keep_name);
	return !failed;
}

static bool copy_certificates(struct kdtls_credential *credential,
			      const struct kdtls_session *session)
{
	struct kdtls_blob *all = &credential->certificates;
	u8 *end;

	for (unsigned int i = 0; i < session->certificate_count; i++)
		all->len += session->certificates[i].len;
	if (!all->len)
		return true;
	all->data = malloc(all->len);
	end = all->data;
	for (unsigned int i = 0; end && i < session->certificate_count; i++)
		end = mempcpy(end, session->certificates[i].data, session->certificates[i].len);
	return end;
}

static bool copy_raw_key(struct kdtls_credential *credential, const struct kdtls_session *session)
{
	EVP_PKEY *key = kdtls_raw_key_of(SSL_get_session(session->ssl));

	if (key && !EVP_PKEY_up_ref(key))
		return false;
	credential->raw_key = key;
	return true;
}

static bool copy_text(char **copy, const char *text)
{
	*copy = text ? strdup(text) : NULL;
	return !text || *copy;
}

static bool copy_psk(struct kdtls_credential *credential, const struct kdtls_session *session)
{
	const char *identity = kdtls_session_fact(session, KDTLS_FACT_PSK_IDENTITY);

	credential->hello_id_len = session->hello_id_len;
	memcpy(credential->hello_id, session->hello_id, session->hello_id_len);
	return !identity || (copy_text(&credential->psk_identity, identity) &&
			     copy_text(&credential->server_name,
				       kdtls_session_fact(session, KDTLS_FACT_SERVER_NAME)) &&
			     kdtls_psk_get_digest(session, &credential->psk));
}

static bool copy_peer(struct kdtls_credential *credential, const struct kdtls_session *session)
{
	/* A name that a server had from its configuration ends with that configuration. */
	bool keeps_name = *session->peer_name &&
			  (session->peer_name_given || !kdtls_session_is_server(session));

	credential->role = session->role;
	return copy_text(&credential->peer_name, keeps_name ? session->peer_name : NULL) &&
	       copy_text(&credential->subject,
			 session->facts[KDTLS_FACT_PEER_SUBJECT - KDTLS_FACT_PROTOCOL]) &&
	       copy_text(&credential->fingerprint,
			 session->facts[KDTLS_FACT_PEER_FINGERPRINT - KDTLS_FACT_PROTOCOL]);
}

static bool fill(struct kdtls_credential *credential, const struct kdtls_session *session)
{
	credential->suite = kdtls_suite_of(SSL_get_current_cipher(session->ssl));
	if (kdtls_session_fact(session, KDTLS_FACT_GROUP))
		credential->group = SSL_get_negotiated_group(session->ssl);
	return copy_text(&credential->alpn, kdtls_session_fact(session, KDTLS_FACT_ALPN)) &&
	       copy_peer(credential, session) && copy_psk(credential, session) &&
	       copy_certificates(credential, session) && copy_raw_key(credential, session) &&
	       read_leaf(credential, SSL_get0_peer_certificate(session->ssl),
			 kdtls_chain_info_get(SSL_get_session(session->ssl)));
}

struct kdtls_credential *kdtls_session_credential(const struct kdtls_session *session,
						  struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_credential *credential;

	if (kdtls_session_check_established(session, err))
		return NULL;
	if (kdtls_session_resumed(session)) {
		kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EOPNOTSUPP,
			"a resumed session lacks the peer's chain, so it cannot be checked again; set KDTLS_TICKETS to 0, or offer no ticket");
		return NULL;
	}
	credential = calloc(1, sizeof(*credential));
	if (credential && fill(credential, session))
		return credential;
	kdtls_credential_free(credential);
	kdtls_error_nomem(err);
	return NULL;
}

static int fail_term(struct kdtls_session *session, const char *kind, const char *name)
{
	return kdtls_session_fail(
		session, KDTLS_ERROR_VERIFY, EPROTONOSUPPORT,
		"the connection uses %s %s, which is no longer allowed; connect again", kind, name);
}

static int check_suite(struct kdtls_session *session, const struct kdtls_cipher_suite *suite)
{
	const struct kdtls_suite_list *allowed = &session->config->suites;
	u16 version = kdtls_suite_version(suite);
	bool has_version = false;

	for (unsigned int i = 0; i < allowed->count; i++) {
		if (allowed->suites[i] == suite)
			return 0;
		has_version |= kdtls_suite_version(allowed->suites[i]) == version;
	}
	if (has_version)
		return fail_term(session, "the cipher suite", suite->name);
	return fail_term(session, "DTLS", version == DTLS_PROTOCOL_1_3 ? "1.3" : "1.2");
}

static int check_group(struct kdtls_session *session, int group)
{
	int allowed = group ? kdtls_groups_allow(session->config, group) : 1;

	if (allowed < 0)
		return kdtls_session_fail_nomem(session);
	if (allowed)
		return 0;
	return fail_term(session, "the group", SSL_group_to_name(session->ssl, group) ?: "unknown");
}

/* As in a handshake, ALPN restricts nothing unless both ends use it. */
static int check_alpn(struct kdtls_session *session, const char *alpn)
{
	const struct kdtls_config *config = session->config;

	if (!alpn || !config->alpn)
		return 0;
	for (size_t at = 0; at < config->alpn_len; at += 1 + config->alpn[at]) {
		if (config->alpn[at] == strlen(alpn) &&
		    !memcmp(config->alpn + at + 1, alpn, config->alpn[at]))
			return 0;
	}
	return fail_term(session, "the ALPN protocol", alpn);
}

static int check_psk(struct kdtls_session *session, const struct kdtls_credential *credential)
{
	if (!copy_text(&session->facts[KDTLS_FACT_SERVER_NAME - KDTLS_FACT_PROTOCOL],
		       credential->server_name))
		return kdtls_session_fail_nomem(session);
	session->hello_id_len = credential->hello_id_len;
	memcpy(session->hello_id, credential->hello_id, credential->hello_id_len);
	return kdtls_psk_check_digest(session, credential->psk_identity, &credential->psk);
}

static int stop_at_name(void *arg, const char *name, size_t len)
{
	return 1;
}

/* The names cannot change, so a peer that a new handshake would give fewer is refused. */
static int check_names(struct kdtls_session *session, const struct kdtls_credential *credential,
		       X509 *leaf, const struct kdtls_chain_info *info)
{
	int has_name;

	if (!credential->name_count || !info->common_name_excluded)
		return 0;
	has_name = kdtls_names_walk(leaf, false, stop_at_name, NULL);
	if (has_name)
		return has_name < 0 ? kdtls_session_fail_nomem(session) : 0;
	return kdtls_session_fail(
		session, KDTLS_ERROR_VERIFY, EKEYREJECTED,
		"a CA's name constraints now exclude the peer's common name; have its certificate issued anew");
}

static int verify(struct kdtls_session *session, const struct kdtls_credential *credential,
		  struct stack_st_X509 *certs, struct kdtls_chain_info *info)
{
	/* In its own handshake such a server asks for no certificate, and so admits anyone. */
	if (!credential->suite && kdtls_session_is_server(session) &&
	    !kdtls_config_has_trust(session->config))
		return kdtls_session_fail(
			session, KDTLS_ERROR_VERIFY, EKEYREJECTED,
			"this server trusts no client's certificate; give it a CA or a fingerprint");
	return kdtls_verify_peer(session, certs, credential->raw_key, info);
}

static int check_certificates(struct kdtls_session *session,
			      const struct kdtls_credential *credential,
			      struct kdtls_chain_info *info)
{
	const struct kdtls_blob *der = &credential->certificates;
	struct stack_st_X509 *certs = sk_X509_new_null();
	int failed;

	/* OpenSSL decodes a certificate even if it lacks the memory for its public key. */
	errno = 0;
	if (!certs || (der->len && !kdtls_certs_read(certs, der->data, der->data + der->len)) ||
	    kdtls_openssl_lacked_memory())
		failed = kdtls_session_fail_nomem(session);
	else
		failed = verify(session, credential, certs, info) ?:
				 check_names(session, credential, sk_X509_value(certs, 0), info);
	kdtls_certs_free(certs);
	if (failed || !credential->suite || !kdtls_session_is_server(session) ||
	    session->config->keypair_count)
		return failed;
	return kdtls_session_fail(
		session, KDTLS_ERROR_VERIFY, EKEYREJECTED,
		"this server no longer has a certificate; give the client a pre-shared key");
}

static int check(struct kdtls_session *session, const struct kdtls_credential *credential,
		 __s64 *expiry)
{
	struct kdtls_chain_info info = {};
	struct kdtls_error deferred = {};

	/* The peer comes first, since a PSK suite is dropped along with the last key. */
	if (credential->psk_identity ? check_psk(session, credential) :
				       check_certificates(session, credential, &info)) {
		if (session->error.kind != KDTLS_ERROR_AGAIN)
			return -1;
		/* A hook cannot answer now, but the terms may still rule the peer out. */
		deferred = session->error;
		session->error = (struct kdtls_error){};
	}
	if ((credential->suite && check_suite(session, credential->suite)) ||
	    check_group(session, credential->group) || check_alpn(session, credential->alpn))
		return -1;
	if (deferred.kind)
		return kdtls_error_copy(&session->error, &deferred);
	if (expiry)
		*expiry = info.expiry;
	return 0;
}

int kdtls_credential_check(const struct kdtls_credential *credential, struct kdtls_config *config,
			   __s64 *expiry, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_session *session;
	const char *name;
	int failed;

	if (!credential)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL, "there is no credential");
	name = config && config->peer_name ? NULL : credential->peer_name;
	if (credential->suite)
		session = kdtls_session_alloc(config, credential->role, name, err);
	else
		session = kdtls_session_alloc_verifier(config, credential->role, name, err);
	if (!session)
		return -1;
	failed = check(session, credential, expiry) ? kdtls_error_copy(err, &session->error) : 0;
	kdtls_session_free(session);
	return failed;
}

/* Copies a caller's chain, which may be as long as one in a handshake. */
static int copy_chain(struct kdtls_session *session, struct kdtls_blob *all,
		      const struct kdtls_der *chain, size_t count)
{
	size_t limit = SSL_get_max_cert_list(session->ssl);
	u8 *end;

	for (size_t i = 0; i < count; i++) {
		if (!chain || (!chain[i].data && chain[i].len))
			return kdtls_session_fail(session, KDTLS_ERROR_USAGE, EINVAL,
						  "a certificate of the chain is NULL");
		if (chain[i].len > limit - all->len)
			return kdtls_session_fail(
				session, KDTLS_ERROR_VERIFY, EKEYREJECTED,
				"the peer's chain has over %zu bytes; have it send fewer certificates",
				limit);
		all->len += chain[i].len;
	}
	if (!all->len)
		return kdtls_session_fail(
			session, KDTLS_ERROR_VERIFY, EKEYREJECTED, "%s",
			kdtls_session_is_server(session) ?
				KDTLS_CLIENT_LACKS_CERTIFICATE :
				"the server sent no certificate; give it one that this client trusts");
	all->data = malloc(all->len);
	end = all->data;
	for (size_t i = 0; end && i < count; i++)
		end = mempcpy(end, chain[i].data ?: "", chain[i].len);
	return end ? 0 : kdtls_session_fail_nomem(session);
}

/* Each entry must be one whole certificate. */
static int decode_chain(struct kdtls_session *session, struct stack_st_X509 *certs,
			const struct kdtls_der *chain, size_t count)
{
	errno = 0;
	for (size_t i = 0; i < count; i++) {
		const u8 *der = chain[i].data;
		bool decoded = der && kdtls_certs_read(certs, der, der + chain[i].len);

		if (kdtls_openssl_lacked_memory())
			return kdtls_session_fail_nomem(session);
		if (!decoded || (size_t)sk_X509_num(certs) != i + 1)
			return kdtls_session_fail(
				session, KDTLS_ERROR_VERIFY, EKEYREJECTED,
				"certificate %zu of the peer's chain is malformed; have it issued anew",
				i + 1);
	}
	return 0;
}

static int accept_chain(struct kdtls_session *session, struct kdtls_credential *credential,
			struct stack_st_X509 *certs, __s64 *expiry)
{
	X509 *leaf = sk_X509_value(certs, 0);
	struct kdtls_chain_info info = {};

	if (verify(session, credential, certs, &info))
		return -1;
	if (!kdtls_hs_conninfo_describe_peer(session, leaf) || !copy_peer(credential, session) ||
	    !read_leaf(credential, leaf, info))
		return kdtls_session_fail_nomem(session);
	if (expiry)
		*expiry = info.expiry;
	return 0;
}

struct kdtls_credential *kdtls_chain_check(struct kdtls_config *config, enum dtls_role role,
					   const struct kdtls_der *certificates, size_t count,
					   __s64 *expiry, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_session *session = kdtls_session_alloc_verifier(config, role, NULL, err);
	struct kdtls_credential *credential;
	struct stack_st_X509 *certs;
	int failed;

	if (!session)
		return NULL;
	credential = calloc(1, sizeof(*credential));
	certs = sk_X509_new_null();
	if (!credential || !certs)
		failed = kdtls_session_fail_nomem(session);
	else
		failed = copy_chain(session, &credential->certificates, certificates, count) ||
			 decode_chain(session, certs, certificates, count) ||
			 accept_chain(session, credential, certs, expiry);
	kdtls_certs_free(certs);
	if (failed) {
		kdtls_credential_free(credential);
		credential = NULL;
		kdtls_error_copy(err, &session->error);
	}
	kdtls_session_free(session);
	return credential;
}

const char *kdtls_credential_fact(const struct kdtls_credential *credential, enum kdtls_fact fact)
{
	if (!credential)
		return NULL;
	switch (fact) {
	case KDTLS_FACT_PSK_IDENTITY:
		return credential->psk_identity;
	case KDTLS_FACT_PEER_SUBJECT:
		return credential->subject;
	case KDTLS_FACT_PEER_FINGERPRINT:
		return credential->fingerprint;
	default:
		return NULL;
	}
}

const char *kdtls_credential_name(const struct kdtls_credential *credential, unsigned int index)
{
	return credential && index < credential->name_count ? credential->names[index] : NULL;
}

__s64 kdtls_credential_not_after(const struct kdtls_credential *credential)
{
	return credential ? credential->not_after : 0;
}

void kdtls_credential_free(struct kdtls_credential *credential)
{
	if (!credential)
		return;
	for (unsigned int i = 0; i < credential->name_count; i++)
		free(credential->names[i]);
	free(credential->names);
	free(credential->certificates.data);
	EVP_PKEY_free(credential->raw_key);
	free(credential->subject);
	free(credential->fingerprint);
	free(credential->psk_identity);
	free(credential->server_name);
	free(credential->peer_name);
	free(credential->alpn);
	explicit_bzero(&credential->psk, sizeof(credential->psk));
	free(credential);
}
