// SPDX-License-Identifier: MIT
/*
 * This file has OpenSSL check each link of a chain against each CRL of its issuer, one at a
 * time. OpenSSL's own CRL check would stop at an intermediate CA that is a trust anchor, skip a
 * CRL that it cannot use, and demand CRLs from CAs that are unrelated to the CRLs given.
 */
#include <sys/param.h>

#include <openssl/x509v3.h>

#include "config/crl.h"
#include "config/roots.h"
#include "handshake/chain_info.h"
#include "handshake/explain.h"
#include "handshake/revocation.h"
#include "handshake/session.h"

/* Cross-certified CAs can form a loop. */
#define MAX_ABOVE_ANCHOR 8
/*
 * Maps to a neutral alert. That of an expired CRL would tell the peer that its certificate
 * expired.
 */
#define LOCAL_CRL_ERROR X509_V_ERR_CRL_PATH_VALIDATION_ERROR

/**
 * struct check - the check of one chain
 * @session: the session whose peer sent the chain
 * @store: the context that verified the chain
 * @err: receives the failure
 * @depth: the position of @cert, from 0 for the leaf
 * @cert: the certificate being checked
 * @issuer: its issuer, or NULL if that is unknown
 * @saw_crl: some CA of the chain has a CRL
 * @expiry: the earliest nextUpdate so far
 */
struct check {
	const struct kdtls_session *session;
	X509_STORE_CTX *store;
	struct kdtls_error *err;
	int depth;
	X509 *cert;
	X509 *issuer;
	bool saw_crl;
	int64_t expiry;
};

static int fail(const struct check *check, int code, const X509_CRL *crl)
{
	X509_STORE_CTX_set_error_depth(check->store, check->depth);
	X509_STORE_CTX_set_error(check->store,
				 code == X509_V_ERR_CERT_REVOKED ? code : LOCAL_CRL_ERROR);
	return kdtls_explain_crl(check->session, check->store, code, check->cert, crl, check->err);
}

/* Returns X509_V_OK if @crl is valid and current, covers the certificate and does not list it. */
static int verify_with_crl(const struct check *check, X509_CRL *crl)
{
	int trust = kdtls_session_is_server(check->session) ? X509_TRUST_SSL_CLIENT :
							      X509_TRUST_SSL_SERVER;
	struct stack_st_X509_CRL *crls = sk_X509_CRL_new_null();
	struct stack_st_X509 *anchors = sk_X509_new_null();
	X509_STORE_CTX *link = X509_STORE_CTX_new();
	int code = X509_V_ERR_OUT_OF_MEM;

	if (link && sk_X509_CRL_push(crls, crl) > 0 && sk_X509_push(anchors, check->issuer) > 0 &&
	    X509_STORE_CTX_init(link, NULL, check->cert, NULL) &&
	    X509_STORE_CTX_set_trust(link, trust)) {
		X509_STORE_CTX_set0_trusted_stack(link, anchors);
		X509_STORE_CTX_set0_crls(link, crls);
		X509_STORE_CTX_set_flags(link, X509_V_FLAG_PARTIAL_CHAIN | X509_V_FLAG_CRL_CHECK);
		code = X509_verify_cert(link) == 1    ? X509_V_OK :
		       X509_STORE_CTX_get_error(link) ?:
							X509_V_ERR_UNSPECIFIED;
	}
	X509_STORE_CTX_free(link);
	sk_X509_free(anchors);
	sk_X509_CRL_free(crls);
	return code;
}

/* Whether a trusted certificate has signed @crl. A CA keeps its name when it replaces its key. */
static bool has_trusted_signer(X509_STORE_CTX *store, X509_CRL *crl)
{
	struct stack_st_X509 *named = X509_STORE_CTX_get1_certs(store, X509_CRL_get_issuer(crl));
	bool has = false;

	for (int i = 0; i < sk_X509_num(named) && !has; i++)
		has = X509_CRL_verify(crl, X509_get0_pubkey(sk_X509_value(named, i))) == 1;
	kdtls_certs_free(named);
	return has;
}

static int check_crl(const struct check *check, X509_CRL *crl)
{
	int code;

	if (kdtls_crl_unsupported(crl))
		return X509_V_ERR_UNHANDLED_CRITICAL_CRL_EXTENSION;
	if (!check->issuer)
		return X509_V_ERR_UNABLE_TO_GET_CRL_ISSUER;
	code = verify_with_crl(check, crl);
	/* OpenSSL gives the first code for a CRL whose authority key ID names another key. */
	if (code == X509_V_ERR_UNABLE_TO_GET_CRL ||
	    (code == X509_V_ERR_CRL_SIGNATURE_FAILURE && has_trusted_signer(check->store, crl)))
		return X509_V_ERR_DIFFERENT_CRL_SCOPE;
	return code;
}

static bool is_issued_by(const X509_CRL *crl, const X509_NAME *issuer)
{
	return !X509_NAME_cmp(X509_CRL_get_issuer(crl), issuer);
}

