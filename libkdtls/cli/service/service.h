/* SPDX-License-Identifier: MIT */
/* What an operator can tell a running process, as events for its poll loop. */
#ifndef KDTLS_SERVICE_SERVICE_H
#define KDTLS_SERVICE_SERVICE_H

#include "service/status_socket.h"

enum service_event {
	SERVICE_NOTHING,
	SERVICE_RELOAD, /* SIGHUP */
	SERVICE_STOP, /* SIGINT or SIGTERM */
	SERVICE_RESTART, /* SIGUSR1: stop, and leave everything in place for the next run */
};

/**
 * struct service - used by the main thread only
 * @fd: readable when service_next_event() has work
 * @signals: a signalfd
 * @status: the listening status socket
 * @write_status: answers it
 * @arg: for @write_status
 */
struct service {
	int fd;
	int signals;
	int status;
	status_fn *write_status;
	void *arg;
};

/* Blocks the signals, so call it before starting any thread. Exits on failure. */
void service_open(struct service *service, const char *kind, status_fn *write_status, void *arg);
/* Answers status requests and watches the hooks by itself. It never waits for an event. */
enum service_event service_next_event(struct service *service);
/* Waits until the --up commands end or an exit is due. Returns the last event meanwhile, if any. */
enum service_event service_wait_for_hooks(struct service *service);

static inline bool service_is_exit(enum service_event event)
{
	return event == SERVICE_STOP || event == SERVICE_RESTART;
}

#endif /* KDTLS_SERVICE_SERVICE_H */
