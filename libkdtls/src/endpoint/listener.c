// SPDX-License-Identifier: MIT
/* Creating and freeing a listener, and its public calls. */
#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "config/ca.h"
#include "endpoint/listener.h"
#include "endpoint/socket.h"
#include "handshake/ssl_ctx.h"
#include "kernel/address.h"
#include "util/clock.h"

#define BACKLOG 1024

/* Replaces *@slot with @fd, keeping the descriptor number that the application may know. */
static int replace_fd(int *slot, int fd)
{
	int result;

	if (fd < 0 || *slot < 0) {
		*slot = MAX(*slot, fd);
		return fd < 0 ? -1 : 0;
	}
	result = dup3(fd, *slot, O_CLOEXEC);
	kdtls_close_keep_errno(fd);
	return result < 0 ? -1 : 0;
}

/* Creates this process's own epoll and timer descriptors, at first use and after a fork. */
static int ensure_event_fds(struct kdtls_listener *listener, struct kdtls_error *err)
{
	if (listener->owner == getpid())
		return 0;
	kdtls_pending_drop_all(listener);
	listener->paused_until = 0;
	if (replace_fd(&listener->epoll, epoll_create1(EPOLL_CLOEXEC)) ||
	    replace_fd(&listener->timer, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) ||
	    kdtls_epoll_ctl(listener, EPOLL_CTL_ADD, listener->timer, EPOLLIN, NULL) ||
	    (listener->socket >= 0 && kdtls_epoll_ctl(listener, EPOLL_CTL_ADD, listener->socket,
						      EPOLLIN | EPOLLPRI, listener)))
		return kdtls_error_errno(err, "cannot set up the listener's events");
	listener->owner = getpid();
	return 0;
}

/* Raises a new event if work is left, or an edge-triggered caller would never return for it. */
static void rearm_readiness(struct kdtls_listener *listener)
{
	struct itimerspec at_once = { .it_value.tv_nsec = 1 };
	struct pollfd self = { .fd = listener->epoll, .events = POLLIN };

	if (poll(&self, 1, 0) > 0)
		timerfd_settime(listener->timer, TFD_TIMER_ABSTIME, &at_once, NULL);
}

static int fail_no_listener(struct kdtls_error *err)
{
	return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL, "there is no listener");
}

static int fail_stopped(struct kdtls_error *err)
{
	return kdtls_error_set(err, KDTLS_ERROR_USAGE, ESHUTDOWN, "the listener has been stopped");
}

int kdtls_accept(struct kdtls_listener *listener, int timeout_ms, struct kdtls_session **session,
		 struct kdtls_error *err)
{
	int64_t deadline = kdtls_now_ms() + timeout_ms;
	struct kdtls_session *established = NULL;
	int fd;

	if (session)
		*session = NULL;
	if (!listener)
		return fail_no_listener(err);
	if (ensure_event_fds(listener, err))
		return -1;
	do {
		int left = timeout_ms < 0 ? -1 : MAX(deadline - kdtls_now_ms(), 0);

		if (listener->socket < 0 && !listener->count)
			return fail_stopped(err);
		if (kdtls_pending_run(listener, left, &established, err))
			return -1;
	} while (!established && (timeout_ms < 0 || kdtls_now_ms() < deadline));
	if (!established) {
		rearm_readiness(listener);
		return kdtls_error_set(err, KDTLS_ERROR_AGAIN, EAGAIN,
				       "no client has connected yet");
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
			kdtls_error_set(err, KDTLS_ERROR_NETWORK, errno,
					"cannot listen on %s port %s: %m; %s", host, port,
					bind_remedy(errno));
			kdtls_close_keep_errno(fd);
			fd = -1;
		}
	}
	if (addresses)
		freeaddrinfo(addresses);
	return fd;
}

/* Returns a reference to free. */
static struct kdtls_config *acquire_config(struct kdtls_config *config, struct kdtls_error *err)
{
	config = kdtls_config_acquire(config, DTLS_ROLE_SERVER, err);
	if (!config || !kdtls_ca_check_peer_name(config, DTLS_ROLE_SERVER, config->peer_name, err))
		return config;
	kdtls_config_free(config);
	return NULL;
}

static int set_up(struct kdtls_listener *listener, struct kdtls_error *err)
{
	listener->capacity = kdtls_pending_capacity(listener->config);
	listener->retry = (struct kdtls_hello_retry){
		.config = listener->config,
		.socket = listener->socket,
		.may_admit = kdtls_pending_may_admit,
		.report = kdtls_pending_report,
		.arg = listener,
	};
	return kdtls_hello_retry_init(&listener->retry, err) ?: ensure_event_fds(listener, err);
}

