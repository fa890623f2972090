// SPDX-License-Identifier: MIT
/* A listening socket, and the handshakes with the peers that it has taken in. */
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "address.h"
#include "gate.h"

#define BACKLOG 1024
#define DEFAULT_MAX_HANDSHAKES 2048
/* What one adds to the process, at most, when thousands are under way */
#define HANDSHAKE_BYTES 200000
/* How long to leave new peers waiting when descriptors or memory have run out. */
#define SHORTAGE_MS 100
/* With cookies, one in this many handshakes may be with an address that is not proved. */
#define UNPROVED_SHARE 4
/* One host may hold this many places for each that is still free, so the last are for others. */
#define HOST_SHARE 16
#define EVENTS_A_ROUND 64
#define NEVER INT64_MAX

/**
 * struct pending - a handshake under way
 * @link: in the listener's @pending
 * @ready_link: in its @ready, while @is_ready
 * @session: whose socket belongs to this
 * @peer: the address that it was accepted from
 * @peer_len: of @peer
 * @stepped_at: when its last step began
 * @due: when it needs the next, if no event comes first
 * @events: that its socket is watched for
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
	u32 events;
	bool is_ready;
};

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

static int watch(struct kdtls_listener *listener, int operation, int fd, u32 events, void *tag)
{
	struct epoll_event event = { .events = events, .data.ptr = tag };

	return epoll_ctl(listener->epoll, operation, fd, &event);
}

static void pause_until(struct kdtls_listener *listener, int64_t until)
{
	if (!until != !listener->paused_until && listener->socket >= 0)
		watch(listener, EPOLL_CTL_MOD, listener->socket, EPOLLPRI | (until ? 0 : EPOLLIN),
		      listener);
	listener->paused_until = until;
}

/* Setting the timer also takes back an expiry, so it is never read. */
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

/* Returns the session, whose socket is now the caller's. */
static struct kdtls_session *detach(struct kdtls_listener *listener, struct pending *pending)
{
	struct kdtls_session *session = pending->session;

	/* A child shares its parent's epoll instance, and must leave it as it is. */
	if (listener->owner == getpid()) {
		watch(listener, EPOLL_CTL_DEL, session->fd, 0, NULL);
		pause_until(listener, 0);
	}
	set_ready(listener, pending, false);
	TAILQ_REMOVE(&listener->pending, pending, link);
	if (!--listener->count)
		listener->next_due = NEVER;
	free(pending);
	return session;
}

static void report_peer(void *arg, const struct sockaddr *peer, socklen_t peer_len,
			const struct kdtls_error *error)
{
	struct kdtls_listener *listener = arg;

	if (listener->report && error)
		listener->report(listener->report_arg, peer, peer_len, error);
}

static void report(struct kdtls_listener *listener, const struct pending *pending,
		   const struct kdtls_error *error)
{
	report_peer(listener, (const struct sockaddr *)&pending->peer, pending->peer_len, error);
}

static void drop(struct kdtls_listener *listener, struct pending *pending,
		 const struct kdtls_error *error)
{
	struct kdtls_session *session;

	report(listener, pending, error);
	session = detach(listener, pending);
	kdtls_close(session->fd);
	kdtls_session_free(session);
}

static void drop_all(struct kdtls_listener *listener)
{
	while (listener->count)
		drop(listener, TAILQ_FIRST(&listener->pending), NULL);
}

/* Puts @fd in the place of *@slot, under the number that the application may know. */
static int replace_fd(int *slot, int fd)
{
	int result;

	if (fd < 0 || *slot < 0) {
		*slot = MAX(*slot, fd);
		return fd < 0 ? -1 : 0;
	}
	result = dup3(fd, *slot, O_CLOEXEC);
	kdtls_close(fd);
	return result < 0 ? -1 : 0;
}

