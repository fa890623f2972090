/* SPDX-License-Identifier: MIT */
/* The ClientHello's session ID, by which a protocol such as OpenConnect names a pre-shared key. */
#ifndef LIBKDTLS_HANDSHAKE_HELLO_ID_H
#define LIBKDTLS_HANDSHAKE_HELLO_ID_H

#include "handshake/session.h"

#define KDTLS_ID_OR_TICKET \
	"a hello cannot have both a ticket and a chosen session ID; leave one out"

/* Keeps the ID of a whole @hello that OpenSSL is reading. May set @session->error. */
void kdtls_hello_id_read(struct kdtls_session *session, const struct kdtls_fragment *hello);

#endif /* LIBKDTLS_HANDSHAKE_HELLO_ID_H */
