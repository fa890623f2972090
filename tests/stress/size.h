/* SPDX-License-Identifier: MIT */
#ifndef STRESS_SIZE_H
#define STRESS_SIZE_H

#include <stdlib.h>

static inline unsigned long from_environment(const char *name, unsigned long otherwise)
{
	const char *text = getenv(name);

	return text ? strtoul(text, NULL, 10) : otherwise;
}

#endif /* STRESS_SIZE_H */
