// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/thread.h"
#include "proxy/dial.h"

static void *run_dial(void *arg)
{
	struct dial *dial = arg;
	const struct settings *settings = &dial->settings->base;

	dial->socket = kdtls_dial_session(settings->config, settings->host, settings->port,
					  dial->ticket_len ? dial->ticket : NULL, dial->ticket_len,
					  &dial->session, &dial->error);
	/* The smallest pipe has room for more dials than can run. */
	if (write(dial->done, &arg, sizeof(arg)) < 0)
		err(EXIT_FAILURE, "cannot report the end of a handshake");
	return NULL;
}

struct dial *dial_start(struct proxy_settings *settings, const struct iovec *ticket, int done)
{
	struct dial *dial = malloc(sizeof(*dial) + ticket->iov_len);
	int errnum;

	if (!dial)
		return NULL;
	*dial = (struct dial){
		.settings = settings, .done = done, .socket = -1, .ticket_len = ticket->iov_len
	};
	if (ticket->iov_len)
		memcpy(dial->ticket, ticket->iov_base, ticket->iov_len);
	settings->dials++;
	errnum = thread_start(run_dial, dial);
	if (!errnum)
		return dial;
	dial_free(dial);
	errno = errnum;
	return NULL;
}

struct dial *dial_next_done(int pipe)
{
	void *dial;

	return read(pipe, &dial, sizeof(dial)) == sizeof(dial) ? dial : NULL;
}

void dial_free(struct dial *dial)
{
	dial->settings->dials--;
	kdtls_session_free(dial->session);
	if (dial->socket >= 0)
		close(dial->socket);
	explicit_bzero(dial->ticket, dial->ticket_len);
	free(dial);
}
