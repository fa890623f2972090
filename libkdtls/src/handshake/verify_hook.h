/* SPDX-License-Identifier: MIT */
/* Asking the application about the peer's chain. */
#ifndef LIBKDTLS_HANDSHAKE_VERIFY_HOOK_H
#define LIBKDTLS_HANDSHAKE_VERIFY_HOOK_H

#include "handshake/session.h"

/* Turns resumption off if there is a hook, since that would skip it. */
int kdtls_verify_hook_setup(struct kdtls_config *config, struct kdtls_error *err);
/*
 * Shows the hook @raw_key, or if that is NULL @certs. @session->error holds the library's verdict
 * before, and the final one after.
 */
int kdtls_verify_hook_ask(struct kdtls_session *session, const struct stack_st_X509 *certs,
			  const EVP_PKEY *raw_key);

#endif /* LIBKDTLS_HANDSHAKE_VERIFY_HOOK_H */
