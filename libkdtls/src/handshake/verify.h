/* SPDX-License-Identifier: MIT */
/* Authenticating the peer. */
#ifndef LIBKDTLS_HANDSHAKE_VERIFY_H
#define LIBKDTLS_HANDSHAKE_VERIFY_H

#include "handshake/chain_info.h"
#include "handshake/session.h"

#define KDTLS_CLIENT_LACKS_CERTIFICATE \
	"the client sent no certificate; give it one that this server trusts"

void kdtls_verify_setup(struct kdtls_config *config);
/* Sets a new session's verification mode, CA store and expected peer @name. */
int kdtls_verify_init_session(struct kdtls_session *session, const char *name,
			      struct kdtls_error *err);
/* Why a server refuses a client that has proved nothing. */
const char *kdtls_verify_demand(const struct kdtls_session *session);
/* At the end of the handshake: whether a PSK, a CA or a fingerprint authenticated the peer. */
bool kdtls_verify_peer_is_authenticated(const struct kdtls_session *session);
/* Whether a full handshake would accept the server of @saved now. Updates its chain info. */
bool kdtls_verify_saved_session(struct kdtls_session *session, SSL_SESSION *saved,
				struct stack_st_X509 *issuers);
/* Judges @certs, from the leaf on, or else @raw_key, or neither, as a handshake would. */
int kdtls_verify_peer(struct kdtls_session *session, struct stack_st_X509 *certs, EVP_PKEY *raw_key,
		      struct kdtls_chain_info *info);

#endif /* LIBKDTLS_HANDSHAKE_VERIFY_H */
