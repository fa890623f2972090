/* SPDX-License-Identifier: MIT */
/* Resolves and shakes hands in a thread, so that the tunnel is served meanwhile. */
#ifndef KDTLS_TUNNEL_DIALER_H
#define KDTLS_TUNNEL_DIALER_H

#include <pthread.h>

#include "../command.h"

/**
 * struct dialer - while it is @busy, the fields after that are the thread's
 * @options: as given
 * @done: readable when dialer_finish() will not wait
 * @thread: of the attempt
 * @busy: an attempt is under way
 * @last_address: that worked, for when the name server is behind the tunnel; or empty
 * @socket: the result, or -1
 * @session: its handshake
 * @error: or else why there is none
 */
struct dialer {
	const struct options *options;
	int done;
	pthread_t thread;
	bool busy;
	char last_address[ADDRESS_TEXT_SIZE];
	int socket;
	struct kdtls_session *session;
	struct kdtls_error error;
};

void dialer_init(struct dialer *dialer, const struct options *options);
/* Returns false if there is no thread to be had. */
bool dialer_start(struct dialer *dialer);
void dialer_finish(struct dialer *dialer);

#endif /* KDTLS_TUNNEL_DIALER_H */
