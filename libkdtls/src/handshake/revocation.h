/* SPDX-License-Identifier: MIT */
/* Checking a certificate chain against CRLs. */
#ifndef LIBKDTLS_HANDSHAKE_REVOCATION_H
#define LIBKDTLS_HANDSHAKE_REVOCATION_H

#include <openssl/x509.h>

#include "util/error.h"

struct kdtls_session;

/* Checks the chain that @store has verified. Returns the CRLs' earliest expiry, or -1. */
int64_t kdtls_revocation_check(const struct kdtls_session *session, X509_STORE_CTX *store,
			       struct kdtls_error *err);

#endif /* LIBKDTLS_HANDSHAKE_REVOCATION_H */
