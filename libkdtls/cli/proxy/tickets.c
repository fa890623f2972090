// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "proxy/tickets.h"
#include "util/clock.h"

/* How long a session keeps its place, since newer ones would not get their tickets sooner */
#define PATIENCE (5 * USEC_PER_SEC)

static void set_newest(struct tickets *tickets, const void *ticket, size_t len)
{
	void *copy = len ? malloc(len) : NULL;

	if (tickets->newest.iov_len)
		explicit_bzero(tickets->newest.iov_base, tickets->newest.iov_len);
	free(tickets->newest.iov_base);
	tickets->newest = (struct iovec){};
	if (copy)
		tickets->newest = (struct iovec){ memcpy(copy, ticket, len), len };
}

static void free_session(struct tickets *tickets)
{
	kdtls_session_free(tickets->session);
	tickets->session = NULL;
}

const struct iovec *tickets_get(struct tickets *tickets)
{
	struct kdtls_error error;
	const void *ticket;
	size_t len;

	if (!tickets->session)
		return &tickets->newest;
	ticket = kdtls_session_ticket(tickets->session, 0, &len, &error);
	if (ticket)
		set_newest(tickets, ticket, len);
	if (ticket || error.kind != KDTLS_ERROR_AGAIN)
		free_session(tickets);
	return &tickets->newest;
}

void tickets_add_session(struct tickets *tickets, struct kdtls_session *session, int socket)
{
	int64_t now = kdtls_now_us();

	tickets_get(tickets);
	if (tickets->session && now < tickets->since + PATIENCE) {
		kdtls_session_free(session);
		return;
	}
	free_session(tickets);
	tickets->session = session;
	tickets->socket = socket;
	tickets->since = now;
	tickets_get(tickets);
}

void tickets_forget_socket(struct tickets *tickets, int socket)
{
	if (socket != tickets->socket)
		return;
	tickets_get(tickets);
	free_session(tickets);
}

void tickets_clear(struct tickets *tickets)
{
	free_session(tickets);
	set_newest(tickets, NULL, 0);
}
