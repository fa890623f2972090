// SPDX-License-Identifier: MIT
#include <openssl/evp.h>

#include "util/digest.h"

int kdtls_digest_add(u8 digest[KDTLS_DIGEST_LEN], const char *tag, const void *data, size_t len,
		     struct kdtls_error *err)
{
	EVP_MD_CTX *hash = EVP_MD_CTX_new();
	bool done = hash && EVP_DigestInit_ex(hash, EVP_sha256(), NULL) &&
		    EVP_DigestUpdate(hash, digest, KDTLS_DIGEST_LEN) &&
		    EVP_DigestUpdate(hash, tag, strlen(tag) + 1) &&
		    EVP_DigestUpdate(hash, data, len) && EVP_DigestFinal_ex(hash, digest, NULL);

	EVP_MD_CTX_free(hash);
	return done ? 0 : kdtls_error_nomem(err);
}
