// SPDX-License-Identifier: MIT
#include <openssl/rsa.h>

#include "handshake/fail.h"
#include "handshake/hooks.h"
#include "handshake/signer.h"

void *kdtls_signature_new(void *provider, const char *properties)
{
	struct kdtls_signature *signature = calloc(1, sizeof(*signature));

	if (signature)
		signature->verifier = EVP_MD_CTX_new();
	if (signature && signature->verifier)
		return signature;
	free(signature);
	/* OpenSSL would take the key for one that does not suit the peer. */
	if (kdtls_hooks_session())
		kdtls_session_fail_nomem(kdtls_hooks_session());
	return NULL;
}

void kdtls_signature_free(void *arg)
{
	struct kdtls_signature *signature = arg;

	EVP_MD_CTX_free(signature->verifier);
	free(signature);
}

int kdtls_signature_start(void *arg, const char *hash, void *key, const OSSL_PARAM params[])
{
	static const char *const hashes[] = { "SHA256", "SHA384", "SHA512" };
	struct kdtls_signature *signature = arg;
	const struct kdtls_signer *signer = key;

	signature->signer = signer;
	signature->request.algorithm = signer->algorithm;
	if (EVP_DigestVerifyInit_ex(signature->verifier, NULL, hash, NULL, NULL, signer->public_key,
				    params) <= 0)
		return 0;
	if (signer->algorithm == KDTLS_SIGN_EDDSA)
		return 1;
	for (size_t i = 0; i < ARRAY_SIZE(hashes); i++) {
		if (EVP_MD_is_a(EVP_MD_CTX_get0_md(signature->verifier), hashes[i]))
			signature->request.hash = hashes[i];
	}
	return !!signature->request.hash;
}

int kdtls_signature_set_params(void *arg, const OSSL_PARAM params[])
{
	struct kdtls_signature *signature = arg;
	EVP_PKEY_CTX *ctx = EVP_MD_CTX_get_pkey_ctx(signature->verifier);
	int padding;

	if (EVP_PKEY_CTX_set_params(ctx, params) <= 0 ||
	    EVP_PKEY_CTX_get_rsa_padding(ctx, &padding) <= 0)
		return 0;
	if (padding == RSA_PKCS1_PSS_PADDING)
		signature->request.algorithm = KDTLS_SIGN_RSA_PSS;
	return 1;
}

static int ask_signer(struct kdtls_session *session, const struct kdtls_hook_call *call)
{
	const struct kdtls_signature *signature = call->arg;
	const struct kdtls_signer *signer = signature->signer;

	errno = ECANCELED;
	return signer->sign(signer->arg, session, &signature->request, call->out, call->size);
}

/* Returns the length. Not inlined, since the thread, and so errno's address, may change. */
static __attribute__((noinline)) int call_hook(struct kdtls_session *session,
					       const struct kdtls_signature *signature, u8 *out,
					       int size)
{
	struct kdtls_hook_call call = { .name = "the signing hook",
					.ask = ask_signer,
					.arg = signature,
					.out = out,
					.size = size };
	int len = kdtls_hooks_call(session, &call);

	if (len > size || (len < 0 && errno == EMSGSIZE))
		return kdtls_session_fail(
			session, KDTLS_ERROR_USAGE, EMSGSIZE,
			"the signing hook's signature is longer than the %d bytes that this end's public key allows; have it use the matching private key",
			size);
	if (len >= 0)
		return len;
	errno = errno ?: ECANCELED;
	return kdtls_session_fail(session, KDTLS_ERROR_SYSTEM, errno,
				  "the signing hook failed: %m");
}

/*
 * Otherwise only the peer would see that the key is wrong. And a faulty RSA signature can give
 * the private key away. Not inlined, for the same reason.
 */
static __attribute__((noinline)) int verify(struct kdtls_session *session,
					    const struct kdtls_signature *signature, const u8 *out,
					    size_t len, const u8 *message, size_t message_len)
{
	errno = 0;
	if (EVP_DigestVerify(signature->verifier, out, len, message, message_len) == 1)
		return 0;
	if (kdtls_openssl_lacked_memory())
		return kdtls_session_fail_nomem(session);
	return kdtls_session_fail(
		session, KDTLS_ERROR_USAGE, EINVAL,
		"the signing hook's signature does not match this end's public key; have it use the matching private key, and the algorithm and encoding that it is asked for");
}

int kdtls_signature_make(void *arg, u8 *out, size_t *len, size_t size, const u8 *message,
			 size_t message_len)
{
	struct kdtls_session *session = kdtls_hooks_session();
	struct kdtls_signature *signature = arg;
	struct kdtls_sign_request *request = &signature->request;
	u8 digest[EVP_MAX_MD_SIZE];
	int result;

	*len = EVP_PKEY_get_size(signature->signer->public_key);
	if (!out)
		return 1;
	if (!session || size < *len)
		return 0;
	request->data = request->hash ? digest : message;
	request->len = message_len;
	if (request->hash &&
	    !EVP_Q_digest(NULL, request->hash, NULL, message, message_len, digest, &request->len))
		return !kdtls_session_fail_nomem(session);
	result = call_hook(session, signature, out, *len);
	if (result < 0)
		return 0;
	*len = result;
	return !verify(session, signature, out, *len, message, message_len);
}