/* Gives this process its own event descriptors: at first, and after a fork. */
static int adopt(struct kdtls_listener *listener, struct kdtls_error *err)
{
	if (listener->owner == getpid())
		return 0;
	drop_all(listener);
	listener->paused_until = 0;
	if (replace_fd(&listener->epoll, epoll_create1(EPOLL_CLOEXEC)) ||
	    replace_fd(&listener->timer, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) ||
	    watch(listener, EPOLL_CTL_ADD, listener->timer, EPOLLIN, NULL) ||
	    (listener->socket >= 0 &&
	     watch(listener, EPOLL_CTL_ADD, listener->socket, EPOLLIN | EPOLLPRI, listener)))
		return kdtls_fail_errno(err, "set up the listener's events");
	listener->owner = getpid();
	return 0;
}

static int64_t stalls_at(const struct kdtls_listener *listener, const struct pending *pending)
{
	return pending->session->progress_at + kdtls_stall_ms(listener->config);
}

/* It takes a step to know that the peer has stalled, as its answer may be in the socket. */
static bool evict_if_stalled(struct kdtls_listener *listener, struct pending *victim)
{
	int64_t since = stalls_at(listener, victim);
	struct kdtls_error error;

	if (kdtls_now() < since)
		return false;
	if (victim->stepped_at < since) {
		set_ready(listener, victim, true);
		return false;
	}
	kdtls_fail(
		&error, KDTLS_ERROR_TIMEOUT, ENOBUFS,
		"the handshake stalled for %g s while %d were under way, and was evicted; check the path to the client",
		kdtls_stall_ms(listener->config) / 1000.0, listener->count);
	drop(listener, victim, &error);
	return true;
}

