/* SPDX-License-Identifier: MIT */
/* A client's DTLS handshakes under one TLS connection. They run in the event loop. */
#ifndef KDTLS_OPENCONNECT_DTLS_DIAL_H
#define KDTLS_OPENCONNECT_DTLS_DIAL_H

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#include <kdtls.h>

#include "openconnect/stream.h"
#include "openconnect/terms.h"

/**
 * struct dtls_dial - idle when zeroed; times are from kdtls_now_us()
 * @config: has the key, or is NULL if the server offers no DTLS
 * @server: where to send
 * @server_len: of @server
 * @app_id: names the key to the server
 * @app_id_len: of @app_id
 * @session: the handshake that is under way, or NULL
 * @event: its socket, and what it waits for
 * @started_at: when the last handshake started
 * @due_at: when the handshake needs its next step, or else when the next may start
 */
struct dtls_dial {
	struct kdtls_config *config;
	struct sockaddr_storage server;
	socklen_t server_len;
	uint8_t app_id[APP_ID_LEN];
	size_t app_id_len;
	struct kdtls_session *session;
	struct pollfd event;
	int64_t started_at;
	int64_t due_at;
};

/* Takes the key and the server's address from @stream. @dial must be idle. */
bool dtls_dial_init(struct dtls_dial *dial, struct stream *stream, const struct terms *terms,
		    int64_t timeout, struct kdtls_error *error);
/* Leaves @dial idle. */
void dtls_dial_free(struct dtls_dial *dial);
/*
 * Starts or advances a handshake, and returns the socket once that is established. Until then it
 * returns -1 with KDTLS_ERROR_AGAIN. After another error it starts anew at @dial->due_at.
 */
int dtls_dial_step(struct dtls_dial *dial, struct kdtls_error *error);

#endif /* KDTLS_OPENCONNECT_DTLS_DIAL_H */
