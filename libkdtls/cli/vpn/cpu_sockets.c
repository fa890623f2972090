// SPDX-License-Identifier: MIT
#include <err.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/fail.h"
#include "common/listen.h"
#include "vpn/cpu_sockets.h"

#define MAX_SOCKETS 512
#define FILE_SHARE 16

size_t cpu_sockets_wanted(void)
{
	size_t count = MIN(MIN(get_nprocs_conf(), MAX_SOCKETS), file_limit() / FILE_SHARE);

	return count > 1 ? count : 0;
}

static int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

static int open_beside(int listener, int cpu)
{
	struct sockaddr_storage address;
	socklen_t len = sizeof(address), int_len = sizeof(int);
	int fd, v6only;

	if (getsockname(listener, (struct sockaddr *)&address, &len))
		return -1;
	fd = kdtls_socket(address.ss_family, NULL);
	if (fd < 0)
		return -1;
	if (address.ss_family == AF_INET6 &&
	    (getsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &v6only, &int_len) ||
	     set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, v6only)))
		return -1;
	if (set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1) ||
	    set_option(fd, SOL_SOCKET, SO_INCOMING_CPU, cpu) ||
	    bind(fd, (struct sockaddr *)&address, len))
		return -1;
	return fd;
}

void cpu_sockets_open(struct cpu_sockets *sockets, int listener)
{
	*sockets = (struct cpu_sockets){ .count = cpu_sockets_wanted() };
	if (!sockets->count)
		return;
	sockets->fds = check_alloc(calloc(sockets->count, sizeof(*sockets->fds)));
	/* The second listen() applies the option. */
	if (set_option(listener, SOL_SOCKET, SO_REUSEPORT, 1) || listen(listener, SOMAXCONN))
		err(EXIT_FAILURE, "cannot share the port among the CPUs");
	for (size_t cpu = 0; cpu < sockets->count; cpu++) {
		sockets->fds[cpu] = open_beside(listener, cpu);
		if (sockets->fds[cpu] < 0)
			err(EXIT_FAILURE, "cannot open a socket for CPU %zu", cpu);
	}
}

void cpu_sockets_close(struct cpu_sockets *sockets)
{
	for (size_t i = 0; i < sockets->count; i++)
		close(sockets->fds[i]);
	free(sockets->fds);
}
