/* SPDX-License-Identifier: MIT */
/* Recording why a session failed. */
#ifndef LIBKDTLS_HANDSHAKE_FAIL_H
#define LIBKDTLS_HANDSHAKE_FAIL_H

#include "handshake/session.h"

/* These set @session->error, unless an earlier failure has, and return -1. */
__printf(4, 5) int kdtls_session_fail(struct kdtls_session *session, int kind, int errnum,
				      const char *fmt, ...);
int kdtls_session_fail_nomem(struct kdtls_session *session);

int kdtls_session_check_established(const struct kdtls_session *session, struct kdtls_error *err);

#endif /* LIBKDTLS_HANDSHAKE_FAIL_H */
