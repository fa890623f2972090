// SPDX-License-Identifier: MIT
#include "handshake/fail.h"
#include "handshake/hooks.h"
#include "handshake/verify_hook.h"

int kdtls_verify_hook_setup(struct kdtls_config *config, struct kdtls_error *err)
{
	if (!config->verify_hook)
		return 0;
	if ((config->tickets_given && config->tickets) || config->given_keys.count)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"a ticket would let a peer skip the verify hook; set no tickets and no ticket keys");
	config->tickets = 0;
	return 0;
}

static void release_chain(struct kdtls_chain *chain)
{
	for (size_t i = 0; i < chain->count; i++)
		OPENSSL_free((void *)chain->certificates[i].data);
	free((void *)chain->certificates);
}

static bool encode_chain(struct kdtls_chain *chain, const struct stack_st_X509 *certs,
			 const EVP_PKEY *raw_key)
{
	size_t count = raw_key ? 1 : sk_X509_num(certs);
	struct kdtls_der *all = calloc(count, sizeof(*all));

	chain->certificates = all;
	chain->is_raw_key = !!raw_key;
	for (; all && chain->count < count; chain->count++) {
		u8 *der = NULL;
		int len = raw_key ? i2d_PUBKEY(raw_key, &der) :
				    i2d_X509(sk_X509_value(certs, chain->count), &der);

		if (len <= 0)
			return false;
		all[chain->count] = (struct kdtls_der){ der, len };
	}
	return all;
}

static int ask(struct kdtls_session *session, const struct kdtls_hook_call *call)
{
	const struct kdtls_config *config = session->config;

	errno = 0;
	return config->verify_hook(config->verify_hook_arg, session, call->arg);
}

/* Whatever is no alert refuses too, so that a hook that returns -1 fails closed. */
static int refuse(struct kdtls_session *session, int result, int errnum)
{
	bool is_alert = result > 0 && result <= UINT8_MAX;

	session->alert_out = is_alert ? result : SSL_AD_INTERNAL_ERROR;
	if (result == -1 && errnum)
		return kdtls_session_fail(session, KDTLS_ERROR_VERIFY, EKEYREJECTED,
					  "the verify hook failed, which refuses the peer: %s",
					  strerror(errnum));
	return kdtls_session_fail(session, KDTLS_ERROR_VERIFY, EKEYREJECTED,
				  is_alert ? "the verify hook refused the peer with alert %d" :
					     "the verify hook returned %d, which refuses the peer",
				  result);
}

int kdtls_verify_hook_ask(struct kdtls_session *session, const struct stack_st_X509 *certs,
			  const EVP_PKEY *raw_key)
{
	struct kdtls_error verdict = session->error;
	struct kdtls_chain chain __cleanup(release_chain) = {};
	struct kdtls_hook_call call = { .name = "the verify hook", .ask = ask, .arg = &chain };
	int result;

	session->error = (struct kdtls_error){};
	chain.verdict = verdict.kind ? &verdict : NULL;
	if (!encode_chain(&chain, certs, raw_key))
		return kdtls_session_fail_nomem(session);
	result = kdtls_hooks_call(session, &call);
	if (session->error.kind)
		return -1;
	if (result == KDTLS_INSECURE_ACCEPT) {
		session->overruled = verdict.kind;
		return 0;
	}
	if (result)
		return refuse(session, result, call.errnum);
	return verdict.kind ? kdtls_error_copy(&session->error, &verdict) : 0;
}
