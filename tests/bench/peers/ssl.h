/* SPDX-License-Identifier: MIT */
/* Calls of OpenSSL or BoringSSL whose failure ends the program. */
#ifndef BENCH_SSL_H
#define BENCH_SSL_H

#include <err.h>
#include <openssl/err.h>
#include <stdbool.h>

static inline void insist(bool success, const char *what)
{
	if (success)
		return;
	ERR_print_errors_fp(stderr);
	errx(1, "%s failed", what);
}

#endif
