// SPDX-License-Identifier: MIT
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "config/crl.h"
#include "handshake/explain.h"
#include "handshake/fail.h"
#include "handshake/hooks.h"
#include "handshake/psk.h"
#include "handshake/ssl_ctx.h"
#include "handshake/verify.h"
#include "util/clock.h"
#include "util/version.h"

#define WRONG_PSK_MS 1000

struct explanation {
	int code;
	const char *text;
};

static const struct explanation alerts[] = {
	{ SSL_AD_CLOSE_NOTIFY, "the peer closed the connection during the handshake; see its log" },
	{
		SSL_AD_HANDSHAKE_FAILURE,
		"the peer found no settings that it accepts; compare the two ends' DTLS versions, cipher suites, groups and credentials",
	},
	{
		SSL_AD_INSUFFICIENT_SECURITY,
		"the peer demands stronger settings; compare the two ends' DTLS versions, cipher suites, groups and credentials",
	},
	{ SSL_AD_PROTOCOL_VERSION,
	  "the peer speaks no DTLS version that this end offers; allow the other" },
	{ SSL_AD_BAD_CERTIFICATE,
	  "the peer refused this end's certificate; check its name and issuer" },
	{ SSL_AD_CERTIFICATE_UNKNOWN, "the peer refused this end's certificate; see its log" },
	{ SSL_AD_UNSUPPORTED_CERTIFICATE,
	  "the peer cannot use this end's certificate; check its purposes" },
	{ SSL_AD_CERTIFICATE_REVOKED,
	  "the peer says that this end's certificate is revoked; replace it" },
	{ SSL_AD_CERTIFICATE_EXPIRED,
	  "the peer says that this end's certificate has expired; renew it" },
	{ SSL_AD_UNKNOWN_CA,
	  "the peer does not trust the issuer of this end's certificate; give it the CA" },
	{ SSL_AD_CERTIFICATE_REQUIRED,
	  "the peer demands a client certificate or pre-shared key; give one" },
	{ SSL_AD_UNKNOWN_PSK_IDENTITY,
	  "the peer does not know the pre-shared key's identity; check it" },
	{ SSL_AD_DECRYPT_ERROR,
	  "the peer could not verify this end; check its key, and any PSK identity" },
	{ SSL_AD_UNRECOGNIZED_NAME,
	  "the peer does not serve the name that was asked for; check it" },
	{ SSL_AD_NO_APPLICATION_PROTOCOL,
	  "the peer speaks none of the ALPN protocols; compare the lists" },
	{ SSL_AD_INTERNAL_ERROR,
	  "the peer is overloaded or has a fault; try again, and see its log" },
	{ SSL_AD_ACCESS_DENIED, "the peer denies access to this end; see its log" },
	{}
};

static const struct explanation reasons[] = {
	{
		SSL_R_NO_SHARED_CIPHER,
		"the peer offers no cipher suite that fits; compare the two ends' DTLS versions, cipher suites, groups and credentials",
	},
	{ SSL_R_NO_SUITABLE_KEY_SHARE, "the peer offers no group that fits; compare the lists" },
	{ SSL_R_NO_SUITABLE_GROUPS, "none of the groups fits the DTLS version; add X25519" },
	{ SSL_R_UNSUPPORTED_PROTOCOL, "the peer speaks another DTLS version; allow a common one" },
	{ SSL_R_NO_APPLICATION_PROTOCOL, "the peer has no ALPN protocol in common; compare lists" },
	{ SSL_R_BAD_EXTENSION, "the peer sent an extension that is faulty or was not asked for" },
	{ SSL_R_ATTEMPT_TO_REUSE_SESSION_IN_DIFFERENT_CONTEXT,
	  "the server claims to resume a session that never was; it must do a full handshake" },
	{ SSL_R_NO_SHARED_SIGNATURE_ALGORITHMS,
	  "the peer can use none of this end's certificates or keys; compare their types" },
	{}
};

static const char *look_up(const struct explanation *table, int code)
{
	while (table->text && table->code != code)
		table++;
	return table->text;
}

#define SECOND_HELLO_REFUSED \
	"the peer refused the second hello; its cookie has expired, or the server has restarted or stepped its clock, or this end's address has changed; try again"
