// SPDX-License-Identifier: MIT
/*
 * CRLs. OpenSSL checks each link of a chain against each CRL of its issuer here, one at
 * a time. Its own walk would stop at an intermediate CA that is an anchor, pass over a
 * CRL that it cannot use, and demand CRLs of CAs that have nothing to do with those given.
 */
#include <sys/param.h>

#include <openssl/x509v3.h>

#include "session.h"

/* CAs may have certified each other in a circle. */
#define MAX_ABOVE_ANCHOR 8
/* Picks a neutral alert. That for a stale CRL would tell the peer that its certificate expired. */
#define OWN_FAULT X509_V_ERR_CRL_PATH_VALIDATION_ERROR

static bool is_understood(int nid)
{
	return nid == NID_issuing_distribution_point || nid == NID_authority_key_identifier;
}

const char *kdtls_crl_flaw(const X509_CRL *crl)
{
	ISSUING_DIST_POINT *scope;
	const char *flaw = NULL;
	int found;

	if (X509_CRL_get_ext_by_NID(crl, NID_delta_crl, -1) >= 0)
		return "a delta CRL";
	for (int i = -1; (i = X509_CRL_get_ext_by_critical(crl, 1, i)) >= 0;) {
		if (!is_understood(
			    OBJ_obj2nid(X509_EXTENSION_get_object(X509_CRL_get_ext(crl, i)))))
			return "a CRL with an unknown critical extension";
	}
	scope = X509_CRL_get_ext_d2i(crl, NID_issuing_distribution_point, &found, NULL);
	if (scope && scope->indirectCRL > 0)
		flaw = "an indirect CRL";
	else if (scope ? scope->onlysomereasons || scope->onlyattr > 0 : found != -1)
		flaw = "a CRL for only some reasons or for attribute certificates";
	ISSUING_DIST_POINT_free(scope);
	return flaw;
}

bool kdtls_crls_add(struct stack_st_X509_CRL **crls, X509_CRL *crl)
{
	*crls = *crls ?: sk_X509_CRL_new_null();
	if (!*crls || !X509_CRL_up_ref(crl))
		return false;
	if (sk_X509_CRL_push(*crls, crl) > 0)
		return true;
	X509_CRL_free(crl);
	return false;
}

bool kdtls_crls_add_all(struct stack_st_X509_CRL **crls, struct stack_st_X509_CRL *more)
{
	for (int i = 0; i < sk_X509_CRL_num(more); i++) {
		if (!kdtls_crls_add(crls, sk_X509_CRL_value(more, i)))
			return false;
	}
	return true;
}

void kdtls_crls_free(struct stack_st_X509_CRL *crls)
{
	sk_X509_CRL_pop_free(crls, X509_CRL_free);
}

/**
 * struct walk - the check of one chain
 * @session: whose peer it is
 * @store: has verified it
 * @err: for the failure
 * @depth: of @cert, from 0 for the peer's own
 * @cert: the one being checked
 * @issuer: its issuer, or NULL if that is unknown
 * @met_crl: some CA of the chain has a CRL
 * @expiry: the earliest nextUpdate so far
 */
struct walk {
	const struct kdtls_session *session;
	X509_STORE_CTX *store;
	struct kdtls_error *err;
	int depth;
	X509 *cert;
	X509 *issuer;
	bool met_crl;
	int64_t expiry;
};

static int fail(const struct walk *walk, int fault, const X509_CRL *crl)
{
	X509_STORE_CTX_set_error_depth(walk->store, walk->depth);
	X509_STORE_CTX_set_error(walk->store, fault == X509_V_ERR_CERT_REVOKED ? fault : OWN_FAULT);
	return kdtls_explain_crl(walk->session, walk->store, fault, walk->cert, crl, walk->err);
}

