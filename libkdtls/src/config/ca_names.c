// SPDX-License-Identifier: MIT
#include <openssl/x509v3.h>

#include "config/ca_names.h"

/* Small devices must reassemble the message. This is about 40 names. */
#define MAX_LIST_LEN 4096
#define NAME_PREFIX_LEN 2

static int compare_names(const struct X509_name_st *const *a, const struct X509_name_st *const *b)
{
	return X509_NAME_cmp(*a, *b);
}

/* Returns the bytes that this adds to the message, or -1. */
static int add_name(struct stack_st_X509_NAME *names, X509 *anchor)
{
	/* A client compares its issuers with the list, also if its certificate is the anchor. */
	const X509_NAME *name = X509_check_ca(anchor) ? X509_get_subject_name(anchor) :
							X509_get_issuer_name(anchor);
	X509_NAME *copy;

	if (sk_X509_NAME_find(names, (X509_NAME *)name) >= 0)
		return 0;
	copy = X509_NAME_dup(name);
	if (copy && sk_X509_NAME_push(names, copy) > 0)
		return NAME_PREFIX_LEN + i2d_X509_NAME(copy, NULL);
	X509_NAME_free(copy);
	return -1;
}

/* Returns the length of the list, and stops once that is too long. Or returns -1. */
static int list_names(struct stack_st_X509_NAME *names, X509_STORE *cas)
{
	struct stack_st_X509 *anchors = X509_STORE_get1_all_certs(cas);
	int len = anchors ? 0 : -1;

	for (int i = 0; len >= 0 && len <= MAX_LIST_LEN && i < sk_X509_num(anchors); i++) {
		int more = add_name(names, sk_X509_value(anchors, i));

		len = more < 0 ? -1 : len + more;
	}
	kdtls_certs_free(anchors);
	return len;
}

int kdtls_ca_names_setup(struct kdtls_config *config, struct kdtls_error *err)
{
	struct stack_st_X509_NAME *names;
	int len;

	if (!config->cas || config->skip_verify)
		return 0;
	names = sk_X509_NAME_new(compare_names);
	len = names ? list_names(names, config->cas) : -1;
	/* Part of a list would make clients hold back good certificates; none allows all. */
	if (len >= 0 && len <= MAX_LIST_LEN)
		SSL_CTX_set_client_CA_list(config->ctx, names);
	else
		sk_X509_NAME_pop_free(names, X509_NAME_free);
	return len < 0 ? kdtls_error_nomem(err) : 0;
}
