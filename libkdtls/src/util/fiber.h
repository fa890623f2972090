/* SPDX-License-Identifier: MIT */
/*
 * A function that runs on a stack of its own, and so can be suspended. OpenSSL's ASYNC jobs do
 * the same, but their stacks have 32 KiB and no guard page, and they cannot change threads.
 *
 * A fiber belongs to one thread at a time, and has no lock.
 */
#ifndef LIBKDTLS_UTIL_FIBER_H
#define LIBKDTLS_UTIL_FIBER_H

struct kdtls_fiber;

/* Returns NULL if out of memory. */
struct kdtls_fiber *kdtls_fiber_new(void);
/* Its function must have returned. Takes NULL. */
void kdtls_fiber_free(struct kdtls_fiber *fiber);

/* These two return when @function has returned or has yielded. */
void kdtls_fiber_start(struct kdtls_fiber *fiber, void (*function)(void *arg), void *arg);
void kdtls_fiber_resume(struct kdtls_fiber *fiber);
/* Called on the fiber. Returns when it is resumed. */
void kdtls_fiber_yield(struct kdtls_fiber *fiber);

#endif /* LIBKDTLS_UTIL_FIBER_H */
