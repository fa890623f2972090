/* SPDX-License-Identifier: MIT */
/* What the library's built-in OpenSSL providers share. */
#ifndef LIBKDTLS_HANDSHAKE_PROVIDER_H
#define LIBKDTLS_HANDSHAKE_PROVIDER_H

#include <openssl/core_dispatch.h>
#include <openssl/crypto.h>
#include <openssl/provider.h>

/* An entry of a dispatch table. */
#define KDTLS_PROVIDES(id, function)                     \
	{                                                \
		OSSL_FUNC_##id, (void (*)(void))function \
	}

/* Returns a new library context with only this provider, or NULL if out of memory. */
static inline OSSL_LIB_CTX *kdtls_provider_libctx(const char *name, OSSL_provider_init_fn *init)
{
	OSSL_LIB_CTX *libctx = OSSL_LIB_CTX_new();

	if (libctx && OSSL_PROVIDER_add_builtin(libctx, name, init) &&
	    OSSL_PROVIDER_load(libctx, name))
		return libctx;
	OSSL_LIB_CTX_free(libctx);
	return NULL;
}

#endif /* LIBKDTLS_HANDSHAKE_PROVIDER_H */
