// SPDX-License-Identifier: MIT
#include <openssl/x509v3.h>

#include "config/names.h"

/* An unparsable subjectAltName counts as DNS names, so that the common name is not used. */
static GENERAL_NAMES *get_alt_names(X509 *cert, bool *lacks_dns_names)
{
	int found;
	GENERAL_NAMES *names = X509_get_ext_d2i(cert, NID_subject_alt_name, &found, NULL);

	*lacks_dns_names = names || found == -1;
	for (int i = 0; i < sk_GENERAL_NAME_num(names); i++)
		*lacks_dns_names &= sk_GENERAL_NAME_value(names, i)->type != GEN_DNS;
	return names;
}

/* To OpenSSL, a leading dot matches any subdomain. */
static bool is_valid(const char *name, size_t len)
{
	return len && *name != '.' && !memchr(name, '\0', len);
}

bool kdtls_names_cover(X509 *cert, const char *name)
{
	bool lacks_dns_names;

	if (!name || !is_valid(name, strlen(name)))
		return false;
	GENERAL_NAMES_free(get_alt_names(cert, &lacks_dns_names));
	/* OpenSSL 4.1 does not fall back on the common name by itself. */
	return X509_check_host(cert, name, 0,
			       lacks_dns_names ? X509_CHECK_FLAG_ALWAYS_CHECK_SUBJECT : 0,
			       NULL) == 1;
}

static int visit_if_valid(const u8 *name, size_t len, kdtls_name_fn *visit, void *arg)
{
	return is_valid((const char *)name, len) ? visit(arg, (const char *)name, len) : 0;
}

/* What cannot be decoded ends the walk, and is an error only if memory was the cause. */
static int stop_undecoded(void)
{
	return kdtls_openssl_lacked_memory() ? -1 : 0;
}

static int walk_common_names(const X509_NAME *subject, kdtls_name_fn *visit, void *arg)
{
	int at = -1, result = 0;

	while (!result && (at = X509_NAME_get_index_by_NID(subject, NID_commonName, at)) >= 0) {
		const X509_NAME_ENTRY *entry = X509_NAME_get_entry(subject, at);
		u8 *name;
		int len = ASN1_STRING_to_UTF8(&name, X509_NAME_ENTRY_get_data(entry));

		if (len < 0)
			return stop_undecoded();
		result = visit_if_valid(name, len, visit, arg);
		OPENSSL_free(name);
	}
	return result;
}

int kdtls_names_walk(X509 *cert, bool allows_common_name, kdtls_name_fn *visit, void *arg)
{
	bool lacks_dns_names;
	GENERAL_NAMES *names;
	int result = 0;

	errno = 0;
	names = get_alt_names(cert, &lacks_dns_names);
	if (!names && !lacks_dns_names)
		return stop_undecoded();
	for (int i = 0; i < sk_GENERAL_NAME_num(names) && !result; i++) {
		const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);

		if (name->type == GEN_DNS)
			result = visit_if_valid(ASN1_STRING_get0_data(name->d.dNSName),
						ASN1_STRING_length(name->d.dNSName), visit, arg);
	}
	GENERAL_NAMES_free(names);
	if (lacks_dns_names && allows_common_name)
		return walk_common_names(X509_get_subject_name(cert), visit, arg);
	return result;
}
