/* SPDX-License-Identifier: MIT */
/* A server session's part in the cookie exchange. */
#ifndef LIBKDTLS_HANDSHAKE_COOKIE_H
#define LIBKDTLS_HANDSHAKE_COOKIE_H

#include "handshake/session.h"

/* A listener's secret. @time_offset hides the uptime, which its cookies would show. */
struct kdtls_cookie_secret {
	u8 key[KDTLS_DIGEST_LEN];
	u32 time_offset;
};

/* So that a cookie outlasts a handshake's retransmissions. */
#define KDTLS_COOKIE_LIFETIME_MS 120000

void kdtls_cookie_setup(struct kdtls_config *config);
/* A cookie is for one address and one hello's @random, so an eavesdropper has no use for it. */
bool kdtls_cookie_make(const struct kdtls_cookie_secret *secret, const struct sockaddr_in6 *peer,
		       const u8 *random, u8 cookie[KDTLS_COOKIE_LEN]);
/* Whether the complete @hello has a current cookie that @secret made for @peer. */
bool kdtls_cookie_verify(const struct kdtls_cookie_secret *secret, const struct sockaddr_in6 *peer,
			 const struct kdtls_fragment *hello);
/* Prepares a new session for a @hello whose cookie the listener has already verified. */
int kdtls_cookie_restore_state(struct kdtls_session *session, const struct kdtls_fragment *hello,
			       u64 record_seq, u16 version);
/* Tells the kernel that the client's address is validated, which lifts the amplification limit. */
int kdtls_session_validate_address(struct kdtls_session *session);

#endif /* LIBKDTLS_HANDSHAKE_COOKIE_H */
