// SPDX-License-Identifier: MIT
#include <err.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "service/notify.h"

void notify_manager(const char *state)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un manager = { .sun_family = AF_UNIX };
	size_t len = path ? strlen(path) : 0;
	int fd;

	if (!len || len > sizeof(manager.sun_path))
		return;
	memcpy(manager.sun_path, path, len);
	if (*path == '@')
		*manager.sun_path = '\0';
	fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || sendto(fd, state, strlen(state), 0, (struct sockaddr *)&manager,
			     offsetof(struct sockaddr_un, sun_path) + len) < 0)
		warn("cannot notify the service manager at %s", path);
	if (fd >= 0)
		close(fd);
}
