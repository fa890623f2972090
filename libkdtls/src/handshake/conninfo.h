/* SPDX-License-Identifier: MIT */
/* The negotiated parameters that kdtls_session_fact() returns. */
#ifndef LIBKDTLS_HANDSHAKE_CONNINFO_H
#define LIBKDTLS_HANDSHAKE_CONNINFO_H

#include "handshake/session.h"

/* At the handshake's end, copies them out of OpenSSL, and the peer's identity into the socket. */
int kdtls_hs_conninfo_collect(struct kdtls_session *session);
/* Sets KDTLS_FACT_SERVER_NAME for a callback, once OpenSSL has parsed the ClientHello. */
void kdtls_hs_conninfo_set_sni(struct kdtls_session *session);
/* The same from a PSK callback, which may run before that. */
void kdtls_hs_conninfo_set_early_sni(struct kdtls_session *session);
/* Sets the peer's subject and fingerprint. Returns false if out of memory. */
bool kdtls_hs_conninfo_describe_peer(struct kdtls_session *session, const X509 *leaf);
void kdtls_hs_conninfo_free(struct kdtls_session *session);

#endif /* LIBKDTLS_HANDSHAKE_CONNINFO_H */
