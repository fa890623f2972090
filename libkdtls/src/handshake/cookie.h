/* SPDX-License-Identifier: MIT */
/* A server session's part in the cookie exchange. */
#ifndef LIBKDTLS_HANDSHAKE_COOKIE_H
#define LIBKDTLS_HANDSHAKE_COOKIE_H

#include "handshake/session.h"

void kdtls_cookie_setup(struct kdtls_config *config);
bool kdtls_cookie_make(const u8 *key, const u8 *random, u8 cookie[KDTLS_COOKIE_LEN]);
/* Prepares a new session for a @hello whose cookie the listener has already verified. */
int kdtls_cookie_restore_state(struct kdtls_session *session, const struct kdtls_fragment *hello,
			       u64 record_seq, u16 version);
/* Tells the kernel that the client's address is validated, which lifts the amplification limit. */
int kdtls_session_validate_address(struct kdtls_session *session);

#endif /* LIBKDTLS_HANDSHAKE_COOKIE_H */
