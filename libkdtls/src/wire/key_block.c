// SPDX-License-Identifier: MIT
#include <openssl/core_names.h>
#include <openssl/kdf.h>
#include <openssl/params.h>

#include <core/message.h>

#include "wire/key_block.h"

#define LABEL "key expansion"

/* The block has the client's key, the server's, the client's IV and the server's. */
bool kdtls_key_block_secret(const struct kdtls_cipher *cipher, const char *hash,
			    const u8 master[KDTLS_MASTER_LEN], const void *randoms, bool is_servers,
			    u8 *secret)
{
	size_t key_len = cipher->key_len, iv_len = KDTLS_NONCE_LEN - cipher->explicit_len;
	EVP_KDF *prf = EVP_KDF_fetch(NULL, OSSL_KDF_NAME_TLS1_PRF, NULL);
	EVP_KDF_CTX *ctx = prf ? EVP_KDF_CTX_new(prf) : NULL;
	OSSL_PARAM params[] = {
		OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, (char *)hash, 0),
		OSSL_PARAM_octet_string(OSSL_KDF_PARAM_SECRET, (u8 *)master, KDTLS_MASTER_LEN),
		OSSL_PARAM_octet_string(OSSL_KDF_PARAM_SEED, LABEL, strlen(LABEL)),
		OSSL_PARAM_octet_string(OSSL_KDF_PARAM_SEED, (void *)randoms, 2 * KDTLS_RANDOM_LEN),
		OSSL_PARAM_END,
	};
	u8 block[2 * (KDTLS_MAX_KEY_LEN + KDTLS_NONCE_LEN)];
	bool derived = ctx && EVP_KDF_derive(ctx, block, sizeof(block), params) > 0;

	if (derived) {
		memcpy(secret, block + is_servers * key_len, key_len);
		memcpy(secret + key_len, block + 2 * key_len + is_servers * iv_len, iv_len);
	}
	explicit_bzero(block, sizeof(block));
	EVP_KDF_CTX_free(ctx);
	EVP_KDF_free(prf);
	return derived;
}
