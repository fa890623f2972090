/* SPDX-License-Identifier: MIT */
/*
 * Resolves the server and runs the handshake in a thread, so that the tunnel is served meanwhile.
 */
#ifndef KDTLS_TUNNEL_DIALER_H
#define KDTLS_TUNNEL_DIALER_H

#include <pthread.h>
#include <stdbool.h>

#include <kdtls.h>

#include "net/bypass.h"
#include "net/device.h"

/**
 * struct dialer - has no lock: while @busy is set, only @thread touches the fields after it
 * @device: the tunnel's network device
 * @done: an eventfd that is readable when dialer_finish() will not block
 * @thread: runs the current attempt
 * @busy: an attempt is under way
 * @config: for the handshake
 * @host: the server's name or address
 * @port: the server's port
 * @advice: how this attempt can find the server
 * @skips_lookup: this attempt goes straight to the last address that worked
 * @socket: the connected socket, or -1
 * @session: the handshake of @socket
 * @error: why @socket is -1
 */
struct dialer {
	struct device *device;
	int done;
	pthread_t thread;
	bool busy;
	struct kdtls_config *config;
	const char *host;
	const char *port;
	struct bypass_advice advice;
	bool skips_lookup;
	int socket;
	struct kdtls_session *session;
	struct kdtls_error error;
};

void dialer_init(struct dialer *dialer, struct device *device);
/* The arguments must last until dialer_finish(). Returns false if the thread cannot be created. */
bool dialer_start(struct dialer *dialer, struct kdtls_config *config, const char *host,
		  const char *port);
void dialer_finish(struct dialer *dialer);

#endif /* KDTLS_TUNNEL_DIALER_H */