#define FIRST_HELLO_REFUSED \
	"the peer found no settings that it accepts; compare the two ends' DTLS versions, cipher suites, groups and credentials. A small device may have only CCM_8 suites, which must be named, only CBC suites, which are not supported, or only a raw public key, which needs its fingerprint"

/* Adds to the error, if the server may have failed to reassemble this client's hello. */
static int mention_large_hello(struct kdtls_session *session)
{
	size_t len = session->flight.fragmented_hello;
	char *text = session->error.text;
	size_t used = strlen(text);

	if (len && kdtls_session_awaits_server_hello(session))
		snprintf(
			text + used, sizeof(session->error.text) - used,
			". The hello, of %zu bytes, may be too large for it; try the groups X25519:P-256",
			len);
	return -1;
}

int kdtls_explain_alert(struct kdtls_session *session, u8 alert)
{
	const char *text = look_up(alerts, alert) ?:
						    "the peer abandoned the handshake; see its log";
	const char *name = SSL_alert_desc_string_long(alert);

	if (session->error.kind)
		return -1;
	if (alert == SSL_AD_PROTOCOL_VERSION && !KDTLS_HAVE_1_3)
		text = "the peer refused the version, and " KDTLS_LACKS_1_3;
	/* With only a part of the server's flight, a client still repeats its hello. */
	if (alert == SSL_AD_ILLEGAL_PARAMETER && !kdtls_session_is_server(session) &&
	    !session->finished_written && session->rx.next_message)
		text = SECOND_HELLO_REFUSED;
	if (alert == SSL_AD_HANDSHAKE_FAILURE && kdtls_session_awaits_server_hello(session))
		text = FIRST_HELLO_REFUSED;
	if (!strcmp(name, "unknown"))
		name = "";
	kdtls_session_fail(session, KDTLS_ERROR_ALERT, ECONNRESET, "%s (alert %u%s%s)", text, alert,
			   *name ? ", " : "", name);
	session->error.alert = alert;
	return alert == SSL_AD_HANDSHAKE_FAILURE || alert == SSL_AD_DECODE_ERROR ||
			       alert == SSL_AD_RECORD_OVERFLOW ?
		       mention_large_hello(session) :
		       -1;
}

/* The identity that the client offered last, for a message. */
static const char *show_identity(const struct kdtls_session *session, char *text)
{
	return kdtls_identity_show(session->last_psk ? session->last_psk->identity : "", text);
}

#define ONLY_CCM_8 \
	"the client offers only CCM_8 suites, which are off by default for their short tags; name the one that it needs in the cipher suites"
#define ONLY_CBC \
	"the client offers only CBC suites, which are not supported; turn on a GCM, CCM or ChaCha20 suite there"

/* Returns why a server could use none of the client's suites, if their kind is the cause. */
static const char *explain_suites(const struct kdtls_session *session)
{
	struct stack_st_SSL_CIPHER *offered = SSL_get_client_ciphers(session->ssl);
	bool has_ccm_8 = false, has_cbc = false;

	for (int i = 0; i < sk_SSL_CIPHER_num(offered); i++) {
		const SSL_CIPHER *cipher = sk_SSL_CIPHER_value(offered, i);
		const char *name = SSL_CIPHER_standard_name(cipher) ?: "";

		if (kdtls_config_offers(session->config, cipher))
			return NULL;
		if (kdtls_suite_of(cipher) && !strstr(name, "_CCM_8"))
			return NULL;
		has_ccm_8 |= !!kdtls_suite_of(cipher);
		has_cbc |= !!strstr(name, "_CBC_");
	}
	if (has_ccm_8)
		return ONLY_CCM_8;
	if (has_cbc)
		return ONLY_CBC;
	return NULL;
}