/* Returns 1 if one of @crls clears the certificate, 0 if its issuer has no CRL, or -1. */
static int check_link(struct check *check, struct stack_st_X509_CRL *crls)
{
	int skipped_code = X509_V_OK;
	X509_CRL *skipped_crl = NULL;
	int64_t expiry = 0;

	for (int i = 0; i < sk_X509_CRL_num(crls); i++) {
		X509_CRL *crl = sk_X509_CRL_value(crls, i);
		X509_REVOKED *entry;
		int code;

		if (!is_issued_by(crl, X509_get_issuer_name(check->cert)))
			continue;
		check->saw_crl = true;
		if (X509_CRL_get0_by_cert(crl, &entry, check->cert) == 1)
			return fail(check, X509_V_ERR_CERT_REVOKED, crl);
		/* A root has no issuer whose CRL it would need. */
		if (check->issuer == check->cert)
			continue;
		code = check_crl(check, crl);
		switch (code) {
		case X509_V_OK:
			expiry = MAX(expiry,
				     kdtls_asn1_time_to_unix(X509_CRL_get0_nextUpdate(crl)));
			break;
		/* Another CRL may cover this time, or this certificate. */
		case X509_V_ERR_CRL_HAS_EXPIRED:
		case X509_V_ERR_CRL_NOT_YET_VALID:
		case X509_V_ERR_DIFFERENT_CRL_SCOPE:
			if (!skipped_crl || skipped_code == X509_V_ERR_DIFFERENT_CRL_SCOPE) {
				skipped_code = code;
				skipped_crl = crl;
			}
			break;
		default:
			return fail(check, code, crl);
		}
	}
	if (!expiry)
		return skipped_crl ? fail(check, skipped_code, skipped_crl) : 0;
	check->expiry = MIN(check->expiry, expiry);
	return 1;
}

static int check_certificate(struct check *check)
{
	const struct kdtls_config *config = check->session->config;
	struct stack_st_X509_CRL *crls = NULL;
	int result = -1;

	if (config->cas)
		return check_link(check, config->crls);
	if (!kdtls_crls_add_all(&crls, config->crls))
		fail(check, X509_V_ERR_OUT_OF_MEM, NULL);
	else if (kdtls_roots_find_crls(X509_get_issuer_name(check->cert), &crls, check->err))
		X509_STORE_CTX_set_error(check->store, LOCAL_CRL_ERROR);
	else
		result = check_link(check, crls);
	kdtls_crls_free(crls);
	return result;
}

/*
 * Sets the issuer of the current certificate. Above the trust anchor, it is looked up among the
 * trusted certificates, and may be NULL.
 */
static int find_issuer(struct check *check, struct stack_st_X509 *chain)
{
	int found;

	check->issuer = sk_X509_value(chain, check->depth + 1);
	if (check->issuer)
		return 0;
	if (X509_self_signed(check->cert, 0) == 1) {
		check->issuer = check->cert;
		return 0;
	}
	found = X509_STORE_CTX_get1_issuer(&check->issuer, check->store, check->cert);
	if (!found || (found > 0 && sk_X509_push(chain, check->issuer) > 0))
		return 0;
	X509_free(check->issuer);
	return fail(check, X509_V_ERR_OUT_OF_MEM, NULL);
}

/* A CRL that no trusted CA signed may have been meant for a CA that has none. */
static X509_CRL *find_orphan_crl(const struct check *check)
{
	struct stack_st_X509_CRL *crls = check->session->config->crls;

	for (int i = 0; i < sk_X509_CRL_num(crls); i++) {
		if (!has_trusted_signer(check->store, sk_X509_CRL_value(crls, i)))
			return sk_X509_CRL_value(crls, i);
	}
	return NULL;
}

static int check_chain(struct check *check, struct stack_st_X509 *chain)
{
	int anchor = sk_X509_num(chain) - 1, unchecked = -1;
	X509_CRL *orphan;

	for (; check->depth < MIN(sk_X509_num(chain), anchor + MAX_ABOVE_ANCHOR); check->depth++) {
		int covered;

		check->cert = sk_X509_value(chain, check->depth);
		covered = find_issuer(check, chain) ?: check_certificate(check);
		if (covered < 0)
			return -1;
		/* A trust anchor is trusted directly, so its issuer needs no CRL. */
		if (!covered && unchecked < 0 && check->depth < anchor)
			unchecked = check->depth;
	}
	if (unchecked < 0)
		return 0;
	check->depth = unchecked;
	check->cert = sk_X509_value(chain, unchecked);
	if (check->saw_crl)
		return fail(check, X509_V_ERR_UNABLE_TO_GET_CRL, NULL);
	/* The system's roots serve many programs, and so may have any CRL. */
	orphan = check->session->config->cas ? find_orphan_crl(check) : NULL;
	return orphan ? fail(check, X509_V_ERR_UNABLE_TO_GET_CRL_ISSUER, orphan) : 0;
}

int64_t kdtls_revocation_check(const struct kdtls_session *session, X509_STORE_CTX *store,
			       struct kdtls_error *err)
{
	struct check check = {
		.session = session, .store = store, .err = err, .expiry = INT64_MAX
	};
	struct stack_st_X509 *chain;
	int failed;

	if (session->config->cas && !session->config->crls)
		return check.expiry;
	chain = X509_STORE_CTX_get1_chain(store);
	failed = chain ? check_chain(&check, chain) : fail(&check, X509_V_ERR_OUT_OF_MEM, NULL);
	kdtls_certs_free(chain);
	return failed ?: check.expiry;
}