/* Such a hello can be forged and replayed, so they have a share, and each random one place. */
static bool has_unproved_place(struct kdtls_listener *listener, const u8 *random)
{
	int room = MAX(listener->capacity / UNPROVED_SHARE, 1);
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

/* With every place taken, a host that has none still waits its turn in the kernel. */
static bool has_place_for(struct kdtls_listener *listener, const struct sockaddr *peer)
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

static bool may_admit(void *arg, const struct sockaddr *peer, const u8 *random)
{
	struct kdtls_listener *listener = arg;

	if (random ? has_unproved_place(listener, random) : has_place_for(listener, peer))
		return true;
	/* A handshake may now be ready, and with a router this is another listener's round. */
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

static struct kdtls_config *config_for(struct kdtls_listener *listener,
				       const struct pending *pending, int fd)
{
	u8 record[KDTLS_RECORD_SIZE];
	ssize_t len = listener->gate.former ? kdtls_kernel_peek(fd, record, sizeof(record)) : 0;

	if (len <= 0)
		return listener->config;
	return kdtls_gate_config_for(&listener->gate, record, len,
				     (const struct sockaddr *)&pending->peer, pending->peer_len);
}

static void start(struct kdtls_listener *listener, struct pending *pending, int fd)
{
	struct kdtls_config *config = config_for(listener, pending, fd);
	struct kdtls_error error;

	pending->events = EPOLLIN;
	pending->session = kdtls_session_new(config, fd, DTLS_ROLE_SERVER, NULL, &error);
	if (!pending->session) {
		report(listener, pending, &error);
		kdtls_close(fd);
		free(pending);
		return;
	}
	if (!listener->config->skip_cookie)
		kdtls_gate_hand_over(&listener->gate, pending->session,
				     (struct sockaddr *)&pending->peer, pending->peer_len);
	pending->session->progress_at = kdtls_now();
	TAILQ_INSERT_TAIL(&listener->pending, pending, link);
	listener->count++;
	set_ready(listener, pending, true);
	if (watch(listener, EPOLL_CTL_ADD, fd, pending->events, pending)) {
		kdtls_fail_errno(&error, "watch the client's socket");
		drop(listener, pending, &error);
	}
}

/* Takes in one new peer, so that those under way never wait behind a flood of hellos. */
static int take_in(struct kdtls_listener *listener, struct kdtls_error *err)
{
	struct pending *pending;
	int fd;

	if (listener->count >= listener->capacity && !make_room(listener, NEVER))
		return 0;
	pending = calloc(1, sizeof(*pending));
	if (!pending)
		return kdtls_fail_memory(err);
	pending->peer_len = sizeof(pending->peer);
	fd = accept4(listener->socket, (struct sockaddr *)&pending->peer, &pending->peer_len,
		     SOCK_CLOEXEC);
	if (fd >= 0) {
		start(listener, pending, fd);
		return 0;
	}
	free(pending);
	if (errno == EBADF || errno == EINVAL)
		return kdtls_fail_errno(err, "accept on the listening socket");
	if ((errno == EMFILE || errno == ENFILE) && listener->count)
		make_room(listener, kdtls_now() + SHORTAGE_MS);
	else if (errno != EAGAIN)
		pause_until(listener, kdtls_now() + SHORTAGE_MS);
	return 0;
}

/* Returns the session if that has established it. */
static struct kdtls_session *step(struct kdtls_listener *listener, struct pending *pending)
{
	int64_t progress_at = pending->session->progress_at;
	struct kdtls_error error;
	int result, timeout_ms;
	short polled;
	u32 events;

	set_ready(listener, pending, false);
	pending->stepped_at = kdtls_now();
	result = kdtls_session_step(pending->session, &polled, &timeout_ms, &error);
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
	pending->due = kdtls_now() + timeout_ms;
	listener->next_due = MIN(listener->next_due, pending->due);
	events = (polled & POLLIN ? EPOLLIN : 0) | (polled & POLLOUT ? EPOLLOUT : 0);
	if (events != pending->events &&
	    !watch(listener, EPOLL_CTL_MOD, pending->session->fd, events, pending))
		pending->events = events;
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

/* The one walk over all handshakes, which the clock limits to one a millisecond. */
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

/* Makes handshakes ready, and among them at most one that is new. */
static int find_work(struct kdtls_listener *listener, int timeout_ms, struct kdtls_error *err)
{
	struct epoll_event events[EVENTS_A_ROUND];
	int count = epoll_wait(listener->epoll, events, EVENTS_A_ROUND, timeout_ms);
	int64_t now = kdtls_now();
	u32 waiting = 0;

	if (count < 0 && errno == EINTR)
		return kdtls_fail(err, KDTLS_ERROR_AGAIN, EINTR, "a signal came before a client");
	if (count < 0)
		return kdtls_fail_errno(err, "wait for clients");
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
	if (waiting & EPOLLPRI && kdtls_gate_run(&listener->gate) && !listener->paused_until)
		waiting |= EPOLLIN;
	return waiting & ~EPOLLPRI ? take_in(listener, err) : 0;
}

/* What is left from the last round comes first, so overload delays only peers that are new. */
static int run_round(struct kdtls_listener *listener, int timeout_ms,
		     struct kdtls_session **established, struct kdtls_error *err)
{
	int failed = TAILQ_EMPTY(&listener->ready) ? find_work(listener, timeout_ms, err) : 0;

	if (!failed)
		*established = step_ready(listener);
	set_timer(listener);
	return failed;
}

/* An edge-triggered caller will hear nothing more of the work that is left over. */
static void renew_readiness(struct kdtls_listener *listener)
{
	struct itimerspec at_once = { .it_value.tv_nsec = 1 };
	struct pollfd self = { .fd = listener->epoll, .events = POLLIN };

	if (poll(&self, 1, 0) > 0)
		timerfd_settime(listener->timer, TFD_TIMER_ABSTIME, &at_once, NULL);
}

static int fail_no_listener(struct kdtls_error *err)
{
	return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL, "there is no listener");
}

static int fail_stopped(struct kdtls_error *err)
{
	return kdtls_fail(err, KDTLS_ERROR_USAGE, ESHUTDOWN, "the listener has been stopped");
}

int kdtls_accept(struct kdtls_listener *listener, int timeout_ms, struct kdtls_session **session,
		 struct kdtls_error *err)
{
	int64_t deadline = kdtls_now() + timeout_ms;
	struct kdtls_session *established = NULL;
	int fd;

	if (session)
		*session = NULL;
	if (!listener)
		return fail_no_listener(err);
	if (adopt(listener, err))
		return -1;
	do {
		int left = timeout_ms < 0 ? -1 : MAX(deadline - kdtls_now(), 0);

		if (listener->socket < 0 && !listener->count)
			return fail_stopped(err);
		if (run_round(listener, left, &established, err))
			return -1;
	} while (!established && (timeout_ms < 0 || kdtls_now() < deadline));
	if (!established) {
		renew_readiness(listener);
		return kdtls_fail(err, KDTLS_ERROR_AGAIN, EAGAIN, "no client has connected yet");
	}

	fd = established->fd;
	if (session)
		*session = established;
	else
		kdtls_session_free(established);
	return fd;
}

static const char *bind_remedy(int errnum)
{
	if (errnum == EADDRINUSE)
		return "stop what has the port, or choose another";
	if (errnum == EACCES)
		return "choose a port above 1023, or grant CAP_NET_BIND_SERVICE";
	return "give an address of this machine";
}

static int open_listening(const struct kdtls_config *config, const char *host, const char *port,
			  struct kdtls_error *err)
{
	int validate = !config->skip_cookie;
	struct addrinfo *addresses = kdtls_resolve(host, port, AI_PASSIVE, err), *each;
	int fd = -1;

	for (each = addresses; each && fd < 0; each = each->ai_next) {
		fd = kdtls_open_socket(config, each->ai_family, err);
		if (fd >= 0 && (kdtls_kernel_set_int(fd, DTLS_LISTEN_VALIDATE, validate) ||
				bind(fd, each->ai_addr, each->ai_addrlen) || listen(fd, BACKLOG))) {
			kdtls_fail(err, KDTLS_ERROR_NETWORK, errno,
				   "cannot listen on %s port %s: %m; %s", host, port,
				   bind_remedy(errno));
			kdtls_close(fd);
			fd = -1;
		}
	}
	if (addresses)
		freeaddrinfo(addresses);
	return fd;
}

/* Returns a reference to free. */
static struct kdtls_config *use_config(struct kdtls_config *config, struct kdtls_error *err)
{
	config = kdtls_config_use(config, DTLS_ROLE_SERVER, err);
	if (!config || !kdtls_trust_check_name(config, DTLS_ROLE_SERVER, config->peer_name, err))
		return config;
	kdtls_config_free(config);
	return NULL;
}

/* By default, handshakes leave half of the descriptors, and of a small machine's memory. */
static int capacity_of(const struct kdtls_config *config)
{
	struct rlimit files = { .rlim_cur = RLIM_INFINITY };
	u64 fit;

	if (config->max_handshakes)
		return config->max_handshakes;
	getrlimit(RLIMIT_NOFILE, &files);
	fit = MIN(files.rlim_cur, (u64)get_phys_pages() * getpagesize() / HANDSHAKE_BYTES);
	return MAX(MIN(fit / 2, DEFAULT_MAX_HANDSHAKES), 1);
}

static int set_up(struct kdtls_listener *listener, struct kdtls_error *err)
{
	listener->capacity = capacity_of(listener->config);
	listener->gate = (struct kdtls_gate){
		.config = listener->config,
		.socket = listener->socket,
		.may_admit = may_admit,
		.report = report_peer,
		.arg = listener,
	};
	return kdtls_gate_open(&listener->gate, err) ?: adopt(listener, err);
}

static int check_listening(const struct kdtls_config *config, int fd, struct kdtls_error *err)
{
	socklen_t len = sizeof(int);
	struct dtls_info info;
	int validates = 0;

	if (kdtls_kernel_inspect(fd, &info, err))
		return -1;
	kdtls_kernel_get(fd, DTLS_LISTEN_VALIDATE, &validates, &len);
	if (info.state != DTLS_STATE_LISTENING || validates == config->skip_cookie)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
				  "the socket must listen, %s DTLS_LISTEN_VALIDATE",
				  config->skip_cookie ? "without" : "with");
	if (fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK))
		return kdtls_fail_errno(err, "make the socket non-blocking");
	return 0;
}

