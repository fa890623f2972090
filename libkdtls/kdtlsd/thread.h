/* SPDX-License-Identifier: MIT */
#ifndef KDTLSD_THREAD_H
#define KDTLSD_THREAD_H

#include "common/mutex.h"

/* Enough for a handshake's few record buffers and OpenSSL's post-quantum code. */
#define THREAD_STACK_SIZE (512 << 10)

/* Starts a detached thread. Returns 0 or an errno. */
static inline int thread_start(void *(*run)(void *), void *arg)
{
	pthread_attr_t attributes;
	pthread_t thread;
	int errnum;

	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	errnum = pthread_create(&thread, &attributes, run, arg);
	pthread_attr_destroy(&attributes);
	return errnum;
}

#endif /* KDTLSD_THREAD_H */
