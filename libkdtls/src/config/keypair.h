/* SPDX-License-Identifier: MIT */
/* This end's certificates and private keys. */
#ifndef LIBKDTLS_CONFIG_KEYPAIR_H
#define LIBKDTLS_CONFIG_KEYPAIR_H

#include "config/config.h"

/* A private key and its certificate. @chain has the issuers. A raw public key has neither. */
struct kdtls_keypair {
	X509 *leaf;
	struct stack_st_X509 *chain;
	EVP_PKEY *key;
};

void kdtls_keypairs_free(struct kdtls_config *config);
/* The first raw key, or with @is_raw false the first certificate; NULL if there is none. */
const struct kdtls_keypair *kdtls_keypairs_first(const struct kdtls_config *config, bool is_raw);
/* The SHA-256 of @cert, or if that is NULL, of the SubjectPublicKeyInfo of @raw_key. */
bool kdtls_key_fingerprint(const X509 *cert, const EVP_PKEY *raw_key, u8 digest[KDTLS_DIGEST_LEN]);

#endif /* LIBKDTLS_CONFIG_KEYPAIR_H */
