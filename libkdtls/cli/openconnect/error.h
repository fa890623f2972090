/* SPDX-License-Identifier: MIT */
#ifndef KDTLS_OPENCONNECT_ERROR_H
#define KDTLS_OPENCONNECT_ERROR_H

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#include <kdtls.h>

#include "util/macros.h"

/* Fills @error as the library would, and returns false. */
static inline __printf(4, 5) bool set_error(struct kdtls_error *error, enum kdtls_error_kind kind,
					    int errnum, const char *fmt, ...)
{
	va_list args;

	*error = (struct kdtls_error){ .kind = kind, .errnum = errnum, .alert = -1 };
	va_start(args, fmt);
	vsnprintf(error->text, sizeof(error->text), fmt, args);
	va_end(args);
	return false;
}

static inline bool set_out_of_memory(struct kdtls_error *error)
{
	return set_error(error, KDTLS_ERROR_SYSTEM, ENOMEM, "out of memory");
}

#endif /* KDTLS_OPENCONNECT_ERROR_H */
