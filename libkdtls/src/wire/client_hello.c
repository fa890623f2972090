// SPDX-License-Identifier: MIT
#include <openssl/sha.h>
#include <openssl/ssl.h>

#include "wire/client_hello.h"

struct span {
	const u8 *data;
	size_t len;
};

struct hello_fields {
	struct span session_id;
	struct span cookie;
	struct span extensions;
};

static bool pull(struct span *rest, size_t len, struct span *front)
{
	if (len > rest->len)
		return false;
	*front = (struct span){ rest->data, len };
	rest->data += len;
	rest->len -= len;
	return true;
}

/* Pulls a TLS vector: a length of one or two bytes, and then that many bytes. */
static bool pull_vector(struct span *rest, size_t prefix_len, struct span *vector)
{
	struct span prefix;

	return pull(rest, prefix_len, &prefix) &&
	       pull(rest, prefix_len == 1 ? *prefix.data : get_unaligned_be16(prefix.data), vector);
}

static bool pull_extension(struct span *rest, struct span *type, struct span *body)
{
	return pull(rest, 2, type) && pull_vector(rest, 2, body);
}

static bool parse(const struct kdtls_fragment *hello, struct hello_fields *fields)
{
	struct span rest = { hello->body, hello->len }, skipped;

	fields->extensions = (struct span){};
	return pull(&rest, 2 + KDTLS_RANDOM_LEN, &skipped) &&
	       pull_vector(&rest, 1, &fields->session_id) &&
	       pull_vector(&rest, 1, &fields->cookie) && pull_vector(&rest, 2, &skipped) &&
	       pull_vector(&rest, 1, &skipped) &&
	       (!rest.len || pull_vector(&rest, 2, &fields->extensions));
}

const u8 *kdtls_client_hello_random(const struct kdtls_fragment *hello)
{
	return hello->len >= 2 + KDTLS_RANDOM_LEN ? hello->body + 2 : NULL;
}

/* The extension ends with this end's cookie, followed by OpenSSL's MAC. */
const u8 *kdtls_cookie_in_extension(const u8 *extension, size_t len)
{
	size_t tail = KDTLS_COOKIE_LEN + SHA256_DIGEST_LENGTH;

	return len >= tail ? extension + len - tail : NULL;
}

static bool find_extension(struct span extensions, u16 wanted, struct span *body)
{
	struct span type;

	while (pull_extension(&extensions, &type, body)) {
		if (get_unaligned_be16(type.data) == wanted)
			return true;
	}
	return false;
}

const u8 *kdtls_client_hello_cookie(const struct kdtls_fragment *hello)
{
	struct hello_fields fields;
	struct span body;

	if (!parse(hello, &fields))
		return NULL;
	if (fields.cookie.len)
		return fields.cookie.len == KDTLS_COOKIE_LEN ? fields.cookie.data : NULL;
	if (!find_extension(fields.extensions, TLSEXT_TYPE_cookie, &body))
		return NULL;
	return kdtls_cookie_in_extension(body.data, body.len);
}

bool kdtls_client_hello_has_extension(const struct kdtls_fragment *hello, u16 type)
{
	struct hello_fields fields;
	struct span body;

	return parse(hello, &fields) && find_extension(fields.extensions, type, &body);
}

bool kdtls_client_hello_has_cert_type(const struct kdtls_fragment *hello, u16 extension, u8 type)
{
	struct hello_fields fields;
	struct span body, types;

	if (!parse(hello, &fields) || !find_extension(fields.extensions, extension, &body) ||
	    !pull_vector(&body, 1, &types))
		return type == KDTLS_CERT_TYPE_X509;
	return memchr(types.data, type, types.len);
}

bool kdtls_client_hello_is_1_2(const struct kdtls_fragment *hello)
{
	struct hello_fields fields;
	struct span body;

	return parse(hello, &fields) && get_unaligned_be16(hello->body) == DTLS_PROTOCOL_1_2 &&
	       fields.session_id.len <= KDTLS_MAX_SESSION_ID &&
	       !find_extension(fields.extensions, TLSEXT_TYPE_supported_versions, &body);
}

bool kdtls_client_hello_has_cookie_1_2(const struct kdtls_fragment *hello)
{
	struct hello_fields fields;

	return parse(hello, &fields) && fields.cookie.len;
}

bool kdtls_client_hello_has_session_id(const struct kdtls_fragment *hello)
{
	struct hello_fields fields;

	return parse(hello, &fields) && fields.session_id.len;
}

size_t kdtls_client_hello_session_id(const struct kdtls_fragment *hello,
				     u8 id[KDTLS_MAX_SESSION_ID])
{
	struct hello_fields fields;

	if (!parse(hello, &fields) || fields.session_id.len > KDTLS_MAX_SESSION_ID)
		return 0;
	memcpy(id, fields.session_id.data, fields.session_id.len);
	return fields.session_id.len;
}

/* The list can have only one name: RFC 6066 3. */
bool kdtls_sni_parse(const u8 *extension, size_t len, char name[KDTLS_MAX_SERVER_NAME + 1])
{
	struct span body = { extension, len }, list, type, host;

	if (!pull_vector(&body, 2, &list) || body.len || !pull(&list, 1, &type) ||
	    *type.data != TLSEXT_NAMETYPE_host_name || !pull_vector(&list, 2, &host) || list.len ||
	    !host.len || host.len > KDTLS_MAX_SERVER_NAME || memchr(host.data, 0, host.len))
		return false;
	memcpy(name, host.data, host.len);
	name[host.len] = '\0';
	return true;
}

static bool read_alpn(struct span body, struct kdtls_offer *offer)
{
	struct span list, protocol;

	if (!pull_vector(&body, 2, &list) || body.len)
		return false;
	offer->alpn = list.data;
	offer->alpn_len = list.len;
	do {
		if (!pull_vector(&list, 1, &protocol) || !protocol.len)
			return false;
	} while (list.len);
	return true;
}

bool kdtls_client_hello_offer(const struct kdtls_fragment *hello, struct kdtls_offer *offer,
			      char name[KDTLS_MAX_SERVER_NAME + 1])
{
	struct hello_fields fields;
	struct span type, body;

	if (!parse(hello, &fields))
		return false;
	while (fields.extensions.len) {
		if (!pull_extension(&fields.extensions, &type, &body))
			return false;
		switch (get_unaligned_be16(type.data)) {
		case TLSEXT_TYPE_server_name:
			if (offer->server_name || !kdtls_sni_parse(body.data, body.len, name))
				return false;
			offer->server_name = name;
			break;
		case TLSEXT_TYPE_application_layer_protocol_negotiation:
			if (offer->alpn || !read_alpn(body, offer))
				return false;
		}
	}
	return true;
}

bool kdtls_client_hello_strip_cookie(struct kdtls_fragment *hello, u8 *body)
{
	struct hello_fields fields;
	size_t at;

	if (!parse(hello, &fields) || !fields.cookie.len)
		return false;
	memcpy(body, hello->body, hello->len);
	at = fields.cookie.data - hello->body;
	body[at - 1] = 0;
	hello->len -= fields.cookie.len;
	memmove(body + at, body + at + fields.cookie.len, hello->len - at);
	hello->message_len = hello->len;
	hello->message_seq = 0;
	hello->body = body;
	return true;
}
