// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <kdtls.h>

#include "common/fail.h"

static const char *subcommand = "";

void usage_set_subcommand(const char *name)
{
	subcommand = name;
}

void usage_error(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vwarnx(fmt, args);
	va_end(args);
	fprintf(stderr, "Try '%s%s%s --help'.\n", program_invocation_short_name,
		*subcommand ? " " : "", subcommand);
	exit(EXIT_USAGE);
}

int exit_status_of(const struct kdtls_error *error)
{
	/* The library reports EINVAL only for input that would be invalid on any machine. */
	if (error->errnum == EINVAL &&
	    (error->kind == KDTLS_ERROR_USAGE || error->kind == KDTLS_ERROR_RESOLVE))
		return EXIT_USAGE;
	return EXIT_FAILURE;
}

void fail(const struct kdtls_error *error)
{
	if (exit_status_of(error) == EXIT_USAGE)
		usage_error("%s", error->text);
	errx(EXIT_FAILURE, "%s", error->text);
}

void *check_alloc(void *memory)
{
	if (!memory)
		errx(EXIT_FAILURE, "out of memory");
	return memory;
}

bool is_resource_error(int errnum)
{
	return errnum == ENOMEM || errnum == ENOBUFS || errnum == EMFILE || errnum == ENFILE;
}
