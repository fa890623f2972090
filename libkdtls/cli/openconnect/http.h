/* SPDX-License-Identifier: MIT */
/* Collects one HTTP message of a bounded size. This does no I/O. */
#ifndef KDTLS_OPENCONNECT_HTTP_H
#define KDTLS_OPENCONNECT_HTTP_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include <http_parser.h>

#define MAX_REQUEST_HEAD 16384
#define MAX_REQUEST_BODY 8192
/* Some servers offer thousands of routes. */
#define MAX_RESPONSE_HEAD (1 << 20)

/* Bytes that are followed by a NUL, unless @data is NULL */
struct http_bytes {
	char *data;
	size_t len;
};

/**
 * struct http_message - a request, or the head of a response to CONNECT
 * @parser: has the method or the status, once @is_complete
 * @headers: each name and each value, with a NUL after it
 * @body: of a request
 * @taken: the bytes so far, including the framing
 * @in_value: @headers ends within a value
 * @has_head: the headers are complete
 * @is_complete: so is the message
 * @refusal: the HTTP status that a failure calls for
 */
struct http_message {
	struct http_parser parser;
	struct http_bytes headers;
	struct http_bytes body;
	size_t taken;
	bool in_value;
	bool has_head;
	bool is_complete;
	enum http_status refusal;
};

void http_init(struct http_message *message, enum http_parser_type type);
/* Wipes it too, since it may hold a password or a cookie. */
void http_free(struct http_message *message);
/* Returns how many of the bytes belong to the message, or -1 with @message->refusal set. */
ssize_t http_feed(struct http_message *message, const void *bytes, size_t len);

/* Returns the value of the next header @name after the value @after, which may be NULL. */
const char *http_next_header(const struct http_message *message, const char *name,
			     const char *after);

static inline const char *http_header(const struct http_message *message, const char *name)
{
	return http_next_header(message, name, NULL);
}

#endif /* KDTLS_OPENCONNECT_HTTP_H */
