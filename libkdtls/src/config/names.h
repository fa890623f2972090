/* SPDX-License-Identifier: MIT */
/* A certificate's names: its DNS names or, if it has none, its common names. */
#ifndef LIBKDTLS_CONFIG_NAMES_H
#define LIBKDTLS_CONFIG_NAMES_H

#include "util/pem.h"

/* Whether @cert serves the host @name, which may be NULL. Wildcards count. */
bool kdtls_names_cover(struct x509_st *cert, const char *name);

/* @name has no NUL, within it or at its end. Returns 0 to go on. */
typedef int kdtls_name_fn(void *arg, const char *name, size_t len);
/* Returns 0, what @visit stopped it with, or -1 if out of memory. */
int kdtls_names_walk(struct x509_st *cert, bool allows_common_name, kdtls_name_fn *visit,
		     void *arg);

static inline char kdtls_ascii_lower(char c)
{
	return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

#endif /* LIBKDTLS_CONFIG_NAMES_H */
