/* SPDX-License-Identifier: MIT */
/* How long a session can be resumed, and a server's ticket encryption keys. */
#ifndef LIBKDTLS_HANDSHAKE_TICKET_KEYS_H
#define LIBKDTLS_HANDSHAKE_TICKET_KEYS_H

#include "handshake/session.h"

int kdtls_ticket_keys_setup(struct kdtls_config *config, struct kdtls_error *err);

/* Called once the peer is verified. Resumption ends no later than its chain and CRLs expire. */
void kdtls_resumption_set_expiry(struct kdtls_session *session);
/* In seconds since 1970. */
int64_t kdtls_resumption_expiry(const SSL_SESSION *ssl_session);
/* Makes a new ticket expire at @session->resumable_until. */
void kdtls_resumption_keep_expiry(struct kdtls_session *session);

#endif /* LIBKDTLS_HANDSHAKE_TICKET_KEYS_H */
