// SPDX-License-Identifier: MIT
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

#include "kernel/address.h"

/* getaddrinfo() takes a number modulo 65,536. */
static bool is_out_of_range(const char *port)
{
	char *end;
	long number = strtol(port, &end, 10);

	return !*end && (end == port || number < 0 || number > UINT16_MAX);
}

struct addrinfo *kdtls_resolve(const char *host, const char *port, int flags,
			       struct kdtls_error *err)
{
	struct addrinfo hints = { .ai_socktype = SOCK_DGRAM, .ai_flags = flags }, *addresses;
	int result;

	if (!host || !port) {
		kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL, "a host and a port are needed");
		return NULL;
	}
	result = is_out_of_range(port) ? EAI_SERVICE : getaddrinfo(host, port, &hints, &addresses);
	if (!result)
		return addresses;
	if (result == EAI_SERVICE)
		kdtls_error_set(
			err, KDTLS_ERROR_RESOLVE, EINVAL,
			"'%s' is not a UDP port; give a number up to 65535 or a service name",
			port);
	else if (result == EAI_SYSTEM)
		kdtls_error_errno(err, "cannot resolve the host");
	else
		kdtls_error_set(err, KDTLS_ERROR_RESOLVE, ENXIO,
				"cannot resolve '%s': %s; check the name and the resolver", host,
				gai_strerror(result));
	return NULL;
}

void kdtls_close_keep_errno(int fd)
{
	int errnum = errno;

	if (fd >= 0)
		close(fd);
	errno = errnum;
}

bool kdtls_same_host(const struct sockaddr *one, const struct sockaddr *other)
{
	const struct in6_addr *a = &((const struct sockaddr_in6 *)one)->sin6_addr;
	const struct in6_addr *b = &((const struct sockaddr_in6 *)other)->sin6_addr;

	if (one->sa_family != other->sa_family)
		return false;
	if (one->sa_family == AF_INET)
		return ((const struct sockaddr_in *)one)->sin_addr.s_addr ==
		       ((const struct sockaddr_in *)other)->sin_addr.s_addr;
	return !memcmp(a, b, IN6_IS_ADDR_V4MAPPED(a) || IN6_IS_ADDR_V4MAPPED(b) ? 16 : 8);
}
