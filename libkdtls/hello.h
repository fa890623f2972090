/* SPDX-License-Identifier: MIT */
/* The little of a ClientHello that a stateless server has to read and change itself. */
#ifndef LIBKDTLS_HELLO_H
#define LIBKDTLS_HELLO_H

#include <core/message.h>

#include "kdtls.h"

#define KDTLS_MAX_SERVER_NAME 255
#define KDTLS_COOKIE_LEN 16
/* So that a hello fits one record. */
#define KDTLS_MAX_HELLO (DTLS_MAX_RECORD - KDTLS_FRAGMENT_HEADER_LEN)

/* The KDTLS_RANDOM_LEN bytes that tell one whole hello from another, or NULL. */
const u8 *kdtls_hello_random(const struct kdtls_fragment *hello);
/* This end's cookie in the body of a cookie extension that OpenSSL made, or NULL. */
const u8 *kdtls_cookie_in_extension(const u8 *extension, size_t len);
/* The KDTLS_COOKIE_LEN bytes that a whole hello of either version echoes, or NULL. */
const u8 *kdtls_hello_cookie(const struct kdtls_fragment *hello);
bool kdtls_hello_has_cookie_1_2(const struct kdtls_fragment *hello);
bool kdtls_hello_has_session_id(const struct kdtls_fragment *hello);
/* Fills in @offer's ALPN list and server name, which is kept in @name. Fails if one is faulty. */
bool kdtls_hello_offer(const struct kdtls_fragment *hello, struct kdtls_offer *offer,
		       char name[KDTLS_MAX_SERVER_NAME + 1]);
/*
 * Takes the cookie out of a second DTLS 1.2 hello, which gives the first, in @body. That
 * has room for it. Fails if the hello has no such cookie.
 */
bool kdtls_hello_make_first(struct kdtls_fragment *hello, u8 *body);

#endif /* LIBKDTLS_HELLO_H */
