/* SPDX-License-Identifier: MIT */
/*
 * The ticket with which a client's new flows resume. In DTLS 1.3 it follows the handshake, so one
 * session is kept, and asked for its ticket when that is needed.
 */
#ifndef KDTLS_PROXY_TICKETS_H
#define KDTLS_PROXY_TICKETS_H

#include <stdint.h>
#include <sys/uio.h>

#include <kdtls.h>

/**
 * struct tickets - empty when zeroed
 * @newest: the ticket, or of length 0
 * @session: may yet give a newer one; or NULL
 * @socket: of @session
 * @since: when @session was added
 */
struct tickets {
	struct iovec newest;
	struct kdtls_session *session;
	int socket;
	int64_t since;
};

/* Takes ownership of the established @session of @socket. */
void tickets_add_session(struct tickets *tickets, struct kdtls_session *session, int socket);
/* Call this before any such socket is closed. */
void tickets_forget_socket(struct tickets *tickets, int socket);
/* Returns the newest ticket, which lasts until the next call. Its length may be 0. */
const struct iovec *tickets_get(struct tickets *tickets);
void tickets_clear(struct tickets *tickets);

#endif /* KDTLS_PROXY_TICKETS_H */