static int check_listening(const struct kdtls_config *config, int fd, struct kdtls_error *err)
{
	socklen_t len = sizeof(int);
	struct dtls_info info;
	int validates = 0;

	if (kdtls_kernel_get_info(fd, &info, err))
		return -1;
	kdtls_kernel_get(fd, DTLS_LISTEN_VALIDATE, &validates, &len);
	if (info.state != DTLS_STATE_LISTENING || validates == config->skip_cookie)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			config->skip_cookie ?
				"the socket must listen, without DTLS_LISTEN_VALIDATE" :
				"the socket must listen, with DTLS_LISTEN_VALIDATE");
	if (fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK))
		return kdtls_error_errno(err, "cannot make the socket non-blocking");
	return 0;
}

struct kdtls_listener *kdtls_listener_new(struct kdtls_config *config, int fd,
					  struct kdtls_error *err)
{
	struct kdtls_listener *listener = calloc(1, sizeof(*listener));

	if (!listener) {
		kdtls_error_nomem(err);
		return NULL;
	}
	listener->socket = fd;
	listener->epoll = -1;
	listener->timer = -1;
	listener->next_due = NEVER;
	TAILQ_INIT(&listener->pending);
	TAILQ_INIT(&listener->ready);
	listener->config = acquire_config(config, err);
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

	config = acquire_config(config, err);
	if (!config)
		return NULL;
	fd = open_listening(config, address ?: "::", port, err);
	if (fd < 0 && errno == EAFNOSUPPORT && (!address || !strcmp(address, "::")))
		fd = open_listening(config, "0.0.0.0", port, err);
	if (fd >= 0)
		listener = kdtls_listener_new(config, fd, err);
	if (!listener)
		kdtls_close_keep_errno(fd);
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
	config = acquire_config(config, err);
	if (!config)
		return -1;
	if (config->skip_cookie != listener->config->skip_cookie) {
		kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				"a listener cannot turn its cookies on or off; make a new one");
	} else if (!kdtls_hello_retry_set_config(&listener->retry, config, err)) {
		listener->config = config;
		listener->capacity = kdtls_pending_capacity(config);
		return 0;
	}
	kdtls_config_free(config);
	return -1;
}

static struct kdtls_hello_retry *call_router(void *arg, const struct kdtls_offer *offer, int *alert)
{
	struct kdtls_listener *listener = arg;
	struct kdtls_listener *chosen = listener->route(listener->route_arg, offer, alert);

	if (!chosen || chosen->socket < 0 || chosen->config->skip_cookie ||
	    ensure_event_fds(chosen, NULL))
		return NULL;
	return &chosen->retry;
}

static int check_sees_hellos(const struct kdtls_listener *listener, struct kdtls_error *err)
{
	if (!listener)
		return fail_no_listener(err);
	if (listener->config->skip_cookie)
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"a listener without cookies sees no hello to route; turn them on");
	return 0;
}

int kdtls_listener_set_selector(struct kdtls_listener *listener, kdtls_select_fn *select, void *arg,
				struct kdtls_error *err)
{
	if (check_sees_hellos(listener, err))
		return -1;
	listener->retry.select = select;
	listener->retry.select_arg = arg;
	return 0;
}

int kdtls_listener_set_router(struct kdtls_listener *listener, kdtls_route_fn *route, void *arg,
			      struct kdtls_error *err)
{
	if (check_sees_hellos(listener, err))
		return -1;
	listener->route = route;
	listener->route_arg = arg;
	listener->retry.route = route ? call_router : NULL;
	return 0;
}

void kdtls_listener_stop(struct kdtls_listener *listener)
{
	if (!listener || listener->socket < 0)
		return;
	if (listener->owner == getpid())
		kdtls_epoll_ctl(listener, EPOLL_CTL_DEL, listener->socket, 0, NULL);
	kdtls_close_keep_errno(listener->socket);
	listener->socket = -1;
	listener->retry.socket = -1;
}

int kdtls_listener_handshakes(const struct kdtls_listener *listener)
{
	return listener ? listener->count : fail_no_listener(NULL);
}

int kdtls_listener_fd(struct kdtls_listener *listener)
{
	if (!listener)
		return fail_no_listener(NULL);
	return ensure_event_fds(listener, NULL) ?: listener->epoll;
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
	kdtls_pending_drop_all(listener);
	kdtls_hello_retry_destroy(&listener->retry);
	kdtls_close_keep_errno(listener->socket);
	kdtls_close_keep_errno(listener->epoll);
	kdtls_close_keep_errno(listener->timer);
	kdtls_config_free(listener->config);
	free(listener);
}
