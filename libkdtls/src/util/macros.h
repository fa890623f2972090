/* SPDX-License-Identifier: MIT */
/* Macros that the kernel has and user space lacks. */
#ifndef LIBKDTLS_UTIL_MACROS_H
#define LIBKDTLS_UTIL_MACROS_H

#include <stdlib.h>

#define __printf(string, first) __attribute__((format(printf, string, first)))
#define __cleanup(function) __attribute__((cleanup(function)))

/* For __cleanup(), on a pointer from malloc(). */
static inline void kdtls_free(void *pointer)
{
	free(*(void **)pointer);
}

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif

#endif /* LIBKDTLS_UTIL_MACROS_H */