int kdtls_explain_openssl(struct kdtls_session *session)
{
	unsigned long code = ERR_peek_error();
	int reason = ERR_GET_LIB(code) == ERR_LIB_SSL ? ERR_GET_REASON(code) : 0;
	char identity[KDTLS_IDENTITY_SIZE];
	const char *text = NULL;

	/* OpenSSL skips a cookie from the future or long past, and then fails in these ways. */
	if (session->cookie_unseen && !session->error.kind &&
	    (reason == SSL_R_BINDER_DOES_NOT_VERIFY ||
	     reason == SSL_R_COOKIE_GEN_CALLBACK_FAILURE)) {
		session->alert_out = SSL_AD_ILLEGAL_PARAMETER;
		return kdtls_session_fail(
			session, KDTLS_ERROR_SYSTEM, ESTALE,
			"this machine's clock stepped between the client's two hellos; have it try again");
	}
	if (session->psk_unknown &&
	    (reason == SSL_R_PSK_IDENTITY_NOT_FOUND || !session->config->keypair_count))
		return kdtls_session_fail(
			session, KDTLS_ERROR_VERIFY, EKEYREJECTED,
			"the client's PSK identity is unknown; add the key of %.200s",
			show_identity(session, identity));
	if (reason == SSL_R_BINDER_DOES_NOT_VERIFY && session->last_psk && !session->psk_unknown)
		return kdtls_session_fail(
			session, KDTLS_ERROR_VERIFY, EKEYREJECTED,
			"the client's pre-shared key differs from this end's; compare the keys of %.200s",
			show_identity(session, identity));
	if (reason == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE)
		return kdtls_session_fail(session, KDTLS_ERROR_VERIFY, EKEYREJECTED, "%s",
					  kdtls_verify_demand(session));
	if (reason == SSL_R_NO_SHARED_CIPHER)
		text = explain_suites(session);
	text = text ?: look_up(reasons, reason);
	if (text)
		return kdtls_session_fail(session, KDTLS_ERROR_PROTOCOL, EPROTO, "%s", text);
	return kdtls_session_fail(
		session, KDTLS_ERROR_PROTOCOL, EPROTO,
		"the handshake failed (%s); compare the two ends' DTLS versions, cipher suites, groups and credentials",
		kdtls_openssl_reason());
}

static void print_names(BIO *text, X509 *cert)
{
	GENERAL_NAMES *names = X509_get_ext_d2i(cert, NID_subject_alt_name, NULL, NULL);
	int count = sk_GENERAL_NAME_num(names);

	if (count <= 0) {
		X509_NAME_print_ex(text, X509_get_subject_name(cert), 0, XN_FLAG_RFC2253);
		BIO_puts(text, " and no subjectAltName");
	}
	for (int i = 0; i < count && i < 4; i++) {
		BIO_puts(text, i ? ", " : "");
		GENERAL_NAME_print(text, sk_GENERAL_NAME_value(names, i));
	}
	BIO_puts(text, count > 4 ? " and more" : "");
	GENERAL_NAMES_free(names);
}

/* Returns the remedy. */
static const char *print_verify_error(BIO *text, const char *name, X509_STORE_CTX *store)
{
	X509 *cert = X509_STORE_CTX_get_current_cert(store) ?: X509_STORE_CTX_get0_cert(store);
	int problem = X509_STORE_CTX_get_error(store);

	switch (problem) {
	case X509_V_ERR_HOSTNAME_MISMATCH:
	case X509_V_ERR_IP_ADDRESS_MISMATCH:
		BIO_printf(text, "does not match the name %s, as it has ", name);
		print_names(text, cert);
		return "expect a name that it has, or have it issued for this one";
	case X509_V_ERR_CERT_HAS_EXPIRED:
		BIO_puts(text, "expired on ");
		ASN1_TIME_print(text, X509_get0_notAfter(cert));
		return "renew it, or correct this machine's clock";
	case X509_V_ERR_CERT_NOT_YET_VALID:
		BIO_puts(text, "is not valid until ");
		ASN1_TIME_print(text, X509_get0_notBefore(cert));
		return "check both machines' clocks";
	case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
	case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
	case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
	case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
		BIO_puts(text, "was issued by an unknown CA, ");
		X509_NAME_print_ex(text, X509_get_issuer_name(cert), 0, XN_FLAG_RFC2253);
		return "to trust it, name its certificate as the CA file";
	case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
		BIO_puts(text, "is self-signed, and so from an unknown CA");
		return "to trust it, name it as the CA file or give its fingerprint";
	default:
		BIO_printf(text, "is not acceptable (%s)", X509_verify_cert_error_string(problem));
		return "have it issued anew";
	}
}

static const char *name_certificate(const struct kdtls_session *session, X509_STORE_CTX *store)
{
	bool is_issuer = X509_STORE_CTX_get_error_depth(store);

	if (kdtls_session_is_server(session))
		return is_issuer ? "an issuer of the client's certificate" :
				   "the client's certificate";
	return is_issuer ? "an issuer of the server's certificate" : "the server's certificate";
}

