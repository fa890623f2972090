/* SPDX-License-Identifier: MIT */
/* Authenticating the peer. */
#ifndef LIBKDTLS_HANDSHAKE_VERIFY_H
#define LIBKDTLS_HANDSHAKE_VERIFY_H

#include "handshake/session.h"

#define KDTLS_CLIENT_LACKS_PSK \
	"the client has no pre-shared key that this server knows; give it one"

void kdtls_verify_setup(struct kdtls_config *config);
/* Sets a new session's verification mode, CA store and expected peer @name. */
int kdtls_verify_init_session(struct kdtls_session *session, const char *name,
			      struct kdtls_error *err);
/* Whether only a pre-shared key, and no certificate, can authenticate the peer. */
bool kdtls_verify_requires_psk(const struct kdtls_session *session);
/* At the end of the handshake: whether a PSK, a CA or a fingerprint authenticated the peer. */
bool kdtls_verify_peer_is_authenticated(const struct kdtls_session *session);
/* Whether a full handshake would accept the server of @saved now. Updates its chain info. */
bool kdtls_verify_saved_session(struct kdtls_session *session, SSL_SESSION *saved,
				struct stack_st_X509 *issuers);

#endif /* LIBKDTLS_HANDSHAKE_VERIFY_H */
