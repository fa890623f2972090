// SPDX-License-Identifier: MIT
#include <openssl/core_names.h>

#include "handshake/provider.h"
#include "handshake/skip_share.h"

#define PROVIDER "kdtls-stubs"

/*
 * A thread needs one stub at a time. It holds only the key's size in bits, against which OpenSSL
 * checks the length of a finite-field share.
 */
static void *new_stub(void *provider, int selection, const OSSL_PARAM params[])
{
	static __thread int bits;

	return &bits;
}

static void keep_stub(void *stub)
{
}

static int set_group(void *stub, const OSSL_PARAM params[])
{
	const char *name;

	if (OSSL_PARAM_get_utf8_string_ptr(OSSL_PARAM_locate_const(params,
								   OSSL_PKEY_PARAM_GROUP_NAME),
					   &name))
		*(int *)stub = atoi(name + strcspn(name, "0123456789"));
	return 1;
}

static void *generate(void *stub, OSSL_CALLBACK *progress, void *arg)
{
	return stub;
}

static int get_bits(void *stub, OSSL_PARAM params[])
{
	OSSL_PARAM *bits = OSSL_PARAM_locate(params, OSSL_PKEY_PARAM_BITS);

	return !bits || OSSL_PARAM_set_int(bits, *(int *)stub);
}

static int ignore_share(void *stub, const OSSL_PARAM params[])
{
	return 1;
}

static int has_any_part(const void *stub, int selection)
{
	return 1;
}

static const OSSL_PARAM *list_params(void *provider)
{
	static const OSSL_PARAM params[] = {
		OSSL_PARAM_int(OSSL_PKEY_PARAM_BITS, NULL),
		OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, NULL, 0),
		OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, NULL, 0),
		OSSL_PARAM_END,
	};

	return params;
}

static const OSSL_PARAM *list_gen_params(void *stub, void *provider)
{
	return list_params(provider);
}

static const OSSL_DISPATCH stub_functions[] = {
	KDTLS_PROVIDES(KEYMGMT_GEN_INIT, new_stub),
	KDTLS_PROVIDES(KEYMGMT_GEN_SET_PARAMS, set_group),
	KDTLS_PROVIDES(KEYMGMT_GEN_SETTABLE_PARAMS, list_gen_params),
	KDTLS_PROVIDES(KEYMGMT_GEN, generate),
	KDTLS_PROVIDES(KEYMGMT_GEN_CLEANUP, keep_stub),
	KDTLS_PROVIDES(KEYMGMT_FREE, keep_stub),
	KDTLS_PROVIDES(KEYMGMT_HAS, has_any_part),
	KDTLS_PROVIDES(KEYMGMT_GET_PARAMS, get_bits),
	KDTLS_PROVIDES(KEYMGMT_GETTABLE_PARAMS, list_params),
	KDTLS_PROVIDES(KEYMGMT_SET_PARAMS, ignore_share),
	KDTLS_PROVIDES(KEYMGMT_SETTABLE_PARAMS, list_params),
	{},
};

#define STUB(name)                                               \
	{                                                        \
		name, "provider=" PROVIDER, stub_functions, NULL \
	}

static const OSSL_ALGORITHM *list_stubs(void *provider, int operation, int *no_cache)
{
	static const OSSL_ALGORITHM stubs[] = {
		STUB("X25519"),
		STUB("X448"),
		STUB("EC"),
		STUB("DH"),
		STUB("ML-KEM-512"),
		STUB("ML-KEM-768"),
		STUB("ML-KEM-1024"),
		STUB("X25519MLKEM768"),
		STUB("SecP256r1MLKEM768"),
		STUB("SecP384r1MLKEM1024"),
		STUB("curveSM2"),
		STUB("curveSM2MLKEM768"),
		{},
	};

	*no_cache = 0;
	return operation == OSSL_OP_KEYMGMT ? stubs : NULL;
}

static int init_provider(const OSSL_CORE_HANDLE *core, const OSSL_DISPATCH *in,
			 const OSSL_DISPATCH **out, void **provider)
{
	static const OSSL_DISPATCH functions[] = {
		KDTLS_PROVIDES(PROVIDER_QUERY_OPERATION, list_stubs), {}
	};

	*out = functions;
	return 1;
}

/* Made once, and never freed. NULL if memory was short; shares are then decoded. */
static struct ossl_lib_ctx_st *stubs_libctx;

static void make_stubs_libctx(void)
{
	stubs_libctx = kdtls_provider_libctx(PROVIDER, init_provider);
}

static bool will_get_cookie(const struct kdtls_session *session)
{
	return session->reads_first_hello && !session->usual_libctx &&
	       SSL_version(session->ssl) == DTLS_PROTOCOL_1_3;
}

void kdtls_skip_share_on_group(struct kdtls_session *session)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (!will_get_cookie(session))
		return;
	pthread_once(&once, make_stubs_libctx);
	if (stubs_libctx)
		session->usual_libctx = OSSL_LIB_CTX_set0_default(stubs_libctx);
}

void kdtls_skip_share_end(struct kdtls_session *session)
{
	if (session->usual_libctx)
		OSSL_LIB_CTX_set0_default(session->usual_libctx);
	session->usual_libctx = NULL;
	session->reads_first_hello = false;
}
