/* SPDX-License-Identifier: MIT */
/* Errors that end the program. Each is printed on standard error first. */
#ifndef KDTLS_COMMON_FAIL_H
#define KDTLS_COMMON_FAIL_H

#include <stdbool.h>

#include <kdtls.h>

#include "util/macros.h"

#define EXIT_USAGE 2

/* Makes usage errors point to the help of the subcommand @name, which must stay valid. */
void usage_set_subcommand(const char *name);
_Noreturn __printf(1, 2) void usage_error(const char *fmt, ...);
/* Returns EXIT_USAGE if the options are at fault, and otherwise EXIT_FAILURE. */
int exit_status_of(const struct kdtls_error *error);
_Noreturn void fail(const struct kdtls_error *error);
/* Returns @memory, or exits if it is NULL. */
void *check_alloc(void *memory);
/* Whether @errnum means a lack of file descriptors or memory, so that a retry may succeed. */
bool is_resource_error(int errnum);

#endif /* KDTLS_COMMON_FAIL_H */
