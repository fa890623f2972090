// SPDX-License-Identifier: MIT
#include <openssl/x509v3.h>

#include "config/keypair.h"
#include "config/names.h"
#include "handshake/chain_info.h"
#include "handshake/conninfo.h"
#include "handshake/explain.h"
#include "handshake/fail.h"
#include "handshake/psk.h"
#include "handshake/raw_key.h"
#include "handshake/verify.h"
#include "util/limits.h"

#define MAX_EXPORT_LABEL 249

/* A NULL @value clears the entry. Returns false if out of memory. */
static bool set_bytes(struct kdtls_session *session, enum kdtls_fact fact, const void *value,
		      size_t len)
{
	char **slot = &session->facts[fact - KDTLS_FACT_PROTOCOL];

	free(*slot);
	*slot = value ? strndup(value, len) : NULL;
	return !value || *slot;
}

static bool set_string(struct kdtls_session *session, enum kdtls_fact fact, const char *value)
{
	return set_bytes(session, fact, value, value ? strlen(value) : 0);
}

static bool set_fingerprint(struct kdtls_session *session, const X509 *leaf,
			    const EVP_PKEY *raw_key)
{
	char fingerprint[3 * KDTLS_DIGEST_LEN];
	u8 digest[KDTLS_DIGEST_LEN];

	return kdtls_key_fingerprint(leaf, raw_key, digest) &&
	       OPENSSL_buf2hexstr_ex(fingerprint, sizeof(fingerprint), NULL, digest, sizeof(digest),
				     ':') &&
	       set_string(session, KDTLS_FACT_PEER_FINGERPRINT, fingerprint);
}

/* A name with a zero byte is left out, since it would pass for a shorter one. */
static bool set_common_name(struct kdtls_session *session, const X509_NAME *subject)
{
	int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1), len;
	bool done = set_string(session, KDTLS_FACT_PEER_COMMON_NAME, NULL);
	u8 *name;

	if (at < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, at) >= 0)
		return done;
	len = ASN1_STRING_to_UTF8(&name,
				  X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
	if (len < 0)
		return !kdtls_openssl_lacked_memory();
	if (len && !memchr(name, '\0', len))
		done = set_bytes(session, KDTLS_FACT_PEER_COMMON_NAME, name, len);
	OPENSSL_free(name);
	return done;
}

bool kdtls_hs_conninfo_describe_peer(struct kdtls_session *session, const X509 *leaf)
{
	BIO *text = BIO_new(BIO_s_mem());
	char *subject;
	bool done;

	done = text &&
	       X509_NAME_print_ex(text, X509_get_subject_name(leaf), 0, XN_FLAG_RFC2253) >= 0 &&
	       BIO_write(text, "", 1) == 1 && BIO_get_mem_data(text, &subject) > 0 &&
	       set_string(session, KDTLS_FACT_PEER_SUBJECT, subject);
	BIO_free(text);
	return done && set_fingerprint(session, leaf, NULL) &&
	       set_common_name(session, X509_get_subject_name(leaf));
}

static bool store_certificate(struct kdtls_session *session, const X509 *cert)
{
	struct kdtls_blob *der = &session->certificates[session->certificate_count];
	int len = i2d_X509(cert, &der->data);

	if (len <= 0)
		return false;
	der->len = len;
	session->certificate_count++;
	return true;
}

static bool collect_certificates(struct kdtls_session *session)
{
	struct stack_st_X509 *chain = SSL_get_peer_cert_chain(session->ssl);
	const X509 *leaf = SSL_get0_peer_certificate(session->ssl);
	const EVP_PKEY *raw_key = kdtls_raw_key_of(SSL_get_session(session->ssl));
	int count = chain && !SSL_session_reused(session->ssl) ? sk_X509_num(chain) : 0;

	if (!leaf)
		return !raw_key || set_fingerprint(session, NULL, raw_key);
	session->certificates = calloc(count + 1, sizeof(*session->certificates));
	if (!session->certificates || !store_certificate(session, leaf))
		return false;
	/* Only on a client does OpenSSL's chain start with the leaf. */
	for (int i = !kdtls_session_is_server(session); i < count; i++) {
		if (!store_certificate(session, sk_X509_value(chain, i)))
			return false;
	}
	return kdtls_hs_conninfo_describe_peer(session, leaf);
}

