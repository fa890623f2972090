// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "connect/ticket_file.h"

#define MAX_TICKET (256 << 10)

void *ticket_load(const char *path, size_t *len)
{
	struct stat status;
	void *ticket;
	FILE *file;

	if (stat(path, &status) && errno == ENOENT)
		return NULL;
	/* Saving replaces the file, which must not happen to a device. */
	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		errx(EXIT_FAILURE, "the ticket file %s is not a regular file", path);
	file = fopen(path, "re");
	ticket = file ? malloc(MAX_TICKET) : NULL;
	*len = ticket ? fread(ticket, 1, MAX_TICKET, file) : 0;
	if (!ticket || ferror(file))
		err(EXIT_FAILURE, "cannot read the ticket file %s", path);
	fclose(file);
	if (*len)
		return ticket;
	free(ticket);
	return NULL;
}

/* Renames a new file of mode 0600 into place, so that a reader never sees a partial ticket. */
bool ticket_save(const char *path, const void *ticket, size_t len)
{
	char *temporary;
	bool saved;
	int fd;

	if (asprintf(&temporary, "%s.XXXXXX", path) < 0)
		err(EXIT_FAILURE, NULL);
	fd = mkstemp(temporary);
	/* A short write does not set errno. */
	if (fd >= 0)
		errno = ENOSPC;
	saved = fd >= 0 && write(fd, ticket, len) == (ssize_t)len && !fsync(fd) &&
		!rename(temporary, path);
	if (!saved)
		warn("cannot write the ticket file %s", path);
	if (fd >= 0 && !saved)
		unlink(temporary);
	if (fd >= 0)
		close(fd);
	free(temporary);
	return saved;
}
