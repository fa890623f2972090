// SPDX-License-Identifier: MIT
#include <netdb.h>

#include "command.h"

void format_address(const struct sockaddr *address, socklen_t len, char text[ADDRESS_TEXT_SIZE])
{
	char host[64] = "?", port[8] = "?";
	const char *shown = host;

	getnameinfo(address, len, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	if (!strncmp(host, "::ffff:", strlen("::ffff:")) && strchr(host, '.'))
		shown += strlen("::ffff:");
	if (strchr(shown, ':'))
		snprintf(text, ADDRESS_TEXT_SIZE, "[%s]:%s", shown, port);
	else
		snprintf(text, ADDRESS_TEXT_SIZE, "%s:%s", shown, port);
}

void format_peer(int fd, char text[ADDRESS_TEXT_SIZE])
{
	struct sockaddr_storage address = {};
	socklen_t len = sizeof(address);

	getpeername(fd, (struct sockaddr *)&address, &len);
	format_address((struct sockaddr *)&address, len, text);
}

const char *escaped(const char *text, const char *also)
{
	size_t len = strlen(text), size = KDTLS_ESCAPED_SIZE(len);
	static char *result;

	result = realloc(result, size);
	if (!result)
		err(EXIT_FAILURE, NULL);
	kdtls_escape(result, size, text, len, also);
	return result;
}
