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

#endif /* LIBKDTLS_CONFIG_KEYPAIR_H */
