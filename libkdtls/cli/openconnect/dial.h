/* SPDX-License-Identifier: MIT */
/* A client's way to a new TLS connection: its login, TCP, the handshake and CONNECT. It blocks. */
#ifndef KDTLS_OPENCONNECT_DIAL_H
#define KDTLS_OPENCONNECT_DIAL_H

#include <stdatomic.h>

#include <kdtls.h>

#include "openconnect/cookie.h"
#include "openconnect/stream.h"
#include "openconnect/terms.h"
#include "service/identity.h"
#include "vpn/dialer.h"

/* Errnums that the library never gives: the cookie is refused; the login has failed or is stale */
#define COOKIE_REFUSED EBADE
#define LOGIN_FAILED EREMOTE

/**
 * struct dial - has no lock: the dialer's thread has it while the dialer is busy
 * @login: the cookie, which outlasts an attempt. A refusal empties it
 * @stream: the result, or NULL
 * @terms: what the server has granted on it
 * @identity: who the server is. It has no credential if only the login's pin vouches for it
 * @trusted_until: when its chain or a CRL expires, or 0
 * @login_process: of --login-command while that runs, or 0; any thread may read it
 */
struct dial {
	struct login_result login;
	struct stream *stream;
	struct terms terms;
	struct identity identity;
	__s64 trusted_until;
	atomic_int login_process;
};

/* Its argument is a struct dial. */
dial_fn dial_server;
/* Frees those results that are still in @dial. */
void dial_clear(struct dial *dial);

#endif /* KDTLS_OPENCONNECT_DIAL_H */
