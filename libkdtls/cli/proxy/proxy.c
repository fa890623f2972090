// SPDX-License-Identifier: MIT
#include <err.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/deadline.h"
#include "common/throttle.h"
#include "proxy/proxy.h"

bool proxy_watch(struct proxy *proxy, int operation, struct watch *watch, uint32_t events)
{
	return !epoll_ctl(proxy->epoll, operation, watch->fd,
			  &(struct epoll_event){ events, { .ptr = watch } });
}

void proxy_close_watch(struct proxy *proxy, struct watch *watch)
{
	if (watch->fd < 0)
		return;
	/* Closing would not do that while the child of a --sign-command has a copy. */
	proxy_watch(proxy, EPOLL_CTL_DEL, watch, 0);
	close(watch->fd);
	watch->fd = -1;
}

size_t proxy_max_flows(const struct proxy *proxy)
{
	return proxy->settings->max_flows ?: MIN(DEFAULT_MAX_FLOWS, proxy->flow_capacity);
}

/* A DNS client has a flow for each query. */
bool proxy_may_log(struct proxy *proxy)
{
	static const struct throttle_limit limit = { .burst = 200,
						     .refill = 1,
						     .interval_ms = 1000 };
	unsigned long suppressed;
	bool allowed = throttle_allow(&proxy->flow_log, &limit, proxy->now / USEC_PER_MSEC,
				      &suppressed);

	if (allowed && suppressed)
		warnx("%lu messages about flows were left out", suppressed);
	return allowed;
}

void proxy_count_overruns(struct proxy *proxy)
{
	uint32_t overruns;

	if (proxy->settings->base.is_server)
		return;
	overruns = udp_overruns(proxy->entrance.fd);
	drops_add(&proxy->drops, DROP_NO_ROOM, overruns - proxy->entrance_overruns,
		  proxy->listening, 0);
	proxy->entrance_overruns = overruns;
}
