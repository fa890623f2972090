// SPDX-License-Identifier: MIT
/*
 * kdtls_dial(), with Happy Eyeballs (RFC 8305). Until an address responds, another is tried
 * every ATTEMPT_DELAY_MS, so that a black hole does not use up the deadline.
 */
#include <poll.h>
#include <sys/param.h>

#include "endpoint/socket.h"
#include "handshake/session.h"
#include "handshake/ssl_ctx.h"
#include "handshake/step.h"
#include "kernel/address.h"
#include "util/clock.h"

#define ATTEMPT_DELAY_MS 250
#define MAX_ATTEMPTS 16

/**
 * struct dial - the state of one call to kdtls_dial()
 * @config: a counted reference
 * @name: the name that the server's certificate must have
 * @ticket: the ticket to offer, or NULL
 * @ticket_len: its length
 * @next: the first address that was not tried
 * @next_at: when to try it
 * @deadline: shared by all attempts
 * @sessions: the attempts under way; each owns its socket
 * @count: the length of @sessions
 * @error: the most informative failure so far
 */
struct dial {
	struct kdtls_config *config;
	const char *name;
	const void *ticket;
	size_t ticket_len;
	const struct addrinfo *next;
	int64_t next_at;
	int64_t deadline;
	struct kdtls_session *sessions[MAX_ATTEMPTS];
	unsigned int count;
	struct kdtls_error error;
};

/* An error from a server ranks above a timeout, and that above an unroutable address family. */
static int error_rank(const struct kdtls_error *error)
{
	if (!error->kind)
		return 0;
	if (error->errnum == EAFNOSUPPORT || error->errnum == ENETUNREACH ||
	    error->errnum == EADDRNOTAVAIL)
		return 1;
	return error->kind == KDTLS_ERROR_NETWORK || error->kind == KDTLS_ERROR_TIMEOUT ? 2 : 3;
}

static void record_failure(struct dial *dial, const struct kdtls_error *error)
{
	if (error_rank(error) > error_rank(&dial->error))
		dial->error = *error;
	dial->next_at = 0;
}

static struct kdtls_session *connect_session(struct dial *dial, int fd,
					     const struct addrinfo *address,
					     struct kdtls_error *err)
{
	struct kdtls_session *session;

	if (connect(fd, address->ai_addr, address->ai_addrlen)) {
		kdtls_error_set(
			err, KDTLS_ERROR_NETWORK, errno,
			"cannot reach the peer: %m; check its address and port, and the routes");
		return NULL;
	}
	session = kdtls_session_new(dial->config, fd, DTLS_ROLE_CLIENT, dial->name, err);
	if (session && dial->ticket &&
	    kdtls_session_resume(session, dial->ticket, dial->ticket_len, err)) {
		kdtls_session_free(session);
		return NULL;
	}
	return session;
}

static void start_attempt(struct dial *dial)
{
	const struct addrinfo *address = dial->next;
	struct kdtls_session *session;
	struct kdtls_error error;
	int fd = kdtls_open_socket(dial->config, address->ai_family, &error);

	dial->next = address->ai_next;
	dial->next_at = kdtls_now_ms() + ATTEMPT_DELAY_MS;
	session = fd < 0 ? NULL : connect_session(dial, fd, address, &error);
	if (!session) {
		kdtls_close_keep_errno(fd);
		record_failure(dial, &error);
		return;
	}
	session->deadline = dial->deadline;
	dial->sessions[dial->count++] = session;
}

static struct kdtls_session *remove_attempt(struct dial *dial, unsigned int index)
{
	struct kdtls_session *session = dial->sessions[index];

	dial->sessions[index] = dial->sessions[--dial->count];
	return session;
}

static void abort_attempt(struct kdtls_session *session)
{
	kdtls_close_keep_errno(session->fd);
	kdtls_session_free(session);
}

/* Milliseconds until another attempt may start, or -1 if none may. */
static int until_next_attempt(const struct dial *dial)
{
	int64_t now = kdtls_now_ms();

	if (!dial->next || dial->count == MAX_ATTEMPTS)
		return -1;
	if (now >= dial->deadline && (dial->count || dial->error.kind))
		return -1;
	for (unsigned int i = 0; i < dial->count; i++) {
		if (dial->sessions[i]->peer_responded)
			return -1;
	}
	return MAX(dial->next_at - now, 0);
}

/* Steps every attempt and then waits. Returns one that is established, or NULL. */
static struct kdtls_session *step_all(struct dial *dial)
{
	struct pollfd sockets[MAX_ATTEMPTS];
	int wait_ms = INT_MAX, timeout_ms;
	struct kdtls_error error;

	for (unsigned int i = 0; i < dial->count;) {
		int result = kdtls_session_step(dial->sessions[i], &sockets[i].events, &timeout_ms,
						&error);

		if (result > 0)
			return remove_attempt(dial, i);
		if (result < 0) {
			record_failure(dial, &error);
			abort_attempt(remove_attempt(dial, i));
			continue;
		}
		sockets[i] = kdtls_step_pollfd(dial->sessions[i]);
		wait_ms = MIN(wait_ms, timeout_ms);
		i++;
	}
	timeout_ms = until_next_attempt(dial);
	/* If poll() fails, the next steps still run and enforce the deadline. */
	if (dial->count)
		poll(sockets, dial->count, timeout_ms < 0 ? wait_ms : MIN(wait_ms, timeout_ms));
	return NULL;
}

static struct kdtls_session *race(struct dial *dial)
{
	struct kdtls_session *winner = NULL;

	dial->deadline = kdtls_now_ms() + dial->config->timeout_ms;
	while (!winner && (dial->count || until_next_attempt(dial) >= 0)) {
		if (!until_next_attempt(dial))
			start_attempt(dial);
		winner = step_all(dial);
	}
	while (dial->count)
		abort_attempt(remove_attempt(dial, 0));
	return winner;
}

int kdtls_dial_session(struct kdtls_config *config, const char *host, const char *port,
		       const void *ticket, size_t ticket_len, struct kdtls_session **session,
		       struct kdtls_error *err)
{
	struct addrinfo *addresses = kdtls_resolve(host, port, 0, err);
	struct dial dial = { .ticket = ticket, .ticket_len = ticket_len, .next = addresses };
	struct kdtls_session *winner = NULL;
	int fd;

	if (session)
		*session = NULL;
	if (!addresses)
		return -1;
	dial.config = kdtls_config_acquire(config, DTLS_ROLE_CLIENT, &dial.error);
	if (dial.config) {
		dial.name = dial.config->peer_name ?: host;
		winner = race(&dial);
	}
	kdtls_config_free(dial.config);
	freeaddrinfo(addresses);
	if (!winner)
		return kdtls_error_copy(err, &dial.error);

	fd = winner->fd;
	if (session)
		*session = winner;
	else
		kdtls_session_free(winner);
	return fd;
}

int kdtls_dial(struct kdtls_config *config, const char *host, const char *port,
	       struct kdtls_error *err)
{
	return kdtls_dial_session(config, host, port, NULL, 0, NULL, err);
}
