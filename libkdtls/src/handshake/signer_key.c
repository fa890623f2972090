// SPDX-License-Identifier: MIT
/*
 * A provider whose keys pass for private ones, but hold only a struct kdtls_signer. It has a
 * library context of its own, so no search for an algorithm finds it. OpenSSL comes here only
 * through one of these keys, since their signature has a name that no other provider knows.
 */
#include <openssl/core_names.h>

#include "config/keypair.h"
#include "handshake/provider.h"
#include "handshake/signer.h"

#define PROVIDER "kdtls-signer"

static void *new_key(void *provider)
{
	return calloc(1, sizeof(struct kdtls_signer));
}

static void free_key(void *key)
{
	struct kdtls_signer *signer = key;

	if (signer)
		EVP_PKEY_free(signer->public_key);
	free(signer);
}

static int import_key(void *key, int selection, const OSSL_PARAM params[])
{
	const struct kdtls_signer *given = params->data;

	if (strcmp(params->key, PROVIDER) || !EVP_PKEY_up_ref(given->public_key))
		return 0;
	*(struct kdtls_signer *)key = *given;
	return 1;
}

/* OpenSSL needs this to compare the key with a certificate's, and to send it as a raw key. */
static int export_key(void *key, int selection, OSSL_CALLBACK *take, void *arg)
{
	const struct kdtls_signer *signer = key;

	return EVP_PKEY_export(signer->public_key, EVP_PKEY_PUBLIC_KEY, take, arg);
}

static int get_params(void *key, OSSL_PARAM params[])
{
	const struct kdtls_signer *signer = key;

	return EVP_PKEY_get_params(signer->public_key, params);
}

static int has_every_part(const void *key, int selection)
{
	return !!key;
}

static const char *name_operation(int operation)
{
	return PROVIDER;
}

/* OpenSSL demands a list for each kind of parameter, but reads only that of a signature. */
static const OSSL_PARAM *list_params(void)
{
	static const OSSL_PARAM params[] = {
		OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_PAD_MODE, NULL, 0),
		OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_PSS_SALTLEN, NULL, 0),
		OSSL_PARAM_END,
	};

	return params;
}

static const OSSL_DISPATCH key_functions[] = {
	KDTLS_PROVIDES(KEYMGMT_NEW, new_key),
	KDTLS_PROVIDES(KEYMGMT_FREE, free_key),
	KDTLS_PROVIDES(KEYMGMT_IMPORT, import_key),
	KDTLS_PROVIDES(KEYMGMT_IMPORT_TYPES, list_params),
	KDTLS_PROVIDES(KEYMGMT_EXPORT, export_key),
	KDTLS_PROVIDES(KEYMGMT_EXPORT_TYPES, list_params),
	KDTLS_PROVIDES(KEYMGMT_GET_PARAMS, get_params),
	KDTLS_PROVIDES(KEYMGMT_GETTABLE_PARAMS, list_params),
	KDTLS_PROVIDES(KEYMGMT_HAS, has_every_part),
	KDTLS_PROVIDES(KEYMGMT_QUERY_OPERATION_NAME, name_operation),
	{},
};

static const OSSL_DISPATCH signature_functions[] = {
	KDTLS_PROVIDES(SIGNATURE_NEWCTX, kdtls_signature_new),
	KDTLS_PROVIDES(SIGNATURE_FREECTX, kdtls_signature_free),
	KDTLS_PROVIDES(SIGNATURE_DIGEST_SIGN_INIT, kdtls_signature_start),
	KDTLS_PROVIDES(SIGNATURE_SET_CTX_PARAMS, kdtls_signature_set_params),
	KDTLS_PROVIDES(SIGNATURE_SETTABLE_CTX_PARAMS, list_params),
	KDTLS_PROVIDES(SIGNATURE_DIGEST_SIGN, kdtls_signature_make),
	{},
};

static const OSSL_ALGORITHM key_types[] = {
	{ "EC", "provider=" PROVIDER, key_functions, NULL },
	{ "RSA", "provider=" PROVIDER, key_functions, NULL },
	{ "RSA-PSS", "provider=" PROVIDER, key_functions, NULL },
	{ "ED25519", "provider=" PROVIDER, key_functions, NULL },
	{ "ED448", "provider=" PROVIDER, key_functions, NULL },
	{},
};

/* For each of those. */
static const int algorithms[ARRAY_SIZE(key_types) - 1] = {
	KDTLS_SIGN_ECDSA, KDTLS_SIGN_RSA_PKCS1, KDTLS_SIGN_RSA_PSS,
	KDTLS_SIGN_EDDSA, KDTLS_SIGN_EDDSA,
};

