// SPDX-License-Identifier: MIT
/* From a failed handshake to a sentence with its cause and remedy. */
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "library.h"
#include "session.h"

#define COMPARE "compare the two ends' DTLS versions, cipher suites, groups and credentials"

struct explanation {
	int code;
	const char *text;
};

static const struct explanation alerts[] = {
	{ SSL_AD_CLOSE_NOTIFY, "closed the connection during the handshake; see its log" },
	{ SSL_AD_HANDSHAKE_FAILURE, "found no settings that it accepts; " COMPARE },
	{ SSL_AD_INSUFFICIENT_SECURITY, "demands stronger settings; " COMPARE },
	{ SSL_AD_PROTOCOL_VERSION, "speaks no DTLS version that this end offers; allow the other" },
	{ SSL_AD_BAD_CERTIFICATE, "refused this end's certificate; check its name and issuer" },
	{ SSL_AD_CERTIFICATE_UNKNOWN, "refused this end's certificate; see its log" },
	{ SSL_AD_UNSUPPORTED_CERTIFICATE, "cannot use this end's certificate; check its purposes" },
	{ SSL_AD_CERTIFICATE_REVOKED, "says that this end's certificate is revoked; replace it" },
	{ SSL_AD_CERTIFICATE_EXPIRED, "says that this end's certificate has expired; renew it" },
	{ SSL_AD_UNKNOWN_CA,
	  "does not trust the issuer of this end's certificate; give it the CA" },
	{ SSL_AD_CERTIFICATE_REQUIRED, "demands a client certificate or pre-shared key; give one" },
	{ SSL_AD_UNKNOWN_PSK_IDENTITY, "does not know the pre-shared key's identity; check it" },
	{ SSL_AD_DECRYPT_ERROR, "could not verify this end; check its key, and any PSK identity" },
	{ SSL_AD_UNRECOGNIZED_NAME, "does not serve the name that was asked for; check it" },
	{ SSL_AD_NO_APPLICATION_PROTOCOL, "speaks none of the ALPN protocols; compare the lists" },
	{ SSL_AD_INTERNAL_ERROR, "is overloaded or has a fault; try again, and see its log" },
	{ SSL_AD_ACCESS_DENIED, "denies access to this end; see its log" },
	{}
};

static const struct explanation reasons[] = {
	{ SSL_R_NO_SHARED_CIPHER, "the peer offers no cipher suite that fits; " COMPARE },
	{ SSL_R_NO_SUITABLE_KEY_SHARE, "the peer offers no group that fits; compare the lists" },
	{ SSL_R_NO_SUITABLE_GROUPS, "none of the groups fits the DTLS version; add X25519" },
	{ SSL_R_UNSUPPORTED_PROTOCOL, "the peer speaks another DTLS version; allow a common one" },
	{ SSL_R_NO_APPLICATION_PROTOCOL, "the peer has no ALPN protocol in common; compare lists" },
	{ SSL_R_BAD_EXTENSION, "the peer sent an extension that is faulty or was not asked for" },
	{ SSL_R_NO_SHARED_SIGNATURE_ALGORITHMS,
	  "the peer can use none of this end's certificates or keys; compare their types" },
	{}
};

static const struct explanation refusals[] = {
	{ SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE,
	  "the client sent no certificate; give it one that this server trusts" },
	{ SSL_R_BINDER_DOES_NOT_VERIFY,
	  "the client's pre-shared key differs from this end's; compare them" },
	{}
};

static const char *look_up(const struct explanation *table, int code)
{
	while (table->text && table->code != code)
		table++;
	return table->text;
}

static bool awaits_answer_to_cookie(const struct kdtls_session *session)
{
	return !kdtls_is_server(session) && session->rx.next_message == 1 &&
	       session->tx.next_message == 2;
}

int kdtls_explain_alert(struct kdtls_session *session, u8 alert)
{
	const char *text = look_up(alerts, alert) ?: "abandoned the handshake; see its log";
	const char *name = SSL_alert_desc_string_long(alert);

	if (session->error.kind)
		return -1;
	if (alert == SSL_AD_PROTOCOL_VERSION && !KDTLS_HAVE_1_3)
		text = "refused the version, and " KDTLS_LACKS_1_3;
	if (alert == SSL_AD_ILLEGAL_PARAMETER && awaits_answer_to_cookie(session))
		text = "refused the second hello, perhaps as its cookie has expired; try again";
	if (!strcmp(name, "unknown"))
		name = "";
	kdtls_session_fail(session, KDTLS_ERROR_ALERT, ECONNRESET, "the peer %s (alert %u%s%s)",
			   text, alert, *name ? ", " : "", name);
	session->error.alert = alert;
	return -1;
}

