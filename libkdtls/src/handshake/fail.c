// SPDX-License-Identifier: MIT
#include <stdarg.h>

#include "handshake/fail.h"

int kdtls_session_fail(struct kdtls_session *session, int kind, int errnum, const char *fmt, ...)
{
	char text[sizeof(session->error.text)];
	va_list args;

	if (session->error.kind)
		return -1;
	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	return kdtls_error_set(&session->error, kind, errnum, "%s", text);
}

int kdtls_session_fail_nomem(struct kdtls_session *session)
{
	return session->error.kind ? -1 : kdtls_error_nomem(&session->error);
}

int kdtls_session_check_established(const struct kdtls_session *session, struct kdtls_error *err)
{
	if (session && session->state == KDTLS_STATE_ESTABLISHED)
		return 0;
	return kdtls_error_set(err, KDTLS_ERROR_USAGE, ENOTCONN,
			       "the session is not established; finish its handshake first");
}