/* Returns X509_V_OK if @crl is sound and current, covers the certificate and does not list it. */
static int ask_openssl(const struct walk *walk, X509_CRL *crl)
{
	int trust = kdtls_is_server(walk->session) ? X509_TRUST_SSL_CLIENT : X509_TRUST_SSL_SERVER;
	struct stack_st_X509_CRL *crls = sk_X509_CRL_new_null();
	struct stack_st_X509 *anchors = sk_X509_new_null();
	X509_STORE_CTX *link = X509_STORE_CTX_new();
	int fault = X509_V_ERR_OUT_OF_MEM;

	if (link && sk_X509_CRL_push(crls, crl) > 0 && sk_X509_push(anchors, walk->issuer) > 0 &&
	    X509_STORE_CTX_init(link, NULL, walk->cert, NULL) &&
	    X509_STORE_CTX_set_trust(link, trust)) {
		X509_STORE_CTX_set0_trusted_stack(link, anchors);
		X509_STORE_CTX_set0_crls(link, crls);
		X509_STORE_CTX_set_flags(link, X509_V_FLAG_PARTIAL_CHAIN | X509_V_FLAG_CRL_CHECK);
		fault = X509_verify_cert(link) == 1    ? X509_V_OK :
			X509_STORE_CTX_get_error(link) ?:
							 X509_V_ERR_UNSPECIFIED;
	}
	X509_STORE_CTX_free(link);
	sk_X509_free(anchors);
	sk_X509_CRL_free(crls);
	return fault;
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

static int judge(const struct walk *walk, X509_CRL *crl)
{
	int fault;

	if (kdtls_crl_flaw(crl))
		return X509_V_ERR_UNHANDLED_CRITICAL_CRL_EXTENSION;
	if (!walk->issuer)
		return X509_V_ERR_UNABLE_TO_GET_CRL_ISSUER;
	fault = ask_openssl(walk, crl);
	/* The first is what OpenSSL says of a CRL that names another key as its issuer's. */
	if (fault == X509_V_ERR_UNABLE_TO_GET_CRL ||
	    (fault == X509_V_ERR_CRL_SIGNATURE_FAILURE && has_trusted_signer(walk->store, crl)))
		return X509_V_ERR_DIFFERENT_CRL_SCOPE;
	return fault;
}

static bool is_from(const X509_CRL *crl, const X509_NAME *issuer)
{
	return !X509_NAME_cmp(X509_CRL_get_issuer(crl), issuer);
}

/* Returns 1 if one of @crls vouches for the certificate, 0 if its issuer has none, or -1. */
static int check_link(struct walk *walk, struct stack_st_X509_CRL *crls)
{
	int excuse = X509_V_OK;
	X509_CRL *excused = NULL;
	int64_t expiry = 0;

	for (int i = 0; i < sk_X509_CRL_num(crls); i++) {
		X509_CRL *crl = sk_X509_CRL_value(crls, i);
		X509_REVOKED *entry;
		int fault;

		if (!is_from(crl, X509_get_issuer_name(walk->cert)))
			continue;
		walk->met_crl = true;
		if (X509_CRL_get0_by_cert(crl, &entry, walk->cert) == 1)
			return fail(walk, X509_V_ERR_CERT_REVOKED, crl);
		/* Nobody vouches for a root. */
		if (walk->issuer == walk->cert)
			continue;
		fault = judge(walk, crl);
		switch (fault) {
		case X509_V_OK:
			expiry = MAX(expiry, kdtls_date(X509_CRL_get0_nextUpdate(crl)));
			break;
		/* Another CRL may be the one for this time, or for this certificate. */
		case X509_V_ERR_CRL_HAS_EXPIRED:
		case X509_V_ERR_CRL_NOT_YET_VALID:
		case X509_V_ERR_DIFFERENT_CRL_SCOPE:
			if (!excused || excuse == X509_V_ERR_DIFFERENT_CRL_SCOPE) {
				excuse = fault;
				excused = crl;
			}
			break;
		default:
			return fail(walk, fault, crl);
		}
	}
	if (!expiry)
		return excused ? fail(walk, excuse, excused) : 0;
	walk->expiry = MIN(walk->expiry, expiry);
	return 1;
}

static int check_certificate(struct walk *walk)
{
	const struct kdtls_config *config = walk->session->config;
	struct stack_st_X509_CRL *crls = NULL;
	int result = -1;

	if (config->cas)
		return check_link(walk, config->crls);
	if (!kdtls_crls_add_all(&crls, config->crls))
		fail(walk, X509_V_ERR_OUT_OF_MEM, NULL);
	else if (kdtls_roots_find_crls(X509_get_issuer_name(walk->cert), &crls, walk->err))
		X509_STORE_CTX_set_error(walk->store, OWN_FAULT);
	else
		result = check_link(walk, crls);
	kdtls_crls_free(crls);
	return result;
}

/* Finds the issuer at the next depth. Above the anchor, that is any trusted one, or none. */
static int find_issuer(struct walk *walk, struct stack_st_X509 *chain)
{
	int found;

	walk->issuer = sk_X509_value(chain, walk->depth + 1);
	if (walk->issuer)
		return 0;
	if (X509_self_signed(walk->cert, 0) == 1) {
		walk->issuer = walk->cert;
		return 0;
	}
	found = X509_STORE_CTX_get1_issuer(&walk->issuer, walk->store, walk->cert);
	if (!found || (found > 0 && sk_X509_push(chain, walk->issuer) > 0))
		return 0;
	X509_free(walk->issuer);
	return fail(walk, X509_V_ERR_OUT_OF_MEM, NULL);
}

/* A CRL that belongs to none of the CAs may have been meant for any that lacks one. */
static X509_CRL *find_stray_crl(const struct walk *walk)
{
	struct stack_st_X509_CRL *crls = walk->session->config->crls;

	for (int i = 0; i < sk_X509_CRL_num(crls); i++) {
		if (!has_trusted_signer(walk->store, sk_X509_CRL_value(crls, i)))
			return sk_X509_CRL_value(crls, i);
	}
	return NULL;
}

static int check_chain(struct walk *walk, struct stack_st_X509 *chain)
{
	int anchor = sk_X509_num(chain) - 1, unchecked = -1;
	X509_CRL *stray;

	for (; walk->depth < MIN(sk_X509_num(chain), anchor + MAX_ABOVE_ANCHOR); walk->depth++) {
		int vouched;

		walk->cert = sk_X509_value(chain, walk->depth);
		vouched = find_issuer(walk, chain) ?: check_certificate(walk);
		if (vouched < 0)
			return -1;
		/* An anchor is trusted for itself, so its issuer needs no CRL. */
		if (!vouched && unchecked < 0 && walk->depth < anchor)
			unchecked = walk->depth;
	}
	if (unchecked < 0)
		return 0;
	walk->depth = unchecked;
	walk->cert = sk_X509_value(chain, unchecked);
	if (walk->met_crl)
		return fail(walk, X509_V_ERR_UNABLE_TO_GET_CRL, NULL);
	/* The system's roots serve many programs, and so may have any CRL. */
	stray = walk->session->config->cas ? find_stray_crl(walk) : NULL;
	return stray ? fail(walk, X509_V_ERR_UNABLE_TO_GET_CRL_ISSUER, stray) : 0;
}

int64_t kdtls_revocation_check(const struct kdtls_session *session, X509_STORE_CTX *store,
			       struct kdtls_error *err)
{
	struct walk walk = { .session = session, .store = store, .err = err, .expiry = INT64_MAX };
	struct stack_st_X509 *chain;
	int failed;

	if (session->config->cas && !session->config->crls)
		return walk.expiry;
	chain = X509_STORE_CTX_get1_chain(store);
	failed = chain ? check_chain(&walk, chain) : fail(&walk, X509_V_ERR_OUT_OF_MEM, NULL);
	kdtls_certs_free(chain);
	return failed ?: walk.expiry;
}
