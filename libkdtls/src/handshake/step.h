/* SPDX-License-Identifier: MIT */
/* The handshake state machine. */
#ifndef LIBKDTLS_HANDSHAKE_STEP_H
#define LIBKDTLS_HANDSHAKE_STEP_H

#include <poll.h>

#include "handshake/session.h"

/* Lets OpenSSL process its input, then collects its output and installs any new keys. */
int kdtls_step_openssl(struct kdtls_session *session);
/* What to wait for after a step: the socket, or else a hook's answer. */
struct pollfd kdtls_step_pollfd(const struct kdtls_session *session);

#endif /* LIBKDTLS_HANDSHAKE_STEP_H */
