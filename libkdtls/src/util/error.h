/* SPDX-License-Identifier: MIT */
/* Filling in struct kdtls_error, and preserving the application's OpenSSL error queue. */
#ifndef LIBKDTLS_UTIL_ERROR_H
#define LIBKDTLS_UTIL_ERROR_H

#include <kdtls_env.h>

#include "kdtls.h"
#include "util/macros.h"

/* These set errno and return -1. @err may be NULL. */
__printf(4, 5) int kdtls_error_set(struct kdtls_error *err, int kind, int errnum, const char *fmt,
				   ...);
int kdtls_error_copy(struct kdtls_error *err, const struct kdtls_error *cause);
int kdtls_error_nomem(struct kdtls_error *err);
int kdtls_error_rng(struct kdtls_error *err);
/* Fails with @failure, such as "cannot open it", followed by the text of errno. */
int kdtls_error_errno(struct kdtls_error *err, const char *failure);

/*
 * OpenSSL reports many failed allocations as a bad signature, an unknown issuer and the like.
 * This tells whether one has failed since errno was last cleared. It empties OpenSSL's queue.
 */
bool kdtls_openssl_lacked_memory(void);

/* The reason for the oldest error in OpenSSL's queue. */
const char *kdtls_openssl_reason(void);

/*
 * OpenSSL clears the thread's error queue at each step of a handshake, so ERR_set_mark() cannot
 * protect it. Instead, a public function that calls OpenSSL starts with:
 *
 * struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
 */
struct kdtls_saved_error *kdtls_errors_save(void);
void kdtls_errors_restore(struct kdtls_saved_error **app_errors);
#define __restore_errors __attribute__((cleanup(kdtls_errors_restore), unused))

#endif /* LIBKDTLS_UTIL_ERROR_H */
