// SPDX-License-Identifier: MIT
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "common/deadline.h"
#include "service/hooks.h"
#include "service/service.h"
#include "service/status_socket.h"
#include "util/macros.h"

static int open_signals(void)
{
	static const int caught[] = { SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGCHLD };
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		sigaddset(&signals, caught[i]);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	/* If the parent ignored SIGCHLD, no hook could be waited for. */
	signal(SIGCHLD, SIG_DFL);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static int watch(const struct service *service, int fd, uint32_t events)
{
	return epoll_ctl(service->fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ events, { .fd = fd } });
}

void service_open(struct service *service, const char *kind, status_fn *write_status, void *arg)
{
	service->signals = open_signals();
	service->fd = epoll_create1(EPOLL_CLOEXEC);
	if (service->signals < 0 || service->fd < 0)
		err(EXIT_FAILURE, "cannot watch for signals");
	service->status = status_listen(kind);
	service->write_status = write_status;
	service->arg = arg;
	if (watch(service, service->signals, EPOLLIN) ||
	    watch(service, service->status, EPOLLIN | EPOLLET))
		err(EXIT_FAILURE, "cannot watch for signals");
}

enum service_event service_next_event(struct service *service)
{
	struct signalfd_siginfo signal;
	struct epoll_event event;

	if (epoll_wait(service->fd, &event, 1, 0) < 1)
		return SERVICE_NOTHING;
	if (event.data.fd == service->status) {
		status_serve(service->status, service->write_status, service->arg);
		return SERVICE_NOTHING;
	}
	if (read(service->signals, &signal, sizeof(signal)) < 0)
		return SERVICE_NOTHING;
	switch (signal.ssi_signo) {
	case SIGCHLD:
		hooks_are_running();
		return SERVICE_NOTHING;
	case SIGHUP:
		return SERVICE_RELOAD;
	case SIGUSR1:
		return SERVICE_RESTART;
	default:
		return SERVICE_STOP;
	}
}

enum service_event service_wait_for_hooks(struct service *service)
{
	enum service_event last = SERVICE_NOTHING;

	while (!service_is_exit(last) && hooks_are_running()) {
		poll_until(&(struct pollfd){ service->fd, POLLIN, 0 }, 1, INT64_MAX);
		last = service_next_event(service) ?: last;
	}
	return last;
}
