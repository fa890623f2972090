// SPDX-License-Identifier: MIT
#include <netinet/in.h>

#include "endpoint/socket.h"
#include "kernel/address.h"

int kdtls_open_socket(const struct kdtls_config *config, int family, struct kdtls_error *err)
{
	int fd = kdtls_socket(family, err), off = 0;

	if (fd < 0)
		return -1;
	if (family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
	errno = ECANCELED;
	if (config->socket_hook && config->socket_hook(config->socket_hook_arg, fd, family)) {
		kdtls_error_errno(err, "cannot prepare the socket");
		kdtls_close_keep_errno(fd);
		return -1;
	}
	return fd;
}