/* Fails with a message about the peer's certificate, made of @text and @remedy. Frees @text. */
static int fail_certificate(const struct kdtls_session *session, X509_STORE_CTX *store, int errnum,
			    BIO *text, const char *remedy, struct kdtls_error *err)
{
	char problem[320], *raw;
	long len = BIO_get_mem_data(text, &raw);

	/* Truncated here, to leave room for the remedy. */
	kdtls_escape(problem, sizeof(problem), raw, len, NULL);
	BIO_free(text);
	if (kdtls_openssl_lacked_memory()) {
		X509_STORE_CTX_set_error(store, X509_V_ERR_OUT_OF_MEM);
		return kdtls_error_nomem(err);
	}
	return kdtls_error_set(err, KDTLS_ERROR_VERIFY, errnum, "%s %s; %s",
			       name_certificate(session, store), problem, remedy);
}

int kdtls_explain_verify(const struct kdtls_session *session, X509_STORE_CTX *store,
			 struct kdtls_error *err)
{
	bool expired = X509_STORE_CTX_get_error(store) == X509_V_ERR_CERT_HAS_EXPIRED;
	BIO *text = BIO_new(BIO_s_mem());

	if (!text)
		return kdtls_error_nomem(err);
	return fail_certificate(session, store, expired ? EKEYEXPIRED : EKEYREJECTED, text,
				print_verify_error(text, session->peer_name, store), err);
}

/* Returns the remedy. */
static const char *print_crl_error(BIO *text, int problem, const X509 *cert, const X509_CRL *crl)
{
	const X509_NAME *issuer = crl ? X509_CRL_get_issuer(crl) : X509_get_issuer_name(cert);

	BIO_puts(text, "(");
	X509_NAME_print_ex(text, X509_get_subject_name(cert), 0, XN_FLAG_RFC2253);
	BIO_puts(text, problem == X509_V_ERR_CERT_REVOKED ? ") is revoked by the CRL of " :
							    ") cannot be checked, as the CRL of ");
	X509_NAME_print_ex(text, issuer, 0, XN_FLAG_RFC2253);
	switch (problem) {
	case X509_V_ERR_CERT_REVOKED:
		return "it needs a new one";
	case X509_V_ERR_CRL_HAS_EXPIRED:
		BIO_puts(text, " is out of date since ");
		ASN1_TIME_print(text, X509_CRL_get0_nextUpdate(crl));
		return "load the CA's current CRL, or correct this machine's clock";
	case X509_V_ERR_CRL_NOT_YET_VALID:
		BIO_puts(text, " is not valid until ");
		ASN1_TIME_print(text, X509_CRL_get0_lastUpdate(crl));
		return "check the clocks of this machine and of the CA";
	case X509_V_ERR_UNABLE_TO_GET_CRL:
		BIO_puts(text, " is missing");
		return "if one CA of a chain has a CRL, each needs one, so add it to the CA file";
	case X509_V_ERR_UNABLE_TO_GET_CRL_ISSUER:
		BIO_puts(text, " was not signed by any CA in the CA file");
		return "add its issuer, or replace it with the right CA's CRL";
	case X509_V_ERR_CRL_SIGNATURE_FAILURE:
		BIO_puts(text, " has a signature that is not that CA's");
		break;
	case X509_V_ERR_DIFFERENT_CRL_SCOPE:
		BIO_puts(text, " is for other certificates");
		return "add the CRL that covers this one";
	default:
		BIO_printf(text, " is not usable (%s)",
			   kdtls_crl_unsupported(crl) ?: X509_verify_cert_error_string(problem));
	}
	return "load the CA's current, full CRL";
}

int kdtls_explain_crl(const struct kdtls_session *session, X509_STORE_CTX *store, int problem,
		      const X509 *cert, const X509_CRL *crl, struct kdtls_error *err)
{
	BIO *text = problem == X509_V_ERR_OUT_OF_MEM ? NULL : BIO_new(BIO_s_mem());
	int errnum = EKEYREJECTED;

	if (!text)
		return kdtls_error_nomem(err);
	if (problem == X509_V_ERR_CERT_REVOKED)
		errnum = EKEYREVOKED;
	else if (problem == X509_V_ERR_CRL_HAS_EXPIRED)
		errnum = EKEYEXPIRED;
	return fail_certificate(session, store, errnum, text,
				print_crl_error(text, problem, cert, crl), err);
}

