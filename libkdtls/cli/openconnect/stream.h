/* SPDX-License-Identifier: MIT */
/* A TLS connection that never blocks. What is written leaves at the next flush, in one send(). */
#ifndef KDTLS_OPENCONNECT_STREAM_H
#define KDTLS_OPENCONNECT_STREAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <kdtls.h>
#include <openssl/ssl.h>

#include "common/throttle.h"
#include "openconnect/http.h"
#include "openconnect/tls.h"

/* Room for the largest frame of a tunnel, which is 8 bytes more than the largest packet */
#define STREAM_INPUT_SIZE (DTLS_MAX_RECORD + 8)

/**
 * struct stream - one thread at a time may use it
 * @socket: the TCP connection
 * @ssl: its TLS state
 * @error: why it has ended; the kind is 0 until then
 * @has_more: input may wait that poll() does not show
 * @reads_left: how many more reads of the socket the current call to OpenSSL may make
 * @messages: limits the handshake messages that the peer sends
 * @input_len: of @input
 * @input: what has been received and not yet consumed
 */
struct stream {
	int socket;
	SSL *ssl;
	struct kdtls_error error;
	bool has_more;
	int reads_left;
	struct throttle messages;
	size_t input_len;
	uint8_t input[STREAM_INPUT_SIZE];
};

static inline bool stream_has_ended(const struct stream *stream)
{
	return stream->error.kind;
}

/* Takes ownership of the non-blocking socket @fd. Returns NULL without memory. */
struct stream *stream_new(struct ssl_ctx_st *context, int fd, bool is_server);
/* Sends what the socket takes at once, with a close_notify, and closes it. Takes NULL. */
void stream_free(struct stream *stream);

/* Returns true once the handshake is complete. */
bool stream_handshake(struct stream *stream);
void stream_describe(const struct stream *stream, struct tls_facts *facts);
/* Adds to the input. Returns false if nothing has come, or the stream has ended. */
bool stream_read(struct stream *stream);
void stream_consume(struct stream *stream, size_t len);
/* Returns 1 once @message is complete, 0 if it is not yet, and -1 if it is invalid. */
int stream_read_http(struct stream *stream, struct http_message *message);

/* Makes one TLS record of up to DTLS_MAX_RECORD bytes, or several of more. */
void stream_write(struct stream *stream, const void *bytes, size_t len);
void stream_flush(struct stream *stream);
/* Call it instead of that once all is written. It discards input, and ends when the peer closes. */
void stream_finish(struct stream *stream);
/* The bytes that the socket has not taken yet */
size_t stream_backlog(const struct stream *stream);

/* The events to wait for, as poll() and epoll have them */
short stream_events(const struct stream *stream);

#endif /* KDTLS_OPENCONNECT_STREAM_H */
