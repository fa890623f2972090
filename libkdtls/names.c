// SPDX-License-Identifier: MIT
/* kdtls_session_peer_named() */
#include <openssl/x509v3.h>

#include "session.h"

int kdtls_session_peer_named(const struct kdtls_session *session, const char *name)
{
	struct kdtls_queued *queued __restore_queue = kdtls_queue_take();
	X509 *leaf;

	/* To OpenSSL, a leading dot matches any subdomain. */
	if (kdtls_session_check_established(session, NULL) || !name || !*name || *name == '.')
		return 0;
	leaf = SSL_get0_peer_certificate(session->ssl);
	return leaf && X509_check_host(leaf, name, 0, X509_CHECK_FLAG_NO_WILDCARDS, NULL) == 1;
}