/* In DTLS 1.2, a Finished under the wrong key is dropped like any forgery. */
static u64 count_bad_finished(const struct kdtls_session *session)
{
	u64 stats[__DTLS_STAT_COUNT] = {};
	socklen_t len = sizeof(stats);

	kdtls_kernel_get(session->fd, DTLS_STATS, stats, &len);
	return stats[DTLS_STAT_RX_FORGERIES];
}

static bool awaits_psk_finished(const struct kdtls_session *session)
{
	return session->state == KDTLS_STATE_RUNNING && session->version == DTLS_PROTOCOL_1_2 &&
	       kdtls_psk_identity(session);
}

int kdtls_explain_wrong_psk(struct kdtls_session *session)
{
	char identity[KDTLS_IDENTITY_SIZE];

	/* One could be damage, and a true Finished gets time to overtake forged ones. */
	if (!kdtls_session_is_server(session) || !awaits_psk_finished(session) ||
	    kdtls_now_ms() - session->progress_at < WRONG_PSK_MS || count_bad_finished(session) < 2)
		return 0;
	session->alert_out = SSL_AD_DECRYPT_ERROR;
	return kdtls_session_fail(
		session, KDTLS_ERROR_VERIFY, EKEYREJECTED,
		"the client's Finished does not decrypt, so its pre-shared key probably differs from this end's; compare the keys of %.200s",
		show_identity(session, identity));
}

/* Other servers say nothing, so the client sees a live one that keeps repeating its flight. */
static bool psk_seems_wrong(const struct kdtls_session *session)
{
	if (!awaits_psk_finished(session))
		return false;
	if (kdtls_session_is_server(session))
		return count_bad_finished(session);
	return session->peer_retransmitted_at >=
	       session->progress_at + kdtls_stall_ms(session->config);
}

static int fail_timeout(struct kdtls_session *session)
{
	double seconds = session->config->timeout_ms / 1000.0;

	if (session->call)
		return kdtls_session_fail(
			session, KDTLS_ERROR_TIMEOUT, ETIMEDOUT,
			"%s did not answer, and the handshake timed out after %g s",
			session->call->name, seconds);
	if (!session->peer_responded)
		return kdtls_session_fail(
			session, KDTLS_ERROR_TIMEOUT, ETIMEDOUT,
			"the peer did not answer, and the handshake timed out after %g s; check its address and port, that it runs, and that UDP gets through",
			seconds);
	if (psk_seems_wrong(session))
		return kdtls_session_fail(
			session, KDTLS_ERROR_TIMEOUT, ETIMEDOUT,
			"the client's Finished was not accepted, and the handshake timed out after %g s; check that both ends have the same pre-shared key",
			seconds);
	return kdtls_session_fail(
		session, KDTLS_ERROR_TIMEOUT, ETIMEDOUT,
		"the peer stopped answering the handshake, which timed out after %g s; it or its agent may have restarted. Check the path for loss and the peer for overload, or allow more time",
		seconds);
}

int kdtls_explain_timeout(struct kdtls_session *session)
{
	fail_timeout(session);
	return mention_large_hello(session);
}

int kdtls_explain_errno(struct kdtls_session *session, int errnum)
{
	struct dtls_info info = {};
	socklen_t len = sizeof(info);

	kdtls_kernel_get(session->fd, DTLS_INFO, &info, &len);
	if (info.flags & DTLS_INFO_ALERT_RECEIVED)
		return kdtls_explain_alert(session, info.alert_received);
	if (errnum == ECONNRESET)
		return kdtls_session_fail(
			session, KDTLS_ERROR_NETWORK, errnum,
			"the peer has started another handshake from its address");
	if (errnum == ECONNREFUSED)
		return kdtls_session_fail(
			session, KDTLS_ERROR_NETWORK, errnum,
			"connection refused, as nothing listens on that UDP port; check the port, and that the server runs");
	errno = errnum;
	if (kdtls_is_icmp_error(errnum) || errnum == EPERM)
		return kdtls_session_fail(session, KDTLS_ERROR_NETWORK, errnum,
					  "cannot reach the peer: %m; check routes and firewalls");
	return kdtls_session_fail(session, KDTLS_ERROR_SYSTEM, errnum,
				  "the socket failed during the handshake: %m");
}
