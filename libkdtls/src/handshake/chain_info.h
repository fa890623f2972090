/* SPDX-License-Identifier: MIT */
/* What a session remembers of the peer's verified certificate chain. */
#ifndef LIBKDTLS_HANDSHAKE_CHAIN_INFO_H
#define LIBKDTLS_HANDSHAKE_CHAIN_INFO_H

#include "config/config.h"

/**
 * struct kdtls_chain_info - the results of verifying a chain
 * @expiry: the earliest notAfter or CRL nextUpdate, for kdtls_session_expiry()
 * @common_name_excluded: a CA's name constraints exclude the peer's common name
 *
 * It is stored in the SSL_SESSION, so that a server, whose tickets hold no chain, has it
 * after resumption. A client verifies the chain again, and never relies on a stored copy.
 */
struct kdtls_chain_info {
	int64_t expiry;
	bool common_name_excluded;
} __attribute__((packed));

/* Stores the results for a verified @chain. @expiry is that of its CRLs. */
bool kdtls_chain_info_store(SSL_SESSION *ssl_session, struct stack_st_X509 *chain, int64_t expiry);
/* Returns all zeros if no chain was verified. */
struct kdtls_chain_info kdtls_chain_info_get(SSL_SESSION *ssl_session);

/* Returns seconds since 1970: INT64_MAX for NULL, and a time long past for a malformed @date. */
int64_t kdtls_asn1_time_to_unix(const ASN1_TIME *date);

#endif /* LIBKDTLS_HANDSHAKE_CHAIN_INFO_H */
