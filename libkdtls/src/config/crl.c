// SPDX-License-Identifier: MIT
#include <openssl/x509v3.h>

#include "config/crl.h"

static bool is_supported_extension(int nid)
{
	return nid == NID_issuing_distribution_point || nid == NID_authority_key_identifier;
}

const char *kdtls_crl_unsupported(const X509_CRL *crl)
{
	ISSUING_DIST_POINT *scope;
	const char *unsupported = NULL;
	int found;

	if (X509_CRL_get_ext_by_NID(crl, NID_delta_crl, -1) >= 0)
		return "a delta CRL";
	for (int i = -1; (i = X509_CRL_get_ext_by_critical(crl, 1, i)) >= 0;) {
		if (!is_supported_extension(
			    OBJ_obj2nid(X509_EXTENSION_get_object(X509_CRL_get_ext(crl, i)))))
			return "a CRL with an unknown critical extension";
	}
	scope = X509_CRL_get_ext_d2i(crl, NID_issuing_distribution_point, &found, NULL);
	if (scope && scope->indirectCRL > 0)
		unsupported = "an indirect CRL";
	else if (scope ? scope->onlysomereasons || scope->onlyattr > 0 : found != -1)
		unsupported = "a CRL for only some reasons or for attribute certificates";
	ISSUING_DIST_POINT_free(scope);
	return unsupported;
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