struct kdtls_listener *kdtls_listener_new(struct kdtls_config *config, int fd,
					  struct kdtls_error *err)
{
	struct kdtls_listener *listener = calloc(1, sizeof(*listener));

	if (!listener) {
		kdtls_fail_memory(err);
		return NULL;
	}
	listener->socket = fd;
	listener->epoll = -1;
	listener->timer = -1;
	listener->next_due = NEVER;
	TAILQ_INIT(&listener->pending);
	TAILQ_INIT(&listener->ready);
	listener->config = use_config(config, err);
	if (listener->config && !check_listening(listener->config, fd, err) &&
	    !set_up(listener, err))
		return listener;
	listener->socket = -1;
	kdtls_listener_free(listener);
	return NULL;
}

struct kdtls_listener *kdtls_listen(struct kdtls_config *config, const char *address,
				    const char *port, struct kdtls_error *err)
{
	struct kdtls_listener *listener = NULL;
	int fd;

	config = use_config(config, err);
	if (!config)
		return NULL;
	fd = open_listening(config, address ?: "::", port, err);
	if (fd < 0 && errno == EAFNOSUPPORT && (!address || !strcmp(address, "::")))
		fd = open_listening(config, "0.0.0.0", port, err);
	if (fd >= 0)
		listener = kdtls_listener_new(config, fd, err);
	if (!listener)
		kdtls_close(fd);
	kdtls_config_free(config);
	return listener;
}

