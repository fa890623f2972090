// SPDX-License-Identifier: MIT
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/device.h"
#include "net/source.h"

bool source_in_use(int fd, struct in6_addr *source)
{
	struct sockaddr_storage address;
	socklen_t len = sizeof(address);

	if (getsockname(fd, (struct sockaddr *)&address, &len))
		return false;
	*source = mapped_address((struct sockaddr *)&address);
	return true;
}

bool source_by_route(int fd, struct in6_addr *source)
{
	struct sockaddr_storage peer;
	socklen_t len = sizeof(peer);
	bool found;
	int udp;

	if (getpeername(fd, (struct sockaddr *)&peer, &len))
		return false;
	udp = socket(peer.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (udp < 0)
		return false;
	found = !connect(udp, (struct sockaddr *)&peer, len) && source_in_use(udp, source);
	close(udp);
	return found;
}

unsigned int tcp_path_mtu(int fd)
{
	struct tcp_info info;
	socklen_t len = sizeof(info);

	return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &len) ? 0 : info.tcpi_pmtu;
}
