// SPDX-License-Identifier: MIT
#include <err.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "common/deadline.h"
#include "openconnect/watch.h"
#include "util/clock.h"

static int epoll;

void watches_open(void)
{
	epoll = epoll_create1(EPOLL_CLOEXEC);
	if (epoll < 0)
		err(EXIT_FAILURE, "epoll_create1");
}

/* Serving one watch may free another, so no event is fetched ahead. */
void watches_serve(int64_t until)
{
	int timeout = howmany(MAX(until - kdtls_now_us(), 0), USEC_PER_MSEC);
	struct epoll_event event;

	if (epoll_wait(epoll, &event, 1, timeout) == 1) {
		const struct watch *watch = event.data.ptr;

		watch->serve(watch->owner, event.events);
	}
}

bool watch_set(struct watch *watch, int fd, short events)
{
	struct epoll_event event = { events, { .ptr = watch } };

	if (watch->fd && watch->events == events)
		return true;
	if (epoll_ctl(epoll, watch->fd ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, &event))
		return false;
	watch->fd = fd;
	watch->events = events;
	return true;
}

void watch_end(struct watch *watch)
{
	if (watch->fd)
		epoll_ctl(epoll, EPOLL_CTL_DEL, watch->fd, NULL);
	watch->fd = 0;
}
