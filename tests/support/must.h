/* SPDX-License-Identifier: MIT */
/* System calls whose failure ends the program. */
#ifndef SUPPORT_MUST_H
#define SUPPORT_MUST_H

#include <err.h>
#include <sys/socket.h>

static inline ssize_t must(ssize_t result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static inline void set_option(int fd, int level, int name, int value)
{
	if (setsockopt(fd, level, name, &value, sizeof(value)))
		err(1, "option %d at level %d", name, level);
}

#endif
