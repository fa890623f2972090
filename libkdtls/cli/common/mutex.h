/* SPDX-License-Identifier: MIT */
#ifndef KDTLS_COMMON_MUTEX_H
#define KDTLS_COMMON_MUTEX_H

#include <pthread.h>

/* glibc's initializer uses 0 for a pointer, which sparse would report in our files. */
#ifdef __CHECKER__
#undef PTHREAD_MUTEX_INITIALIZER
#define PTHREAD_MUTEX_INITIALIZER \
	{                         \
	}
#endif

#endif /* KDTLS_COMMON_MUTEX_H */
