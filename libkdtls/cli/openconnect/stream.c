// SPDX-License-Identifier: MIT
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "openconnect/error.h"
#include "openconnect/stream.h"
#include "openconnect/tls.h"
#include "util/clock.h"

/* Packets should wait in the device, whose queue is fair and short, and not in TCP's buffer. */
#define MAX_UNSENT 65536
/* Only a peer that asks for answers and never reads them can cause so much. */
#define MAX_BACKLOG (256 << 10)
#define HTTP_READS 8
#define SOCKET_READS 2

/* OpenSSL returns only for application data, so a flood of other records would hold the thread. */
static long limit_reads(BIO *socket, int operation, const char *data, size_t len, int flags,
			long number, int result, size_t *done)
{
	struct stream *stream = (struct stream *)BIO_get_callback_arg(socket);

	if (operation != BIO_CB_READ || stream->reads_left-- > 0)
		return result;
	BIO_set_retry_read(socket);
	return -1;
}

/* Each key update costs far more to handle than to send. */
static void limit_messages(int is_sent, int version, int type, const void *message, size_t len,
			   SSL *ssl, void *arg)
{
	static const struct throttle_limit limit = { .burst = 32,
						     .refill = 4,
						     .interval_ms = 1000 };
	struct stream *stream = arg;
	unsigned long refused;

	if (!is_sent && type == SSL3_RT_HANDSHAKE &&
	    !throttle_allow(&stream->messages, &limit, kdtls_now_ms(), &refused))
		set_error(&stream->error, KDTLS_ERROR_PROTOCOL, EPROTO,
			  "the peer sends too many handshake messages");
}

struct stream *stream_new(struct ssl_ctx_st *context, int fd, bool is_server)
{
	/* Most of the input buffer is never touched, and so takes no memory. */
	struct stream *stream = malloc(sizeof(*stream));
	BIO *in = BIO_new_socket(fd, BIO_NOCLOSE), *out = BIO_new(BIO_s_mem());
	SSL *ssl = SSL_new(context);

	if (!stream || !in || !out || !ssl) {
		free(stream);
		BIO_free(in);
		BIO_free(out);
		SSL_free(ssl);
		close(fd);
		return NULL;
	}
	memset(stream, 0, offsetof(struct stream, input));
	stream->socket = fd;
	stream->ssl = ssl;
	BIO_set_callback_ex(in, limit_reads);
	BIO_set_callback_arg(in, (char *)stream);
	SSL_set_bio(ssl, in, out);
	SSL_set_msg_callback(ssl, limit_messages);
	SSL_set_msg_callback_arg(ssl, stream);
	if (is_server)
		SSL_set_accept_state(ssl);
	else
		SSL_set_connect_state(ssl);
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){ MAX_UNSENT }, sizeof(int));
	return stream;
}

void stream_free(struct stream *stream)
{
	if (!stream)
		return;
	if (!stream_has_ended(stream) && SSL_is_init_finished(stream->ssl) &&
	    !SSL_get_shutdown(stream->ssl))
		SSL_shutdown(stream->ssl);
	stream_flush(stream);
	SSL_free(stream->ssl);
	close(stream->socket);
	explicit_bzero(stream->input, stream->input_len);
	free(stream);
}

/* Takes the @result of an OpenSSL call, and returns whether that has succeeded. */
static bool check(struct stream *stream, int result)
{
	int code = result > 0 ? SSL_ERROR_NONE : SSL_get_error(stream->ssl, result);

	if (code && code != SSL_ERROR_WANT_READ)
		tls_explain(code, &stream->error);
	return !code;
}

bool stream_handshake(struct stream *stream)
{
	stream->reads_left = SOCKET_READS;
	return SSL_is_init_finished(stream->ssl) ||
	       (!stream_has_ended(stream) && check(stream, SSL_do_handshake(stream->ssl)));
}

void stream_describe(const struct stream *stream, struct tls_facts *facts)
{
	kdtls_sockaddr_format_peer(stream->socket, facts->peer);
	strcpy(facts->protocol, SSL_version(stream->ssl) == TLS1_2_VERSION ? "TLS 1.2" : "TLS 1.3");
	snprintf(facts->suite, sizeof(facts->suite), "%s",
		 SSL_CIPHER_standard_name(SSL_get_current_cipher(stream->ssl)));
}

bool stream_read(struct stream *stream)
{
	size_t len;

	stream->reads_left = SOCKET_READS;
	stream->has_more = !stream_has_ended(stream) &&
			   check(stream,
				 SSL_read_ex(stream->ssl, stream->input + stream->input_len,
					     sizeof(stream->input) - stream->input_len, &len));
	if (stream->has_more)
		stream->input_len += len;
	return stream->has_more;
}

void stream_consume(struct stream *stream, size_t len)
{
	stream->input_len -= len;
	memmove(stream->input, stream->input + len, stream->input_len);
}

int stream_read_http(struct stream *stream, struct http_message *message)
{
	for (int reads = 0; reads < HTTP_READS && (stream->input_len || stream_read(stream));
	     reads++) {
		ssize_t len = http_feed(message, stream->input, stream->input_len);

		if (len < 0)
			return -1;
		stream_consume(stream, len);
		explicit_bzero(stream->input + stream->input_len, len);
		if (message->is_complete) {
			stream->has_more = true;
			return 1;
		}
	}
	return 0;
}

void stream_write(struct stream *stream, const void *bytes, size_t len)
{
	if (!stream_has_ended(stream))
		check(stream, SSL_write(stream->ssl, bytes, len));
}

size_t stream_backlog(const struct stream *stream)
{
	return BIO_ctrl_pending(SSL_get_wbio(stream->ssl));
}

/* This goes on after the end, since an alert may be waiting. */
void stream_flush(struct stream *stream)
{
	BIO *out = SSL_get_wbio(stream->ssl);
	char *bytes;
	long len = BIO_get_mem_data(out, &bytes);
	ssize_t sent = len > 0 ? send(stream->socket, bytes, len, MSG_NOSIGNAL) : 0;

	if (sent > 0)
		BIO_seek(out, BIO_tell(out) + sent);
	if (stream_has_ended(stream))
		return;
	if (sent < 0 && errno != EAGAIN)
		tls_explain(SSL_ERROR_SYSCALL, &stream->error);
	else if (len - sent > MAX_BACKLOG)
		set_error(&stream->error, KDTLS_ERROR_PROTOCOL, ENOBUFS, "the peer does not read");
}

void stream_finish(struct stream *stream)
{
	ssize_t len;

	if (!SSL_get_shutdown(stream->ssl) && !stream_has_ended(stream))
		SSL_shutdown(stream->ssl);
	stream_flush(stream);
	if (!stream_backlog(stream))
		shutdown(stream->socket, SHUT_WR);
	len = recv(stream->socket, NULL, MAX_UNSENT, MSG_TRUNC);
	if (!len || (len < 0 && errno != EAGAIN))
		tls_explain(SSL_ERROR_ZERO_RETURN, &stream->error);
}

/* Waiting for room to write is the way to be called again at once. */
short stream_events(const struct stream *stream)
{
	return POLLIN | (stream->has_more || stream_backlog(stream) ? POLLOUT : 0);
}
