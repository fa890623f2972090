/* SPDX-License-Identifier: MIT */
/* The few ClientHello fields that a stateless server must parse or change without OpenSSL. */
#ifndef LIBKDTLS_WIRE_CLIENT_HELLO_H
#define LIBKDTLS_WIRE_CLIENT_HELLO_H

#include <core/message.h>

#include "kdtls.h"

#define KDTLS_MAX_SERVER_NAME 255
#define KDTLS_MAX_SESSION_ID 32
#define KDTLS_COOKIE_LEN 20
/* The highest message_seq of a hello. Each stale DTLS 1.2 cookie adds one. */
#define KDTLS_MAX_HELLO_SEQ 4
/* So that a hello fits one record. */
#define KDTLS_MAX_HELLO (DTLS_MAX_RECORD - KDTLS_FRAGMENT_HEADER_LEN)

/* RFC 7250, which OpenSSL 3.0 does not know. */
#define KDTLS_EXT_CLIENT_CERT_TYPE 19
#define KDTLS_EXT_SERVER_CERT_TYPE 20
#define KDTLS_CERT_TYPE_X509 0
#define KDTLS_CERT_TYPE_RAW 2

/* The KDTLS_RANDOM_LEN bytes of a complete hello's random, or NULL if it is too short. */
const u8 *kdtls_client_hello_random(const struct kdtls_fragment *hello);
/* Finds this end's cookie in the body of a cookie extension made by OpenSSL. May return NULL. */
const u8 *kdtls_cookie_in_extension(const u8 *extension, size_t len);
/* The KDTLS_COOKIE_LEN bytes of cookie in a complete hello of either version, or NULL. */
const u8 *kdtls_client_hello_cookie(const struct kdtls_fragment *hello);
bool kdtls_client_hello_has_cookie_1_2(const struct kdtls_fragment *hello);
bool kdtls_client_hello_has_session_id(const struct kdtls_fragment *hello);
/* Copies a complete hello's session ID and returns its length, which is 0 if it is malformed. */
size_t kdtls_client_hello_session_id(const struct kdtls_fragment *hello,
				     u8 id[KDTLS_MAX_SESSION_ID]);
bool kdtls_client_hello_has_extension(const struct kdtls_fragment *hello, u16 type);
/* Whether an extension of RFC 7250 lists the certificate @type. If it is absent, only X.509 is. */
bool kdtls_client_hello_has_cert_type(const struct kdtls_fragment *hello, u16 extension, u8 type);
/* Whether @hello is well formed, and offers nothing newer than DTLS 1.2. */
bool kdtls_client_hello_is_1_2(const struct kdtls_fragment *hello);
/* Copies the host name from the body of a server_name extension. Fails if it is malformed. */
bool kdtls_sni_parse(const u8 *extension, size_t len, char name[KDTLS_MAX_SERVER_NAME + 1]);
/* Sets @offer's ALPN list and server name, stored in @name. Fails if either is malformed. */
bool kdtls_client_hello_offer(const struct kdtls_fragment *hello, struct kdtls_offer *offer,
			      char name[KDTLS_MAX_SERVER_NAME + 1]);
/*
 * Rebuilds the first DTLS 1.2 hello from the second by removing the cookie. The result goes in
 * @body, which must have room for @hello. Fails if there is no DTLS 1.2 cookie.
 */
bool kdtls_client_hello_strip_cookie(struct kdtls_fragment *hello, u8 *body);

#endif /* LIBKDTLS_WIRE_CLIENT_HELLO_H */
