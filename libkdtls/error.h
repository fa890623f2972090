/* SPDX-License-Identifier: MIT */
/* Filling in struct kdtls_error, and keeping OpenSSL's error queue as the application left it. */
#ifndef LIBKDTLS_ERROR_H
#define LIBKDTLS_ERROR_H

#include <kdtls_env.h>

#include "kdtls.h"

#define __printf(string, first) __attribute__((format(printf, string, first)))
#define __cleanup(function) __attribute__((cleanup(function)))

/* These set errno and return -1. @err may be NULL. */
__printf(4, 5) int kdtls_fail(struct kdtls_error *err, int kind, int errnum, const char *fmt, ...);
int kdtls_fail_as(struct kdtls_error *err, const struct kdtls_error *cause);
int kdtls_fail_memory(struct kdtls_error *err);
int kdtls_fail_random(struct kdtls_error *err);
/* "cannot @action", because of errno. */
int kdtls_fail_errno(struct kdtls_error *err, const char *action);

/* The reason for the oldest error in OpenSSL's queue. */
const char *kdtls_openssl_reason(void);

/*
 * OpenSSL empties the thread's error queue at each step of a handshake, so marks
 * cannot protect it. A public function that calls OpenSSL instead starts with:
 *
 *	struct kdtls_queued *queued __restore_queue = kdtls_queue_take();
 */
struct kdtls_queued *kdtls_queue_take(void);
void kdtls_queue_restore(struct kdtls_queued **queued);
#define __restore_queue __attribute__((cleanup(kdtls_queue_restore), unused))

#endif /* LIBKDTLS_ERROR_H */
