/* SPDX-License-Identifier: MIT */
#ifndef SUPPORT_ENV_H
#define SUPPORT_ENV_H

#include <stdlib.h>

/* Returns the number in the environment variable @name, or @otherwise if it is not set. */
static inline unsigned long from_environment(const char *name, unsigned long otherwise)
{
	const char *text = getenv(name);

	return text ? strtoul(text, NULL, 10) : otherwise;
}

#endif /* SUPPORT_ENV_H */