static const OSSL_ALGORITHM *list_algorithms(void *provider, int operation, int *no_cache)
{
	static const OSSL_ALGORITHM signatures[] = {
		{ PROVIDER, "provider=" PROVIDER, signature_functions, NULL },
		{},
	};

	*no_cache = 0;
	if (operation == OSSL_OP_KEYMGMT)
		return key_types;
	return operation == OSSL_OP_SIGNATURE ? signatures : NULL;
}

static int init_provider(const OSSL_CORE_HANDLE *core, const OSSL_DISPATCH *in,
			 const OSSL_DISPATCH **out, void **provider)
{
	static const OSSL_DISPATCH functions[] = {
		KDTLS_PROVIDES(PROVIDER_QUERY_OPERATION, list_algorithms),
		{},
	};

	*out = functions;
	return 1;
}

/* Made for the first signer, and never freed. "base" has the encoders that a raw key needs. */
static OSSL_LIB_CTX *get_libctx(void)
{
	static OSSL_LIB_CTX *_Atomic shared;
	OSSL_LIB_CTX *libctx, *other = NULL;
	OSSL_PROVIDER *base;

	if (shared)
		return shared;
	libctx = kdtls_provider_libctx(PROVIDER, init_provider);
	base = libctx ? OSSL_PROVIDER_load(libctx, "base") : NULL;
	/* Memory may be short, or another thread faster. */
	if (!base || !atomic_compare_exchange_strong(&shared, &other, libctx))
		OSSL_LIB_CTX_free(libctx);
	return shared;
}

static EVP_PKEY *make_key(const char *type, struct kdtls_signer *signer)
{
	OSSL_PARAM params[] = { OSSL_PARAM_octet_string(PROVIDER, signer, sizeof(*signer)),
				OSSL_PARAM_END };
	OSSL_LIB_CTX *libctx = get_libctx();
	EVP_PKEY_CTX *ctx = libctx ? EVP_PKEY_CTX_new_from_name(libctx, type, NULL) : NULL;
	EVP_PKEY *key = NULL;

	if (ctx && EVP_PKEY_fromdata_init(ctx) > 0)
		EVP_PKEY_fromdata(ctx, &key, EVP_PKEY_KEYPAIR, params);
	EVP_PKEY_CTX_free(ctx);
	return key;
}

static EVP_PKEY *wrap(void *arg, EVP_PKEY *public_key, const struct kdtls_file *file,
		      struct kdtls_error *err)
{
	struct kdtls_signer *signer = arg;
	EVP_PKEY *key;

	for (size_t i = 0; i < ARRAY_SIZE(algorithms); i++) {
		if (!EVP_PKEY_is_a(public_key, key_types[i].algorithm_names))
			continue;
		signer->public_key = public_key;
		signer->algorithm = algorithms[i];
		key = make_key(key_types[i].algorithm_names, signer);
		if (!key)
			kdtls_error_nomem(err);
		return key;
	}
	kdtls_file_fail(
		file, err,
		"has a key of type %s, which a signing hook cannot serve; use ECDSA, RSA or EdDSA",
		EVP_PKEY_get0_type_name(public_key));
	return NULL;
}

static int add_signer(struct kdtls_config *config, struct kdtls_file *file, kdtls_sign_fn *sign,
		      void *arg, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_signer signer = { .sign = sign, .arg = arg };

	if (!sign)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "a signer needs a hook that signs");
	if (kdtls_keypair_add_public(config, file, wrap, &signer, err))
		return -1;
	config->has_signer = true;
	return 0;
}

int kdtls_config_add_signer(struct kdtls_config *config, const char *chain_file,
			    kdtls_sign_fn *sign, void *arg, struct kdtls_error *err)
{
	struct kdtls_file file __cleanup(kdtls_file_release) = {};

	if (kdtls_config_check_mutable(config, err) ||
	    kdtls_file_read(&file, chain_file, "certificate", err))
		return -1;
	return add_signer(config, &file, sign, arg, err);
}

int kdtls_config_add_signer_data(struct kdtls_config *config, const char *name, const void *data,
				 size_t len, kdtls_sign_fn *sign, void *arg,
				 struct kdtls_error *err)
{
	struct kdtls_file file __cleanup(kdtls_file_release) = {};

	if (kdtls_config_check_mutable(config, err) ||
	    kdtls_file_copy(&file, name, "certificate", data, len, err))
		return -1;
	return add_signer(config, &file, sign, arg, err);
}