static const char *group_name(struct kdtls_session *session)
{
	int exchange = SSL_CIPHER_get_kx_nid(SSL_get_pending_cipher(session->ssl)), group;

	if (exchange == NID_kx_psk ||
	    (session->version == DTLS_PROTOCOL_1_2 && SSL_session_reused(session->ssl)))
		return NULL;
	group = SSL_get_negotiated_group(session->ssl);
	return group ? SSL_group_to_name(session->ssl, group) : NULL;
}

/*
 * Leaves the facts in the socket, for a process that inherits it. The certificate is not among
 * them, since it would add a fifth or more to the kernel's memory for an idle connection.
 */
static int store_in_socket(struct kdtls_session *session)
{
	static const struct {
		enum kdtls_fact fact;
		int option;
	} texts[] = {
		{ KDTLS_FACT_ALPN, DTLS_ALPN },
		{ KDTLS_FACT_SERVER_NAME, DTLS_SERVER_NAME },
		{ KDTLS_FACT_PSK_IDENTITY, DTLS_PEER_PSK_IDENTITY },
		{ KDTLS_FACT_PEER_SUBJECT, DTLS_PEER_SUBJECT },
		{ KDTLS_FACT_PEER_FINGERPRINT, DTLS_PEER_FINGERPRINT },
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		const char *text = session->facts[texts[i].fact - KDTLS_FACT_PROTOCOL];
		size_t len = text ? strlen(text) : 0;
		int result;

		if (!len || len > KDTLS_MAX_SOCKET_FACT)
			continue;
		/* Anyone can claim a subject, and the reader would take it as verified. */
		if (texts[i].option == DTLS_PEER_SUBJECT &&
		    !kdtls_verify_peer_is_authenticated(session))
			continue;
		result = kdtls_kernel_set(session->fd, texts[i].option, text, len);
		if (result)
			return kdtls_explain_errno(session, -result);
	}
	return 0;
}

int kdtls_hs_conninfo_collect(struct kdtls_session *session)
{
	SSL *ssl = session->ssl;
	const SRTP_PROTECTION_PROFILE *srtp = SSL_get_selected_srtp_profile(ssl);
	bool is_1_3 = session->version == DTLS_PROTOCOL_1_3;
	unsigned int alpn_len;
	const u8 *alpn;

	SSL_get0_alpn_selected(ssl, &alpn, &alpn_len);
	if (set_string(session, KDTLS_FACT_PROTOCOL, is_1_3 ? "DTLS 1.3" : "DTLS 1.2") &&
	    set_string(session, KDTLS_FACT_CIPHER,
		       SSL_CIPHER_standard_name(SSL_get_pending_cipher(ssl))) &&
	    set_string(session, KDTLS_FACT_GROUP, group_name(session)) &&
	    set_bytes(session, KDTLS_FACT_ALPN, alpn, alpn_len) &&
	    set_string(session, KDTLS_FACT_SRTP_PROFILE, srtp ? srtp->name : NULL) &&
	    set_string(session, KDTLS_FACT_SERVER_NAME,
		       SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name)) &&
	    set_string(session, KDTLS_FACT_PSK_IDENTITY, kdtls_psk_identity(session)) &&
	    collect_certificates(session))
		return store_in_socket(session);
	return kdtls_session_fail_nomem(session);
}

void kdtls_hs_conninfo_set_sni(struct kdtls_session *session)
{
	set_string(session, KDTLS_FACT_SERVER_NAME,
		   SSL_get_servername(session->ssl, TLSEXT_NAMETYPE_host_name));
}