int kdtls_explain_openssl(struct kdtls_session *session)
{
	unsigned long code = ERR_peek_error();
	int reason = ERR_GET_LIB(code) == ERR_LIB_SSL ? ERR_GET_REASON(code) : 0;
	const char *text = look_up(refusals, reason);

	if (reason == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE && kdtls_trust_demands_psk(session))
		text = KDTLS_CLIENT_LACKS_PSK;
	if (session->psk_unknown &&
	    (reason == SSL_R_PSK_IDENTITY_NOT_FOUND || !session->config->credential_count))
		text = "the client's PSK identity is unknown; add its key";
	if (text)
		return kdtls_session_fail(session, KDTLS_ERROR_VERIFY, EKEYREJECTED, "%s", text);
	text = look_up(reasons, reason);
	if (text)
		return kdtls_session_fail(session, KDTLS_ERROR_PROTOCOL, EPROTO, "%s", text);
	return kdtls_session_fail(session, KDTLS_ERROR_PROTOCOL, EPROTO,
				  "the handshake failed (%s); " COMPARE, kdtls_openssl_reason());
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
static const char *print_fault(BIO *text, const char *name, X509_STORE_CTX *store)
{
	X509 *cert = X509_STORE_CTX_get_current_cert(store) ?: X509_STORE_CTX_get0_cert(store);
	int fault = X509_STORE_CTX_get_error(store);

	switch (fault) {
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
		BIO_printf(text, "is not acceptable (%s)", X509_verify_cert_error_string(fault));
		return "have it issued anew";
	}
}

/* Fails with "the client's certificate", the fault that is in @text, and @remedy. Frees @text. */
static int fail_certificate(const struct kdtls_session *session, X509_STORE_CTX *store, int errnum,
			    BIO *text, const char *remedy, struct kdtls_error *err)
{
	char fault[320], *raw;
	long len = BIO_get_mem_data(text, &raw);

	/* Cut short here, to leave room for the remedy. */
	kdtls_escape(fault, sizeof(fault), raw, len, NULL);
	BIO_free(text);
	return kdtls_fail(err, KDTLS_ERROR_VERIFY, errnum, "%s %s's certificate %s; %s",
			  X509_STORE_CTX_get_error_depth(store) ? "an issuer of the" : "the",
			  kdtls_is_server(session) ? "client" : "server", fault, remedy);
}

int kdtls_explain_verify(const struct kdtls_session *session, X509_STORE_CTX *store,
			 struct kdtls_error *err)
{
	bool expired = X509_STORE_CTX_get_error(store) == X509_V_ERR_CERT_HAS_EXPIRED;
	BIO *text = BIO_new(BIO_s_mem());

	if (!text)
		return kdtls_fail_memory(err);
	return fail_certificate(session, store, expired ? EKEYEXPIRED : EKEYREJECTED, text,
				print_fault(text, session->peer_name, store), err);
}

/* Returns the remedy. */
static const char *print_crl_fault(BIO *text, int fault, const X509 *cert, const X509_CRL *crl)
{
	const X509_NAME *issuer = crl ? X509_CRL_get_issuer(crl) : X509_get_issuer_name(cert);

	BIO_puts(text, "(");
	X509_NAME_print_ex(text, X509_get_subject_name(cert), 0, XN_FLAG_RFC2253);
	BIO_puts(text, fault == X509_V_ERR_CERT_REVOKED ? ") is revoked by the CRL of " :
							  ") cannot be checked, as the CRL of ");
	X509_NAME_print_ex(text, issuer, 0, XN_FLAG_RFC2253);
	switch (fault) {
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
			   kdtls_crl_flaw(crl) ?: X509_verify_cert_error_string(fault));
	}
	return "load the CA's current, full CRL";
}

int kdtls_explain_crl(const struct kdtls_session *session, X509_STORE_CTX *store, int fault,
		      const X509 *cert, const X509_CRL *crl, struct kdtls_error *err)
{
	BIO *text = fault == X509_V_ERR_OUT_OF_MEM ? NULL : BIO_new(BIO_s_mem());
	int errnum = EKEYREJECTED;

	if (!text)
		return kdtls_fail_memory(err);
	if (fault == X509_V_ERR_CERT_REVOKED)
		errnum = EKEYREVOKED;
	else if (fault == X509_V_ERR_CRL_HAS_EXPIRED)
		errnum = EKEYEXPIRED;
	return fail_certificate(session, store, errnum, text,
				print_crl_fault(text, fault, cert, crl), err);
}

/*
 * In DTLS 1.2 a Finished under another key is dropped like any forgery. So the server has
 * counted one, and the client sees a server that lives, but keeps repeating its flight.
 */
static bool psk_seems_wrong(const struct kdtls_session *session)
{
	u64 stats[__DTLS_STAT_COUNT] = {};
	socklen_t len = sizeof(stats);

	if (session->version != DTLS_PROTOCOL_1_2 || !kdtls_psk_identity(session))
		return false;
	if (!kdtls_is_server(session))
		return session->repeated_at >=
		       session->progress_at + kdtls_stall_ms(session->config);
	kdtls_kernel_get(session->fd, DTLS_STATS, stats, &len);
	return stats[DTLS_STAT_RX_FORGERIES];
}

int kdtls_explain_timeout(struct kdtls_session *session)
{
	const char *cause = "the peer stopped answering the handshake, which timed out";
	const char *remedy =
		"check the path for loss and the peer for overload, or allow more time";

	if (!session->heard) {
		cause = "the peer did not answer, and the handshake timed out";
		remedy = "check its address and port, that it runs, and that UDP gets through";
	} else if (psk_seems_wrong(session)) {
		cause = "the client's Finished was not accepted, and the handshake timed out";
		remedy = "check that both ends have the same pre-shared key";
	}
	return kdtls_session_fail(session, KDTLS_ERROR_TIMEOUT, ETIMEDOUT, "%s after %g s; %s",
				  cause, session->config->timeout_ms / 1000.0, remedy);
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
		return kdtls_session_fail(session, KDTLS_ERROR_NETWORK, errnum, "%s; %s",
					  "connection refused, as nothing listens on that UDP port",
					  "check the port, and that the server runs");
	errno = errnum;
	if (kdtls_is_icmp_error(errnum) || errnum == EPERM)
		return kdtls_session_fail(session, KDTLS_ERROR_NETWORK, errnum,
					  "cannot reach the peer: %m; check routes and firewalls");
	return kdtls_session_fail(session, KDTLS_ERROR_SYSTEM, errnum,
				  "the socket failed during the handshake: %m");
}
