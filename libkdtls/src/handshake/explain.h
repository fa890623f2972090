/* SPDX-License-Identifier: MIT */
/* Error messages that give the cause of a failed handshake, and a remedy. */
#ifndef LIBKDTLS_HANDSHAKE_EXPLAIN_H
#define LIBKDTLS_HANDSHAKE_EXPLAIN_H

#include "handshake/session.h"

/* These set @session->error and return -1. */
int kdtls_explain_openssl(struct kdtls_session *session);
int kdtls_explain_alert(struct kdtls_session *session, u8 alert);
int kdtls_explain_timeout(struct kdtls_session *session);
int kdtls_explain_errno(struct kdtls_session *session, int errnum);
/* Fails if a DTLS 1.2 client keeps sending a Finished that does not decrypt. Else returns 0. */
int kdtls_explain_wrong_psk(struct kdtls_session *session);

/* These fill @err with the reason why the chain in @store was rejected. @crl may be NULL. */
int kdtls_explain_verify(const struct kdtls_session *session, X509_STORE_CTX *store,
			 struct kdtls_error *err);
int kdtls_explain_crl(const struct kdtls_session *session, X509_STORE_CTX *store, int problem,
		      const X509 *cert, const X509_CRL *crl, struct kdtls_error *err);

#endif /* LIBKDTLS_HANDSHAKE_EXPLAIN_H */
