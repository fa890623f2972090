// SPDX-License-Identifier: MIT
#include <err.h>

#include "loopback.h"

struct sockaddr_in loopback_address(int port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, {} };
}

int loopback_socket(int remote_port)
{
	struct sockaddr_in local = loopback_address(0), remote = loopback_address(remote_port);
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&local, sizeof(local)) ||
	    (remote_port && connect(fd, (struct sockaddr *)&remote, sizeof(remote))))
		err(1, "cannot make a UDP socket");
	return fd;
}

int loopback_port(int fd)
{
	struct sockaddr_in address = {};
	socklen_t len = sizeof(address);

	getsockname(fd, (struct sockaddr *)&address, &len);
	return ntohs(address.sin_port);
}
