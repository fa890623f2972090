/* SPDX-License-Identifier: MIT */
/* This end's certificates and private keys. */
#ifndef LIBKDTLS_CONFIG_KEYPAIR_H
#define LIBKDTLS_CONFIG_KEYPAIR_H

#include "config/config.h"

/* A certificate and its private key. @chain has the issuers, without @leaf. */
struct kdtls_keypair {
	X509 *leaf;
	struct stack_st_X509 *chain;
	EVP_PKEY *key;
};

void kdtls_keypairs_free(struct kdtls_config *config);

/* Matches the DNS names or, if there are none, the common name. @flags are X509_CHECK_FLAG_*. */
bool kdtls_certificate_has_name(X509 *cert, const char *name, unsigned int flags);

#endif /* LIBKDTLS_CONFIG_KEYPAIR_H */
