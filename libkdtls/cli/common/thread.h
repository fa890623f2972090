/* SPDX-License-Identifier: MIT */
#ifndef KDTLS_COMMON_THREAD_H
#define KDTLS_COMMON_THREAD_H

#include <signal.h>

#include "common/mutex.h"

/* Enough for a handshake's few record buffers and OpenSSL's post-quantum code. */
#define THREAD_STACK_SIZE (512 << 10)

/* Starts a detached thread that takes no signal. Returns 0 or an errno. */
static inline int thread_start(void *(*run)(void *), void *arg)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;
	int errnum;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	errnum = pthread_attr_setsigmask_np(&attributes, &all) ?:
			 pthread_create(&thread, &attributes, run, arg);
	pthread_attr_destroy(&attributes);
	return errnum;
}

#endif /* KDTLS_COMMON_THREAD_H */
