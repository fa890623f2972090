// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "openconnect/http.h"

/* Tells the parser that no body follows, and that the rest is another protocol. */
#define STOP_AFTER_HEAD 2

static void free_bytes(struct http_bytes *bytes)
{
	if (bytes->data)
		explicit_bzero(bytes->data, bytes->len);
	free(bytes->data);
}

static int refuse(struct http_parser *parser, enum http_status status)
{
	((struct http_message *)parser)->refusal = status;
	return -1;
}

/* realloc() would leave a copy of a password behind. */
static int append(struct http_parser *parser, struct http_bytes *bytes, const char *more,
		  size_t len)
{
	size_t size = bytes->len + len + 1;

	if (size > malloc_usable_size(bytes->data)) {
		char *larger = malloc(2 * size);

		if (!larger)
			return refuse(parser, HTTP_STATUS_SERVICE_UNAVAILABLE);
		memcpy(larger, bytes->data ?: "", bytes->len);
		free_bytes(bytes);
		bytes->data = larger;
	}
	*(char *)mempcpy(bytes->data + bytes->len, more, len) = '\0';
	bytes->len += len;
	return 0;
}

/* The parser drops only the blanks before a value. */
static void trim_value(struct http_message *message)
{
	struct http_bytes *headers = &message->headers;

	while (message->in_value && isblank((unsigned char)headers->data[headers->len - 1]))
		headers->data[--headers->len] = '\0';
}

/* The parser hands over each name and each value in any number of pieces. */
static int add_to_headers(struct http_parser *parser, bool is_value, const char *piece, size_t len)
{
	struct http_message *message = (struct http_message *)parser;

	/* The trailers of a chunked body are not headers. */
	if (message->has_head)
		return 0;
	if (memchr(piece, '\0', len))
		return -1;
	if (!is_value)
		trim_value(message);
	if (message->in_value != is_value && append(parser, &message->headers, "", 1))
		return -1;
	message->in_value = is_value;
	return append(parser, &message->headers, piece, len);
}

static int on_name(struct http_parser *parser, const char *piece, size_t len)
{
	return add_to_headers(parser, false, piece, len);
}

static int on_value(struct http_parser *parser, const char *piece, size_t len)
{
	return add_to_headers(parser, true, piece, len);
}

static int on_head(struct http_parser *parser)
{
	trim_value((struct http_message *)parser);
	((struct http_message *)parser)->has_head = true;
	if (parser->type == HTTP_RESPONSE || parser->method == HTTP_CONNECT)
		return STOP_AFTER_HEAD;
	if (parser->content_length != ULLONG_MAX && parser->content_length > MAX_REQUEST_BODY)
		return refuse(parser, HTTP_STATUS_PAYLOAD_TOO_LARGE);
	return 0;
}

static int on_body(struct http_parser *parser, const char *piece, size_t len)
{
	struct http_bytes *body = &((struct http_message *)parser)->body;

	if (body->len + len > MAX_REQUEST_BODY)
		return refuse(parser, HTTP_STATUS_PAYLOAD_TOO_LARGE);
	return append(parser, body, piece, len);
}

static int on_end(struct http_parser *parser)
{
	((struct http_message *)parser)->is_complete = true;
	http_parser_pause(parser, 1);
	return 0;
}

void http_init(struct http_message *message, enum http_parser_type type)
{
	*message = (struct http_message){ .refusal = HTTP_STATUS_BAD_REQUEST };
	http_parser_init(&message->parser, type);
	http_parser_set_max_header_size(MAX_RESPONSE_HEAD);
}

void http_free(struct http_message *message)
{
	free_bytes(&message->headers);
	free_bytes(&message->body);
	*message = (struct http_message){};
}

static size_t room_of(const struct http_message *message)
{
	if (message->parser.type == HTTP_RESPONSE)
		return MAX_RESPONSE_HEAD - message->taken;
	return MAX_REQUEST_HEAD + (message->has_head ? MAX_REQUEST_BODY : 0) - message->taken;
}

ssize_t http_feed(struct http_message *message, const void *bytes, size_t len)
{
	static const struct http_parser_settings callbacks = {
		.on_header_field = on_name,
		.on_header_value = on_value,
		.on_headers_complete = on_head,
		.on_body = on_body,
		.on_message_complete = on_end,
	};
	struct http_parser *parser = &message->parser;
	size_t done = 0;

	while (done < len && !message->is_complete) {
		size_t taken, room = room_of(message);

		if (!room)
			return refuse(parser, message->has_head ?
						      HTTP_STATUS_PAYLOAD_TOO_LARGE :
						      HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE);
		taken = http_parser_execute(parser, &callbacks, (const char *)bytes + done,
					    MIN(len - done, room));
		if (!message->is_complete && (parser->http_errno || !taken))
			return -1;
		done += taken;
		message->taken += taken;
	}
	return done;
}

static const char *next_string(const struct http_bytes *headers, const char *string)
{
	string += strlen(string) + 1;
	return string <= headers->data + headers->len ? string : NULL;
}

const char *http_next_header(const struct http_message *message, const char *name,
			     const char *after)
{
	const struct http_bytes *headers = &message->headers;
	const char *each = after ? next_string(headers, after) : headers->data, *value;

	for (; each && (value = next_string(headers, each)); each = next_string(headers, value)) {
		if (!strcasecmp(each, name))
			return value;
	}
	return NULL;
}
