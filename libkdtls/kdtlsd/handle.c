// SPDX-License-Identifier: MIT
#include <errno.h>

#include "handle.h"
#include "request.h"
#include "util/limits.h"

static int set_verdict(int fd, int errnum)
{
	return setsockopt(fd, SOL_DTLS, DTLS_AGENT_DONE, &errnum, sizeof(errnum));
}

void handle_refuse(int fd, const struct kdtls_error *err)
{
	set_verdict(fd, request_verdict(err));
}

/* The library has set the other facts. */
static int set_certificate(int fd, const struct kdtls_session *session)
{
	size_t len;
	const void *der = kdtls_session_certificate(session, 0, &len);

	/* A certificate that is too long is left out; its fingerprint still identifies the peer. */
	if (!der || len > KDTLS_MAX_SOCKET_FACT)
		return 0;
	return setsockopt(fd, SOL_DTLS, DTLS_PEER_CERTIFICATE, der, len);
}

int handle_establish(int fd, const struct kdtls_session *session, struct kdtls_error *err)
{
	if (set_certificate(fd, session) || set_verdict(fd, 0))
		return request_set_error(err, errno, "cannot hand over the connection: %m");
	return 0;
}
