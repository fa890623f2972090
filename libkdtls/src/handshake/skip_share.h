/* SPDX-License-Identifier: MIT */
/*
 * OpenSSL decodes a hello's key share before it answers with a cookie, though it never uses the
 * result. For ML-KEM that costs several times as much as all the rest, and the address may be
 * forged. So while it reads the extensions of such a hello, the thread's default library context
 * is one whose keys are stubs.
 */
#ifndef LIBKDTLS_HANDSHAKE_SKIP_SHARE_H
#define LIBKDTLS_HANDSHAKE_SKIP_SHARE_H

#include "handshake/session.h"

/* Called as OpenSSL considers a group, which is after it has checked any PSK binder. */
void kdtls_skip_share_on_group(struct kdtls_session *session);
/* Restores the library context. Called once the extensions are read, or else after the step. */
void kdtls_skip_share_end(struct kdtls_session *session);

#endif /* LIBKDTLS_HANDSHAKE_SKIP_SHARE_H */
