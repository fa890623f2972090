/* SPDX-License-Identifier: MIT */
/* What the cases that use OpenSSL share. */
#ifndef BENCH_CRYPTO_H
#define BENCH_CRYPTO_H

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "bench.h"

/* A DTLS 1.3 record: a unified header with a length, content, its type, and a tag */
#define RECORD_HEADER 5
#define RECORD_TAG 16
#define RECORD_OVERHEAD (RECORD_HEADER + 1 + RECORD_TAG)

#define HANDSHAKE_STEPS 100

static inline void insist(bool success, const char *what)
{
	if (success)
		return;
	ERR_print_errors_fp(stderr);
	errx(1, "%s failed", what);
}

/* openssl.c */
struct ssl_st *new_end(struct ssl_ctx_st *ctx, int fd);
void shake_hands(struct ssl_st *client, struct ssl_st *server);
/* Their sockets do not block. */
void connect_openssl(struct flow *flow, struct ssl_st **client, struct ssl_st **server);
void use_own_bio(struct ssl_st *writer, struct ssl_st *reader,
		 int (*gather)(struct bio_st *, const char *, int),
		 int (*scatter)(struct bio_st *, char *, int), void *data);

#endif
