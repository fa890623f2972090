// SPDX-License-Identifier: MIT
/* A listener's unfinished handshakes: admission, eviction and scheduling. */
#include <poll.h>
#include <sys/param.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "endpoint/listener.h"
#include "handshake/hooks.h"
#include "handshake/step.h"
#include "kernel/address.h"
#include "util/clock.h"
#include "util/limits.h"

/* How long to leave new peers waiting when descriptors or memory have run out. */
#define ACCEPT_BACKOFF_MS 100
/* With cookies on, at most one slot in this many goes to an unvalidated address. */
#define UNVALIDATED_SHARE 4
/* One host may hold this many slots for each free one, so the last slots go to other hosts. */
#define HOST_SHARE 16
#define EVENTS_PER_ROUND 64

/**
 * struct pending - a handshake under way
 * @link: in the listener's @pending
 * @ready_link: in its @ready, while @is_ready
 * @session: the handshake, whose socket this struct owns
 * @peer: the address that it was accepted from
 * @peer_len: of @peer
 * @stepped_at: when its last step began
 * @due: when it needs the next step, if no event comes first
 * @watched: what the listener's epoll watches for it; the descriptor may be -1
 * @is_ready: it has had an event or is due, and awaits its step
 */
struct pending {
	TAILQ_ENTRY(pending) link;
	TAILQ_ENTRY(pending) ready_link;
	struct kdtls_session *session;
	struct sockaddr_storage peer;
	socklen_t peer_len;
	int64_t stepped_at;
	int64_t due;
	struct pollfd watched;
	bool is_ready;
};

int kdtls_pending_capacity(const struct kdtls_config *config)
{
	/* A late answer holds a second descriptor. */
	return config->max_handshakes ?:
		       kdtls_default_max_handshakes(kdtls_config_has_hooks(config) ? 2 : 1);
}

static void pause_until(struct kdtls_listener *listener, int64_t until)
{
	if (!until != !listener->paused_until && listener->socket >= 0)
		kdtls_epoll_ctl(listener, EPOLL_CTL_MOD, listener->socket,
				EPOLLPRI | (until ? 0 : EPOLLIN), listener);
	listener->paused_until = until;
}

/* Setting a timerfd also clears its expiry, so it never has to be read. */
static void set_timer(struct kdtls_listener *listener)
{
	int64_t next = MIN(listener->paused_until ?: NEVER, listener->next_due);
	struct itimerspec when = {};

	if (!TAILQ_EMPTY(&listener->ready))
		next = 0;
	if (next != NEVER) {
		when.it_value.tv_sec = next / 1000;
		/* A time of zero would stop it. */
		when.it_value.tv_nsec = next % 1000 * 1000000 + 1;
	}
	timerfd_settime(listener->timer, TFD_TIMER_ABSTIME, &when, NULL);
}

static void set_ready(struct kdtls_listener *listener, struct pending *pending, bool ready)
{
	if (ready && !pending->is_ready)
		TAILQ_INSERT_TAIL(&listener->ready, pending, ready_link);
	else if (!ready && pending->is_ready)
		TAILQ_REMOVE(&listener->ready, pending, ready_link);
	pending->is_ready = ready;
}

static void unwatch(struct kdtls_listener *listener, struct pending *pending)
{
	if (pending->watched.fd >= 0)
		kdtls_epoll_ctl(listener, EPOLL_CTL_DEL, pending->watched.fd, 0, NULL);
	pending->watched.fd = -1;
}

static int watch(struct kdtls_listener *listener, struct pending *pending, struct pollfd wanted)
{
	u32 events = (wanted.events & POLLIN ? EPOLLIN : 0) |
		     (wanted.events & POLLOUT ? EPOLLOUT : 0);

	if (wanted.fd == pending->watched.fd && wanted.events == pending->watched.events)
		return 0;
	unwatch(listener, pending);
	if (kdtls_epoll_ctl(listener, EPOLL_CTL_ADD, wanted.fd, events, pending))
		return -1;
	pending->watched = wanted;
	return 0;
}

/* Returns the session, whose socket is now the caller's. */
static struct kdtls_session *detach(struct kdtls_listener *listener, struct pending *pending)
{
	struct kdtls_session *session = pending->session;

	/* A child shares its parent's epoll instance, and must leave it as it is. */
	if (listener->owner == getpid()) {
		unwatch(listener, pending);
		pause_until(listener, 0);
	}
	set_ready(listener, pending, false);
	TAILQ_REMOVE(&listener->pending, pending, link);
	if (!--listener->count)
		listener->next_due = NEVER;
	free(pending);
	return session;
}

void kdtls_pending_report(void *arg, const struct sockaddr *peer, socklen_t peer_len,
			  const struct kdtls_error *error)
{
	struct kdtls_listener *listener = arg;

	if (listener->report && error)
		listener->report(listener->report_arg, peer, peer_len, error);
}

