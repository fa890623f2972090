/* SPDX-License-Identifier: MIT */
/*
 * A client's lookup and handshake, in a thread of its own so that the other flows go on. A dial has
 * no lock. Its thread only reads the settings, and owns the result until it writes the dial's
 * address to a pipe. The main thread owns the rest, and calls all of these.
 */
#ifndef KDTLS_PROXY_DIAL_H
#define KDTLS_PROXY_DIAL_H

#include <stddef.h>
#include <sys/uio.h>

#include <kdtls.h>

#include "proxy/settings.h"

struct client_flow;

/**
 * struct dial - one attempt to connect
 * @flow: that waits for it, or NULL if that has been closed
 * @settings: it counts among their dials
 * @done: the pipe
 * @socket: the result, or -1
 * @session: the handshake of @socket, or NULL
 * @error: why @socket is -1
 * @ticket_len: of @ticket, or 0
 * @ticket: to resume with
 */
struct dial {
	struct client_flow *flow;
	struct proxy_settings *settings;
	int done;
	int socket;
	struct kdtls_session *session;
	struct kdtls_error error;
	size_t ticket_len;
	char ticket[];
};

/* Starts a dial that reports to the pipe @done. Returns NULL with errno set. */
struct dial *dial_start(struct proxy_settings *settings, const struct iovec *ticket, int done);
/* Returns a dial that has ended from that pipe's other end, or NULL. */
struct dial *dial_next_done(int pipe);
/* Frees such a dial, with any socket and session that are still in it. */
void dial_free(struct dial *dial);

#endif /* KDTLS_PROXY_DIAL_H */
