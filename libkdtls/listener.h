/* SPDX-License-Identifier: MIT */
/* What listener.c, which has the public calls, shares with pending.c, which has the handshakes. */
#ifndef LIBKDTLS_LISTENER_H
#define LIBKDTLS_LISTENER_H

#include <sys/epoll.h>
#include <sys/queue.h>

#include "gate.h"

#define NEVER INT64_MAX

TAILQ_HEAD(pending_list, pending);

/**
 * struct kdtls_listener - see kdtls.h
 * @config: a reference
 * @socket: listening and non-blocking, or -1 once the listener is stopped
 * @gate: in front of @socket, unless cookies are off
 * @epoll: watches @socket, @timer and each handshake's socket
 * @timer: expires at the earlier of @paused_until and @next_due, or at once if any are @ready
 * @owner: the process that @epoll, @timer and the handshakes belong to
 * @pending: the handshakes, in the order of their sessions' progress_at
 * @count: how many
 * @capacity: how many there may be
 * @ready: those that await a step
 * @next_due: none of the others is due before this
 * @paused_until: unless 0, no peer is accepted, and new ones wait in the kernel
 * @report: the application's, or NULL
 * @report_arg: for it
 * @route: the application's, or NULL
 * @route_arg: for it
 *
 * One thread at a time uses a listener, so it has no lock. An event of @epoll only
 * makes a handshake ready, and a round steps those that are.
 */
struct kdtls_listener {
	struct kdtls_config *config;
	int socket;
	struct kdtls_gate gate;
	int epoll;
	int timer;
	pid_t owner;
	struct pending_list pending;
	int count;
	int capacity;
	struct pending_list ready;
	int64_t next_due;
	int64_t paused_until;
	kdtls_failure_fn *report;
	void *report_arg;
	kdtls_route_fn *route;
	void *route_arg;
};

static inline int kdtls_listener_watch(struct kdtls_listener *listener, int operation, int fd,
				       u32 events, void *tag)
{
	struct epoll_event event = { .events = events, .data.ptr = tag };

	return epoll_ctl(listener->epoll, operation, fd, &event);
}

/* How many handshakes a listener with @config may have under way. */
int kdtls_pending_capacity(const struct kdtls_config *config);
/* The gate's callbacks, whose @arg is the listener */
bool kdtls_pending_may_admit(void *arg, const struct sockaddr *peer, const u8 *random);
void kdtls_pending_report(void *arg, const struct sockaddr *peer, socklen_t peer_len,
			  const struct kdtls_error *error);
/* Waits up to @timeout_ms for work and does it, but stops at a handshake that is @established. */
int kdtls_pending_run(struct kdtls_listener *listener, int timeout_ms,
		      struct kdtls_session **established, struct kdtls_error *err);
void kdtls_pending_drop_all(struct kdtls_listener *listener);

#endif /* LIBKDTLS_LISTENER_H */
