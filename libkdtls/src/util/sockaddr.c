// SPDX-License-Identifier: MIT
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "util/sockaddr.h"

#define MAPPED_PREFIX "::ffff:"

const char *kdtls_sockaddr_format(const struct sockaddr *address, socklen_t len,
				  char text[KDTLS_SOCKADDR_TEXT_SIZE])
{
	char numeric[KDTLS_SOCKADDR_TEXT_SIZE - sizeof("[]:65535")], port[sizeof("65535")];
	const char *host = numeric;

	if (getnameinfo(address, len, numeric, sizeof(numeric), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV)) {
		snprintf(text, KDTLS_SOCKADDR_TEXT_SIZE, "?:?");
		return NULL;
	}
	if (!strncmp(host, MAPPED_PREFIX, strlen(MAPPED_PREFIX)) && strchr(host, '.'))
		host += strlen(MAPPED_PREFIX);
	snprintf(text, KDTLS_SOCKADDR_TEXT_SIZE, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host,
		 port);
	return text;
}

const char *kdtls_sockaddr_format_peer(int fd, char text[KDTLS_SOCKADDR_TEXT_SIZE])
{
	struct sockaddr_storage address = {};
	socklen_t len = sizeof(address);

	getpeername(fd, (struct sockaddr *)&address, &len);
	return kdtls_sockaddr_format((struct sockaddr *)&address, len, text);
}

const char *kdtls_sockaddr_format_local(int fd, char text[KDTLS_SOCKADDR_TEXT_SIZE])
{
	struct sockaddr_storage address = {};
	socklen_t len = sizeof(address);

	getsockname(fd, (struct sockaddr *)&address, &len);
	return kdtls_sockaddr_format((struct sockaddr *)&address, len, text);
}
