/* SPDX-License-Identifier: MIT */
/* One signature by the application's signing hook. signer_key.c has OpenSSL ask for it. */
#ifndef LIBKDTLS_HANDSHAKE_SIGNER_H
#define LIBKDTLS_HANDSHAKE_SIGNER_H

#include "config/config.h"

/**
 * struct kdtls_signer - a key that only the application can sign with, such as one in a token
 * @public_key: its public half
 * @algorithm: enum kdtls_sign_algorithm, unless OpenSSL asks for PSS padding
 * @sign: the hook that uses the private half
 * @arg: passed to @sign
 */
struct kdtls_signer {
	EVP_PKEY *public_key;
	int algorithm;
	kdtls_sign_fn *sign;
	void *arg;
};

/**
 * struct kdtls_signature - a signature that is being made
 * @signer: who makes it
 * @verifier: holds its parameters, and in the end checks it with the public key
 * @request: for the hook
 */
struct kdtls_signature {
	const struct kdtls_signer *signer;
	EVP_MD_CTX *verifier;
	struct kdtls_sign_request request;
};

/*
 * These are a provider's functions for a struct kdtls_signature, and return 1 or 0. OpenSSL
 * also starts signatures only to learn which hashes a key can be used with.
 */
void *kdtls_signature_new(void *provider, const char *properties);
void kdtls_signature_free(void *signature);
int kdtls_signature_start(void *signature, const char *hash, void *signer,
			  const OSSL_PARAM params[]);
int kdtls_signature_set_params(void *signature, const OSSL_PARAM params[]);
/* Sets the error of the running handshake if it fails. A NULL @out asks only for *@len. */
int kdtls_signature_make(void *signature, u8 *out, size_t *len, size_t size, const u8 *message,
			 size_t message_len);

#endif /* LIBKDTLS_HANDSHAKE_SIGNER_H */
