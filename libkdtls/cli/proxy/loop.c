// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/deadline.h"
#include "common/listen.h"
#include "proxy/flow.h"
#include "proxy/loop.h"
#include "proxy/proxy.h"
#include "proxy/status.h"
#include "service/notify.h"
#include "service/service.h"
#include "service/settings.h"
#include "util/clock.h"

#define MAX_EVENTS 64
/* After a reload, checking flows takes turns of this length with serving them. */
#define RECHECK_SLICE (20 * USEC_PER_MSEC)

static void handle_service(struct proxy *proxy, struct flow *none, uint32_t events)
{
	proxy->event = service_next_event(&proxy->service);
}

static bool has_files_for(const struct proxy *proxy, const struct proxy_settings *settings)
{
	if (settings->max_flows <= proxy->flow_capacity)
		return true;
	warnx("the limit on open files allows only %zu flows; raise it, or lower --max-flows",
	      proxy->flow_capacity);
	return false;
}

static void reload(struct proxy *proxy)
{
	struct proxy_settings *next = settings_begin_reload(&proxy->settings->base, proxy->flags);
	bool keeps_flows = next && settings_keep_flows(proxy->settings, next);
	struct flow *flow;

	if (!next || !has_files_for(proxy, next) || !proxy->role->reload(proxy, next)) {
		settings_free(next);
		settings_end_reload(NULL);
		return;
	}
	proxy->is_reloading = true;
	TAILQ_FOREACH(flow, &proxy->flows, link) {
		if (flow->dtls.fd < 0)
			continue;
		flow->is_obsolete |= !keeps_flows;
		flow_mark_stale(proxy, flow);
	}
}

static void continue_reload(struct proxy *proxy)
{
	int64_t until = kdtls_now_us() + RECHECK_SLICE;
	size_t checked;
	char summary[96];

	while (!TAILQ_EMPTY(&proxy->stale)) {
		if (kdtls_now_us() >= until)
			return;
		flow_is_trusted(proxy, TAILQ_FIRST(&proxy->stale));
	}
	checked = proxy->flow_count;
	flow_evict(proxy, proxy_max_flows(proxy));
	snprintf(summary, sizeof(summary), "reloaded; flows kept: %zu, dropped: %zu",
		 proxy->flow_count, proxy->reload_drops + checked - proxy->flow_count);
	settings_end_reload(summary);
	proxy->is_reloading = false;
	proxy->reload_drops = 0;
}

/* Returns how long the loop may sleep, in milliseconds, or -1. */
static int run_timers(struct proxy *proxy)
{
	int64_t until, own;

	if (proxy->is_reloading)
		continue_reload(proxy);
	until = flow_expire(proxy);
	own = proxy->role->run_timers ? proxy->role->run_timers(proxy) : INT64_MAX;
	until = MIN(until, own);
	if (proxy->is_reloading)
		return 0;
	return until == INT64_MAX ? -1 : MIN(howmany(until - proxy->now, USEC_PER_MSEC), INT_MAX);
}

static void run_once(struct proxy *proxy)
{
	struct epoll_event events[MAX_EVENTS];
	int count, timeout_ms = run_timers(proxy);

	flow_free_closed(proxy);
	count = epoll_wait(proxy->epoll, events, MAX_EVENTS, timeout_ms);
	if (count < 0 && errno != EINTR)
		err(EXIT_FAILURE, "epoll_wait");
	proxy->now = kdtls_now_us();
	for (int i = 0; i < count; i++) {
		struct watch *watch = events[i].data.ptr;

		if (watch->fd >= 0)
			watch->handle(proxy, watch->flow, events[i].events);
	}
}

static void start(struct proxy *proxy)
{
	static struct watch service;

	proxy->now = kdtls_now_us();
	proxy->started_at = proxy->now;
	TAILQ_INIT(&proxy->flows);
	TAILQ_INIT(&proxy->stale);
	TAILQ_INIT(&proxy->closed);
	raise_file_limit();
	service_open(&proxy->service, SERVICE_KIND, proxy_write_status, proxy);
	service = (struct watch){ .fd = proxy->service.fd, .handle = handle_service };
	proxy->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (proxy->epoll < 0)
		err(EXIT_FAILURE, "epoll_create1");
	proxy->role->start(proxy);
	if (!has_files_for(proxy, proxy->settings))
		exit(EXIT_FAILURE);
	if (!proxy_watch(proxy, EPOLL_CTL_ADD, &service, EPOLLIN) ||
	    !proxy_watch(proxy, EPOLL_CTL_ADD, &proxy->entrance, EPOLLIN))
		err(EXIT_FAILURE, "epoll_ctl");
	warnx("listening on %s", proxy->listening);
	notify_manager("READY=1");
}

void loop_run(struct proxy *proxy)
{
	start(proxy);
	while (!service_is_exit(proxy->event)) {
		if (proxy->event == SERVICE_RELOAD)
			reload(proxy);
		proxy->event = SERVICE_NOTHING;
		run_once(proxy);
	}
	notify_manager("STOPPING=1");
	/* This comes first, or the clients would reconnect at once. */
	proxy->role->stop(proxy);
	while (proxy->flow_count)
		flow_close(proxy, TAILQ_FIRST(&proxy->flows), NULL);
	drops_summarize(&proxy->drops);
	/* A dial's thread cannot be stopped, and OpenSSL must not be torn down under it. */
	_exit(EXIT_SUCCESS);
}
