// SPDX-License-Identifier: MIT
#include <strings.h>
#include <sys/param.h>

#include <openssl/x509v3.h>

#include "handshake/chain_info.h"

#define DAY_SECONDS 86400

int64_t kdtls_asn1_time_to_unix(const ASN1_TIME *date)
{
	static const struct tm epoch = { .tm_year = 70, .tm_mday = 1 };
	int days, seconds;
	struct tm parts;

	if (!date)
		return INT64_MAX;
	/* timegm() would stop at 2038 where time_t has 32 bits. */
	if (!ASN1_TIME_to_tm(date, &parts) || !OPENSSL_gmtime_diff(&days, &seconds, &epoch, &parts))
		return 1;
	return (int64_t)days * DAY_SECONDS + seconds;
}

/* Whether @name is the DNS name @base or lies below it: RFC 5280 4.2.1.10. */
static bool is_within(const char *name, size_t len, const ASN1_IA5STRING *base)
{
	const char *suffix = (const char *)ASN1_STRING_get0_data(base);
	size_t suffix_len = ASN1_STRING_length(base);

	if (!suffix_len)
		return true;
	if (len < suffix_len || strncasecmp(name + len - suffix_len, suffix, suffix_len))
		return false;
	return len == suffix_len || *suffix == '.' || name[len - suffix_len - 1] == '.';
}

/* Returns 1 if a DNS name in @subtrees covers @name, 0 if none does, and -1 if there is none. */
static int covers(const struct stack_st_GENERAL_SUBTREE *subtrees, const char *name, size_t len)
{
	int result = -1;

	for (int i = 0; i < sk_GENERAL_SUBTREE_num(subtrees) && result < 1; i++) {
		const GENERAL_NAME *base = sk_GENERAL_SUBTREE_value(subtrees, i)->base;

		if (base->type == GEN_DNS)
			result = is_within(name, len, base->d.dNSName);
	}
	return result;
}

/*
 * OpenSSL 4.1 applies name constraints only to the subjectAltName. NAME_CONSTRAINTS_check_CN()
 * would pass whatever does not look like a host name, such as "ann", which a rule can match.
 */
static bool excludes_common_name(X509 *ca, X509 *leaf)
{
	const X509_NAME *subject = X509_get_subject_name(leaf);
	int found, at = -1;
	NAME_CONSTRAINTS *constraints = X509_get_ext_d2i(ca, NID_name_constraints, &found, NULL);
	bool excludes = !constraints && found != -1;

	while (constraints && (at = X509_NAME_get_index_by_NID(subject, NID_commonName, at)) >= 0) {
		char *name = NULL;
		int len = ASN1_STRING_to_UTF8((u8 **)&name,
					      X509_NAME_ENTRY_get_data(
						      X509_NAME_get_entry(subject, at)));

		excludes |= len < 0 || !covers(constraints->permittedSubtrees, name, len) ||
			    covers(constraints->excludedSubtrees, name, len) > 0;
		OPENSSL_free(name);
	}
	NAME_CONSTRAINTS_free(constraints);
	return excludes;
}

bool kdtls_chain_info_store(SSL_SESSION *ssl_session, struct stack_st_X509 *chain, int64_t expiry)
{
	struct kdtls_chain_info info = { .expiry = expiry };

	for (int i = 0; i < sk_X509_num(chain); i++) {
		X509 *cert = sk_X509_value(chain, i);
		int64_t not_after = kdtls_asn1_time_to_unix(X509_get0_notAfter(cert));

		info.expiry = MIN(info.expiry, not_after);
		info.common_name_excluded |= i &&
					     excludes_common_name(cert, sk_X509_value(chain, 0));
	}
	return SSL_SESSION_set1_ticket_appdata(ssl_session, &info, sizeof(info));
}

struct kdtls_chain_info kdtls_chain_info_get(SSL_SESSION *ssl_session)
{
	struct kdtls_chain_info info = {};
	size_t len;
	void *stored;

	SSL_SESSION_get0_ticket_appdata(ssl_session, &stored, &len);
	if (len == sizeof(info))
		memcpy(&info, stored, len);
	return info;
}
