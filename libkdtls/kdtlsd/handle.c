// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "handle.h"
#include "request.h"

/* The kernel's limit on the value of one of these options. */
#define MAX_CONNINFO_SIZE 16384

static int set_verdict(int fd, int errnum)
{
	return setsockopt(fd, SOL_DTLS, DTLS_AGENT_DONE, &errnum, sizeof(errnum));
}

void handle_refuse(int fd, const struct kdtls_error *err)
{
	set_verdict(fd, request_verdict(err));
}

static int set_conninfo(int fd, const struct kdtls_session *session)
{
	static const struct {
		enum kdtls_fact fact;
		int option;
	} texts[] = {
		{ KDTLS_FACT_ALPN, DTLS_ALPN },
		{ KDTLS_FACT_SERVER_NAME, DTLS_SERVER_NAME },
		{ KDTLS_FACT_PSK_IDENTITY, DTLS_PEER_PSK_IDENTITY },
		{ KDTLS_FACT_PEER_SUBJECT, DTLS_PEER_SUBJECT },
		{ KDTLS_FACT_PEER_FINGERPRINT, DTLS_PEER_FINGERPRINT },
	};
	const void *der;
	size_t len;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		const char *text = kdtls_session_fact(session, texts[i].fact);

		if (text && *text && setsockopt(fd, SOL_DTLS, texts[i].option, text, strlen(text)))
			return -1;
	}
	/* A certificate that is too long is left out; its fingerprint still identifies the peer. */
	der = kdtls_session_certificate(session, 0, &len);
	if (!der || len > MAX_CONNINFO_SIZE)
		return 0;
	return setsockopt(fd, SOL_DTLS, DTLS_PEER_CERTIFICATE, der, len);
}

int handle_establish(int fd, const struct kdtls_session *session, struct kdtls_error *err)
{
	if (set_conninfo(fd, session) || set_verdict(fd, 0))
		return request_set_error(err, errno, "cannot hand over the connection: %m");
	return 0;
}