static void report(struct kdtls_listener *listener, const struct pending *pending,
		   const struct kdtls_error *error)
{
	kdtls_pending_report(listener, (const struct sockaddr *)&pending->peer, pending->peer_len,
			     error);
}

static void drop(struct kdtls_listener *listener, struct pending *pending,
		 const struct kdtls_error *error)
{
	struct kdtls_session *session;

	report(listener, pending, error);
	session = detach(listener, pending);
	kdtls_close_keep_errno(session->fd);
	kdtls_session_free(session);
}

void kdtls_pending_drop_all(struct kdtls_listener *listener)
{
	while (listener->count)
		drop(listener, TAILQ_FIRST(&listener->pending), NULL);
}

static int64_t stalls_at(const struct kdtls_listener *listener, const struct pending *pending)
{
	return pending->session->progress_at + kdtls_stall_ms(listener->config);
}

/* The peer's reply may be waiting in the socket, so step the handshake before evicting it. */
static bool evict_if_stalled(struct kdtls_listener *listener, struct pending *victim)
{
	int64_t since = stalls_at(listener, victim);
	struct kdtls_error error;

	if (kdtls_now_ms() < since)
		return false;
	if (victim->stepped_at < since) {
		set_ready(listener, victim, true);
		return false;
	}
	kdtls_error_set(
		&error, KDTLS_ERROR_TIMEOUT, ENOBUFS,
		"the handshake stalled for %g s while %d were under way, and was evicted; check %s",
		kdtls_stall_ms(listener->config) / 1000.0, listener->count,
		victim->session->call ? victim->session->call->name : "the path to the client");
	drop(listener, victim, &error);
	return true;
}

/*
 * Hellos without a cookie can be spoofed and replayed. So they get only a share of the slots,
 * and each client random gets one.
 */
static bool has_unvalidated_slot(struct kdtls_listener *listener, const u8 *random)
{
	int room = MAX(listener->capacity / UNVALIDATED_SHARE, 1);
	struct pending *oldest = NULL, *each;

	if (listener->paused_until)
		return false;
	TAILQ_FOREACH(each, &listener->pending, link) {
		if (each->session->validated)
			continue;
		if (!memcmp(each->session->client_random, random, KDTLS_RANDOM_LEN))
			return evict_if_stalled(listener, each);
		oldest = oldest ?: each;
		room--;
	}
	return room > 0 || evict_if_stalled(listener, oldest);
}

/* Even if all slots are in use, a host that holds none is admitted, and waits in the kernel. */
static bool has_slot_for(struct kdtls_listener *listener, const struct sockaddr *peer)
{
	int share = HOST_SHARE * MAX(listener->capacity - listener->count, 1);
	struct pending *oldest = NULL, *each;

	if (listener->count <= share)
		return true;
	TAILQ_FOREACH(each, &listener->pending, link) {
		if (!kdtls_same_host((struct sockaddr *)&each->peer, peer))
			continue;
		oldest = oldest ?: each;
		if (share-- <= 0)
			return evict_if_stalled(listener, oldest);
	}
	return true;
}

bool kdtls_pending_may_admit(void *arg, const struct sockaddr *peer, const u8 *random)
{
	struct kdtls_listener *listener = arg;

	if (random ? has_unvalidated_slot(listener, random) : has_slot_for(listener, peer))
		return true;
	/*
	 * A handshake may now be ready. With a router, this can be running in another listener's
	 * round, so arm this one's timer.
	 */
	if (!TAILQ_EMPTY(&listener->ready))
		set_timer(listener);
	return false;
}

/* Evicts a handshake only if it has stalled. Otherwise new peers wait, until @latest at most. */
static bool make_room(struct kdtls_listener *listener, int64_t latest)
{
	struct pending *victim = TAILQ_FIRST(&listener->pending);

	if (evict_if_stalled(listener, victim))
		return true;
	if (!victim->is_ready)
		pause_until(listener, MIN(stalls_at(listener, victim), latest));
	return false;
}

static void start(struct kdtls_listener *listener, struct pending *pending, int fd)
{
	struct kdtls_error error;

	pending->watched.fd = -1;
	pending->session = kdtls_hello_retry_hand_over(&listener->retry, fd,
						       (struct sockaddr *)&pending->peer,
						       pending->peer_len, &error);
	if (!pending->session) {
		report(listener, pending, &error);
		kdtls_close_keep_errno(fd);
		free(pending);
		return;
	}
	pending->session->progress_at = kdtls_now_ms();
	TAILQ_INSERT_TAIL(&listener->pending, pending, link);
	listener->count++;
	set_ready(listener, pending, true);
}