/* In DTLS 1.3 OpenSSL asks for a pre-shared key before it has parsed the name. */
void kdtls_hs_conninfo_set_early_sni(struct kdtls_session *session)
{
	char name[KDTLS_MAX_SERVER_NAME + 1];
	const u8 *body;
	size_t len;

	if (SSL_version(session->ssl) != DTLS_PROTOCOL_1_3)
		kdtls_hs_conninfo_set_sni(session);
	else if (SSL_client_hello_get0_ext(session->ssl, TLSEXT_TYPE_server_name, &body, &len) &&
		 kdtls_sni_parse(body, len, name))
		set_string(session, KDTLS_FACT_SERVER_NAME, name);
	else
		set_string(session, KDTLS_FACT_SERVER_NAME, NULL);
}

void kdtls_hs_conninfo_free(struct kdtls_session *session)
{
	for (size_t i = 0; i < ARRAY_SIZE(session->facts); i++)
		free(session->facts[i]);
	for (unsigned int i = 0; i < session->certificate_count; i++)
		OPENSSL_free(session->certificates[i].data);
	free(session->certificates);
}

const char *kdtls_session_fact(const struct kdtls_session *session, enum kdtls_fact fact)
{
	size_t index = (size_t)fact - KDTLS_FACT_PROTOCOL;

	if (!session || index >= ARRAY_SIZE(session->facts))
		return NULL;
	if (fact != KDTLS_FACT_SERVER_NAME && session->state != KDTLS_STATE_ESTABLISHED)
		return NULL;
	return session->facts[index];
}

/* To OpenSSL, a DTLS 1.3 external key is a resumed session too. */
int kdtls_session_resumed(const struct kdtls_session *session)
{
	return !kdtls_session_check_established(session, NULL) &&
	       SSL_session_reused(session->ssl) &&
	       !kdtls_session_fact(session, KDTLS_FACT_PSK_IDENTITY);
}

int kdtls_session_uses_config(const struct kdtls_session *session,
			      const struct kdtls_config *config)
{
	return session && session->config == config;
}

const void *kdtls_session_certificate(const struct kdtls_session *session, unsigned int index,
				      size_t *len)
{
	bool exists = !kdtls_session_check_established(session, NULL) &&
		      index < session->certificate_count;

	if (len)
		*len = exists ? session->certificates[index].len : 0;
	return exists ? session->certificates[index].data : NULL;
}

__s64 kdtls_session_expiry(const struct kdtls_session *session)
{
	if (!kdtls_session_certificate(session, 0, NULL))
		return 0;
	return kdtls_chain_info_get(SSL_get_session(session->ssl)).expiry;
}

static int walk_names(const struct kdtls_session *session, kdtls_name_fn *visit, void *arg)
{
	if (!kdtls_session_certificate(session, 0, NULL))
		return 0;
	return kdtls_names_walk(
		SSL_get0_peer_certificate(session->ssl),
		!kdtls_chain_info_get(SSL_get_session(session->ssl)).common_name_excluded, visit,
		arg);
}

/* Unlike strncasecmp(), this does not depend on the locale. */
static int is_name(void *arg, const char *name, size_t len)
{
	const char *wanted = arg;

	for (size_t i = 0; i < len; i++) {
		if (kdtls_ascii_lower(name[i]) != kdtls_ascii_lower(wanted[i]))
			return 0;
	}
	return !wanted[len];
}

int kdtls_session_peer_named(const struct kdtls_session *session, const char *name)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();

	return name && walk_names(session, is_name, (void *)name) > 0;
}

int kdtls_session_export(struct kdtls_session *session, const char *label, const void *context,
			 size_t context_len, void *out, size_t out_len, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();

	if (kdtls_session_check_established(session, err))
		return -1;
	if (!label || !*label || strlen(label) > MAX_EXPORT_LABEL || !out || !out_len ||
	    context_len > (context ? UINT16_MAX : 0))
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"the exporter needs a label of 1 to 249 bytes, a context of at most 65,535, and room for its output");
	if (SSL_export_keying_material(session->ssl, out, out_len, label, strlen(label), context,
				       context_len, !!context) != 1)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"cannot export keying material (%s); check the label and length",
			kdtls_openssl_reason());
	return 0;
}
