// SPDX-License-Identifier: MIT
/*
 * kdtls_dial(). While no address has answered, another is tried every STAGGER_MS,
 * so that one that swallows packets does not use up the deadline: RFC 8305.
 */
#include <poll.h>
#include <sys/param.h>

#include "address.h"
#include "session.h"

#define STAGGER_MS 250
#define MAX_ATTEMPTS 16

/**
 * struct dial - one call
 * @config: a reference
 * @name: what the certificate must have
 * @ticket: to offer, or NULL
 * @ticket_len: its length
 * @next: the first address that was not tried
 * @next_at: when to try it
 * @deadline: of all attempts
 * @sessions: the attempts under way; each owns its socket
 * @count: how many
 * @error: the most telling failure so far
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

/* What a server said tells more than silence, and that more than a family without a route. */
static int weight(const struct kdtls_error *error)
{
	if (!error->kind)
		return 0;
	if (error->errnum == EAFNOSUPPORT || error->errnum == ENETUNREACH ||
	    error->errnum == EADDRNOTAVAIL)
		return 1;
	return error->kind == KDTLS_ERROR_NETWORK || error->kind == KDTLS_ERROR_TIMEOUT ? 2 : 3;
}

static void note_failure(struct dial *dial, const struct kdtls_error *error)
{
	if (weight(error) > weight(&dial->error))
		dial->error = *error;
	dial->next_at = 0;
}

static struct kdtls_session *prepare(struct dial *dial, int fd, const struct addrinfo *address,
				     struct kdtls_error *err)
{
	struct kdtls_session *session;

	if (connect(fd, address->ai_addr, address->ai_addrlen)) {
		kdtls_fail(err, KDTLS_ERROR_NETWORK, errno,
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
	dial->next_at = kdtls_now() + STAGGER_MS;
	session = fd < 0 ? NULL : prepare(dial, fd, address, &error);
	if (!session) {
		kdtls_close(fd);
		note_failure(dial, &error);
		return;
	}
	session->deadline = dial->deadline;
	dial->sessions[dial->count++] = session;
}

static struct kdtls_session *take_attempt(struct dial *dial, unsigned int index)
{
	struct kdtls_session *session = dial->sessions[index];

	dial->sessions[index] = dial->sessions[--dial->count];
	return session;
}

static void abandon(struct kdtls_session *session)
{
	kdtls_close(session->fd);
	kdtls_session_free(session);
}

/* Milliseconds until another attempt may start, or -1 if none may. */
static int until_next_attempt(const struct dial *dial)
{
	int64_t now = kdtls_now();

	if (!dial->next || dial->count == MAX_ATTEMPTS)
		return -1;
	if (now >= dial->deadline && (dial->count || dial->error.kind))
		return -1;
	for (unsigned int i = 0; i < dial->count; i++) {
		if (dial->sessions[i]->heard)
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
			return take_attempt(dial, i);
		if (result < 0) {
			note_failure(dial, &error);
			abandon(take_attempt(dial, i));
			continue;
		}
		sockets[i].fd = dial->sessions[i]->fd;
		wait_ms = MIN(wait_ms, timeout_ms);
		i++;
	}
	timeout_ms = until_next_attempt(dial);
	/* Whatever makes poll() fail, the next steps go on and keep the deadline. */
	if (dial->count)
		poll(sockets, dial->count, timeout_ms < 0 ? wait_ms : MIN(wait_ms, timeout_ms));
	return NULL;
}

static struct kdtls_session *race(struct dial *dial)
{
	struct kdtls_session *winner = NULL;

	dial->deadline = kdtls_now() + dial->config->timeout_ms;
	while (!winner && (dial->count || until_next_attempt(dial) >= 0)) {
		if (!until_next_attempt(dial))
			start_attempt(dial);
		winner = step_all(dial);
	}
	while (dial->count)
		abandon(take_attempt(dial, 0));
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
	dial.config = kdtls_config_use(config, DTLS_ROLE_CLIENT, &dial.error);
	if (dial.config) {
		dial.name = dial.config->peer_name ?: host;
		winner = race(&dial);
	}
	kdtls_config_free(dial.config);
	freeaddrinfo(addresses);
	if (!winner)
		return kdtls_fail_as(err, &dial.error);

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
