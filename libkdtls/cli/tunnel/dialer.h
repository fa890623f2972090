/* SPDX-License-Identifier: MIT */
/*
 * Resolves the server and runs the handshake in a thread, so that the tunnel is served meanwhile.
 */
#ifndef KDTLS_TUNNEL_DIALER_H
#define KDTLS_TUNNEL_DIALER_H

#include <pthread.h>
#include <stdbool.h>

#include <kdtls.h>

#include "tunnel/settings.h"
#include "util/sockaddr.h"

/**
 * struct dialer - has no lock: while @busy is set, only @thread touches the fields after it
 * @settings: the command line
 * @done: an eventfd that is readable when dialer_finish() will not block
 * @thread: runs the current attempt
 * @busy: an attempt is under way
 * @last_address: the last address that worked, or empty; for when DNS is behind the tunnel
 * @socket: the connected socket, or -1
 * @session: the handshake of @socket
 * @error: why @socket is -1
 */
struct dialer {
	const struct tunnel_settings *settings;
	int done;
	pthread_t thread;
	bool busy;
	char last_address[KDTLS_SOCKADDR_TEXT_SIZE];
	int socket;
	struct kdtls_session *session;
	struct kdtls_error error;
};

void dialer_init(struct dialer *dialer, const struct tunnel_settings *settings);
/* Returns false if the thread cannot be created. */
bool dialer_start(struct dialer *dialer);
void dialer_finish(struct dialer *dialer);

#endif /* KDTLS_TUNNEL_DIALER_H */
