/* SPDX-License-Identifier: MIT */
/* Shared by listener.c, which has the public calls, and pending.c, which runs the handshakes. */
#ifndef LIBKDTLS_ENDPOINT_LISTENER_H
#define LIBKDTLS_ENDPOINT_LISTENER_H

#include <sys/epoll.h>
#include <sys/queue.h>

#include "endpoint/hello_retry.h"

#define NEVER INT64_MAX

TAILQ_HEAD(pending_list, pending);

/**
 * struct kdtls_listener - a listening socket and its unfinished handshakes
 * @config: a counted reference
 * @socket: listening and non-blocking, or -1 once the listener is stopped
 * @retry: the cookie exchange on @socket; idle if cookies are off
 * @epoll: watches @socket, @timer and each handshake's socket
 * @timer: a timerfd for the earlier of @paused_until and @next_due; expires at once if @ready is
 *       not empty
 * @owner: the process that @epoll, @timer and the handshakes belong to
 * @pending: the unfinished handshakes, sorted by their sessions' progress_at
 * @count: the length of @pending
 * @capacity: the limit on @count
 * @ready: the handshakes that are waiting for a step
 * @next_due: no other handshake's timer expires before this
 * @paused_until: unless 0, no peer is accepted, and new ones wait in the kernel
 * @report: the application's callback for failed handshakes, or NULL
 * @report_arg: passed to @report
 * @route: the application's callback that chooses a listener, or NULL
 * @route_arg: passed to @route
 *
 * One thread at a time uses a listener, so it has no lock. An event of @epoll only
 * moves a handshake to @ready, and each round then steps all of those.
 */
struct kdtls_listener {
	struct kdtls_config *config;
	int socket;
	struct kdtls_hello_retry retry;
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

static inline int kdtls_epoll_ctl(struct kdtls_listener *listener, int operation, int fd,
				  u32 events, void *tag)
{
	struct epoll_event event = { .events = events, .data.ptr = tag };

	return epoll_ctl(listener->epoll, operation, fd, &event);
}

/* How many handshakes a listener with @config may have under way. */
int kdtls_pending_capacity(const struct kdtls_config *config);
/* Callbacks for struct kdtls_hello_retry. @arg is the listener. */
bool kdtls_pending_may_admit(void *arg, const struct sockaddr *peer, const u8 *random);
void kdtls_pending_report(void *arg, const struct sockaddr *peer, socklen_t peer_len,
			  const struct kdtls_error *error);
/* Runs one round, waiting up to @timeout_ms. Stops at the first handshake that is @established. */
int kdtls_pending_run(struct kdtls_listener *listener, int timeout_ms,
		      struct kdtls_session **established, struct kdtls_error *err);
void kdtls_pending_drop_all(struct kdtls_listener *listener);

#endif /* LIBKDTLS_ENDPOINT_LISTENER_H */