/* Accepts only one peer, so that unfinished handshakes never wait behind a flood of hellos. */
static int accept_one(struct kdtls_listener *listener, struct kdtls_error *err)
{
	struct pending *pending;
	int fd;

	if (listener->count >= listener->capacity && !make_room(listener, NEVER))
		return 0;
	pending = calloc(1, sizeof(*pending));
	if (!pending)
		return kdtls_error_nomem(err);
	pending->peer_len = sizeof(pending->peer);
	fd = accept4(listener->socket, (struct sockaddr *)&pending->peer, &pending->peer_len,
		     SOCK_CLOEXEC);
	if (fd >= 0) {
		start(listener, pending, fd);
		return 0;
	}
	free(pending);
	if (errno == EBADF || errno == EINVAL)
		return kdtls_error_errno(err, "cannot accept on the listening socket");
	if ((errno == EMFILE || errno == ENFILE) && listener->count)
		make_room(listener, kdtls_now_ms() + ACCEPT_BACKOFF_MS);
	else if (errno != EAGAIN)
		pause_until(listener, kdtls_now_ms() + ACCEPT_BACKOFF_MS);
	return 0;
}

/* Returns the session if this step established it. */
static struct kdtls_session *step(struct kdtls_listener *listener, struct pending *pending)
{
	int64_t progress_at = pending->session->progress_at;
	struct kdtls_error error;
	int result, timeout_ms;
	short events;

	set_ready(listener, pending, false);
	pending->stepped_at = kdtls_now_ms();
	/* The step may close an answer's descriptor, which would stay in the set after a fork. */
	if (pending->watched.fd != pending->session->fd)
		unwatch(listener, pending);
	result = kdtls_session_step(pending->session, &events, &timeout_ms, &error);
	if (!result && watch(listener, pending, kdtls_step_pollfd(pending->session)))
		result = kdtls_error_errno(&error, "cannot watch the client's socket");
	if (result > 0)
		return detach(listener, pending);
	if (result < 0) {
		drop(listener, pending, &error);
		return NULL;
	}
	if (pending->session->progress_at != progress_at) {
		TAILQ_REMOVE(&listener->pending, pending, link);
		TAILQ_INSERT_TAIL(&listener->pending, pending, link);
	}
	pending->due = kdtls_now_ms() + timeout_ms;
	listener->next_due = MIN(listener->next_due, pending->due);
	return NULL;
}

/* Stops at the first that is established. The timer brings the caller back for the rest. */
static struct kdtls_session *step_ready(struct kdtls_listener *listener)
{
	struct kdtls_session *established = NULL;

	while (!TAILQ_EMPTY(&listener->ready) && !established)
		established = step(listener, TAILQ_FIRST(&listener->ready));
	return established;
}

/* The only periodic scan of all handshakes. It runs at most once per millisecond. */
static void find_due(struct kdtls_listener *listener, int64_t now)
{
	struct pending *pending;

	listener->next_due = NEVER;
	TAILQ_FOREACH(pending, &listener->pending, link) {
		if (pending->due <= now)
			set_ready(listener, pending, true);
		else
			listener->next_due = MIN(listener->next_due, pending->due);
	}
}

/* Waits for events, and marks handshakes as ready. Accepts at most one new peer. */
static int find_work(struct kdtls_listener *listener, int timeout_ms, struct kdtls_error *err)
{
	struct epoll_event events[EVENTS_PER_ROUND];
	int count = epoll_wait(listener->epoll, events, EVENTS_PER_ROUND, timeout_ms);
	int64_t now = kdtls_now_ms();
	u32 waiting = 0;

	if (count < 0 && errno == EINTR)
		return kdtls_error_set(err, KDTLS_ERROR_AGAIN, EINTR,
				       "a signal came before a client");
	if (count < 0)
		return kdtls_error_errno(err, "cannot wait for clients");
	for (int i = 0; i < count; i++) {
		if (events[i].data.ptr == listener)
			waiting = events[i].events;
		else if (events[i].data.ptr)
			set_ready(listener, events[i].data.ptr, true);
	}
	if (now >= listener->next_due)
		find_due(listener, now);
	if (listener->paused_until && now >= listener->paused_until)
		pause_until(listener, 0);
	if (waiting & EPOLLPRI && kdtls_hello_retry_run(&listener->retry) &&
	    !listener->paused_until)
		waiting |= EPOLLIN;
	return waiting & ~EPOLLPRI ? accept_one(listener, err) : 0;
}

/* Work left from the last round comes first, so that overload delays only new peers. */
int kdtls_pending_run(struct kdtls_listener *listener, int timeout_ms,
		      struct kdtls_session **established, struct kdtls_error *err)
{
	int failed = TAILQ_EMPTY(&listener->ready) ? find_work(listener, timeout_ms, err) : 0;

	if (!failed)
		*established = step_ready(listener);
	set_timer(listener);
	return failed;
}