int kdtls_listener_set_config(struct kdtls_listener *listener, struct kdtls_config *config,
			      struct kdtls_error *err)
{
	if (!listener)
		return fail_no_listener(err);
	if (config == listener->config)
		return 0;
	config = use_config(config, err);
	if (!config)
		return -1;
	if (config->skip_cookie != listener->config->skip_cookie) {
		kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
			   "a listener cannot turn its cookies on or off; make a new one");
	} else if (!kdtls_gate_set_config(&listener->gate, config, err)) {
		listener->config = config;
		listener->capacity = capacity_of(config);
		return 0;
	}
	kdtls_config_free(config);
	return -1;
}

static struct kdtls_gate *ask_router(void *arg, const struct kdtls_offer *offer, int *alert)
{
	struct kdtls_listener *listener = arg;
	struct kdtls_listener *chosen = listener->route(listener->route_arg, offer, alert);

	if (!chosen || chosen->socket < 0 || chosen->config->skip_cookie || adopt(chosen, NULL))
		return NULL;
	return &chosen->gate;
}

int kdtls_listener_set_router(struct kdtls_listener *listener, kdtls_route_fn *route, void *arg,
			      struct kdtls_error *err)
{
	if (!listener)
		return fail_no_listener(err);
	if (listener->config->skip_cookie)
		return kdtls_fail(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"a listener without cookies sees no hello to route; turn them on");
	listener->route = route;
	listener->route_arg = arg;
	listener->gate.route = route ? ask_router : NULL;
	return 0;
}

void kdtls_listener_stop(struct kdtls_listener *listener)
{
	if (!listener || listener->socket < 0)
		return;
	if (listener->owner == getpid())
		watch(listener, EPOLL_CTL_DEL, listener->socket, 0, NULL);
	kdtls_close(listener->socket);
	listener->socket = -1;
	listener->gate.socket = -1;
}

int kdtls_listener_handshakes(const struct kdtls_listener *listener)
{
	return listener ? listener->count : fail_no_listener(NULL);
}

int kdtls_listener_fd(struct kdtls_listener *listener)
{
	if (!listener)
		return fail_no_listener(NULL);
	return adopt(listener, NULL) ?: listener->epoll;
}

int kdtls_listener_socket(const struct kdtls_listener *listener)
{
	if (!listener)
		return fail_no_listener(NULL);
	return listener->socket < 0 ? fail_stopped(NULL) : listener->socket;
}

void kdtls_listener_on_failure(struct kdtls_listener *listener, kdtls_failure_fn *function,
			       void *arg)
{
	if (!listener)
		return;
	listener->report = function;
	listener->report_arg = arg;
}

void kdtls_listener_free(struct kdtls_listener *listener)
{
	if (!listener)
		return;
	drop_all(listener);
	kdtls_gate_close(&listener->gate);
	kdtls_close(listener->socket);
	kdtls_close(listener->epoll);
	kdtls_close(listener->timer);
	kdtls_config_free(listener->config);
	free(listener);
}
