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

/* Returns a new key that signs for @public_key, which is from @file. Or NULL, with @err set. */
typedef EVP_PKEY *kdtls_wrap_key_fn(void *arg, EVP_PKEY *public_key, const struct kdtls_file *file,
				    struct kdtls_error *err);
/* Adds the chain or raw public key in @file, with the private key that @wrap makes for it. */
int kdtls_keypair_add_public(struct kdtls_config *config, struct kdtls_file *file,
			     kdtls_wrap_key_fn *wrap, void *arg, struct kdtls_error *err);

#endif /* LIBKDTLS_CONFIG_KEYPAIR_H */
